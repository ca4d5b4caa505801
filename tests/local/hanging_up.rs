//! Clients that leave before their answer. On AWS a function is not told of that.

use reqwest::Method;

use crate::kit::*;

#[tokio::test]
async fn a_run_that_nobody_can_come_back_for_stops_when_its_client_leaves() {
    let world = World::local(&[]).await;
    let user = world.user().await;
    world.doubles.script(Who::Orchestrator, [say("Half").hang()]);
    let completion = json!({"model": "consort", "stream": true, "messages": [{"role": "user", "content": "Go"}]});
    let tool = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ask", "arguments": {"question": "Go"}}});
    for (nth, (path, body)) in
        [("/v1/chat/completions", completion), ("/mcp", tool)].into_iter().enumerate()
    {
        let request = user
            .request(Method::POST, path)
            .header("accept", "application/json, text/event-stream");
        let call = tokio::select! {
            call = world.doubles.call(Who::Orchestrator, nth) => call,
            _ = Response::of(request.json(&body)) => panic!("{path} was answered"),
        };
        patiently("the model's connection to close", call.closed.opened()).await;
        // Left alone, the silent model would be given up on after a minute, and then tried again.
        assert!(call.at.elapsed().as_secs() < 60, "{path}");
    }
}

#[tokio::test]
async fn a_call_is_paid_for_though_its_client_has_left() {
    let world = World::local(&[]).await;
    let (user, gate) = (world.user().await, Gate::default());
    crate::scenarios::history::said(&user, "The kiln is hot", "Good.").await;
    world.doubles.script(Who::History, [say("Hot").wait(&gate)]);
    tokio::select! {
        _ = world.doubles.call(Who::History, 0) => {}
        _ = user.post("/api/search-ai", json!({"query": "kiln"})) => panic!("it was answered"),
    }
    user.get("/api/me").await.ok();
    gate.open();
    eventually("its record", async || {
        (user.get("/api/usage").await.ok()["today"]["tokens"] == 1_100).then_some(())
    })
    .await;
}
