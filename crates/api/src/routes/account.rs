//! The caller's session, instructions and usage.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::HeaderMap;
use consort_domain::limits::{INSTRUCTION_CHARACTERS, check_length, daily_tokens};
use consort_protocol::{
    Allowance, Deleted, ErrorCode, Instructions, Me, ModelCall, Problem, Session, Spent,
    UsageReport,
};
use consort_store::Ledger;
use futures::TryStreamExt;
use utoipa_axum::routes;

use super::{App, Routes};
use crate::ApiError;
use crate::error::Reply;
use crate::extract::{Body, User, bearer};

const RECENT_CALLS: usize = 50;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_session, end_session))
        .routes(routes!(me, set_instructions))
        .routes(routes!(usage))
}

/// Starts a guest's session, or refreshes the one whose token is sent.
#[utoipa::path(post, path = "/api/session", security((), ("bearer" = [])), responses((status = 200, body = Session)))]
async fn start_session(api: App, headers: HeaderMap) -> Reply<Json<Session>> {
    let store = &api.app.store;
    match bearer(&headers) {
        Some(token) => {
            Ok(Json(store.session(token.to_owned(), &api.authenticate(Some(token)).await?)))
        }
        None if api.policy.guests => Ok(Json(store.create_guest().await?)),
        None => Err(ApiError(
            Problem::new(ErrorCode::Forbidden, "This deployment takes no guests.")
                .fix("Ask its admin for an API key."),
        )),
    }
}

/// Signs out.
#[utoipa::path(delete, path = "/api/session", responses((status = 200, body = Deleted)))]
async fn end_session(api: App, _: User, headers: HeaderMap) -> Reply<Json<Deleted>> {
    api.app.store.end_session(bearer(&headers).unwrap_or_default()).await?;
    Ok(Json(Deleted { deleted: true }))
}

/// Who is calling, and how much of the day's budget they have used.
#[utoipa::path(get, path = "/api/me", responses((status = 200, body = Me)))]
async fn me(api: App, User(caller): User) -> Reply<Json<Me>> {
    let store = &api.app.store;
    let ledger = Ledger::user(&caller.owner, store.now());
    let (profile, config, tally) =
        tokio::try_join!(store.profile(&caller.owner), store.config(), store.tally(&ledger))?;
    let usage = Allowance {
        tokens_today: tally.spent().tokens,
        daily_budget: daily_tokens(&config.limits, caller.kind).0,
    };
    Ok(Json(Me {
        user_id: caller.owner.to_string(),
        kind: caller.kind,
        role: caller.role,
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

/// The caller's model calls today, in UTC.
#[utoipa::path(get, path = "/api/usage", responses((status = 200, body = UsageReport)))]
async fn usage(api: App, User(caller): User) -> Reply<Json<UsageReport>> {
    let store = &api.app.store;
    let mut report = UsageReport {
        today: Spent::default(),
        by_agent: BTreeMap::new(),
        by_model: BTreeMap::new(),
        recent: Vec::new(),
    };
    let mut calls = store.calls(&caller.owner, store.now());
    while let Some(call) = calls.try_next().await? {
        add(&mut report.today, &call);
        add(report.by_agent.entry(call.agent.clone()).or_default(), &call);
        add(report.by_model.entry(call.model.clone()).or_default(), &call);
        report.recent.extend((report.recent.len() < RECENT_CALLS).then_some(call));
    }
    Ok(Json(report))
}

fn add(spent: &mut Spent, call: &ModelCall) {
    spent.tokens += call.input_tokens + call.output_tokens;
    spent.cost_usd += call.cost_usd;
    spent.calls += 1;
}
