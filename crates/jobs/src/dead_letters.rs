//! The admin's record of a job that has used up its attempts.

use consort_models::metrics::Metric;
use consort_protocol::DeadLetter;
use consort_store::{Owner, new_id};

use crate::Jobs;

impl Jobs {
    /// `error` is absent where the last worker died without a word.
    pub fn dead_letter(
        &self,
        queue: &str,
        owner: &Owner,
        trace_id: &str,
        attempts: u32,
        error: Option<String>,
    ) -> DeadLetter {
        DeadLetter {
            id: new_id(),
            queue: queue.to_owned(),
            user_id: owner.to_string(),
            run_id: None,
            task_id: None,
            trace_id: trace_id.to_owned(),
            attempts,
            error: error.unwrap_or_else(|| "Its worker stopped unexpectedly.".to_owned()),
            created_at: self.store.now(),
        }
    }
}

/// Call this once the letter has been stored.
pub fn report_dead_letter(letter: &DeadLetter) {
    Metric::DeadLetter.emit();
    tracing::warn!(queue = letter.queue, run_id = letter.run_id, "a job was dead-lettered");
}
