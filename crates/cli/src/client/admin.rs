//! `consort admin`: invites, keys, users and the runtime configuration. Lists and changes print JSON.

use anyhow::{Context, Result};
use clap::Subcommand;
use consort_protocol::{ApiKey, InviteResponse, PasswordReset};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Remote, Target, print, print_json};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    subject: Subject,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Subject {
    /// Links with which one person can sign up.
    #[command(subcommand)]
    Invites(Invites),
    /// Everyone's API keys.
    #[command(subcommand)]
    Keys(Keys),
    /// Users and guests.
    #[command(subcommand)]
    Users(Users),
    /// Prints the runtime configuration, after making any changes that are given.
    Config {
        /// Such as limits.dailyCostUsd=20, or a JSON merge patch. null restores a default.
        #[arg(value_name = "KEY=VALUE")]
        changes: Vec<String>,
    },
}

#[derive(Subcommand)]
enum Invites {
    List,
    /// Prints the link.
    Create {
        /// The default is user, or admin for a deployment's first invite if the admin token makes it.
        #[arg(long, value_parser = ["user", "admin"])]
        role: Option<String>,
        /// Whom it is for.
        #[arg(long)]
        note: Option<String>,
        #[arg(long, default_value_t = 7)]
        days: u64,
    },
    Revoke {
        id: String,
    },
}

#[derive(Subcommand)]
enum Keys {
    List,
    /// Prints the key.
    Create {
        #[arg(long)]
        name: Option<String>,
        /// The id of the user that it acts as. The default is a new user.
        #[arg(long)]
        user: Option<String>,
    },
    Revoke {
        id: String,
    },
}

#[derive(Subcommand)]
enum Users {
    List,
    /// Changes a user.
    Set {
        id: String,
        /// Such as role=admin, disabled=true, dailyTokens=50000 or dailyCostUsd=null.
        #[arg(value_name = "KEY=VALUE", required = true)]
        changes: Vec<String>,
    },
    /// Gives a user a new password, and prints it.
    Reset {
        id: String,
    },
    /// Erases a user and everything of theirs.
    Delete {
        id: String,
    },
}

pub async fn run(options: Options) -> Result<()> {
    let remote = options.target.connect()?;
    let list = async |plural: &str| {
        print_json(&remote.all::<Value>(&format!("/api/admin/{plural}"), plural).await?)
    };
    let delete = async |plural: &str, id: &str| remote.delete(&item(plural, id)?).await.map(drop);
    match options.subject {
        Subject::Invites(Invites::List) => list("invites").await,
        Subject::Invites(Invites::Create { role, note, days }) => {
            let InviteResponse { invite } = remote
                .post("/api/admin/invites", &json!({"role": role, "note": note, "days": days}))
                .await?;
            eprintln!(
                "This lets one person sign up as {}, within {days} days:",
                json!(invite.role)
            );
            print(&format!("{}/join#{}\n", remote.url, invite.code.unwrap_or_default()))
        }
        Subject::Invites(Invites::Revoke { id }) => delete("invites", &id).await,
        Subject::Keys(Keys::List) => list("keys").await,
        Subject::Keys(Keys::Create { name, user }) => {
            let key: ApiKey =
                remote.post("/api/admin/keys", &json!({"name": name, "userId": user})).await?;
            eprintln!("The key {} acts as the user {}:", key.key_id, key.user_id);
            print(&format!("{}\n", key.api_key.unwrap_or_default()))
        }
        Subject::Keys(Keys::Revoke { id }) => delete("keys", &id).await,
        Subject::Users(Users::List) => list("users").await,
        Subject::Users(Users::Set { id, changes }) => {
            print_json(&change(&remote, &item("users", &id)?, &changes).await?["user"])
        }
        Subject::Users(Users::Reset { id }) => {
            let PasswordReset { password } =
                remote.post(&format!("{}/reset", item("users", &id)?), &json!({})).await?;
            print(&format!("{password}\n"))
        }
        Subject::Users(Users::Delete { id }) => delete("users", &id).await,
        Subject::Config { changes } => {
            print_json(&change(&remote, "/api/admin/config", &changes).await?["config"])
        }
    }
}

fn item(plural: &str, id: &str) -> Result<String> {
    consort_store::is_id(id)
        .then(|| format!("/api/admin/{plural}/{id}"))
        .with_context(|| format!("{id:?} is not an id"))
}

/// Makes all of `changes` in one request, so that none is made if one is wrong.
async fn change(remote: &Remote, path: &str, changes: &[String]) -> Result<Value> {
    if changes.is_empty() {
        return remote.get(path).await;
    }
    let mut patch = json!({});
    for change in changes {
        overlay(&mut patch, read_change(change)?);
    }
    remote.read(remote.request(Method::PATCH, path).json(&patch)).await
}

/// A value is JSON where it can be read so, and text otherwise.
fn read_change(change: &str) -> Result<Value> {
    if change.starts_with('{') {
        return serde_json::from_str(change).context("the patch is not JSON");
    }
    let (keys, value) =
        change.split_once('=').with_context(|| format!("{change:?} is not KEY=VALUE"))?;
    let value = serde_json::from_str(value).unwrap_or_else(|_| json!(value));
    // A model's name may have dots of its own.
    let depth = if keys.starts_with("prices.") { 2 } else { usize::MAX };
    Ok(keys
        .splitn(depth, '.')
        .collect::<Vec<_>>()
        .into_iter()
        .rfold(value, |value, key| json!({key: value})))
}

/// Unlike a merge patch, this keeps a `null`.
fn overlay(onto: &mut Value, change: Value) {
    match (onto, change) {
        (Value::Object(onto), Value::Object(change)) => change
            .into_iter()
            .for_each(|(key, value)| overlay(onto.entry(key).or_insert(Value::Null), value)),
        (onto, change) => *onto = change,
    }
}
