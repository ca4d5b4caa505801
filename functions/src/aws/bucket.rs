//! S3.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::Builder;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use consort_domain::error::{Context, Result, ensure};
use consort_domain::time::{self, MINUTE};
use consort_site::Asset;
use consort_store::{Download, Files, PresignedForm};
use futures::FutureExt;
use serde_json::json;

use super::data::unless_gone;
use super::{Lazy, lazy};

const URL_LIFETIME: Duration = Duration::from_secs(5 * 60);

pub struct Bucket {
    client: Lazy<Client>,
    config: SdkConfig,
    name: String,
}

impl Bucket {
    pub fn new(config: &SdkConfig, name: String) -> Self {
        // An endpoint of one's own seldom has a name for each bucket.
        let build = |config: &SdkConfig| {
            Client::from_conf(
                Builder::from(config).force_path_style(config.endpoint_url().is_some()).build(),
            )
        };
        Self { client: lazy(config, 60, build), config: config.clone(), name }
    }

    pub async fn put_asset(&self, asset: Asset) -> Result<()> {
        let put = self
            .client
            .put_object()
            .bucket(&self.name)
            .key(asset.path)
            .body(ByteStream::from_static(asset.bytes));
        put.content_type(asset.content_type)
            .cache_control(asset.cache_control)
            .send()
            .await
            .map(drop)
            .context("uploading the site")
    }

    /// Also succeeds where the bucket is already gone.
    pub async fn empty(&self) -> Result<()> {
        self.delete_prefix("").await
    }

    /// Removes the bucket, with every version of every file.
    pub(super) async fn destroy(&self) -> Result<()> {
        let list = || self.client.list_object_versions().bucket(&self.name).send();
        while let Some(page) = unless_gone(list().await).context("listing versions")? {
            let versions = page.versions().iter().map(|file| (&file.key, &file.version_id));
            let markers = page.delete_markers().iter().map(|file| (&file.key, &file.version_id));
            let files: Vec<_> = versions
                .chain(markers)
                .map(|(key, version)| (key.clone(), version.clone()))
                .collect();
            if files.is_empty() {
                return self
                    .client
                    .delete_bucket()
                    .bucket(&self.name)
                    .send()
                    .await
                    .map(drop)
                    .context("deleting the bucket");
            }
            self.delete(files).await?;
        }
        Ok(())
    }

    async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        let mut pages =
            self.client.list_objects_v2().bucket(&self.name).prefix(prefix).into_paginator().send();
        while let Some(page) =
            unless_gone(pages.try_next().await).context("listing files")?.flatten()
        {
            self.delete(page.contents().iter().map(|file| (file.key.clone(), None)).collect())
                .await?;
        }
        Ok(())
    }

    /// Takes up to 1,000 keys, each with or without a version.
    async fn delete(&self, files: Vec<(Option<String>, Option<String>)>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let files = files.into_iter().map(|(key, version)| {
            ObjectIdentifier::builder().set_key(key).set_version_id(version).build()
        });
        let batch = Delete::builder()
            .set_objects(Some(files.collect::<Result<_, _>>()?))
            .quiet(true)
            .build()?;
        let deleted =
            self.client.delete_objects().bucket(&self.name).delete(batch).send().boxed().await;
        // A batch can fail in part under a status of 200.
        let failed = deleted.context("deleting files")?.errors.unwrap_or_default();
        ensure!(
            failed.is_empty(),
            "{} files were not deleted: {:?}",
            failed.len(),
            failed[0].code()
        );
        Ok(())
    }
}

#[async_trait]
impl Files for Bucket {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.client
            .put_object()
            .bucket(&self.name)
            .key(key)
            .body(bytes.into())
            .send()
            .boxed()
            .await
            .map(drop)
            .context("writing a file")
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match self.client.get_object().bucket(&self.name).key(key).send().boxed().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_no_such_key()) => {
                Ok(None)
            }
            object => {
                Ok(Some(object.context("reading a file")?.body.collect().await?.into_bytes()))
            }
        }
    }

    async fn size(&self, key: &str) -> Result<Option<u64>> {
        match self.client.head_object().bucket(&self.name).key(key).send().boxed().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_not_found()) => {
                Ok(None)
            }
            object => Ok(Some(
                object.context("measuring a file")?.content_length.unwrap_or(0).try_into()?,
            )),
        }
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.delete_prefix(&format!("{folder}/")).await
    }

    async fn signed_url(&self, key: &str, download: &Download) -> Result<String> {
        let get = (self.client.get_object().bucket(&self.name).key(key))
            .response_content_type(&download.content_type)
            .response_content_disposition(&download.disposition)
            .response_cache_control("private, max-age=300");
        Ok(get
            .presigned(PresigningConfig::expires_in(URL_LIFETIME)?)
            .boxed()
            .await?
            .uri()
            .to_owned())
    }

    /// The SDK signs no forms, so this follows S3's POST policy by hand.
    async fn presigned_form(&self, key: &str, bytes: u64) -> Result<PresignedForm> {
        let credentials = self
            .config
            .credentials_provider()
            .context("there are no credentials")?
            .provide_credentials()
            .await?;
        let region = self.config.region().context("there is no region")?.as_ref();
        let now = SystemTime::now();
        let millis = now.duration_since(SystemTime::UNIX_EPOCH)?.as_millis() as u64;
        let scope = format!(
            "{}/{}/{region}/s3/aws4_request",
            credentials.access_key_id(),
            time::format(millis, "%Y%m%d")
        );
        let mut fields = BTreeMap::from([
            ("key", key.to_owned()),
            ("x-amz-algorithm", "AWS4-HMAC-SHA256".to_owned()),
            ("x-amz-credential", scope),
            ("x-amz-date", time::format(millis, "%Y%m%dT%H%M%SZ")),
        ]);
        fields.extend(
            credentials.session_token().map(|token| ("x-amz-security-token", token.to_owned())),
        );
        let mut conditions =
            vec![json!({"bucket": self.name}), json!(["content-length-range", 0, bytes])];
        conditions.extend(fields.iter().map(|(name, value)| json!({*name: value})));
        let policy = json!({"expiration": time::format(millis + 15 * MINUTE, "%Y-%m-%dT%H:%M:%SZ"), "conditions": conditions});
        let policy = STANDARD.encode(policy.to_string());
        let signing_key = generate_signing_key(credentials.secret_access_key(), now, region, "s3");
        fields.extend([
            ("x-amz-signature", calculate_signature(signing_key, policy.as_bytes())),
            ("policy", policy),
        ]);
        // The SDK knows the bucket's address in every partition, and a signed address starts with it.
        let object = self
            .client
            .get_object()
            .bucket(&self.name)
            .key(key)
            .presigned(PresigningConfig::expires_in(URL_LIFETIME)?)
            .boxed()
            .await?;
        let (url, _) = object.uri().split_once(key).context("a signed address lacks its key")?;
        Ok(PresignedForm {
            url: url.to_owned(),
            fields: fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        })
    }
}
