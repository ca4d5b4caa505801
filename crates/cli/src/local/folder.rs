//! Files in a folder, with signed addresses and forms that work as S3's do.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_lc_rs::hmac;
use axum::Router;
use axum::body::Body;
use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use consort_api::ApiError;
use consort_api::body::FORM_BYTES;
use consort_domain::error::{Context, Result, ensure};
use consort_domain::time::MINUTE;
use consort_protocol::{ErrorCode, Millis, Problem};
use consort_store::{Download, Files, PresignedForm, system_clock};
use serde::{Deserialize, Serialize};
use tokio::fs;

const PATH: &str = "/files";
const SCRATCH_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Folder {
    root: PathBuf,
    key: hmac::Key,
}

/// What the holder of a signed address or form may do.
#[derive(Serialize, Deserialize)]
enum Grant {
    Read { key: String, download: Download },
    Write { key: String, bytes: u64 },
}

impl Folder {
    pub fn new(root: PathBuf, secret: &str) -> Self {
        Self { root, key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()) }
    }

    pub(super) fn routes(self: Arc<Self>) -> Router {
        Router::new().route(PATH, get(read).post(write)).with_state(self)
    }

    /// Removes uploads and downloads that are a day old.
    pub(super) async fn expire_scratch(&self) -> Result<()> {
        let scratch = self.root.join("scratch");
        let expire = move || {
            for owner in absent(std::fs::read_dir(scratch))?.into_iter().flatten() {
                for entry in std::fs::read_dir(owner?.path())? {
                    let entry = entry?;
                    if entry
                        .metadata()?
                        .modified()?
                        .elapsed()
                        .is_ok_and(|age| age > SCRATCH_LIFETIME)
                    {
                        std::fs::remove_dir_all(entry.path())?;
                    }
                }
            }
            Ok(())
        };
        tokio::task::spawn_blocking(expire).await?
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        ensure!(key.split('/').all(consort_store::is_id), "{key:?} is not a file's key");
        Ok(self.root.join(key))
    }

    fn sign(&self, grant: Grant, lifetime: Millis) -> Result<String> {
        let claim =
            URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(grant, system_clock()() + lifetime))?);
        Ok(format!("{claim}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, claim.as_bytes()))))
    }

    fn verify(&self, signed: &str) -> Option<Grant> {
        let (claim, signature) = signed.split_once('.')?;
        hmac::verify(&self.key, claim.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let (grant, until): (Grant, Millis) =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claim).ok()?).ok()?;
        (system_clock()() < until).then_some(grant)
    }
}

fn absent<T>(result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[async_trait]
impl Files for Folder {
    /// A file is written whole and durably, or not at all.
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let path = self.path(key)?;
        let replace = move || {
            let folder = path.parent().context("a key has no folder")?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&bytes)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            Ok(())
        };
        tokio::task::spawn_blocking(replace).await?
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(absent(fs::read(self.path(key)?).await)?.map(Bytes::from))
    }

    async fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(absent(fs::metadata(self.path(key)?).await)?.map(|file| file.len()))
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        absent(fs::remove_dir_all(self.path(folder)?).await).map(drop)
    }

    async fn signed_url(&self, key: &str, download: &Download) -> Result<String> {
        let grant = Grant::Read { key: key.to_owned(), download: download.clone() };
        Ok(format!("{PATH}?grant={}", self.sign(grant, 5 * MINUTE)?))
    }

    async fn presigned_form(&self, key: &str, bytes: u64) -> Result<PresignedForm> {
        let grant = self.sign(Grant::Write { key: key.to_owned(), bytes }, 15 * MINUTE)?;
        Ok(PresignedForm { url: format!("{PATH}?grant={grant}"), fields: BTreeMap::new() })
    }
}

fn lapsed() -> ApiError {
    ApiError(
        Problem::new(ErrorCode::Forbidden, "This address is not valid, or has lapsed.")
            .fix("Ask the API for a new one."),
    )
}

async fn read(
    folder: State<Arc<Folder>>,
    Query(query): Query<BTreeMap<String, String>>,
) -> Result<Response, ApiError> {
    let Some(Grant::Read { key, download }) =
        query.get("grant").and_then(|grant| folder.verify(grant))
    else {
        return Err(lapsed());
    };
    let file = absent(fs::File::open(folder.path(&key)?).await)?
        .ok_or_else(|| Problem::not_found("file"))?;
    let headers = [
        (header::CONTENT_TYPE, download.content_type),
        (header::CONTENT_DISPOSITION, download.disposition),
        (header::CONTENT_LENGTH, file.metadata().await?.len().to_string()),
        (header::CACHE_CONTROL, "private, max-age=300".to_owned()),
        // Users' files share the site's origin here, so none may run anything.
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".to_owned()),
    ];
    Ok((headers, Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 1 << 16)))
        .into_response())
}

/// The grant is in the address, so that it is checked before any of the body is read.
async fn write(
    folder: State<Arc<Folder>>,
    Query(query): Query<BTreeMap<String, String>>,
    mut request: Request,
) -> Result<StatusCode, ApiError> {
    let Some(Grant::Write { key, bytes }) =
        query.get("grant").and_then(|grant| folder.verify(grant))
    else {
        return Err(lapsed());
    };
    DefaultBodyLimit::max(bytes as usize + FORM_BYTES).apply(&mut request);
    let too_large =
        || Problem::bad_request("The file is larger than the size that its form was made for.");
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Problem::bad_request(error.body_text()),
    };
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|error| Problem::bad_request(error.body_text()))?;
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if field.name() == Some("file") {
            let content = field.bytes().await.map_err(broken)?;
            if content.len() as u64 > bytes {
                return Err(too_large().into());
            }
            folder.put(&key, content).await?;
            return Ok(StatusCode::NO_CONTENT);
        }
    }
    Err(ApiError(Problem::bad_request("The form has no field named file.")))
}
