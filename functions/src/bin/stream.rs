//! The REST API's routes that stream, or that wait on a model or on OpenSearch.

use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_LENGTH;
use axum::middleware::map_response;
use axum::response::Response;
use consort_functions::{Host, Keys};

fn main() -> Result<(), lambda_http::Error> {
    consort_functions::run(async {
        let routes = Host::start(Keys::Read).await?.routes()?.layer(map_response(with_a_body));
        lambda_http::run_with_streaming_response(routes).await
    })
}

/// API Gateway fails a streamed response that has none, such as MCP's answer to a notification.
async fn with_a_body(mut response: Response) -> Response {
    if response.body().size_hint().exact() == Some(0) {
        response.headers_mut().remove(CONTENT_LENGTH);
        *response.body_mut() = Body::from("\n");
    }
    response
}
