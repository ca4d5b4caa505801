//! The prompts in `prompts/`, and the tags that mark text in them as material.

use consort_domain::text::escape_markup;

pub const COMMON: &str = include_str!("../prompts/common.md");
pub const ORCHESTRATOR: &str = include_str!("../prompts/orchestrator.md");
pub const CITING: &str = include_str!("../prompts/citing.md");
pub const RESEARCH: &str = include_str!("../prompts/research.md");
pub const RAG: &str = include_str!("../prompts/rag.md");
pub const FINDINGS: &str = include_str!("../prompts/findings.md");
pub const CODE: &str = include_str!("../prompts/code.md");
pub const OUT_OF_STEPS: &str = include_str!("../prompts/out-of-steps.md");
pub const DEEP_PLAN: &str = include_str!("../prompts/deep-plan.md");
pub const DEEP_REFLECT: &str = include_str!("../prompts/deep-reflect.md");
pub const DEEP_REPORT: &str = include_str!("../prompts/deep-report.md");
pub const SUMMARIZER: &str = include_str!("../prompts/summarizer.md");
pub const CONTINUE: &str = include_str!("../prompts/continue.md");
pub const RESUME: &str = include_str!("../prompts/resume.md");
pub const TRANSCRIBE: &str = include_str!("../prompts/transcribe.md");
pub const MEMORY: &str = include_str!("../prompts/memory.md");
pub const HISTORY: &str = include_str!("../prompts/history.md");
pub const TITLE: &str = include_str!("../prompts/title.md");
pub const SUMMARY: &str = include_str!("../prompts/summary.md");

/// `text` inside a tag that it cannot close. The rest is left exact, so that it can be quoted.
pub fn tagged(tag: &str, attributes: &[(&str, &str)], text: &str) -> String {
    let attributes = attributes.iter().filter(|(_, value)| !value.is_empty());
    let attributes: String =
        attributes.map(|(name, value)| format!(" {name}=\"{}\"", escape_markup(value))).collect();
    let mut parts = text.split("</");
    let mut inner = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let closes =
            part.trim_start().get(..tag.len()).is_some_and(|name| name.eq_ignore_ascii_case(tag));
        inner.extend([if closes { "<\\/" } else { "</" }, part]);
    }
    format!("<{tag}{attributes}>\n{inner}\n</{tag}>")
}
