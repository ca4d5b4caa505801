//! Erases what a conversation no longer refers to, or all of it once the conversation is deleted.

use std::collections::HashSet;

use consort_domain::error::Result;
use futures::TryStreamExt;
use serde::Deserialize;

use crate::{ChatKey, Store, Write};

/// The attributes, of any item in a conversation's partition, that say what is in use.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    sk: String,
    run_id: Option<String>,
    #[serde(default)]
    earlier_runs: Vec<String>,
    #[serde(default)]
    attachments: Vec<String>,
}

impl Store {
    /// Leaves runs and images alone that are newer than the id `before`: their messages may not be
    /// stored yet. `deleted` names messages whose files must go.
    ///
    /// Files go before the items that lead to them, so an interrupted sweep can be run again.
    pub async fn sweep(&self, chat: &ChatKey, before: &str, deleted: &[String]) -> Result<()> {
        let conversation = self.find_conversation(chat).await?;
        let rows: Vec<Row> = self.table.partition(&chat.partition()).try_collect().await?;
        let thread = conversation.as_ref().map(|conversation| conversation.thread.as_str());
        let current = rows.iter().filter(|row| {
            row.sk.starts_with("MSG#") && thread.is_some_and(|thread| part(row) >= thread)
        });
        let used: HashSet<&str> = current
            .flat_map(|row| {
                row.attachments.iter().map(String::as_str).chain(
                    row.run_id
                        .iter()
                        .chain(&row.earlier_runs)
                        .filter_map(|id| id.rsplit('-').next()),
                )
            })
            .collect();
        let (mut folders, mut writes) = (HashSet::from([chat.download_folder()]), Vec::new());
        match thread {
            Some(thread) => {
                folders.extend(deleted.iter().map(|id| chat.message_folder(thread, id)))
            }
            None => folders.extend([chat.folder()]),
        }
        for row in &rows {
            let (kind, id) = (row.sk.split('#').next().unwrap_or_default(), part(row));
            let unused = id < before && !used.contains(id);
            match (kind, thread) {
                ("IMAGE", _) if unused || thread.is_none() => {
                    self.erase_attachment(&chat.owner, id).await?
                }
                (_, None) => {}
                ("MSG", Some(thread)) if id < thread => {
                    folders.extend([format!("{}/messages/{id}", chat.folder())])
                }
                ("OUTPUT" | "STEP", _) if unused => folders.extend([chat.run_folder(id)]),
                ("RUN" | "EVENT", _) if unused => {}
                _ => continue,
            }
            writes.push(Write::delete(chat.item(row.sk.clone())));
        }
        for folder in folders {
            self.files.delete_folder(&folder).await?;
        }
        self.table.apply_all(writes).await
    }
}

/// The thread, run or image that an item belongs to.
fn part(row: &Row) -> &str {
    row.sk.split('#').nth(1).unwrap_or_default()
}
