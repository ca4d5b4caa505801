//! Where a request came from. CloudFront's word is taken only with the secret that it adds, since
//! API Gateway can be reached without it.

use std::sync::Arc;

use axum::extract::{Request, State};
use consort_api::{ApiError, Peer};
use consort_domain::error::Result;
use consort_store::digest;
use lambda_http::RequestExt;
use lambda_http::request::RequestContext;
use tokio::sync::OnceCell;

use crate::aws::Secrets;
use crate::required;

/// CloudFront gets a new one only by a deploy, so it is read once.
static SECRET: OnceCell<String> = OnceCell::const_new();

/// `source` is the address that API Gateway itself saw.
pub async fn peer<'a>(
    secrets: &Secrets,
    header: impl Fn(&str) -> Option<&'a str>,
    source: Option<&str>,
) -> Result<Peer> {
    let secret = async || secrets.fetch(&required("CONSORT_EDGE_SECRET")?).await;
    let from_edge = match header("x-consort-edge") {
        Some(sent) => digest(sent) == digest(SECRET.get_or_try_init(secret).await?),
        None => false,
    };
    let vouched = |name| header(name).filter(|_| from_edge);
    Ok(Peer {
        address: vouched("x-consort-address").or(source).unwrap_or_default().to_owned(),
        origin: format!(
            "https://{}",
            vouched("x-consort-host").or(header("host")).unwrap_or_default()
        ),
    })
}

/// Adds the request's [`Peer`] to it.
pub async fn with_peer(
    State(secrets): State<Arc<Secrets>>,
    request: Request,
) -> Result<Request, ApiError> {
    let (mut parts, body) = request.into_parts();
    let source = match parts.request_context_ref() {
        Some(RequestContext::ApiGatewayV1(context)) => context.identity.source_ip.as_deref(),
        _ => None,
    };
    let peer = peer(&secrets, |name| parts.headers.get(name)?.to_str().ok(), source).await?;
    parts.extensions.insert(peer);
    Ok(Request::from_parts(parts, body))
}
