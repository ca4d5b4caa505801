//! How a question was asked (its mode, its documents, the web) holds when it is asked again.

use super::library::{file, search_for};
use crate::kit::*;

/// An orchestrator that searches the web whenever it is allowed to.
fn eager_to_search(world: &World) {
    world.doubles.script_with(Who::Orchestrator, |seen| {
        match seen.body.to_string().contains(r#""enum":["research""#) {
            true => delegate(json!([{"id": "a", "agent": "research", "input": "private"}])),
            false => say("Not searched."),
        }
    });
    world.doubles.script(Who::Research, [say("Searched.")]);
}

#[tokio::test]
async fn web_never_holds_for_an_edit_and_for_going_back_to_an_earlier_question() {
    let world = World::start().await;
    eager_to_search(&world);
    let mut socket = world.user().await.conversation().await.open().await;
    let mut ask = async |fields: Value| {
        let turn = socket.chat(fields).await;
        (turn.0[0]["messageId"].clone(), turn.answer()["content"] == "Searched.")
    };
    let (open, searched) = ask(json!({"text": "Open"})).await;
    assert!(searched);
    let (private, _) = ask(json!({"text": "Private", "webSearch": false})).await;
    assert!(!ask(json!({"regenerate": open})).await.1);
    assert!(ask(json!({"regenerate": open, "webSearch": true})).await.1);
    assert!(!ask(json!({"text": "Edited", "editOf": private})).await.1);
}

#[tokio::test]
async fn an_edit_keeps_its_mode() {
    let world = World::start().await;
    world.doubles.script(Who::Code, [say("Done.")]);
    let mut socket = world.user().await.conversation().await.open().await;
    let first = socket.chat(json!({"text": "Go", "mode": "agent"})).await;
    socket.chat(json!({"text": "Go on", "editOf": first.0[0]["messageId"]})).await.answer();
    assert_eq!(world.doubles.callers(), [Who::Code, Who::Code]);
}

#[tokio::test]
async fn attached_documents_follow_their_revisions_and_one_that_has_gone_is_told_beside_the_answer()
{
    let world = World::start().await;
    let user = world.user().await;
    let mut fees = user.upload("fees.txt", "The fee is ten.").await;
    let other = user.upload("other.txt", "The other fee is five.").await;
    user.upload("unchosen.txt", "The unchosen fee is one.").await;
    world.doubles.script(Who::Orchestrator, [search_for("fee")]);
    world.doubles.script(Who::Rag, [say("So it is.")]);
    let conversation = user.conversation().await;
    let mut socket = conversation.open().await;
    let first =
        socket.chat(json!({"text": "Fee?", "documentIds": [fees["id"], other["id"]]})).await;
    assert_eq!(first.answer()["notices"], Value::Null);

    for content in ["The fee is twenty.", "The fee is thirty."] {
        let sent = file(&user, ("replaces", text(&fees["id"])), "fees.txt", content).await;
        fees = user.ingested(&sent.ok()["document"]).await;
    }
    user.delete(&format!("/api/documents/{}", text(&other["id"]))).await.ok();
    let edited = socket.chat(json!({"text": "Fee now?", "editOf": first.0[0]["messageId"]})).await;

    let gone = "An attached document has been deleted, so it was not read.";
    let prompt = world.doubles.calls(Who::Rag)[1].prompt.text();
    ["The fee is thirty.", gone].iter().for_each(|part| assert_has(&prompt, part));
    assert_lacks(&prompt, "unchosen");
    assert_eq!(edited.answer()["notices"], json!([gone]));
    assert_eq!(conversation.messages().await[1]["notices"], json!([gone]));
    assert_has(&user.get(&conversation.at("/api/export")).await.text(), gone);
}

#[tokio::test]
async fn a_revision_that_is_attached_is_waited_for_and_one_that_failed_is_not_answered_from_the_old()
 {
    let world = World::start().await;
    let user = world.user().await;
    let old = user.upload("fees.txt", "The fee is ten.").await;
    world.doubles.script(Who::Orchestrator, [search_for("fee"), say("It is unreadable.")]);
    world.doubles.script(Who::Rag, [say("So it is.")]);
    let replace = async |old: &Value, name: &str, content: &str| {
        file(&user, ("replaces", text(&old["id"])), name, content).await.ok()["document"].take()
    };
    let ask = async |document: &Value| {
        let mut socket = user.conversation().await.open().await;
        socket.chat(json!({"text": "Fee?", "documentIds": [document["id"]]})).await
    };
    let new =
        replace(&old, "fees.txt", &format!("The fee is twenty. {}", "More words. ".repeat(2_000)))
            .await;
    ask(&new).await.answer();
    let prompt = world.doubles.calls(Who::Rag)[0].prompt.text();
    assert_has(&prompt, "The fee is twenty.");
    assert_lacks(&prompt, "The fee is ten.");

    let broken = user.ingested(&replace(&new, "fees.pdf", "%PDF-1.7 broken").await).await;
    let answer = ask(&broken).await;
    assert_eq!(answer.answer()["notices"], json!(["Attached, but could not be read: fees.pdf."]));
    assert_lacks(&world.doubles.calls(Who::Orchestrator)[1].prompt.text(), "<documents");
}

#[tokio::test]
async fn every_document_of_a_name_is_read_whole() {
    let world = World::start().await;
    let user = world.user().await;
    user.upload("notes.md", "The heron is grey.").await;
    user.upload("notes.md", "The egret is white.").await;
    let plan =
        json!([{"id": "a", "agent": "rag", "input": "Sum up", "read": ["notes.md", "notes.md"]}]);
    world.doubles.script(Who::Orchestrator, [delegate(plan)]);
    world.doubles.script(Who::Rag, [say("Birds.")]);
    user.ask("Sum up my notes").await.answer();
    let prompt = world.doubles.calls(Who::Rag)[0].prompt.text();
    assert_eq!(["heron", "egret"].map(|bird| prompt.matches(bird).count()), [1, 1]);
}
