//! The audit log. A partition holds one day, since this table's partitions may hold only 10 GB.

use std::collections::{HashMap, HashSet};

use consort_domain::error::Result;
use consort_domain::text::clip;
use consort_domain::time::{self, DAY};
use consort_protocol::{AuditAction, AuditEntry, Millis, Problem};
use futures::{StreamExt, TryStreamExt, stream};

use crate::owner::ADMIN;
use crate::table::Query;
use crate::{Caller, Key, Owner, Page, Paging, Store, Write, new_id};

const KEPT_DAYS: u64 = 90;
const DETAIL_CHARACTERS: usize = 2_000;
/// A page of a filtered list ends after this many entries have been looked at.
const LOOKED_AT: usize = 5_000;

/// Something that the audit log is to record.
pub struct AuditEvent<'a> {
    pub action: AuditAction,
    pub by: Option<&'a Owner>,
    pub address: &'a str,
    pub target: Option<&'a str>,
    pub detail: Option<String>,
}

impl Caller {
    pub fn did<'a>(&'a self, action: AuditAction, target: &'a str) -> AuditEvent<'a> {
        AuditEvent {
            action,
            by: Some(&self.owner),
            address: &self.address,
            target: Some(target),
            detail: None,
        }
    }
}

impl AuditEvent<'_> {
    pub fn detail(self, detail: impl ToString) -> Self {
        Self { detail: Some(clip(&detail.to_string(), DETAIL_CHARACTERS)), ..self }
    }
}

fn partition(day: u64) -> String {
    format!("AUDIT#{}", time::day(day * DAY))
}

impl Store {
    /// The write that records `event`, to be committed with the change itself.
    pub fn put_audit(&self, event: AuditEvent) -> Result<Write> {
        let now = self.now();
        let entry = AuditEntry {
            id: new_id(),
            action: event.action,
            user_id: event.by.map(Owner::to_string),
            name: None,
            address: event.address.to_owned(),
            target: event.target.map(str::to_owned),
            detail: event.detail,
            created_at: now,
        };
        Ok(Write::put(Key::new(partition(now / DAY), &entry.id), &entry)?
            .expiring(now + KEPT_DAYS * DAY))
    }

    pub async fn audit(&self, event: AuditEvent<'_>) -> Result<()> {
        self.table.apply(self.put_audit(event)?).await
    }

    /// The entries that `wanted` picks, newest first. A page may be short and still have a next.
    pub async fn audit_entries(
        &self,
        paging: &Paging,
        wanted: impl Fn(&AuditEntry) -> bool,
    ) -> Result<Page<AuditEntry>> {
        let today = self.now() / DAY;
        let (from, before) = match &paging.cursor {
            Some(cursor) => read_cursor(cursor)
                .filter(|(day, _)| *day <= today)
                .ok_or_else(Problem::bad_cursor)?,
            None => (today, "~"),
        };
        let day = |day: u64| {
            let last = if day == from { before } else { "~" };
            let query = Query::between(partition(day), "0".to_owned(), last.to_owned());
            self.table
                .query::<AuditEntry>(query.newest_first().page_size(paging.limit.max(100) + 2))
        };
        // The admin token's account was made with the log, so no earlier day has entries.
        let began = self
            .find_account(&Owner(ADMIN.to_owned()))
            .await?
            .map_or(0, |admin| admin.created_at / DAY);
        let mut entries = stream::iter(
            (today.saturating_sub(KEPT_DAYS).max(began.saturating_sub(1))..=from).rev(),
        )
        .flat_map(day);
        let (mut items, mut looked_at, mut next_cursor) = (Vec::new(), 0, None);
        while let Some(entry) = entries.try_next().await? {
            looked_at += 1;
            let cursor = write_cursor(entry.created_at, &entry.id);
            items.extend((entry.id != before && wanted(&entry)).then_some(entry));
            if items.len() == paging.limit || looked_at == LOOKED_AT {
                next_cursor = Some(cursor);
                break;
            }
        }
        let owners: HashSet<Owner> =
            items.iter().filter_map(|entry| entry.user_id.clone().map(Owner)).collect();
        let accounts = self.accounts_of(owners.into_iter()).await?.into_iter();
        let names: HashMap<String, String> =
            accounts.filter_map(|account| Some((account.owner.0, account.name?))).collect();
        for entry in &mut items {
            entry.name = entry.user_id.as_ref().and_then(|id| names.get(id)).cloned();
        }
        Ok(Page { items, next_cursor })
    }
}

fn write_cursor(at: Millis, id: &str) -> String {
    format!("{}-{id}", at / DAY)
}

fn read_cursor(cursor: &str) -> Option<(u64, &str)> {
    let (day, id) = cursor.split_once('-')?;
    Some((day.parse().ok()?, id))
        .filter(|_| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
