//! The one port: the API, sockets, files and the site, behind a guard against other sites' pages.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::http::{HeaderMap, Method, Uri, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use consort_api::{Api, ApiError, Peer};
use consort_protocol::{ErrorCode, Problem};
use url::{Host, Url};

use super::folder::Folder;
use super::sockets::Hub;

const SITE_POLICY: &str = "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub(super) fn router(
    api: Arc<Api>,
    hub: Arc<Hub>,
    folder: Arc<Folder>,
    loopback: bool,
    proxies: Vec<IpAddr>,
) -> Router {
    let allowed = api.app.sessions.policy.allowed_origins.clone();
    let guard = move |ConnectInfo(from): ConnectInfo<SocketAddr>,
                      mut request: Request,
                      next: Next| {
        let peer = peer(from.ip(), request.headers(), &proxies);
        request.extensions_mut().insert(peer);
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
    consort_api::layered(routes.layer(from_fn(guard)), &api.app.sessions.policy)
}

/// The reverse proxies whose word on a client's address is taken.
pub(super) fn proxies(setting: Option<String>) -> Result<Vec<IpAddr>, Problem> {
    let address = |proxy: &String| {
        proxy.parse().map_err(|_| {
            Problem::bad_request(format!(
                "CONSORT_PROXIES has {proxy:?}, which is not an IP address."
            ))
        })
    };
    consort_domain::text::listed(setting).iter().map(address).collect()
}

/// Each proxy appends the address that it saw, and a client can write whatever comes before those.
fn peer(from: IpAddr, headers: &HeaderMap, proxies: &[IpAddr]) -> Peer {
    let values = |name| headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    let mut forwarded = values("x-forwarded-for").flat_map(|list| list.split(','));
    let mut address = from.to_canonical();
    while proxies.contains(&address)
        && let Some(Ok(before)) = forwarded.next_back().map(|text| text.trim().parse::<IpAddr>())
    {
        address = before.to_canonical();
    }
    let scheme = if values("x-forwarded-proto").next() == Some("https") { "https" } else { "http" };
    Peer {
        address: address.to_string(),
        origin: format!("{scheme}://{}", values("host").next().unwrap_or_default()),
    }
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
    ];
    Ok((headers, asset.bytes).into_response())
}
