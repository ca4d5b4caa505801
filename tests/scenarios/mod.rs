//! What Consort does, seen from outside. Each test here runs unchanged on both hosts.

mod access;
mod context;
mod conversations;
mod documents;
mod failures;
mod images;
pub mod providers;
mod runs;
mod sizes;
mod spend;
mod turns;
