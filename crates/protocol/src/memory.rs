//! What Consort remembers of a user, and search over what they have said.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Source};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub id: String,
    pub text: String,
    pub source: MemorySource,
    /// Where it was said.
    pub conversation_id: Option<String>,
    pub confidence: f32,
    pub status: MemoryStatus,
    pub favorite: bool,
    pub use_count: u32,
    pub last_used_at: Option<Millis>,
    pub created_at: Millis,
    /// When the user last said or edited it.
    pub updated_at: Millis,
    pub replaced_by: Option<String>,
    pub deleted_at: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemorySource {
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryStatus {
    Active,
    /// Unused for 120 days. It can still be recalled, which revives it.
    Stale,
    /// A later fact contradicts it. It is history, and never recalled.
    Replaced,
    /// It can be restored for 30 days.
    Deleted,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryOrder {
    #[default]
    Newest,
    Oldest,
    /// Most recently used first.
    Used,
    Value,
}

/// A memory that is in a run's prompts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recalled {
    pub id: String,
    pub text: String,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryChange {
    pub text: Option<String>,
    pub favorite: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MemoryResponse {
    pub memory: Memory,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemoryList {
    pub memories: Vec<Memory>,
    pub next_cursor: Option<String>,
    pub auto_memory_enabled: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MemoryIds {
    pub ids: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemorySettings {
    pub auto_memory_enabled: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryResult {
    pub conversation_id: String,
    /// Null where it is the title that matched.
    pub message_id: Option<String>,
    pub title: String,
    pub snippet: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HistoryResults {
    pub results: Vec<HistoryResult>,
}

#[derive(Debug, Deserialize, ToSchema)]
pub struct HistoryQuestion {
    pub query: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct HistoryAnswer {
    pub answer: String,
    pub sources: Vec<Source>,
}
