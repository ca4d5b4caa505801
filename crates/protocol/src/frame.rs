//! What a client sends: socket frames, and the same requests over HTTP.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientFrame {
    Chat(Chat),
    Cancel,
    Ping,
    /// Chooses the conversation's model; `null` returns to the default.
    Configure {
        model: Option<String>,
    },
    /// Asks for `history` and the live run's events after this `seq`.
    Sync {
        #[serde(default)]
        after: u64,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Chat {
    /// The question. `regenerate` and `continue` need none.
    pub text: String,
    pub mode: Mode,
    /// A repeated id joins the run that it first started.
    pub request_id: Option<String>,
    /// `true` forces a web search and `false` forbids one.
    pub web_search: Option<bool>,
    /// Ids of uploaded images.
    pub attachments: Vec<String>,
    /// Searches only these documents.
    pub document_ids: Vec<String>,
    /// The message that this question follows. The default is the last one of the chosen branch.
    pub parent_id: Option<String>,
    /// The question that this one is a variant of. It keeps that one's mode, `webSearch`,
    /// documents and images, where it gives none of its own.
    pub edit_of: Option<String>,
    /// The answer to write again, or its question.
    pub regenerate: Option<String>,
    /// The answer to carry on from.
    #[serde(rename = "continue")]
    pub continues: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Auto,
    /// Rounds of searching and reading, then a report.
    Deep,
    /// Straight to the code agent.
    Agent,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChatRequest {
    pub conversation_id: String,
    #[serde(flatten)]
    pub chat: Chat,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChatAccepted {
    pub run_id: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub pending: bool,
    pub run_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Cancelled {
    pub cancelled: bool,
}
