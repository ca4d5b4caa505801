//! Invites. Each lets one person sign up, and is stored under part of its code's digest.

use anyhow::Result;
use consort_domain::time::DAY;
use consort_protocol::{ErrorCode, Invite, Problem, UserRole};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{
    Caller, Key, Owner, Page, Paging, Standing, Store, Write, Written, digest, new_secret,
};

const PARTITION: &str = "INVITES";

#[derive(Serialize, Deserialize)]
struct Row {
    #[serde(flatten)]
    invite: Invite,
    /// The admin who made it, unless that was by the admin token. It is good only while they are one.
    by: Option<Owner>,
}

fn id_of(code: &str) -> String {
    digest(code.trim())[..32].to_owned()
}

/// Refused if someone else has just used it.
pub fn use_invite(id: &str) -> Write {
    Write::delete(Key::new(PARTITION, id)).if_present()
}

impl Store {
    /// With no `role`, a deployment's first invite is an admin's, if it is made by the admin token.
    pub async fn create_invite(
        &self,
        admin: &Caller,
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
        let by = admin.credential.is_some().then(|| admin.owner.clone());
        let put = |invite: &Invite| {
            anyhow::Ok(
                Write::put(
                    Key::new(PARTITION, &invite.id),
                    &Row { invite: invite.clone(), by: by.clone() },
                )?
                .expiring(invite.expires_at),
            )
        };
        let first = Write::put(Key::new("SYSTEM", "INVITED"), &serde_json::json!({}))?.if_absent();
        let mut made = invite(if by.is_none() { UserRole::Admin } else { UserRole::User });
        if self.commit(vec![put(&made)?, first]).await? == Written::Refused {
            made = invite(UserRole::User);
            self.table.apply(put(&made)?).await?;
        }
        Ok(Invite { code: Some(code), ..made })
    }

    pub async fn invite(&self, code: &str) -> Result<Invite> {
        let mut row: Option<Row> = self.table.get(&Key::new(PARTITION, id_of(code))).await?;
        if let Some(by) = row.as_ref().and_then(|row| row.by.as_ref()) {
            let maker = self.find_account(by).await?;
            row = row.filter(|_| {
                maker.is_some_and(|maker| {
                    (maker.role, maker.standing) == (UserRole::Admin, Standing::Active)
                })
            });
        }
        let invite = row.map(|row| row.invite);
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

    pub(crate) async fn erase_invites(&self, by: &Owner) -> Result<()> {
        let rows: Vec<Row> = self.table.partition(PARTITION).try_collect().await?;
        let made = rows.into_iter().filter(|row| row.by.as_ref() == Some(by));
        self.table
            .apply_all(made.map(|row| Write::delete(Key::new(PARTITION, row.invite.id))).collect())
            .await
    }

    pub async fn revoke_invite(&self, id: &str) -> Result<()> {
        match self.commit(vec![use_invite(id)]).await? {
            Written::Yes => Ok(()),
            Written::Refused => Err(Problem::not_found("invite").into()),
        }
    }
}
