//! What users do with their own memories.

use std::cmp::Reverse;

use consort_domain::error::Result;
use consort_domain::limits::check_query;
use consort_domain::memory::{Changes, Fact, Origin, matching, most_valuable};
use consort_protocol::{MemoryChange, MemoryIds, MemoryList, MemoryOrder, MemoryStatus, Problem};
use consort_store::{Caller, Owner, Paging, new_id};

use crate::Memory;

#[derive(Default)]
pub struct MemoryFilter {
    pub query: Option<String>,
    pub sort: Option<MemoryOrder>,
    /// Without it, those that are active or stale.
    pub status: Option<MemoryStatus>,
}

const IDS: usize = 5_000;
/// Each that is restored may push another out, and all must fit one transaction.
const IDS_AT_ONCE: usize = 45;

impl Memory {
    pub async fn list(
        &self,
        owner: &Owner,
        filter: MemoryFilter,
        paging: Paging,
    ) -> Result<MemoryList> {
        let (memories, now) = (self.store.memories(owner).await?, self.store.now());
        let wanted = |fact: &&Fact| {
            filter.status.map_or(fact.is_live(), |status| fact.status(now) == status)
        };
        let mut facts: Vec<&Fact> =
            memories.facts.values().rev().map(|fact| &**fact).filter(wanted).collect();
        if let Some(query) = filter.query.filter(|query| !query.trim().is_empty()) {
            check_query(&query)?;
            facts = matching(&facts, &query, None, now);
        }
        match filter.sort {
            None => {}
            Some(MemoryOrder::Newest) => facts.sort_by_key(|fact| Reverse(&fact.memory.id)),
            Some(MemoryOrder::Oldest) => facts.sort_by_key(|fact| &fact.memory.id),
            Some(MemoryOrder::Used) => facts.sort_by_key(|fact| Reverse(fact.memory.last_used_at)),
            Some(MemoryOrder::Value) => facts = most_valuable(&facts, now),
        }
        let start = paging.cursor.map_or(Ok(0), |cursor| cursor.parse::<u32>());
        let start = start.map_err(|_| Problem::bad_cursor())? as usize;
        let end = start + paging.limit;
        Ok(MemoryList {
            memories: facts.iter().take(end).skip(start).map(|fact| fact.describe(now)).collect(),
            next_cursor: (end < facts.len()).then(|| end.to_string()),
            auto_memory_enabled: !memories.paused,
        })
    }

    pub async fn add(
        &self,
        caller: &Caller,
        new: &MemoryChange,
        trace_id: &str,
    ) -> Result<consort_protocol::Memory> {
        let origin = Origin { conversation_id: None, at: self.store.now() };
        let add = |changes: &mut Changes| {
            let added =
                changes.add_manual(&new_id(), new.text.as_deref().unwrap_or_default(), &origin)?;
            changes.edit(&added.id, &MemoryChange { text: None, favorite: new.favorite })
        };
        self.change_memories(caller, trace_id, add).await
    }

    pub async fn edit(
        &self,
        caller: &Caller,
        id: &str,
        change: &MemoryChange,
        trace_id: &str,
    ) -> Result<consort_protocol::Memory> {
        self.change_memories(caller, trace_id, |changes| changes.edit(id, change)).await
    }

    /// Gives the ids of those that there were.
    pub async fn delete(
        &self,
        caller: &Caller,
        ids: &[String],
        trace_id: &str,
    ) -> Result<MemoryIds> {
        self.each(caller, trace_id, ids, |changes, id| Ok(changes.delete(id))).await
    }

    pub async fn restore(
        &self,
        caller: &Caller,
        ids: &[String],
        trace_id: &str,
    ) -> Result<MemoryIds> {
        self.each(caller, trace_id, ids, Changes::restore).await
    }

    pub async fn set_learning(&self, owner: &Owner, on: bool) -> Result<()> {
        self.store.pause_memory(owner, !on).await
    }

    async fn each(
        &self,
        caller: &Caller,
        trace_id: &str,
        ids: &[String],
        change: fn(&mut Changes, &str) -> Result<bool, Problem>,
    ) -> Result<MemoryIds> {
        if ids.len() > IDS {
            return Err(Problem::bad_request(format!("A request takes at most {IDS} ids.")).into());
        }
        let mut done = Vec::new();
        for some in ids.chunks(IDS_AT_ONCE) {
            let all =
                |changes: &mut Changes| {
                    some.iter()
                        .map(|id| Ok(change(changes, id)?.then(|| id.clone())))
                        .collect::<Result<Vec<_>, Problem>>()
                };
            done.extend(self.change_memories(caller, trace_id, all).await?.into_iter().flatten());
        }
        Ok(MemoryIds { ids: done })
    }
}
