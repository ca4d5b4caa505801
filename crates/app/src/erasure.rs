//! Erases everything of a deleted account's, however often that is interrupted.

use std::sync::Arc;

use consort_domain::error::Result;
use consort_domain::time::MINUTE;
use consort_jobs::Jobs;
use consort_knowledge::Documents;
use consort_protocol::Millis;
use consort_runs::Runs;
use consort_search::Library;
use consort_store::{Account, AccountStatus, BackgroundKind, ChatKey, DocumentKey, Owner, Store};
use futures::{FutureExt, TryStreamExt};

/// Work that was under way at the deletion may store something for this long.
const STRAGGLERS: Millis = 25 * MINUTE;
const AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Erasure {
    pub store: Store,
    pub jobs: Jobs,
    pub runs: Runs,
    pub library: Arc<Library>,
    pub documents: Documents,
}

impl Erasure {
    /// A conversation that is being answered is stopped, and left for the watchdog's next round.
    pub async fn erase(&self, owner: &Owner) -> Result<()> {
        let store = &self.store;
        if store
            .find_account(owner)
            .await?
            .is_none_or(|account| account.status != AccountStatus::Deleted)
        {
            return Ok(());
        }
        let conversations =
            store.every_conversation(owner).try_for_each_concurrent(AT_ONCE, |row| async move {
                let chat = ChatKey::new(owner, &row.id)?;
                match row.active_run {
                    Some(_) => self.runs.cancel(&chat).await.map(drop),
                    None => store.erase_conversation(&chat).await,
                }
            });
        let documents =
            store.all_documents(owner, 200).try_for_each_concurrent(AT_ONCE, |row| async move {
                let key = DocumentKey::new(owner, &row.id)?;
                self.documents.erase_document(&key, 0..row.passages, row.space).await?;
                store.table.apply(key.erase()).await
            });
        tokio::try_join!(conversations.boxed(), documents.boxed())?;
        self.library.history.unindex_outdated(owner, "").await?;
        if store.every_conversation(owner).try_next().await?.is_some() {
            return Ok(());
        }
        store.erase_owner(owner).await
    }

    /// Erases again whatever is left or has come since. Says whether to go on watching.
    pub async fn watch(
        &self,
        owner: &Owner,
        since: Millis,
        may_appear: bool,
        trace_id: &str,
    ) -> Result<bool> {
        let store = &self.store;
        let writes = match store.find_account(owner).await? {
            // The deletion was never stored, or an admin has given the id to a new user.
            Some(account) if account.status != AccountStatus::Deleted => return Ok(may_appear),
            _ if store.has_background_jobs(owner).await? => return Ok(true),
            Some(_) => Vec::new(),
            None if store.holds_anything(owner).await? => {
                Account::tombstone(owner, store.now()).put()?
            }
            None => return Ok(store.now() < since + STRAGGLERS),
        };
        self.jobs
            .commit_with_job(owner, writes, BackgroundKind::EraseAccount, trace_id)
            .await
            .map(|_| true)
    }
}
