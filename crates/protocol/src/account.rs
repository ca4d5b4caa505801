//! Who is calling, their keys, and what they have spent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UserKind {
    Guest,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UserRole {
    User,
    Admin,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub token: String,
    pub user_id: String,
    pub kind: UserKind,
    /// Seconds until the session lapses, unless it is used.
    pub expires_in: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    pub user_id: String,
    pub kind: UserKind,
    pub role: UserRole,
    /// The username, or what the single sign-on provider calls them.
    pub name: Option<String>,
    pub has_password: bool,
    pub instructions: String,
    pub usage: Allowance,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub tokens_today: u64,
    pub daily_budget: u64,
    pub cost_today_usd: f64,
    pub daily_cost_usd: f64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Credentials {
    pub username: String,
    pub password: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignUp {
    #[serde(flatten)]
    pub credentials: Credentials,
    /// An invite's code.
    pub invite: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PasswordChange {
    #[serde(alias = "old")]
    pub old_password: String,
    #[serde(alias = "new")]
    pub new_password: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct OwnKey {
    pub name: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Instructions {
    pub instructions: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NewKey {
    pub name: Option<String>,
    /// The user that the key acts as. A new user is made when it is absent.
    pub user_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiKey {
    pub key_id: String,
    pub user_id: String,
    pub name: String,
    pub created_at: Millis,
    /// Given once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyList {
    pub keys: Vec<ApiKey>,
    pub next_cursor: Option<String>,
}

/// One call to a model.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub id: String,
    pub user_id: String,
    pub conversation_id: Option<String>,
    pub trace_id: String,
    pub agent: String,
    pub purpose: String,
    pub model: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
    pub latency_ms: u64,
    pub succeeded: bool,
    pub created_at: Millis,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    pub tokens: u64,
    pub cost_usd: f64,
    pub calls: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DaySpent {
    /// In UTC, such as `2027-01-31`.
    pub day: String,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    /// What counts against today's budgets.
    pub today: Spent,
    /// The last 30 days, oldest first.
    pub days: Vec<DaySpent>,
    pub by_agent: BTreeMap<String, Spent>,
    pub by_model: BTreeMap<String, Spent>,
    /// Today's latest calls, newest first.
    pub recent: Vec<ModelCall>,
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.cost_usd += other.cost_usd;
        self.calls += other.calls;
    }
}
