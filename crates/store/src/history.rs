//! What history search reads, and its record of what it has put in the search index.

use consort_domain::error::Result;
use consort_domain::text::fingerprint;
use consort_protocol::Millis;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{ChatKey, ConversationRow, DocumentKey, Key, MessageRow, Owner, Store, Write};

/// One state of a conversation, as a document of the search index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Indexed {
    /// See [`ConversationRow::edition`].
    pub edition: String,
    pub chat: String,
    pub passages: usize,
    /// A search can find all of it.
    pub ready: bool,
    pub at: Millis,
}

#[derive(Default, Deserialize)]
struct Counter {
    version: u64,
}

impl ConversationRow {
    /// A name that changes whenever the title or a message does.
    pub fn edition(&self) -> String {
        let state =
            format!("{:?}", (self.revision, self.updated_at, &self.active_run, &self.title));
        format!("{}.{:016x}", self.id, fingerprint(&state))
    }
}

impl Indexed {
    pub fn document(&self, owner: &Owner) -> DocumentKey {
        DocumentKey { owner: owner.history(), id: self.edition.clone() }
    }

    fn key(&self, owner: &Owner) -> Key {
        Key::new(partition(owner), &self.edition)
    }

    pub fn put(&self, owner: &Owner) -> Result<Write> {
        Write::put(self.key(owner), self)
    }

    pub fn delete(&self, owner: &Owner) -> Write {
        Write::delete(self.key(owner))
    }
}

fn partition(owner: &Owner) -> String {
    format!("HISTORY#{owner}")
}

fn titles_key(owner: &Owner) -> Key {
    Key::new(owner.partition(), "TITLES")
}

impl Store {
    /// The editions in the index of the conversation `chat`, or of all if that is empty.
    pub async fn indexed_history(&self, owner: &Owner, chat: &str) -> Result<Vec<Indexed>> {
        let query = if chat.is_empty() {
            Query::all(partition(owner))
        } else {
            Query::prefix(partition(owner), chat)
        };
        self.table.query(query).try_collect().await
    }

    /// A new title does not make a conversation recent, so it is counted.
    pub(crate) async fn count_title(&self, owner: &Owner) -> Result<()> {
        self.table
            .apply(Write::update(titles_key(owner), "ADD #version :one").number(":one", 1))
            .await
    }

    pub async fn titles_version(&self, owner: &Owner) -> Result<u64> {
        Ok(self.table.get::<Counter>(&titles_key(owner)).await?.unwrap_or_default().version)
    }

    /// Most recently used first.
    pub fn all_conversations(
        &self,
        owner: &Owner,
        page: usize,
    ) -> BoxStream<'_, Result<ConversationRow>> {
        self.table.query(Query::recent(owner.partition()).page_size(page))
    }

    pub async fn find_conversations(&self, chats: &[ChatKey]) -> Result<Vec<ConversationRow>> {
        self.table.get_all(&chats.iter().map(ChatKey::key).collect::<Vec<_>>()).await
    }

    /// Every variant, on every branch.
    pub fn all_messages(&self, chat: &ChatKey, thread: &str) -> BoxStream<'_, Result<MessageRow>> {
        self.table.query(Query::prefix(chat.partition(), &chat.message_key(thread, "").sk))
    }
}
