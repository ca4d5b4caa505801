//! Reports of what has been spent on models.

use std::collections::BTreeMap;

use consort_domain::error::Result;
use consort_protocol::{ModelCall, Problem, SpendReport, Spent, UsageReport, UserSpent};
use consort_store::{Owner, Store};
use futures::TryStreamExt;

use crate::Paging;

const RECENT_CALLS: usize = 50;
const DAYS: u64 = 30;

#[derive(Clone)]
pub struct Spend {
    pub store: Store,
}

impl Spend {
    pub async fn of_user(&self, owner: &Owner) -> Result<UsageReport> {
        let store = &self.store;
        let mut report = UsageReport {
            today: Spent::default(),
            days: store.spend_by_day(Some(owner), DAYS).await?,
            by_agent: BTreeMap::new(),
            by_model: BTreeMap::new(),
            recent: Vec::new(),
        };
        let mut calls = store.calls(owner, store.now());
        while let Some(call) = calls.try_next().await? {
            report.today += spent(&call);
            *report.by_agent.entry(call.agent.clone()).or_default() += spent(&call);
            *report.by_model.entry(call.model.clone()).or_default() += spent(&call);
            report.recent.extend((report.recent.len() < RECENT_CALLS).then_some(call));
        }
        Ok(report)
    }

    pub async fn report(&self, days: u64, paging: &Paging) -> Result<SpendReport> {
        check_days(days)?;
        let store = &self.store;
        let (days, page, config) = tokio::try_join!(
            store.spend_by_day(None, days),
            store.spend_by_user(days, paging),
            store.config()
        )?;
        Ok(SpendReport {
            days,
            daily_cost_usd: config.limits.daily_cost_usd,
            users: page.items,
            next_cursor: page.next_cursor,
        })
    }

    pub async fn csv(&self, days: u64) -> Result<Vec<u8>> {
        check_days(days)?;
        // A spreadsheet takes a cell that starts with one of these for a formula.
        let text = |cell: String| {
            if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                format!("'{cell}")
            } else {
                cell
            }
        };
        // Excel needs the byte order mark to read UTF-8.
        let mut csv = csv::Writer::from_writer(Vec::from("\u{feff}"));
        csv.write_record(["userId", "name", "calls", "tokens", "costUsd"])?;
        let mut paging = Paging { limit: 1_000, cursor: None };
        loop {
            let page = self.store.spend_by_user(days, &paging).await?;
            for UserSpent { user_id, name, spent } in page.items {
                csv.serialize((
                    text(user_id),
                    name.map(text),
                    spent.calls,
                    spent.tokens,
                    format!("{:.6}", spent.cost_usd),
                ))?;
            }
            paging.cursor = page.next_cursor;
            if paging.cursor.is_none() {
                return Ok(csv.into_inner()?);
            }
        }
    }
}

fn check_days(days: u64) -> Result<(), Problem> {
    if (1..=90).contains(&days) {
        Ok(())
    } else {
        Err(Problem::bad_request("days must be from 1 to 90."))
    }
}

fn spent(call: &ModelCall) -> Spent {
    Spent { tokens: call.input_tokens + call.output_tokens, cost_usd: call.cost_usd, calls: 1 }
}
