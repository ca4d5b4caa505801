//! An admin's control of who gets in: invites, users and their keys.

use axum::Json;
use axum::http::StatusCode;
use consort_domain::limits::{TITLE_CHARACTERS, check_dollars, check_length};
use consort_protocol::{
    ApiKey, AuditAction, Deleted, InviteList, InviteResponse, KeyList, NewInvite, NewKey,
    PasswordReset, Problem, UserKind, UserList, UserPatch, UserResponse, UserRole,
};
use consort_store::{Account, Login, NANOS_PER_USD, Standing, new_id};
use serde::Deserialize;
use serde_json::json;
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
    let page = api.app.store.invites(&list.paging()).await?;
    Ok(Json(InviteList { invites: page.items, next_cursor: page.next_cursor }))
}

/// Makes an invite for one person. This is the one time that its code is shown.
#[utoipa::path(post, path = "/api/admin/invites", request_body = NewInvite, responses((status = 201, body = InviteResponse)))]
async fn create_invite(
    api: App,
    Admin(admin): Admin,
    Body(new): Body<NewInvite>,
) -> Reply<(StatusCode, Json<InviteResponse>)> {
    let (note, days) = (new.note.unwrap_or_default(), new.days.unwrap_or(7));
    check_length("note", &note, TITLE_CHARACTERS)?;
    if !(1..=90).contains(&days) {
        return Err(Problem::bad_request("An invite lasts from 1 to 90 days.").into());
    }
    let invite = api.app.store.create_invite(&admin, new.role, note, days).await?;
    api.audit(
        admin.did(AuditAction::InviteCreated, &invite.id).detail(json!({"role": invite.role})),
    )
    .await;
    Ok((StatusCode::CREATED, Json(InviteResponse { invite })))
}

/// Revokes an invite.
#[utoipa::path(delete, path = "/api/admin/invites/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_invite(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.store.revoke_invite(&id).await?;
    api.audit(admin.did(AuditAction::InviteRevoked, &id)).await;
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
    let store = &api.app.store;
    let (accounts, next_cursor) = match named.username {
        Some(name) => {
            (Vec::from_iter(store.account_by_login(&Login::username(&name)).await?), None)
        }
        None => store.accounts(&list.paging()).await.map(|page| (page.items, page.next_cursor))?,
    };
    Ok(Json(UserList { users: accounts.into_iter().map(Account::describe).collect(), next_cursor }))
}

/// One user.
#[utoipa::path(get, path = "/api/admin/users/{id}", params(("id" = String, Path)), responses((status = 200, body = UserResponse)))]
async fn get_user(api: App, _: Admin, Id(id): Id) -> Reply<Json<UserResponse>> {
    Ok(Json(UserResponse { user: api.app.store.account_by_id(&id).await?.describe() }))
}

/// Changes a user's role or budgets, or disables them, which ends their sessions and stops their keys.
#[utoipa::path(patch, path = "/api/admin/users/{id}", params(("id" = String, Path)), request_body = UserPatch, responses((status = 200, body = UserResponse)))]
async fn change_user(
    api: App,
    Admin(admin): Admin,
    Id(id): Id,
    Body(patch): Body<UserPatch>,
) -> Reply<Json<UserResponse>> {
    let store = &api.app.store;
    let owner = store.account_by_id(&id).await?.owner;
    let account = store.change_account(&owner, |account| apply(&patch, account)).await?;
    api.audit(admin.did(AuditAction::UserChanged, &id).detail(json!(patch))).await;
    Ok(Json(UserResponse { user: account.describe() }))
}

fn apply(patch: &UserPatch, account: &mut Account) -> Result<(), Problem> {
    if account.is_admin_token() && (patch.role.is_some() || patch.disabled.is_some()) {
        return Err(Problem::bad_request("The admin token is always an admin's.")
            .fix("To shut its holders out, replace it."));
    }
    if account.kind == UserKind::Guest && patch.role == Some(UserRole::Admin) {
        return Err(
            Problem::bad_request("A guest cannot be an admin.").fix("Have them sign up first.")
        );
    }
    patch.daily_cost_usd.flatten().map_or(Ok(()), check_dollars)?;
    account.role = patch.role.unwrap_or(account.role);
    account.daily_tokens = patch.daily_tokens.unwrap_or(account.daily_tokens);
    // Rounded to what is counted: DynamoDB refuses a number below 1e-130.
    let counted = |usd: f64| (usd * NANOS_PER_USD).round() / NANOS_PER_USD;
    account.daily_cost_usd = patch.daily_cost_usd.unwrap_or(account.daily_cost_usd).map(counted);
    if let Some(disabled) = patch.disabled {
        account.standing = if disabled { Standing::Disabled } else { Standing::Active };
        // A guest's session is the only way to their data, so it is to work again once they are enabled.
        account.epoch += u64::from(disabled && account.kind == UserKind::User);
    }
    Ok(())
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
        .delete_account(&admin, &api.app.store.account_by_id(&id).await?.owner, &trace_id)
        .await?;
    Ok(Json(Deleted { deleted: true }))
}

/// Gives a user a new password, and ends their sessions.
#[utoipa::path(post, path = "/api/admin/users/{id}/reset", params(("id" = String, Path)), responses((status = 200, body = PasswordReset)))]
async fn reset_password(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<PasswordReset>> {
    let password = api
        .app
        .reset_password(&api.pepper().await?, &api.app.store.account_by_id(&id).await?)
        .await?;
    api.audit(admin.did(AuditAction::PasswordReset, &id)).await;
    Ok(Json(PasswordReset { password }))
}

/// Signs a user out everywhere. Their keys go on working.
#[utoipa::path(delete, path = "/api/admin/users/{id}/sessions", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn end_sessions(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.app.end_sessions(&api.app.store.account_by_id(&id).await?.owner).await?;
    api.audit(admin.did(AuditAction::SessionsEnded, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}

/// Every API key, newest first.
#[utoipa::path(get, path = "/api/admin/keys", params(ListParams), responses((status = 200, body = KeyList)))]
async fn list_keys(api: App, _: Admin, Params(list): Params<ListParams>) -> Reply<Json<KeyList>> {
    api.list_keys(None, list).await
}

/// Makes an API key. Only its digest is kept, so this is the one time that it is shown.
#[utoipa::path(post, path = "/api/admin/keys", request_body = NewKey, responses((status = 201, body = ApiKey)))]
async fn create_key(
    api: App,
    Admin(admin): Admin,
    Body(key): Body<NewKey>,
) -> Reply<(StatusCode, Json<ApiKey>)> {
    api.create_key(&admin, key.name, &key.user_id.unwrap_or_else(new_id)).await
}

/// Revokes anyone's API key.
#[utoipa::path(delete, path = "/api/admin/keys/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_key(api: App, Admin(admin): Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    api.revoke_key(&admin, None, &id).await
}
