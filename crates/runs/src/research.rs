//! The workflow that sequences a deep research run's jobs.

use async_trait::async_trait;
use consort_domain::error::Result;
use consort_domain::run::DeepStep;
use consort_jobs::Started;
use consort_store::RunKey;
use serde::{Deserialize, Serialize};

use crate::Runs;

/// What passes between steps: keys, never text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResearchState {
    pub run: RunKey,
    pub trace_id: String,
    pub step: ResearchStep,
    /// The run's jobs that this step is made of. Those of a `search` may run at once.
    pub jobs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ResearchStep {
    /// Nothing can be run yet: a job is between attempts, or its worker is not yet known to be dead.
    Wait,
    Plan,
    Search,
    Reflect,
    Write,
    Done,
}

#[async_trait]
pub trait ResearchWorkflow: Send + Sync {
    /// Starting a `name` that is running does nothing.
    async fn start_research(&self, name: &str, state: &ResearchState) -> Result<Started>;
}

impl Runs {
    pub async fn next_research_step(&self, state: &ResearchState) -> Result<ResearchState> {
        let open = self.store.run(&state.run).await?.filter(|run| run.ending.is_none());
        let (step, jobs) = match open.map(|run| run.next_steps(self.store.now())) {
            None => (ResearchStep::Done, Vec::new()),
            Some(None) => (ResearchStep::Wait, Vec::new()),
            Some(Some((DeepStep::Plan, jobs))) => (ResearchStep::Plan, jobs),
            Some(Some((DeepStep::Search, jobs))) => (ResearchStep::Search, jobs),
            Some(Some((DeepStep::Reflect, jobs))) => (ResearchStep::Reflect, jobs),
            Some(Some((DeepStep::Write, jobs))) => (ResearchStep::Write, jobs),
        };
        Ok(ResearchState { step, jobs, ..state.clone() })
    }

    /// Starts the run's workflow, unless it is running. A failure only delays it, since the watchdog
    /// starts it again.
    pub(crate) async fn start_research(&self, run: &RunKey, trace_id: &str, version: u64) {
        let state = ResearchState {
            run: run.clone(),
            trace_id: trace_id.to_owned(),
            step: ResearchStep::Wait,
            jobs: Vec::new(),
        };
        let started = match self.workflow.start_research(&run.id, &state).await {
            Ok(Started::AlreadyEnded) => {
                self.workflow.start_research(&format!("{}-{version}", run.id), &state).await
            }
            started => started,
        };
        if let Err(error) = started {
            tracing::warn!(error = format!("{error:#}"), "deep research was not started");
        }
    }
}
