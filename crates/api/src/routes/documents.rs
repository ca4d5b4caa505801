//! Documents, images and the uploads behind both.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use consort_protocol::{
    AttachmentResponse, AuditAction, Deleted, DocumentList, DocumentResponse, DocumentScope,
    Reindexing, SearchMode, SearchResults, UploadForm, UploadRequest, Uploaded,
};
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

/// The caller's documents and the team's, newest first.
#[utoipa::path(get, path = "/api/documents", params(ListParams, OnlyScope), responses((status = 200, body = DocumentList)))]
async fn list_documents(
    api: App,
    User(caller): User,
    Params(list): Params<ListParams>,
    Params(only): Params<OnlyScope>,
) -> Reply<Json<DocumentList>> {
    Ok(Json(api.app.catalog.list(&caller, only.scope, &list.paging()).await?))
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
    let document = api.app.documents.add_document(&caller, upload, filing, &trace_id).await?;
    api.app.audit.record(caller.did(AuditAction::DocumentUploaded, &document.id)).await;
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
    let (mode, limit) = (params.mode.unwrap_or_default(), params.limit.unwrap_or(10).clamp(1, 100));
    let search = async move {
        api.app.retrieval.search(&caller, &params.query, mode, limit, &trace_id).await
    };
    Ok(Json(SearchResults { results: crate::unstoppable(search).await? }))
}

/// One document, with how far its ingestion has come.
#[utoipa::path(get, path = "/api/documents/{id}", params(("id" = String, Path)), responses((status = 200, body = DocumentResponse)))]
async fn get_document(api: App, User(caller): User, Id(id): Id) -> Reply<Json<DocumentResponse>> {
    Ok(Json(DocumentResponse { document: api.app.catalog.get(&caller, &id).await? }))
}

/// Deletes a document. No search finds it from this moment.
#[utoipa::path(delete, path = "/api/documents/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_document(
    api: App,
    User(caller): User,
    Trace(trace_id): Trace,
    Id(id): Id,
) -> Reply<Json<Deleted>> {
    api.app.documents.delete(&caller, &id, &trace_id).await?;
    api.app.audit.record(caller.did(AuditAction::DocumentDeleted, &id)).await;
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
    api.app.documents.reindex(&caller, &trace_id).await?;
    Ok((StatusCode::ACCEPTED, Json(Reindexing { reindexing: true })))
}

/// The text that was read from a document.
#[utoipa::path(get, path = "/api/documents/{id}/text", params(("id" = String, Path)), responses(
    (status = 200, body = String, content_type = "text/plain"), (status = 307, description = "To a short-lived address, if it is large"),
))]
async fn document_text(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    Ok(download::respond(api.app.catalog.text(&caller, &id).await?))
}

/// The file as it was uploaded.
#[utoipa::path(get, path = "/api/documents/{id}/file", params(("id" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn document_file(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    Ok(download::respond(api.app.catalog.original(&caller, &id).await?))
}

/// A presigned form for a large document or image. Once the file is sent, add it by `uploadId`.
#[utoipa::path(post, path = "/api/uploads", request_body = UploadRequest, responses((status = 200, body = UploadForm)))]
async fn start_upload(
    api: App,
    User(caller): User,
    peer: Peer,
    Body(request): Body<UploadRequest>,
) -> Reply<Json<UploadForm>> {
    let mut form =
        api.app.uploads.upload_form(&caller.owner, &request.filename, request.size).await?;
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
    let attachment = api.app.uploads.add_image(&caller.owner, upload).await?;
    api.app.audit.record(caller.did(AuditAction::ImageUploaded, &attachment.id)).await;
    Ok((StatusCode::CREATED, Json(AttachmentResponse { attachment })))
}

/// An image as it was uploaded.
#[utoipa::path(get, path = "/api/attachments/{id}", params(("id" = String, Path)), responses((status = 307, description = "To a short-lived address")))]
async fn get_image(api: App, User(caller): User, Id(id): Id) -> Reply<Response> {
    let redirect = download::respond(api.app.catalog.image(&caller.owner, &id).await?);
    // The redirect is cached for less time than its address lasts.
    Ok((
        [(header::CACHE_CONTROL, "private, max-age=240"), (header::VARY, "authorization")],
        redirect,
    )
        .into_response())
}
