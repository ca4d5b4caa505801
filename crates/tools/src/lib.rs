//! What specialists reach outside Consort.

pub mod http;
mod web_search;

pub use web_search::WebSearch;
