//! Reads a conversation's messages and files.

use std::collections::BTreeMap;

use consort_domain::error::Result;
use consort_knowledge::{Delivery, Downloads, RESPONSE_BYTES};
use consort_protocol::{Message, MessageList, Problem, WorkspaceFile};
use consort_store::{
    ChatKey, ConversationRow, Download, Paging, Step, Store, WorkspaceEntry, is_id,
};
use futures::TryStreamExt;
use futures::stream::BoxStream;

#[derive(Clone)]
pub struct Messages {
    pub store: Store,
    pub downloads: Downloads,
}

impl Messages {
    /// A page of the chosen branch. `backwards` pages from its end.
    pub async fn list(
        &self,
        chat: &ChatKey,
        paging: &Paging,
        backwards: bool,
    ) -> Result<MessageList> {
        let store = &self.store;
        if paging.cursor.as_deref().is_some_and(|cursor| !is_id(cursor)) {
            return Err(Problem::bad_cursor().into());
        }
        let conversation = store.conversation(chat).await?;
        if !backwards {
            let steps = store.messages_after(chat, &conversation.thread, paging.cursor.as_deref());
            let (messages, more) = page(store, steps, paging.limit).await?;
            return Ok(MessageList {
                next_cursor: messages.last().filter(|_| more).map(|last| last.id.clone()),
                messages,
            });
        }
        let steps = match &paging.cursor {
            Some(last) => store.messages_up_to(chat, &conversation.thread, last),
            None => store.latest_messages(chat, &conversation).await?,
        };
        let (mut messages, more) = page(store, steps, paging.limit).await?;
        messages.reverse();
        Ok(MessageList {
            next_cursor: messages
                .first()
                .filter(|_| more)
                .and_then(|first| first.parent_id.clone()),
            messages,
        })
    }

    /// The whole chosen branch.
    pub async fn all(&self, chat: &ChatKey) -> Result<(ConversationRow, Vec<Message>)> {
        let row = self.store.conversation(chat).await?;
        let reads = self
            .store
            .messages_after(chat, &row.thread, None)
            .map_ok(|step| self.store.message(step));
        let messages = reads.try_buffered(16).try_collect().await?;
        Ok((row, messages))
    }

    pub async fn get(&self, chat: &ChatKey, id: &str) -> Result<Message> {
        let thread = self.store.conversation(chat).await?.thread;
        let step = self.store.find_message(chat, &thread, id).await?;
        self.store.message(step.ok_or_else(|| Problem::not_found("message"))?).await
    }

    pub async fn files(&self, chat: &ChatKey) -> Result<Vec<WorkspaceFile>> {
        let files =
            self.workspace(chat).await?.into_iter().filter(|(_, entry)| entry.content.is_some());
        Ok(files.map(|(path, entry)| WorkspaceFile { path, size: entry.size }).collect())
    }

    pub async fn file(&self, chat: &ChatKey, path: &str) -> Result<Delivery> {
        let content = self.workspace(chat).await?.remove(path).and_then(|entry| entry.content);
        let content = content.ok_or_else(|| Problem::not_found("file"))?;
        let name = path.rsplit('/').next().unwrap_or_default();
        let download = Download::attachment(name, "application/octet-stream");
        self.downloads.redirect(&chat.workspace_file(&content), &download).await
    }

    async fn workspace(&self, chat: &ChatKey) -> Result<BTreeMap<String, WorkspaceEntry>> {
        Ok(tokio::try_join!(self.store.conversation(chat), self.store.workspace(chat))?.1)
    }
}

/// As many of `steps` as `limit` and one response allow, and whether any are left.
async fn page(
    store: &Store,
    mut steps: BoxStream<'_, Result<Step>>,
    limit: usize,
) -> Result<(Vec<Message>, bool)> {
    let (mut messages, mut bytes) = (Vec::new(), 0);
    while let Some(step) = steps.try_next().await? {
        if messages.len() == limit {
            return Ok((messages, true));
        }
        let message = store.message(step).await?;
        bytes += serde_json::to_vec(&message)?.len();
        if bytes > RESPONSE_BYTES && !messages.is_empty() {
            return Ok((messages, true));
        }
        messages.push(message);
    }
    Ok((messages, false))
}
