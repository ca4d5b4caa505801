//! The HTTP routes and socket frames, the same on both hosts. A handler decodes, delegates and encodes.

mod download;
mod error;
mod export;
mod extract;
mod layers;
mod routes;
pub mod socket;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use consort_agents::Consort;
use consort_protocol::{ClientFrame, ErrorCode, ErrorResponse, Problem, ServerEvent};
use consort_store::Caller;
use futures::future::BoxFuture;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

pub use error::{ApiError, explain};
pub use extract::Trace;
pub use layers::layered;

/// Fetches a secret when it is needed.
pub type Secret = Box<dyn Fn() -> BoxFuture<'static, Result<String>> + Send + Sync>;

pub struct Api {
    pub app: Arc<Consort>,
    pub admin_token: Secret,
    pub policy: Policy,
    /// Where sockets connect, if not to the host that serves the API.
    pub socket_url: Option<String>,
}

/// Who may use the deployment, and from where.
pub struct Policy {
    pub guests: bool,
    pub allowed_origins: Vec<String>,
}

impl Policy {
    /// `usual` is the host's default for `CONSORT_ACCESS`.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>, usual: &str) -> Result<Self, Problem> {
        let guests = match variable("CONSORT_ACCESS").as_deref().unwrap_or(usual) {
            "guest" => true,
            "invite" => false,
            other => {
                return Err(Problem::bad_request(format!("There is no access mode {other:?}."))
                    .fix("Set CONSORT_ACCESS to invite or guest."));
            }
        };
        let origins = variable("CONSORT_ALLOWED_ORIGINS").unwrap_or_default();
        let origins =
            origins.split(',').map(|origin| origin.trim().trim_end_matches('/').to_owned());
        Ok(Self { guests, allowed_origins: origins.filter(|origin| !origin.is_empty()).collect() })
    }
}

impl Api {
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller> {
        let store = &self.app.store;
        let refusal = |message| {
            Problem::new(ErrorCode::Unauthorized, message)
                .fix("Sign in again, or send an API key as Authorization: Bearer.")
        };
        let token = token
            .filter(|token| !token.is_empty())
            .ok_or_else(|| refusal("The request has no token."))?;
        let caller = match store.authenticate(token).await? {
            Some(caller) => Some(caller),
            None => store.authenticate_admin(token, &(self.admin_token)().await?),
        };
        // Guests who came while they were welcome are shut out with the rest.
        let caller = caller.filter(|caller| {
            self.policy.guests || caller.kind != consort_protocol::UserKind::Guest
        });
        Ok(caller.ok_or_else(|| refusal("The token is not valid, or has lapsed."))?)
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Consort", description = "A private AI assistant. The socket sends `ServerEvent` and takes `ClientFrame`."),
    components(schemas(ClientFrame, ServerEvent, ErrorResponse, consort_protocol::SearchMode, consort_protocol::ExportFormat)),
    security(("bearer" = [])),
)]
struct Root;

/// Every route under `/api`. A host adds its own, and then wraps them all in [`layered`].
pub fn router(api: Arc<Api>) -> Router {
    Router::from(routes::all()).with_state(api)
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document =
        OpenApiRouter::with_openapi(Root::openapi()).merge(routes::all()).into_openapi();
    if let Some(components) = &mut document.components {
        components
            .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    }
    let error = utoipa::openapi::Content::new(Some(utoipa::openapi::Ref::from_schema_name(
        "ErrorResponse",
    )));
    let error = utoipa::openapi::ResponseBuilder::new()
        .description("A refusal or failure")
        .content("application/json", error)
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
                .into_iter()
                .flatten()
        {
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    document
}
