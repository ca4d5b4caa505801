//! What only an admin may do.

use axum::Json;
use axum::http::StatusCode;
use consort_domain::limits::{TITLE_CHARACTERS, check_config, check_length};
use consort_models::Models;
use consort_protocol::{
    ApiKey, Config, ConfigResponse, DeadLetterList, Deleted, KeyList, NewKey, Problem,
};
use consort_store::new_id;
use serde_json::{Map, Value};
use utoipa_axum::routes;

use super::{App, Routes};
use crate::error::Reply;
use crate::extract::{Admin, Body, Id, ListParams, Params};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_keys, create_key))
        .routes(routes!(revoke_key))
        .routes(routes!(config, patch_config))
        .routes(routes!(dead_letters))
}

/// Every API key, newest first.
#[utoipa::path(get, path = "/api/admin/keys", params(ListParams), responses((status = 200, body = KeyList)))]
async fn list_keys(api: App, _: Admin, Params(list): Params<ListParams>) -> Reply<Json<KeyList>> {
    let page = api.app.store.keys(&list.paging()).await?;
    Ok(Json(KeyList { keys: page.items, next_cursor: page.next_cursor }))
}

/// Makes an API key. Only its digest is kept, so this is the one time that it is shown.
#[utoipa::path(post, path = "/api/admin/keys", request_body = NewKey, responses((status = 201, body = ApiKey)))]
async fn create_key(
    api: App,
    _: Admin,
    Body(key): Body<NewKey>,
) -> Reply<(StatusCode, Json<ApiKey>)> {
    let (name, user_id) = (key.name.unwrap_or_default(), key.user_id.unwrap_or_else(new_id));
    check_length("name", &name, TITLE_CHARACTERS)?;

    Ok((StatusCode::CREATED, Json(api.app.store.create_key(name, user_id).await?)))
}

/// Revokes an API key.
#[utoipa::path(delete, path = "/api/admin/keys/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn revoke_key(api: App, _: Admin, Id(id): Id) -> Reply<Json<Deleted>> {
    let revoked = api.app.store.revoke_key(&id).await?;
    Ok(Json(revoked.then_some(Deleted { deleted: true }).ok_or_else(|| Problem::not_found("key"))?))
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
    _: Admin,
    Body(patch): Body<Map<String, Value>>,
) -> Reply<Json<ConfigResponse>> {
    let check = |config: &Config| check_config(config).and_then(|()| Models::check(config));
    Ok(Json(ConfigResponse {
        config: api.app.store.patch_config(&Value::Object(patch), check).await?,
    }))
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
