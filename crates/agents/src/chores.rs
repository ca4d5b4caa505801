//! Runs background chores, each under a lease and at least once.

use std::time::Duration;

use anyhow::Result;
use consort_domain::run::{LEASE, MAX_ATTEMPTS};
use consort_domain::time::SECOND;
use consort_models::metrics::Metric;
use consort_protocol::{Changed, DeadLetter, Problem};
use consort_store::{Chore, ChoreKey, ChoreKind, Owner, Write, Written, new_id};

use crate::{Consort, Job, Route, Watched};

/// What was deleted must go, so erasing is tried for about half an hour.
const ERASE_ATTEMPTS: u32 = 12;

fn is_exhausted(chore: &Chore) -> bool {
    chore.attempt
        >= if matches!(chore.kind, ChoreKind::Afterwards { .. }) {
            MAX_ATTEMPTS
        } else {
            ERASE_ATTEMPTS
        }
}

impl Consort {
    /// Commits `writes` together with the chore that they call for.
    pub(crate) async fn commit_with_chore(
        &self,
        owner: &Owner,
        mut writes: Vec<Write>,
        kind: ChoreKind,
        trace_id: &str,
    ) -> Result<Written> {
        let key = ChoreKey::fresh(owner);
        writes.push(key.put(kind, trace_id)?);
        self.start_chore(key, writes, trace_id).await
    }

    /// Commits `writes`, of which one stores the chore `key`.
    pub(crate) async fn start_chore(
        &self,
        key: ChoreKey,
        writes: Vec<Write>,
        trace_id: &str,
    ) -> Result<Written> {
        self.start_watching(Watched::Chore(key.clone()), trace_id).await?;
        let written = self.store.commit(writes).await?;
        if written == Written::Yes {
            self.send(Route::Background { dead: false }, Job::Chore { key }, trace_id, 0).await;
        }
        Ok(written)
    }

    pub(crate) async fn do_chore(&self, key: &ChoreKey) -> Result<()> {
        let free = |chore: &Chore| chore.leased_until <= self.store.now() && !is_exhausted(chore);
        let Some(chore) = self.store.chore(key).await?.filter(free) else { return Ok(()) };
        let chore = Chore { attempt: chore.attempt + 1, worker: Some(new_id()), ..chore };
        let hold = async |lease, error| {
            self.store
                .hold_chore(
                    key,
                    &Chore { leased_until: self.store.now() + lease, error, ..chore.clone() },
                )
                .await
        };
        if hold(LEASE, None).await? == Written::Refused {
            return Ok(());
        }
        let keep_lease = async {
            loop {
                tokio::time::sleep(Duration::from_millis(LEASE / 3)).await;
                if matches!(hold(LEASE, None).await, Ok(Written::Refused)) {
                    return;
                }
            }
        };
        let done = tokio::select! {
            biased;
            done = self.perform(key, &chore) => done,
            () = keep_lease => return Ok(()),
        };
        if let Err(error) = done {
            tracing::warn!(error = format!("{error:#}"), attempt = chore.attempt, "a chore failed");
            if !error.is::<Problem>() {
                // The watchdog sends it again once this has passed.
                return hold(SECOND << chore.attempt.min(9), Some(format!("{error:#}")))
                    .await
                    .map(drop);
            }
        }
        self.store.table.apply(key.delete()).await?;
        if chore.kind.erases() {
            self.store.erased.notify_one();
        }
        Ok(())
    }

    async fn perform(&self, key: &ChoreKey, chore: &Chore) -> Result<()> {
        match &chore.kind {
            ChoreKind::Afterwards { run } => self.afterwards(run).await,
            ChoreKind::Sweep { chat, deleted } => {
                // The sweep erases the list of its sockets, so they are told first.
                if self.store.find_conversation(chat).await?.is_none() {
                    self.announce(chat, Changed::Deleted).await;
                }
                self.store.sweep(chat, &key.id, deleted).await?;
                self.library.history.unindex_outdated(&chat.owner, &chat.id).await
            }
            ChoreKind::EraseAccount => self.erase_account(&key.owner).await,
            ChoreKind::MoveGuest { guest } => {
                self.move_guest(guest, &key.owner, &chore.trace_id).await
            }
            ChoreKind::IndexHistory => self.library.history.index(&key.owner).await,
            ChoreKind::EmbedMemories { kind } => {
                self.embed_memories(
                    &self.meter_for(&key.owner, *kind, "background", &chore.trace_id).await?,
                )
                .await
            }
            ChoreKind::Reindex { owner } => {
                self.reindex_library(owner, &key.id).await?;
                // A later attempt carries on with what the first one marked.
                self.library.history.reindex(owner, chore.attempt == 1).await
            }
            ChoreKind::EraseDocument { document, passages, space } => {
                self.erase_document(document, 0..*passages, space.clone()).await
            }
        }
    }

    /// Sends a chore that nobody holds. Says whether it is still to be done.
    pub(crate) async fn watch_chore(&self, key: &ChoreKey) -> Result<bool> {
        let Some(chore) = self.store.chore(key).await? else { return Ok(false) };
        if chore.leased_until <= self.store.now() {
            self.send(
                Route::Background { dead: is_exhausted(&chore) },
                Job::Chore { key: key.clone() },
                &chore.trace_id,
                0,
            )
            .await;
        }
        Ok(true)
    }

    pub(crate) async fn bury_chore(&self, key: &ChoreKey) -> Result<()> {
        let over = |chore: &Chore| is_exhausted(chore) && chore.leased_until <= self.store.now();
        let Some(chore) = self.store.chore(key).await?.filter(over) else { return Ok(()) };
        let letter = DeadLetter {
            id: new_id(),
            queue: "background".to_owned(),
            user_id: key.owner.to_string(),
            run_id: if let ChoreKind::Afterwards { run } = &chore.kind {
                Some(run.id.clone())
            } else {
                None
            },
            task_id: None,
            trace_id: chore.trace_id,
            attempts: chore.attempt,
            error: chore.error.unwrap_or_else(|| "Its worker stopped unexpectedly.".to_owned()),
            created_at: self.store.now(),
        };
        Metric::DeadLetter.emit();
        self.store
            .commit(vec![key.delete().if_present(), self.store.put_dead_letter(&letter)?])
            .await
            .map(drop)
    }
}
