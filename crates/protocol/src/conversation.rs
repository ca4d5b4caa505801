//! Conversations, their messages, and the runs that wrote them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Problem, ServerEvent, Source, Subtask, TaskStatus, Usage};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: String,
    pub title: String,
    pub created_at: Millis,
    pub updated_at: Millis,
    /// The socket's path on the site's own origin.
    pub agent_path: String,
    /// The socket's absolute address. It may already have a query.
    pub ws_url: String,
    /// The model chosen for this conversation, if any.
    pub model: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ConversationResponse {
    pub conversation: Conversation,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversationList {
    pub conversations: Vec<Conversation>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ConversationFields {
    pub title: Option<String>,
    /// As the `configure` frame sets it. An empty one returns to the default.
    pub model: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InConversation {
    pub conversation_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageStatus {
    #[default]
    Complete,
    /// Some of the work failed, and the answer says which.
    Partial,
    Cancelled,
    /// Cut at the output limit.
    Length,
    /// The run ended in `error`.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    pub role: Speaker,
    pub content: String,
    pub sources: Vec<Source>,
    pub status: MessageStatus,
    pub run_id: Option<String>,
    /// The runs that wrote the earlier parts of an answer that was continued, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_run_ids: Vec<String>,
    /// What the answer had to do without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    pub parent_id: Option<String>,
    /// The ids that can stand in this place, this one included, oldest first.
    pub variants: Vec<String>,
    pub attachments: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report_url: Option<String>,
    pub created_at: Millis,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessageList {
    pub messages: Vec<Message>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MessageResponse {
    pub message: Message,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    pub conversation_id: Option<String>,
    pub messages: Vec<ImportedMessage>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportedMessage {
    pub role: Speaker,
    pub content: String,
    #[serde(default)]
    pub sources: Vec<Source>,
    #[serde(default)]
    pub status: MessageStatus,
    #[serde(default)]
    pub notices: Vec<String>,
    #[serde(default)]
    pub attachments: Vec<String>,
    pub created_at: Option<Millis>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub imported: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    #[default]
    Markdown,
    Txt,
    Html,
    Json,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub run_id: String,
    #[serde(flatten)]
    pub subtask: Subtask,
    pub status: TaskStatus,
    pub attempt: u32,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskList {
    pub tasks: Vec<Task>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunTrace {
    pub id: String,
    pub conversation_id: String,
    pub trace_id: String,
    /// Absent while the run is in progress.
    pub status: Option<MessageStatus>,
    pub usage: Usage,
    pub created_at: Millis,
    /// Every event but the tokens.
    pub events: Vec<ServerEvent>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunResponse {
    pub run: RunTrace,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkspaceFile {
    pub path: String,
    pub size: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceFiles {
    pub files: Vec<WorkspaceFile>,
    pub next_cursor: Option<String>,
}
