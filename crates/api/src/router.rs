//! Routes, each declared once by its `#[utoipa::path]`, for both the router and the OpenAPI document.
//!
//! `utoipa_axum` alone builds every schema along with the router, which a cold start should not wait for.

use std::sync::Arc;

use axum::Router;
use axum::routing::MethodRouter;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::Api;

type Describe = fn() -> UtoipaMethodRouter<Arc<Api>>;

/// The handlers of one path.
pub(crate) struct Route {
    pub path: String,
    pub handlers: MethodRouter<Arc<Api>>,
    pub describe: Describe,
}

macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        utoipa_axum::paste! {{
            use utoipa::Path;
            use utoipa_axum::PathItemExt;
            let [path, ..] = [$([<__path_ $handler>]::path()),+];
            let mut handlers = axum::routing::MethodRouter::new();
            $(for method in [<__path_ $handler>]::methods() {
                handlers = handlers.on(method.to_method_filter(), $handler);
            })+
            $crate::router::Route { path, handlers, describe: || utoipa_axum::routes!($($handler),+) }
        }}
    };
}
pub(crate) use routes;

#[derive(Default)]
pub(crate) struct Routes {
    pub router: Router<Arc<Api>>,
    described: Vec<Describe>,
}

impl Routes {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn routes(mut self, route: Route) -> Self {
        self.described.push(route.describe);
        self.with(|router| router.route(&route.path, route.handlers))
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.described.extend(other.described);
        self.with(|router| router.merge(other.router))
    }

    /// Changes the router in a way that the document does not show.
    pub fn with(self, change: impl FnOnce(Router<Arc<Api>>) -> Router<Arc<Api>>) -> Self {
        Self { router: change(self.router), ..self }
    }

    pub fn describe(self, root: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
        let described = self.described.into_iter().map(|describe| describe());
        described.fold(OpenApiRouter::with_openapi(root), OpenApiRouter::routes).into_openapi()
    }
}
