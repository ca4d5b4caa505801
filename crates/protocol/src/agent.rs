//! An agent's name.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// `orchestrator`, `research`, `rag`, `code`, `summarizer` or `deep_research`. A release may add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[schema(value_type = String)]
pub struct Agent(&'static str);

/// Those that the run's state machine or a question's options name. Any other is only a spec.
impl Agent {
    pub const ORCHESTRATOR: Self = Self("orchestrator");
    pub const RESEARCH: Self = Self("research");
    pub const RAG: Self = Self("rag");
    pub const CODE: Self = Self("code");
    pub const SUMMARIZER: Self = Self("summarizer");
    pub const DEEP_RESEARCH: Self = Self("deep_research");

    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

/// Names are interned. Only Consort's own stored runs and events are read, so they are few.
impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let name = String::deserialize(deserializer)?;
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let name = names.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
        names.insert(name);
        Ok(Self(name))
    }
}
