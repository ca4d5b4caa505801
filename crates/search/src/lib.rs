//! Hybrid retrieval. Passages and vectors live in files; an index only finds them faster.

mod cache;
mod history;
mod index;
mod indexed;
mod library;
mod ranking;

pub use history::{History, Match, Matches, Said};
pub use index::{Hit, Index, MOST_TERMS, Part, PassageId, Scope, until_shown};
pub use library::{Entry, Library, Query, QueryVector};

use consort_domain::chunk::Passage;

/// What is embedded for a passage. Its heading often names what the text only refers to.
pub fn embedded_text(passage: &Passage) -> String {
    match &passage.location.heading {
        Some(heading) if !passage.text.starts_with('#') => format!("{heading}\n{}", passage.text),
        _ => passage.text.clone(),
    }
}

/// What keywords are matched against.
pub fn keyword_text(filename: &str, passage: &Passage) -> String {
    let name = filename.rsplit_once('.').map_or(filename, |(name, _)| name);
    format!(
        "{name} {}\n{}",
        passage.location.sheet.as_deref().unwrap_or_default(),
        embedded_text(passage)
    )
}
