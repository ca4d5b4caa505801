//! The one port: the API, sockets, files and the site, behind a guard against other sites' pages.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, Uri, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use consort_api::{Api, ApiError};
use consort_protocol::{ErrorCode, Problem};
use url::{Host, Url};

use super::folder::Folder;
use super::sockets::Hub;

const SITE_POLICY: &str = "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub(super) fn router(api: Arc<Api>, hub: Arc<Hub>, folder: Arc<Folder>, loopback: bool) -> Router {
    let allowed = api.policy.allowed_origins.clone();
    let guard = move |request: Request, next: Next| {
        let value = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
        let refusal = refusal(
            value(header::HOST).unwrap_or_default(),
            value(header::ORIGIN),
            &allowed,
            loopback,
        );
        async move {
            match refusal {
                Some(problem) => ApiError(problem).into_response(),
                None => next.run(request).await,
            }
        }
    };
    let routes = consort_api::router(api.clone())
        .merge(hub.routes(api.clone()))
        .merge(folder.routes())
        .fallback(site);
    consort_api::layered(routes.layer(from_fn(guard)), &api.policy)
}

/// Any page can send requests to loopback, and can point its own name there to read the answers.
fn refusal(
    host: &str,
    origin: Option<&str>,
    allowed: &[String],
    loopback: bool,
) -> Option<Problem> {
    let authority =
        |origin: &str| origin.split_once("://").map(|(_, authority)| authority.to_lowercase());
    let own_name = match Url::parse(&format!("http://{host}")).ok().as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => name == "localhost" || !loopback,
        Some(Host::Ipv4(_) | Host::Ipv6(_)) => true,
        None => false,
    };
    let host = Some(host.to_lowercase());
    let named = own_name || allowed.iter().any(|origin| authority(origin) == host);
    let sent_from_here = origin.is_none_or(|origin| {
        authority(origin) == host || allowed.iter().any(|listed| listed == origin)
    });
    let problem = Problem::new(
        ErrorCode::Forbidden,
        "The request comes from another site, or names another host.",
    );
    (!named || !sent_from_here)
        .then(|| problem.fix("List the site's origin in CONSORT_ALLOWED_ORIGINS."))
}

/// The page routes by itself, so any path that is not a file's gets it.
async fn site(method: Method, uri: Uri) -> Result<Response, ApiError> {
    let path = uri.path().trim_start_matches('/');
    let asset = consort_site::asset(if path.contains('.') { path } else { "index.html" });
    let asset = asset
        .filter(|_| method == Method::GET || method == Method::HEAD)
        .ok_or_else(|| Problem::not_found("page"))?;
    let headers = [
        (header::CONTENT_TYPE, asset.content_type.as_str()),
        (header::CACHE_CONTROL, asset.cache_control),
        (header::CONTENT_SECURITY_POLICY, SITE_POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, asset.bytes).into_response())
}
