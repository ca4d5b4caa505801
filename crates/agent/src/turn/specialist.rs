//! How a specialist writes: the answer if it is last, and otherwise only what the next agent needs.

use anyhow::Result;
use consort_domain::plan;
use consort_domain::question::refers_back;
use consort_domain::run::Output;
use consort_domain::text::{clip, tagged, tokens};
use consort_models::{CITING_PROMPT, Offline, Request, Stop, Turn};
use consort_protocol::{Agent, ModelRole};

use super::evidence::Evidence;
use super::stream::StreamOptions;
use super::{Outcome, Worker};
use crate::prompts;

impl Worker<'_> {
    /// Hands on what `research` or `rag` found, with no model call where that can be avoided.
    pub(super) async fn present(&self, found: Output) -> Result<Outcome> {
        let gatherers = self.run.jobs.iter().filter(|job| job.gathers()).count().max(1) as u64;
        let size: u64 = found.sources.iter().map(|source| tokens(&source.passage)).sum();
        let fits = size <= u64::from(self.meter.config.limits.evidence_tokens) / gatherers;
        if !self.answers() && (fits || !found.text.is_empty()) {
            return Ok(Outcome::Gathered(found));
        }
        // The passages are stored before a word cites them, so a cancelled answer keeps its sources.
        let found = self
            .log
            .change(|run, change| {
                run.begin_writing(self.claim, &mut change.effects)?;
                let mut found = found.clone();
                run.number(&mut found.sources);
                change.output = Some((self.claim.job, found.clone()));

                Ok(found)
            })
            .await?;
        let mut evidence = self.upstream();
        evidence.add(&self.task().input, &found);
        let (role, prompt) = match self.task().agent {
            Agent::Rag => (ModelRole::Rag, prompts::RAG),
            _ => (ModelRole::Research, prompts::RESEARCH),
        };
        let offline = match found.gap.filter(|_| evidence.shown.is_empty()) {
            Some(gap) => Offline::Say(gap),
            None => self.quote(&evidence),
        };
        self.write(role, if self.answers() { prompt } else { prompts::FINDINGS }, evidence, offline)
            .await
    }

    pub(super) async fn summarize(&self) -> Result<Outcome> {
        let evidence = self.upstream();
        let offline = self.quote(&evidence);
        self.write(ModelRole::Summarizer, prompts::SUMMARIZER, evidence, offline).await
    }

    pub(super) async fn turns(&self, material: &str) -> Result<Vec<Turn>> {
        self.context
            .turns(
                &self.app.store,
                &self.log.key.chat.owner,
                &format!("{}{material}", self.preface),
            )
            .await
    }

    /// What a `research` or `rag` subtask searches for. A follow-up that was passed on as it was
    /// asked is also searched for with the question that it follows.
    pub(super) fn queries(&self) -> Vec<String> {
        let (mut queries, subject) = (plan::queries(self.task()), self.context.subject());
        if self.task().queries.is_empty()
            && refers_back(&self.task().input)
            && subject != self.context.question()
        {
            queries.insert(0, clip(&subject, plan::QUERY_CHARACTERS));
        }
        queries
    }

    pub(super) fn upstream(&self) -> Evidence {
        Evidence::upstream(&self.run, self.claim.job, &self.context.outputs)
    }

    pub(super) fn quote(&self, evidence: &Evidence) -> Offline {
        Offline::Quote { question: self.context.subject(), sources: evidence.shown.clone() }
    }

    pub(super) async fn request(
        &self,
        role: ModelRole,
        prompt: &str,
        evidence: &Evidence,
        offline: Offline,
    ) -> Result<Request> {
        let (visible, input) = (self.answers(), &self.task().input);
        let part = if visible {
            "Your task for the message below"
        } else {
            "Your task, which is only one part of answering the message below"
        };
        let task = if input.is_empty() {
            String::new()
        } else {
            format!("{part}:\n{}", tagged("task", &[], input))
        };
        let material = evidence.text();
        Ok(Request {
            role,
            purpose: if visible { "answer" } else { "findings" },
            system: if material.is_empty() {
                self.context.system(&[prompt])
            } else {
                self.context.system(&[prompt, CITING_PROMPT])
            },
            turns: self.turns(format!("{material}\n\n{task}").trim()).await?,
            tools: Vec::new(),
            offline,
        })
    }

    pub(super) async fn write(
        &self,
        role: ModelRole,
        prompt: &str,
        evidence: Evidence,
        offline: Offline,
    ) -> Result<Outcome> {
        let request = self.request(role, prompt, &evidence, offline).await?;
        let (reply, output) = self
            .stream_reply(
                &request,
                StreamOptions {
                    shown: &evidence.shown,
                    visible: self.answers(),
                    calls_tools: false,
                    prefix: None,
                },
            )
            .await?;
        let cut = reply.stop == Stop::Length;
        let gap = cut.then(|| "This text was cut off before its end.".to_owned());
        Ok(Outcome::Written { output: Output { gap, ..output }, cut })
    }
}
