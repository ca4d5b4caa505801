//! The services put together, the same on both hosts, and the work that spans several of them.

mod assembly;
mod deployment;
mod dispatch;
mod erasure;
mod guest_move;
mod health;
mod spend;

pub use assembly::{App, Capacity, Host, assemble};
// The keys and values that services take and give, for callers that must not reach the store.
pub use consort_store::{
    Caller, ChatKey, ConversationRow, Download, Paging, RunKey, is_id, new_id, new_secret,
};
pub use deployment::Deployment;
pub use dispatch::handle;
pub use erasure::Erasure;
pub use guest_move::GuestMove;
pub use health::HealthChecks;
pub use spend::Spend;
