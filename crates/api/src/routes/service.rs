//! Discovery and health.

use std::collections::BTreeMap;

use anyhow::Result;
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use consort_models::{OFFLINE_NOTICE, Readiness};
use consort_protocol::{Check, Discovery, Health, HealthStatus, SignIn};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::checkup::deep_checks;
use crate::error::Reply;
use crate::extract::{Params, admin};
use crate::router::routes;
use crate::{Access, Peer, Trace, explain};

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
    let ways = [
        (SignIn::Guest, api.policy.access == Access::Guest),
        (SignIn::Signup, api.policy.access >= Access::Signup),
        (SignIn::Password, true),
        (SignIn::Sso, api.policy.sso.is_some()),
        (SignIn::ApiKey, true),
    ];
    Ok(Json(Discovery {
        name: "Consort".to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sign_in: ways.into_iter().filter_map(|(way, offered)| offered.then_some(way)).collect(),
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
    peer: Peer,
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
        let (admin, api) = (admin(&api, &headers, &peer).await?, api.0.clone());
        results.extend(
            crate::unstoppable(async move { deep_checks(&api, admin, trace_id).await }).await?,
        );
    }
    let check = |(name, result): (&str, Result<String>)| {
        let check = match result.map_err(|error| explain(&error)) {
            Ok(detail) => Check { ok: true, detail, fix: None },
            Err(problem) => Check { ok: false, detail: problem.message, fix: problem.fix },
        };
        (name.to_owned(), check)
    };
    let checks: BTreeMap<_, _> = results.into_iter().map(check).collect();
    let (code, status) = match checks.values().all(|check| check.ok) {
        true => (StatusCode::OK, HealthStatus::Ok),
        false => (StatusCode::SERVICE_UNAVAILABLE, HealthStatus::Degraded),
    };
    Ok((code, Json(Health { status, offline, checks })))
}
