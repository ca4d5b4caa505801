//! What calls cost, and the limits on it.

use crate::kit::*;

#[tokio::test]
async fn each_call_is_recorded_with_whose_it_was() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    let turn = conversation.ask("Go").await;
    let user = &conversation.user;
    let usage = eventually("the title's and the extraction's calls", async || {
        Some(user.get("/api/usage").await.ok()).filter(|usage| usage["today"]["calls"] == 3)
    })
    .await;

    let me = eventually("its settling", async || {
        Some(user.get("/api/me").await.ok()).filter(|me| me["usage"]["tokensToday"] == 3_300)
    })
    .await;
    let call = &usage["recent"][2];
    let fields = [
        "userId",
        "conversationId",
        "traceId",
        "agent",
        "purpose",
        "model",
        "inputTokens",
        "outputTokens",
        "costUsd",
    ]
    .map(|field| &call[field]);
    let expected = json!([
        me["userId"],
        conversation.id,
        turn.0[0]["traceId"],
        "orchestrator",
        "route",
        "bedrock:us.anthropic.claude-sonnet-5-5",
        1000,
        100,
        0.0033
    ]);
    assert_eq!(json!(fields), expected);
    assert!(call["latencyMs"].is_u64());
}

#[tokio::test]
async fn a_reply_shrinks_to_the_budget_that_is_left_and_then_is_refused() {
    let world = World::start().await;
    world.configure(json!({"limits": {"userDailyTokens": 2_200}})).await;
    world.doubles.script(Who::Orchestrator, [say("Short.")]);
    let user = world.user().await;
    user.ask("Go").await.answer();
    assert!((200..1_500).contains(&world.doubles.calls(Who::Orchestrator)[0].prompt.max_tokens));

    let refused = user.ask("More").await;
    assert_eq!(refused.last()["code"], "budget_exceeded");
    assert_has(text(&refused.last()["message"]), "userDailyTokens");
    assert_eq!(world.doubles.callers().len(), 1);
}

#[tokio::test]
async fn the_admins_price_counts_against_the_cost_budgets() {
    let world = World::start().await;
    world.use_model("openai:dear").await;
    world.configure(json!({"prices": {"openai:dear": {"input": 10_000, "output": 10_000}}})).await;
    let user = world.user().await;
    assert_has(text(&user.ask("Go").await.last()["message"]), "userDailyCostUsd");
    world.configure(json!({"limits": {"userDailyCostUsd": 1_000, "dailyCostUsd": 1}})).await;
    assert_has(text(&user.ask("Go").await.last()["message"]), "of dailyCostUsd");
    assert_eq!(user.get("/api/me").await.ok()["usage"]["tokensToday"], 0);
}

#[tokio::test]
async fn too_many_messages_get_429_and_when_to_come_back() {
    let world = World::start().await;
    world.configure(json!({"limits": {"messagesPerMinute": 1}})).await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    // Two can pass where the minute turns between them.
    for passed in 0..3 {
        let response = conversation.post(json!({"text": "Go"})).await;
        if response.status != 202 {
            assert_has(text(&response.refused(429)["message"]), "messagesPerMinute");
            assert!(
                passed > 0 && (1..=60).contains(&response.header("retry-after").parse().unwrap())
            );
            return;
        }
        conversation.resume(0).await.finish().await;
    }
    panic!("no message was refused");
}
