//! Carrying on with an answer that stopped early.

use super::conversations::said;
use crate::kit::doubles::script::Step;
use crate::kit::*;

#[tokio::test]
async fn a_cut_answer_is_continued_in_place_with_its_sources() {
    let world = World::start().await;
    world.doubles.page("Otters", "Otters hold hands.");
    world.doubles.page("Otters eat", "Otters eat clams.");
    world.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "research", "input": "otters"}]))],
    );
    world
        .doubles
        .script(Who::Research, [say("They hold hands [1] and e").then(Step::Stop("max_tokens"))]);
    world.doubles.script(Who::Plain, [refuse(400, "Not now."), say("at clams [2].")]);
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    let cut = socket.chat(json!({"text": "Otters?"})).await.answer().clone();
    assert_eq!(cut["status"], "length");

    let failed = socket.chat(json!({"continue": cut["messageId"]})).await;
    assert!(text(&failed.answer()["content"]).starts_with("They hold hands [1] and e"));
    let turn = socket.chat(json!({"continue": cut["messageId"]})).await;
    assert_eq!(
        (&turn.answer()["messageId"], each(&turn.answer()["sources"], "title")),
        (&cut["messageId"], json!(["Otters", "Otters eat"]))
    );
    assert_eq!(
        said(&conversation).await,
        json!(["Otters?", "They hold hands [1] and eat clams [2]."])
    );
}

#[tokio::test]
async fn a_code_task_that_ran_out_of_steps_goes_on_with_its_tools_and_keeps_its_trace() {
    let world = World::start().await;
    world.configure(json!({"limits": {"maxToolSteps": 1}})).await;
    let run = |command: &str| say("Let me see.").call("shell_exec", json!({"command": command}));
    world
        .doubles
        .script(Who::Orchestrator, [delegate(json!([{"id": "a", "agent": "code", "input": "x"}]))]);
    world.doubles.script(
        Who::Code,
        [
            run("echo one > log"),
            say("A third."),
            run("echo two >> log"),
            say("Two thirds."),
            run("cat log"),
            say("Done."),
        ],
    );
    let conversation = world.user().await.conversation().await;
    let mut socket = conversation.open().await;
    let first = socket.chat(json!({"text": "Go"})).await;
    let id = &first.answer()["messageId"];

    let second = socket.chat(json!({"continue": id})).await;
    assert_eq!(second.answer()["status"], "partial");
    world.configure(json!({"limits": {"maxToolSteps": null}})).await;
    let third = socket.chat(json!({"continue": id})).await;
    assert_eq!(third.all("tool_result")[0]["result"]["content"], "one\ntwo\n");
    assert_eq!(
        json!([third.answer()["content"], third.answer()["status"]]),
        json!(["A third.\n\nTwo thirds.\n\nDone.", "complete"])
    );

    // Deleting another pair sweeps away the runs that no message refers to.
    world.doubles.script(Who::Orchestrator, [say("Yes.")]);
    let later = socket.chat(json!({"text": "More"})).await;
    super::conversations::remove(&conversation, &later.answer()["messageId"]).await;
    world.settled(&conversation.user).await;
    let earlier = conversation.messages().await[1]["earlierRunIds"].take();
    assert_eq!(earlier, json!([first.last()["runId"], second.last()["runId"]]));
    let trace = conversation.user.get(&format!("/api/runs/{}", text(&earlier[1]))).await;
    assert_has(&trace.ok().to_string(), "echo two");
}

#[tokio::test]
async fn continuing_does_not_hide_a_search_that_failed() {
    let world = World::start().await;
    world.configure(json!({"limits": {"gatherTimeoutSeconds": 1}})).await;
    world.doubles.hold_searches(&Gate::default());
    world.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "research", "input": "otters"}]))],
    );
    world.doubles.script(Who::Summarizer, [say("From memory.")]);
    world.doubles.script(Who::Plain, [say(" More.")]);
    let mut socket = world.user().await.conversation().await.open().await;
    let partial = socket.chat(json!({"text": "Otters?"})).await;
    let turn = socket.chat(json!({"continue": partial.answer()["messageId"]})).await;
    assert_has(text(&turn.answer()["notices"][0]), "“otters”, did not finish");
}
