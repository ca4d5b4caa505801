//! Sessions and API keys: the tokens that prove who is calling. Only a token's digest is stored.
//!
//! A token says whose it is, and the account says what they may do, so a change to the account is
//! in force for all of them at once.

use consort_domain::error::Result;
use consort_domain::time::{DAY, HOUR, SECOND};
use consort_protocol::{ApiKey, ErrorCode, Millis, Problem, Session, UserKind, UserRole};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::owner::ADMIN;
use crate::table::Query;
use crate::{
    Account, AccountStatus, Caller, Key, Owner, Page, Paging, Store, Write, Written, digest,
    new_id, new_secret,
};

/// How long a socket's token is taken to be good after it was last looked up.
pub const TRUSTED_FOR: Millis = 20 * SECOND;
const KEYS_PER_USER: usize = 100;
const ALL_KEYS: &str = "KEYS";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TokenRow {
    pub owner: Owner,
    /// Absent for an API key, which lasts until it is revoked.
    pub valid_until: Option<Millis>,
    /// The account's epoch when the session began.
    #[serde(default)]
    pub epoch: u64,
    /// Only in a token of format 1, which had no accounts.
    pub kind: Option<UserKind>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeyRow {
    #[serde(flatten)]
    pub key: ApiKey,
    pub digest: String,
}

/// A token, as its owner's partition lists it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    digest: String,
    key_id: Option<String>,
}

fn token_key(digest: &str) -> Key {
    Key::new(format!("TOKEN#{digest}"), "TOKEN")
}

fn session_keys(owner: &Owner, digest: &str) -> [Key; 2] {
    [token_key(digest), Key::new(owner.partition(), format!("SESSION#{digest}"))]
}

/// An API key is in the admin's list, and in its owner's.
fn key_keys(owner: &Owner, key_id: &str) -> [Key; 2] {
    [Key::new(ALL_KEYS, key_id), Key::new(owner.partition(), format!("KEY#{key_id}"))]
}

/// How long a session lasts from its last use. One by single sign-on lasts this long from its start,
/// so that someone whom the provider has removed is soon shut out here too.
fn lifetime(account: &Account) -> Millis {
    match account.kind {
        _ if account.signs_on() => DAY,
        UserKind::Guest => 30 * DAY,
        UserKind::User => 7 * DAY,
    }
}

impl TokenRow {
    /// The session's own item, and its place in its owner's list.
    pub(crate) fn put_session(&self, digest: &str) -> Result<[Write; 2]> {
        let [token, listed] = session_keys(&self.owner, digest);
        let listed = Write::put(listed, &Listed { digest: digest.to_owned(), key_id: None })?;
        Ok([Write::put(token, self)?, listed]
            .map(|write| write.expiring(self.valid_until.unwrap_or_default())))
    }

    fn admits(&self, account: &Account, now: Millis) -> bool {
        account.status == AccountStatus::Active
            && self.valid_until.is_none_or(|until| now < until && self.epoch == account.epoch)
    }
}

impl KeyRow {
    pub(crate) fn put(&self) -> Result<Vec<Write>> {
        let keys = key_keys(&Owner(self.key.user_id.clone()), &self.key.key_id);
        keys.into_iter().map(|key| Write::put(key, self)).collect()
    }
}

fn session(token: String, owner: &Owner, kind: UserKind, lasts: Millis) -> Session {
    Session { token, user_id: owner.to_string(), kind, expires_in: lasts / SECOND }
}

impl Store {
    /// Who `token` belongs to. Using a session extends it, unless it began by single sign-on.
    pub async fn authenticate(&self, token: &str, address: &str) -> Result<Option<Caller>> {
        let (digest, now) = (digest(token), self.now());
        let Some(row) = self.table.get::<TokenRow>(&token_key(&digest)).await? else {
            return Ok(None);
        };
        let mut account = self.find_account(&row.owner).await?;
        // On AWS, new code serves for a while before its migration has run.
        if account.is_none() && row.kind.is_some() {
            self.adopt_token(&digest, &row).await?;
            account = self.find_account(&row.owner).await?;
        }
        let Some(account) = account.filter(|account| row.admits(account, now)) else {
            return Ok(None);
        };
        let until = now + lifetime(&account);
        let moves =
            |old: Millis| if account.signs_on() { old > until + HOUR } else { old + HOUR < until };
        if row.valid_until.is_some_and(moves) {
            let [token, listed] =
                TokenRow { valid_until: Some(until), ..row }.put_session(&digest)?;
            // A session that was ended or moved on meanwhile must not be put back as it was.
            let token = token
                .when("attribute_exists(pk) AND (attribute_not_exists(#epoch) OR #epoch = :epoch)");
            let _ = self.commit(vec![token.number(":epoch", account.epoch), listed]).await?;
        }
        self.trusted.insert(digest.clone(), now);
        let Account { owner, kind, role, .. } = account;
        Ok(Some(Caller {
            owner,
            kind,
            role,
            credential: Some(digest),
            address: address.to_owned(),
        }))
    }

    /// The holder of the admin token, who is also a user. Comparing digests leaks nothing by timing.
    pub fn authenticate_admin(
        &self,
        token: &str,
        admin_token: &str,
        address: &str,
    ) -> Option<Caller> {
        (digest(token) == digest(admin_token)).then(|| Caller {
            owner: Owner(ADMIN.to_owned()),
            kind: UserKind::User,
            role: UserRole::Admin,
            credential: None,
            address: address.to_owned(),
        })
    }

    /// Whether the token that opened a socket was still good within the last [`TRUSTED_FOR`].
    pub async fn is_still_signed_in(&self, caller: &Caller) -> Result<bool> {
        let (Some(digest), now) = (&caller.credential, self.now()) else { return Ok(true) };
        if self.trusted.get(digest).is_some_and(|at| now < at + TRUSTED_FOR) {
            return Ok(true);
        }
        let key = token_key(digest);
        let (row, account) =
            tokio::try_join!(self.table.get::<TokenRow>(&key), self.find_account(&caller.owner))?;
        let good = row.zip(account).is_some_and(|(row, account)| row.admits(&account, now));
        if good {
            self.trusted.insert(digest.clone(), now);
        }
        Ok(good)
    }

    pub async fn check_signed_in(&self, caller: &Caller) -> Result<()> {
        let revoked = Problem::new(ErrorCode::Unauthorized, "The token has been revoked.")
            .fix("Sign in again.");
        if self.is_still_signed_in(caller).await? { Ok(()) } else { Err(revoked.into()) }
    }

    /// A new session, and the writes that store it.
    pub fn new_session(&self, account: &Account) -> Result<(Session, [Write; 2])> {
        let token = new_secret("cs_")?;
        let writes = self.session_row(account).put_session(&digest(&token))?;
        Ok((session(token, &account.owner, account.kind, lifetime(account)), writes))
    }

    /// The session that `token`, which is the caller's, belongs to.
    pub async fn describe_session(&self, token: &str, caller: &Caller) -> Result<Session> {
        let (key, owner) = (token_key(&digest(token)), &caller.owner);
        let (row, account) =
            tokio::try_join!(self.table.get::<TokenRow>(&key), self.account(owner))?;
        let fixed = row.and_then(|row| row.valid_until).filter(|_| account.signs_on());
        let lasts = fixed.map_or(lifetime(&account), |until| until.saturating_sub(self.now()));
        Ok(session(token.to_owned(), owner, caller.kind, lasts))
    }

    fn session_row(&self, account: &Account) -> TokenRow {
        let valid_until = Some(self.now() + lifetime(account));
        TokenRow { owner: account.owner.clone(), valid_until, epoch: account.epoch, kind: None }
    }

    /// Carries the caller's session into the account's new epoch. An API key needs no carrying.
    pub async fn keep_session(&self, caller: &Caller, account: &Account) -> Result<()> {
        let Some(digest) = &caller.credential else { return Ok(()) };
        let [token, listed] = self.session_row(account).put_session(digest)?;
        self.commit(vec![token.when("attribute_exists(#validUntil)"), listed]).await.map(drop)
    }

    /// Ends the caller's session, and says whether there was one. An API key is revoked by its id instead.
    pub async fn end_session(&self, caller: &Caller) -> Result<bool> {
        let Some(digest) = &caller.credential else { return Ok(false) };
        let [token, listed] = session_keys(&caller.owner, digest).map(Write::delete);
        self.trusted.remove(digest);
        Ok(self.commit(vec![token.when("attribute_exists(#validUntil)"), listed]).await?
            == Written::Yes)
    }

    /// Makes a key for the user of that id, and the user too if there is none.
    pub async fn create_key(&self, name: String, user_id: &str) -> Result<ApiKey> {
        let secret = new_secret("ck_")?;
        let key = ApiKey {
            key_id: new_id(),
            user_id: user_id.to_owned(),
            name,
            created_at: self.now(),
            api_key: None,
        };
        let row = KeyRow { key: key.clone(), digest: digest(&secret) };
        loop {
            let mut account = self.account_or_new(user_id).await?;
            let held = self
                .keys(Some(&account.owner), &Paging { limit: KEYS_PER_USER, cursor: None })
                .await?;
            if held.items.len() == KEYS_PER_USER {
                let problem =
                    Problem::bad_request(format!("A user has at most {KEYS_PER_USER} keys."));
                return Err(problem.fix("Revoke one that is no longer used.").into());
            }
            let token =
                TokenRow { owner: account.owner.clone(), valid_until: None, epoch: 0, kind: None };
            let token = vec![Write::put(token_key(&row.digest), &token)?];
            // Only an admin can give a guest a key, and that makes them a user.
            account.kind = UserKind::User;
            if self.commit([token, row.put()?, account.put()?].concat()).await? == Written::Yes {
                return Ok(ApiKey { api_key: Some(secret), ..key });
            }
        }
    }

    /// One user's keys, or everyone's. Newest first.
    pub async fn keys(&self, owner: Option<&Owner>, paging: &Paging) -> Result<Page<ApiKey>> {
        let query =
            owner.map_or(Query::all(ALL_KEYS), |owner| Query::prefix(owner.partition(), "KEY#"));
        self.table.page(query.newest_first(), paging).await
    }

    /// Revokes a key of `owner`'s, or of anyone's.
    pub async fn revoke_key(&self, owner: Option<&Owner>, key_id: &str) -> Result<()> {
        let row: Option<KeyRow> = self.table.get(&Key::new(ALL_KEYS, key_id)).await?;
        let row = row.filter(|row| owner.is_none_or(|owner| owner.0 == row.key.user_id));
        let row = row.ok_or_else(|| Problem::not_found("key"))?;
        let keys =
            key_keys(&Owner(row.key.user_id), key_id).into_iter().chain([token_key(&row.digest)]);
        self.trusted.remove(&row.digest);
        self.commit(keys.map(Write::delete).collect()).await.map(drop)
    }

    /// Erases what the owner's tokens have outside the owner's partition.
    pub(crate) async fn erase_tokens(&self, owner: &Owner) -> Result<()> {
        for prefix in ["SESSION#", "KEY#"] {
            let listed: Vec<Listed> =
                self.table.query(Query::prefix(owner.partition(), prefix)).try_collect().await?;
            let keys = listed.into_iter().flat_map(|Listed { digest, key_id }| {
                [token_key(&digest)].into_iter().chain(key_id.map(|id| Key::new(ALL_KEYS, id)))
            });
            self.table.apply_all(keys.map(Write::delete).collect()).await?;
        }
        Ok(())
    }
}
