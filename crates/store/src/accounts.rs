//! Users, and the tokens that prove who is calling. Only a token's digest is stored.

use std::fmt;

use anyhow::Result;
use consort_domain::time::{DAY, SECOND};
use consort_protocol::{
    ApiKey, DocumentScope, ErrorCode, Millis, Problem, Session, UserKind, UserRole,
};
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Key, Page, Paging, Store, Write, digest, new_id, new_secret};

const GUEST_SESSION: Millis = 30 * DAY;
const ADMIN: &str = "admin";
/// No user's id starts with an underscore.
const TEAM: &str = "_team";

/// Whose data this is. Every key starts with one, and only authentication makes one.
///
/// It is deserialised from our own queues and rows. No request can carry one, because the wire
/// types cannot name this crate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Owner(String);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub owner: Owner,
    pub kind: UserKind,
    pub role: UserRole,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub instructions: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenRow {
    #[serde(flatten)]
    caller: Caller,
    /// Absent for an API key, which lasts until it is revoked.
    valid_until: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
struct KeyRow {
    #[serde(flatten)]
    key: ApiKey,
    digest: String,
}

impl Caller {
    /// The owner of a library that this caller may change.
    pub fn library(&self, scope: DocumentScope) -> Result<Owner, Problem> {
        match (scope, self.role) {
            (DocumentScope::Mine, _) => Ok(self.owner.clone()),
            (DocumentScope::Team, UserRole::Admin) => Ok(Owner(TEAM.to_owned())),
            (DocumentScope::Team, UserRole::User) => Err(Problem::new(
                ErrorCode::Forbidden,
                "Only an admin may change the team's library.",
            )),
        }
    }
}

impl Owner {
    /// The owners of the libraries that this user may read.
    pub fn libraries(&self, kind: UserKind) -> Vec<Self> {
        [self.clone()]
            .into_iter()
            .chain((kind == UserKind::User).then(|| Self(TEAM.to_owned())))
            .collect()
    }

    /// Who holds this user's messages in the search index, apart from their documents.
    pub fn history(&self) -> Self {
        Self(format!("_history.{self}"))
    }

    pub fn scope(&self) -> DocumentScope {
        if self.0 == TEAM { DocumentScope::Team } else { DocumentScope::Mine }
    }

    pub(crate) fn partition(&self) -> String {
        format!("USER#{self}")
    }

    pub(crate) fn folder(&self) -> String {
        format!("owners/{self}")
    }

    /// The key of a file that is removed after a day.
    pub fn scratch(&self, id: &str, name: &str) -> String {
        format!("{}/{name}", self.scratch_folder(id))
    }

    pub fn scratch_folder(&self, id: &str) -> String {
        format!("scratch/{self}/{id}")
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn token_key(digest: &str) -> Key {
    Key::new(format!("TOKEN#{digest}"), "TOKEN")
}

fn profile_key(owner: &Owner) -> Key {
    Key::new(owner.partition(), "PROFILE")
}

impl Store {
    /// Who `token` belongs to. Using a session extends it.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Caller>> {
        let key = token_key(&digest(token));
        let Some(row) = self.table.get::<TokenRow>(&key).await? else { return Ok(None) };
        match row.valid_until {
            Some(until) if until <= self.now() => return Ok(None),
            Some(until) if until + DAY / 24 < self.now() + GUEST_SESSION => {
                self.table.apply(self.session_write(key, &row.caller)?.if_present()).await?;
            }
            _ => {}
        }
        Ok(Some(row.caller))
    }

    /// The holder of the admin token, who is also a user. Comparing digests leaks nothing by timing.
    pub fn authenticate_admin(&self, token: &str, admin_token: &str) -> Option<Caller> {
        let admin =
            Caller { owner: Owner(ADMIN.to_owned()), kind: UserKind::User, role: UserRole::Admin };
        (digest(token) == digest(admin_token)).then_some(admin)
    }

    pub async fn create_guest(&self) -> Result<Session> {
        let guest = Caller { owner: Owner(new_id()), kind: UserKind::Guest, role: UserRole::User };
        let token = new_secret("cs_")?;
        self.table.apply(self.session_write(token_key(&digest(&token)), &guest)?).await?;
        Ok(self.session(token, &guest))
    }

    pub fn session(&self, token: String, caller: &Caller) -> Session {
        Session {
            token,
            user_id: caller.owner.to_string(),
            kind: caller.kind,
            expires_in: GUEST_SESSION / SECOND,
        }
    }

    fn session_write(&self, key: Key, caller: &Caller) -> Result<Write> {
        let until = self.now() + GUEST_SESSION;
        Ok(Write::put(key, &TokenRow { caller: caller.clone(), valid_until: Some(until) })?
            .expiring(until))
    }

    /// Ends a session. An API key is revoked by its id instead.
    pub async fn end_session(&self, token: &str) -> Result<()> {
        self.table
            .apply(Write::delete(token_key(&digest(token))).when("attribute_exists(#validUntil)"))
            .await
    }

    pub async fn create_key(&self, name: String, user_id: String) -> Result<ApiKey> {
        if !crate::is_id(&user_id) || user_id.starts_with('_') {
            return Err(Problem::bad_request("A userId is up to 80 letters, digits, dashes and underscores, and starts with no underscore.").into());
        }
        let secret = new_secret("ck_")?;
        let caller =
            Caller { owner: Owner(user_id.clone()), kind: UserKind::User, role: UserRole::User };
        let key = ApiKey { key_id: new_id(), user_id, name, created_at: self.now(), api_key: None };
        let row = KeyRow { key: key.clone(), digest: digest(&secret) };
        let token = Write::put(token_key(&row.digest), &TokenRow { caller, valid_until: None })?;
        let _ = self.commit(vec![token, Write::put(Key::new("KEYS", &key.key_id), &row)?]).await?;
        Ok(ApiKey { api_key: Some(secret), ..key })
    }

    pub async fn keys(&self, paging: &Paging) -> Result<Page<ApiKey>> {
        self.table.page(Query::all("KEYS").newest_first(), paging).await
    }

    /// Whether there was such a key.
    pub async fn revoke_key(&self, key_id: &str) -> Result<bool> {
        let key = Key::new("KEYS", key_id);
        let Some(row) = self.table.get::<KeyRow>(&key).await? else { return Ok(false) };
        let _ =
            self.commit(vec![Write::delete(token_key(&row.digest)), Write::delete(key)]).await?;
        Ok(true)
    }

    pub async fn profile(&self, owner: &Owner) -> Result<Profile> {
        Ok(self.table.get(&profile_key(owner)).await?.unwrap_or_default())
    }

    pub async fn set_instructions(&self, owner: &Owner, instructions: &str) -> Result<()> {
        self.table
            .apply(
                Write::update(profile_key(owner), "SET #instructions = :text")
                    .text(":text", instructions),
            )
            .await
    }
}
