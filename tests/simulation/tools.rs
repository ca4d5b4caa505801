//! The loop's promises to tools, shown with an agent and tools that only these tests have.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{AgentSpec, Effect, Image, Offer, Tool, ToolOutput, Worker, prompts};
use consort_domain::error::Result;
use consort_protocol::{Agent, ModelRole, Source};
use consort_store::RunKey;
use tokio::time::sleep;

use super::rig::Rig;
use crate::kit::doubles::Part;
use crate::kit::*;

static SENT: AtomicUsize = AtomicUsize::new(0);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Subject {
    subject: String,
}

struct LookUp;

#[async_trait]
impl Tool for LookUp {
    type Arguments = Subject;

    const NAME: &str = "look_up";
    const DESCRIPTION: &str = "Looks something up.";
    const EFFECT: Effect = Effect::Reads;
    const GIVES_SOURCES: bool = true;

    async fn call(&self, worker: &Worker<'_>, Subject { subject }: Subject) -> Result<ToolOutput> {
        // This holds the run's log while another call's result is waiting for it.
        worker.notice(&subject).await?;
        Ok(ToolOutput {
            sources: vec![Source {
                title: "Birds".into(),
                passage: format!("The {subject} is grey."),
                ..Source::default()
            }],
            images: vec![Image { media_type: "image/png".into(), bytes: png(4, 4) }],
            ..ToolOutput::text("One passage.")
        })
    }
}

struct Send;

#[async_trait]
impl Tool for Send {
    type Arguments = Subject;

    const NAME: &str = "send";
    const DESCRIPTION: &str = "Sends a letter, slowly.";
    const EFFECT: Effect = Effect::ActsOutside;

    async fn call(&self, _: &Worker<'_>, _: Subject) -> Result<ToolOutput> {
        SENT.fetch_add(1, SeqCst);
        sleep(Duration::from_secs(10)).await;
        Ok(ToolOutput::text("Sent."))
    }
}

/// The double knows a caller by its prompt, so this borrows one.
const CLERK: AgentSpec = AgentSpec {
    tools: &[&LookUp, &Send],
    offer: Some(Offer { description: "Sends letters.", unavailable: |_| None }),
    ..AgentSpec::new(Agent::new("clerk"), ModelRole::Code, prompts::CODE)
};

async fn ask_clerk(replies: impl IntoIterator<Item = Script>) -> (Rig, RunKey) {
    let specs = [consort_tools::AGENTS[0], CLERK].to_vec().leak();
    let rig = Rig::with_agents(1, specs).await;
    rig.doubles.script(
        Who::Orchestrator,
        [delegate(json!([{"id": "a", "agent": "clerk", "input": "Go"}]))],
    );
    rig.doubles.script(Who::Code, replies);
    let caller = rig.user().await;
    let run =
        rig.admit(&caller, &rig.conversation(&caller).await, json!({"text": "Go"})).await.unwrap();
    (rig, run)
}

fn about(script: Script, tool: &str, subject: &str) -> Script {
    script.call(tool, json!({"subject": subject}))
}

#[tokio::test(start_paused = true)]
async fn a_results_sources_and_images_outlive_a_crash_and_a_stopped_answer_keeps_its_citation() {
    let both = about(about(Script::default(), "look_up", "heron"), "look_up", "dove");
    let (rig, run) =
        ask_clerk([both, Script::default().hang(), say("Grey [cite:2][cite:3]").hang()]).await;
    rig.doubles.call(Who::Code, 1).await;
    rig.services.kill_workers();
    sleep(Duration::from_secs(45)).await;

    let prompt = rig.doubles.call(Who::Code, 2).await.prompt;
    assert_has(&prompt.system, "[cite:2]");
    assert_has(&prompt.text(), "<source n=\"2\" title=\"Birds\">\nThe dove is grey.");
    let parts = prompt.messages.iter().flat_map(|(_, parts)| parts);
    assert_eq!(parts.filter(|part| matches!(part, Part::Image(_))).count(), 2);
    assert_has(&rig.doubles.calls(Who::Orchestrator)[0].body.to_string(), "clerk: Sends letters.");
    rig.app.runs.cancel(&run.chat).await.unwrap();
    let last = json!(rig.ended(&run).await.pop());
    assert_eq!(
        (&last["content"], &last["sources"][0]["passage"]),
        (&json!("Grey [2]"), &json!("The dove is grey."))
    );
    assert_eq!(rig.kinds()["CHAT STEP"], 3);
}

#[tokio::test(start_paused = true)]
async fn an_outside_act_is_never_repeated_and_after_a_crash_its_outcome_is_unknown() {
    let calls =
        about(about(about(Script::default(), "send", "one"), "send", "two"), "look_up", "heron");
    let (rig, run) = ask_clerk([calls, say("Done.")]).await;
    sleep(Duration::from_secs(5)).await;
    assert_eq!(SENT.load(SeqCst), 1);
    rig.services.kill_workers();
    rig.ended(&run).await;

    assert_eq!(SENT.load(SeqCst), 2);
    let prompt = rig.doubles.calls(Who::Code)[1].prompt.text();
    assert_has(&prompt, "its outcome is unknown");
    assert_has(&prompt, "Sent.\nOne passage.");
}
