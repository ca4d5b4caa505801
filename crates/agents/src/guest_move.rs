//! Moves a guest's conversations, documents and memories into the account that they sign in to.

use std::time::Duration;

use anyhow::Result;
use consort_domain::memory::Changes;
use consort_protocol::UserKind;
use consort_store::{ChatKey, ChoreKey, ChoreKind, DocumentKey, Owner, Standing, Write};
use futures::TryStreamExt;

use crate::documents::NewDocument;
use crate::{Consort, Job, Route, Watched};

/// Signing in waits this long, so that the page usually opens with everything there.
const WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);
/// Keeps a change within one transaction.
const MEMORIES_AT_ONCE: usize = 90;

impl Consort {
    /// The writes that end the guest's sessions and store the chore that moves their data.
    pub(crate) async fn prepare_move(
        &self,
        guest: &Owner,
        to: &Owner,
        trace_id: &str,
    ) -> Result<(ChoreKey, Vec<Write>)> {
        let chore = ChoreKey::fresh(to);
        let mut account = self.store.account(guest).await?;
        account.epoch += 1;
        let mut writes = account.put()?;
        writes.push(chore.put(ChoreKind::MoveGuest { guest: guest.clone() }, trace_id)?);
        self.start_watching(Watched::Chore(chore.clone()), trace_id).await?;
        Ok((chore, writes))
    }

    pub(crate) async fn await_move(&self, chore: ChoreKey, trace_id: &str) {
        self.send(
            Route::Background { dead: false },
            Job::Chore { key: chore.clone() },
            trace_id,
            0,
        )
        .await;
        let done = async {
            while let Ok(Some(_)) = self.store.chore(&chore).await {
                tokio::time::sleep(POLL).await;
            }
        };
        let _ = tokio::time::timeout(WAIT, done).await;
    }

    /// It can be run again from any point. The guest's account goes last, with whatever is left of it.
    pub(crate) async fn move_guest(&self, guest: &Owner, to: &Owner, trace_id: &str) -> Result<()> {
        let store = &self.store;
        let exists = async |owner| {
            let account = store.find_account(owner).await?;
            anyhow::Ok(account.is_some_and(|account| account.standing != Standing::Deleted))
        };
        if !exists(guest).await? {
            return Ok(());
        }
        if exists(to).await? {
            let renamed = self.copy_documents(guest, to, trace_id).await?;
            let mut conversations = store.every_conversation(guest);
            while let Some(row) = conversations.try_next().await? {
                let chat = ChatKey::new(guest, &row.id)?;
                if row.active_run.is_some() {
                    self.cancel(&chat).await?;
                }
                store.move_conversation(&chat, to, &renamed).await?;
            }
            self.copy_memories(guest, to).await?;
        }
        self.bury_account(guest, None, trace_id).await
    }

    /// Gives each document's id with that of its copy, which the search index needs to differ.
    async fn copy_documents(
        &self,
        guest: &Owner,
        to: &Owner,
        trace_id: &str,
    ) -> Result<Vec<(String, String)>> {
        let (mut rows, mut renamed) = (self.store.all_documents(guest, 200), Vec::new());
        while let Some(row) = rows.try_next().await? {
            let key = DocumentKey::new(guest, &row.id)?;
            // A revision may have replaced it since it was listed.
            let Some(bytes) = self.store.files.get(&key.original()).await? else { continue };
            let (filename, path) = (row.filename, row.path);
            let new =
                NewDocument { filename, path, bytes, replaced: None, user_kind: UserKind::User };
            renamed.push((row.id, self.store_document(to, new, trace_id).await?.id));
        }
        self.store.copy_successors(guest, to, &renamed).await?;
        Ok(renamed)
    }

    /// Standing instructions come too, where the account has none.
    async fn copy_memories(&self, guest: &Owner, to: &Owner) -> Result<()> {
        let store = &self.store;
        let (memories, theirs, own) =
            tokio::try_join!(store.memories(guest), store.profile(guest), store.profile(to))?;
        for facts in memories.live().chunks(MEMORIES_AT_ONCE) {
            let adopt = |changes: &mut Changes| {
                facts.iter().for_each(|fact| changes.adopt(fact));
                Ok(())
            };
            store.change_memories(to, u32::MAX, None, adopt).await?;
        }
        if own.instructions.is_empty() && !theirs.instructions.is_empty() {
            store.set_instructions(to, &theirs.instructions).await?;
        }
        Ok(())
    }
}
