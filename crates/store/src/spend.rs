//! Daily spend. A hold is an attribute of the day's item, so reserving and settling can be repeated.

use std::collections::HashMap;

use consort_domain::error::{Error, Result};
use consort_domain::time::{self, DAY, SECOND};
use consort_protocol::{DaySpent, Millis, ModelCall, Spent, UserSpent};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use crate::owner::TEAM;
use crate::table::Query;
use crate::{Key, Owner, Page, Paging, Store, Write, Written};

pub const NANOS_PER_USD: f64 = 1e9;
const KEPT: Millis = 90 * DAY;
const SHARE_NANOS: u64 = 500 * NANOS_PER_USD as u64;
const HOLD: &str = "hold:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amount {
    pub tokens: u64,
    /// Billionths of a dollar: an embedded query costs less than a millionth.
    pub nanos: u64,
}

/// One day's account of a user, or of the whole deployment.
#[derive(Clone, Debug)]
pub struct Ledger(Key);

#[derive(Debug, Default)]
pub struct Tally {
    /// What was spent, and what is held.
    pub total: Amount,
    pub calls: u64,
    /// Each hold's amount, and when its call must have ended.
    pub holds: HashMap<String, (Amount, Millis)>,
}

type Attributes = HashMap<String, serde_json::Value>;

impl Amount {
    pub fn usd(self) -> f64 {
        self.nanos as f64 / NANOS_PER_USD
    }
}

impl Tally {
    fn read(item: &Attributes) -> Self {
        let number = |name: &str| item.get(name).and_then(serde_json::Value::as_u64).unwrap_or(0);
        let hold = |(name, value): (&String, &serde_json::Value)| {
            Some((name.strip_prefix(HOLD)?.to_owned(), Deserialize::deserialize(value).ok()?))
        };
        let total = Amount { tokens: number("tokens"), nanos: number("nanos") };
        Self { total, calls: number("calls"), holds: item.iter().filter_map(hold).collect() }
    }

    pub fn describe(&self) -> Spent {
        let spent = self.spent();
        Spent { tokens: spent.tokens, cost_usd: spent.usd(), calls: self.calls }
    }

    pub fn spent(&self) -> Amount {
        self.holds.values().fold(self.total, |left, (held, _)| Amount {
            tokens: left.tokens.saturating_sub(held.tokens),
            nanos: left.nanos.saturating_sub(held.nanos),
        })
    }
}

impl Ledger {
    pub const PARTS: usize = 16;

    pub fn user(owner: &Owner, at: Millis) -> Self {
        Self(Key::new(owner.partition(), format!("SPEND#{}", time::day(at))))
    }

    /// One part of the deployment's day. See [`Self::parts`].
    pub fn deployment(at: Millis, part: usize) -> Self {
        let part = if part == 0 { String::new() } else { format!("#{part}") };
        Self(Key::new(format!("SPEND#{}{part}", time::day(at)), "SPEND"))
    }

    /// The share of a daily cap that each part in use may spend. Every call writes one part twice,
    /// so a cap that allows many calls is spread over many. Raising a cap shrinks no share.
    pub fn parts(cap_nanos: u64) -> Vec<u64> {
        let each = SHARE_NANOS.max(cap_nanos.div_ceil(Self::PARTS as u64));
        (0..cap_nanos.div_ceil(each).max(1)).map(|part| each.min(cap_nanos - part * each)).collect()
    }
}

fn calls_partition(owner: &Owner) -> String {
    format!("CALLS#{owner}")
}

impl Store {
    pub async fn tally(&self, ledger: &Ledger) -> Result<Tally> {
        Ok(Tally::read(&self.table.get(&ledger.0).await?.unwrap_or_default()))
    }

    /// What `owner`, or the whole deployment, spent on each of the last `days`. Oldest first.
    pub async fn spend_by_day(&self, owner: Option<&Owner>, days: u64) -> Result<Vec<DaySpent>> {
        let times: Vec<Millis> =
            (0..days).rev().map(|ago| self.now().saturating_sub(ago * DAY)).collect();
        let keys = |at: &Millis| match owner {
            Some(owner) => vec![Ledger::user(owner, *at).0],
            None => (0..Ledger::PARTS).map(|part| Ledger::deployment(*at, part).0).collect(),
        };
        let wanted: Vec<Key> = times.iter().flat_map(keys).collect();
        let items: Vec<Attributes> = match wanted.first().filter(|_| owner.is_some()) {
            Some(first) => {
                self.table
                    .query(Query::between(&first.pk, first.sk.clone(), "SPEND#~".to_owned()))
                    .try_collect()
                    .await?
            }
            None => self.table.get_all(&wanted).await?,
        };
        let key = |item: &Attributes| {
            Some(Key::new(item.get("pk")?.as_str()?, item.get("sk")?.as_str()?))
        };
        let found: HashMap<Key, Spent> = items
            .iter()
            .filter_map(|item| Some((key(item)?, Tally::read(item).describe())))
            .collect();
        let on = |at: &Millis| {
            let mut spent = Spent::default();
            keys(at).iter().filter_map(|key| found.get(key)).for_each(|part| spent += *part);
            DaySpent { day: time::day(*at), spent }
        };
        Ok(times.iter().map(on).collect())
    }

    /// What a page of the users spent over the last `days`. The team's library is on the first.
    pub async fn spend_by_user(&self, days: u64, paging: &Paging) -> Result<Page<UserSpent>> {
        let Page { items, next_cursor } = self.accounts(paging).await?;
        let team = paging.cursor.is_none().then(|| (Owner(TEAM.to_owned()), None));
        let users = items.into_iter().map(|account| (account.owner, account.name)).chain(team);
        let total = |(owner, name): (Owner, Option<String>)| async move {
            let mut spent = Spent::default();
            self.spend_by_day(Some(&owner), days)
                .await?
                .into_iter()
                .for_each(|day| spent += day.spent);
            Ok::<_, Error>((spent.calls > 0).then_some(UserSpent { user_id: owner.0, name, spent }))
        };
        let totals: Vec<_> = stream::iter(users).map(total).buffered(16).try_collect().await?;
        Ok(Page { items: totals.into_iter().flatten().collect(), next_cursor })
    }

    /// Holds `amount` if the total then stays within `limit`. What takes none of a budget, such as
    /// an embedding's tokens, is not stopped by it. A repeat of a hold is refused.
    pub async fn reserve(
        &self,
        ledger: &Ledger,
        hold: &str,
        amount: Amount,
        limit: Amount,
        until: Millis,
    ) -> Result<Written> {
        let room = |limit: u64, amount: u64| {
            if amount == 0 { Some(u64::MAX) } else { limit.checked_sub(amount) }
        };
        let (Some(tokens), Some(nanos)) =
            (room(limit.tokens, amount.tokens), room(limit.nanos, amount.nanos))
        else {
            return Ok(Written::Refused);
        };
        let write = Write::update(ledger.0.clone(), "ADD #tokens :tokens, #nanos :nanos SET #hold = :hold, #expires = :expires")
            .when("attribute_not_exists(#hold) AND (attribute_not_exists(#nanos) OR (#tokens <= :tokenRoom AND #nanos <= :nanoRoom))")
            .alias("hold", format!("{HOLD}{hold}"))
            .any(":hold", &(amount, until))?
            .number(":tokens", amount.tokens)
            .number(":nanos", amount.nanos)
            .number(":tokenRoom", tokens)
            .number(":nanoRoom", nanos)
            .number(":expires", (until + KEPT) / SECOND);
        self.commit(vec![write]).await
    }

    /// Replaces a hold with what its call used, or with `None` gives it back.
    pub async fn settle(
        &self,
        ledger: &Ledger,
        hold: &str,
        held: Amount,
        used: Option<Amount>,
    ) -> Result<()> {
        let change = |used: u64, held: u64| i128::from(used) - i128::from(held);
        let write = Write::update(
            ledger.0.clone(),
            "ADD #tokens :tokens, #nanos :nanos, #calls :calls REMOVE #hold",
        )
        .when("attribute_exists(#hold)")
        .alias("hold", format!("{HOLD}{hold}"))
        .number(":tokens", change(used.unwrap_or_default().tokens, held.tokens))
        .number(":nanos", change(used.unwrap_or_default().nanos, held.nanos))
        .number(":calls", u8::from(used.is_some()));
        self.table.apply(write).await
    }

    pub async fn record_call(&self, owner: &Owner, call: &ModelCall) -> Result<()> {
        let key =
            Key::new(calls_partition(owner), format!("{}#{}", time::day(call.created_at), call.id));
        self.table.apply(Write::put(key, call)?.expiring(call.created_at + KEPT)).await
    }

    /// The calls of the day that `at` falls in, newest first.
    pub fn calls(&self, owner: &Owner, at: Millis) -> BoxStream<'_, Result<ModelCall>> {
        self.table.query(Query::prefix(calls_partition(owner), &time::day(at)).newest_first())
    }
}
