//! Numbered changes to the table's items and the search indexes. Both hosts apply them before serving.
//!
//! To add one, write `mNNNN_name.rs` and append it to [`ALL`]. Never change one that was released.

mod m0001_search_indexes;
mod m0002_accounts;

use consort_domain::error::{Result, bail};
use consort_search::Index;
use consort_store::{Format, Store};
use futures::future::BoxFuture;

/// A migration's number is its place here, from 1. The last number is the format version.
pub const ALL: &[Migration] = &[m0001_search_indexes::step, m0002_accounts::step];

/// Does a bounded piece of work from a cursor, and returns the next cursor until it has finished.
/// A piece may be run twice.
pub type Migration =
    for<'a> fn(&'a Target<'a>, Option<String>) -> BoxFuture<'a, Result<Option<String>>>;

pub struct Target<'a> {
    pub store: &'a Store,
    pub index: Option<&'a dyn Index>,
    /// The embedding space and its vectors' length, where those are known.
    pub vectors: Option<(&'a str, usize)>,
}

/// Brings the data up to date, carrying on from wherever an earlier try stopped.
pub async fn apply(target: &Target<'_>, migrations: &[Migration]) -> Result<()> {
    let mut format = target.store.format().await?;
    let known = migrations.len() as u32;
    let written_by = format.version + u32::from(format.cursor.is_some());
    if written_by > known {
        bail!(
            "The data is in format {written_by}, from a newer Consort, and this one reads up to format {known}. \
             Nothing was changed. Run the newer version."
        );
    }
    while let Some(migration) = migrations.get(format.version as usize) {
        let cursor = migration(target, format.cursor).await?;
        format = Format { version: format.version + u32::from(cursor.is_none()), cursor };
        target.store.advance_format(&format).await?;
        tracing::debug!(version = format.version, "migrated");
    }
    Ok(())
}
