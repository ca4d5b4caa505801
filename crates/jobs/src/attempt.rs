//! One attempt at a job: claim it, keep its lease while it works, and decide what its end means.

use std::time::Duration;

use async_trait::async_trait;
use consort_domain::error::{Error, Result};
use consort_domain::run::LEASE;
use consort_domain::time::{MINUTE, SECOND};
use consort_protocol::{Millis, Problem};

/// A kind of durable work. Each stores its own lease, so that it can check it in the write of a result.
#[async_trait]
pub trait Job: Sync {
    /// A worker's right to one attempt.
    type Claim: Send + Sync;
    type Output: Send;
    type Settled;

    const RENEW_EVERY: Duration = Duration::from_millis(LEASE / 3);

    /// Takes the lease, and gives the attempt's number. `None` where the job is done, held or not due.
    async fn claim(&self) -> Result<Option<(Self::Claim, u32)>>;
    /// Says whether the job is still this worker's.
    async fn renew(&self, claim: &Self::Claim) -> Result<bool>;
    async fn perform(&self, claim: &Self::Claim) -> Result<Self::Output>;
    /// Stores how the attempt ended.
    async fn settle(
        &self,
        claim: Self::Claim,
        ending: AttemptOutcome<Self::Output>,
    ) -> Result<Self::Settled>;
}

pub enum AttemptOutcome<T> {
    Done(T),
    Failed(Failure),
    /// Another worker has the job, or it is no longer wanted.
    Lost,
}

pub struct Failure {
    /// What the user is told.
    pub problem: Problem,
    /// What the admin is told.
    pub cause: String,
    /// The pause before another attempt, or `None` where another cannot help.
    pub retry_in: Option<Millis>,
}

const LONGEST_PAUSE: Millis = 15 * MINUTE;

/// `None` means that the job could not be claimed, as when its message comes twice.
pub async fn attempt<J: Job>(job: &J) -> Result<Option<J::Settled>> {
    let Some((claim, number)) = job.claim().await? else { return Ok(None) };
    // Dropping the work closes its connections, a model's among them.
    let ending = tokio::select! {
        biased;
        done = job.perform(&claim) => apply_retry_policy(done, number),
        () = keep_lease(job, &claim) => AttemptOutcome::Lost,
    };
    job.settle(claim, ending).await.map(Some)
}

async fn keep_lease<J: Job>(job: &J, claim: &J::Claim) {
    loop {
        tokio::time::sleep(J::RENEW_EVERY).await;
        match unless_superseded(job.renew(claim).await) {
            Ok(Some(true)) => {}
            Ok(_) => return,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "a lease was not renewed"),
        }
    }
}

fn apply_retry_policy<T>(result: Result<T>, attempt: u32) -> AttemptOutcome<T> {
    let error = match result {
        Ok(output) => return AttemptOutcome::Done(output),
        Err(error) => error,
    };
    let cause = format!("{error:#}");
    let backoff = fastrand::u64(SECOND / 2..=SECOND) << (attempt - 1).min(10);
    let (problem, pause) = match error {
        Error::Superseded => return AttemptOutcome::Lost,
        Error::Refused(problem) => (problem, None),
        Error::Transient { problem, retry_after } => {
            let asked = retry_after.map_or(0, |wait| wait.as_millis() as Millis);
            (problem, Some(backoff.max(asked)))
        }
        Error::Internal(_) => {
            let problem = Problem::run_failed("A service that Consort relies on failed.")
                .fix("Try again. An admin can find the cause in the logs, by the run's trace id.");
            (problem, Some(backoff))
        }
    };
    tracing::warn!(error = cause, attempt, "an attempt failed");
    AttemptOutcome::Failed(Failure {
        problem,
        cause,
        retry_in: pause.map(|pause| pause.min(LONGEST_PAUSE)),
    })
}

/// Treats losing a job to another worker, or to the run's end, as nothing having gone wrong.
pub fn unless_superseded<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Superseded) => Ok(None),
        other => other.map(Some),
    }
}
