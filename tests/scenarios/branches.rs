//! A conversation's branches: what is deleted from them, and what other tabs know of them.

use super::conversations::{choose, echoing, remove, said};
use crate::kit::*;

/// The chosen branch, which must read the same forwards, backwards and on a socket.
async fn shown(conversation: &Conversation) -> Value {
    let messages = conversation.messages().await;
    let backwards = conversation.at("/api/messages") + "&backwards=true";
    assert_eq!(conversation.user.get(&backwards).await.ok()["messages"], messages);
    assert_eq!(conversation.open().await.history["messages"], messages);
    messages
}

#[tokio::test]
async fn deleting_a_regenerated_first_pair_leaves_what_followed_its_other_answer() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a", "b", "c"]).await;
    let before = conversation.messages().await;
    socket.chat(json!({"regenerate": before[1]["id"]})).await.answer();
    remove(&conversation, &before[0]["id"]).await;

    let after = shown(&conversation).await;
    assert_eq!(each(&after, "content"), json!(["b", "Re b", "c", "Re c"]));
    assert_eq!(after[0]["variants"], json!([before[2]["id"]]));
    socket.chat(json!({"text": "d"})).await.answer();
    assert_eq!(world.doubles.calls(Who::Orchestrator)[4].prompt.text(), "b\nRe b\nc\nRe c\nd");
}

#[tokio::test]
async fn deleting_both_pairs_of_an_edited_branch_brings_the_original_back() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a", "b"]).await;
    let original = conversation.messages().await;
    socket.chat(json!({"text": "A", "editOf": original[0]["id"]})).await.answer();
    socket.chat(json!({"text": "B"})).await.answer();
    let edited = conversation.messages().await;
    remove(&conversation, &edited[0]["id"]).await;
    remove(&conversation, &edited[2]["id"]).await;
    assert_eq!(shown(&conversation).await, original);
}

#[tokio::test]
async fn a_question_follows_the_message_that_it_names_whatever_another_tab_chose() {
    let world = World::start().await;
    let (conversation, mut socket) = echoing(&world, &["a"]).await;
    let first = conversation.messages().await;
    let on_screen =
        socket.chat(json!({"text": "b", "editOf": first[0]["id"]})).await.answer()["messageId"]
            .clone();
    choose(&conversation, &first[0]["id"]).await;

    socket.chat(json!({"text": "c", "parentId": on_screen})).await.answer();
    assert_eq!(world.doubles.calls(Who::Orchestrator)[2].prompt.text(), "b\nRe b\nc");
    assert_eq!(said(&conversation).await, json!(["b", "Re b", "c", "Re c"]));
    remove(&conversation, &on_screen).await;
    conversation.post(json!({"text": "d", "parentId": on_screen})).await.refused(409);
}

#[tokio::test]
async fn other_tabs_hear_of_titles_variants_and_deletions() {
    let world = World::start().await;
    let (conversation, mut asking) = echoing(&world, &[]).await;
    let mut other = conversation.open().await;
    let mut hears = async |what: &str| loop {
        let event = patiently(what, other.raw()).await;
        if event["type"] == "changed" {
            return assert_eq!(event["what"], what);
        }
    };
    let answer = asking.chat(json!({"text": "a"})).await.answer()["messageId"].clone();
    hears("details").await;
    asking.chat(json!({"regenerate": answer})).await.answer();
    choose(&conversation, &answer).await;
    hears("messages").await;
    let path = format!("/api/conversations/{}", conversation.id);
    conversation.user.patch(&path, json!({"title": "Mine"})).await.ok();
    hears("details").await;
    remove(&conversation, &answer).await;
    hears("messages").await;
    conversation.import(json!([])).await;
    hears("messages").await;
    conversation.user.delete(&path).await.ok();
    hears("deleted").await;
}
