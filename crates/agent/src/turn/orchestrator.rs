//! One model call routes and answers: text is the answer, and a tool call is the plan.

use anyhow::Result;
use consort_domain::plan::{Capabilities, Plan};
use consort_domain::run::Output;
use consort_domain::text::tagged;
use consort_models::{Block, Offline, Reply, Request, Stop, Tool, Turn};
use consort_protocol::{Agent, ModelRole, Speaker};
use serde_json::json;

use super::stream::StreamOptions;
use super::{Outcome, Worker};
use crate::prompts;

const DELEGATE: &str = "delegate";
const DEEP_RESEARCH: &str = "deep_research";

impl Worker<'_> {
    pub(super) async fn orchestrate(&self) -> Result<Outcome> {
        let (ask, question) = (&self.run.ask, self.context.question());
        if ask.continues {
            return self.carry_on().await;
        }
        let capabilities = Capabilities {
            documents: !self.context.documents.is_empty(),
            web: self.app.web.is_some() && ask.web_search != Some(false),
            max_subtasks: self.meter.config.limits.max_subtasks as usize,
        };
        let must_search = ask.web_search == Some(true) && capabilities.web;
        if ask.web_search == Some(true) && !capabilities.web {
            self.notice("Web search is switched off in this deployment.").await?;
        }
        let mut request = Request {
            role: ModelRole::Orchestrator,
            purpose: "route",
            system: self.context.system(&[prompts::ORCHESTRATOR]),
            turns: self.turns(&self.situation(must_search)).await?,
            tools: [delegate_tool(capabilities)]
                .into_iter()
                .chain((capabilities.web || capabilities.documents).then(deep_research_tool))
                .collect(),
            offline: Offline::Route { question: question.to_owned(), capabilities },
        };
        // An invalid plan gets one repair.
        for purpose in ["route", "repair"] {
            request.purpose = purpose;
            let (reply, output) = self
                .stream_reply(
                    &request,
                    StreamOptions {
                        shown: &[],
                        visible: !must_search,
                        calls_tools: true,
                        prefix: None,
                    },
                )
                .await?;
            if reply.tool_calls().next().is_none() {
                if must_search {
                    break;
                }
                return Ok(answered(&reply, output));
            }
            if let Some(call) = reply
                .tool_calls()
                .find(|call| call.name == DEEP_RESEARCH && request.tools.len() > 1)
            {
                let arguments: serde_json::Value =
                    serde_json::from_str(&call.arguments).unwrap_or_default();
                return Ok(Outcome::Deep(
                    arguments["topic"]
                        .as_str()
                        .filter(|topic| !topic.trim().is_empty())
                        .unwrap_or(question)
                        .to_owned(),
                ));
            }
            match plan_of(&reply, capabilities) {
                Ok(plan) => {
                    return Ok(Outcome::Delegated(if must_search {
                        plan.with_research(question)
                    } else {
                        plan
                    }));
                }
                Err(fault) => {
                    tracing::warn!(purpose, "the plan was not valid");
                    let content = format!(
                        "The plan was not run, because {fault}. Call {DELEGATE} again with this put right, or answer yourself."
                    );
                    let refuse = |call: &consort_models::ToolCall| Block::ToolResult {
                        id: call.id.clone(),
                        content: content.clone(),
                        is_error: true,
                    };
                    request.turns.extend([
                        reply.turn(),
                        Turn {
                            speaker: Speaker::User,
                            blocks: reply.tool_calls().map(refuse).collect(),
                        },
                    ]);
                }
            }
        }
        if must_search {
            return Ok(Outcome::Delegated(Plan::straight_to(
                &[Agent::Research],
                question,
                "A web search was asked for.",
            )));
        }
        self.notice("The question could not be delegated, so this answer has no sources.").await?;
        let gap = tagged(
            "gap",
            &[],
            "Nothing can be searched for this message. Answer from what you know, and say what you could not check.",
        );
        let request = Request {
            purpose: "answer",
            system: self.context.system(&[]),
            turns: self.turns(&gap).await?,
            tools: Vec::new(),
            ..request
        };
        let (reply, output) = self
            .stream_reply(
                &request,
                StreamOptions { shown: &[], visible: true, calls_tools: false, prefix: None },
            )
            .await?;
        Ok(answered(&reply, output))
    }

    /// What this turn may and must use.
    fn situation(&self, must_search: bool) -> String {
        let mut notes = Vec::new();
        if !self.context.documents.is_empty() {
            let which = if self.run.ask.document_ids.is_empty() {
                "the newest"
            } else {
                "chosen by the user for this message"
            };
            notes.push(tagged(
                "documents",
                &[("which", which)],
                &self.context.documents.join("\n"),
            ));
        }
        notes.extend(
            must_search.then(|| {
                "The user has asked for a web search, so delegate to research.".to_owned()
            }),
        );
        notes.join("\n\n")
    }
}

fn answered(reply: &Reply, output: Output) -> Outcome {
    Outcome::Written { output, cut: reply.stop == Stop::Length }
}

fn plan_of(reply: &Reply, capabilities: Capabilities) -> Result<Plan, String> {
    match reply.tool_calls().collect::<Vec<_>>().as_slice() {
        [call] if call.name == DELEGATE => {
            Plan::parse(&call.arguments, &reply.text(), capabilities)
                .map_err(|fault| fault.to_string())
        }
        _ => Err(format!(
            "there must be exactly one tool call, to {DELEGATE}, holding every subtask"
        )),
    }
}

fn delegate_tool(capabilities: Capabilities) -> Tool {
    let strings = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let subtask = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "A short name, unique in this plan."},
            "agent": {"type": "string", "enum": capabilities.agents()},
            "input": {"type": "string", "description": "What to find out or write."},
            "queries": strings("For research and rag: one to three searches."),
            "read": strings("For rag: the names of documents to read whole, in place of searching."),
            "dependsOn": strings("The ids of subtasks whose results this one needs."),
        },
        "required": ["id", "agent", "input"],
    });
    let schema = json!({
        "type": "object",
        "properties": {
            "rationale": {"type": "string", "description": "One short sentence, shown to the user while they wait."},
            "subtasks": {"type": "array", "items": subtask, "minItems": 1, "maxItems": capabilities.max_subtasks},
        },
        "required": ["rationale", "subtasks"],
    });
    Tool {
        name: DELEGATE,
        description: "Hands the message to specialists, who then answer the user.",
        schema,
    }
}

fn deep_research_tool() -> Tool {
    let topic = json!({"type": "string", "description": "What the report is to cover, written so that it stands alone."});
    let schema = json!({"type": "object", "properties": {"topic": topic}, "required": ["topic"]});
    Tool {
        name: DEEP_RESEARCH,
        description: "Searches and reads in several rounds, then writes the user a cited report.",
        schema,
    }
}
