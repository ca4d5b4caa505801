//! Downloads. Stored bytes go round Lambda, by a redirect to a short-lived signed address.

use anyhow::Result;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use consort_store::{Download, Store, new_id};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A response of at most this size fits Lambda's 6 MB however it is encoded.
pub(crate) const RESPONSE_BYTES: usize = 2_000_000;

pub(crate) fn attachment(filename: &str, content_type: &str) -> Download {
    let plain = filename.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_. ".contains(c), "_");
    let exact = utf8_percent_encode(filename, NON_ALPHANUMERIC);
    let disposition = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}");
    Download { content_type: content_type.to_owned(), disposition }
}

pub(crate) fn inline(content_type: &str) -> Download {
    Download { content_type: content_type.to_owned(), disposition: "inline".to_owned() }
}

pub(crate) async fn redirect(store: &Store, key: &str, download: &Download) -> Result<Response> {
    Ok(Redirect::temporary(&store.files.signed_url(key, download).await?).into_response())
}

/// A stored file: in the response if it is small, which saves a round trip.
pub(crate) async fn stored(
    store: &Store,
    key: &str,
    size: u64,
    download: Download,
) -> Result<Response> {
    match size <= RESPONSE_BYTES as u64 {
        true => Ok(direct(store.read_file(key).await?, download)),
        false => redirect(store, key, &download).await,
    }
}

/// Bytes made for this request: in the response if they fit, and otherwise by way of a file.
pub(crate) async fn made(
    store: &Store,
    scratch_folder: &str,
    bytes: Bytes,
    download: Download,
) -> Result<Response> {
    if bytes.len() <= RESPONSE_BYTES {
        return Ok(direct(bytes, download));
    }
    let key = format!("{scratch_folder}/{}", new_id());
    store.files.put(&key, bytes).await?;
    redirect(store, &key, &download).await
}

fn direct(bytes: Bytes, download: Download) -> Response {
    (
        [
            (header::CONTENT_TYPE, download.content_type),
            (header::CONTENT_DISPOSITION, download.disposition),
            // Without this, Lambda's HTTP library decodes text, and so drops a BOM or a stray byte.
            (header::CONTENT_ENCODING, "identity".to_owned()),
        ],
        bytes,
    )
        .into_response()
}
