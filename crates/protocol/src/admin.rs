//! What an admin sees and changes: users, invites, spend and the audit log.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{DaySpent, Millis, Spent, UserKind, UserRole};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub user_id: String,
    /// The username, or what the single sign-on provider calls them.
    pub name: Option<String>,
    pub kind: UserKind,
    pub role: UserRole,
    pub disabled: bool,
    pub has_password: bool,
    /// In place of the deployment's token budget for each user.
    pub daily_tokens: Option<u64>,
    /// In place of `userDailyCostUsd`.
    pub daily_cost_usd: Option<f64>,
    pub created_at: Millis,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UserResponse {
    pub user: User,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserList {
    pub users: Vec<User>,
    pub next_cursor: Option<String>,
}

/// What is absent stays as it is. `null` returns a budget to the deployment's.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct UserPatch {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<UserRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>)]
    pub daily_tokens: Option<Option<u64>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub daily_cost_usd: Option<Option<f64>>,
}

/// Tells `null` from a field that is absent.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PasswordReset {
    /// The user's new password. It is shown once.
    pub password: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct NewInvite {
    /// The default is `user`, but `admin` for a deployment's first invite if the admin token makes it.
    pub role: Option<UserRole>,
    /// Whom it is for.
    pub note: Option<String>,
    /// How long it lasts, from 1 to 90. The default is 7.
    pub days: Option<u64>,
}

/// Lets one person sign up.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invite {
    pub id: String,
    pub role: UserRole,
    pub note: String,
    pub created_at: Millis,
    pub expires_at: Millis,
    /// Given once, when the invite is made. The page takes it at `/join#CODE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InviteResponse {
    pub invite: Invite,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InviteList {
    pub invites: Vec<Invite>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpendReport {
    /// The whole deployment's spend on each day, oldest first.
    pub days: Vec<DaySpent>,
    /// The cap on each of those days.
    pub daily_cost_usd: f64,
    /// What a page of the users spent over those days. Those who spent nothing are left out.
    pub users: Vec<UserSpent>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserSpent {
    /// `_team` is the team's library.
    pub user_id: String,
    pub name: Option<String>,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditAction {
    GuestStarted,
    SignedUp,
    SignedIn,
    SignInFailed,
    SignedOut,
    PasswordChanged,
    RunStarted,
    DocumentUploaded,
    ImageUploaded,
    DocumentDeleted,
    ConversationDeleted,
    MessagesDeleted,
    MemoriesDeleted,
    AccountDeleted,
    KeyCreated,
    KeyRevoked,
    InviteCreated,
    InviteRevoked,
    UserChanged,
    PasswordReset,
    SessionsEnded,
    ConfigChanged,
}

/// It holds ids, and nothing that a user wrote, so it can outlast their account.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: String,
    pub action: AuditAction,
    /// Who did it, or whose sign-in failed. Absent where no account has the name that was tried.
    pub user_id: Option<String>,
    /// That user's name, while the account exists.
    pub name: Option<String>,
    /// The network address that the request came from.
    pub address: String,
    /// The id of what it was done to.
    pub target: Option<String>,
    /// What an admin changed.
    pub detail: Option<String>,
    pub created_at: Millis,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditList {
    pub entries: Vec<AuditEntry>,
    pub next_cursor: Option<String>,
}
