//! The part of OpenAI's Chat Completions API that Consort speaks. Other fields of a request are ignored.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::Source;

#[derive(Debug, Deserialize, ToSchema)]
pub struct CompletionRequest {
    /// `consort`, `consort-deep` or `consort-agent`.
    pub model: String,
    pub messages: Vec<PromptMessage>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    /// The answer is cut at about this many tokens.
    pub max_completion_tokens: Option<u32>,
    /// The older name of `max_completion_tokens`.
    pub max_tokens: Option<u32>,
    /// Only 1.
    pub n: Option<u32>,
    /// Only `auto` and `none`: the client's tools are never called.
    pub tool_choice: Option<Value>,
    /// Only of the type `text`.
    pub response_format: Option<Value>,
}

#[derive(Debug, Deserialize, ToSchema)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Debug, Deserialize, ToSchema)]
pub struct PromptMessage {
    pub role: PromptRole,
    pub content: Option<PromptContent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptRole {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(untagged, expecting = "text, or a list of parts of the types text and image_url")]
pub enum PromptContent {
    Text(String),
    Parts(Vec<PromptPart>),
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PromptPart {
    Text { text: String },
    ImageUrl { image_url: ImageUrl },
}

#[derive(Debug, Deserialize, ToSchema)]
pub struct ImageUrl {
    /// A `data:` address, in base64.
    pub url: String,
}

/// A whole completion, or one chunk of a stream.
#[derive(Debug, Serialize, ToSchema)]
pub struct Completion {
    pub id: String,
    /// `chat.completion` or `chat.completion.chunk`.
    pub object: String,
    /// Epoch seconds.
    pub created: u64,
    pub model: String,
    pub choices: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<CompletionUsage>,
    /// The passages behind the answer's citations. This is Consort's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub sources: Vec<Source>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Choice {
    pub index: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Said>,
    /// In a chunk, in place of `message`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta: Option<Said>,
    /// `stop` or `length`.
    pub finish_reason: Option<String>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Said {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<PromptRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

/// Of every agent's calls together.
#[derive(Debug, Serialize, ToSchema)]
pub struct CompletionUsage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ModelCard {
    pub id: String,
    pub object: String,
    pub created: u64,
    pub owned_by: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ModelList {
    pub object: String,
    pub data: Vec<ModelCard>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OpenAiErrorResponse {
    pub error: OpenAiError,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OpenAiError {
    pub message: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub param: Option<String>,
    pub code: String,
}
