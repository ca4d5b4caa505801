//! Rate limits, and the places that cap how much runs at once.

use anyhow::Result;
use aws_sdk_dynamodb::types::AttributeValue;
use consort_domain::time::{self, MINUTE, SECOND};
use consort_protocol::{ErrorCode, Problem};

use crate::{Key, Owner, Store, Write, Written};

#[derive(Clone, Copy, Debug)]
pub enum Pool {
    Runs,
    Ingests,
}

impl Pool {
    fn update(self, expression: &str, holder: &str) -> Write {
        let name = match self {
            Self::Runs => "RUNS",
            Self::Ingests => "INGESTS",
        };
        Write::update(Key::new("PLACES", name), expression)
            .value(":set", AttributeValue::Ss(vec![holder.to_owned()]))
    }
}

impl Store {
    /// Counts one use against the limit called `name`, or refuses it.
    pub async fn count_use(&self, owner: &Owner, name: &str, per_minute: u32) -> Result<()> {
        let now = self.now();
        let key = Key::new(owner.partition(), format!("RATE#{name}#{}", now / MINUTE));
        let write = Write::update(key, "ADD #uses :one SET #expires = :expires")
            .when("attribute_not_exists(#uses) OR #uses < :limit")
            .number(":one", 1)
            .number(":limit", per_minute)
            .number(":expires", (now + 2 * MINUTE) / SECOND);
        if per_minute > 0 && self.commit(vec![write]).await? == Written::Yes {
            return Ok(());
        }
        let wait = time::seconds_left(now, MINUTE);
        let problem = Problem::new(
            ErrorCode::RateLimited,
            format!("You have reached {name}, which is {per_minute}."),
        );
        Err(problem.fix(format!("Try again in {wait} seconds.")).retry_after(wait).into())
    }

    /// Whether `holder` has one of the pool's places now. It must be watched until it gives it back.
    ///
    /// This stays out of transactions, where an item that every run touches would make them conflict.
    pub async fn take_place(&self, pool: Pool, holder: &str, places: u32) -> Result<bool> {
        let write = (pool.update("ADD #holders :set", holder))
            .when("attribute_not_exists(#holders) OR size(#holders) < :places OR contains(#holders, :holder)")
            .number(":places", places)
            .text(":holder", holder);
        Ok(self.commit(vec![write]).await? == Written::Yes)
    }

    pub async fn leave_place(&self, pool: Pool, holder: &str) -> Result<()> {
        self.table.apply(pool.update("DELETE #holders :set", holder)).await
    }
}
