//! What a model is shown of the conversation.

use crate::kit::*;

#[tokio::test]
async fn the_prompt_carries_the_date_and_both_sets_of_instructions() {
    let world = World::start().await;
    world.configure(json!({"instructions": "Use metric units."})).await;
    world
        .doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    world.doubles.script(Who::Code, [say("Yes.")]);
    let user = world.user().await;
    assert_eq!(
        user.patch("/api/me", json!({"instructions": "Be terse."})).await.ok()["instructions"],
        "Be terse."
    );
    let turn = user.ask("Go").await;

    let days = [&turn.0[0], turn.answer()]
        .map(|event| consort_domain::time::day(event["at"].as_u64().unwrap()));
    for who in [Who::Orchestrator, Who::Code] {
        let system = world.doubles.calls(who).remove(0).prompt.system;
        assert!(
            system.contains("Use metric units.")
                && system.contains("Be terse.")
                && days.iter().any(|day| system.contains(day))
        );
    }
}

#[tokio::test]
async fn code_just_written_is_seen_whole_even_past_the_budget() {
    let world = World::start().await;
    world.configure(json!({"limits": {"contextTokens": 2_000}})).await;
    let code: String = (0..600).map(|line| format!("step_{line}(items[1])\n")).collect();
    let code = format!("```python\n{code}```");
    world
        .doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    world.doubles.script(Who::Code, [say(&code), say("Fixed.")]);
    let conversation = world.user().await.conversation().await;
    conversation.ask("Write it").await.answer();
    conversation.ask("Fix the code you just wrote").await.answer();
    assert_has(&world.doubles.calls(Who::Code)[1].prompt.text(), &code);
}

#[tokio::test]
async fn what_no_longer_fits_is_summarised_and_the_prompt_then_only_grows() {
    let world = World::start().await;
    world.configure(json!({"limits": {"contextTokens": 1_500}})).await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    world.doubles.script(Who::Summary, [say("They spoke of herons.")]);
    let conversation = world.user().await.conversation().await;
    let message = |n: usize| json!({"role": if n.is_multiple_of(2) { "user" } else { "assistant" }, "content": format!("Start {n}. {} End {n}.", "word ".repeat(160))});
    conversation.import((0..12).map(message).collect()).await;
    let mut socket = conversation.open().await;
    let mut ask = async |fields: Value| {
        socket.chat(fields).await.answer();
        world.doubles.calls(Who::Orchestrator).pop().unwrap()
    };

    let first = ask(json!({"text": "One"})).await.prompt.text();
    assert_eq!(
        (
            first.matches("Start ").count(),
            first.matches(" End ").count(),
            first.contains("End 11.")
        ),
        (7, 7, true)
    );
    assert_has(&world.doubles.call(Who::Summary, 0).await.prompt.text(), "Start 0.");
    let summarised =
        |call: &doubles::Seen| call.prompt.text().starts_with("<summary>\nThey spoke of herons.");
    let earlier = eventually("the summary", async || {
        Some(ask(json!({"text": "Two"})).await).filter(summarised)
    })
    .await;
    let later = ask(json!({"text": "Three"})).await;
    assert!(
        later.prompt.system == earlier.prompt.system
            && later.prompt.messages.starts_with(&earlier.prompt.messages)
    );
    assert_eq!(later.prompt.cache_points, 2);

    // The summary speaks of messages that this branch does not have.
    let edited =
        ask(json!({"text": "Instead", "editOf": conversation.messages().await[2]["id"]})).await;
    assert!(edited.prompt.text().starts_with("Start 0."));
}

#[tokio::test]
async fn no_imported_history_makes_a_provider_refuse() {
    let world = World::start().await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    let cited = json!({"role": "assistant", "content": "First [1].", "sources": [{"n": 1, "title": "t", "passage": "p"}]});
    for provider in ["bedrock", "anthropic", "openai"] {
        world.use_model(provider).await;
        conversation.import(json!([cited, {"role": "assistant", "content": " "}, {"role": "user", "content": ""}, cited, {"role": "user", "content": "Unanswered"}])).await;
        conversation.ask("Go").await.answer();
        assert_lacks(&world.doubles.calls(Who::Orchestrator).pop().unwrap().prompt.text(), "[1]");
    }
}

#[tokio::test]
async fn a_model_with_a_small_window_is_sent_less() {
    let world = World::start().await;
    world.doubles.script_with(Who::Orchestrator, |seen| match seen.prompt.messages.len() {
        ..=3 => say("It fits."),
        _ => refuse(400, "Input is too long for requested model."),
    });
    let conversation = world.user().await.conversation().await;
    conversation
        .import(
            (0..12)
                .map(|n| json!({"role": (["user", "assistant"][n % 2]), "content": "Words. ".repeat(20)}))
                .collect(),
        )
        .await;
    let turn = conversation.ask("The question").await;
    assert_eq!(turn.answer()["content"], "It fits.");
    let gap = "The model's context window had no room for some earlier messages.";
    assert_eq!(turn.answer()["notices"], json!([gap]));
    let prompt = world.doubles.calls(Who::Orchestrator).pop().unwrap().prompt.text();
    ["The question", gap].iter().for_each(|part| assert_has(&prompt, part));
}

#[tokio::test]
async fn every_message_of_a_long_import_is_summarised_whole_and_until_then_the_gap_is_told() {
    let world = World::start().await;
    world.configure(json!({"limits": {"contextTokens": 4_000}})).await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let conversation = world.user().await.conversation().await;
    let long = format!("{}The end.", "word ".repeat(2_000));
    let huge: String = (0..3_000).map(|n| format!("item{n} ")).collect();
    let content = |n: usize| match n {
        3 => long.clone(),
        5 => huge.clone(),
        _ => format!("Quince {n}."),
    };
    conversation
        .import(
            (0..400)
                .map(|n| json!({"role": (["user", "assistant"][n % 2]), "content": content(n)}))
                .collect(),
        )
        .await;

    let first = conversation.ask("One").await;
    assert_has(text(&first.answer()["notices"][0]), "did not fit");
    assert_has(&world.doubles.calls(Who::Orchestrator)[0].prompt.text(), "did not fit");
    world.settled(&conversation.user).await;
    assert_eq!(conversation.ask("Two").await.answer()["notices"], Value::Null);

    let mut calls = world.doubles.calls(Who::Summary);
    calls.push(world.doubles.calls(Who::Orchestrator).remove(1));
    let seen: String = calls.iter().map(|call| call.prompt.text()).collect();
    (0..400).filter(|n| *n != 5).for_each(|n| assert_has(&seen, &content(n)));
    ["item0 ", "item1000 ", "item2000 ", "item2999 "]
        .iter()
        .for_each(|part| assert_has(&seen, part));
}

#[tokio::test]
async fn a_model_is_sent_no_more_than_its_window_and_the_user_is_told_what_was_left_out() {
    let world = World::start().await;
    let windows =
        json!({"us.anthropic.claude-sonnet-5-5": 4_096, "us.anthropic.claude-haiku-5-5": 4_096});
    world.configure(json!({"contextWindows": windows})).await;
    let user = world.user().await;
    let notes: String =
        (0..24).map(|n| format!("Heron {n}. {}\n\n", "It is a grey bird. ".repeat(60))).collect();
    user.upload("notes.txt", &*notes).await;
    let task = |read: Value| {
        delegate(json!([{"id": "a", "agent": "rag", "input": "heron", "read": read}]))
    };
    world.doubles.script(Who::Orchestrator, [task(json!([])), task(json!(["notes.txt"]))]);
    world.doubles.script(Who::Rag, [say("Grey [cite:1][cite:8].")]);
    world.doubles.script(Who::Findings, [say("Grey [cite:1].")]);
    let searched = user.ask("The heron?").await;
    assert_eq!(searched.answer()["content"], "Grey [1].");
    assert_has(text(&searched.answer()["notices"][0]), "of the passages that were found");
    assert_has(text(&user.ask("Sum up my notes").await.answer()["notices"][0]), "Only the first");
    let calls = [Who::Rag, Who::Findings].map(|who| world.doubles.calls(who)).concat();
    assert!(calls.len() > 3 && calls.iter().all(|call| call.prompt.tokens() < 3_500));

    let refused = user.ask(&"Many words. ".repeat(2_000)).await;
    assert_has(&refused.last().to_string(), "its context window takes 4096");
}

#[tokio::test]
async fn falling_back_to_the_offline_model_stores_no_title_or_summary_of_its_own() {
    let world = World::start().await;
    world
        .configure(json!({"fallbackModels": ["offline"], "limits": {"contextTokens": 1_500}}))
        .await;
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    world.doubles.script(Who::Title, [refuse(400, "No."), say("Herons")]);
    world.doubles.script(Who::Summary, [refuse(400, "No."), say("They spoke of herons.")]);
    let conversation = world.user().await.conversation().await;
    conversation.import((0..12).map(|n| json!({"role": (["user", "assistant"][n % 2]), "content": "word ".repeat(160)})).collect()).await;
    conversation.ask("One").await.answer();
    world.settled(&conversation.user).await;
    conversation.ask("Two").await.answer();
    assert_lacks(&world.doubles.calls(Who::Orchestrator)[1].prompt.text(), "I found nothing");
    let listed = conversation.user.get("/api/conversations").await;
    assert_lacks(&listed.text(), "I found nothing");
}
