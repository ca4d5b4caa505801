//! A guest who signs in to an account that exists. The stack runs these once it takes guests.

use super::accounts::{PASSWORD, fresh_name, member, sign_on};
use super::history::found;
use super::library::{file, search_for};
use super::memory::save;
use crate::kit::*;

#[tokio::test]
async fn a_guest_who_signs_on_to_an_existing_account_brings_everything() {
    let world = World::start().await;
    let claims = json!({"sub": fresh_name(), "email": "one@example.com", "email_verified": true});
    let account = world
        .stranger()
        .holding(&sign_on(&world, &world.stranger(), claims.clone(), "").await.ok()["token"]);
    let own = account.conversation().await;
    account.upload("same.txt", "Both have this.").await;
    save(&account, "Keeps bees").await;
    assert_eq!(found(&account, "heron").await, json!([]));

    let guest = world.guest().await;
    let guest_id = guest.get("/api/me").await.ok()["userId"].take();
    guest.upload("notes.txt", "The heron is grey.").await;
    guest.upload("copy.txt", "Both have this.").await;
    save(&guest, "Keeps bees").await;
    save(&guest, "Plays the oboe").await;
    let image =
        guest.send_file("/api/attachments", "a.png", png(8, 8)).await.ok()["attachment"]["id"]
            .take();
    let long = format!("Grey [cite:1]. {}", "More words. ".repeat(5_000));
    world.doubles.script(Who::Orchestrator, [search_for("heron")]);
    world.doubles.script(Who::Rag, [say(&long), say("Short.")]);
    world.doubles.script(
        Who::Code,
        [
            Script::default().call("write_file", json!({"path": "a.txt", "content": "Kept"})),
            say("Written."),
        ],
    );
    let conversation = guest.conversation().await;
    let mut socket = conversation.open().await;
    let first = socket.chat(json!({"text": "The heron?", "attachments": [image]})).await;
    socket.chat(json!({"regenerate": first.answer()["messageId"]})).await.answer();
    super::conversations::choose(&conversation, &first.answer()["messageId"]).await;
    socket.chat(json!({"text": "Write", "mode": "agent"})).await.answer();
    world.settled(&guest).await;
    let before = conversation.messages().await;

    let user = guest.holding(&sign_on(&world, &guest, claims, "").await.ok()["token"]);
    guest.get("/api/me").await.refused(401);
    let left = async || {
        let places = world.holding(&[text(&guest_id)]).await;
        places
            .iter()
            .all(|place| place.starts_with("AUDIT#") || place.starts_with("WATCHDOG"))
            .then_some(())
    };
    eventually("the guest to be erased", left).await;

    let listed = user.get("/api/conversations").await.ok()["conversations"].take();
    assert_eq!(each(&listed, "id"), json!([conversation.id, own.id]));
    let moved = Conversation { user: user.clone(), ..conversation };
    let after = moved.messages().await;
    for field in ["id", "content", "variants", "attachments", "runId"] {
        assert!(each(&after, field) == each(&before, field), "{field}");
    }
    let cited = user.ingested(&json!({"id": after[1]["sources"][0]["documentId"]})).await;
    assert_eq!(user.search("heron", "keyword").await[0]["documentId"], cited["id"]);
    let documents = user.get("/api/documents?scope=mine").await.ok()["documents"].take();
    assert_eq!(each(&documents, "filename"), json!(["notes.txt", "same.txt"]));
    let memories = user.get("/api/memories").await.ok()["memories"].take();
    assert_eq!(each(&memories, "text"), json!(["Plays the oboe", "Keeps bees"]));
    assert_eq!(user.get(&format!("/api/attachments/{}", text(&image))).await.bytes, png(8, 8));
    assert_eq!(
        user.get(&format!("/api/conversations/{}/files/a.txt", moved.id)).await.text(),
        "Kept"
    );
    user.get(&format!("/api/runs/{}", text(&after[1]["runId"]))).await.ok();
    assert_eq!(found(&user, "heron").await[0]["conversationId"], moved.id);
    moved.ask("Still there?").await.answer();
}

#[tokio::test]
async fn a_guest_who_logs_in_brings_a_conversation_that_is_being_answered_and_a_user_brings_nothing()
 {
    let world = World::start().await;
    let name = fresh_name();
    member(&world, &name).await;
    world.doubles.script(Who::Orchestrator, [say("So far").hang()]);
    let (guest, other) = (world.guest().await, world.user().await);
    let (conversation, others) = (guest.conversation().await, other.conversation().await);
    let mut socket = conversation.open().await;
    socket.start(json!({"text": "Go"})).await;
    socket.until_text("So far").await;

    guest.post("/api/login", json!({"username": name, "password": "wrong"})).await.refused(401);
    guest.get("/api/me").await.ok();
    let credentials = json!({"username": name, "password": PASSWORD});
    other.post("/api/login", credentials.clone()).await.ok();
    let user = guest.holding(&guest.post("/api/login", credentials).await.ok()["token"]);
    let listed = eventually("the conversation", async || {
        Some(user.get("/api/conversations").await.ok()["conversations"].take())
            .filter(|list| list[0].is_object())
    })
    .await;
    assert_eq!(each(&listed, "id"), json!([conversation.id]));
    assert_eq!(
        each(&Conversation { user, ..conversation }.messages().await, "content"),
        json!(["Go", "So far"])
    );
    others.details().await;
}

#[tokio::test]
async fn a_moved_question_still_follows_its_documents_revisions() {
    let world = World::start().await;
    let name = fresh_name();
    member(&world, &name).await;
    world.doubles.script(Who::Orchestrator, [search_for("fee")]);
    world.doubles.script(Who::Rag, [say("So it is.")]);
    let guest = world.guest().await;
    let old = guest.upload("fees.txt", "The fee is ten.").await;
    let conversation = guest.conversation().await;
    let first =
        conversation.open().await.chat(json!({"text": "Fee?", "documentIds": [old["id"]]})).await;
    let sent = file(&guest, ("replaces", text(&old["id"])), "fees.txt", "The fee is twenty.").await;
    guest.ingested(&sent.ok()["document"]).await;

    let credentials = json!({"username": name, "password": PASSWORD});
    let user = guest.holding(&guest.post("/api/login", credentials).await.ok()["token"]);
    let moved = async || {
        user.get("/api/conversations").await.ok()["conversations"][0].as_object().map(drop)
    };
    eventually("the conversation", moved).await;
    let mut socket = Conversation { user, ..conversation }.open().await;
    socket.chat(json!({"regenerate": first.answer()["messageId"]})).await.answer();
    assert_has(&world.doubles.calls(Who::Rag)[1].prompt.text(), "The fee is twenty.");
}
