//! Writes code, for each message on its queue.

use consort_functions::{Host, Keys, jobs};

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    jobs::consume(&Host::start(Keys::Read).await?).await
}
