//! The record of recent tries at passwords, for each address and each name.

use consort_domain::credentials::{Tries, WINDOW};
use consort_domain::error::Result;
use serde::{Deserialize, Serialize};

use crate::counters::address_partition;
use crate::{Key, Login, Store, Write, Written};

#[derive(Clone, Copy)]
pub enum Tried<'a> {
    From(&'a str),
    /// A name is counted whether or not it has an account, so the limit does not tell which do.
    For(&'a Login),
}

#[derive(Default, Serialize, Deserialize)]
struct Row {
    tries: Tries,
    version: u64,
}

impl Store {
    /// Applies `change`, which may be called more than once.
    pub async fn change_tries<T>(
        &self,
        tried: Tried<'_>,
        change: impl Fn(&mut Tries) -> T,
    ) -> Result<T> {
        let key = match tried {
            Tried::From(address) => Key::new(address_partition(address), "TRIES"),
            Tried::For(login) => login.item("TRIES"),
        };
        loop {
            let read: Row = self.table.get(&key).await?.unwrap_or_default();
            let mut tries = read.tries.clone();
            let value = change(&mut tries);
            if tries == read.tries {
                return Ok(value);
            }
            let write = Write::put(key.clone(), &Row { tries, version: read.version + 1 })?
                .when("attribute_not_exists(pk) OR #version = :read")
                .number(":read", read.version);
            if self.commit(vec![write.expiring(self.now() + WINDOW)]).await? == Written::Yes {
                return Ok(value);
            }
        }
    }
}
