//! Invites. Each lets one person sign up, and is stored under part of its code's digest.

use std::collections::HashSet;

use consort_domain::error::{Error, Result};
use consort_domain::time::DAY;
use consort_protocol::{ErrorCode, Invite, Problem, UserRole};
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{
    AccountStatus, Caller, Key, Owner, Page, Paging, Store, Write, Written, digest, new_secret,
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
            Ok::<_, Error>(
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
        let row: Option<Row> = self.table.get(&Key::new(PARTITION, id_of(code))).await?;
        let problem = Problem::new(
            ErrorCode::Forbidden,
            "The invite is not valid, has been used, or has lapsed.",
        );
        Ok(self
            .usable(row)
            .await?
            .pop()
            .ok_or_else(|| problem.fix("Ask an admin for a new one."))?)
    }

    /// Those that can still be used.
    pub async fn invites(&self, paging: &Paging) -> Result<Page<Invite>> {
        let Page { items, next_cursor } = self.table.page(Query::all(PARTITION), paging).await?;
        Ok(Page { items: self.usable(items).await?, next_cursor })
    }

    async fn usable(&self, rows: impl IntoIterator<Item = Row>) -> Result<Vec<Invite>> {
        let rows: Vec<Row> =
            rows.into_iter().filter(|row| self.now() < row.invite.expires_at).collect();
        let makers: HashSet<Owner> = rows.iter().filter_map(|row| row.by.clone()).collect();
        let mut admins = self.accounts_of(makers.into_iter()).await?;
        admins
            .retain(|maker| (maker.role, maker.status) == (UserRole::Admin, AccountStatus::Active));
        let is_admin = |by: &Owner| admins.iter().any(|admin| admin.owner == *by);
        let good = rows.into_iter().filter(|row| row.by.as_ref().is_none_or(is_admin));
        Ok(good.map(|row| row.invite).collect())
    }

    pub(crate) async fn erase_invites(&self, by: &Owner) -> Result<()> {
        self.erase_where(PARTITION, |row: Row| {
            (row.by.as_ref() == Some(by)).then_some(row.invite.id)
        })
        .await
    }

    pub async fn revoke_invite(&self, id: &str) -> Result<()> {
        match self.commit(vec![use_invite(id)]).await? {
            Written::Yes => Ok(()),
            Written::Refused => Err(Problem::not_found("invite").into()),
        }
    }
}
