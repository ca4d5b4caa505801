//! A user's memories. Each change raises one version, and marks its items with it, so a process that
//! holds the set reads only what has changed.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use consort_domain::error::{Result, bail};
use consort_domain::memory::{Changes, Fact, UNDO, Vector};
use consort_protocol::{Memory, Millis};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Key, Owner, Store, Write, Written, new_id};

const RACES: u64 = 60;

#[derive(Default)]
pub struct Memories {
    life: String,
    version: u64,
    /// Nothing is learned from the user's messages.
    pub paused: bool,
    /// When learning was last switched on.
    resumed_at: Millis,
    pub facts: BTreeMap<String, Arc<Fact>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    /// Tells this count from that of an erased user who had the same id.
    life: String,
    version: u64,
    paused: bool,
    resumed_at: Millis,
}

#[derive(Serialize, Deserialize)]
struct Row {
    memory: Memory,
    vector: Option<Vector>,
    /// The version at which it last changed, as the index sorts it.
    recent: String,
}

impl Memories {
    /// From when the user's messages are learned from, if they are.
    pub fn learning_since(&self) -> Option<Millis> {
        (!self.paused).then_some(self.resumed_at)
    }

    pub fn live(&self) -> Vec<&Fact> {
        self.facts.values().map(|fact| &**fact).filter(|fact| fact.is_live()).collect()
    }
}

fn key(owner: &Owner, sk: impl Into<String>) -> Key {
    Key::new(format!("MEMORIES#{owner}"), sk)
}

fn sortable(version: u64) -> String {
    format!("{version:015}")
}

impl Store {
    pub async fn memories(&self, owner: &Owner) -> Result<Arc<Memories>> {
        let held = self.memories.get(owner).unwrap_or_default();
        let head = key(owner, "VERSION");
        let Head { life, version, paused, resumed_at } =
            self.table.get(&head).await?.unwrap_or_default();
        let held = if held.life == life && held.version <= version { held } else { Arc::default() };
        if version == held.version {
            return Ok(held);
        }
        let query = Query::recent(head.pk);
        let query = if held.version == 0 { query } else { query.page_size(32) };
        let since = sortable(held.version);
        let mut rows =
            self.table.query::<Row>(query).try_take_while(|row| ready(Ok(row.recent > since)));
        let mut facts = held.facts.clone();
        while let Some(Row { memory, vector, .. }) = rows.try_next().await? {
            facts.insert(memory.id.clone(), Arc::new(Fact::new(memory, vector)));
        }
        facts.retain(|_, fact| fact.memory.deleted_at.is_none_or(|at| at + UNDO > self.now()));
        // An item that changed during the query may have jumped past it, and is read the next time.
        let memories = Arc::new(Memories { life, version, paused, resumed_at, facts });
        self.memories.insert(owner.clone(), memories.clone());
        Ok(memories)
    }

    /// Applies `change` to the latest memories, again if another writer came first. It may touch 95.
    ///
    /// With `heard`, the id of the message that it comes from, it is made only once, and `None` after that.
    pub async fn change_memories<T>(
        &self,
        owner: &Owner,
        cap: u32,
        heard: Option<&str>,
        mut change: impl FnMut(&mut Changes) -> Result<T> + Send,
    ) -> Result<Option<T>> {
        for race in 0..RACES {
            let read = self.memories(owner).await?;
            let mut changes = Changes::new(read.facts.clone(), cap, self.now())
                .learning_since(read.learning_since());
            let value = change(&mut changes)?;
            let ((facts, changed), version) = (changes.finish(), read.version + 1);
            let life = if read.life.is_empty() { new_id() } else { read.life.clone() };
            let mark = heard
                .map(|id| Write::put(key(owner, format!("HEARD#{id}")), &serde_json::json!({})))
                .transpose()?;
            let mut writes =
                Vec::from_iter(mark.map(|mark| mark.expiring(self.now() + UNDO).if_absent()));
            for Fact { memory, vector, .. } in changed.iter().map(|id| &*facts[id]) {
                let row = Row {
                    memory: memory.clone(),
                    vector: vector.clone(),
                    recent: sortable(version),
                };
                let put = Write::put(key(owner, format!("MEMORY#{}", memory.id)), &row)?;
                writes.push(match memory.deleted_at {
                    Some(at) => put.expiring(at + UNDO),
                    None => put,
                });
            }
            if !changed.is_empty() {
                let raise =
                    Write::update(key(owner, "VERSION"), "SET #version = :next, #life = :life")
                        .text(":life", &life)
                        .when("attribute_not_exists(#version) OR #version = :read");
                writes.push(raise.number(":next", version).number(":read", read.version));
            }
            if writes.is_empty() || self.commit(writes).await? == Written::Yes {
                if !changed.is_empty() {
                    self.memories.insert(
                        owner.clone(),
                        Arc::new(Memories { life, version, facts, ..*read }),
                    );
                }
                return Ok(Some(value));
            }
            if let Some(id) = heard
                && self.has_heard(owner, id).await?
            {
                return Ok(None);
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..=20 * (race + 1)))).await;
        }
        bail!("the memories kept changing")
    }

    pub async fn has_heard(&self, owner: &Owner, message: &str) -> Result<bool> {
        Ok(self.table.get::<Head>(&key(owner, format!("HEARD#{message}"))).await?.is_some())
    }

    pub async fn pause_memory(&self, owner: &Owner, paused: bool) -> Result<()> {
        let write = Write::update(
key(owner, "VERSION"),
"SET #paused = :paused, #resumedAt = :now, #life = if_not_exists(#life, :life) ADD #version :one",
)
.when(if paused { "attribute_not_exists(#paused) OR #paused <> :paused" } else { "attribute_exists(#paused) AND #paused <> :paused" })
.text(":life", new_id());
        self.table
            .apply(write.any(":paused", &paused)?.number(":now", self.now()).number(":one", 1))
            .await
    }
}
