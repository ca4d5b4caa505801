//! A conversation's messages.

use anyhow::Result;
use axum::Json;
use consort_protocol::{
    AuditAction, Deleted, Import, Imported, InConversation, Message, MessageList, MessageResponse,
    Problem,
};
use consort_store::{Step, Store, is_id};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::{Body, HISTORY_BYTES};
use crate::download::RESPONSE_BYTES;
use crate::error::Reply;
use crate::extract::{ConversationParam, Id, ListParams, Params, User};
use crate::router::routes;
use crate::{ApiError, Trace};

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
    let (store, chat, paging) = (&api.app.store, named.key(&caller, None)?, list.paging());
    if paging.cursor.as_deref().is_some_and(|cursor| !is_id(cursor)) {
        return Err(ApiError(Problem::bad_cursor()));
    }
    let conversation = store.conversation(&chat).await?;
    if !direction.backwards {
        let steps = store.messages_after(&chat, &conversation.thread, paging.cursor.as_deref());
        let (messages, more) = page(store, steps, paging.limit).await?;
        return Ok(Json(MessageList {
            next_cursor: messages.last().filter(|_| more).map(|last| last.id.clone()),
            messages,
        }));
    }
    let steps = match &paging.cursor {
        Some(last) => store.messages_up_to(&chat, &conversation.thread, last),
        None => store.latest_messages(&chat, &conversation).await?,
    };
    let (mut messages, more) = page(store, steps, paging.limit).await?;
    messages.reverse();
    Ok(Json(MessageList {
        next_cursor: messages.first().filter(|_| more).and_then(|first| first.parent_id.clone()),
        messages,
    }))
}

/// As many of `steps` as `limit` and one response allow, and whether any are left.
async fn page(
    store: &Store,
    mut steps: BoxStream<'_, Result<Step>>,
    limit: usize,
) -> Result<(Vec<Message>, bool)> {
    let (mut messages, mut bytes) = (Vec::new(), 0);
    while let Some(step) = steps.try_next().await? {
        if messages.len() == limit {
            return Ok((messages, true));
        }
        let message = store.message(step).await?;
        bytes += serde_json::to_vec(&message)?.len();
        if bytes > RESPONSE_BYTES && !messages.is_empty() {
            return Ok((messages, true));
        }
        messages.push(message);
    }
    Ok((messages, false))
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
    api.app.import(&named.key(&caller, body.conversation_id)?, body.messages, &trace_id).await?;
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
    let (store, chat) = (&api.app.store, named.key(&caller, None)?);
    let thread = store.conversation(&chat).await?.thread;
    let step = store
        .find_message(&chat, &thread, &id)
        .await?
        .ok_or_else(|| Problem::not_found("message"))?;
    Ok(Json(MessageResponse { message: store.message(step).await? }))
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
    api.app.choose_variant(&chat, &id).await?;
    let named = ConversationParam { conversation_id: Some(chat.id) };
    list_messages(
        api,
        user,
        Params(named),
        Params(ListParams::default()),
        Params(Direction { backwards: true }),
    )
    .await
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
    api.app.delete_pair(&named.key(&caller, body.conversation_id)?, &id, &trace_id).await?;
    api.audit(caller.did(AuditAction::MessagesDeleted, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}
