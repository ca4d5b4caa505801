//! The watchdog, and the consumer of the dead-letter queues.

use anyhow::Result;
use consort_domain::time::MINUTE;
use consort_models::metrics::Metric;
use consort_models::release_holds;
use consort_protocol::{DeadLetter, Millis};
use consort_store::{ChoreKey, DocumentKey, Pool, RunKey, new_id};

use crate::run_log::{RunLog, unless_superseded};
use crate::{Consort, Handled, IngestState, IngestStep, Started, Watched};

/// Watching starts before the work is stored. Work that is missing for this long never will be.
const GRACE: Millis = MINUTE;

impl Consort {
    pub(crate) async fn watch(
        &self,
        watched: &Watched,
        since: Millis,
        trace_id: &str,
    ) -> Result<Handled> {
        let patient = self.store.now() < since + GRACE;
        let open = match watched {
            Watched::Run(key) => self.watch_run(key, patient).await?,
            Watched::Chore(key) => self.watch_chore(key).await? || patient,
            Watched::Document(key) => self.watch_document(key, patient).await?,
            Watched::Passing(chat) => self.watch_passing(chat, patient, trace_id).await?,
            Watched::Erasure(owner) => self.watch_erasure(owner, since, patient, trace_id).await?,
        };
        Ok(if open { Handled::Again } else { Handled::Done })
    }

    /// Says whether the run, or the chore after it, still needs watching.
    async fn watch_run(&self, key: &RunKey, patient: bool) -> Result<bool> {
        let Some(run) = self.store.run(key).await? else {
            if !patient {
                self.store.leave_place(Pool::Runs, &key.id, self.capacity.runs).await?;
            }
            return Ok(patient);
        };
        if run.status.is_none() {
            self.reconcile(key, run).await?;
            return Ok(true);
        }
        let chore = ChoreKey::after(key);
        match self.store.chore(&chore).await? {
            Some(unclaimed) if unclaimed.attempt == 0 => {
                // Whoever ended the run may have died before saying so.
                let log = RunLog::new(self, key.clone(), run);
                self.store.last_event(key).await?.into_iter().for_each(|event| log.repeat(event));
                log.close().await;
                Ok(true)
            }
            Some(_) => self.watch_chore(&chore).await.map(|_| true),
            None => {
                if run.lost_worker {
                    release_holds(&self.store, &key.chat.owner, &run.trace_id, run.created_at)
                        .await?;
                }
                Ok(false)
            }
        }
    }

    /// All recovery of a run: lost messages, dead workers, deadlines and unfinished endings.
    async fn reconcile(&self, key: &RunKey, run: consort_domain::run::Run) -> Result<()> {
        let log = RunLog::new(self, key.clone(), run);
        let reconciled = log
            .change(|run, change| {
                run.reconcile(self.store.now(), &mut change.effects);
                Ok(())
            })
            .await;
        log.close().await;
        unless_superseded(reconciled).map(drop)
    }

    async fn watch_document(&self, key: &DocumentKey, patient: bool) -> Result<bool> {
        match self.store.find_document(key).await? {
            Some(row) if row.settled_at.is_none() => {
                let first = IngestState::first(key, &row);
                if self.workflows.start_ingest(&first).await? == Started::AlreadyEnded {
                    // It was stopped, or could not even record its own failure.
                    self.ingest(&IngestState { step: IngestStep::Fail, ..first }).await?;
                }
                return Ok(true);
            }
            Some(_) => {}
            None if patient => return Ok(true),
            // An upload or an ingestion step may have written files for a document that is not there.
            None => self.erase_document(key, 0..0, None).await?,
        }
        self.leave_ingest_place(key).await?;
        Ok(false)
    }

    /// Settles a job that used up its attempts, and records it for the admin. A message that only
    /// used up its receives, by throttling, is left to the watchdog.
    pub(crate) async fn bury_job(&self, key: &RunKey, job: usize) -> Result<()> {
        let Some(run) = self.store.run(key).await? else { return Ok(()) };
        let log = RunLog::new(self, key.clone(), run);
        let buried = log
            .change(|run, change| {
                let now = self.store.now();
                run.bury(job, now, &mut change.effects)?;
                let dead = &run.jobs[job];
                change.writes.push(self.store.put_dead_letter(&DeadLetter {
                    id: new_id(),
                    queue: dead.task.agent.name().to_owned(),
                    user_id: key.chat.owner.to_string(),
                    run_id: Some(run.id.clone()),
                    task_id: Some(dead.task.id.clone()),
                    trace_id: run.trace_id.clone(),
                    attempts: dead.attempt,
                    error: dead.error.as_ref().map(ToString::to_string).unwrap_or_default(),
                    created_at: now,
                })?);
                Ok(())
            })
            .await;
        log.close().await;
        if unless_superseded(buried)?.is_some() {
            Metric::DeadLetter.emit();
            tracing::warn!(run_id = key.id, job, "a job was dead-lettered");
        }
        Ok(())
    }
}
