//! Signing in and out.

use axum::Json;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use consort_app::new_secret;
use consort_domain::error::Result;
use consort_identity::{Sso, Visit, refused};
use consort_protocol::{Credentials, Deleted, Problem, Session, SignUp};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::{Body, CREDENTIAL_BYTES};
use crate::error::Reply;
use crate::extract::{Params, User, accepts, bearer};
use crate::router::routes;
use crate::{Api, ApiError, Peer, Trace, unstoppable};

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
    Ok(Json(match bearer(&headers) {
        Some(token) => api.app.sessions.refresh(token, &peer.address).await?,
        None => api.app.sessions.start_guest(&peer.address).await?,
    }))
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
    Ok(Json(Deleted {
        deleted: api.app.sessions.sign_out(&caller, reach.everywhere == Some(true)).await?,
    }))
}

/// Makes an account. Sent with a guest's token, or the key of a user who has no name, it keeps their data.
#[utoipa::path(post, path = "/api/signup", security((), ("bearer" = [])), request_body = SignUp, responses((status = 200, body = Session)))]
async fn sign_up(
    api: App,
    peer: Peer,
    headers: HeaderMap,
    Body(body): Body<SignUp, CREDENTIAL_BYTES>,
) -> Reply<Json<Session>> {
    let sessions = &api.app.sessions;
    let newcomer =
        sessions.newcomer(bearer(&headers), &peer.address, body.invite.as_deref()).await?;
    Ok(Json(sessions.sign_up(&newcomer, &body.credentials).await?))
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
    let log_in = async move {
        api.app.sessions.log_in(bearer(&headers), &peer.address, &credentials, &trace_id).await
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
    let sessions = &api.app.sessions;
    let newcomer = sessions.newcomer(bearer(&headers), &peer.address, invite.as_deref()).await?;
    let session = sessions
        .finish_sign_on(&visit, code, &state.unwrap_or_default(), newcomer, &trace_id)
        .await?;
    Ok((cookie(&peer, "", 0), Json(session)).into_response())
}

fn provider(api: &Api) -> Result<&Sso, Problem> {
    api.app.sessions.policy.sso.as_ref().ok_or_else(|| {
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
    let mut fragment = url::form_urlencoded::Serializer::new(String::new());
    fragment.extend_pairs(fields.iter().filter_map(|(name, value)| Some((name, (*value)?))));
    Redirect::to(&format!("/sso#{}", fragment.finish())).into_response()
}
