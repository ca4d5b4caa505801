//! The wire types. The OpenAPI document and the web client's types are generated from them.
//!
//! This crate does no I/O and makes no decisions.

mod account;
mod admin;
mod agent;
mod config;
mod conversation;
mod document;
mod error;
mod event;
mod frame;
mod memory;
pub mod openai;
mod service;

pub use account::*;
pub use admin::*;
pub use agent::*;
pub use config::*;
pub use conversation::*;
pub use document::*;
pub use error::*;
pub use event::*;
pub use frame::*;
pub use memory::*;
pub use service::*;

/// Epoch milliseconds.
pub type Millis = u64;
