//! Moves a guest's conversations, documents and memories into the account that they sign in to.

use consort_domain::error::{Error, Result};
use consort_domain::memory::Changes;
use consort_identity::Accounts;
use consort_knowledge::{Documents, NewDocument};
use consort_protocol::UserKind;
use consort_runs::Runs;
use consort_store::{AccountStatus, ChatKey, DocumentKey, Owner, Store};
use futures::TryStreamExt;

/// Keeps a change within one transaction.
const MEMORIES_AT_ONCE: usize = 90;

#[derive(Clone)]
pub struct GuestMove {
    pub store: Store,
    pub runs: Runs,
    pub documents: Documents,
    pub accounts: Accounts,
}

impl GuestMove {
    /// It can be run again from any point. The guest's account goes last, with whatever is left of it.
    pub async fn perform(&self, guest: &Owner, to: &Owner, trace_id: &str) -> Result<()> {
        let store = &self.store;
        let exists = async |owner| {
            let account = store.find_account(owner).await?;
            Ok::<_, Error>(account.is_some_and(|account| account.status != AccountStatus::Deleted))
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
                    self.runs.cancel(&chat).await?;
                }
                store.move_conversation(&chat, to, &renamed).await?;
            }
            self.copy_memories(guest, to).await?;
        }
        self.accounts.tombstone_account(guest, None, trace_id).await
    }

    /// Gives each document's id with that of its copy. A copy needs a new id in the search index.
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
            renamed.push((row.id, self.documents.store_document(to, new, trace_id).await?.id));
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
