//! Checks the plan that the orchestrator's model wrote.

use consort_protocol::{Agent, Subtask};
use serde::Deserialize;

use crate::text::clip;

const INPUT_CHARACTERS: usize = 4_000;
const RATIONALE_CHARACTERS: usize = 600;
pub const QUERY_CHARACTERS: usize = 380;
const QUERIES: usize = 3;
const DOCUMENTS_READ: usize = 5;
const ID_BYTES: usize = 40;

/// A plan that can run: its subtasks are known, and each follows those that it depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub rationale: String,
    pub subtasks: Vec<Subtask>,
}

/// What this turn may use.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub documents: bool,
    pub web: bool,
    pub max_subtasks: usize,
}

impl Capabilities {
    pub fn agents(self) -> Vec<Agent> {
        let agents =
            [(Agent::Research, self.web), (Agent::Rag, self.documents), (Agent::Code, true)];
        agents.into_iter().filter_map(|(agent, usable)| usable.then_some(agent)).collect()
    }
}

/// The text is sent back to the model, which gets one chance to repair its plan.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    #[error("the arguments do not fit the schema: {0}")]
    Malformed(String),
    #[error("a plan needs from 1 to {0} subtasks")]
    Size(usize),
    #[error("each subtask needs an input, and an id of at most {ID_BYTES} characters")]
    Incomplete,
    #[error("the id {0:?} is used twice or is reserved")]
    DuplicateId(String),
    #[error("subtask {0:?} repeats another")]
    DuplicateWork(String),
    #[error("there is no agent {0:?}; use research, rag or code")]
    UnknownAgent(String),
    #[error("dependsOn names {0:?}, which is not a subtask")]
    UnknownDependency(String),
    #[error(
        "a subtask reads at most {DOCUMENTS_READ} documents; spread them over several, or search"
    )]
    TooManyDocuments,
    #[error("the dependencies form a cycle")]
    Cycle,
    #[error("the user has no documents, so rag cannot be used")]
    NoDocuments,
    #[error("web search is off for this question, so research cannot be used")]
    NoWeb,
}

#[derive(Deserialize)]
struct Written {
    #[serde(default)]
    rationale: String,
    subtasks: Vec<WrittenSubtask>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenSubtask {
    id: String,
    agent: String,
    input: String,
    depends_on: Option<Vec<String>>,
    queries: Option<Vec<String>>,
    read: Option<Vec<String>>,
}

impl Plan {
    /// Reads the arguments of a `delegate` call. `preamble`, the text before the call, is the
    /// rationale where the call gives none.
    pub fn parse(
        arguments: &str,
        preamble: &str,
        capabilities: Capabilities,
    ) -> Result<Self, PlanError> {
        let written: Written = serde_json::from_str(arguments)
            .map_err(|error| PlanError::Malformed(clip(&error.to_string(), 200)))?;
        if !(1..=capabilities.max_subtasks).contains(&written.subtasks.len()) {
            return Err(PlanError::Size(capabilities.max_subtasks));
        }
        let mut subtasks: Vec<Subtask> = Vec::new();
        for subtask in written.subtasks {
            let subtask = subtask.check(capabilities)?;
            let reserved = [Agent::Orchestrator, Agent::Summarizer].map(Agent::name);
            if reserved.contains(&&*subtask.id) || subtasks.iter().any(|s| s.id == subtask.id) {
                return Err(PlanError::DuplicateId(subtask.id));
            }
            let work =
                |s: &Subtask| (s.agent, s.input.to_lowercase(), s.queries.clone(), s.read.clone());
            if subtasks.iter().any(|other| work(other) == work(&subtask)) {
                return Err(PlanError::DuplicateWork(subtask.id));
            }
            subtasks.push(subtask);
        }
        let rationale = [written.rationale.trim(), preamble.trim()];
        let rationale = rationale.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        Ok(Self { rationale: clip(rationale, RATIONALE_CHARACTERS), subtasks: in_order(subtasks)? })
    }

    /// A plan that needs no model: each of `agents` takes the question as it was asked.
    pub fn straight_to(agents: &[Agent], question: &str, rationale: &str) -> Self {
        let subtask = |agent: &Agent| Subtask {
            id: agent.name().to_owned(),
            agent: *agent,
            input: clip(question, INPUT_CHARACTERS),
            depends_on: Vec::new(),
            queries: Vec::new(),
            read: Vec::new(),
        };
        Self { rationale: rationale.to_owned(), subtasks: agents.iter().map(subtask).collect() }
    }

    /// Makes sure that the plan searches the web, as the user asked.
    pub fn with_research(mut self, question: &str) -> Self {
        if self.subtasks.iter().all(|subtask| subtask.agent != Agent::Research) {
            let mut research =
                Self::straight_to(&[Agent::Research], question, "").subtasks.remove(0);
            while self.subtasks.iter().any(|subtask| subtask.id == research.id) {
                research.id.push('2');
            }
            for code in self.subtasks.iter_mut().filter(|subtask| subtask.agent == Agent::Code) {
                code.depends_on.push(research.id.clone());
            }
            self.subtasks.insert(0, research);
        }
        self
    }
}

/// What a `research` or `rag` subtask searches for.
pub fn queries(subtask: &Subtask) -> Vec<String> {
    match subtask.queries.is_empty() {
        true => vec![clip(&subtask.input, QUERY_CHARACTERS)],
        false => subtask.queries.clone(),
    }
}

impl WrittenSubtask {
    fn check(self, capabilities: Capabilities) -> Result<Subtask, PlanError> {
        let agent = match self.agent.as_str() {
            "research" if capabilities.web => Agent::Research,
            "research" => return Err(PlanError::NoWeb),
            "rag" if capabilities.documents => Agent::Rag,
            "rag" => return Err(PlanError::NoDocuments),
            "code" => Agent::Code,
            other => return Err(PlanError::UnknownAgent(clip(other, 40))),
        };
        if self.id.is_empty() || self.id.len() > ID_BYTES || self.input.trim().is_empty() {
            return Err(PlanError::Incomplete);
        }
        let read = self.read.unwrap_or_default();
        if read.len() > DOCUMENTS_READ {
            return Err(PlanError::TooManyDocuments);
        }
        let mut depends_on = self.depends_on.unwrap_or_default();
        depends_on.sort();
        depends_on.dedup();
        let queries = self.queries.unwrap_or_default();
        let queries = queries.iter().map(|query| clip(query.trim(), QUERY_CHARACTERS));
        Ok(Subtask {
            id: self.id,
            agent,
            input: clip(self.input.trim(), INPUT_CHARACTERS),
            depends_on,
            queries: queries.filter(|query| !query.is_empty()).take(QUERIES).collect(),
            read: read.iter().map(|name| clip(name.trim(), 255)).collect(),
        })
    }
}

fn in_order(mut waiting: Vec<Subtask>) -> Result<Vec<Subtask>, PlanError> {
    let has = |subtasks: &[Subtask], id: &String| subtasks.iter().any(|subtask| subtask.id == *id);
    if let Some(id) = waiting.iter().flat_map(|s| &s.depends_on).find(|id| !has(&waiting, id)) {
        return Err(PlanError::UnknownDependency(clip(id, ID_BYTES)));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let ready = waiting.iter().position(|s| s.depends_on.iter().all(|id| has(&ordered, id)));
        ordered.push(waiting.remove(ready.ok_or(PlanError::Cycle)?));
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(subtasks: &[(&str, &str, &str, &[&str])]) -> Result<Plan, PlanError> {
        let subtasks: Vec<_> = subtasks
            .iter()
            .map(|(id, agent, input, on)| json!({"id": id, "agent": agent, "input": input, "dependsOn": on}))
            .collect();
        let capabilities = Capabilities { documents: false, web: true, max_subtasks: 2 };
        Plan::parse(&json!({"subtasks": subtasks}).to_string(), "Looking.", capabilities)
    }

    #[test]
    fn each_fault_is_named() {
        use PlanError::*;
        let a = ("a", "code", "x", &[][..]);
        assert_eq!(parse(&[]), Err(Size(2)));
        assert_eq!(parse(&[a, a, a]), Err(Size(2)));
        assert_eq!(parse(&[a, ("a", "code", "y", &[])]), Err(DuplicateId("a".into())));
        assert_eq!(parse(&[a, ("b", "code", "X", &[])]), Err(DuplicateWork("b".into())));
        assert_eq!(parse(&[("a", "poet", "x", &[])]), Err(UnknownAgent("poet".into())));
        assert_eq!(parse(&[("a", "code", "x", &["z"])]), Err(UnknownDependency("z".into())));
        assert_eq!(parse(&[("a", "code", "x", &["b"]), ("b", "code", "y", &["a"])]), Err(Cycle));
        assert_eq!(parse(&[("a", "code", "x", &["a"])]), Err(Cycle));
        assert_eq!(parse(&[("a", "rag", "x", &[])]), Err(NoDocuments));
        assert_eq!(parse(&[("a", "code", " ", &[])]), Err(Incomplete));
    }

    #[test]
    fn subtasks_follow_their_dependencies() {
        let plan = parse(&[("b", "code", "y", &["a"]), ("a", "research", "x", &[])]).unwrap();
        assert_eq!(plan.subtasks.iter().map(|s| &*s.id).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(plan.rationale, "Looking.");
    }
}
