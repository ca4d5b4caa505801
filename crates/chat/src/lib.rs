//! What users keep of their talk with Consort: conversations, their branches, summaries and titles,
//! and memories.

mod branches;
mod conversations;
mod ephemeral;
mod history;
mod import;
mod memory;
mod messages;
mod post_run;
mod prompts;
mod summary;

pub use conversations::Conversations;
pub use ephemeral::{Ephemeral, EphemeralQuestion};
pub use history::HistorySearch;
pub use memory::{Memory, MemoryFilter};
pub use messages::Messages;
pub use post_run::PostRun;
pub use summary::unsummarised;
