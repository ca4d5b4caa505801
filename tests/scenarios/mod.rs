//! What Consort does, seen from outside. Each test here runs unchanged on both hosts.

mod access;
mod code;
mod context;
mod conversations;
mod deep_research;
mod documents;
mod failures;
pub mod formats;
pub mod history;
mod images;
pub mod library;
mod memory;
pub mod providers;
mod research;
mod runs;
mod sizes;
mod spend;
mod turns;
