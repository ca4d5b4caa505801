//! Signing in and out.

use axum::Json;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use consort_agents::Newcomer;
use consort_protocol::{AuditAction, Credentials, Deleted, ErrorCode, Problem, Session, SignUp};
use consort_store::new_secret;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::{Body, CREDENTIAL_BYTES};
use crate::error::Reply;
use crate::extract::{Params, User, accepts, bearer};
use crate::router::routes;
use crate::sso::{Sso, Visit, refused};
use crate::{Access, Api, ApiError, Peer, Secret, Trace, unstoppable};

const COOKIE: &str = "consort_sso";

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(start_session, end_session)))
        .routes(routes!(sign_up))
        .routes(routes!(log_in))
        .routes(routes!(start_sso))
        .routes(routes!(finish_sso))
}

/// Starts a guest's session, or refreshes the one whose token is sent.
#[utoipa::path(post, path = "/api/session", security((), ("bearer" = [])), responses((status = 200, body = Session)))]
async fn start_session(api: App, peer: Peer, headers: HeaderMap) -> Reply<Json<Session>> {
    match bearer(&headers) {
        Some(token) => {
            let caller = api.authenticate(Some(token), &peer.address).await?;
            Ok(Json(api.app.store.describe_session(token, &caller).await?))
        }
        None if api.policy.access == Access::Guest => {
            Ok(Json(api.app.start_guest(&peer.address).await?))
        }
        None => Err(ApiError(
            Problem::new(ErrorCode::Forbidden, "This deployment takes no guests.")
                .fix("Log in, or ask its admin for an invite."),
        )),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Reach {
    /// Ends the caller's other sessions too.
    everywhere: Option<bool>,
}

/// Signs out. With an API key or the admin token there is no session to end, and `deleted` is false.
#[utoipa::path(delete, path = "/api/session", params(Reach), responses((status = 200, body = Deleted)))]
async fn end_session(
    api: App,
    User(caller): User,
    Params(reach): Params<Reach>,
) -> Reply<Json<Deleted>> {
    let everywhere = reach.everywhere == Some(true);
    if everywhere {
        api.app.end_sessions(&caller.owner).await?;
    }
    let deleted = api.app.store.end_session(&caller).await? || everywhere;
    if deleted {
        let action = if everywhere { AuditAction::SessionsEnded } else { AuditAction::SignedOut };
        api.audit(caller.did(action, &caller.owner.to_string())).await;
    }
    Ok(Json(Deleted { deleted }))
}

/// Makes an account. Sent with a guest's token, or the key of a user who has no name, it keeps their data.
#[utoipa::path(post, path = "/api/signup", security((), ("bearer" = [])), request_body = SignUp, responses((status = 200, body = Session)))]
async fn sign_up(
    api: App,
    peer: Peer,
    headers: HeaderMap,
    Body(body): Body<SignUp, CREDENTIAL_BYTES>,
) -> Reply<Json<Session>> {
    let newcomer = newcomer(&api, &peer, &headers, body.invite.as_deref()).await?;
    Ok(Json(api.app.sign_up(&api.pepper().await?, &newcomer, &body.credentials).await?))
}

/// Starts a session with a username and a password. Sent with a guest's token, it brings their data along.
#[utoipa::path(post, path = "/api/login", security((), ("bearer" = [])), request_body = Credentials, responses((status = 200, body = Session)))]
async fn log_in(
    api: App,
    peer: Peer,
    Trace(trace_id): Trace,
    headers: HeaderMap,
    Body(credentials): Body<Credentials, CREDENTIAL_BYTES>,
) -> Reply<Json<Session>> {
    // People log in because their token has lapsed, so here that is no reason to refuse.
    let caller = match bearer(&headers) {
        Some(token) => api.app.store.authenticate(token, &peer.address).await?,
        None => None,
    };
    let log_in = async move {
        let visitor = Newcomer { address: &peer.address, caller, invite: None, welcome: false };
        api.app.log_in(&api.pepper().await?, &visitor, &credentials, &trace_id).await
    };
    Ok(Json(unstoppable(log_in).await?))
}

/// Sends a browser to the single sign-on provider, which sends it back to `/api/sso/callback`.
#[utoipa::path(get, path = "/api/sso/start", security(()), responses((status = 303, description = "To the provider, with a cookie")))]
async fn start_sso(api: App, peer: Peer, headers: HeaderMap) -> Reply<Response> {
    let secret = new_secret("")?;
    let address = async {
        Visit { sso: provider(&api)?, secret: &secret, origin: &peer.origin }.address().await
    };
    match address.await.map_err(ApiError::from) {
        Ok(address) => Ok((cookie(&peer, &secret, 600), Redirect::to(&address)).into_response()),
        Err(error) if accepts(&headers, "text/html") => {
            Ok(to_page(&[("error", Some(&error.0.message))]))
        }
        Err(error) => Err(error),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Returned {
    code: Option<String>,
    state: Option<String>,
    /// Why the provider gave no code.
    error: Option<String>,
    /// An invite's code, where a first sign-on needs one.
    invite: Option<String>,
}

/// Finishes single sign-on. A browser is sent to the page at `/sso`, which repeats the request for
/// JSON, so that no token is ever in an address. A guest's token keeps its data.
#[utoipa::path(get, path = "/api/sso/callback", security((), ("bearer" = [])), params(Returned), responses(
    (status = 200, body = Session), (status = 303, description = "With `Accept: text/html`"),
))]
async fn finish_sso(
    api: App,
    peer: Peer,
    Trace(trace_id): Trace,
    headers: HeaderMap,
    Params(returned): Params<Returned>,
) -> Reply<Response> {
    let (sso, Returned { code, state, error, invite }) = (provider(&api)?, returned);
    if accepts(&headers, "text/html") {
        return Ok(to_page(&[
            ("code", code.as_ref()),
            ("state", state.as_ref()),
            ("error", error.as_ref()),
        ]));
    }
    let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let secret = cookies
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='));
    let visit = Visit { sso, secret: secret.unwrap_or_default(), origin: &peer.origin };
    let code =
        code.ok_or_else(|| refused(error.as_deref().unwrap_or("the provider sent no code")))?;
    let client_secret = api.secrets.read(Secret::OidcClient).await?;
    let identity = visit.identify(code, &state.unwrap_or_default(), client_secret).await;
    // Without the cookie nothing was tried, and anyone could fill the log.
    if identity.is_err() && secret.is_some() {
        api.app.note_failure(None, &peer.address).await?;
    }
    let (identity, mut newcomer) =
        (identity?, newcomer(&api, &peer, &headers, invite.as_deref()).await?);
    newcomer.welcome |= identity.welcome;
    let session = api.app.sign_on(&newcomer, &identity.login, identity.name, &trace_id).await?;
    Ok((cookie(&peer, "", 0), Json(session)).into_response())
}

/// A token that has lapsed is refused, not passed over: its holder expects to keep their data.
async fn newcomer<'a>(
    api: &Api,
    peer: &'a Peer,
    headers: &HeaderMap,
    invite: Option<&'a str>,
) -> Reply<Newcomer<'a>> {
    let caller = match bearer(headers) {
        Some(token) => Some(api.identify(token, &peer.address).await?),
        None => None,
    };
    Ok(Newcomer {
        address: &peer.address,
        caller,
        invite,
        welcome: api.policy.access >= Access::Signup,
    })
}

fn provider(api: &Api) -> Result<&Sso, Problem> {
    api.policy.sso.as_ref().ok_or_else(|| {
        Problem::not_found("sign-on provider").fix("An admin can set CONSORT_OIDC_ISSUER.")
    })
}

fn cookie(peer: &Peer, value: &str, seconds: u32) -> [(header::HeaderName, String); 1] {
    let secure = if peer.origin.starts_with("https:") { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!(
            "{COOKIE}={value}; Path=/api/sso; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        ),
    )]
}

fn to_page(fields: &[(&str, Option<&String>)]) -> Response {
    let mut fragment = openidconnect::url::form_urlencoded::Serializer::new(String::new());
    fragment.extend_pairs(fields.iter().filter_map(|(name, value)| Some((name, (*value)?))));
    Redirect::to(&format!("/sso#{}", fragment.finish())).into_response()
}
