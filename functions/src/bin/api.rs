//! The REST API's routes that answer at once.

use consort_functions::{Host, Keys};

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    lambda_http::run(Host::start(Keys::Unread).await?.routes()?).await
}
