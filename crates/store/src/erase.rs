//! Erases what a deleted account leaves in the table and in files. Each step can be run again.

use consort_domain::error::Result;
use futures::{StreamExt, TryStreamExt, future};
use serde::de::DeserializeOwned;

use crate::table::Query;
use crate::{ChatKey, Key, Owner, Store, Write, accounts};

/// Each kind of partition that is an owner's alone, apart from conversations' and background jobs'.
const PARTITIONS: [&str; 5] = ["CALLS", "EMBEDDINGS", "MEMORIES", "LIBRARY", "USER"];

impl Store {
    /// The conversation's own item goes last, as nothing else leads to the rest.
    pub async fn erase_conversation(&self, chat: &ChatKey) -> Result<()> {
        for connection in self.connections(chat).await? {
            self.remove_connection(&connection).await?;
        }
        self.erase_partition(&chat.partition(), None).await?;
        self.table.apply(Write::delete(chat.key())).await
    }

    /// Call this once the owner's conversations and documents have gone. The account goes last.
    pub async fn erase_owner(&self, owner: &Owner) -> Result<()> {
        self.erase_tokens(owner).await?;
        self.erase_dead_letters(owner).await?;
        self.erase_invites(owner).await?;
        for folder in [owner.folder(), owner.all_scratch()] {
            self.files.delete_folder(&folder).await?;
        }
        let account = accounts::key(owner);
        for kind in PARTITIONS {
            self.erase_partition(&format!("{kind}#{owner}"), Some(&account)).await?;
        }
        self.memories.remove(owner);
        self.commit([account, accounts::listing(owner)].map(Write::delete).into()).await.map(drop)
    }

    /// Whether the table has anything of the owner's, background jobs aside.
    pub async fn holds_anything(&self, owner: &Owner) -> Result<bool> {
        let kinds = PARTITIONS.into_iter().chain(["HISTORY"]);
        let held =
            future::try_join_all(kinds.map(|kind| self.has_items(format!("{kind}#{owner}"))))
                .await?;
        Ok(held.contains(&true))
    }

    pub(crate) async fn has_items(&self, partition: String) -> Result<bool> {
        Ok(self.table.query::<Key>(Query::all(partition).page_size(1)).try_next().await?.is_some())
    }

    /// Deletes from a partition that all users share. `doomed` gives the sort key of a row to go.
    pub(crate) async fn erase_where<T: DeserializeOwned + Send + 'static>(
        &self,
        partition: &str,
        doomed: impl Fn(T) -> Option<String>,
    ) -> Result<()> {
        let rows: Vec<T> = self.table.partition(partition).try_collect().await?;
        let keys = rows.into_iter().filter_map(doomed).map(|sk| Key::new(partition, sk));
        self.table.apply_all(keys.map(Write::delete).collect()).await
    }

    async fn erase_partition(&self, partition: &str, but: Option<&Key>) -> Result<()> {
        let keys = self
            .table
            .partition::<Key>(partition)
            .try_filter(|key| future::ready(Some(key) != but));
        let mut batches = keys.map_ok(Write::delete).chunks(1_000);
        while let Some(batch) = batches.next().await {
            self.table.apply_all(batch.into_iter().collect::<Result<_>>()?).await?;
        }
        Ok(())
    }
}
