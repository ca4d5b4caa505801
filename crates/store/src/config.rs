//! The runtime configuration. It is read for each request and job, so a change is in force at once.

use consort_domain::error::Result;
use consort_protocol::{Config, Problem};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Key, Store, Write, Written};

/// Every job reads this item, so it is kept small.
const CONFIG_BYTES: usize = 64_000;

/// Only what the admin has set is stored, so the rest follows each release's defaults.
#[derive(Default, Serialize, Deserialize)]
struct Row {
    json: Option<String>,
    version: u64,
}

fn key() -> Key {
    Key::new("CONFIG", "CONFIG")
}

impl Store {
    pub async fn config(&self) -> Result<Config> {
        let row: Row = self.table.get(&key()).await?.unwrap_or_default();
        Ok(serde_json::from_str(row.json.as_deref().unwrap_or("{}"))?)
    }

    /// Applies a JSON merge patch, in which `null` restores a default, if `check` accepts the result.
    pub async fn patch_config(
        &self,
        patch: &Value,
        check: impl Fn(&Config) -> Result<(), Problem>,
    ) -> Result<Config> {
        loop {
            let row: Row = self.table.get(&key()).await?.unwrap_or_default();
            let mut set: Value = serde_json::from_str(row.json.as_deref().unwrap_or("{}"))?;
            json_patch::merge(&mut set, patch);
            let config = Config::deserialize(&set).map_err(|error| {
                Problem::bad_request(format!("The configuration is not valid: {error}."))
            })?;
            check(&config)?;
            // A price that is stored without its `output` reads as free, so no new one may lack it.
            let mut patched =
                patch["prices"].as_object().into_iter().flat_map(|prices| prices.keys());
            let lacks_output = |name: &&String| {
                config.prices.contains_key(*name) && set["prices"][name]["output"].is_null()
            };
            if let Some(name) = patched.find(lacks_output) {
                let problem = Problem::bad_request(format!("The price of {name} has no output."));
                return Err(problem
                    .fix("Give both input and output. An embedding model's output is 0.")
                    .into());
            }
            let json = set.to_string();
            if json.len() > CONFIG_BYTES {
                return Err(Problem::bad_request("The configuration is larger than 64 KB.").into());
            }
            let write = Write::put(key(), &Row { json: Some(json), version: row.version + 1 })?
                .when("attribute_not_exists(pk) OR #version = :read")
                .number(":read", row.version);
            if self.commit(vec![write]).await? == Written::Yes {
                return Ok(config);
            }
        }
    }
}
