//! Sequences workflow steps, as the state machines in `infra/` do on AWS.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use consort_app::App;
use consort_domain::error::Result;
use consort_jobs::Started;
use consort_knowledge::{IngestState, IngestStep, IngestWorkflow};
use consort_runs::{ResearchState, ResearchStep, ResearchWorkflow};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::AppLink;

#[derive(Clone)]
pub(super) struct Driver {
    app: AppLink,
    running: Arc<Mutex<HashSet<String>>>,
    /// Reading and embedding take turns apart, so no document's text waits for another's vectors.
    reading: Arc<Semaphore>,
    embedding: Arc<Semaphore>,
}

impl Driver {
    pub fn new(app: AppLink) -> Self {
        Self {
            app,
            running: Arc::default(),
            reading: Arc::new(Semaphore::new(2)),
            embedding: Arc::new(Semaphore::new(2)),
        }
    }

    fn start(&self, name: String, workflow: impl Future<Output = ()> + Send + 'static) -> Started {
        let running = self.running.clone();
        if self.running.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone()) {
            tokio::spawn(async move {
                // A panic must not leave the name taken, or the watchdog could not start it again.
                let _ = tokio::spawn(workflow).await;
                running.lock().unwrap_or_else(PoisonError::into_inner).remove(&name);
            });
        }
        Started::Running
    }

    async fn ingest(&self, app: &App, mut state: IngestState) {
        while state.step != IngestStep::Done {
            if state.step == IngestStep::Wait {
                sleep(Duration::from_secs(state.wait_seconds)).await;
            }
            let turn = if matches!(state.step, IngestStep::Embed | IngestStep::Transcribe) {
                &self.embedding
            } else {
                &self.reading
            }
            .acquire()
            .await;
            let stepped = app.ingestion.ingest(&state).await;
            drop(turn);
            // The table is failing. The watchdog starts the workflow again.
            let Ok(next) = stepped else { return };
            state = next;
        }
    }
}

/// Runs each step's jobs at once, then asks what comes next.
pub async fn research(app: &App, mut state: ResearchState) {
    while state.step != ResearchStep::Done {
        let each: Vec<_> = state.jobs.drain(..).collect();
        let each: Vec<_> = each
            .into_iter()
            .map(|job| ResearchState { jobs: vec![job], ..state.clone() })
            .collect();
        let failed =
            futures::future::join_all(each.iter().map(|one| app.agents.research_step(one)))
                .await
                .iter()
                .any(Result::is_err);
        state = app
            .agents
            .research_step(&state)
            .await
            .unwrap_or(ResearchState { step: ResearchStep::Wait, ..state });
        if failed || state.step == ResearchStep::Wait {
            sleep(Duration::from_secs(1)).await;
        }
    }
}

#[async_trait]
impl IngestWorkflow for Driver {
    async fn start_ingest(&self, state: &IngestState) -> Result<Started> {
        let (driver, app, state) = (self.clone(), self.app.get()?, state.clone());
        Ok(self.start(format!("{}-{}", state.document_id, state.round), async move {
            driver.ingest(&app, state).await
        }))
    }
}

#[async_trait]
impl ResearchWorkflow for Driver {
    async fn start_research(&self, name: &str, state: &ResearchState) -> Result<Started> {
        let (app, state) = (self.app.get()?, state.clone());
        Ok(self.start(name.to_owned(), async move { research(&app, state).await }))
    }
}
