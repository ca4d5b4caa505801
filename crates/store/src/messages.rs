//! One message. Its id starts with its depth in the conversation, so variants sort side by side.

use consort_domain::error::Result;
use consort_protocol::{Message, MessageStatus, Millis, Problem, Source, Speaker};
use serde::{Deserialize, Serialize};

use crate::files::InlineOrFile;
use crate::{ChatKey, ConversationRow, Key, Step, Store, Write, is_id, new_id};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageRow {
    pub id: String,
    pub parent: Option<String>,
    pub role: Speaker,
    pub status: MessageStatus,
    pub run_id: Option<String>,
    /// The runs that wrote the earlier parts of an answer that was continued.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_runs: Vec<String>,
    pub attachments: Vec<String>,
    pub created_at: Millis,
    /// The revision at which this variant was last chosen. The highest among variants is shown.
    pub chosen: u64,
    /// An estimate, so that context is chosen without opening files.
    pub tokens: u64,
    /// Absent once the message is deleted. The row then only holds its children's place.
    body: Option<InlineOrFile>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report_url: Option<String>,
    /// A line on each tool call that went into the answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_log: Vec<String>,
}

/// A new id for a message that follows `parent`.
pub fn message_id(parent: Option<&str>) -> String {
    format!("{:06}-{}", parent.map_or(0, |parent| depth(parent) + 1), new_id())
}

pub fn depth(id: &str) -> u32 {
    id.split('-').next().and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

impl MessageRow {
    pub fn new(
        id: String,
        parent: Option<String>,
        role: Speaker,
        chosen: u64,
        now: Millis,
    ) -> Self {
        let status = MessageStatus::Complete;
        Self {
            id,
            parent,
            role,
            status,
            run_id: None,
            earlier_runs: Vec::new(),
            attachments: Vec::new(),
            created_at: now,
            chosen,
            tokens: 0,
            body: None,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.body.is_none()
    }

    /// The row with nothing left of what was said.
    pub fn emptied(&self) -> Self {
        Self::new(self.id.clone(), self.parent.clone(), self.role, self.chosen, self.created_at)
    }
}

impl ChatKey {
    pub(crate) fn message_key(&self, thread: &str, id: &str) -> Key {
        self.item(format!("MSG#{thread}#{id}"))
    }

    pub(crate) fn message_folder(&self, thread: &str, id: &str) -> String {
        format!("{}/messages/{thread}/{id}", self.folder())
    }

    pub fn put_row(&self, thread: &str, row: &MessageRow) -> Result<Write> {
        Write::put(self.message_key(thread, &row.id), row)
    }

    pub fn remove_row(&self, thread: &str, id: &str) -> Write {
        Write::delete(self.message_key(thread, id))
    }

    pub fn choose_row(&self, thread: &str, id: &str, revision: u64) -> Write {
        Write::update(self.message_key(thread, id), "SET #chosen = :revision")
            .number(":revision", revision)
            .if_present()
    }
}

impl Store {
    /// The write that stores `row` with `body`. A large body is put in a file first.
    pub async fn put_message(
        &self,
        chat: &ChatKey,
        thread: &str,
        mut row: MessageRow,
        body: &Body,
    ) -> Result<Write> {
        row.tokens = consort_domain::text::tokens(&body.content);
        row.body = Some(self.hold(&chat.message_folder(thread, &row.id), body).await?);
        chat.put_row(thread, &row)
    }

    /// Also finds a deleted message that still holds a place.
    pub async fn find_message_row(
        &self,
        chat: &ChatKey,
        thread: &str,
        id: &str,
    ) -> Result<Option<MessageRow>> {
        if is_id(id) { self.table.get(&chat.message_key(thread, id)).await } else { Ok(None) }
    }

    pub async fn message_row(&self, chat: &ChatKey, thread: &str, id: &str) -> Result<MessageRow> {
        Ok(self
            .find_message_row(chat, thread, id)
            .await?
            .ok_or_else(|| Problem::not_found("message"))?)
    }

    pub async fn live_message_row(
        &self,
        chat: &ChatKey,
        conversation: &ConversationRow,
        id: &str,
    ) -> Result<MessageRow> {
        let row = self.message_row(chat, &conversation.thread, id).await?;
        if row.is_deleted() { Err(Problem::not_found("message").into()) } else { Ok(row) }
    }

    pub async fn body(&self, row: &MessageRow) -> Result<Body> {
        let Some(held) = &row.body else { return Ok(Body::default()) };
        let mut body: Body = self.held(held).await?;
        consort_domain::citations::locate(&body.content, &mut body.sources);
        Ok(body)
    }

    pub async fn message(&self, step: Step) -> Result<Message> {
        let Body { content, sources, notices, error, report_url, .. } =
            self.body(&step.row).await?;
        let MessageRow {
            id,
            parent,
            role,
            status,
            run_id,
            earlier_runs,
            attachments,
            created_at,
            ..
        } = step.row;
        let variants = step.variants;
        Ok(Message {
            id,
            role,
            content,
            sources,
            status,
            run_id,
            earlier_run_ids: earlier_runs,
            notices,
            parent_id: parent,
            variants,
            attachments,
            error,
            report_url,
            created_at,
        })
    }
}
