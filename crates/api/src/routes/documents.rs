//! Documents, images and the uploads behind both.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use consort_domain::limits::check_query;
use consort_protocol::{
    AttachmentResponse, AuditAction, Deleted, DocumentList, DocumentResponse, DocumentScope,
    Problem, Reindexing, SearchMode, SearchResults, UploadForm, UploadRequest, Uploaded,
};
use consort_store::{Caller, DocumentKey, DocumentRow};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{App, Routes};
use crate::body::{Body, DOCUMENT, File, FileForm, IMAGE};
use crate::error::Reply;
use crate::extract::{Id, ListParams, Params, User};
use crate::router::routes;
use crate::{Peer, Trace, download};

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(list_documents, add_document)))
        .routes(routes!(search_documents))
        .routes(routes!(get_document, delete_document))
        .routes(routes!(document_text))
        .routes(routes!(document_file))
        .routes(routes!(reindex))
        .routes(routes!(start_upload))
        .routes(routes!(add_image))
        .routes(routes!(get_image))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OnlyScope {
    scope: Option<DocumentScope>,
}

async fn find(api: &App, caller: &Caller, id: &str) -> anyhow::Result<(DocumentKey, DocumentRow)> {
    api.app.store.document_among(&caller.owner.libraries(caller.kind), id).await
}

/// The caller's documents and the team's, newest first.
#[utoipa::path(get, path = "/api/documents", params(ListParams, OnlyScope), responses((status = 200, body = DocumentList)))]
async fn list_documents(
    api: App,
    User(caller): User,
    Params(list): Params<ListParams>,
    Params(only): Params<OnlyScope>,
) -> Reply<Json<DocumentList>> {
    let mut libraries = caller.owner.libraries(caller.kind);
    libraries.retain(|owner| only.scope.is_none_or(|scope| owner.scope() == scope));
    let page = api.app.store.documents(&libraries, &list.paging()).await?;
    Ok(Json(DocumentList { documents: page.items, next_cursor: page.next_cursor }))
}

/// Adds a document, which is then read in the background. On AWS a form takes about 4 MB; send
/// larger files through `/api/uploads`. Bytes that the library has already give that document again.
#[utoipa::path(post, path = "/api/documents", request_body(content((FileForm = "multipart/form-data"), (Uploaded = "application/json"))), responses((status = 202, body = DocumentResponse)))]
async fn add_document(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    File(upload, filing): File<DOCUMENT>,
) -> Reply<(StatusCode, Json<DocumentResponse>)> {
    let document = api.app.add_document(&caller, upload, filing, &trace_id).await?;
    api.audit(caller.did(AuditAction::DocumentUploaded, &document.id)).await;
    Ok((StatusCode::ACCEPTED, Json(DocumentResponse { document })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchParams {
    query: String,
    /// From 1 to 100.
    limit: Option<usize>,
    mode: Option<SearchMode>,
}

/// The best passages of the caller's documents.
#[utoipa::path(get, path = "/api/documents/search", params(SearchParams), responses((status = 200, body = SearchResults)))]
async fn search_documents(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Params(params): Params<SearchParams>,
) -> Reply<Json<SearchResults>> {
    check_query(&params.query)?;
    let meter = api.app.meter_for(&caller.owner, caller.kind, "search", &trace_id).await?;
    let limit = params.limit.unwrap_or(10).clamp(1, 100);
    let search = async move {
        api.app.search(&meter, &params.query, params.mode.unwrap_or_default(), limit).await
    };
    Ok(Json(SearchResults { results: crate::unstoppable(search).await? }))
}

/// One document, with how far its ingestion has come.
#[utoipa::path(get, path = "/api/documents/{id}", params(("id" = String, Path)), responses((status = 200, body = DocumentResponse)))]
async fn get_document(api: App, User(caller): User, Id(id): Id) -> Reply<Json<DocumentResponse>> {
    let (key, row) = find(&api, &caller, &id).await?;
    Ok(Json(DocumentResponse { document: row.describe(&key.owner) }))
}

/// Deletes a document. No search finds it from this moment.
#[utoipa::path(delete, path = "/api/documents/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_document(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    let (key, _) = find(&api, &caller, &id).await?;
    caller.library(key.owner.scope())?;
    api.app.delete_document(&key, &trace_id).await?;
    api.audit(caller.did(AuditAction::DocumentDeleted, &id)).await;
    Ok(Json(Deleted { deleted: true }))
}

/// Embeds the caller's documents with today's model and indexes them, and the caller's history,
/// afresh. An admin's call also covers the team's documents.
#[utoipa::path(post, path = "/api/reindex", responses((status = 202, body = Reindexing)))]
async fn reindex(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
) -> Reply<(StatusCode, Json<Reindexing>)> {
    api.app.reindex(&caller, &trace_id).await?;
    Ok((StatusCode::ACCEPTED, Json(Reindexing { reindexing: true })))
}

/// The text that was read from a document.
#[utoipa::path(get, path = "/api/documents/{id}/text", params(("id" = String, Path)), responses(
    (status = 200, body = String, content_type = "text/plain"), (status = 307, description = "To a short-lived address, if it is large"),
))]
async fn document_text(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let (store, (key, row)) = (&api.app.store, find(&api, &caller, &id).await?);
    let unread = || {
        Problem::not_found("text yet")
            .fix(row.error.unwrap_or_else(|| "Wait until the document has been read.".to_owned()))
    };
    let size = store.files.size(&key.text()).await?.ok_or_else(unread)?;
    Ok(download::stored(store, &key.text(), size, download::inline("text/plain; charset=utf-8"))
        .await?)
}

/// The file as it was uploaded.
#[utoipa::path(get, path = "/api/documents/{id}/file", params(("id" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn document_file(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let (key, row) = find(&api, &caller, &id).await?;
    Ok(download::redirect(
        &api.app.store,
        &key.original(),
        &download::attachment(&row.filename, "application/octet-stream"),
    )
    .await?)
}

/// A presigned form for a large document or image. Once the file is sent, add it by `uploadId`.
#[utoipa::path(post, path = "/api/uploads", request_body = UploadRequest, responses((status = 200, body = UploadForm)))]
async fn start_upload(
    api: App,
    User(caller): User,
    peer: Peer,
    Body(request): Body<UploadRequest>,
) -> Reply<Json<UploadForm>> {
    let mut form = api.app.upload_form(&caller.owner, &request.filename, request.size).await?;
    if form.url.starts_with('/') {
        form.url.insert_str(0, &peer.origin);
    }
    Ok(Json(form))
}

/// Adds a PNG, JPEG, GIF or WebP image of up to 5 MB, for a message's `attachments`.
#[utoipa::path(post, path = "/api/attachments", request_body(content((FileForm = "multipart/form-data"), (Uploaded = "application/json"))), responses((status = 201, body = AttachmentResponse)))]
async fn add_image(
    api: App,
    User(caller): User,
    File(upload, _): File<IMAGE>,
) -> Reply<(StatusCode, Json<AttachmentResponse>)> {
    let attachment = api.app.add_image(&caller.owner, upload).await?;
    api.audit(caller.did(AuditAction::ImageUploaded, &attachment.id)).await;
    Ok((StatusCode::CREATED, Json(AttachmentResponse { attachment })))
}

/// An image as it was uploaded.
#[utoipa::path(get, path = "/api/attachments/{id}", params(("id" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn get_image(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let store = &api.app.store;
    let download =
        download::inline(&store.attachment(&caller.owner, &id).await?.attachment.content_type);
    let redirect = download::redirect(store, &caller.owner.original_image(&id), &download).await?;
    // The redirect is cached for less time than its address lasts.
    Ok((
        [(header::CACHE_CONTROL, "private, max-age=240"), (header::VARY, "authorization")],
        redirect,
    )
        .into_response())
}
