//! How a specialist takes its subtask: it answers if it is last, and otherwise hands on only what the
//! next agent needs.

use consort_domain::error::Result;
use consort_domain::run::Output;
use consort_domain::text::tokens;

use crate::{Brief, Evidence, Outcome, Worker, continuation, prompts, run_loop};

pub(crate) async fn run(worker: &Worker<'_>) -> Result<Outcome> {
    if worker.run.ask.continues {
        return continuation::continue_answer(worker, Brief::of(worker)).await;
    }
    let mut brief = Brief::of(worker);
    brief.evidence = Evidence::upstream(&worker.run, worker.claim.job, &worker.context.outputs);
    if let Some(first_search) = worker.spec.first_search {
        let found = first_search.search(worker).await?;
        if !worker.answers() && (fits(worker, &found) || !found.text.is_empty()) {
            return Ok(Outcome::Gathered(found));
        }
        // The passages are stored before a word cites them, so a cancelled answer keeps its sources.
        let found = worker
            .log
            .change(|run, change| {
                run.begin_writing(worker.claim, &mut change.effects)?;
                let mut found = found.clone();
                run.number(&mut found.sources);
                change.output = Some((worker.claim.job, found.clone()));
                Ok(found)
            })
            .await?;
        brief.evidence.add(&worker.task().input, &found);
        if !worker.answers() {
            brief.instructions = prompts::FINDINGS;
        }
    }
    run_loop(worker, brief).await
}

/// Whether the passages can go to the next agent as they are, which costs no model call.
fn fits(worker: &Worker<'_>, found: &Output) -> bool {
    let searchers = worker.run.jobs.iter().filter(|job| job.searches).count().max(1) as u64;
    let size: u64 = found.sources.iter().map(|source| tokens(&source.passage)).sum();
    size <= u64::from(worker.meter.config.limits.evidence_tokens) / searchers
}
