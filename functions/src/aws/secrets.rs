//! Secrets Manager.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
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

    pub async fn read(&self, arn: &str) -> Result<String> {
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
