//! What an agent does in one attempt at its job.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use consort_domain::error::Result;
use consort_domain::plan;
use consort_domain::plan::Plan;
use consort_domain::question::refers_back;
use consort_domain::run::{Claim, Output, Run};
use consort_domain::text::{clip, tagged};
use consort_models::Meter;
use consort_protocol::{Problem, Subtask};
use consort_runs::RunLog;
use consort_store::Owner;

use crate::context::Context;
use crate::{AgentSpec, Agents, specialist};

/// What an agent, and each of its tools, works with.
pub struct Worker<'a> {
    pub services: &'a Agents,
    pub spec: &'a AgentSpec,
    pub log: &'a RunLog<'a>,
    pub claim: Claim,
    pub meter: &'a Meter,
    /// The run as it was claimed.
    pub run: Run,
    pub context: Context,
    /// What every prompt says before its own material: the user's memories, and what is missing.
    pub(crate) preface: String,
    pub(crate) tool_states: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

pub enum Outcome {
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
    pub(crate) async fn begin(mut self) -> Result<Outcome> {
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
        let work = async {
            match self.spec.procedure {
                Some(procedure) => procedure.run(&self).await,
                None => specialist::run(&self).await,
            }
        };
        // The model need not wait for the trace.
        Ok(tokio::try_join!(biased; self.show_recalled(memories), work)?.1)
    }

    pub fn owner(&self) -> &Owner {
        &self.log.key.chat.owner
    }

    /// What a family of tools shares for the length of this attempt.
    pub fn tool_state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = self.tool_states.lock().unwrap_or_else(PoisonError::into_inner);
        states.iter().find_map(|state| state.clone().downcast().ok()).unwrap_or_else(|| {
            let state = Arc::new(T::default());
            states.push(state.clone());
            state
        })
    }

    /// What the subtask searches for. With no queries, an input such as "And in 2021?" is also
    /// searched for together with the question before it.
    pub fn queries(&self) -> Vec<String> {
        let (mut queries, subject) = (plan::queries(self.task()), self.context.subject());
        if self.task().queries.is_empty()
            && refers_back(&self.task().input)
            && subject != self.context.question()
        {
            queries.insert(0, clip(&subject, plan::QUERY_CHARACTERS));
        }
        queries
    }

    pub fn task(&self) -> &Subtask {
        &self.run.jobs[self.claim.job].task
    }

    pub fn answers(&self) -> bool {
        self.run.answers(self.claim.job)
    }

    /// Tells the user of something that the answer goes on without. It is kept beside the answer.
    pub async fn notice(&self, message: impl AsRef<str>) -> Result<()> {
        let message = message.as_ref();
        self.log
            .change(|run, change| Ok(run.notice(self.claim, message, &mut change.effects)?))
            .await
    }
}
