//! Hashes passwords, and checks them within the limits on failed logins.

use std::sync::Arc;
use std::time::Duration;

use argon2::{Algorithm, Argon2, Params, PasswordHasher, PasswordVerifier, Version};
use consort_domain::credentials::{Turn, normalised, too_many};
use consort_domain::error::{Result, internal};
use consort_store::{Login, Store, Tried, new_id};
use tokio::sync::Semaphore;

use crate::{Secret, Secrets};

/// Each hash takes a core and 19 MB.
static HASHING: Semaphore = Semaphore::const_new(4);
/// How long a try waits behind others, in twentieths of a second.
const WAITS: u32 = 200;

/// Mixed into every hash and kept outside the table, so a copy of the table gives away no password.
struct Pepper(String);

impl Pepper {
    async fn hash(&self, password: &str) -> Result<String> {
        self.with(password, |argon2, password| Ok(argon2.hash_password(password)?.to_string()))
            .await
    }

    /// Takes as long with no hash as with one, so the time does not tell which names exist.
    async fn matches(&self, password: &str, hash: Option<&str>) -> Result<bool> {
        let Some(hash) = hash.map(str::to_owned) else {
            return self.hash(password).await.map(|_| false);
        };
        self.with(password, move |argon2, password| {
            Ok(argon2.verify_password(password, hash.as_str()).is_ok())
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        password: &str,
        work: impl FnOnce(&Argon2, &[u8]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (pepper, password, turn) =
            (self.0.clone(), normalised(password), HASHING.acquire().await?);
        let hash = move || {
            let _turn = turn;
            let argon2 = Argon2::new_with_secret(
                pepper.as_bytes(),
                Algorithm::Argon2id,
                Version::V0x13,
                Params::DEFAULT,
            );
            work(
                &argon2.map_err(|error| internal!("the pepper cannot be used: {error}"))?,
                password.as_bytes(),
            )
        };
        tokio::task::spawn_blocking(hash).await?
    }
}

#[derive(Clone)]
pub struct Passwords {
    pub store: Store,
    pub secrets: Arc<dyn Secrets>,
}

impl Passwords {
    pub(crate) async fn hash(&self, password: &str) -> Result<String> {
        self.pepper().await?.hash(password).await
    }

    async fn pepper(&self) -> Result<Pepper> {
        self.secrets.required(Secret::Pepper).await.map(Pepper)
    }

    /// Whether `password` is the one behind `hash`. A wrong one counts against the address and the name.
    pub(crate) async fn try_password(
        &self,
        address: &str,
        login: &Login,
        password: &str,
        hash: Option<&str>,
    ) -> Result<bool> {
        let (store, id) = (&self.store, new_id());
        let (from, name) = (Tried::From(address), Tried::For(login));
        self.begin_try(from, &id).await?;
        if let Err(refusal) = self.begin_try(name, &id).await {
            store.change_tries(from, |tries| tries.end(&id, None)).await?;
            return Err(refusal);
        }
        let right = self.pepper().await?.matches(password, hash).await?;
        let failed_at = (!right).then(|| store.now());
        // An address is not forgiven, or a guesser could clear it by logging in to an account of their own.
        tokio::try_join!(
            store.change_tries(from, |tries| tries.end(&id, failed_at)),
            store.change_tries(name, |tries| {
                tries.end(&id, failed_at);
                right.then(|| tries.forgive())
            })
        )?;
        Ok(right)
    }

    async fn begin_try(&self, tried: Tried<'_>, id: &str) -> Result<()> {
        for _ in 0..WAITS {
            match self.store.change_tries(tried, |tries| tries.begin(id, self.store.now())).await? {
                Turn::Now => return Ok(()),
                Turn::Soon => tokio::time::sleep(Duration::from_millis(50)).await,
                Turn::Refused(problem) => return Err(problem.into()),
            }
        }
        Err(too_many(5).into())
    }
}
