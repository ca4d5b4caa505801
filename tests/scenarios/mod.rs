//! What Consort does, seen from outside. Each test here runs unchanged on both hosts.

mod access;
mod context;
mod conversations;
mod documents;
mod failures;
pub mod formats;
mod images;
pub mod library;
pub mod providers;
mod runs;
mod sizes;
mod spend;
mod turns;
