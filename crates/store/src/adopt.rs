//! Gives an account to the users of format 1, who had only tokens.

use anyhow::Result;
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
            let writes = match Key::deserialize(&item)?.pk.strip_prefix("TOKEN#") {
                Some(digest) => {
                    let row = TokenRow::deserialize(&item)?;
                    let kind =
                        if item["kind"] == "user" { UserKind::User } else { UserKind::Guest };
                    self.adopt(row.owner.clone(), kind).await?;
                    let [_, listed] = row.put_session(digest)?;
                    Vec::from_iter(row.valid_until.map(|_| listed))
                }
                None => KeyRow::deserialize(&item)?.put()?,
            };
            self.table.apply_all(writes).await?;
        }
        Ok(next)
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
