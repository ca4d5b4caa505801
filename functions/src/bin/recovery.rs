//! The watchdog, and the consumer of every dead-letter queue.

use consort_functions::{Host, Keys, jobs};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async { jobs::consume(&Host::start(Keys::Unread).await?).await })
}
