//! The REST API's routes that stream, or that wait on a model or on OpenSearch.

use consort_functions::{Host, Keys};

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    lambda_http::run_with_streaming_response(Host::start(Keys::Read).await?.routes()?).await
}
