//! Daily spend. A hold is an attribute of the day's item, so reserving and settling can be repeated.

use std::collections::HashMap;

use anyhow::Result;
use consort_domain::time::{self, DAY, SECOND};
use consort_protocol::{Millis, ModelCall};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Key, Owner, Store, Write, Written};

const KEPT: Millis = 90 * DAY;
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

impl Tally {
    pub fn spent(&self) -> Amount {
        self.holds.values().fold(self.total, |left, (held, _)| Amount {
            tokens: left.tokens.saturating_sub(held.tokens),
            nanos: left.nanos.saturating_sub(held.nanos),
        })
    }
}

impl Ledger {
    pub fn user(owner: &Owner, at: Millis) -> Self {
        Self(Key::new(owner.partition(), format!("SPEND#{}", time::day(at))))
    }

    pub fn deployment(at: Millis) -> Self {
        Self(Key::new(format!("SPEND#{}", time::day(at)), "SPEND"))
    }
}

fn calls_partition(owner: &Owner) -> String {
    format!("CALLS#{owner}")
}

impl Store {
    pub async fn tally(&self, ledger: &Ledger) -> Result<Tally> {
        let item: HashMap<String, serde_json::Value> =
            self.table.get(&ledger.0).await?.unwrap_or_default();
        let number = |name: &str| item.get(name).and_then(serde_json::Value::as_u64).unwrap_or(0);
        let hold = |(name, value): (&String, &serde_json::Value)| {
            Some((name.strip_prefix(HOLD)?.to_owned(), Deserialize::deserialize(value).ok()?))
        };
        let total = Amount { tokens: number("tokens"), nanos: number("nanos") };
        Ok(Tally { total, calls: number("calls"), holds: item.iter().filter_map(hold).collect() })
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
