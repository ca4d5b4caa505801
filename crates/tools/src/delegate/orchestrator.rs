//! The orchestrator. One model call routes and answers: text is the answer, and a tool call is the plan.

use async_trait::async_trait;
use consort_agent::{Brief, Outcome, Procedure, Worker, continue_answer, run_loop};
use consort_domain::error::Result;
use consort_domain::plan::Plan;
use consort_domain::text::tagged;
use consort_protocol::Agent;

use crate::web;

const UNDELEGATED: &str = "Nothing can be searched for this message. Answer from what you know, and say what you could not check.";

pub(crate) struct Orchestrate;

#[async_trait]
impl Procedure for Orchestrate {
    async fn run(&self, worker: &Worker<'_>) -> Result<Outcome> {
        let plain = || Brief { instructions: "", tools: &[], ..Brief::of(worker) };
        if worker.run.ask.continues {
            return continue_answer(worker, Brief { purpose: "continue", ..plain() }).await;
        }
        let wants_web = worker.run.ask.web_search == Some(true);
        let must_search = wants_web && web::unavailable(worker).is_none();
        if wants_web && !must_search {
            worker.notice("Web search is switched off in this deployment.").await?;
        }
        let task = situation(worker, must_search);
        let brief = Brief { purpose: "route", task, visible: !must_search, ..Brief::of(worker) };
        let question = worker.context.question();
        match run_loop(worker, brief).await? {
            Outcome::Delegated(plan) if must_search => {
                Ok(Outcome::Delegated(plan.with_research(question)))
            }
            Outcome::Written { .. } | Outcome::Short { .. } if must_search => {
                Ok(Outcome::Delegated(Plan::straight_to(
                    &[Agent::RESEARCH],
                    question,
                    "A web search was asked for.",
                )))
            }
            Outcome::Short { .. } => {
                worker
                    .notice("The question could not be delegated, so this answer has no sources.")
                    .await?;
                run_loop(worker, Brief { task: tagged("gap", &[], UNDELEGATED), ..plain() }).await
            }
            outcome => Ok(outcome),
        }
    }
}

/// What this turn may and must use.
fn situation(worker: &Worker<'_>, must_search: bool) -> String {
    let mut notes = Vec::new();
    if !worker.context.documents.is_empty() {
        let which = if worker.run.ask.document_ids.is_empty() {
            "the newest"
        } else {
            "chosen by the user for this message"
        };
        notes.push(tagged("documents", &[("which", which)], &worker.context.documents.join("\n")));
    }
    notes.extend(
        must_search
            .then(|| "The user has asked for a web search, so delegate to research.".to_owned()),
    );
    notes.join("\n\n")
}
