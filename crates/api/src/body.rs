//! Reads a request's body, within the limit that its route needs.
//!
//! A body is a handler's last argument, so it is read only after the caller has been authenticated.

use std::time::Duration;

use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::{HeaderMap, StatusCode, header};
use bytes::Bytes;
use consort_domain::error::Result;
use consort_domain::limits::{DOCUMENT_BYTES, IMAGE_BYTES};
use consort_domain::text::clip;
use consort_knowledge::Upload;
use consort_protocol::{ErrorCode, Filing, Problem, Uploaded};
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::ApiError;
use crate::error::Reply;
use crate::extract::unreadable;

/// For the routes that need no token.
pub(crate) const CREDENTIAL_BYTES: usize = 16 << 10;
/// The longest question, however its JSON is escaped.
pub const USUAL_BYTES: usize = 512 << 10;
/// A whole conversation.
pub(crate) const HISTORY_BYTES: usize = 50 << 20;
pub(crate) const DOCUMENT: usize = DOCUMENT_BYTES as usize;
pub(crate) const IMAGE: usize = IMAGE_BYTES as usize;
/// Room for the form around a file.
pub const FORM_BYTES: usize = 64 << 10;
/// Two bytes of JSON can take fifty once parsed, so its values are limited as well as its size.
const VALUES: usize = 1_000_000;
/// A body has this long, and a second more for each [`SLOWEST`] bytes that it may have.
const GRACE: Duration = Duration::from_secs(20);
const SLOWEST: usize = 32 << 10;

/// A JSON body of at most `LIMIT` bytes. An empty one counts as `{}`.
pub(crate) struct Body<T, const LIMIT: usize = USUAL_BYTES>(pub T);

/// A file of at most `LIMIT` bytes, in a form or named by its upload's id.
pub(crate) struct File<const LIMIT: usize>(pub Upload, pub Filing);

/// Describes [`File`] in the OpenAPI document.
#[derive(ToSchema)]
#[expect(dead_code)]
pub(crate) struct FileForm {
    #[schema(format = Binary)]
    file: String,
    scope: Option<consort_protocol::DocumentScope>,
    replaces: Option<String>,
    path: Option<String>,
}

impl<T: DeserializeOwned, S: Send + Sync, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = ApiError;

    async fn from_request(mut request: Request, state: &S) -> Reply<Self> {
        if declared_length(request.headers()) > LIMIT {
            return Err(too_large("request", LIMIT).into());
        }
        DefaultBodyLimit::max(LIMIT).apply(&mut request);
        let bytes = in_time(LIMIT, Bytes::from_request(request, state)).await?;
        let bytes = bytes.map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large("request", LIMIT),
            _ => unreadable(&error.body_text()),
        })?;
        Ok(Self(read_json(if bytes.is_empty() { b"{}" } else { &bytes })?))
    }
}

impl<S: Send + Sync, const LIMIT: usize> FromRequest<S> for File<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(mut request: Request, state: &S) -> Reply<Self> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
            let Body(Uploaded { upload_id, filing }) =
                Body::<_>::from_request(request, state).await?;
            return Ok(Self(Upload::Presigned { id: upload_id }, filing));
        }
        if declared_length(request.headers()) > LIMIT + FORM_BYTES {
            return Err(too_large("file", LIMIT).into());
        }
        DefaultBodyLimit::max(LIMIT + FORM_BYTES).apply(&mut request);
        let form = Multipart::from_request(request, state).await;
        let form = form.map_err(|error| unreadable(&error.body_text()))?;
        let (file, filing) = in_time(LIMIT, read_form(form, LIMIT)).await??;
        Ok(Self(file, filing))
    }
}

async fn read_form(mut form: Multipart, limit: usize) -> Reply<(Upload, Filing)> {
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large("file", limit),
        _ => unreadable(&error.body_text()),
    };
    let (mut file, mut fields) = (None, serde_json::Map::new());
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if let Some(name @ ("scope" | "replaces" | "path")) = field.name() {
            let (name, value) = (name.to_owned(), field.text().await.map_err(broken)?);
            if !value.is_empty() {
                fields.insert(name, value.into());
            }
        } else if field.name() == Some("file") {
            if file.is_some() {
                let problem = Problem::bad_request("The form has more than one file.");
                return Err(problem.fix("Send each in a request of its own.").into());
            }
            let filename = field.file_name().unwrap_or_default().to_owned();
            file = Some(Upload::Inline { filename, bytes: field.bytes().await.map_err(broken)? });
        }
    }
    let file = file.ok_or_else(|| Problem::bad_request("The form has no field named file."))?;
    Ok((file, read_json(&serde_json::to_vec(&fields)?)?))
}

pub(crate) fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    if bytes.len() > VALUES && count_values(bytes) > VALUES {
        let problem = Problem::new(ErrorCode::TooLarge, "The JSON has more than a million values.");
        return Err(problem.fix("Send less at once."));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).map_err(
        |error| {
            Problem::bad_request(format!(
                "The JSON is not valid: {}.",
                clip(&error.to_string(), 300)
            ))
            .fix("See /api/openapi.json for the fields.")
        },
    )
}

/// Each value but the outermost follows an opening bracket or a comma.
fn count_values(json: &[u8]) -> usize {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' | b',' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

async fn in_time<T>(limit: usize, read: impl Future<Output = T>) -> Result<T, Problem> {
    let time = GRACE + Duration::from_secs((limit / SLOWEST) as u64);
    tokio::time::timeout(time, read).await.map_err(|_| {
        Problem::bad_request(format!(
            "The request's body did not arrive within {} seconds.",
            time.as_secs()
        ))
    })
}

fn declared_length(headers: &HeaderMap) -> usize {
    let length = headers.get(header::CONTENT_LENGTH);
    length.and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0)
}

fn too_large(what: &str, limit: usize) -> Problem {
    let size = if limit >= 1 << 20 {
        format!("{} MB", limit >> 20)
    } else {
        format!("{} KB", limit >> 10)
    };
    Problem::new(ErrorCode::TooLarge, format!("The {what} is larger than the limit of {size}."))
        .fix(format!("Send a smaller {what}."))
}
