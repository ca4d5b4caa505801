//! Sequences workflow steps, as the state machines in `infra/` do on AWS.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use consort_agents::{Consort, IngestState, IngestStep, Started, Workflows};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::AppLink;

const RETRIES: u32 = 3;

#[derive(Clone)]
pub(super) struct Driver {
    app: AppLink,
    running: Arc<Mutex<HashSet<(String, u32)>>>,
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

    async fn ingest(&self, app: &Consort, mut state: IngestState) {
        let mut failures = 0;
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
            let stepped = app.ingest(&state).await;
            drop(turn);
            match stepped {
                Ok(next) => (state, failures) = (next, 0),
                Err(_) if failures < RETRIES => {
                    sleep(Duration::from_secs(1 << failures)).await;
                    failures += 1;
                }
                // The watchdog starts it again.
                Err(_) if state.step == IngestStep::Fail => return,
                Err(error) => {
                    (state.step, state.error, failures) =
                        (IngestStep::Fail, Some(format!("{error:#}")), 0)
                }
            }
        }
    }
}

#[async_trait]
impl Workflows for Driver {
    async fn start_ingest(&self, state: &IngestState) -> Result<Started> {
        let (driver, app, state) = (self.clone(), self.app.get()?, state.clone());
        let name = (state.document_id.clone(), state.round);
        if self.running.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone()) {
            tokio::spawn(async move {
                driver.ingest(&app, state).await;
                driver.running.lock().unwrap_or_else(PoisonError::into_inner).remove(&name);
            });
        }
        Ok(Started::Running)
    }
}
