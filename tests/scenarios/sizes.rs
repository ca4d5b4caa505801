//! Things larger than a frame, an item or a response. The client and the hosts enforce those limits.

use crate::kit::*;

#[tokio::test]
async fn the_longest_question_and_a_huge_answer_reload_whole() {
    let world = World::start().await;
    world.configure(json!({"limits": {"maxOutputTokens": 32_000}})).await;
    let (question, answer) = ("問".repeat(32_000), "答え \"quoted\"\n".repeat(31_250));
    assert_eq!(answer.len(), 500_000);
    world.doubles.script(
        Who::Orchestrator,
        [
            consort_domain::text::pieces(&answer, 4_000).fold(Script::default(), Script::say),
            say("Next."),
        ],
    );
    let conversation = world.user().await.conversation().await;
    assert_has(
        text(
            &conversation.post(json!({"text": format!("{question}?")})).await.refused(400)["message"],
        ),
        "32000",
    );
    let mut socket = conversation.open().await;
    conversation.post(json!({"text": question})).await.ok();
    let turn = socket.finish().await;

    assert!(
        turn.text() == answer
            && turn.0[0]["truncated"] == true
            && turn.answer()["truncated"] == true
    );
    assert!(each(&conversation.messages().await, "content") == json!([question, answer]));
    let whole = conversation
        .user
        .get(&conversation.at(&format!("/api/messages/{}", text(&turn.last()["messageId"]))))
        .await
        .ok();
    assert!(whole["message"]["content"] == answer);
    assert_eq!(conversation.open().await.history["truncated"], true);
    assert_eq!(conversation.ask("And?").await.answer()["content"], "Next.");
}

#[tokio::test]
async fn two_thousand_cited_turns_reload_and_export_whole() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Still here.")]);
    let conversation = world.user().await.conversation().await;
    let turn = |n: usize| {
        let cited_at = [format!("Answer {n} ").len()];
        let source = json!({"n": 1, "citedAt": cited_at, "title": format!("Page {n}"), "passage": "A long passage. ".repeat(80), "url": "https://example.com/"});
        [
            json!({"role": "user", "content": format!("Question {n}"), "sources": []}),
            json!({"role": "assistant", "content": format!("Answer {n} [1]"), "sources": [source]}),
        ]
    };
    let imported: Value = (0..2_000).flat_map(turn).collect();
    conversation.import(imported.clone()).await;

    let stored = conversation.messages().await;
    assert!(
        ["content", "sources"].iter().all(|field| each(&stored, field) == each(&imported, field))
    );
    let history = conversation.open().await.history;
    assert_eq!(
        (&history["truncated"], history["messages"].as_array().unwrap().last()),
        (&json!(true), Some(&stored[3_999]))
    );
    assert!(
        conversation.user.get(&(conversation.at("/api/export") + "&format=json")).await.ok()["messages"]
            == stored
    );
    assert_eq!(conversation.ask("One more").await.answer()["content"], "Still here.");
    assert_has(&world.doubles.calls(Who::Orchestrator)[0].prompt.text(), "Answer 1999");
}

#[tokio::test]
async fn each_route_takes_only_the_body_that_it_needs() {
    let world = World::start().await;
    let user = world.user().await;
    let padded = |values: usize| json!({"username": "a", "password": "b", "model": "consort", "messages": [], "padding": vec![[0]; values]});
    for (route, values, limit) in [
        ("/api/signup", 5_000, "16 KB"),
        ("/api/login", 5_000, "16 KB"),
        ("/api/chat", 140_000, "512 KB"),
        ("/v1/chat/completions", 510_000, "a million values"),
    ] {
        assert_has(text(&user.post(route, padded(values)).await.refused(413)["message"]), limit);
    }
}
