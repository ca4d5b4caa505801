//! Invites. Each lets one person sign up, and is stored under part of its code's digest.

use anyhow::Result;
use consort_domain::time::DAY;
use consort_protocol::{ErrorCode, Invite, Problem, UserRole};

use crate::table::Query;
use crate::{Key, Page, Paging, Store, Write, Written, digest, new_secret};

const PARTITION: &str = "INVITES";

fn id_of(code: &str) -> String {
    digest(code.trim())[..32].to_owned()
}

/// Refused if someone else has just used it.
pub fn use_invite(id: &str) -> Write {
    Write::delete(Key::new(PARTITION, id)).if_present()
}

impl Store {
    /// With no `role`, a deployment's first invite is an admin's.
    pub async fn create_invite(
        &self,
        role: Option<UserRole>,
        note: String,
        days: u64,
    ) -> Result<Invite> {
        let (code, created_at) = (new_secret("ci_")?, self.now());
        let invite = |usual| Invite {
            id: id_of(&code),
            role: role.unwrap_or(usual),
            note: note.clone(),
            created_at,
            expires_at: created_at + days * DAY,
            code: None,
        };
        let put = |invite: &Invite| {
            anyhow::Ok(
                Write::put(Key::new(PARTITION, &invite.id), invite)?.expiring(invite.expires_at),
            )
        };
        let first = Write::put(Key::new("SYSTEM", "INVITED"), &serde_json::json!({}))?.if_absent();
        let mut made = invite(UserRole::Admin);
        if self.commit(vec![put(&made)?, first]).await? == Written::Refused {
            made = invite(UserRole::User);
            self.table.apply(put(&made)?).await?;
        }
        Ok(Invite { code: Some(code), ..made })
    }

    pub async fn invite(&self, code: &str) -> Result<Invite> {
        let invite: Option<Invite> = self.table.get(&Key::new(PARTITION, id_of(code))).await?;
        let problem = Problem::new(
            ErrorCode::Forbidden,
            "The invite is not valid, has been used, or has lapsed.",
        );
        Ok(invite
            .filter(|invite| self.now() < invite.expires_at)
            .ok_or_else(|| problem.fix("Ask an admin for a new one."))?)
    }

    /// Those that can still be used.
    pub async fn invites(&self, paging: &Paging) -> Result<Page<Invite>> {
        let mut page: Page<Invite> = self.table.page(Query::all(PARTITION), paging).await?;
        page.items.retain(|invite| self.now() < invite.expires_at);
        Ok(page)
    }

    pub async fn revoke_invite(&self, id: &str) -> Result<()> {
        match self.commit(vec![use_invite(id)]).await? {
            Written::Yes => Ok(()),
            Written::Refused => Err(Problem::not_found("invite").into()),
        }
    }
}
