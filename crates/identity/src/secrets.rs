//! What a host keeps outside the table.

use async_trait::async_trait;
use consort_domain::error::{Context, Result};

#[derive(Clone, Copy, Debug)]
pub enum Secret {
    AdminToken,
    Pepper,
    /// The client secret at the single sign-on provider, if it gave one.
    OidcClient,
}

/// A host's secrets, each fetched when it is needed.
#[async_trait]
pub trait Secrets: Send + Sync {
    async fn read(&self, secret: Secret) -> Result<Option<String>>;

    async fn required(&self, secret: Secret) -> Result<String> {
        self.read(secret).await?.with_context(|| format!("the host has no {secret:?}"))
    }
}
