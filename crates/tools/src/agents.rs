//! Every agent.

use consort_agent::{AgentSpec, Offer, prompts};
use consort_protocol::{Agent, ModelRole};

use crate::{deep_steps, delegate, documents, web, workspace};

pub const AGENTS: &[AgentSpec] = &[ORCHESTRATOR, RESEARCH, RAG, CODE, SUMMARIZER, DEEP_RESEARCH];

const ORCHESTRATOR: AgentSpec = AgentSpec {
    tools: delegate::TOOLS,
    procedure: Some(&delegate::Orchestrate),
    ..AgentSpec::new(Agent::ORCHESTRATOR, ModelRole::Orchestrator, prompts::ORCHESTRATOR)
};

const RESEARCH: AgentSpec = AgentSpec {
    offer: Some(Offer {
        description: "Searches the web, and reads any page whose address the user gives. Use it for such an address, for recent events, for facts that change or that you are unsure of, and when the user asks for sources.",
        unavailable: web::unavailable,
    }),
    first_search: Some(&web::WebResearch),
    ..AgentSpec::new(Agent::RESEARCH, ModelRole::Research, prompts::RESEARCH)
};

const RAG: AgentSpec = AgentSpec {
    offer: Some(Offer {
        description: "Searches the user's documents, which are named in <documents>. Use it whenever they could hold the answer, even if the user does not mention them: questions about their work, their team, or anything a document's name suggests.",
        unavailable: documents::unavailable,
    }),
    first_search: Some(&documents::DocumentSearch),
    ..AgentSpec::new(Agent::RAG, ModelRole::Rag, prompts::RAG)
};

const CODE: AgentSpec = AgentSpec {
    offer: Some(Offer {
        description: "Writes, reviews and runs code, in a workspace that holds the user's documents. Use it for substantial code, for anything about files that it made earlier, and for any total, count or other figure that must be computed from a spreadsheet or data file.",
        unavailable: |_| None,
    }),
    tools: workspace::TOOLS,
    ..AgentSpec::new(Agent::CODE, ModelRole::Code, prompts::CODE)
};

const SUMMARIZER: AgentSpec =
    AgentSpec::new(Agent::SUMMARIZER, ModelRole::Summarizer, prompts::SUMMARIZER);

const DEEP_RESEARCH: AgentSpec = AgentSpec {
    procedure: Some(&deep_steps::DeepResearch),
    ..AgentSpec::new(Agent::DEEP_RESEARCH, ModelRole::Report, prompts::DEEP_REPORT)
};
