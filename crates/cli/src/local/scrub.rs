//! Sees that what was deleted leaves the table's file and its log, and that the file shrinks.
//!
//! SQLite is built to overwrite what it frees (`.cargo/config.toml`). That leaves old pages in its
//! log, and now and then a stale copy of a row in a page that is still in use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use consort_domain::error::{Result, ensure};
use tokio::sync::Notify;

use super::database::Database;

/// Rebuilding the file holds up every request, for about a second for each 100 MB.
const SMALL_BYTES: u64 = 32 << 20;
/// A larger file is rebuilt once one page in this many is free: while serving, and at a start.
const WHILE_SERVING: u64 = 4;
pub(super) const AT_START: u64 = 100;
/// Deletions come in bursts.
const SETTLE: Duration = Duration::from_secs(2);

pub(super) async fn after_deletions(database: Database, erased: Arc<Notify>) {
    loop {
        erased.notified().await;
        tokio::time::sleep(SETTLE).await;
        let started = Instant::now();
        scrub(&database, WHILE_SERVING).await;
        // It takes at most a fiftieth of the table's time.
        tokio::time::sleep(started.elapsed() * 50).await;
    }
}

/// A failure, such as a full disk, leaves the file as it was.
pub(super) async fn scrub(database: &Database, one_free_in: u64) {
    let database = database.clone();
    let work = move || database.alone(|path| rewrite(path, one_free_in));
    if let Err(error) = tokio::task::spawn_blocking(work).await.map_err(Into::into).flatten() {
        tracing::warn!(error = format!("{error:#}"), "deleted data is still in the table's file");
    }
}

fn rewrite(path: &str, one_free_in: u64) -> Result<()> {
    let file = rusqlite::Connection::open(path)?;
    let number = |name| file.pragma_query_value(None, name, |row| row.get::<_, u64>(0));
    let (pages, free) = (number("page_count")?, number("freelist_count")?);
    if pages * number("page_size")? <= SMALL_BYTES || free * one_free_in >= pages {
        file.execute_batch("VACUUM")?;
    }
    let busy: bool = file.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    ensure!(!busy, "another program is reading the table");
    Ok(())
}
