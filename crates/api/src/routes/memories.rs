//! The caller's memories.

use std::cmp::Reverse;

use axum::Json;
use consort_domain::limits::check_query;
use consort_domain::memory::{Changes, Fact, Origin, matching, most_valuable};
use consort_protocol::{
    AuditAction, Deleted, MemoryChange, MemoryIds, MemoryList, MemoryOrder, MemoryResponse,
    MemorySettings, MemoryStatus, Problem,
};
use consort_store::{Caller, new_id};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::ApiError;
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Id, ListParams, Params, Trace, User};
use crate::router::routes;

const IDS: usize = 5_000;
/// Each that is restored may push another out, and all must fit one transaction.
const IDS_AT_ONCE: usize = 45;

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
    let (memories, now, paging) =
        (api.app.store.memories(&caller.owner).await?, api.app.store.now(), list.paging());
    let wanted =
        |fact: &&Fact| params.status.map_or(fact.is_live(), |status| fact.status(now) == status);
    let mut facts: Vec<&Fact> =
        memories.facts.values().rev().map(|fact| &**fact).filter(wanted).collect();
    if let Some(query) = params.query.filter(|query| !query.trim().is_empty()) {
        check_query(&query)?;
        facts = matching(&facts, &query, None, now);
    }
    match params.sort {
        None => {}
        Some(MemoryOrder::Newest) => facts.sort_by_key(|fact| Reverse(&fact.memory.id)),
        Some(MemoryOrder::Oldest) => facts.sort_by_key(|fact| &fact.memory.id),
        Some(MemoryOrder::Used) => facts.sort_by_key(|fact| Reverse(fact.memory.last_used_at)),
        Some(MemoryOrder::Value) => facts = most_valuable(&facts, now),
    }
    let start = paging.cursor.map_or(Ok(0), |cursor| cursor.parse::<u32>());
    let start = start.map_err(|_| Problem::bad_cursor())? as usize;
    let end = start + paging.limit;
    Ok(Json(MemoryList {
        memories: facts.iter().take(end).skip(start).map(|fact| fact.describe(now)).collect(),
        next_cursor: (end < facts.len()).then(|| end.to_string()),
        auto_memory_enabled: !memories.paused,
    }))
}

/// Adds a memory, or refreshes one with the same text.
#[utoipa::path(post, path = "/api/memories", request_body = MemoryChange, responses((status = 200, body = MemoryResponse)))]
async fn add_memory(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryChange>,
) -> Reply<Json<MemoryResponse>> {
    let origin = Origin { conversation_id: None, at: api.app.store.now() };
    let add = |changes: &mut Changes| {
        let added =
            changes.add_manual(&new_id(), body.text.as_deref().unwrap_or_default(), &origin)?;
        changes.edit(&added.id, &MemoryChange { text: None, favorite: body.favorite })
    };
    Ok(Json(MemoryResponse { memory: api.app.change_memories(&caller, &trace_id, add).await? }))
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
    Ok(Json(MemoryResponse {
        memory: api
            .app
            .change_memories(&caller, &trace_id, |changes| changes.edit(&id, &body))
            .await?,
    }))
}

/// Deletes a memory. It can be restored for 30 days.
#[utoipa::path(delete, path = "/api/memories/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_memory(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    let delete = |changes: &mut Changes| {
        changes.delete(&id).then_some(true).ok_or_else(|| Problem::not_found("memory"))
    };
    let deleted = api.app.change_memories(&caller, &trace_id, delete).await?;
    api.audit(caller.did(AuditAction::MemoriesDeleted, &id)).await;
    Ok(Json(Deleted { deleted }))
}

/// Deletes memories, and gives the ids of those that there were.
#[utoipa::path(post, path = "/api/memories/delete", request_body = MemoryIds, responses((status = 200, body = MemoryIds)))]
async fn delete_memories(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryIds>,
) -> Reply<Json<MemoryIds>> {
    let deleted =
        each(&api, &caller, &trace_id, &body.ids, |changes, id| Ok(changes.delete(id))).await?;
    if let Some(first) = deleted.ids.first() {
        api.audit(
            caller
                .did(AuditAction::MemoriesDeleted, first)
                .detail(format!("{} in all", deleted.ids.len())),
        )
        .await;
    }
    Ok(deleted)
}

/// Undoes deletions, and gives the ids of the memories that are back.
#[utoipa::path(post, path = "/api/memories/restore", request_body = MemoryIds, responses((status = 200, body = MemoryIds)))]
async fn restore_memories(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(body): Body<MemoryIds>,
) -> Reply<Json<MemoryIds>> {
    each(&api, &caller, &trace_id, &body.ids, Changes::restore).await
}

async fn each(
    api: &App,
    caller: &Caller,
    trace_id: &str,
    ids: &[String],
    change: fn(&mut Changes, &str) -> Result<bool, Problem>,
) -> Reply<Json<MemoryIds>> {
    if ids.len() > IDS {
        return Err(ApiError(Problem::bad_request(format!("A request takes at most {IDS} ids."))));
    }
    let mut done = Vec::new();
    for some in ids.chunks(IDS_AT_ONCE) {
        let all = |changes: &mut Changes| {
            some.iter()
                .map(|id| Ok(change(changes, id)?.then(|| id.clone())))
                .collect::<Result<Vec<_>, Problem>>()
        };
        done.extend(api.app.change_memories(caller, trace_id, all).await?.into_iter().flatten());
    }
    Ok(Json(MemoryIds { ids: done }))
}

/// Switches learning from the caller's messages on or off. What is known is still recalled.
#[utoipa::path(put, path = "/api/memories/settings", request_body = MemorySettings, responses((status = 200, body = MemorySettings)))]
async fn memory_settings(
    api: App,
    User(caller): User,
    Body(body): Body<MemorySettings>,
) -> Reply<Json<MemorySettings>> {
    api.app.store.pause_memory(&caller.owner, !body.auto_memory_enabled).await?;
    Ok(Json(body))
}
