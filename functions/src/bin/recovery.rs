//! The watchdog, and the consumer of every dead-letter queue.

use consort_functions::{Host, Keys, jobs};

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    jobs::consume(&Host::start(Keys::Unread).await?).await
}
