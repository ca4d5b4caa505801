//! The work of each step of deep research.

use anyhow::Result;
use consort_domain::plan::QUERY_CHARACTERS;
use consort_domain::rank::interleave;
use consort_domain::run::{DeepStep, Output};
use consort_domain::text::{clip, tagged, tokens};
use consort_models::{Offline, Request, Turn};
use consort_protocol::{ModelRole, Problem, Source};
use futures::future::OptionFuture;

use super::evidence::Evidence;
use super::research::FOUND_NOTHING;
use super::stream::StreamOptions;
use super::{Outcome, Worker};
use crate::prompts;

const WEB_PASSAGES: usize = 5;
const DOCUMENT_PASSAGES: usize = 3;
/// A reflection needs only to see what each passage is about.
const GLIMPSE_CHARACTERS: usize = 400;
/// What is kept back of a budget for the report's own text, and for its prompt apart from the evidence.
const REPORT_TOKENS: u64 = 2_000;
const PROMPT_TOKENS: u64 = 1_500;
/// The most that one round adds to the evidence.
const ROUND_TOKENS: u64 = 9_000;

impl Worker<'_> {
    pub(super) async fn deep(&self, step: DeepStep) -> Result<Outcome> {
        match step {
            DeepStep::Plan => {
                self.ask_queries("plan", prompts::DEEP_PLAN, self.turns(&self.topic()).await?).await
            }
            DeepStep::Search => self.search_everywhere().await.map(Outcome::Gathered),
            DeepStep::Reflect => self.reflect().await,
            DeepStep::Write => self.report().await,
        }
    }

    fn topic(&self) -> String {
        tagged("topic", &[], self.run.topic())
    }

    async fn ask_queries(
        &self,
        purpose: &'static str,
        prompt: &str,
        turns: Vec<Turn>,
    ) -> Result<Outcome> {
        let system = self.context.system(&[prompt]);
        let request = Request {
            role: ModelRole::Research,
            purpose,
            system,
            turns,
            tools: Vec::new(),
            offline: Offline::Say("DONE".to_owned()),
        };
        let (reply, _) = self
            .stream_reply(
                &request,
                StreamOptions { shown: &[], visible: false, calls_tools: false, prefix: None },
            )
            .await?;
        Ok(Outcome::Queries(queries(&reply.text())))
    }

    async fn search_everywhere(&self) -> Result<Output> {
        let (query, first) = ([self.task().input.clone()], self.task().id.ends_with("-1"));
        let links = if first { self.links() } else { Vec::new() };
        let web = OptionFuture::from(
            self.is_online().then(|| self.search_web(&query, &links, WEB_PASSAGES)),
        );
        let own = async {
            self.search_documents(&self.readable_documents().await?, &query, DOCUMENT_PASSAGES)
                .await
        };
        let (web, own) = tokio::join!(web, own);
        let web = web.transpose()?.unwrap_or_default();
        Ok(Output { sources: interleave(vec![web.sources, own?], usize::MAX), ..web })
    }

    /// Every passage so far, each search's best first, so that a cut falls evenly.
    fn found(&self) -> Vec<Source> {
        interleave(
            self.context.outputs.iter().map(|(_, output)| output.sources.clone()).collect(),
            usize::MAX,
        )
    }

    /// The tokens of evidence that the report can be shown, by the budgets that are left.
    async fn affordable(&self) -> Result<u64> {
        let prompt =
            self.app.models.affordable_prompt(self.meter, ModelRole::Report, REPORT_TOKENS).await?;
        Ok(prompt.saturating_sub(PROMPT_TOKENS + self.context.tokens()))
    }

    async fn reflect(&self) -> Result<Outcome> {
        let mut found = self.found();
        if self.affordable().await?
            < found.iter().map(|source| 2 * tokens(&source.passage)).sum::<u64>() + ROUND_TOKENS
        {
            self.notice("The day's budget is running low, so the report is written from what has been found so far.").await?;
            return Ok(Outcome::Queries(Vec::new()));
        }
        found
            .iter_mut()
            .for_each(|source| source.passage = clip(&source.passage, GLIMPSE_CHARACTERS));
        let mut evidence = Evidence::default();
        evidence.add_passages(&found);
        let searches = self
            .run
            .jobs
            .iter()
            .filter(|job| job.step == Some(DeepStep::Search))
            .map(|job| job.task.input.as_str());
        let text = [
            evidence.text(),
            tagged("searches", &[], &searches.collect::<Vec<_>>().join("\n")),
            self.topic(),
        ]
        .join("\n\n");
        self.ask_queries("reflect", prompts::DEEP_REFLECT, vec![Turn::user(text)]).await
    }

    async fn report(&self) -> Result<Outcome> {
        let mut found = self.found();
        let failures = [self.run.notices(), self.run.lost_jobs(|_| true)].concat();
        if found.is_empty() {
            return self.nothing_found().await;
        }
        let room =
            self.affordable().await?.min(2 * u64::from(self.meter.config.limits.evidence_tokens));
        let sizes: Vec<u64> = found.iter().map(|source| tokens(&source.passage) + 50).collect();
        let all = found.len();
        found.truncate(
            (1..=sizes.len())
                .rfind(|count| sizes[..*count].iter().sum::<u64>() <= room)
                .unwrap_or(1),
        );
        let mut evidence = Evidence::default();
        evidence.add_passages(&found);
        failures.iter().for_each(|failure| evidence.add_gap(failure));
        if found.len() < all {
            let cut = format!(
                "Only the best {} of the {all} passages that were found fit the report.",
                found.len()
            );
            self.notice(&cut).await?;
            evidence.add_gap(&cut);
        }
        let offline = self.quote(&evidence);
        self.write(ModelRole::Report, prompts::DEEP_REPORT, evidence, offline).await
    }

    /// The topic is at fault only if the searches were really made.
    async fn nothing_found(&self) -> Result<Outcome> {
        let is_search = |job: usize| self.run.jobs[job].step == Some(DeepStep::Search);
        let gaps = self.context.outputs.iter().filter_map(|(_, output)| output.gap.clone());
        let failure =
            gaps.filter(|gap| gap != FOUND_NOTHING).chain(self.run.lost_jobs(is_search)).next();
        if let Some(failure) = failure {
            let problem =
                Problem::run_failed(format!("There is nothing to base a report on. {failure}"));
            return Err(problem.fix("Try again in a few minutes.").into());
        }
        self.say(if self.is_online() {
"Every search came back empty, so there is nothing to base a report on. Try a broader topic, or other words."
} else {
"Web search is off and your documents have nothing on this, so there is nothing to base a report on."
}).await
    }

    fn is_online(&self) -> bool {
        self.app.web.is_some() && self.run.ask.web_search != Some(false)
    }
}

/// The searches in a reply, whether or not the model has numbered or quoted them.
fn queries(reply: &str) -> Vec<String> {
    let bare = |line: &str| {
        let numbered = line
            .split_once(['.', ')'])
            .filter(|(number, rest)| number.parse::<u8>().is_ok() && rest.starts_with(' '));
        clip(
            numbered
                .map_or(line, |(_, rest)| rest)
                .trim_matches(|c: char| c.is_whitespace() || "-*•\"`[],".contains(c)),
            QUERY_CHARACTERS,
        )
    };
    let lines: Vec<String> =
        reply.lines().map(bare).filter(|line| !line.is_empty() && !line.ends_with(':')).collect();
    if lines.iter().any(|line| line.trim_end_matches('.').eq_ignore_ascii_case("done")) {
        Vec::new()
    } else {
        lines
    }
}
