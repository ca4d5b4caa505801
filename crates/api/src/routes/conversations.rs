//! Conversations, their tasks and their exports.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use consort_domain::limits::{TITLE_CHARACTERS, check_length};
use consort_domain::text::{clip, one_line};
use consort_protocol::{
    Agent, AuditAction, Changed, Conversation, ConversationFields, ConversationList,
    ConversationResponse, Deleted, ExportFormat, Message, Problem, Task, TaskList,
};
use consort_store::{ChatKey, ConversationRow};
use futures::TryStreamExt;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{ConversationParam, Id, ListParams, Params, Peer, User};
use crate::router::routes;
use crate::socket::AGENT_PATH;
use crate::{Api, Trace, download};

/// Runs in one page of tasks, whose inputs can be long.
const RUNS_PER_PAGE: usize = 25;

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

fn title(body: &ConversationFields) -> Result<Option<String>, Problem> {
    let title = body.title.as_deref().map(one_line).filter(|title| !title.is_empty());
    check_length("title", title.as_deref().unwrap_or_default(), TITLE_CHARACTERS).map(|()| title)
}

/// The caller's conversations, most recently used first.
#[utoipa::path(get, path = "/api/conversations", params(ListParams), responses((status = 200, body = ConversationList)))]
async fn list_conversations(
    api: App,
    User(caller): User,
    peer: Peer,
    Params(list): Params<ListParams>,
) -> Reply<Json<ConversationList>> {
    let page = api.app.store.conversations(&caller.owner, &list.paging()).await?;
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
    let mut row = api.app.store.create_conversation(&caller.owner, title(&body)?).await?;
    row.model = body.model.filter(|model| !model.is_empty());
    if row.model.is_some() {
        api.choose_model(&ChatKey::new(&caller.owner, &row.id)?, row.model.as_deref()).await?;
    }
    Ok((
        StatusCode::CREATED,
        Json(ConversationResponse { conversation: describe(&api, &peer, row) }),
    ))
}

/// One conversation.
#[utoipa::path(get, path = "/api/conversations/{id}", params(("id" = String, Path)), responses((status = 200, body = ConversationResponse)))]
async fn get_conversation(
    api: App,
    User(caller): User,
    peer: Peer,
    Id(id): Id,
) -> Reply<Json<ConversationResponse>> {
    let row = api.app.store.conversation(&ChatKey::new(&caller.owner, &id)?).await?;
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
    let chat = ChatKey::new(&user.0.owner, &id.0)?;
    if let Some(model) = &body.model {
        api.choose_model(&chat, Some(model.as_str()).filter(|model| !model.is_empty())).await?;
    }
    if body.title.is_some() || body.model.is_none() {
        api.app
            .store
            .rename(
                &chat,
                &title(&body)?.ok_or_else(|| Problem::bad_request("The title is empty."))?,
            )
            .await?;
        api.app.announce(&chat, Changed::Details).await;
    }
    get_conversation(api, user, peer, id).await
}

/// Deletes a conversation with all that it holds, and stops its run.
#[utoipa::path(delete, path = "/api/conversations/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_conversation(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    api.app.delete_conversation(&ChatKey::new(&caller.owner, &id)?, &trace_id).await?;
    api.audit(caller.did(AuditAction::ConversationDeleted, &id)).await;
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
    let (store, chat, mut paging) =
        (&api.app.store, ChatKey::new(&caller.owner, &id)?, list.paging());
    paging.limit = paging.limit.min(RUNS_PER_PAGE);
    let (_, page) = tokio::try_join!(store.conversation(&chat), store.runs(&chat, &paging))?;
    let mut tasks = Vec::new();
    for run in page.items {
        tasks.extend(run.jobs.into_iter().filter(|job| job.task.agent != Agent::Orchestrator).map(
            |job| {
                let (status, completed) =
                    (job.state.status(), job.state == consort_domain::run::JobState::Completed);
                let error = job.error.filter(|_| !completed).map(|problem| problem.message);
                Task {
                    run_id: run.id.clone(),
                    subtask: job.task,
                    status,
                    attempt: job.attempt,
                    error,
                }
            },
        ));
    }
    Ok(Json(TaskList { tasks, next_cursor: page.next_cursor }))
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
    let (store, chat) = (&api.app.store, named.key(&caller, None)?);
    let row = store.conversation(&chat).await?;
    let messages =
        store.messages_after(&chat, &row.thread, None).map_ok(|step| store.message(step));
    let messages: Vec<Message> = messages.try_buffered(16).try_collect().await?;
    let conversation = describe(&api, &peer, row);
    let name = clip(&conversation.title.replace(['/', '\\'], " "), 80);
    let write =
        move || crate::export::export(&conversation, &messages, params.format.unwrap_or_default());
    let file = tokio::task::spawn_blocking(write).await??;
    let filename = format!("{name}.{}", file.extension);
    Ok(download::made(
        store,
        &chat.download_folder(),
        file.text.into(),
        download::attachment(&filename, file.content_type),
    )
    .await?)
}
