//! The caller's memories.

use axum::Json;
use consort_chat::MemoryFilter;
use consort_protocol::{
    AuditAction, Deleted, MemoryChange, MemoryIds, MemoryList, MemoryOrder, MemoryResponse,
    MemorySettings, MemoryStatus, Problem,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Id, ListParams, Params, Trace, User};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_memories, add_memory))
        .routes(routes!(edit_memory, delete_memory))
        .routes(routes!(delete_memories))
        .routes(routes!(restore_memories))
        .routes(routes!(memory_settings))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MemoryParams {
    /// Only those that share its words, the best match first unless `sort` is given.
    query: Option<String>,
    #[param(inline)]
    sort: Option<MemoryOrder>,
    /// Without it, those that are active or stale.
    status: Option<MemoryStatus>,
}

/// The caller's memories, newest first.
#[utoipa::path(get, path = "/api/memories", params(MemoryParams, ListParams), responses((status = 200, body = MemoryList)))]
async fn list_memories(
    api: App,
    User(caller): User,
    Params(params): Params<MemoryParams>,
    Params(list): Params<ListParams>,
) -> Reply<Json<MemoryList>> {
    let MemoryParams { query, sort, status } = params;
    Ok(Json(
        api.app
            .memory
            .list(&caller.owner, MemoryFilter { query, sort, status }, list.paging())
            .await?,
    ))
}

/// Adds a memory, or refreshes one with the same text.
#[utoipa::path(post, path = "/api/memories", request_body = MemoryChange, responses((status = 200, body = MemoryResponse)))]
async fn add_memory(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryChange>,
) -> Reply<Json<MemoryResponse>> {
    Ok(Json(MemoryResponse { memory: api.app.memory.add(&caller, &body, &trace_id).await? }))
}

/// Changes a memory's text, or whether it is a favourite.
#[utoipa::path(put, path = "/api/memories/{id}", params(("id" = String, Path)), request_body = MemoryChange, responses((status = 200, body = MemoryResponse)))]
async fn edit_memory(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
    Body(body): Body<MemoryChange>,
) -> Reply<Json<MemoryResponse>> {
    Ok(Json(MemoryResponse { memory: api.app.memory.edit(&caller, &id, &body, &trace_id).await? }))
}

/// Deletes a memory. It can be restored for 30 days.
#[utoipa::path(delete, path = "/api/memories/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_memory(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    let deleted = api.app.memory.delete(&caller, &[id], &trace_id).await?;
    let id = deleted.ids.first().ok_or_else(|| Problem::not_found("memory"))?;
    api.app.audit.record(caller.did(AuditAction::MemoriesDeleted, id)).await;
    Ok(Json(Deleted { deleted: true }))
}

/// Deletes memories, and gives the ids of those that there were.
#[utoipa::path(post, path = "/api/memories/delete", request_body = MemoryIds, responses((status = 200, body = MemoryIds)))]
async fn delete_memories(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryIds>,
) -> Reply<Json<MemoryIds>> {
    let deleted = api.app.memory.delete(&caller, &body.ids, &trace_id).await?;
    if let Some(first) = deleted.ids.first() {
        api.app
            .audit
            .record(
                caller
                    .did(AuditAction::MemoriesDeleted, first)
                    .detail(format!("{} in all", deleted.ids.len())),
            )
            .await;
    }
    Ok(Json(deleted))
}

/// Undoes deletions, and gives the ids of the memories that are back.
#[utoipa::path(post, path = "/api/memories/restore", request_body = MemoryIds, responses((status = 200, body = MemoryIds)))]
async fn restore_memories(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryIds>,
) -> Reply<Json<MemoryIds>> {
    Ok(Json(api.app.memory.restore(&caller, &body.ids, &trace_id).await?))
}

/// Switches learning from the caller's messages on or off. What is known is still recalled.
#[utoipa::path(put, path = "/api/memories/settings", request_body = MemorySettings, responses((status = 200, body = MemorySettings)))]
async fn memory_settings(
    api: App,
    User(caller): User,
    Body(body): Body<MemorySettings>,
) -> Reply<Json<MemorySettings>> {
    api.app.memory.set_learning(&caller.owner, body.auto_memory_enabled).await?;
    Ok(Json(body))
}
