//! Rate limits, and the slots that cap how much runs at once.

use std::net::Ipv6Addr;

use aws_sdk_dynamodb::types::AttributeValue;
use consort_domain::error::Result;
use consort_domain::text::fingerprint;
use consort_domain::time::{self, HOUR, MINUTE, SECOND};
use consort_protocol::{ErrorCode, Millis, Problem};

use crate::{Key, Owner, Store, Write, Written};

#[derive(Clone, Copy, Debug)]
pub enum Pool {
    Runs,
    Ingests,
}

/// An item is written twice for each holder, and grows with them, so a larger pool is spread out.
const SLOTS_IN_ONE_ITEM: u32 = 256;
const PARTS: u32 = 16;

impl Pool {
    fn update(self, expression: &str, holder: &str, spread: bool) -> Write {
        let name = match self {
            Self::Runs => "RUNS",
            Self::Ingests => "INGESTS",
        };
        let part = fingerprint(holder) % u64::from(PARTS);
        Write::update(
            Key::new(if spread { format!("PLACES#{part}") } else { "PLACES".to_owned() }, name),
            expression,
        )
        .value(":set", AttributeValue::Ss(vec![holder.to_owned()]))
        .text(":holder", holder)
    }
}

/// One IPv6 customer has a whole /64, so that counts as one address.
pub(crate) fn address_partition(address: &str) -> String {
    match address.parse::<Ipv6Addr>() {
        Ok(address) => format!("ADDRESS#{:016x}", address.to_bits() >> 64),
        Err(_) => format!("ADDRESS#{address}"),
    }
}

impl Store {
    /// Counts one use against the limit called `name`, or refuses it.
    pub async fn count_use(&self, owner: &Owner, name: &str, per_minute: u32) -> Result<()> {
        self.count(owner.partition(), name, per_minute, MINUTE).await
    }

    /// Counts a new guest or user against the address that asked for it, or refuses it.
    pub async fn count_new_account(&self, address: &str, per_hour: u32) -> Result<()> {
        self.count(address_partition(address), "newAccountsPerHour", per_hour, HOUR).await
    }

    async fn count(&self, partition: String, name: &str, limit: u32, period: Millis) -> Result<()> {
        let now = self.now();
        let key = Key::new(partition, format!("RATE#{name}#{}", now / period));
        let write = Write::update(key, "ADD #uses :one SET #expires = :expires")
            .when("attribute_not_exists(#uses) OR #uses < :limit")
            .number(":one", 1)
            .number(":limit", limit)
            .number(":expires", (now + 2 * period) / SECOND);
        if limit > 0 && self.commit(vec![write]).await? == Written::Yes {
            return Ok(());
        }
        let wait = time::seconds_left(now, period);
        let problem = Problem::new(
            ErrorCode::RateLimited,
            format!("You have reached {name}, which is {limit}."),
        );
        Err(problem.fix(format!("Try again in {wait} seconds.")).retry_after(wait).into())
    }

    /// Whether `holder` has one of the pool's slots now. It must be watched until it gives it back.
    ///
    /// This stays out of transactions, where an item that every run touches would make them conflict.
    pub async fn take_slot(&self, pool: Pool, holder: &str, slots: u32) -> Result<bool> {
        let spread = slots > SLOTS_IN_ONE_ITEM;
        let write = (pool.update("ADD #holders :set", holder, spread))
            .when("attribute_not_exists(#holders) OR size(#holders) < :slots OR contains(#holders, :holder)")
            .number(":slots", if spread { slots / PARTS } else { slots });
        Ok(self.commit(vec![write]).await? == Written::Yes)
    }

    pub async fn release_slot(&self, pool: Pool, holder: &str, slots: u32) -> Result<()> {
        let leave = |spread| {
            pool.update("DELETE #holders :set", holder, spread).when("contains(#holders, :holder)")
        };
        let spread = slots > SLOTS_IN_ONE_ITEM;
        match self.commit(vec![leave(spread)]).await? {
            Written::Yes => Ok(()),
            // The pool may have had another size when the place was taken.
            Written::Refused => self.table.apply(leave(!spread)).await,
        }
    }
}
