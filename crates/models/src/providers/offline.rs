//! The offline model. It routes by rule and answers by quoting, so it invents nothing.

use consort_domain::plan::Capabilities;
use consort_domain::question::asks_for_summary;
use consort_domain::quote::{excerpts, relevant};
use consort_domain::terms::terms;
use consort_protocol::Source;
use futures::{StreamExt, stream};
use serde_json::json;

use super::{Call, Delta, Deltas};
use crate::{OFFLINE_NOTICE, Offline, Stop, ToolCall};

const SMALL_TALK: &str = "hi hello hey thanks thank good morning evening ok okay help bye";
const NOTHING: &str =
    "I found nothing that answers this. Try the words that the source itself would use.";
const NO_SUMMARY: &str = "Summing up needs a language model, and none is connected. Ask about a subject, and I will quote what is said on it.";
const WEB_WORDS: [&str; 4] = ["the web", "wikipedia", "online", "the internet"];

pub(super) fn stream(call: &Call<'_>) -> Deltas {
    let delta = match &call.request.offline {
        Offline::Route { question, capabilities } => route(question, *capabilities),
        Offline::Quote { question, sources } => Delta::Text(quote(question, sources)),
        Offline::Say(text) => Delta::Text(text.clone()),
    };
    stream::iter([Ok(delta), Ok(Delta::Stop(Stop::Done))]).boxed()
}

fn quote(question: &str, sources: &[Source]) -> String {
    let lead = if asks_for_summary(question) { NO_SUMMARY } else { "" };
    match relevant(sources, question).as_slice() {
        [] if lead.is_empty() => NOTHING.to_owned(),
        best => excerpts(best, lead),
    }
}

fn route(question: &str, capabilities: Capabilities) -> Delta {
    let small_talk = terms(SMALL_TALK);
    let has_subject = terms(question).iter().any(|term| !small_talk.contains(term));
    let wants_web = WEB_WORDS.iter().any(|words| question.to_lowercase().contains(words))
        || !consort_domain::question::urls(question).is_empty();
    let (agent, rationale) = match (has_subject, capabilities.documents, capabilities.web) {
        (true, true, web) if !(web && wants_web) => ("rag", "Searching your documents."),
        (true, _, true) => ("research", "Searching the web."),
        _ => {
            return Delta::Text(format!(
                "Upload a document and ask about it, and I will quote the passages that answer.\n\n{OFFLINE_NOTICE}"
            ));
        }
    };
    let plan = json!({"rationale": rationale, "subtasks": [{"id": "search", "agent": agent, "input": question}]});
    Delta::ToolCall {
        index: 0,
        call: ToolCall {
            id: "plan".to_owned(),
            name: "delegate".to_owned(),
            arguments: plan.to_string(),
        },
    }
}
