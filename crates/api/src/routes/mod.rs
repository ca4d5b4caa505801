//! The routes, a file for each kind of thing.

mod account;
mod admin;
mod chat;
mod conversations;
mod documents;
mod history;
mod memories;
mod messages;
mod outputs;
mod people;
mod service;
mod sessions;

use std::sync::Arc;

use axum::routing::{any, post};
use consort_protocol::Problem;

use crate::router::Routes;
use crate::{Api, ApiError};

type App = axum::extract::State<Arc<Api>>;

pub(crate) fn all() -> Routes {
    let parts = [
        service::routes(),
        sessions::routes(),
        account::routes(),
        conversations::routes(),
        messages::routes(),
        chat::routes(),
        outputs::routes(),
        documents::routes(),
        memories::routes(),
        history::routes(),
        people::routes(),
        admin::routes(),
        crate::openai::routes(),
    ];
    let unknown = any(async || ApiError(Problem::not_found("route").fix("See /api/openapi.json.")));
    parts.into_iter().fold(Routes::new(), Routes::merge).with(|router| {
        router.route("/mcp", post(crate::mcp::serve)).route("/api/{*unknown}", unknown)
    })
}
