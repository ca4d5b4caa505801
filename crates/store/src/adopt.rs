//! Gives an account to the users of format 1, who had only tokens.

use consort_domain::error::Result;
use consort_protocol::UserKind;
use serde::Deserialize;
use serde_json::Value;

use crate::owner::ADMIN;
use crate::tokens::{KeyRow, TokenRow};
use crate::{Account, Key, Owner, Store};

impl Store {
    /// Does so for one page of the table, and gives the cursor of the next.
    pub async fn adopt_users(&self, cursor: Option<String>) -> Result<Option<String>> {
        self.adopt(Owner(ADMIN.to_owned()), UserKind::User).await?;
        let (items, next) = self.table.scan::<Value>(["TOKEN#", "KEYS"], cursor).await?;
        for item in items {
            match Key::deserialize(&item)?.pk.strip_prefix("TOKEN#") {
                Some(digest) => self.adopt_token(digest, &TokenRow::deserialize(&item)?).await?,
                None => self.table.apply_all(KeyRow::deserialize(&item)?.put()?).await?,
            }
        }
        Ok(next)
    }

    pub(crate) async fn adopt_token(&self, digest: &str, row: &TokenRow) -> Result<()> {
        let Some(kind) = row.kind else { return Ok(()) };
        if row.valid_until.is_some() {
            let [_, listed] = row.put_session(digest)?;
            self.table.apply(listed).await?;
        }
        self.adopt(row.owner.clone(), kind).await
    }

    async fn adopt(&self, owner: Owner, kind: UserKind) -> Result<()> {
        // An admin could give a guest a key, which made them a user.
        let account = match self.find_account(&owner).await? {
            Some(account) if account.kind == kind || kind == UserKind::Guest => return Ok(()),
            Some(mut guest) => {
                guest.kind = kind;
                guest
            }
            None => Account::of(owner, kind, self.now()),
        };
        self.commit(account.put()?).await.map(drop)
    }
}
