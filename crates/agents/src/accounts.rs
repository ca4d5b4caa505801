//! The ways in: as a guest, by signing up, by password and by single sign-on.

use anyhow::Result;
use consort_domain::credentials::{Tries, check_password, check_username};
use consort_domain::limits::check_length;
use consort_protocol::{
    AuditAction, Credentials, ErrorCode, PasswordChange, Problem, Session, UserKind,
};
use consort_store::{
    Account, Caller, Deed, Login, Owner, Standing, Tried, Write, Written, new_secret, use_invite,
};

use crate::{Consort, Pepper};

/// Someone who asks for an account, or to be let into one.
pub struct Newcomer<'a> {
    pub address: &'a str,
    /// The token that they came with. A guest, or a user who has only a key, keeps their data.
    pub caller: Option<Caller>,
    pub invite: Option<&'a str>,
    /// They need no invite.
    pub welcome: bool,
}

impl Consort {
    pub async fn start_guest(&self, address: &str) -> Result<Session> {
        self.count_newcomer(address).await?;
        let guest = Account::fresh(UserKind::Guest, self.store.now());
        self.open_session(&guest, guest.put()?, AuditAction::GuestStarted, address)
            .await?
            .ok_or_else(|| anyhow::anyhow!("a new id was taken"))
    }

    pub async fn sign_up(
        &self,
        pepper: &Pepper,
        newcomer: &Newcomer<'_>,
        credentials: &Credentials,
    ) -> Result<Session> {
        let name = check_username(&credentials.username)?;
        check_password(&credentials.password)?;
        self.count_newcomer(newcomer.address).await?;
        let (login, hash) = (Login::username(&name), pepper.hash(&credentials.password).await?);
        let taken = || {
            Problem::conflict("That username is taken.").fix("Choose another, or log in.").into()
        };
        self.enrol(newcomer, &login, name, Some(hash)).await?.ok_or_else(taken)
    }

    pub async fn log_in(
        &self,
        pepper: &Pepper,
        visitor: &Newcomer<'_>,
        credentials: &Credentials,
        trace_id: &str,
    ) -> Result<Session> {
        let (Credentials { username, password }, address) = (credentials, visitor.address);
        check_length("username and password", &format!("{username}{password}"), 1_000)?;
        let login = Login::username(username);
        let account = self.store.account_by_login(&login).await?;
        let hash = account.as_ref().and_then(|account| account.password.as_deref());
        let right = self.try_password(pepper, address, &login, password, hash).await?;
        match account {
            Some(account) if right => self.return_to(&account, visitor, trace_id).await,
            account => {
                self.note_failure(account.as_ref().map(|account| &account.owner), address).await?;
                let problem =
                    Problem::new(ErrorCode::Unauthorized, "The username or the password is wrong.");
                Err(problem.fix("An admin can reset a password.").into())
            }
        }
    }

    /// Signs in someone whom the single sign-on provider has vouched for.
    pub async fn sign_on(
        &self,
        newcomer: &Newcomer<'_>,
        login: &Login,
        name: String,
        trace_id: &str,
    ) -> Result<Session> {
        loop {
            if let Some(account) = self.store.account_by_login(login).await? {
                return self.return_to(&account, newcomer, trace_id).await;
            }
            self.count_newcomer(newcomer.address).await?;
            if let Some(session) = self.enrol(newcomer, login, name.clone(), None).await? {
                return Ok(session);
            }
        }
    }

    /// Ends every session but the caller's.
    pub async fn change_password(
        &self,
        pepper: &Pepper,
        caller: &Caller,
        change: &PasswordChange,
    ) -> Result<()> {
        check_password(&change.new_password)?;
        let account = self.store.account(&caller.owner).await?;
        let login = password_login(&account)?;
        let old = account.password.as_deref();
        if !self.try_password(pepper, &caller.address, login, &change.old_password, old).await? {
            self.note_failure(Some(&caller.owner), &caller.address).await?;
            return Err(Problem::new(ErrorCode::Forbidden, "The old password is wrong.").into());
        }
        let account = self.set_password(pepper, &account, &change.new_password).await?;
        self.store.keep_session(caller, &account).await
    }

    /// Gives the user a new password, ends their sessions, and lets them try at once.
    pub async fn reset_password(&self, pepper: &Pepper, account: &Account) -> Result<String> {
        let (login, password) = (password_login(account)?, new_secret("")?[..20].to_owned());
        self.set_password(pepper, account, &password).await?;
        self.store.change_tries(Tried::For(login), Tries::forgive).await?;
        Ok(password)
    }

    pub async fn end_sessions(&self, owner: &Owner) -> Result<()> {
        let end = |account: &mut Account| {
            if account.is_admin_token() {
                return Err(Problem::bad_request(
                    "The admin token has no sessions, and works until it is replaced.",
                )
                .fix("To shut its holders out, replace it."));
            }
            account.epoch += 1;
            Ok(())
        };
        self.store.change_account(owner, end).await.map(drop)
    }

    pub async fn note_failure(&self, by: Option<&Owner>, address: &str) -> Result<()> {
        self.store
            .audit(Deed {
                action: AuditAction::SignInFailed,
                by,
                address,
                target: None,
                detail: None,
            })
            .await
    }

    async fn set_password(
        &self,
        pepper: &Pepper,
        read: &Account,
        password: &str,
    ) -> Result<Account> {
        let hash = pepper.hash(password).await?;
        let set = |account: &mut Account| {
            if account.password != read.password {
                return Err(Problem::conflict(
                    "The password has just been changed by another request.",
                ));
            }
            (account.password, account.epoch) = (Some(hash.clone()), account.epoch + 1);
            Ok(())
        };
        self.store.change_account(&read.owner, set).await
    }

    async fn count_newcomer(&self, address: &str) -> Result<()> {
        self.store
            .count_new_account(address, self.store.config().await?.limits.new_accounts_per_hour)
            .await
    }

    /// `None` means that `login` is someone else's.
    async fn enrol(
        &self,
        newcomer: &Newcomer<'_>,
        login: &Login,
        name: String,
        password: Option<String>,
    ) -> Result<Option<Session>> {
        let store = &self.store;
        loop {
            let own = match &newcomer.caller {
                Some(caller) => Some(store.account(&caller.owner).await?)
                    .filter(|own| own.login.is_none() && !own.is_admin_token()),
                None => None,
            };
            let mut account = own.unwrap_or_else(|| Account::fresh(UserKind::User, store.now()));
            let mut writes = vec![login.claim(&account.owner)?];
            match newcomer.invite.filter(|code| !code.trim().is_empty()) {
                Some(code) => {
                    let invite = store.invite(code).await?;
                    account.role = account.role.max(invite.role);
                    writes.push(use_invite(&invite.id));
                }
                None if newcomer.welcome => {}
                None => {
                    let problem = Problem::new(
                        ErrorCode::Forbidden,
                        "This deployment takes only people who are invited.",
                    );
                    return Err(problem.fix("Ask its admin for an invite.").into());
                }
            }
            if store.account_by_login(login).await?.is_some() {
                return Ok(None);
            }
            // The guest's token is void from here: it may have been seen on a shared machine.
            (account.kind, account.epoch) = (UserKind::User, account.epoch + 1);
            (account.name, account.login, account.password) =
                (Some(name.clone()), Some(login.clone()), password.clone());
            writes.extend(account.put()?);
            if let Some(session) =
                self.open_session(&account, writes, AuditAction::SignedUp, newcomer.address).await?
            {
                return Ok(Some(session));
            }
        }
    }

    /// A visitor who has been a guest until now brings their data with them.
    async fn return_to(
        &self,
        account: &Account,
        visitor: &Newcomer<'_>,
        trace_id: &str,
    ) -> Result<Session> {
        let address = visitor.address;
        if account.standing != Standing::Active {
            self.note_failure(Some(&account.owner), address).await?;
            return Err(Problem::new(ErrorCode::Forbidden, "This account is disabled.")
                .fix("An admin can enable it.")
                .into());
        }
        let (mut writes, mut moving) = (vec![account.still_open()], None);
        if let Some(guest) = visitor.caller.as_ref().filter(|caller| caller.kind == UserKind::Guest)
        {
            let (chore, more) = self.prepare_move(&guest.owner, &account.owner, trace_id).await?;
            writes.extend(more);
            moving = Some(chore);
        }
        let session = self.open_session(account, writes, AuditAction::SignedIn, address).await?;
        let session = session.ok_or_else(|| {
            Problem::conflict("The account has just been changed.").fix("Try again.")
        })?;
        if let Some(chore) = moving {
            self.await_move(chore, trace_id).await;
        }
        Ok(session)
    }

    /// Commits `writes` with a new session and its audit entry. `None` means that they were refused.
    async fn open_session(
        &self,
        account: &Account,
        mut writes: Vec<Write>,
        action: AuditAction,
        address: &str,
    ) -> Result<Option<Session>> {
        let (session, stored) = self.store.new_session(account)?;
        let deed = Deed { action, by: Some(&account.owner), address, target: None, detail: None };
        writes.extend(stored.into_iter().chain([self.store.put_audit(deed)?]));
        Ok((self.store.commit(writes).await? == Written::Yes).then_some(session))
    }
}

fn password_login(account: &Account) -> Result<&Login, Problem> {
    let login = account.login.as_ref().filter(|_| account.password.is_some());
    login.ok_or_else(|| {
        Problem::bad_request("This account has no password.")
            .fix("It is reached as a guest, by a key or by single sign-on.")
    })
}
