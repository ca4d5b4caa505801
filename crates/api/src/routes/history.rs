//! Search over the caller's conversations.

use axum::Json;
use consort_protocol::{HistoryAnswer, HistoryQuestion, HistoryResults};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Params, Trace, User};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(search_history)).routes(routes!(ask_history))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HistoryParams {
    query: String,
    /// From 1 to 100.
    limit: Option<usize>,
}

/// The titles and messages that best match some words.
#[utoipa::path(get, path = "/api/search", params(HistoryParams), responses((status = 200, body = HistoryResults)))]
async fn search_history(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Params(params): Params<HistoryParams>,
) -> Reply<Json<HistoryResults>> {
    let limit = params.limit.unwrap_or(20).clamp(1, 100);
    Ok(Json(HistoryResults {
        results: api.app.history.search(&caller, &params.query, limit, &trace_id).await?,
    }))
}

/// Answers a question from the caller's conversations, citing their messages.
#[utoipa::path(post, path = "/api/search-ai", request_body = HistoryQuestion, responses((status = 200, body = HistoryAnswer)))]
async fn ask_history(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<HistoryQuestion>,
) -> Reply<Json<HistoryAnswer>> {
    let ask = async move { api.app.history.ask(&caller, &body.query, &trace_id).await };
    Ok(Json(crate::unstoppable(ask).await?))
}
