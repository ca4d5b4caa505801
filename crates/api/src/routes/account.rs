//! The caller's own account: instructions, password, keys, usage and deletion.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use consort_domain::limits::{
    INSTRUCTION_CHARACTERS, TITLE_CHARACTERS, check_length, daily_tokens,
};
use consort_protocol::{
    Allowance, ApiKey, AuditAction, Deleted, ErrorCode, Instructions, KeyList, Me, ModelCall,
    OwnKey, PasswordChange, Problem, Spent, UsageReport, UserKind,
};
use consort_store::{Caller, Ledger, Owner};
use futures::TryStreamExt;

use super::{App, Routes};
use crate::body::Body;
use crate::error::Reply;
use crate::extract::{Id, ListParams, Params, User};
use crate::router::routes;
use crate::{Api, Trace};

const RECENT_CALLS: usize = 50;
const DAYS: u64 = 30;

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
    let (store, owner) = (&api.app.store, &caller.owner);
    let ledger = Ledger::user(owner, store.now());
    let (account, profile, mut config, tally) = tokio::try_join!(
        store.account(owner),
        store.profile(owner),
        store.config(),
        store.tally(&ledger)
    )?;
    account.apply_budget(&mut config.limits);
    let usage = Allowance {
        tokens_today: tally.spent().tokens,
        daily_budget: daily_tokens(&config.limits, caller.kind).0,
        cost_today_usd: tally.spent().usd(),
        daily_cost_usd: config.limits.user_daily_cost_usd,
    };
    Ok(Json(Me {
        user_id: owner.to_string(),
        kind: caller.kind,
        role: caller.role,
        name: account.name,
        has_password: account.password.is_some(),
        instructions: profile.instructions,
        usage,
    }))
}

/// Sets the caller's standing instructions.
#[utoipa::path(patch, path = "/api/me", request_body = Instructions, responses((status = 200, body = Me)))]
async fn set_instructions(api: App, user: User, Body(body): Body<Instructions>) -> Reply<Json<Me>> {
    check_length("instructions", &body.instructions, INSTRUCTION_CHARACTERS)?;
    api.app.store.set_instructions(&user.0.owner, body.instructions.trim()).await?;
    me(api, user).await
}

/// Changes the caller's password, and ends their other sessions.
#[utoipa::path(post, path = "/api/me/password", request_body = PasswordChange, responses((status = 200, body = Me)))]
async fn change_password(
    api: App,
    user: User,
    Body(change): Body<PasswordChange>,
) -> Reply<Json<Me>> {
    api.app.change_password(&api.pepper().await?, &user.0, &change).await?;
    api.audit(user.0.did(AuditAction::PasswordChanged, &user.0.owner.to_string())).await;
    me(api, user).await
}

/// Deletes the caller's account. Everything of theirs is then erased in the background.
#[utoipa::path(delete, path = "/api/account", responses((status = 200, body = Deleted)))]
async fn delete_account(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
) -> Reply<Json<Deleted>> {
    api.app.delete_account(&caller, &caller.owner, &trace_id).await?;
    Ok(Json(Deleted { deleted: true }))
}

/// The caller's API keys, newest first.
#[utoipa::path(get, path = "/api/keys", params(ListParams), responses((status = 200, body = KeyList)))]
async fn list_own_keys(
    api: App,
    User(caller): User,
    Params(list): Params<ListParams>,
) -> Reply<Json<KeyList>> {
    api.list_keys(Some(&caller.owner), list).await
}

/// Makes an API key that acts as the caller. This is the one time that it is shown.
#[utoipa::path(post, path = "/api/keys", request_body = OwnKey, responses((status = 201, body = ApiKey)))]
async fn create_own_key(
    api: App,
    User(caller): User,
    Body(key): Body<OwnKey>,
) -> Reply<(StatusCode, Json<ApiKey>)> {
    if caller.kind == UserKind::Guest {
        return Err(Problem::new(ErrorCode::Forbidden, "A guest cannot have an API key.")
            .fix("Sign up, which keeps your data.")
            .into());
    }
    api.create_key(&caller, key.name, &caller.owner.to_string()).await
}

/// Revokes one of the caller's API keys.
#[utoipa::path(delete, path = "/api/keys/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_own_key(api: App, User(caller): User, Id(id): Id) -> Reply<Json<Deleted>> {
    api.revoke_key(&caller, Some(&caller.owner), &id).await
}

/// A user's own keys and the admin's routes differ only in whose keys they reach.
impl Api {
    pub(super) async fn list_keys(
        &self,
        of: Option<&Owner>,
        list: ListParams,
    ) -> Reply<Json<KeyList>> {
        let page = self.app.store.keys(of, &list.paging()).await?;
        Ok(Json(KeyList { keys: page.items, next_cursor: page.next_cursor }))
    }

    pub(super) async fn create_key(
        &self,
        by: &Caller,
        name: Option<String>,
        user_id: &str,
    ) -> Reply<(StatusCode, Json<ApiKey>)> {
        let name = name.unwrap_or_default();
        check_length("name", &name, TITLE_CHARACTERS)?;
        let key = self.app.store.create_key(name, user_id).await?;
        self.audit(by.did(AuditAction::KeyCreated, &key.key_id).detail(format!("for {user_id}")))
            .await;
        Ok((StatusCode::CREATED, Json(key)))
    }

    pub(super) async fn revoke_key(
        &self,
        by: &Caller,
        of: Option<&Owner>,
        id: &str,
    ) -> Reply<Json<Deleted>> {
        self.app.store.revoke_key(of, id).await?;
        self.audit(by.did(AuditAction::KeyRevoked, id)).await;
        Ok(Json(Deleted { deleted: true }))
    }
}

/// The caller's model calls today, in UTC, and their spend on each recent day.
#[utoipa::path(get, path = "/api/usage", responses((status = 200, body = UsageReport)))]
async fn usage(api: App, User(caller): User) -> Reply<Json<UsageReport>> {
    let store = &api.app.store;
    let mut report = UsageReport {
        today: Spent::default(),
        days: store.spend_by_day(Some(&caller.owner), DAYS).await?,
        by_agent: BTreeMap::new(),
        by_model: BTreeMap::new(),
        recent: Vec::new(),
    };
    let mut calls = store.calls(&caller.owner, store.now());
    while let Some(call) = calls.try_next().await? {
        report.today += spent(&call);
        *report.by_agent.entry(call.agent.clone()).or_default() += spent(&call);
        *report.by_model.entry(call.model.clone()).or_default() += spent(&call);
        report.recent.extend((report.recent.len() < RECENT_CALLS).then_some(call));
    }
    Ok(Json(report))
}

fn spent(call: &ModelCall) -> Spent {
    Spent { tokens: call.input_tokens + call.output_tokens, cost_usd: call.cost_usd, calls: 1 }
}
