//! Identifiers, secrets and digests.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use consort_domain::error::{Result, internal};

/// 32 hex digits that sort by the time they were made.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// Whether `id` is safe as part of a key or a path. Ids from clients are checked with this.
pub fn is_id(id: &str) -> bool {
    (1..=80).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// 256 random bits, after a prefix that tells people and secret scanners what they are.
pub fn new_secret(prefix: &str) -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| internal!("the system gave no random bytes"))?;
    Ok(format!("{prefix}{}", URL_SAFE_NO_PAD.encode(bytes)))
}

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}
