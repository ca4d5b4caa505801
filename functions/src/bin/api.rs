//! The REST API's routes that answer at once.

use consort_functions::{Host, Keys};

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    let api = Host::start(Keys::Unread).await?.api()?;
    lambda_http::run(consort_api::layered(consort_api::router(api.clone()), &api.policy)).await
}
