//! A conversation's messages.

use axum::Json;
use consort_protocol::{
    AuditAction, Deleted, Import, Imported, InConversation, MessageList, MessageResponse,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::Trace;
use crate::body::{Body, HISTORY_BYTES};
use crate::error::Reply;
use crate::extract::{ConversationParam, Id, ListParams, Params, User};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_messages, import_messages)).routes(routes!(
        get_message,
        choose_variant,
        delete_pair
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Direction {
    /// Pages run from the end of the conversation to its start. Each is still oldest first.
    #[serde(default)]
    backwards: bool,
}

/// The chosen branch, oldest first. A page may be short of `limit` where messages are large.
#[utoipa::path(get, path = "/api/messages", params(ConversationParam, ListParams, Direction), responses((status = 200, body = MessageList)))]
async fn list_messages(
    api: App,
    User(caller): User,
    Params(named): Params<ConversationParam>,
    Params(list): Params<ListParams>,
    Params(direction): Params<Direction>,
) -> Reply<Json<MessageList>> {
    Ok(Json(
        api.app
            .messages
            .list(&named.key(&caller, None)?, &list.paging(), direction.backwards)
            .await?,
    ))
}

/// Replaces every message, as from a JSON export.
#[utoipa::path(put, path = "/api/messages", params(ConversationParam), request_body = Import, responses((status = 200, body = Imported)))]
async fn import_messages(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Params(named): Params<ConversationParam>,
    Body(body): Body<Import, HISTORY_BYTES>,
) -> Reply<Json<Imported>> {
    let imported = body.messages.len();
    api.app
        .conversations
        .import(&named.key(&caller, body.conversation_id)?, body.messages, &trace_id)
        .await?;
    Ok(Json(Imported { imported }))
}

/// One message, whole, on any branch.
#[utoipa::path(get, path = "/api/messages/{id}", params(("id" = String, Path), ConversationParam), responses((status = 200, body = MessageResponse)))]
async fn get_message(
    api: App,
    User(caller): User,
    Id(id): Id,
    Params(named): Params<ConversationParam>,
) -> Reply<Json<MessageResponse>> {
    Ok(Json(MessageResponse {
        message: api.app.messages.get(&named.key(&caller, None)?, &id).await?,
    }))
}

/// Shows this variant, with whatever last followed it. It answers with the branch's last page.
#[utoipa::path(patch, path = "/api/messages/{id}", params(("id" = String, Path), ConversationParam), request_body = InConversation, responses((status = 200, body = MessageList)))]
async fn choose_variant(
    api: App,
    user: User,
    Id(id): Id,
    Params(named): Params<ConversationParam>,
    Body(body): Body<InConversation>,
) -> Reply<Json<MessageList>> {
    let chat = named.key(&user.0, body.conversation_id)?;
    api.app.conversations.choose_variant(&chat, &id).await?;
    Ok(Json(api.app.messages.list(&chat, &ListParams::default().paging(), true).await?))
}

/// Deletes a question and its answers, given either.
#[utoipa::path(delete, path = "/api/messages/{id}", params(("id" = String, Path), ConversationParam), responses((status = 200, body = Deleted)))]
async fn delete_pair(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
    Params(named): Params<ConversationParam>,
    Body(body): Body<InConversation>,
) -> Reply<Json<Deleted>> {
    api.app
        .conversations
        .delete_pair(&named.key(&caller, body.conversation_id)?, &id, &trace_id)
        .await?;
    api.app.audit.record(caller.did(AuditAction::MessagesDeleted, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}
