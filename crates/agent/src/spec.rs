//! An agent as data.

use async_trait::async_trait;
use consort_domain::error::Result;
use consort_domain::run::Output;
use consort_protocol::{Agent, ModelRole};

use crate::{AnyTool, Outcome, Worker};

#[derive(Clone, Copy)]
pub struct AgentSpec {
    /// Also names its queue.
    pub agent: Agent,
    pub role: ModelRole,
    pub instructions: &'static str,
    pub tools: &'static [&'static dyn AnyTool],
    /// Present if a plan may name the agent.
    pub offer: Option<Offer>,
    pub first_search: Option<&'static dyn FirstSearch>,
    /// For an agent that does more than take a subtask to the loop.
    pub procedure: Option<&'static dyn Procedure>,
}

impl AgentSpec {
    /// An agent that only writes, from what the jobs before it found.
    pub const fn new(agent: Agent, role: ModelRole, instructions: &'static str) -> Self {
        Self {
            agent,
            role,
            instructions,
            tools: &[],
            offer: None,
            first_search: None,
            procedure: None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Offer {
    /// Tells the orchestrator when to choose the agent.
    pub description: &'static str,
    /// Why it cannot be used in a turn, if it cannot.
    pub unavailable: fn(&Worker<'_>) -> Option<&'static str>,
}

/// Runs the plan's queries before the agent's first model call, which then has their results.
#[async_trait]
pub trait FirstSearch: Sync {
    async fn search(&self, worker: &Worker<'_>) -> Result<Output>;
}

/// Decides what the loop is asked, and what is made of its answer.
#[async_trait]
pub trait Procedure: Sync {
    async fn run(&self, worker: &Worker<'_>) -> Result<Outcome>;
}
