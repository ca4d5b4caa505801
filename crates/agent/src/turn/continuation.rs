//! Carries on with an answer that stopped early, under the numbers that it was started with.

use anyhow::{Context, Result};
use consort_domain::citations::CitedText;
use consort_domain::run::{Output, without_gaps};
use consort_models::{CITING_PROMPT, OFFLINE_NOTICE, Offline, Request, Stop, Turn};
use consort_protocol::{Agent, MessageStatus, ModelRole};

use super::evidence::Evidence;
use super::stream::StreamOptions;
use super::{Outcome, Worker};
use crate::prompts;

pub(super) struct Continuation {
    /// The answer so far, which has been sent again.
    pub prefix: CitedText,
    pub evidence: Evidence,
    /// What the model is asked to do.
    pub prompt: &'static str,
}

impl Worker<'_> {
    pub(super) async fn begin_continuation(&self) -> Result<Continuation> {
        let (row, body) = self.context.last().context("the answer to continue is missing")?;
        let is_code = self.task().agent == Agent::Code;
        let mut evidence = Evidence::default();
        let mut notices = body.notices.clone();
        if let Some(id) = &row.run_id {
            let (store, key) = (&self.app.store, self.log.key.chat.run(id));
            let (run, outputs) = tokio::try_join!(store.run(&key), store.outputs(&key))?;
            outputs.iter().for_each(|(_, output)| evidence.add_passages(&output.sources));
            // More words do not make up for a search that failed.
            if let Some(run) = run {
                let is_search =
                    |job: usize| !run.answers(job) && run.jobs[job].task.agent != Agent::Code;
                notices.extend(run.lost_jobs(is_search));
            }
        }
        evidence.add_passages(&body.sources);
        let output = Output { sources: evidence.shown.clone(), ..Output::default() };
        self.log
            .change(|run, change| {
                run.check(self.claim)?;
                for notice in &notices {
                    run.notice(self.claim, notice, &mut change.effects)?;
                }
                // The code agent's own output holds these, with its steps.
                if self.saved_output().is_none() {
                    change.output = Some((self.claim.job, output.clone()));
                }
                Ok(())
            })
            .await?;

        let mut prefix = without_gaps(&body.content, &body.sources);
        let mut prompt = prompts::CONTINUE;
        if is_code && row.status == MessageStatus::Partial {
            prefix.truncate(prefix.text.trim_end().len());
            prefix.text.push_str("\n\n");
            prompt = prompts::RESUME;
        }
        self.send_text(&prefix).await?;
        Ok(Continuation { prefix, evidence, prompt })
    }

    /// Continues an answer that needs no tools.
    pub(super) async fn carry_on(&self) -> Result<Outcome> {
        let Continuation { prefix, evidence, prompt } = self.begin_continuation().await?;
        let mut turns = self.turns(&evidence.text()).await?;
        turns.push(Turn::user(prompt));
        let citing: &[&str] = if evidence.shown.is_empty() { &[] } else { &[CITING_PROMPT] };
        let request = Request {
            role: ModelRole::Orchestrator,
            purpose: "continue",
            system: self.context.system(citing),
            turns,
            tools: Vec::new(),
            offline: Offline::Say(format!("\n\n{OFFLINE_NOTICE}")),
        };
        let options = StreamOptions {
            shown: &evidence.shown,
            visible: true,
            calls_tools: false,
            prefix: Some(&prefix),
        };
        let (reply, output) = self.stream_reply(&request, options).await?;
        Ok(Outcome::Written { output, cut: reply.stop == Stop::Length })
    }
}
