//! The HTTP routes and socket frames, the same on both hosts. A handler decodes, delegates and encodes.

pub mod body;
mod checkup;
mod description;
mod download;
mod error;
mod export;
mod extract;
mod follow;
mod layers;
mod mcp;
mod openai;
mod policy;
mod router;
mod routes;
pub mod socket;
mod sso;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use axum::Router;
use consort_agents::{Consort, Pepper};
use consort_protocol::{ErrorCode, Problem, UserKind};
use consort_store::{Caller, Deed};

pub use description::openapi;
pub use error::{ApiError, explain};
pub use extract::{Peer, Trace};
pub use layers::layered;
pub use policy::{Access, Policy};

#[derive(Clone, Copy, Debug)]
pub enum Secret {
    AdminToken,
    Pepper,
    /// The client secret at the single sign-on provider, if it gave one.
    OidcClient,
}

/// A host's secrets, each fetched when it is needed.
#[async_trait]
pub trait Secrets: Send + Sync {
    async fn read(&self, secret: Secret) -> Result<Option<String>>;
}

pub struct Api {
    pub app: Arc<Consort>,
    pub secrets: Arc<dyn Secrets>,
    pub policy: Policy,
    /// Where sockets connect, if not to the host that serves the API.
    pub socket_url: Option<String>,
}

impl Api {
    pub async fn authenticate(&self, token: Option<&str>, address: &str) -> Result<Caller> {
        let token = token.filter(|token| !token.is_empty());
        let caller = self
            .identify(token.ok_or_else(|| unauthorized("The request has no token."))?, address)
            .await?;
        // Guests who came while they were welcome are shut out with the rest.
        if caller.kind == UserKind::Guest && self.policy.access != Access::Guest {
            return Err(unauthorized("This deployment no longer takes guests.").into());
        }
        Ok(caller)
    }

    /// Whose token this is, whether or not they are let in.
    async fn identify(&self, token: &str, address: &str) -> Result<Caller> {
        let store = &self.app.store;
        let caller = match store.authenticate(token, address).await? {
            Some(caller) => Some(caller),
            None => {
                store.authenticate_admin(token, &self.required(Secret::AdminToken).await?, address)
            }
        };
        Ok(caller.ok_or_else(|| unauthorized("The token is not valid, or has lapsed."))?)
    }

    async fn pepper(&self) -> Result<Pepper> {
        self.required(Secret::Pepper).await.map(Pepper)
    }

    async fn required(&self, secret: Secret) -> Result<String> {
        self.secrets.read(secret).await?.with_context(|| format!("the host has no {secret:?}"))
    }

    /// Records what has been done. It cannot be undone by now, so a failure goes to the log instead.
    async fn audit(&self, deed: Deed<'_>) {
        let (action, by, address) = (deed.action, deed.by.map(ToString::to_string), deed.address);
        if let Err(error) = self.app.store.audit(deed).await {
            tracing::error!(
                error = format!("{error:#}"),
                ?action,
                by,
                address,
                "an audit entry was not stored"
            );
        }
    }
}

/// Runs work that must not stop half way, such as an admission or a call that is paid for. A client
/// that hangs up drops its handler.
async fn unstoppable<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(tracing::Instrument::in_current_span(work)).await?
}

fn unauthorized(message: &str) -> Problem {
    Problem::new(ErrorCode::Unauthorized, message)
        .fix("Sign in again, or send an API key as Authorization: Bearer.")
}

/// Every route under `/api`, `/v1` and `/mcp`. A host adds its own, and then wraps them all in [`layered`].
pub fn router(api: Arc<Api>) -> Router {
    routes::all().router.with_state(api)
}
