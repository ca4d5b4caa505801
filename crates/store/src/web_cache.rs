//! Each owner's recent web searches, so that asking again soon does not search and read again.

use consort_domain::error::Result;
use consort_domain::time::MINUTE;
use consort_protocol::{Millis, Source};
use serde::{Deserialize, Serialize};

use crate::{Key, Owner, Store, Write, digest};

const FRESH: Millis = 10 * MINUTE;

#[derive(Serialize, Deserialize)]
struct Row {
    json: String,
    until: Millis,
}

fn key(owner: &Owner, query: &str) -> Key {
    Key::new(owner.partition(), format!("WEB#{}", digest(query)))
}

impl Store {
    pub async fn cached_search(&self, owner: &Owner, query: &str) -> Result<Option<Vec<Source>>> {
        let row =
            self.table.get::<Row>(&key(owner, query)).await?.filter(|row| row.until > self.now());
        Ok(row.map(|row| serde_json::from_str(&row.json)).transpose()?)
    }

    pub async fn cache_search(
        &self,
        owner: &Owner,
        query: &str,
        passages: &[Source],
    ) -> Result<()> {
        let row = Row { json: serde_json::to_string(passages)?, until: self.now() + FRESH };
        self.table.apply(Write::put(key(owner, query), &row)?.expiring(row.until)).await
    }
}
