//! Conversations, their tasks and their exports.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use consort_app::{ChatKey, ConversationRow, Download};
use consort_domain::text::clip;
use consort_protocol::{
    AuditAction, Conversation, ConversationFields, ConversationList, ConversationResponse, Deleted,
    ExportFormat, TaskList,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{ConversationParam, Id, ListParams, Params, Peer, User};
use crate::router::routes;
use crate::socket::AGENT_PATH;
use crate::{Api, Trace, download};

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(list_conversations, create_conversation)))
        .routes(routes!(get_conversation, change_conversation, delete_conversation))
        .routes(routes!(list_tasks))
        .routes(routes!(export))
}

fn describe(api: &Api, peer: &Peer, row: ConversationRow) -> Conversation {
    let ConversationRow { id, title, created_at, updated_at, model, .. } = row;
    let agent_path = format!("{AGENT_PATH}/{id}");
    let ws_url = match &api.socket_url {
        Some(url) => format!("{url}?conversation={id}"),
        None => peer.origin.replacen("http", "ws", 1) + &agent_path,
    };
    Conversation { id, title, created_at, updated_at, agent_path, ws_url, model }
}

/// The caller's conversations, most recently used first.
#[utoipa::path(get, path = "/api/conversations", params(ListParams), responses((status = 200, body = ConversationList)))]
async fn list_conversations(
    api: App,
    User(caller): User,
    peer: Peer,
    Params(list): Params<ListParams>,
) -> Reply<Json<ConversationList>> {
    let page = api.app.conversations.list(&caller.owner, &list.paging()).await?;
    let conversations = page.items.into_iter().map(|row| describe(&api, &peer, row)).collect();
    Ok(Json(ConversationList { conversations, next_cursor: page.next_cursor }))
}

/// Starts a conversation. With no title, it gets one from its first question.
#[utoipa::path(post, path = "/api/conversations", request_body = ConversationFields, responses((status = 201, body = ConversationResponse)))]
async fn create_conversation(
    api: App,
    User(caller): User,
    peer: Peer,
    Body(body): Body<ConversationFields>,
) -> Reply<(StatusCode, Json<ConversationResponse>)> {
    let conversation =
        describe(&api, &peer, api.app.conversations.create(&caller.owner, body).await?);
    Ok((StatusCode::CREATED, Json(ConversationResponse { conversation })))
}

/// One conversation.
#[utoipa::path(get, path = "/api/conversations/{id}", params(("id" = String, Path)), responses((status = 200, body = ConversationResponse)))]
async fn get_conversation(
    api: App,
    User(caller): User,
    peer: Peer,
    Id(id): Id,
) -> Reply<Json<ConversationResponse>> {
    let row = api.app.conversations.get(&ChatKey::new(&caller.owner, &id)?).await?;
    Ok(Json(ConversationResponse { conversation: describe(&api, &peer, row) }))
}

/// Renames a conversation, or chooses its model.
#[utoipa::path(patch, path = "/api/conversations/{id}", params(("id" = String, Path)), request_body = ConversationFields, responses((status = 200, body = ConversationResponse)))]
async fn change_conversation(
    api: App,
    user: User,
    peer: Peer,
    id: Id,
    Body(body): Body<ConversationFields>,
) -> Reply<Json<ConversationResponse>> {
    let row = api.app.conversations.change(&ChatKey::new(&user.0.owner, &id.0)?, &body).await?;
    Ok(Json(ConversationResponse { conversation: describe(&api, &peer, row) }))
}

/// Deletes a conversation with all that it holds, and stops its run.
#[utoipa::path(delete, path = "/api/conversations/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_conversation(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    api.app
        .conversations
        .delete_conversation(&ChatKey::new(&caller.owner, &id)?, &trace_id)
        .await?;
    api.app.audit.record(caller.did(AuditAction::ConversationDeleted, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}

/// The subtasks of a conversation's runs, newest run first. `limit` counts runs, up to 25.
#[utoipa::path(get, path = "/api/conversations/{id}/tasks", params(("id" = String, Path), ListParams), responses((status = 200, body = TaskList)))]
async fn list_tasks(
    api: App,
    User(caller): User,
    Id(id): Id,
    Params(list): Params<ListParams>,
) -> Reply<Json<TaskList>> {
    Ok(Json(api.app.records.tasks(&ChatKey::new(&caller.owner, &id)?, list.paging()).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportParams {
    format: Option<ExportFormat>,
}

/// The chosen branch as a download. A large one is a redirect.
#[utoipa::path(get, path = "/api/export", params(ConversationParam, ExportParams), responses(
    (status = 200, content((String = "text/markdown"), (String = "text/plain"), (String = "text/html"), (Object = "application/json"))),
    (status = 307, description = "To a short-lived address"),
))]
async fn export(
    api: App,
    User(caller): User,
    peer: Peer,
    Params(named): Params<ConversationParam>,
    Params(params): Params<ExportParams>,
) -> Reply<Response> {
    let chat = named.key(&caller, None)?;
    let (row, messages) = api.app.messages.all(&chat).await?;
    let conversation = describe(&api, &peer, row);
    let name = clip(&conversation.title.replace(['/', '\\'], " "), 80);
    let write =
        move || crate::export::export(&conversation, &messages, params.format.unwrap_or_default());
    let file = tokio::task::spawn_blocking(write).await??;
    let filename = format!("{name}.{}", file.extension);
    let download = Download::attachment(&filename, file.content_type);
    Ok(download::respond(
        api.app.downloads.made(&chat.download_folder(), file.text.into(), download).await?,
    ))
}
