//! Does the jobs that follow runs and deletions, for each message on its queue.

use consort_functions::{Host, Keys, jobs};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async { jobs::consume(&Host::start(Keys::Read).await?).await })
}
