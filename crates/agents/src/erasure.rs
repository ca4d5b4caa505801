//! Deletes an account, and then everything of its user's, however often that is interrupted.

use anyhow::Result;
use consort_domain::time::MINUTE;
use consort_protocol::{AuditAction, Millis, Problem};
use consort_store::{Account, Caller, ChatKey, ChoreKind, DocumentKey, Owner, Standing, Written};
use futures::{FutureExt, TryStreamExt};

use crate::{Consort, Watched};

/// Work that was under way at the deletion may store something for this long.
const STRAGGLERS: Millis = 25 * MINUTE;
const AT_ONCE: usize = 8;

impl Consort {
    /// The user is shut out at once. What they held is erased in the background.
    pub async fn delete_account(&self, by: &Caller, owner: &Owner, trace_id: &str) -> Result<()> {
        self.bury_account(owner, Some(by), trace_id).await
    }

    /// `by` is whom the audit log names, if anyone asked for this.
    pub(crate) async fn bury_account(
        &self,
        owner: &Owner,
        by: Option<&Caller>,
        trace_id: &str,
    ) -> Result<()> {
        loop {
            let account = self.store.account(owner).await?;
            if account.is_admin_token() {
                return Err(
                    Problem::bad_request("The admin token's user cannot be deleted.").into()
                );
            }
            self.start_watching(Watched::Erasure(owner.clone()), trace_id).await?;
            let mut writes = account.bury()?;
            if let Some(by) = by {
                writes.push(
                    self.store
                        .put_audit(by.did(AuditAction::AccountDeleted, &owner.to_string()))?,
                );
            }
            if self.commit_with_chore(owner, writes, ChoreKind::EraseAccount, trace_id).await?
                == Written::Yes
            {
                return Ok(());
            }
        }
    }

    /// A conversation that is being answered is stopped, and left for the watchdog's next round.
    pub(crate) async fn erase_account(&self, owner: &Owner) -> Result<()> {
        let store = &self.store;
        if store
            .find_account(owner)
            .await?
            .is_none_or(|account| account.standing != Standing::Deleted)
        {
            return Ok(());
        }
        let conversations =
            store.every_conversation(owner).try_for_each_concurrent(AT_ONCE, |row| async move {
                let chat = ChatKey::new(owner, &row.id)?;
                match row.active_run {
                    Some(_) => self.cancel(&chat).await.map(drop),
                    None => store.erase_conversation(&chat).await,
                }
            });
        let documents =
            store.all_documents(owner, 200).try_for_each_concurrent(AT_ONCE, |row| async move {
                let key = DocumentKey::new(owner, &row.id)?;
                self.erase_document(&key, 0..row.passages, row.space).await?;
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
    pub(crate) async fn watch_erasure(
        &self,
        owner: &Owner,
        since: Millis,
        patient: bool,
        trace_id: &str,
    ) -> Result<bool> {
        let store = &self.store;
        let writes = match store.find_account(owner).await? {
            // The deletion was never stored, or an admin has given the id to a new user.
            Some(account) if account.standing != Standing::Deleted => return Ok(patient),
            _ if store.has_chores(owner).await? => return Ok(true),
            Some(_) => Vec::new(),
            None if store.holds_anything(owner).await? => {
                Account::grave(owner, store.now()).put()?
            }
            None => return Ok(store.now() < since + STRAGGLERS),
        };
        self.commit_with_chore(owner, writes, ChoreKind::EraseAccount, trace_id).await.map(|_| true)
    }
}
