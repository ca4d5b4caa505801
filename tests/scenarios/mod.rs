//! What Consort does, seen from outside. Each test here runs unchanged on both hosts.

mod access;
pub mod accounts;
mod code;
mod commands;
mod context;
mod conversations;
mod deep_research;
mod documents;
mod erasure;
mod faces;
mod failures;
pub mod formats;
pub mod history;
mod images;
mod isolation;
pub mod library;
pub mod memory;
pub mod providers;
mod ranking;
mod research;
mod runs;
mod sizes;
mod spend;
mod turns;
