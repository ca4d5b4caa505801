//! Accounts: who each user is, the names that they sign in by, and the admin's list of them.

use consort_domain::credentials::name_key;
use consort_domain::error::Result;
use consort_protocol::{Config, Limits, Millis, Problem, User, UserKind, UserRole};
use serde::{Deserialize, Serialize};

use crate::owner::ADMIN;
use crate::table::Query;
use crate::{Key, Owner, Page, Paging, Store, Write, Written, digest, is_id, new_id};

const DIRECTORY: &str = "USERS";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub owner: Owner,
    pub kind: UserKind,
    pub role: UserRole,
    #[serde(rename = "standing")]
    pub status: AccountStatus,
    pub name: Option<String>,
    /// The [`Login`] that leads here.
    pub login: Option<Login>,
    /// Argon2id, as a PHC string.
    pub password: Option<String>,
    /// A session of an earlier epoch is void.
    pub epoch: u64,
    pub daily_tokens: Option<u64>,
    pub daily_cost_usd: Option<f64>,
    pub created_at: Millis,
    /// Zero until it is stored.
    version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AccountStatus {
    Active,
    Disabled,
    /// Its data is still being erased.
    Deleted,
}

/// The digest of a username, or of a subject at a single sign-on provider. Each leads to one account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Login(String);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub instructions: String,
}

#[derive(Serialize, Deserialize)]
struct Pointer {
    owner: Owner,
}

impl Login {
    pub fn username(name: &str) -> Self {
        Self(digest(format!("name\0{}", name_key(name))))
    }

    pub fn subject(issuer: &str, subject: &str) -> Self {
        Self(digest(format!("subject\0{issuer}\0{subject}")))
    }

    pub(crate) fn item(&self, sk: &str) -> Key {
        Key::new(format!("LOGIN#{}", self.0), sk)
    }

    /// Refused if the login leads somewhere already.
    pub fn claim(&self, owner: &Owner) -> Result<Write> {
        Ok(Write::put(self.item("OWNER"), &Pointer { owner: owner.clone() })?.if_absent())
    }
}

impl Account {
    pub fn fresh(kind: UserKind, now: Millis) -> Self {
        Self::of(Owner(new_id()), kind, now)
    }

    pub(crate) fn of(owner: Owner, kind: UserKind, now: Millis) -> Self {
        Self {
            owner,
            kind,
            role: UserRole::User,
            status: AccountStatus::Active,
            name: None,
            login: None,
            password: None,
            epoch: 0,
            daily_tokens: None,
            daily_cost_usd: None,
            created_at: now,
            version: 0,
        }
    }

    /// Keeps the id from being given out again while its data is being erased.
    pub fn tombstone(owner: &Owner, now: Millis) -> Self {
        Self { status: AccountStatus::Deleted, ..Self::of(owner.clone(), UserKind::User, now) }
    }

    /// Stores it over the version that was read.
    pub fn put(&self) -> Result<Vec<Write>> {
        let write =
            Write::put(key(&self.owner), &Self { version: self.version + 1, ..self.clone() })?;
        if self.version > 0 {
            return Ok(vec![write.when("#version = :read").number(":read", self.version)]);
        }
        let listed = Write::put(listing(&self.owner), &Pointer { owner: self.owner.clone() })?;
        Ok(vec![write.if_absent(), listed])
    }

    /// A condition that nobody has ended the user's sessions or deleted them since it was read.
    pub fn still_open(&self) -> Write {
        let check = Write::check(key(&self.owner), "#epoch = :epoch AND #standing = :active");
        check.number(":epoch", self.epoch).text(":active", "active")
    }

    /// Shuts the user out and frees their name. Only the id stays, until the data has been erased.
    pub fn delete(&self) -> Result<Vec<Write>> {
        let tombstone =
            Self { version: self.version, ..Self::tombstone(&self.owner, self.created_at) };
        let logins =
            self.login.iter().flat_map(|login| ["OWNER", "TRIES"].map(|sk| login.item(sk)));
        Ok(tombstone.put()?.into_iter().chain(logins.map(Write::delete)).collect())
    }

    /// The admin token's user has no standing or role for an admin to change.
    pub fn is_admin_token(&self) -> bool {
        self.owner.0 == ADMIN
    }

    /// Whether its user comes in by single sign-on.
    pub fn signs_on(&self) -> bool {
        self.login.is_some() && self.password.is_none()
    }

    pub fn describe(self) -> User {
        User {
            user_id: self.owner.to_string(),
            role: if self.is_admin_token() { UserRole::Admin } else { self.role },
            name: self.name,
            kind: self.kind,
            disabled: self.status == AccountStatus::Disabled,
            has_password: self.password.is_some(),
            daily_tokens: self.daily_tokens,
            daily_cost_usd: self.daily_cost_usd,
            created_at: self.created_at,
        }
    }

    /// Puts the budget that an admin gave this user in place of the deployment's usual one.
    pub fn apply_budget(&self, limits: &mut Limits) {
        if let Some(tokens) = self.daily_tokens {
            (limits.user_daily_tokens, limits.guest_daily_tokens) = (tokens, tokens);
        }
        limits.user_daily_cost_usd = self.daily_cost_usd.unwrap_or(limits.user_daily_cost_usd);
    }
}

pub(crate) fn key(owner: &Owner) -> Key {
    Key::new(owner.partition(), "ACCOUNT")
}

pub(crate) fn listing(owner: &Owner) -> Key {
    Key::new(DIRECTORY, &owner.0)
}

fn profile_key(owner: &Owner) -> Key {
    Key::new(owner.partition(), "PROFILE")
}

fn is_live(account: &Account) -> bool {
    account.status != AccountStatus::Deleted
}

impl Store {
    /// The account, even one that has been deleted and is not yet erased.
    pub async fn find_account(&self, owner: &Owner) -> Result<Option<Account>> {
        self.table.get(&key(owner)).await
    }

    pub async fn account(&self, owner: &Owner) -> Result<Account> {
        Ok(self
            .find_account(owner)
            .await?
            .filter(is_live)
            .ok_or_else(|| Problem::not_found("user"))?)
    }

    /// The account of the user that an admin names.
    pub async fn account_by_id(&self, user_id: &str) -> Result<Account> {
        self.account(&Owner(user_id.to_owned())).await
    }

    /// The account of that id, or one that is ready to be stored.
    pub async fn account_or_new(&self, user_id: &str) -> Result<Account> {
        if !is_id(user_id) || user_id.starts_with('_') {
            return Err(Problem::bad_request("A userId is up to 80 letters, digits, dashes and underscores, and starts with no underscore.").into());
        }
        let owner = Owner(user_id.to_owned());
        match self.find_account(&owner).await? {
            Some(account) if is_live(&account) => Ok(account),
            Some(_) => Err(Problem::conflict("That user is being erased.")
                .fix("Try again in a minute.")
                .into()),
            None => Ok(Account::of(owner, UserKind::User, self.now())),
        }
    }

    pub async fn account_by_login(&self, login: &Login) -> Result<Option<Account>> {
        let Some(Pointer { owner }) = self.table.get(&login.item("OWNER")).await? else {
            return Ok(None);
        };
        Ok(self.find_account(&owner).await?.filter(is_live))
    }

    /// Applies `change`, which may be called more than once.
    pub async fn change_account(
        &self,
        owner: &Owner,
        change: impl Fn(&mut Account) -> Result<(), Problem>,
    ) -> Result<Account> {
        loop {
            let mut account = self.account(owner).await?;
            change(&mut account)?;
            if self.commit(account.put()?).await? == Written::Yes {
                return Ok(Account { version: account.version + 1, ..account });
            }
        }
    }

    /// In the order of their ids.
    pub async fn accounts(&self, paging: &Paging) -> Result<Page<Account>> {
        let page: Page<Pointer> = self.table.page(Query::all(DIRECTORY), paging).await?;
        let items = self.accounts_of(page.items.into_iter().map(|listed| listed.owner)).await?;
        Ok(Page { items, next_cursor: page.next_cursor })
    }

    /// The accounts that exist among distinct `owners`, in the order of their ids.
    pub(crate) async fn accounts_of(
        &self,
        owners: impl Iterator<Item = Owner>,
    ) -> Result<Vec<Account>> {
        let keys: Vec<Key> = owners.map(|owner| key(&owner)).collect();
        let mut accounts: Vec<Account> = self.table.get_all(&keys).await?;
        accounts.retain(is_live);
        accounts.sort_by(|a, b| a.owner.cmp(&b.owner));
        Ok(accounts)
    }

    /// The configuration, with the budgets that an admin has set for this user.
    pub async fn config_for(&self, owner: &Owner) -> Result<Config> {
        Ok(self.config_and_account(owner).await?.0)
    }

    pub async fn config_and_account(&self, owner: &Owner) -> Result<(Config, Option<Account>)> {
        let (mut config, account) = tokio::try_join!(self.config(), self.find_account(owner))?;
        if let Some(account) = &account {
            account.apply_budget(&mut config.limits);
        }
        Ok((config, account))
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
