//! A run belongs to the server: clients come and go, repeat themselves, and cancel.

use std::time::Duration;

use futures::StreamExt;
use reqwest::Method;

use crate::kit::doubles::script::Step;
use crate::kit::*;

#[tokio::test]
async fn every_tab_sees_the_whole_run_whenever_it_connects() {
    let world = World::start().await;
    let gate = Gate::default();
    world
        .doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    world.doubles.script(Who::Code, [say("Before, ").wait(&gate).say("after.")]);
    let conversation = world.user().await.conversation().await;
    let (mut asking, mut watching) = (conversation.open().await, conversation.open().await);
    asking.start(json!({"text": "Go"})).await;
    asking.until_text("Before, ").await;
    drop(asking);

    let mut late = conversation.open().await;
    assert_eq!(each(&late.history["messages"], "content"), json!(["Go"]));
    late.until_text("Before, ").await;
    let pending = conversation.user.get(&conversation.at("/api/chat/pending")).await.ok();
    assert_eq!(pending, json!({"pending": true, "runId": late.history["liveRunId"]}));
    let following = conversation.resume(0).await;
    gate.open();

    let turn = watching.finish().await;
    assert_eq!(
        (text(&turn.0[0]["text"]), text(&turn.answer()["content"])),
        ("Go", "Before, after.")
    );
    assert_eq!(late.finish().await.0, turn.0);
    assert_eq!(following.finish().await.0, turn.0);
    assert_eq!(
        each(&conversation.open().await.history["messages"], "content"),
        json!(["Go", "Before, after."])
    );
}

#[tokio::test]
async fn sync_sends_the_history_and_what_follows_a_seq() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    let turn = conversation.ask("Go").await;
    let mut socket = conversation.open().await;

    assert_eq!(socket.sync(2).await["messages"], conversation.messages().await);
    for expected in &turn.0[2..] {
        assert_eq!(patiently("an event", socket.raw()).await, *expected);
    }
}

#[tokio::test]
async fn a_client_cut_off_three_times_ends_with_exactly_the_stored_text() {
    let world = World::start().await;
    let gates: [Gate; 3] = Default::default();
    let script = (0..2_000).fold(Script::default(), |script, piece| {
        let script = script.say(&format!("{piece} "));
        match piece {
            600 | 1_200 | 1_800 => script.wait(&gates[piece / 600 - 1]),
            _ if piece % 50 == 0 => script.then(Step::Pause(Duration::from_millis(30))),
            _ => script,
        }
    });
    world.doubles.script(Who::Orchestrator, [script]);
    let conversation = world.user().await.conversation().await;

    let (mut turn, mut events) =
        (Turn::default(), conversation.stream(json!({"text": "Count"})).await);
    for (gate, reached) in gates.iter().zip([" 300 ", " 900 ", " 1500 "]) {
        events.read(&mut turn, |turn| turn.text().contains(reached)).await;
        conversation.open().await.until_text(reached).await;
        drop(events);
        gate.open();
        events = conversation.resume(turn.0.len() as u64).await;
    }
    events.read(&mut turn, Turn::has_ended).await;

    assert_eq!(turn.text(), (0..2_000).map(|piece| format!("{piece} ")).collect::<String>());
    assert_eq!(conversation.messages().await[1]["content"], turn.answer()["content"]);
    assert!(conversation.resume(turn.0.len() as u64).await.finish().await.0.is_empty());
}

#[tokio::test]
async fn a_silent_stream_carries_heartbeats() {
    let world = World::start().await;
    let gate = Gate::default();
    world.doubles.script(Who::Orchestrator, [Script::default().wait(&gate).say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    let request = conversation
        .user
        .request(Method::POST, "/api/chat")
        .json(&json!({"conversationId": conversation.id, "text": "Go"}));
    let (mut chunks, mut body) = (request.send().await.unwrap().bytes_stream(), Vec::new());
    while !body.ends_with(b"\n\n:\n\n") {
        body.extend(patiently("a heartbeat", chunks.next()).await.unwrap().unwrap());
    }
    gate.open();
    conversation.resume(0).await.finish().await.answer();
}

#[tokio::test]
async fn a_repeated_request_joins_its_run_and_another_is_refused() {
    let world = World::start().await;
    let gate = Gate::default();
    world.doubles.script(Who::Orchestrator, [say("One").wait(&gate)]);
    let conversation = world.user().await.conversation().await;
    let request = json!({"text": "Go", "requestId": "first"});
    let accepted =
        futures::future::join_all((0..3).map(|_| conversation.post(request.clone()))).await;
    assert!(
        accepted.iter().all(|response| response.status == 202 && response.ok() == accepted[0].ok())
    );

    assert_eq!(
        conversation.post(json!({"text": "Another"})).await.refused(409)["code"],
        "run_in_progress"
    );
    let mut socket = conversation.open().await;
    assert_eq!(socket.chat(json!({"text": "Another"})).await.last()["code"], "run_in_progress");
    gate.open();
    let turn = socket.finish().await;

    assert_eq!(conversation.stream(request.clone()).await.finish().await.0, turn.0);
    assert_eq!(conversation.open().await.chat(request).await.0, turn.0);
    assert_eq!(
        (world.doubles.callers().len(), each(&conversation.messages().await, "content")),
        (1, json!(["Go", "One"]))
    );
}

#[tokio::test]
async fn a_question_sent_the_instant_after_final_does_not_wait_for_the_title() {
    let world = World::start().await;
    let gate = Gate::default();
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    world.doubles.script(Who::Title, [Script::default().wait(&gate).say("A title")]);
    let mut socket = world.user().await.conversation().await.open().await;
    for question in ["One", "Two", "Three"] {
        socket.chat(json!({"text": question})).await.answer();
    }
    gate.open();
}

#[tokio::test]
async fn cancel_hangs_up_on_a_silent_model_and_keeps_the_cited_text_so_far() {
    let world = World::start().await;
    world.doubles.page("Otters", "Otters hold hands.");
    world.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "research", "input": "otters"}])), say("Next.")],
    );
    world.doubles.script(Who::Research, [say("They do [1], and").hang()]);
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    socket.start(json!({"text": "Do otters?"})).await;
    socket.until_text(", and").await;
    socket.send(json!({"type": "cancel"})).await;
    let turn = socket.finish().await;

    // The model never speaks again, and it would be given a minute to.
    let closed = world.doubles.calls(Who::Research).remove(0).closed;
    tokio::time::timeout(Duration::from_secs(30), closed.opened())
        .await
        .expect("the connection stayed open");
    assert_eq!(
        (text(&turn.answer()["status"]), turn.statuses("a").pop()),
        ("cancelled", Some("cancelled"))
    );
    let stored = &conversation.messages().await[1];
    assert_eq!(
        (text(&stored["content"]), each(&stored["sources"], "title")),
        ("They do [1], and", json!(["Otters"]))
    );
    assert_eq!(socket.chat(json!({"text": "Next"})).await.answer()["content"], "Next.");
}

#[tokio::test]
async fn cancel_starts_no_more_subtasks() {
    let world = World::start().await;
    let gate = Gate::default();
    world.doubles.hold_searches(&gate);
    let plan = json!([{"id": "find", "agent": "research", "input": "x"}, {"id": "write", "agent": "code", "input": "y", "dependsOn": ["find"]}]);
    world.doubles.script(Who::Orchestrator, [delegate(plan), say("Next.")]);
    let conversation = world.user().await.conversation().await;
    conversation.post(json!({"text": "Go"})).await.ok();
    eventually("the search", async || world.doubles.queries().pop()).await;

    let cancel = async || {
        conversation
            .user
            .post("/api/chat/cancel", json!({"conversationId": conversation.id}))
            .await
            .ok()
    };
    assert_eq!(
        [cancel().await, cancel().await],
        [json!({"cancelled": true}), json!({"cancelled": false})]
    );
    gate.open();
    assert_eq!(conversation.resume(0).await.finish().await.statuses("write"), ["cancelled"]);
    conversation.ask("Next").await.answer();
    assert_eq!(world.doubles.callers(), [Who::Orchestrator, Who::Orchestrator]);
    assert_eq!(each(&conversation.messages().await, "content"), json!(["Go", "", "Next", "Next."]));
}

#[tokio::test]
async fn a_bad_frame_is_refused_with_its_cause_and_the_socket_lives_on() {
    let world = World::start().await;
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    for (frame, cause) in [
        (json!("hello"), "JSON"),
        (json!({"type": "dance"}), "dance"),
        (json!({"type": "chat", "text": " \n"}), "empty"),
        (json!({"type": "chat", "text": 7}), "string"),
        (json!({"type": "chat", "editOf": "a", "regenerate": "b"}), "only one"),
        (json!({"type": "chat", "regenerate": "no such #id"}), "no such message"),
    ] {
        socket.send(frame).await;
        assert_has(text(&socket.finish().await.last()["message"]), cause);
    }
    socket.send(json!({"type": "ping"})).await;
    socket.until(|event| event["type"] == "pong").await;
    assert_eq!(conversation.messages().await, json!([]));
}
