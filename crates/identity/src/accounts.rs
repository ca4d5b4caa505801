//! Accounts, as their users and an admin see and change them.

use consort_domain::credentials::{Tries, check_password};
use consort_domain::error::Result;
use consort_domain::limits::{INSTRUCTION_CHARACTERS, check_dollars, check_length, daily_tokens};
use consort_jobs::{Jobs, Watched};
use consort_protocol::{
    Allowance, AuditAction, ErrorCode, Me, PasswordChange, Problem, UserKind, UserList, UserPatch,
    UserRole,
};
use consort_store::{
    Account, AccountStatus, BackgroundKind, Caller, Ledger, Login, NANOS_PER_USD, Owner, Paging,
    Store, Tried, Written, new_secret,
};
use serde_json::json;

use crate::{Audit, Passwords};

#[derive(Clone)]
pub struct Accounts {
    pub store: Store,
    pub jobs: Jobs,
    pub passwords: Passwords,
    pub audit: Audit,
}

impl Accounts {
    pub async fn me(&self, caller: &Caller) -> Result<Me> {
        let (store, owner) = (&self.store, &caller.owner);
        let ledger = Ledger::user(owner, store.now());
        let (account, profile, mut config, tally) = tokio::try_join!(
            store.account(owner),
            store.profile(owner),
            store.config(),
            store.tally(&ledger)
        )?;
        account.apply_budget(&mut config.limits);
        let usage = Allowance {
            tokens_today: tally.spent().tokens,
            daily_budget: daily_tokens(&config.limits, caller.kind).0,
            cost_today_usd: tally.spent().usd(),
            daily_cost_usd: config.limits.user_daily_cost_usd,
        };
        Ok(Me {
            user_id: owner.to_string(),
            kind: caller.kind,
            role: caller.role,
            name: account.name,
            has_password: account.password.is_some(),
            instructions: profile.instructions,
            usage,
        })
    }

    pub async fn set_instructions(&self, owner: &Owner, instructions: &str) -> Result<()> {
        check_length("instructions", instructions, INSTRUCTION_CHARACTERS)?;
        self.store.set_instructions(owner, instructions.trim()).await
    }

    pub async fn get(&self, id: &str) -> Result<Account> {
        self.store.account_by_id(id).await
    }

    pub async fn list(&self, username: Option<String>, paging: &Paging) -> Result<UserList> {
        let store = &self.store;
        let (accounts, next_cursor) = match username {
            Some(name) => {
                (Vec::from_iter(store.account_by_login(&Login::username(&name)).await?), None)
            }
            None => store.accounts(paging).await.map(|page| (page.items, page.next_cursor))?,
        };
        Ok(UserList { users: accounts.into_iter().map(Account::describe).collect(), next_cursor })
    }

    pub async fn change(&self, admin: &Caller, id: &str, patch: &UserPatch) -> Result<Account> {
        let owner = self.get(id).await?.owner;
        let account = self.store.change_account(&owner, |account| apply(patch, account)).await?;
        self.audit.record(admin.did(AuditAction::UserChanged, id).detail(json!(patch))).await;
        Ok(account)
    }

    /// The user is shut out at once. What they held is erased in the background.
    pub async fn delete_account(&self, by: &Caller, owner: &Owner, trace_id: &str) -> Result<()> {
        self.tombstone_account(owner, Some(by), trace_id).await
    }

    /// `by` is whom the audit log names, if anyone asked for this.
    pub async fn tombstone_account(
        &self,
        owner: &Owner,
        by: Option<&Caller>,
        trace_id: &str,
    ) -> Result<()> {
        loop {
            let account = self.store.account(owner).await?;
            if account.is_admin_token() {
                return Err(
                    Problem::bad_request("The admin token's user cannot be deleted.").into()
                );
            }
            self.jobs.start_watching(Watched::Erasure(owner.clone()), trace_id).await?;
            let mut writes = account.delete()?;
            if let Some(by) = by {
                writes.push(
                    self.store
                        .put_audit(by.did(AuditAction::AccountDeleted, &owner.to_string()))?,
                );
            }
            if self
                .jobs
                .commit_with_job(owner, writes, BackgroundKind::EraseAccount, trace_id)
                .await?
                == Written::Yes
            {
                return Ok(());
            }
        }
    }

    /// Ends every session but the caller's.
    pub async fn change_password(&self, caller: &Caller, change: &PasswordChange) -> Result<()> {
        check_password(&change.new_password)?;
        let account = self.store.account(&caller.owner).await?;
        let login = password_login(&account)?;
        let old = account.password.as_deref();
        if !self.passwords.try_password(&caller.address, login, &change.old_password, old).await? {
            self.audit.note_failure(Some(&caller.owner), &caller.address).await?;
            return Err(Problem::new(ErrorCode::Forbidden, "The old password is wrong.").into());
        }
        let account = self.set_password(&account, &change.new_password).await?;
        self.store.keep_session(caller, &account).await
    }

    /// Gives the user a new password, ends their sessions, and lets them try at once.
    pub async fn reset_password(&self, account: &Account) -> Result<String> {
        let (login, password) = (password_login(account)?, new_secret("")?[..20].to_owned());
        self.set_password(account, &password).await?;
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

    async fn set_password(&self, read: &Account, password: &str) -> Result<Account> {
        let hash = self.passwords.hash(password).await?;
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
}

fn apply(patch: &UserPatch, account: &mut Account) -> Result<(), Problem> {
    if account.is_admin_token() && (patch.role.is_some() || patch.disabled.is_some()) {
        return Err(Problem::bad_request("The admin token is always an admin's.")
            .fix("To shut its holders out, replace it."));
    }
    if account.kind == UserKind::Guest && patch.role == Some(UserRole::Admin) {
        return Err(
            Problem::bad_request("A guest cannot be an admin.").fix("Have them sign up first.")
        );
    }
    patch.daily_cost_usd.flatten().map_or(Ok(()), check_dollars)?;
    account.role = patch.role.unwrap_or(account.role);
    account.daily_tokens = patch.daily_tokens.unwrap_or(account.daily_tokens);
    // Rounded to what is counted: DynamoDB refuses a number below 1e-130.
    let counted = |usd: f64| (usd * NANOS_PER_USD).round() / NANOS_PER_USD;
    account.daily_cost_usd = patch.daily_cost_usd.unwrap_or(account.daily_cost_usd).map(counted);
    if let Some(disabled) = patch.disabled {
        account.status = if disabled { AccountStatus::Disabled } else { AccountStatus::Active };
        // A guest's session is the only way to their data, so it is to work again once they are enabled.
        account.epoch += u64::from(disabled && account.kind == UserKind::User);
    }
    Ok(())
}

fn password_login(account: &Account) -> Result<&Login, Problem> {
    let login = account.login.as_ref().filter(|_| account.password.is_some());
    login.ok_or_else(|| {
        Problem::bad_request("This account has no password.")
            .fix("It is reached as a guest, by a key or by single sign-on.")
    })
}
