//! What specialists reach outside Consort.

mod address;
pub mod child;
pub mod http;
mod page_reader;
pub mod shell;
mod web_search;

pub use page_reader::Page;
pub use web_search::WebSearch;
