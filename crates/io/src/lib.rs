//! What a process reaches outside itself: the web, child processes, its settings and its log.

mod address;
pub mod child;
pub mod http;
pub mod logs;
mod page_reader;
pub mod shell;
mod web_search;

pub use page_reader::Page;
pub use web_search::WebSearch;

/// Reads a setting. CloudFormation cannot leave a variable out, so an empty one is unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
