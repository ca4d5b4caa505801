//! The deployment itself: discovery, health and failed jobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Millis;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    pub name: String,
    pub version: String,
    pub sign_in: Vec<SignIn>,
    /// The models that `configure` accepts. The first is the default.
    pub models: Vec<String>,
    /// No language model is connected.
    pub offline: bool,
    /// How to connect one, when none is.
    pub notice: Option<String>,
    pub web_search: bool,
    pub links: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum SignIn {
    Guest,
    /// Anyone may sign up. Otherwise that takes an invite.
    Signup,
    Password,
    Sso,
    ApiKey,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub status: HealthStatus,
    pub offline: bool,
    pub checks: BTreeMap<String, Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HealthStatus {
    Ok,
    Degraded,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub ok: bool,
    pub detail: String,
    /// What to do about a check that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

/// A job that used up its attempts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetter {
    pub id: String,
    pub queue: String,
    pub user_id: String,
    pub run_id: Option<String>,
    pub task_id: Option<String>,
    pub trace_id: String,
    pub attempts: u32,
    pub error: String,
    pub created_at: Millis,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterList {
    pub dead_letters: Vec<DeadLetter>,
    pub next_cursor: Option<String>,
}
