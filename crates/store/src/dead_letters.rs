//! The admin's record of jobs that used up their attempts.

use consort_domain::error::Result;
use consort_domain::time::DAY;
use consort_protocol::DeadLetter;

use crate::table::Query;
use crate::{Key, Owner, Page, Paging, Store, Write};

const PARTITION: &str = "DEAD-LETTERS";

impl Store {
    pub fn put_dead_letter(&self, letter: &DeadLetter) -> Result<Write> {
        Ok(Write::put(Key::new(PARTITION, &letter.id), letter)?
            .expiring(letter.created_at + 30 * DAY))
    }

    pub(crate) async fn erase_dead_letters(&self, owner: &Owner) -> Result<()> {
        self.erase_where(PARTITION, |letter: DeadLetter| {
            (letter.user_id == owner.0).then_some(letter.id)
        })
        .await
    }

    /// Newest first.
    pub async fn dead_letters(&self, paging: &Paging) -> Result<Page<DeadLetter>> {
        self.table.page(Query::all(PARTITION).newest_first(), paging).await
    }
}
