//! Work that nobody waits for. Its row is stored with the change that calls for it.

use async_trait::async_trait;
use consort_domain::error::Result;
use consort_domain::run::LEASE;
use consort_protocol::Millis;
use consort_store::{
    BackgroundJob, BackgroundKey, BackgroundKind, Owner, Store, Write, Written, new_id,
};

use crate::{AttemptOutcome, Failure, Job, JobRef, Jobs, Route, Watched, report_dead_letter};

impl Jobs {
    /// Commits `writes` together with the job that they call for.
    pub async fn commit_with_job(
        &self,
        owner: &Owner,
        mut writes: Vec<Write>,
        kind: BackgroundKind,
        trace_id: &str,
    ) -> Result<Written> {
        let key = BackgroundKey::fresh(owner);
        writes.push(key.put(kind, trace_id)?);
        self.start_job(key, writes, trace_id).await
    }

    /// Commits `writes`, of which one stores the job `key`.
    pub async fn start_job(
        &self,
        key: BackgroundKey,
        writes: Vec<Write>,
        trace_id: &str,
    ) -> Result<Written> {
        self.start_watching(Watched::Background(key.clone()), trace_id).await?;
        let written = self.store.commit(writes).await?;
        if written == Written::Yes {
            self.send(Route::Background { dead: false }, JobRef::Background { key }, trace_id, 0)
                .await;
        }
        Ok(written)
    }

    /// One attempt at the job `key`, if nobody holds it. `work` does whatever its kind means.
    pub async fn run_background(
        &self,
        key: &BackgroundKey,
        work: &dyn BackgroundWork,
    ) -> Result<()> {
        crate::attempt(&Background { store: &self.store, key, work }).await.map(drop)
    }

    /// Sends a job that nobody holds. Says whether it is still to be done.
    pub async fn watch_background(&self, key: &BackgroundKey) -> Result<bool> {
        let Some(job) = self.store.background_job(key).await? else { return Ok(false) };
        if job.leased_until <= self.store.now() {
            let route = Route::Background { dead: is_exhausted(&job) };
            self.send(route, JobRef::Background { key: key.clone() }, &job.trace_id, 0).await;
        }
        Ok(true)
    }

    pub async fn dead_letter_background(&self, key: &BackgroundKey) -> Result<()> {
        let is_over =
            |job: &BackgroundJob| is_exhausted(job) && job.leased_until <= self.store.now();
        let Some(job) = self.store.background_job(key).await?.filter(is_over) else {
            return Ok(());
        };
        let mut letter =
            self.dead_letter("background", &key.owner, &job.trace_id, job.attempt, job.error);
        letter.run_id = job.kind.run().map(|run| run.id.clone());
        let writes = vec![key.delete().if_present(), self.store.put_dead_letter(&letter)?];
        if self.store.commit(writes).await? == Written::Yes {
            report_dead_letter(&letter);
        }
        Ok(())
    }
}

#[async_trait]
pub trait BackgroundWork: Sync {
    async fn perform(&self, key: &BackgroundKey, job: &BackgroundJob) -> Result<()>;
}

fn is_exhausted(job: &BackgroundJob) -> bool {
    job.attempt >= job.kind.max_attempts()
}

struct Background<'a> {
    store: &'a Store,
    key: &'a BackgroundKey,
    work: &'a dyn BackgroundWork,
}

impl Background<'_> {
    async fn hold(
        &self,
        job: &BackgroundJob,
        lease: Millis,
        error: Option<String>,
    ) -> Result<bool> {
        let job = BackgroundJob { leased_until: self.store.now() + lease, error, ..job.clone() };
        Ok(self.store.hold_background_job(self.key, &job).await? == Written::Yes)
    }
}

#[async_trait]
impl Job for Background<'_> {
    type Claim = BackgroundJob;
    type Output = ();
    type Settled = ();

    async fn claim(&self) -> Result<Option<(BackgroundJob, u32)>> {
        let is_free =
            |job: &BackgroundJob| job.leased_until <= self.store.now() && !is_exhausted(job);
        let Some(job) = self.store.background_job(self.key).await?.filter(is_free) else {
            return Ok(None);
        };
        let attempt = job.attempt + 1;
        let job = BackgroundJob { attempt, worker: Some(new_id()), ..job };
        Ok(self.hold(&job, LEASE, None).await?.then_some((job, attempt)))
    }

    async fn renew(&self, job: &BackgroundJob) -> Result<bool> {
        self.hold(job, LEASE, None).await
    }

    async fn perform(&self, job: &BackgroundJob) -> Result<()> {
        self.work.perform(self.key, job).await
    }

    async fn settle(&self, job: BackgroundJob, ending: AttemptOutcome<()>) -> Result<()> {
        match ending {
            AttemptOutcome::Lost => {}
            // The watchdog sends it again once the pause has passed.
            AttemptOutcome::Failed(Failure { retry_in: Some(pause), cause, .. }) => {
                self.hold(&job, pause, Some(cause)).await?;
            }
            AttemptOutcome::Done(()) | AttemptOutcome::Failed(_) => {
                self.store.table.apply(self.key.delete()).await?;
                if job.kind.erases() {
                    self.store.erased.notify_one();
                }
            }
        }
        Ok(())
    }
}
