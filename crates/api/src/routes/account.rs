//! The caller's own account: instructions, password, keys, usage and deletion.

use axum::Json;
use axum::http::StatusCode;
use consort_protocol::{
    ApiKey, AuditAction, Deleted, Instructions, KeyList, Me, OwnKey, PasswordChange, UsageReport,
};

use super::{App, Routes};
use crate::Trace;
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Id, ListParams, Params, User};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(me, set_instructions)))
        .routes(routes!(change_password))
        .routes(routes!(delete_account))
        .routes(routes!(list_own_keys, create_own_key))
        .routes(routes!(revoke_own_key))
        .routes(routes!(usage))
}

/// Who is calling, and how much of the day's budget they have used.
#[utoipa::path(get, path = "/api/me", responses((status = 200, body = Me)))]
async fn me(api: App, User(caller): User) -> Reply<Json<Me>> {
    Ok(Json(api.app.accounts.me(&caller).await?))
}

/// Sets the caller's standing instructions.
#[utoipa::path(patch, path = "/api/me", request_body = Instructions, responses((status = 200, body = Me)))]
async fn set_instructions(api: App, user: User, Body(body): Body<Instructions>) -> Reply<Json<Me>> {
    api.app.accounts.set_instructions(&user.0.owner, &body.instructions).await?;
    me(api, user).await
}

/// Changes the caller's password, and ends their other sessions.
#[utoipa::path(post, path = "/api/me/password", request_body = PasswordChange, responses((status = 200, body = Me)))]
async fn change_password(
    api: App,
    user: User,
    Body(change): Body<PasswordChange>,
) -> Reply<Json<Me>> {
    api.app.accounts.change_password(&user.0, &change).await?;
    api.app.audit.record(user.0.did(AuditAction::PasswordChanged, &user.0.owner.to_string())).await;
    me(api, user).await
}

/// Deletes the caller's account. Everything of theirs is then erased in the background.
#[utoipa::path(delete, path = "/api/account", responses((status = 200, body = Deleted)))]
async fn delete_account(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
) -> Reply<Json<Deleted>> {
    api.app.accounts.delete_account(&caller, &caller.owner, &trace_id).await?;
    Ok(Json(Deleted { deleted: true }))
}

/// The caller's API keys, newest first.
#[utoipa::path(get, path = "/api/keys", params(ListParams), responses((status = 200, body = KeyList)))]
async fn list_own_keys(
    api: App,
    User(caller): User,
    Params(list): Params<ListParams>,
) -> Reply<Json<KeyList>> {
    Ok(Json(api.app.keys.list(Some(&caller.owner), &list.paging()).await?))
}

/// Makes an API key that acts as the caller. This is the one time that it is shown.
#[utoipa::path(post, path = "/api/keys", request_body = OwnKey, responses((status = 201, body = ApiKey)))]
async fn create_own_key(
    api: App,
    User(caller): User,
    Body(key): Body<OwnKey>,
) -> Reply<(StatusCode, Json<ApiKey>)> {
    Ok((StatusCode::CREATED, Json(api.app.keys.create_own(&caller, key.name).await?)))
}

/// Revokes one of the caller's API keys.
#[utoipa::path(delete, path = "/api/keys/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_own_key(api: App, User(caller): User, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.keys.revoke(&caller, Some(&caller.owner), &id).await?;
    Ok(Json(Deleted { deleted: true }))
}

/// The caller's model calls today, in UTC, and their spend on each recent day.
#[utoipa::path(get, path = "/api/usage", responses((status = 200, body = UsageReport)))]
async fn usage(api: App, User(caller): User) -> Reply<Json<UsageReport>> {
    Ok(Json(api.app.spend.of_user(&caller.owner).await?))
}
