//! One way to do durable work. A job is stored, watched, sent, and then attempted under a lease
//! until it succeeds or becomes a dead letter. What any job does is not known here.

mod attempt;
mod background;
mod dead_letters;
mod queue;

pub use attempt::{AttemptOutcome, Failure, Job, attempt, unless_superseded};
pub use background::BackgroundWork;
pub use dead_letters::report_dead_letter;
pub use queue::{Envelope, Handled, JobRef, Jobs, Queue, Route, Started, WATCH_INTERVAL, Watched};
