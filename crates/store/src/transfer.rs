//! Gives a conversation to another owner, with its branches, traces, images and workspace.

use consort_domain::error::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use crate::{ChatKey, ConversationRow, Owner, Store, Write};

const ITEMS_AT_ONCE: usize = 100;

impl Store {
    /// `renamed` has each document's id with the one that it has under its new owner.
    ///
    /// The conversation's own item is copied last and the original then erased, so this can be run again.
    pub async fn move_conversation(
        &self,
        from: &ChatKey,
        to: &Owner,
        renamed: &[(String, String)],
    ) -> Result<()> {
        let Some(row) = self.find_conversation(from).await? else { return Ok(()) };
        ensure!(row.active_run.is_none(), "the conversation is still being answered");
        let to = ChatKey::new(to, &from.id)?;
        if row.system_prompt.is_none() && self.find_conversation(&to).await?.is_none() {
            self.copy_contents(from, &to, renamed).await?;
            // The new revision keeps it apart from the original in the search index.
            let row = ConversationRow { revision: row.revision + 1, ..row };
            self.put_conversation(&to.owner, &row).await?;
        }
        // It is not recent, so history search would not notice it otherwise.
        self.count_title(&to.owner).await?;
        self.erase_conversation(from).await
    }

    async fn copy_contents(
        &self,
        from: &ChatKey,
        to: &ChatKey,
        renamed: &[(String, String)],
    ) -> Result<()> {
        let (old_folder, new_folder) = (from.folder(), to.folder());
        // Ids are random, so one stands nowhere but where it is meant.
        let translate = |json: String| {
            let json = json.replace(&old_folder, &new_folder);
            renamed.iter().fold(json, |json, (old, new)| json.replace(old, new))
        };
        let mut batches = self.table.partition::<Value>(&from.partition()).chunks(ITEMS_AT_ONCE);
        while let Some(items) = batches.next().await {
            let mut writes = Vec::new();
            for item in items {
                let item = item?;
                let sk = item["sk"].as_str().unwrap_or_default();
                if sk.starts_with("SOCKET#") {
                    continue;
                }
                if let Some(id) = sk.strip_prefix("IMAGE#") {
                    self.copy_image(&from.owner, &to.owner, id).await?;
                }
                if let Some(file) =
                    item["body"]["file"].as_str().or(item["output"]["file"].as_str())
                {
                    let json = String::from_utf8(self.read_file(file).await?.into())?;
                    self.files.put(&translate(file.to_owned()), translate(json).into()).await?;
                }
                let copy: Value = serde_json::from_str(&translate(item.to_string()))?;
                writes.push(Write::put(to.item(sk.to_owned()), &copy)?);
            }
            self.table.apply_all(writes).await?;
        }
        let contents = self.workspace(from).await?.into_values().filter_map(|entry| entry.content);
        let copy = async |content: String| {
            self.copy_file(&from.workspace_file(&content), &to.workspace_file(&content)).await
        };
        futures::stream::iter(contents).map(Ok).try_for_each_concurrent(8, copy).await
    }

    async fn copy_image(&self, from: &Owner, to: &Owner, id: &str) -> Result<()> {
        let Some(row) = self.find_attachment(from, id).await? else { return Ok(()) };
        self.copy_file(&from.original_image(id), &to.original_image(id)).await?;
        self.copy_file(&from.model_image(id), &to.model_image(id)).await?;
        self.put_attachment(to, &row).await
    }

    async fn copy_file(&self, from: &str, to: &str) -> Result<()> {
        self.files.put(to, self.read_file(from).await?).await
    }
}
