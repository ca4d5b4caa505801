//! What every request passes through: its trace id, its log line, CORS and common headers.

use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use consort_app::new_id;
use consort_domain::error::internal;
use consort_identity::Policy;
use consort_protocol::{ErrorCode, Problem};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use tracing::Instrument;

use crate::{ApiError, Trace};

const TRACE_ID: HeaderName = HeaderName::from_static("x-trace-id");

/// For a response that sets no other. On AWS, `SiteHeaders` in the template gives the site its own.
const USUAL_HEADERS: [(&str, &str); 8] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    ("referrer-policy", "no-referrer"),
    ("strict-transport-security", "max-age=31536000"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub fn layered(router: Router, policy: &Policy) -> Router {
    let origins = policy
        .allowed_origins
        .iter()
        .filter(|origin| *origin != "*")
        .filter_map(|origin| origin.parse().ok());
    let cors = (CorsLayer::new().allow_origin(AllowOrigin::list(origins)))
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([TRACE_ID, header::RETRY_AFTER, header::CONTENT_DISPOSITION]);
    let wrong_method = async || {
        ApiError(Problem::new(ErrorCode::MethodNotAllowed, "This route does not take that method."))
    };
    // Put on the routes themselves, each layer would be built for every one of them at a cold start.
    (Router::new().fallback_service(router.method_not_allowed_fallback(wrong_method)))
        .layer(CatchPanicLayer::custom(|_| {
            ApiError::from(internal!("a handler panicked")).into_response()
        }))
        .layer(cors)
        .layer(from_fn(trace))
}

/// The query is not logged, because a socket's token travels in it.
async fn trace(mut request: Request, next: Next) -> Response {
    let (trace_id, started) = (new_id(), Instant::now());
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    request.extensions_mut().insert(Trace(trace_id.clone()));
    let span = consort_io::logs::span(&trace_id);
    let mut response = next.run(request).instrument(span.clone()).await;
    let (status, duration_ms) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
    span.in_scope(|| tracing::info!(method, path, status, duration_ms, "request"));
    let headers = response.headers_mut();
    headers.extend(HeaderValue::try_from(trace_id).ok().map(|id| (TRACE_ID, id)));
    for (name, value) in USUAL_HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
