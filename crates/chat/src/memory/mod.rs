//! Changes to a user's memories, and the vectors that follow any change.

mod learn;
mod manage;

pub use manage::MemoryFilter;

use std::time::Duration;

use consort_domain::error::{Context, Result};
use consort_domain::memory::{Changes, Fact, QueryEmbedding, Vector};
use consort_domain::text::head;
use consort_jobs::Jobs;
use consort_models::{Meter, Models};
use consort_protocol::{Problem, UserKind};
use consort_store::{BackgroundKind, Caller, Owner, Store};

const EMBEDDED_AT_ONCE: usize = 32;
/// An answer waits no longer than this for its question's vector, and then recalls by words.
const TIMEOUT: Duration = Duration::from_secs(2);
const QUESTION_BYTES: usize = 2_000;
/// Below this, the embedding model's nearest memories are a matter of chance.
const LEAST_TRUST: f32 = 0.3;

#[derive(Clone)]
pub struct Memory {
    pub store: Store,
    pub jobs: Jobs,
    pub models: Models,
}

impl Memory {
    async fn change_memories<T: Send>(
        &self,
        caller: &Caller,
        trace_id: &str,
        mut change: impl FnMut(&mut Changes) -> Result<T, Problem> + Send,
    ) -> Result<T> {
        let (cap, space) = (self.store.config().await?.limits.max_memories, self.models.space());
        let lacking = |changes: &Changes| {
            space.as_ref().is_some_and(|space| changes.live().any(|fact| fact.lacks_vector(space)))
        };
        let changed = self.store.change_memories(&caller.owner, cap, None, |changes| {
            // A job goes on until none lacks a vector, so only the first to lack one needs to start it.
            let under_way = lacking(changes);
            let value = change(changes)?;
            Ok((value, !under_way && lacking(changes)))
        });
        let (value, embed) = changed.await?.context("a change was not made")?;
        if embed {
            let _ = self
                .jobs
                .commit_with_job(
                    &caller.owner,
                    Vec::new(),
                    BackgroundKind::EmbedMemories { kind: caller.kind },
                    trace_id,
                )
                .await?;
        }
        Ok(value)
    }

    pub async fn embed(&self, owner: &Owner, kind: UserKind, trace_id: &str) -> Result<()> {
        self.embed_memories(
            &Meter::for_user(&self.store, owner, kind, "background", trace_id).await?,
        )
        .await
    }

    async fn embed_memories(&self, meter: &Meter) -> Result<()> {
        let Some(space) = self.models.ready_space() else { return Ok(()) };
        let (owner, cap) = (&meter.spender.owner, meter.config.limits.max_memories);
        loop {
            let memories = self.store.memories(owner).await?;
            let lacking: Vec<&Fact> = memories
                .live()
                .into_iter()
                .filter(|fact| fact.lacks_vector(&space))
                .take(EMBEDDED_AT_ONCE)
                .collect();
            if lacking.is_empty() {
                return Ok(());
            }
            let texts: Vec<String> = lacking.iter().map(|fact| fact.memory.text.clone()).collect();
            let vectors = self.models.embed(meter, "memory", &texts).await?;
            let fill = |changes: &mut Changes| {
                lacking.iter().zip(&vectors).for_each(|(fact, values)| {
                    changes.embedded(&fact.memory, Vector::new(&space, values))
                });
                Ok(())
            };
            self.store.change_memories(owner, cap, None, fill).await?;
        }
    }

    /// What `text` means, if that can be had in time and compared with any of `facts`.
    pub async fn embed_query(
        &self,
        meter: &Meter,
        facts: &[&Fact],
        text: &str,
    ) -> Option<QueryEmbedding> {
        let space = self
            .models
            .ready_space()
            .filter(|space| facts.iter().any(|fact| !fact.lacks_vector(space)))?;
        let texts = [head(text, QUESTION_BYTES).to_owned()];
        let trust = Some(self.models.embedder()?.trust(&texts[0]))
            .filter(|trust| *trust >= LEAST_TRUST && !text.trim().is_empty())?;
        let vectors = tokio::time::timeout(TIMEOUT, self.models.embed(meter, "recall", &texts))
            .await
            .ok()?
            .ok()?;
        Some(QueryEmbedding { vector: Vector::new(&space, vectors.first()?), trust })
    }
}
