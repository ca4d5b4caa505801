//! The ways in: as a guest, by signing up, by password and by single sign-on.

use std::time::Duration;

use consort_domain::credentials::{check_password, check_username};
use consort_domain::error::{Result, internal};
use consort_domain::limits::check_length;
use consort_jobs::{JobRef, Route, Watched};
use consort_protocol::{AuditAction, Credentials, ErrorCode, Problem, Session, UserKind};
use consort_store::{
    Account, AccountStatus, AuditEvent, BackgroundKey, BackgroundKind, Caller, Login, Owner, Write,
    Written, use_invite,
};

use crate::{Access, Secret, Sessions, Visit};

/// Signing in waits this long, so that the page usually opens with everything there.
const WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

/// Someone who asks for an account, or to be let into one.
pub struct Newcomer<'a> {
    pub address: &'a str,
    /// The token that they came with. A guest, or a user who has only a key, keeps their data.
    pub caller: Option<Caller>,
    pub invite: Option<&'a str>,
    /// They need no invite.
    pub welcome: bool,
}

impl Sessions {
    pub async fn start_guest(&self, address: &str) -> Result<Session> {
        if self.policy.access != Access::Guest {
            let problem = Problem::new(ErrorCode::Forbidden, "This deployment takes no guests.");
            return Err(problem.fix("Log in, or ask its admin for an invite.").into());
        }
        self.count_newcomer(address).await?;
        let guest = Account::fresh(UserKind::Guest, self.store.now());
        self.open_session(&guest, guest.put()?, AuditAction::GuestStarted, address)
            .await?
            .ok_or_else(|| internal!("a new id was taken"))
    }

    pub async fn sign_up(
        &self,
        newcomer: &Newcomer<'_>,
        credentials: &Credentials,
    ) -> Result<Session> {
        let name = check_username(&credentials.username)?;
        check_password(&credentials.password)?;
        self.count_newcomer(newcomer.address).await?;
        let (login, hash) =
            (Login::username(&name), self.passwords.hash(&credentials.password).await?);
        let taken = || {
            Problem::conflict("That username is taken.").fix("Choose another, or log in.").into()
        };
        self.enrol(newcomer, &login, name, Some(hash)).await?.ok_or_else(taken)
    }

    pub async fn log_in(
        &self,
        token: Option<&str>,
        address: &str,
        credentials: &Credentials,
        trace_id: &str,
    ) -> Result<Session> {
        // People log in because their token has lapsed, so here that is no reason to refuse.
        let caller = match token {
            Some(token) => self.store.authenticate(token, address).await?,
            None => None,
        };
        let visitor = &Newcomer { address, caller, invite: None, welcome: false };
        let Credentials { username, password } = credentials;
        check_length("username and password", &format!("{username}{password}"), 1_000)?;
        let login = Login::username(username);
        let account = self.store.account_by_login(&login).await?;
        let hash = account.as_ref().and_then(|account| account.password.as_deref());
        let right = self.passwords.try_password(address, &login, password, hash).await?;
        match account {
            Some(account) if right => self.return_to(&account, visitor, trace_id).await,
            account => {
                self.audit
                    .note_failure(account.as_ref().map(|account| &account.owner), address)
                    .await?;
                let problem =
                    Problem::new(ErrorCode::Unauthorized, "The username or the password is wrong.");
                Err(problem.fix("An admin can reset a password.").into())
            }
        }
    }

    /// Takes the code that a visitor has brought back from the single sign-on provider.
    pub async fn finish_sign_on(
        &self,
        visit: &Visit<'_>,
        code: String,
        state: &str,
        mut newcomer: Newcomer<'_>,
        trace_id: &str,
    ) -> Result<Session> {
        let client_secret = self.secrets.read(Secret::OidcClient).await?;
        let identity = visit.identify(code, state, client_secret).await;
        // Without the cookie nothing was tried, and anyone could fill the log.
        if identity.is_err() && !visit.secret.is_empty() {
            self.audit.note_failure(None, newcomer.address).await?;
        }
        let identity = identity?;
        newcomer.welcome |= identity.welcome;
        self.sign_on(&newcomer, &identity.login, identity.name, trace_id).await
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
        if account.status != AccountStatus::Active {
            self.audit.note_failure(Some(&account.owner), address).await?;
            return Err(Problem::new(ErrorCode::Forbidden, "This account is disabled.")
                .fix("An admin can enable it.")
                .into());
        }
        let (mut writes, mut moving) = (vec![account.still_open()], None);
        if let Some(guest) = visitor.caller.as_ref().filter(|caller| caller.kind == UserKind::Guest)
        {
            let (job, more) = self.prepare_move(&guest.owner, &account.owner, trace_id).await?;
            writes.extend(more);
            moving = Some(job);
        }
        let session = self.open_session(account, writes, AuditAction::SignedIn, address).await?;
        let session = session.ok_or_else(|| {
            Problem::conflict("The account has just been changed.").fix("Try again.")
        })?;
        if let Some(job) = moving {
            self.await_move(job, trace_id).await;
        }
        Ok(session)
    }

    /// The writes that end the guest's sessions and store the job that moves their data.
    async fn prepare_move(
        &self,
        guest: &Owner,
        to: &Owner,
        trace_id: &str,
    ) -> Result<(BackgroundKey, Vec<Write>)> {
        let job = BackgroundKey::fresh(to);
        let mut account = self.store.account(guest).await?;
        account.epoch += 1;
        let mut writes = account.put()?;
        writes.push(job.put(BackgroundKind::MoveGuest { guest: guest.clone() }, trace_id)?);
        self.jobs.start_watching(Watched::Background(job.clone()), trace_id).await?;
        Ok((job, writes))
    }

    async fn await_move(&self, job: BackgroundKey, trace_id: &str) {
        self.jobs
            .send(
                Route::Background { dead: false },
                JobRef::Background { key: job.clone() },
                trace_id,
                0,
            )
            .await;
        let done = async {
            while let Ok(Some(_)) = self.store.background_job(&job).await {
                tokio::time::sleep(POLL).await;
            }
        };
        let _ = tokio::time::timeout(WAIT, done).await;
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
        let event =
            AuditEvent { action, by: Some(&account.owner), address, target: None, detail: None };
        writes.extend(stored.into_iter().chain([self.store.put_audit(event)?]));
        Ok((self.store.commit(writes).await? == Written::Yes).then_some(session))
    }
}
