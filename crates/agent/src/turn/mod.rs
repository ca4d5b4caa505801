//! What an agent does in one attempt at its job.

mod attached;
mod code;
mod context;
mod continuation;
mod deep;
mod evidence;
mod job;
mod memory;
mod orchestrator;
mod rag;
mod read_document;
mod research;
mod specialist;
mod stream;
mod tools;
mod workspace;

use anyhow::Result;
use consort_domain::plan::Plan;
use consort_domain::run::{Claim, Output, Run, Superseded};
use consort_domain::text::tagged;
use consort_models::Meter;
use consort_protocol::{Agent, Problem, Subtask};
use consort_runs::RunLog;

use self::context::Context;
use crate::Agents;

pub(crate) use self::job::work;

/// What an agent works with.
pub(crate) struct Worker<'a> {
    app: &'a Agents,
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
