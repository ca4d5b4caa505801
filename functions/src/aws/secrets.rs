//! Secrets Manager.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use consort_domain::error::{Context, Result};
use consort_identity::Secret;
use tokio::sync::Mutex;

use super::{Lazy, lazy};

/// A secret that was changed is in force within this.
const FRESH: Duration = Duration::from_secs(60);

pub struct Secrets {
    client: Lazy<Client>,
    read: Mutex<HashMap<String, (SystemTime, String)>>,
}

impl Secrets {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: lazy(config, 5, Client::new), read: Mutex::default() }
    }

    pub async fn fetch(&self, arn: &str) -> Result<String> {
        let mut read = self.read.lock().await;
        if let Some((_, value)) =
            read.get(arn).filter(|(at, _)| at.elapsed().is_ok_and(|age| age < FRESH))
        {
            return Ok(value.clone());
        }
        let secret = Box::pin(self.client.get_secret_value().secret_id(arn).send())
            .await
            .context("reading a secret")?;
        let value = secret.secret_string.context("a secret is not text")?;
        read.insert(arn.to_owned(), (SystemTime::now(), value.clone()));
        Ok(value)
    }
}

#[async_trait]
impl consort_identity::Secrets for Secrets {
    async fn read(&self, secret: Secret) -> Result<Option<String>> {
        let arn = consort_io::variable(match secret {
            Secret::AdminToken => "CONSORT_ADMIN_SECRET",
            Secret::Pepper => "CONSORT_PEPPER_SECRET",
            Secret::OidcClient => "CONSORT_OIDC_SECRET",
        });
        match arn {
            Some(arn) => self.fetch(&arn).await.map(Some),
            None => Ok(None),
        }
    }
}
