//! What runs make besides messages: reports, and the code agent's files.

use axum::Json;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::response::Response;
use consort_protocol::{Problem, WorkspaceFile, WorkspaceFiles};
use consort_store::{ChatKey, RunKey};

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
    let (store, chat) = (&api.app.store, ChatKey::new(&caller.owner, &id)?);
    let (_, entries) = tokio::try_join!(store.conversation(&chat), store.workspace(&chat))?;
    let files = entries
        .into_iter()
        .filter(|(_, entry)| entry.content.is_some())
        .map(|(path, entry)| WorkspaceFile { path, size: entry.size });
    Ok(Json(WorkspaceFiles { files: files.collect(), next_cursor: None }))
}

/// A file of the workspace, as a download. Its path may have slashes.
#[utoipa::path(get, path = "/api/conversations/{id}/files/{path}", params(("id" = String, Path), ("path" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn get_file(
    api: App,
    User(caller): User,
    named: Result<Path<(String, String)>, PathRejection>,
) -> Reply<Response> {
    let Path((id, path)) = named.map_err(|_| Problem::not_found("file"))?;
    let (store, chat) = (&api.app.store, ChatKey::new(&caller.owner, &id)?);
    let (_, mut entries) = tokio::try_join!(store.conversation(&chat), store.workspace(&chat))?;
    let content = entries
        .remove(&path)
        .and_then(|entry| entry.content)
        .ok_or_else(|| Problem::not_found("file"))?;
    let download = download::attachment(
        path.rsplit('/').next().unwrap_or_default(),
        "application/octet-stream",
    );
    Ok(download::redirect(store, &chat.workspace_file(&content), &download).await?)
}

/// A deep research run's report, with its sources.
#[utoipa::path(get, path = "/api/reports/{id}", params(("id" = String, Path)), responses((status = 200, body = String, content_type = "text/markdown")))]
async fn get_report(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let (store, key) = (&api.app.store, RunKey::parse(&caller.owner, &id)?);
    let (conversation, run) = tokio::try_join!(store.conversation(&key.chat), store.run(&key))?;
    let answer = run
        .filter(|run| run.status.is_some())
        .ok_or_else(|| Problem::not_found("report"))?
        .ask
        .answer_id;
    let body =
        store.body(&store.live_message_row(&key.chat, &conversation, &answer).await?).await?;
    body.report_url.as_ref().ok_or_else(|| Problem::not_found("report"))?;
    let download = download::attachment("report.md", "text/markdown; charset=utf-8");
    Ok(download::made(
        store,
        &key.chat.download_folder(),
        export::report(&body.content, &body.notices, &body.sources).into(),
        download,
    )
    .await?)
}
