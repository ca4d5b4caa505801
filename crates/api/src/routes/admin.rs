//! An admin's view of the deployment: its configuration, its spend and its logs.

use axum::Json;
use axum::response::{IntoResponse, Response};
use consort_domain::limits::check_config;
use consort_models::Models;
use consort_protocol::{
    AuditAction, AuditEntry, AuditList, Config, ConfigResponse, DeadLetterList, Problem,
    SpendReport, UserSpent,
};
use consort_store::{Paging, Store};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::{App, Routes};
use crate::body::Body;
use crate::download;
use crate::error::Reply;
use crate::extract::{Admin, ListParams, Params};
use crate::router::routes;

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(config, patch_config)))
        .routes(routes!(spend))
        .routes(routes!(audit))
        .routes(routes!(dead_letters))
}

/// The runtime configuration, with its defaults filled in.
#[utoipa::path(get, path = "/api/admin/config", responses((status = 200, body = ConfigResponse)))]
async fn config(api: App, _: Admin) -> Reply<Json<ConfigResponse>> {
    Ok(Json(ConfigResponse { config: api.app.store.config().await? }))
}

/// Changes the runtime configuration by a JSON merge patch, in which `null` restores a default.
#[utoipa::path(patch, path = "/api/admin/config", request_body = Config, responses((status = 200, body = ConfigResponse)))]
async fn patch_config(
    api: App,
    Admin(admin): Admin,
    Body(patch): Body<Map<String, Value>>,
) -> Reply<Json<ConfigResponse>> {
    let check = |config: &Config| check_config(config).and_then(|()| Models::check(config));
    let patch = Value::Object(patch);
    let config = api.app.store.patch_config(&patch, check).await?;
    api.audit(admin.did(AuditAction::ConfigChanged, "config").detail(patch)).await;
    Ok(Json(ConfigResponse { config }))
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SpendFormat {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SpendParams {
    /// How many UTC days up to today, from 1 to 90. The default is 30.
    days: Option<u64>,
    /// `csv` gives every user in one file.
    #[param(inline)]
    format: Option<SpendFormat>,
}

/// What the deployment spent on each day, and each user in all.
#[utoipa::path(get, path = "/api/admin/usage", params(SpendParams, ListParams), responses(
    (status = 200, content((SpendReport = "application/json"), (String = "text/csv"))), (status = 307, description = "To a short-lived address, if it is large"),
))]
async fn spend(
    api: App,
    Admin(admin): Admin,
    Params(params): Params<SpendParams>,
    Params(list): Params<ListParams>,
) -> Reply<Response> {
    let (store, days) = (&api.app.store, params.days.unwrap_or(30));
    if !(1..=90).contains(&days) {
        return Err(Problem::bad_request("days must be from 1 to 90.").into());
    }
    if params.format == Some(SpendFormat::Csv) {
        let file = download::attachment("usage.csv", "text/csv; charset=utf-8");
        return Ok(download::made(
            store,
            &admin.owner.scratch_folder(&consort_store::new_id()),
            spend_csv(store, days).await?.into(),
            file,
        )
        .await?);
    }
    let paging = list.paging();
    let (by_day, page, config) = tokio::try_join!(
        store.spend_by_day(None, days),
        store.spend_by_user(days, &paging),
        store.config()
    )?;
    let daily_cost_usd = config.limits.daily_cost_usd;
    Ok(Json(SpendReport {
        days: by_day,
        daily_cost_usd,
        users: page.items,
        next_cursor: page.next_cursor,
    })
    .into_response())
}

async fn spend_csv(store: &Store, days: u64) -> anyhow::Result<Vec<u8>> {
    // A spreadsheet takes a cell that starts with one of these for a formula.
    let text = |cell: String| {
        if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell }
    };
    // Excel needs the mark to read UTF-8.
    let mut csv = csv::Writer::from_writer(Vec::from("\u{feff}"));
    csv.write_record(["userId", "name", "calls", "tokens", "costUsd"])?;
    let mut paging = Paging { limit: 1_000, cursor: None };
    loop {
        let page = store.spend_by_user(days, &paging).await?;
        for UserSpent { user_id, name, spent } in page.items {
            csv.serialize((
                text(user_id),
                name.map(text),
                spent.calls,
                spent.tokens,
                format!("{:.6}", spent.cost_usd),
            ))?;
        }
        paging.cursor = page.next_cursor;
        if paging.cursor.is_none() {
            return Ok(csv.into_inner()?);
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
struct AuditParams {
    /// Only what this user did, or what was done to them.
    user_id: Option<String>,
    action: Option<AuditAction>,
}

/// Who did what in the last 90 days, newest first. A filtered page may be empty and still have a next.
#[utoipa::path(get, path = "/api/admin/audit", params(ListParams, AuditParams), responses((status = 200, body = AuditList)))]
async fn audit(
    api: App,
    _: Admin,
    Params(list): Params<ListParams>,
    Params(only): Params<AuditParams>,
) -> Reply<Json<AuditList>> {
    let wanted = |entry: &AuditEntry| {
        only.action.is_none_or(|action| action == entry.action)
            && (only.user_id.is_none() || [&entry.user_id, &entry.target].contains(&&only.user_id))
    };
    let page = api.app.store.audit_entries(&list.paging(), wanted).await?;
    Ok(Json(AuditList { entries: page.items, next_cursor: page.next_cursor }))
}

/// Jobs that used up their attempts in the last 30 days, newest first.
#[utoipa::path(get, path = "/api/admin/dead-letters", params(ListParams), responses((status = 200, body = DeadLetterList)))]
async fn dead_letters(
    api: App,
    _: Admin,
    Params(list): Params<ListParams>,
) -> Reply<Json<DeadLetterList>> {
    let page = api.app.store.dead_letters(&list.paging()).await?;
    Ok(Json(DeadLetterList { dead_letters: page.items, next_cursor: page.next_cursor }))
}
