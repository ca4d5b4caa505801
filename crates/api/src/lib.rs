//! The HTTP routes and socket frames, the same on both hosts. A handler decodes, delegates and encodes.

pub mod body;
mod description;
mod download;
mod error;
mod export;
mod extract;
mod follow;
mod layers;
mod mcp;
mod openai;
mod router;
mod routes;
pub mod socket;

use std::sync::Arc;

use axum::Router;
use consort_app::App;
use consort_domain::error::Result;

pub use description::openapi;
pub use error::{ApiError, explain};
pub use extract::{Peer, Trace};
pub use layers::layered;

pub struct Api {
    pub app: Arc<App>,
    /// Where sockets connect, if not to the host that serves the API.
    pub socket_url: Option<String>,
}

/// Runs work that must not stop half way, such as an admission or a call that is paid for. A client
/// that hangs up drops its handler.
async fn unstoppable<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(tracing::Instrument::in_current_span(work)).await?
}

/// Every route under `/api`, `/v1` and `/mcp`. A host adds its own, and then wraps them all in [`layered`].
pub fn router(api: Arc<Api>) -> Router {
    routes::all().router.with_state(api)
}
