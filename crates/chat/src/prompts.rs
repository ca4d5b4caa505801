//! The prompts in `prompts/`.

pub const HISTORY: &str = include_str!("../prompts/history.md");
pub const MEMORY: &str = include_str!("../prompts/memory.md");
pub const SUMMARY: &str = include_str!("../prompts/summary.md");
pub const TITLE: &str = include_str!("../prompts/title.md");
