//! Tools that hand the work to other agents.

mod deep_research;
mod orchestrator;
mod plan;

use consort_agent::AnyTool;

pub(crate) use self::orchestrator::Orchestrate;

pub(crate) const TOOLS: &[&dyn AnyTool] = &[&plan::Delegate, &deep_research::StartDeepResearch];
