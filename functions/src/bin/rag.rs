//! Searches the user's documents, for each message on its queue.

use consort_functions::{Host, jobs};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async { jobs::consume(&Host::start_with_agents().await?).await })
}
