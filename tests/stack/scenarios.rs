//! What only the deployed stack does. `tests/stack/run` runs these; `cargo test` alone passes them over.

use crate::kit::*;

async fn index_requests(world: &World) -> u64 {
    world.admin.get("/_control/search-requests").await.ok()["count"].as_u64().unwrap()
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn only_a_large_library_wakes_the_index() {
    let world = World::start().await;
    let user = world.user().await;
    user.upload("notes.txt", "The heron is grey.").await;
    world.doubles.script(
        Who::Orchestrator,
        [say("Yes."), delegate(json!([{"id": "a", "agent": "rag", "input": "heron"}]))],
    );
    world.doubles.script(Who::Rag, [say("Grey [1].")]);
    let asleep = index_requests(&world).await;

    user.get("/api/health").await.ok();
    user.ask("Hello").await.answer();
    assert_eq!(user.ask("The heron?").await.answer()["sources"][0]["title"], "notes.txt");
    assert_eq!(index_requests(&world).await, asleep);
    world.configure(json!({"limits": {"inProcessPassages": 0}})).await;
    assert_eq!(user.ask("The heron?").await.answer()["sources"][0]["title"], "notes.txt");
    assert_eq!(index_requests(&world).await, asleep + 2);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_new_stack_takes_no_guests() {
    let world = World::start().await;
    User::new(&world.url, "").post("/api/session", json!({})).await.refused(403);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn past_its_capacity_admission_answers_429_and_the_api_still_serves() {
    let world = World::start().await;
    let gate = Gate::default();
    world.doubles.script(Who::Orchestrator, [Script::default().wait(&gate).say("Yes.")]);
    let (user, mut running) = (world.user().await, Vec::new());
    let (waiting, refused) = loop {
        let conversation = user.conversation().await;
        match conversation.post(json!({"text": "Go"})).await {
            response if response.status == 202 => running.push(conversation),
            response => break (conversation, response),
        }
    };
    assert_has(text(&refused.refused(429)["message"]), "as many questions as it can");
    assert_eq!((refused.header("retry-after"), waiting.messages().await), ("2", json!([])));
    gate.open();
    for conversation in running {
        conversation.resume(0).await.finish().await.answer();
    }
    waiting.ask("Go").await.answer();
}
