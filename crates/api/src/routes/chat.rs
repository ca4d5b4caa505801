//! Runs over HTTP: asking, following as server-sent events, cancelling, and the stored trace.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response, sse};
use consort_app::{Caller, ChatKey, RunKey};
use consort_protocol::{
    Cancelled, ChatAccepted, ChatRequest, InConversation, Pending, RunResponse, ServerEvent,
};
use futures::StreamExt;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{ConversationParam, Id, Params, User, accepts};
use crate::follow::server_sent;
use crate::router::routes;
use crate::{Api, Trace, unstoppable};

/// A stream ends by itself before its function would be stopped, and the client resumes.
const LONGEST_STREAM: Duration = Duration::from_secs(9 * 60);

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(ask))
        .routes(routes!(pending))
        .routes(routes!(follow))
        .routes(routes!(cancel))
        .routes(routes!(get_run))
}

/// Asks a question. The run goes on if the client leaves.
#[utoipa::path(post, path = "/api/chat", request_body = ChatRequest, responses(
    (status = 200, description = "One event for each `data:` line, with `seq` as its id", body = ServerEvent, content_type = "text/event-stream"),
    (status = 202, description = "With `Accept: application/json`", body = ChatAccepted),
))]
async fn ask(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    headers: HeaderMap,
    Body(request): Body<ChatRequest>,
) -> Reply<Response> {
    let chat = ChatKey::new(&caller.owner, &request.conversation_id)?;
    let (app, asker) = (api.app.clone(), caller.clone());
    let admit = async move { app.runs.admit(&asker, &chat, &request.chat, &trace_id).await };
    let run = unstoppable(admit).await?.run;
    Ok(match accepts(&headers, "application/json") && !accepts(&headers, "text/event-stream") {
        true => (StatusCode::ACCEPTED, Json(ChatAccepted { run_id: run.id })).into_response(),
        false => events(api.0, caller, run, 0),
    })
}

/// Whether the conversation is being answered.
#[utoipa::path(get, path = "/api/chat/pending", params(ConversationParam), responses((status = 200, body = Pending)))]
async fn pending(
    api: App,
    User(caller): User,
    Params(named): Params<ConversationParam>,
) -> Reply<Json<Pending>> {
    let run_id = api.app.conversations.get(&named.key(&caller, None)?).await?.active_run;
    Ok(Json(Pending { pending: run_id.is_some(), run_id }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
struct WhichRun {
    /// The run to resume, in case a later one has started since.
    run_id: Option<String>,
}

/// Follows the conversation's latest run, from its start or from `Last-Event-ID`.
#[utoipa::path(get, path = "/api/chat/stream", params(ConversationParam, WhichRun, ("Last-Event-ID" = Option<u64>, Header)), responses(
    (status = 200, body = ServerEvent, content_type = "text/event-stream"),
))]
async fn follow(
    api: App,
    User(caller): User,
    headers: HeaderMap,
    Params(named): Params<ConversationParam>,
    Params(which): Params<WhichRun>,
) -> Reply<Response> {
    let run = api.app.records.find(&named.key(&caller, None)?, which.run_id).await?;
    let after = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    Ok(events(api.0, caller, run, after.unwrap_or(0)))
}

/// A failure to read only ends the stream: an `error` event would say that the run had ended.
fn events(api: Arc<Api>, caller: Caller, run: RunKey, after: u64) -> Response {
    let events = api.follow(caller, run, after).filter_map(|event| {
        let written = |event: ServerEvent| {
            sse::Event::default()
                .id(event.seq.unwrap_or_default().to_string())
                .json_data(event)
                .ok()
        };
        std::future::ready(event.map_err(|error| crate::explain(&error)).ok().and_then(written))
    });
    server_sent(events.take_until(tokio::time::sleep(LONGEST_STREAM)))
}

/// Stops the conversation's run, and keeps the question and the answer so far.
#[utoipa::path(post, path = "/api/chat/cancel", params(ConversationParam), request_body = InConversation, responses((status = 200, body = Cancelled)))]
async fn cancel(
    api: App,
    User(caller): User,
    Params(named): Params<ConversationParam>,
    Body(body): Body<InConversation>,
) -> Reply<Json<Cancelled>> {
    Ok(Json(Cancelled {
        cancelled: api.app.runs.cancel(&named.key(&caller, body.conversation_id)?).await?,
    }))
}

/// A run's stored trace.
#[utoipa::path(get, path = "/api/runs/{id}", params(("id" = String, Path)), responses((status = 200, body = RunResponse)))]
async fn get_run(api: App, User(caller): User, Id(id): Id) -> Reply<Json<RunResponse>> {
    Ok(Json(RunResponse { run: api.app.records.trace(&caller.owner, id).await? }))
}
