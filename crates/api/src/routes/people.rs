//! An admin's control of who gets in: invites, users and their keys.

use axum::Json;
use axum::http::StatusCode;
use consort_app::new_id;
use consort_protocol::{
    ApiKey, AuditAction, Deleted, InviteList, InviteResponse, KeyList, NewInvite, NewKey,
    PasswordReset, UserList, UserPatch, UserResponse,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::Trace;
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Admin, Id, ListParams, Params};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(list_invites, create_invite)))
        .routes(routes!(revoke_invite))
        .routes(routes!(list_users))
        .routes(routes!(get_user, change_user, delete_user))
        .routes(routes!(reset_password))
        .routes(routes!(end_sessions))
        .routes(routes!(list_keys, create_key))
        .routes(routes!(revoke_key))
}

/// The invites that can still be used.
#[utoipa::path(get, path = "/api/admin/invites", params(ListParams), responses((status = 200, body = InviteList)))]
async fn list_invites(
    api: App,
    _: Admin,
    Params(list): Params<ListParams>,
) -> Reply<Json<InviteList>> {
    Ok(Json(api.app.invites.list(&list.paging()).await?))
}

/// Makes an invite for one person. This is the one time that its code is shown.
#[utoipa::path(post, path = "/api/admin/invites", request_body = NewInvite, responses((status = 201, body = InviteResponse)))]
async fn create_invite(
    api: App,
    Admin(admin): Admin,
    Body(new): Body<NewInvite>,
) -> Reply<(StatusCode, Json<InviteResponse>)> {
    Ok((
        StatusCode::CREATED,
        Json(InviteResponse { invite: api.app.invites.create(&admin, new).await? }),
    ))
}

/// Revokes an invite.
#[utoipa::path(delete, path = "/api/admin/invites/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_invite(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.invites.revoke(&admin, &id).await?;
    Ok(Json(Deleted { deleted: true }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// Only the user who logs in by this name.
    username: Option<String>,
}

/// Every user and guest.
#[utoipa::path(get, path = "/api/admin/users", params(ListParams, Named), responses((status = 200, body = UserList)))]
async fn list_users(
    api: App,
    _: Admin,
    Params(list): Params<ListParams>,
    Params(named): Params<Named>,
) -> Reply<Json<UserList>> {
    Ok(Json(api.app.accounts.list(named.username, &list.paging()).await?))
}

/// One user.
#[utoipa::path(get, path = "/api/admin/users/{id}", params(("id" = String, Path)), responses((status = 200, body = UserResponse)))]
async fn get_user(api: App, _: Admin, Id(id): Id) -> Reply<Json<UserResponse>> {
    Ok(Json(UserResponse { user: api.app.accounts.get(&id).await?.describe() }))
}

/// Changes a user's role or budgets, or disables them, which ends their sessions and stops their keys.
#[utoipa::path(patch, path = "/api/admin/users/{id}", params(("id" = String, Path)), request_body = UserPatch, responses((status = 200, body = UserResponse)))]
async fn change_user(
    api: App,
    Admin(admin): Admin,
    Id(id): Id,
    Body(patch): Body<UserPatch>,
) -> Reply<Json<UserResponse>> {
    Ok(Json(UserResponse { user: api.app.accounts.change(&admin, &id, &patch).await?.describe() }))
}

/// Deletes a user. Everything of theirs is then erased in the background.
#[utoipa::path(delete, path = "/api/admin/users/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_user(
    api: App,
    Admin(admin): Admin,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    api.app
        .accounts
        .delete_account(&admin, &api.app.accounts.get(&id).await?.owner, &trace_id)
        .await?;
    Ok(Json(Deleted { deleted: true }))
}

/// Gives a user a new password, and ends their sessions.
#[utoipa::path(post, path = "/api/admin/users/{id}/reset", params(("id" = String, Path)), responses((status = 200, body = PasswordReset)))]
async fn reset_password(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<PasswordReset>> {
    let password = api.app.accounts.reset_password(&api.app.accounts.get(&id).await?).await?;
    api.app.audit.record(admin.did(AuditAction::PasswordReset, &id)).await;
    Ok(Json(PasswordReset { password }))
}

/// Signs a user out everywhere. Their keys go on working.
#[utoipa::path(delete, path = "/api/admin/users/{id}/sessions", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn end_sessions(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.accounts.end_sessions(&api.app.accounts.get(&id).await?.owner).await?;
    api.app.audit.record(admin.did(AuditAction::SessionsEnded, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}

/// Every API key, newest first.
#[utoipa::path(get, path = "/api/admin/keys", params(ListParams), responses((status = 200, body = KeyList)))]
async fn list_keys(api: App, _: Admin, Params(list): Params<ListParams>) -> Reply<Json<KeyList>> {
    Ok(Json(api.app.keys.list(None, &list.paging()).await?))
}

/// Makes an API key. Only its digest is kept, so this is the one time that it is shown.
#[utoipa::path(post, path = "/api/admin/keys", request_body = NewKey, responses((status = 201, body = ApiKey)))]
async fn create_key(
    api: App,
    Admin(admin): Admin,
    Body(key): Body<NewKey>,
) -> Reply<(StatusCode, Json<ApiKey>)> {
    let user_id = key.user_id.unwrap_or_else(new_id);
    Ok((StatusCode::CREATED, Json(api.app.keys.create(&admin, key.name, &user_id).await?)))
}

/// Revokes anyone's API key.
#[utoipa::path(delete, path = "/api/admin/keys/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_key(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.keys.revoke(&admin, None, &id).await?;
    Ok(Json(Deleted { deleted: true }))
}
