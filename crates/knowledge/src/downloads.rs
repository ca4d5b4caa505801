//! How a file reaches a client. Large ones go round Lambda, by a short-lived signed address.

use bytes::Bytes;
use consort_domain::error::Result;
use consort_store::{Download, Store, new_id};

/// A response of at most this size fits Lambda's 6 MB however it is encoded.
pub const RESPONSE_BYTES: usize = 2_000_000;

pub enum Delivery {
    Direct(Bytes, Download),
    Redirect(String),
}

#[derive(Clone)]
pub struct Downloads {
    pub store: Store,
}

impl Downloads {
    pub async fn redirect(&self, key: &str, download: &Download) -> Result<Delivery> {
        self.store.files.signed_url(key, download).await.map(Delivery::Redirect)
    }

    /// A stored file: in the response if it is small, which saves a round trip.
    pub(crate) async fn stored(
        &self,
        key: &str,
        size: u64,
        download: Download,
    ) -> Result<Delivery> {
        if size > RESPONSE_BYTES as u64 {
            return self.redirect(key, &download).await;
        }
        Ok(Delivery::Direct(self.store.read_file(key).await?, download))
    }

    /// Bytes made for this request: in the response if they fit, and otherwise by way of a file.
    pub async fn made(
        &self,
        scratch_folder: &str,
        bytes: Bytes,
        download: Download,
    ) -> Result<Delivery> {
        if bytes.len() <= RESPONSE_BYTES {
            return Ok(Delivery::Direct(bytes, download));
        }
        let key = format!("{scratch_folder}/{}", new_id());
        self.store.files.put(&key, bytes).await?;
        self.redirect(&key, &download).await
    }
}
