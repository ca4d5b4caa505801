//! What runs make besides messages: reports, and the code agent's files.

use axum::Json;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::response::Response;
use consort_app::{ChatKey, Download, RunKey};
use consort_domain::error::Result;
use consort_protocol::{Problem, WorkspaceFiles};

use super::{App, Routes};
use crate::error::Reply;
use crate::extract::{Id, User};
use crate::router::{Route, routes};
use crate::{download, export};

pub(super) fn routes() -> Routes {
    // OpenAPI has no parameter that takes in slashes.
    let file =
        Route { path: "/api/conversations/{id}/files/{*path}".to_owned(), ..routes!(get_file) };
    Routes::new().routes(file).routes(routes!(list_files)).routes(routes!(get_report))
}

/// The files in a conversation's workspace.
#[utoipa::path(get, path = "/api/conversations/{id}/files", params(("id" = String, Path)), responses((status = 200, body = WorkspaceFiles)))]
async fn list_files(api: App, User(caller): User, Id(id): Id) -> Reply<Json<WorkspaceFiles>> {
    let files = api.app.messages.files(&ChatKey::new(&caller.owner, &id)?).await?;
    Ok(Json(WorkspaceFiles { files, next_cursor: None }))
}

/// A file of the workspace, as a download. Its path may have slashes.
#[utoipa::path(get, path = "/api/conversations/{id}/files/{path}", params(("id" = String, Path), ("path" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn get_file(
    api: App,
    User(caller): User,
    named: Result<Path<(String, String)>, PathRejection>,
) -> Reply<Response> {
    let Path((id, path)) = named.map_err(|_| Problem::not_found("file"))?;
    Ok(download::respond(api.app.messages.file(&ChatKey::new(&caller.owner, &id)?, &path).await?))
}

/// A deep research run's report, with its sources.
#[utoipa::path(get, path = "/api/reports/{id}", params(("id" = String, Path)), responses((status = 200, body = String, content_type = "text/markdown")))]
async fn get_report(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let key = RunKey::parse(&caller.owner, &id)?;
    let answer = api.app.records.answer(&key).await?.filter(|answer| answer.report_url.is_some());
    let answer = answer.ok_or_else(|| Problem::not_found("report"))?;
    let report = export::report(&answer.content, &answer.notices, &answer.sources);
    let download = Download::attachment("report.md", "text/markdown; charset=utf-8");
    Ok(download::respond(
        api.app.downloads.made(&key.chat.download_folder(), report.into(), download).await?,
    ))
}
