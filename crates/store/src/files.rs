//! Files: a bucket on AWS, a folder on the local host.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use consort_domain::error::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Store, new_id};

/// A value larger than this is kept in a file, and its item holds the file's key.
const INLINE_BYTES: usize = 48_000;

/// Keys are made of ids and fixed words. Those under `scratch/` are removed after a day.
#[async_trait]
pub trait Files: Send + Sync {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;
    async fn get(&self, key: &str) -> Result<Option<Bytes>>;
    async fn size(&self, key: &str) -> Result<Option<u64>>;
    /// Removes every file whose key starts with `folder` and a slash.
    async fn delete_folder(&self, folder: &str) -> Result<()>;
    /// An address that serves the file to anyone for a few minutes. It may be relative to the site.
    async fn signed_url(&self, key: &str, download: &Download) -> Result<String>;
    /// A form that stores one file of at most `bytes` under `key`.
    async fn presigned_form(&self, key: &str, bytes: u64) -> Result<PresignedForm>;
}

/// The headers that a signed address answers with.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Download {
    pub content_type: String,
    pub disposition: String,
}

impl Download {
    pub fn attachment(filename: &str, content_type: &str) -> Self {
        let plain =
            filename.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_. ".contains(c), "_");
        let exact = utf8_percent_encode(filename, NON_ALPHANUMERIC);
        let disposition = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}");
        Self { content_type: content_type.to_owned(), disposition }
    }

    pub fn inline(content_type: &str) -> Self {
        Self { content_type: content_type.to_owned(), disposition: "inline".to_owned() }
    }
}

pub struct PresignedForm {
    pub url: String,
    pub fields: BTreeMap<String, String>,
}

/// JSON that an item holds itself, or in a file.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum InlineOrFile {
    Json(String),
    File(String),
}

impl Store {
    pub async fn read_file(&self, key: &str) -> Result<Bytes> {
        self.files.get(key).await?.with_context(|| format!("the file {key} is missing"))
    }

    pub async fn read_json<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        Ok(serde_json::from_slice(&self.read_file(key).await?)?)
    }

    pub async fn write_json(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.files.put(key, serde_json::to_vec(value)?.into()).await
    }

    /// Each file gets a new name, so a write that loses its race cannot replace the winner's.
    pub(crate) async fn hold(&self, folder: &str, value: &impl Serialize) -> Result<InlineOrFile> {
        let json = serde_json::to_string(value)?;
        if json.len() <= INLINE_BYTES {
            return Ok(InlineOrFile::Json(json));
        }
        let key = format!("{folder}/{}", new_id());
        self.files.put(&key, json.into()).await?;
        Ok(InlineOrFile::File(key))
    }

    pub(crate) async fn held<T: DeserializeOwned>(&self, held: &InlineOrFile) -> Result<T> {
        match held {
            InlineOrFile::Json(json) => Ok(serde_json::from_str(json)?),
            InlineOrFile::File(key) => self.read_json(key).await,
        }
    }
}
