//! Whose a token is, and the end of a session.

use std::sync::Arc;

use consort_domain::error::Result;
use consort_jobs::Jobs;
use consort_protocol::{AuditAction, ErrorCode, Problem, Session, UserKind, UserRole};
use consort_store::{Caller, Store};

use crate::{Access, Accounts, Audit, Newcomer, Passwords, Policy, Secret, Secrets};

#[derive(Clone)]
pub struct Sessions {
    pub store: Store,
    pub jobs: Jobs,
    pub secrets: Arc<dyn Secrets>,
    pub policy: Arc<Policy>,
    pub passwords: Passwords,
    pub accounts: Accounts,
    pub audit: Audit,
}

impl Sessions {
    pub async fn authenticate(&self, token: Option<&str>, address: &str) -> Result<Caller> {
        let token = token.filter(|token| !token.is_empty());
        let caller = self
            .identify(token.ok_or_else(|| unauthorized("The request has no token."))?, address)
            .await?;
        // Guests who came while they were welcome are shut out with the rest.
        if caller.kind == UserKind::Guest && self.policy.access != Access::Guest {
            return Err(unauthorized("This deployment no longer takes guests.").into());
        }
        Ok(caller)
    }

    /// Whose token this is, whether or not they are let in.
    pub(crate) async fn identify(&self, token: &str, address: &str) -> Result<Caller> {
        let store = &self.store;
        let caller = match store.authenticate(token, address).await? {
            Some(caller) => Some(caller),
            None => store.authenticate_admin(
                token,
                &self.secrets.required(Secret::AdminToken).await?,
                address,
            ),
        };
        Ok(caller.ok_or_else(|| unauthorized("The token is not valid, or has lapsed."))?)
    }

    pub async fn authenticate_admin(&self, token: Option<&str>, address: &str) -> Result<Caller> {
        let caller = self.authenticate(token, address).await?;
        if caller.role != UserRole::Admin {
            let problem = Problem::new(ErrorCode::Forbidden, "Only an admin may do this.");
            return Err(problem.fix("Sign in as an admin, or use the admin token.").into());
        }
        Ok(caller)
    }

    /// Fails once the caller's token has been revoked.
    pub async fn check(&self, caller: &Caller) -> Result<()> {
        self.store.check_signed_in(caller).await
    }

    pub async fn is_valid(&self, caller: &Caller) -> Result<bool> {
        self.store.is_still_signed_in(caller).await
    }

    pub async fn refresh(&self, token: &str, address: &str) -> Result<Session> {
        let caller = self.authenticate(Some(token), address).await?;
        self.store.describe_session(token, &caller).await
    }

    /// Says whether there was a session to end.
    pub async fn sign_out(&self, caller: &Caller, everywhere: bool) -> Result<bool> {
        if everywhere {
            self.accounts.end_sessions(&caller.owner).await?;
        }
        let ended = self.store.end_session(caller).await? || everywhere;
        if ended {
            let action =
                if everywhere { AuditAction::SessionsEnded } else { AuditAction::SignedOut };
            self.audit.record(caller.did(action, &caller.owner.to_string())).await;
        }
        Ok(ended)
    }

    /// A token that has lapsed is refused, not passed over: its holder expects to keep their data.
    pub async fn newcomer<'a>(
        &self,
        token: Option<&str>,
        address: &'a str,
        invite: Option<&'a str>,
    ) -> Result<Newcomer<'a>> {
        let caller = match token {
            Some(token) => Some(self.identify(token, address).await?),
            None => None,
        };
        Ok(Newcomer { address, caller, invite, welcome: self.policy.access >= Access::Signup })
    }
}

fn unauthorized(message: &str) -> Problem {
    Problem::new(ErrorCode::Unauthorized, message)
        .fix("Sign in again, or send an API key as Authorization: Bearer.")
}
