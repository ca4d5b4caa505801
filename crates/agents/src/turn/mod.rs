//! One attempt at one job of a run: claim it, keep the lease while the agent works, store the result.

mod attached;
mod code;
mod context;
mod continuation;
mod deep;
mod evidence;
mod memory;
mod orchestrator;
mod rag;
mod research;
mod speak;
mod specialist;
mod tools;
mod whole;
mod workspace;

use std::time::Duration;

use anyhow::Result;
use consort_domain::plan::Plan;
use consort_domain::run::{Claim, LEASE, Output, Run, Superseded};
use consort_domain::time::SECOND;
use consort_models::metrics::Metric;
use consort_models::{Meter, Transient};
use consort_protocol::{Agent, Millis, Problem, Subtask};
use consort_store::RunKey;

use self::context::Context;
pub(crate) use self::context::unsummarised;
use crate::Consort;
use crate::prompts::tagged;
use crate::run_log::{Draft, RunLog, unless_superseded};

/// How often a worker looks for a cancel, which bounds how long a silent model stays connected.
const HEED: Duration = Duration::from_millis(400);

/// What an agent works with.
pub(crate) struct Worker<'a> {
    app: &'a Consort,
    log: &'a RunLog<'a>,
    claim: Claim,
    meter: &'a Meter,
    /// The run as it was claimed.
    run: Run,
    context: Context,
    /// What every prompt says before its own material: the user's memories, and what is missing.
    preface: String,
}

enum Outcome {
    Delegated(Plan),
    /// The orchestrator chose deep research, on this topic.
    Deep(String),
    /// What deep research is to search for next.
    Queries(Vec<String>),
    /// What an agent wrote when it had to stop before it had finished.
    Short {
        output: Output,
        why: Problem,
    },
    /// Passages for the next agent, not yet numbered.
    Gathered(Output),
    Written {
        output: Output,
        cut: bool,
    },
}

pub(crate) async fn work(app: &Consort, key: &RunKey, job: usize) -> Result<()> {
    let (run, config) =
        tokio::try_join!(app.store.run(key), app.store.config_for(&key.chat.owner))?;
    // A message that comes twice, or late, usually stops here.
    let Some(run) =
        run.filter(|run| run.clone().claim(job, app.store.now(), &mut Default::default()).is_ok())
    else {
        return Ok(());
    };
    let meter = app.meter_for_run(
        key,
        &run,
        run.jobs[job].task.agent.name(),
        run.ask.model.clone(),
        config,
    );
    let log = RunLog::new(app, key.clone(), run.clone());
    let worked = attempt(app, &log, &meter, &run, job).await;
    log.close().await;
    unless_superseded(worked).map(drop)
}

async fn attempt(
    app: &Consort,
    log: &RunLog<'_>,
    meter: &Meter,
    read: &Run,
    job: usize,
) -> Result<()> {
    let started = app.store.now();
    let claim =
        log.change(|run, change| Ok(run.claim(job, app.store.now(), &mut change.effects)?));
    let (claim, context) =
        tokio::join!(claim, Context::load(app, &log.key, read, job, &meter.config));
    let claim = claim?;
    tracing::info!(
        run_id = log.key.id,
        agent = meter.spender.agent,
        attempt = claim.attempt,
        "job started"
    );
    let run = log.run().await;
    let work = async {
        Worker { app, log, claim, meter, run, context: context?, preface: String::new() }
            .begin()
            .await
    };
    let work = futures::FutureExt::boxed(work);
    // Dropping the work closes its connection to the model.
    let outcome = tokio::select! {
        biased;
        outcome = work => Some(outcome),
        () = keep_lease(app, log, claim) => None,
    };
    meter.close().await;
    let now = app.store.now();
    let outcome = match outcome.map(unless_superseded) {
        Some(Ok(Some(outcome))) => Ok(outcome),
        Some(Err(error)) => Err(failure(&error, claim.attempt)),
        Some(Ok(None)) | None => {
            return log
                .change(|run, change| {
                    if run.status.is_none() {
                        run.usage += meter.usage();
                    }
                    run.enforce_deadlines(now, &mut change.effects);
                    Ok(())
                })
                .await;
        }
    };
    Metric::Attempt {
        agent: meter.spender.agent,
        took: now.saturating_sub(started),
        failed: outcome.is_err(),
    }
    .emit();
    log.change(|run, change| {
        run.usage += meter.usage();
        let effects = &mut change.effects;
        match &outcome {
            Ok(Outcome::Delegated(plan)) => run.delegate(claim, plan.clone(), now, effects)?,
            Ok(Outcome::Gathered(output)) => {
                let mut output = output.clone();
                run.number(&mut output.sources);
                run.complete(claim, false, now, effects)?;
                change.output = Some((job, output));
            }
            Ok(Outcome::Deep(topic)) => run.go_deep(claim, topic, now, effects)?,
            Ok(Outcome::Queries(queries)) => run.search_next(claim, queries, now, effects)?,
            Ok(Outcome::Written { cut, .. }) => run.complete(claim, *cut, now, effects)?,
            Ok(Outcome::Short { why, .. }) => run.stop_short(claim, why.clone(), now, effects)?,
            Err((problem, retry_in)) => {
                run.fail(claim, problem.clone(), *retry_in, now, effects)?
            }
        }
        if let Ok(Outcome::Written { output, .. } | Outcome::Short { output, .. }) = &outcome {
            if run.answers(job) {
                let (text, outputs) = (output.cited_text(), vec![output.clone()]);
                change.draft = Some(Draft { text, outputs });
            } else {
                change.output = Some((job, output.clone()));
            }
        }
        Ok(())
    })
    .await
}

/// Renews the lease, and returns once the job is no longer this worker's or is overdue.
async fn keep_lease(app: &Consort, log: &RunLog<'_>, claim: Claim) {
    let heed = async || {
        let (run, now) = (log.refresh().await?, app.store.now());
        run.check(claim)?;
        let job = &run.jobs[claim.job];
        if now >= job.deadline.unwrap_or(Millis::MAX).min(run.deadline) {
            return Err(Superseded.into());
        }
        if job.due < now + LEASE * 2 / 3 {
            log.change(|run, _| Ok(run.renew(claim, now)?)).await?;
        }
        anyhow::Ok(())
    };
    loop {
        tokio::time::sleep(HEED).await;
        match unless_superseded(heed().await) {
            Ok(Some(())) => {}
            Ok(None) => return,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "a lease was not renewed"),
        }
    }
}

/// What the user is told, and the pause before another attempt if one could help.
fn failure(error: &anyhow::Error, attempt: u32) -> (Problem, Option<Millis>) {
    tracing::warn!(error = format!("{error:#}"), attempt, "an attempt failed");
    let backoff = fastrand::u64(SECOND / 2..=SECOND) << (attempt - 1);
    match (error.downcast_ref::<Problem>(), error.downcast_ref::<Transient>()) {
        (Some(problem), _) => (problem.clone(), None),
        (_, Some(Transient { problem, retry_after })) => (
            problem.clone(),
            Some(
                retry_after
                    .map_or(backoff, |wait| backoff.max(wait.as_millis().min(900_000) as Millis)),
            ),
        ),
        _ => {
            let problem = Problem::run_failed("A service that Consort relies on failed.");
            (
                problem.fix(
                    "Try again. An admin can find the cause in the logs, by the run's trace id.",
                ),
                Some(backoff),
            )
        }
    }
}

impl Worker<'_> {
    async fn begin(mut self) -> Result<Outcome> {
        if let Some(fact) = self.run.told_to_remember(self.context.question()) {
            return self.remember(fact).await;
        }
        let (recalled, memories) = self.recall().await;
        self.preface = recalled;
        for gap in &self.context.gaps {
            self.preface += &(tagged("gap", &[], gap) + "\n\n");
        }
        if self.claim.job == 0 {
            for gap in &self.context.gaps {
                self.notice(gap).await?;
            }
        }
        // The model need not wait for the trace.
        Ok(tokio::try_join!(biased; self.show_recalled(memories), self.perform())?.1)
    }

    async fn perform(&self) -> Result<Outcome> {
        match self.task().agent {
            Agent::Orchestrator => self.orchestrate().await,
            Agent::Research => self.present(self.research().await?).await,
            Agent::Rag => self.present(self.retrieve().await?).await,
            Agent::Code => Box::pin(self.code()).await,
            Agent::DeepResearch => {
                Box::pin(self.deep(self.run.jobs[self.claim.job].step.ok_or(Superseded)?)).await
            }
            Agent::Summarizer => self.summarize().await,
        }
    }

    fn task(&self) -> &Subtask {
        &self.run.jobs[self.claim.job].task
    }

    fn answers(&self) -> bool {
        self.run.answers(self.claim.job)
    }

    /// What an earlier attempt at this job stored.
    fn saved_output(&self) -> Option<&Output> {
        let own = self.context.outputs.iter().find(|(job, _)| *job == self.claim.job);
        own.map(|(_, output)| output)
    }

    /// Tells the user of something that the answer goes on without. It is kept beside the answer.
    async fn notice(&self, message: impl AsRef<str>) -> Result<()> {
        let message = message.as_ref();
        self.log
            .change(|run, change| Ok(run.notice(self.claim, message, &mut change.effects)?))
            .await
    }
}
