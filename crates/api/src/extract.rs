//! Turns a request's parts into checked values, and refuses in the API's own error shape.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use consort_app::{Caller, ChatKey, Paging, is_id};
use consort_domain::error::{Result, internal};
use consort_protocol::Problem;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::error::Reply;
use crate::{Api, ApiError};

/// The other end of a request. Each host works this out in its own way, and adds it to the request.
#[derive(Clone)]
pub struct Peer {
    pub address: String,
    /// The scheme and host that the client used.
    pub origin: String,
}

#[derive(Clone)]
pub struct Trace(pub String);
pub(crate) struct User(pub Caller);
pub(crate) struct Admin(pub Caller);
pub(crate) struct Id(pub String);
pub(crate) struct Params<T>(pub T);

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct ListParams {
    /// From 1 to 1,000.
    limit: Option<usize>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
pub(crate) struct ConversationParam {
    pub conversation_id: Option<String>,
}

impl ListParams {
    pub fn paging(self) -> Paging {
        Paging {
            limit: self.limit.unwrap_or(100).clamp(1, 1_000),
            cursor: self.cursor.filter(|cursor| !cursor.is_empty()),
        }
    }
}

impl ConversationParam {
    /// The conversation that the query names, or else the body.
    pub fn key(self, caller: &Caller, in_body: Option<String>) -> Result<ChatKey, Problem> {
        let id = self
            .conversation_id
            .or(in_body)
            .ok_or_else(|| Problem::bad_request("The request needs a conversationId."))?;
        ChatKey::new(&caller.owner, &id)
    }
}

pub(crate) fn accepts(headers: &HeaderMap, kind: &str) -> bool {
    headers
        .get(header::ACCEPT)
        .and_then(|value| value.to_str().ok())
        .is_some_and(|value| value.contains(kind))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// What a layer has added to the request.
fn added<T: Clone + Send + Sync + 'static>(parts: &Parts) -> Reply<T> {
    Ok(parts
        .extensions
        .get()
        .cloned()
        .ok_or_else(|| internal!("the request has no {}", std::any::type_name::<T>()))?)
}

impl<S: Sync> FromRequestParts<S> for Trace {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        added(parts)
    }
}

impl<S: Sync> FromRequestParts<S> for Peer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        added(parts)
    }
}

impl FromRequestParts<Arc<Api>> for User {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Reply<Self> {
        Ok(Self(
            api.app
                .sessions
                .authenticate(bearer(&parts.headers), &added::<Peer>(parts)?.address)
                .await?,
        ))
    }
}

impl FromRequestParts<Arc<Api>> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Reply<Self> {
        admin(api, &parts.headers, &added(parts)?).await.map(Self)
    }
}

pub(crate) async fn admin(api: &Api, headers: &HeaderMap, peer: &Peer) -> Reply<Caller> {
    Ok(api.app.sessions.authenticate_admin(bearer(headers), &peer.address).await?)
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let id = Path::<String>::from_request_parts(parts, state).await.ok().filter(|id| is_id(id));
        Ok(Self(id.ok_or_else(|| Problem::not_found("id"))?.0))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(|error| unreadable(&error.body_text()))?.0))
    }
}

pub(crate) fn unreadable(why: &str) -> Problem {
    Problem::bad_request(format!("{}.", consort_domain::text::clip(why, 300)))
}
