//! The one integration-test binary.
//!
//! - `scenarios` know their host only by URL, and run on both.
//! - `local` starts `consort serve` in ways that only it can be started.
//! - `simulation` runs the application in process, on a virtual clock, over services that fail.
//! - `stack` runs only against the deployed stack.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails")]

mod kit;
mod local;
mod scenarios;
mod simulation;
#[path = "stack/scenarios.rs"]
mod stack;
