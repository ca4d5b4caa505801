//! What specialists reach outside Consort.

pub mod child;
pub mod http;
mod web_search;

pub use web_search::WebSearch;
