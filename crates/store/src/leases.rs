//! The lease on a document's current step of ingestion.

use consort_domain::error::Result;
use consort_domain::time::DAY;
use consort_protocol::Millis;
use serde::{Deserialize, Serialize};

use crate::{DocumentKey, Key, Store, Write, Written};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepLease {
    /// Names the round, the step and its cursor, each of which has its own attempts.
    pub step: String,
    pub attempt: u32,
    pub leased_until: Millis,
    pub worker: String,
    pub error: Option<String>,
}

fn key(document: &DocumentKey) -> Key {
    Key::new(crate::documents::partition(&document.owner), format!("LEASE#{}", document.id))
}

impl Store {
    pub async fn step_lease(&self, document: &DocumentKey) -> Result<Option<StepLease>> {
        self.table.get(&key(document)).await
    }

    /// Stores `lease` if the worker `holder` has the stored one, or with no holder, if there is none.
    pub async fn put_step_lease(
        &self,
        document: &DocumentKey,
        lease: &StepLease,
        holder: Option<&str>,
    ) -> Result<Written> {
        // A write that the SDK sends again finds the lease already its own.
        let condition = if holder.is_some() {
            "#worker = :holder OR #worker = :worker"
        } else {
            "attribute_not_exists(pk) OR #worker = :worker"
        };
        let mut write = Write::put(key(document), lease)?
            .expiring(self.now() + DAY)
            .when(condition)
            .text(":worker", &lease.worker);
        if let Some(holder) = holder {
            write = write.text(":holder", holder);
        }
        self.commit(vec![write]).await
    }

    pub async fn delete_step_lease(&self, document: &DocumentKey) -> Result<()> {
        self.table.apply(Write::delete(key(document))).await
    }
}
