//! The version of what is stored, which migrations advance.

use consort_domain::error::Result;
use serde::{Deserialize, Serialize};

use crate::{Key, Store, Write};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Format {
    /// The number of the last migration that finished.
    pub version: u32,
    /// How far the next one has come.
    pub cursor: Option<String>,
}

fn key() -> Key {
    Key::new("SYSTEM", "FORMAT")
}

impl Store {
    pub async fn format(&self) -> Result<Format> {
        Ok(self.table.get(&key()).await?.unwrap_or_default())
    }

    /// Never moves the version back, whoever else is migrating.
    pub async fn advance_format(&self, format: &Format) -> Result<()> {
        let write =
            Write::put(key(), format)?.when("attribute_not_exists(pk) OR #version <= :version");
        self.table.apply(write.number(":version", format.version)).await
    }
}
