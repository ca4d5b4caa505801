//! Deleting an account.

use super::accounts::{PASSWORD, fresh_name, member};
use crate::kit::*;

#[tokio::test]
async fn a_deleted_account_leaves_nothing_but_audit_entries_even_with_work_under_way() {
    let mut world = World::start().await;
    world.configure(json!({"limits": {"inProcessPassages": 0}})).await;
    let (name, word, bystander) =
        (fresh_name(), format!("w{}", consort_store::new_id()), world.user().await);
    let (user, id) = member(&world, &name).await;
    let kept = bystander.upload("kept.txt", "The heron is grey.").await;
    let write = Script::default().call("write_file", json!({"path": "notes.txt", "content": word}));
    world.doubles.script(Who::Code, [write, say("Written.")]);
    world.doubles.page("Page", "Some words.");
    world.doubles.script(Who::Research, [say("Found [1].")]);
    world.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "research", "input": word}])), say("Slow").hang()],
    );

    user.post("/api/keys", json!({"name": word})).await.ok();
    user.patch("/api/me", json!({"instructions": word})).await.ok();
    user.post("/api/memories", json!({"text": format!("Likes {word}")})).await.ok();
    user.upload(&format!("{word}.txt"), format!("About {word}.")).await;
    user.send_file("/api/attachments", &format!("{word}.png"), png(8, 8)).await.ok();
    user.presign(&word, 5, b"bytes".to_vec()).await;
    user.chat(json!({"text": word, "mode": "agent"})).await.answer();
    user.ask(&word).await.answer();
    user.conversation()
        .await
        .import(json!([{"role": "assistant", "content": format!("{word} ").repeat(3_000)}]))
        .await;
    user.get(&format!("/api/search?query={word}")).await.ok();
    let mut running = user.conversation().await.open().await;
    running.start(json!({"text": word})).await;
    running.until_text("Slow").await;
    let gate = Gate::default();
    world.doubles.hold_embeddings(&gate);
    user.send_file("/api/documents", "late.txt", format!("Later {word}.")).await.ok();
    let words = [id.as_str(), &name, &word];
    assert!(world.holding(&words).await.len() > 40);

    user.delete("/api/account").await.ok();
    user.get("/api/me").await.refused(401);
    gate.open();
    if world.local.is_some() {
        world.kill("").await;
    }
    let mut left = Vec::new();
    let erased = eventually("the erasure", async || {
        left = world.holding(&words).await;
        // The local host keeps its queue in the table, where the watchdog's message bears the id.
        left.retain(|place| !place.starts_with("AUDIT#") && !place.starts_with("WATCHDOG"));
        left.is_empty().then_some(())
    });
    let _ = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(erased)).await;
    assert_eq!(left, Vec::<String>::new());
    assert_eq!(world.holding(&[&name, &word]).await, Vec::<String>::new());

    let latest = world.admin.get(&format!("/api/admin/audit?userId={id}&limit=1")).await.ok();
    assert_eq!(latest["entries"][0]["action"], "account_deleted");
    assert_eq!(bystander.search("heron", "keyword").await[0]["documentId"], kept["id"]);
    world
        .stranger()
        .post("/api/login", json!({"username": name, "password": PASSWORD}))
        .await
        .refused(401);
    assert_ne!(member(&world, &name).await.1, id);
}

#[tokio::test]
async fn a_new_user_under_an_erased_users_id_finds_nothing_of_theirs() {
    let world = World::start().await;
    let id = fresh_name();
    for bird in ["heron", "egret"] {
        let made = eventually("the id to be free", async || {
            Some(world.admin.post("/api/admin/keys", json!({"userId": id})).await)
                .filter(|made| made.status != 409)
        });
        let user = world.admin.holding(&made.await.ok()["apiKey"]);
        // Both make the same changes, so that each count of changes comes to the same.
        user.upload("notes.txt", format!("The bird: {bird}")).await;
        user.post("/api/memories", json!({"text": bird})).await.ok();
        assert_eq!(
            each(&user.search("bird", "keyword").await, "passage"),
            json!([format!("The bird: {bird}")])
        );
        assert_eq!(each(&user.get("/api/memories").await.ok()["memories"], "text"), json!([bird]));
        user.delete("/api/account").await.ok();
    }
}
