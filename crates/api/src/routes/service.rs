//! Discovery and health.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use consort_models::{OFFLINE_NOTICE, Offline, Readiness, Request, Spender, Turn};
use consort_protocol::{Check, Config, Discovery, Health, HealthStatus, ModelRole, SignIn};
use consort_search::Scope;
use consort_store::{Caller, Key, Write};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{App, Routes};
use crate::error::Reply;
use crate::extract::{Params, admin};
use crate::{Api, Trace, explain};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(discover)).routes(routes!(describe)).routes(routes!(health))
}

/// What this deployment offers.
#[utoipa::path(get, path = "/api", security(()), responses((status = 200, body = Discovery)))]
async fn discover(api: App) -> Reply<Json<Discovery>> {
    let (app, config) = (&api.app, api.app.store.config().await?);
    let offline = app.models.is_offline(&config);
    let links = [
        ("openapi", "/api/openapi.json"),
        ("health", "/api/health"),
        ("conversations", "/api/conversations"),
        ("documents", "/api/documents"),
    ];
    Ok(Json(Discovery {
        name: "Consort".to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sign_in: api
            .policy
            .guests
            .then_some(SignIn::Guest)
            .into_iter()
            .chain([SignIn::ApiKey])
            .collect(),
        models: app.models.allowed(&config),
        offline,
        notice: offline.then(|| OFFLINE_NOTICE.to_owned()),
        web_search: app.web.is_some(),
        links: links.map(|(name, path)| (name.to_owned(), path.to_owned())).into(),
    }))
}

/// This document.
#[utoipa::path(get, path = "/api/openapi.json", security(()), responses((status = 200, body = Object)))]
async fn describe() -> Json<utoipa::openapi::OpenApi> {
    Json(crate::openapi())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HealthParams {
    /// `1` also writes, searches and calls the model. It needs an admin.
    deep: Option<String>,
}

/// Whether Consort can work. Without `deep` it wakes nothing and spends nothing.
#[utoipa::path(get, path = "/api/health", security(()), params(HealthParams), responses((status = 200, body = Health), (status = 503, body = Health)))]
async fn health(
    api: App,
    Trace(trace_id): Trace,
    headers: HeaderMap,
    Params(params): Params<HealthParams>,
) -> Reply<(StatusCode, Json<Health>)> {
    let read = api.app.store.config().await;
    let config = read.as_ref().cloned().unwrap_or_default();
    let models = &api.app.models;
    let offline = models.is_offline(&config);
    let embeddings =
        models.embedder().map_or("None is set, so search is by keyword.".to_owned(), |model| {
            match model.readiness() {
                Readiness::Ready => model.name(),
                Readiness::Loading => {
                    format!("{} is loading. Search is by keyword until it is ready.", model.name())
                }
                Readiness::Unavailable(why) => format!("Search is by keyword. {why}"),
            }
        });
    let mut results = vec![
        ("store", read.map(|_| "It can be read.".to_owned())),
        (
            "model",
            Ok(if offline {
                OFFLINE_NOTICE.to_owned()
            } else {
                models.allowed(&config).swap_remove(0)
            }),
        ),
        ("embeddings", Ok(embeddings)),
    ];
    if matches!(params.deep.as_deref(), Some("1" | "true")) {
        results.extend(deep_checks(&api, admin(&api, &headers).await?, config, trace_id).await);
    }
    let check = |(name, result): (&str, Result<String>)| {
        let failure = |error| {
            let problem = explain(&error);
            format!("{problem} {}", problem.fix.as_deref().unwrap_or_default())
        };
        (name.to_owned(), Check { ok: result.is_ok(), detail: result.unwrap_or_else(failure) })
    };
    let checks: BTreeMap<_, _> = results.into_iter().map(check).collect();
    let (code, status) = match checks.values().all(|check| check.ok) {
        true => (StatusCode::OK, HealthStatus::Ok),
        false => (StatusCode::SERVICE_UNAVAILABLE, HealthStatus::Degraded),
    };
    Ok((code, Json(Health { status, offline, checks })))
}

async fn deep_checks(
    api: &Api,
    admin: Caller,
    config: Config,
    trace_id: String,
) -> Vec<(&'static str, Result<String>)> {
    let (app, offline) = (&api.app, api.app.models.is_offline(&config));
    let spender = Spender {
        owner: admin.owner.clone(),
        kind: admin.kind,
        trace_id: trace_id.clone(),
        conversation_id: None,
        agent: "health",
        model: None,
    };
    let meter = app.meter(spender, config);
    let store = async {
        let probe =
            Write::put(Key::new("SYSTEM", "HEALTH"), &serde_json::json!({"traceId": trace_id}))?;
        app.store.table.apply(probe).await.map(|()| "It can be read and written.".to_owned())
    };
    let files = async {
        let key = admin.owner.scratch("health", "probe");
        app.store.files.put(&key, "probe".into()).await?;
        ensure!(app.store.read_file(&key).await? == "probe", "a file read back differently");
        Ok("They can be read and written.".to_owned())
    };
    let search = async {
        let Some(index) = &app.library.index else { return Ok("It runs in process.".to_owned()) };
        index
            .by_keyword(
                &Scope { owners: vec![admin.owner.clone()], document_ids: Vec::new() },
                "health",
                1,
            )
            .await?;
        Ok("The index answers.".to_owned())
    };
    let model = async {
        let (system, turns) =
            ("Reply with one word.".to_owned(), vec![Turn::user("Are you there?")]);
        let request = Request {
            role: ModelRole::Orchestrator,
            purpose: "health",
            system,
            turns,
            tools: Vec::new(),
            offline: Offline::Say("Yes.".to_owned()),
        };
        // A fallback that answers would hide that the first model does not.
        let mut failure = None;
        let mut heed = |progress: consort_models::Progress| match progress {
            consort_models::Progress::Failed(problem) => failure = Some(problem.clone()),
            consort_models::Progress::Again { fallback: None } => failure = None,
            _ => {}
        };
        app.models.generate(&meter, &request, &mut heed).await?;
        failure.map_or(
            Ok(if offline { OFFLINE_NOTICE } else { "It answers." }.to_owned()),
            |problem| Err(problem.into()),
        )
    };
    let embeddings = async {
        app.models.ready_space()?;
        Some(
            app.models
                .embed(&meter, "health", std::slice::from_ref(&trace_id))
                .await
                .map(|_| "It answers.".to_owned()),
        )
    };
    let (store, files, search, model, embeddings) =
        tokio::join!(store, files, search, model, embeddings);
    let checks = [("store", store), ("files", files), ("search", search), ("model", model)];
    checks.into_iter().chain(embeddings.map(|result| ("embeddings", result))).collect()
}
