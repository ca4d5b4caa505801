//! The work of each step of deep research.

use async_trait::async_trait;
use consort_agent::{Brief, Evidence, Outcome, Procedure, Worker, prompts, run_loop};
use consort_domain::error::Result;
use consort_domain::plan::QUERY_CHARACTERS;
use consort_domain::rank::interleave;
use consort_domain::run::{DeepStep, Output, Superseded};
use consort_domain::text::{clip, tagged, tokens};
use consort_protocol::{ModelRole, Problem, Source};
use futures::future::OptionFuture;

use crate::documents::{readable_documents, search_documents};
use crate::web::{self, FOUND_NOTHING, links, search_web};

const WEB_PASSAGES: usize = 5;
const DOCUMENT_PASSAGES: usize = 3;
/// A reflection needs only to see what each passage is about.
const GLIMPSE_CHARACTERS: usize = 400;
/// What is kept back of a budget for the report's own text, and for its prompt apart from the evidence.
const REPORT_TOKENS: u64 = 2_000;
const PROMPT_TOKENS: u64 = 1_500;
/// The most that one round adds to the evidence.
const ROUND_TOKENS: u64 = 9_000;

pub(crate) struct DeepResearch;

#[async_trait]
impl Procedure for DeepResearch {
    async fn run(&self, worker: &Worker<'_>) -> Result<Outcome> {
        match worker.run.jobs[worker.claim.job].step.ok_or(Superseded)? {
            DeepStep::Plan => {
                let brief = Brief {
                    purpose: "plan",
                    instructions: prompts::DEEP_PLAN,
                    task: topic(worker),
                    ..Brief::of(worker)
                };
                ask_queries(worker, brief).await
            }
            DeepStep::Search => search_everywhere(worker).await.map(Outcome::Gathered),
            DeepStep::Reflect => reflect(worker).await,
            DeepStep::Write => report(worker).await,
        }
    }
}

async fn ask_queries(worker: &Worker<'_>, brief: Brief<'_>) -> Result<Outcome> {
    Ok(
        match run_loop(worker, Brief { role: ModelRole::Research, reports_cuts: false, ..brief })
            .await?
        {
            Outcome::Written { output, .. } => Outcome::Queries(queries(&output.text)),
            other => other,
        },
    )
}

fn topic(worker: &Worker<'_>) -> String {
    tagged("topic", &[], worker.run.topic())
}

async fn search_everywhere(worker: &Worker<'_>) -> Result<Output> {
    let (query, first) = ([worker.task().input.clone()], worker.task().id.ends_with("-1"));
    let pages = if first { links(worker) } else { Vec::new() };
    let online = OptionFuture::from(
        is_online(worker).then(|| search_web(worker, &query, &pages, WEB_PASSAGES)),
    );
    let own = async {
        search_documents(worker, &readable_documents(worker).await?, &query, DOCUMENT_PASSAGES)
            .await
    };
    let (web, own) = tokio::join!(online, own);
    let web = web.transpose()?.unwrap_or_default();
    Ok(Output { sources: interleave(vec![web.sources, own?], usize::MAX), ..web })
}

/// Every passage so far, each search's best first, so that a cut falls evenly.
fn found_so_far(worker: &Worker<'_>) -> Vec<Source> {
    interleave(
        worker.context.outputs.iter().map(|(_, output)| output.sources.clone()).collect(),
        usize::MAX,
    )
}

/// The tokens of evidence that the report can be shown, by the budgets that are left.
async fn affordable(worker: &Worker<'_>) -> Result<u64> {
    let prompt = worker
        .services
        .models
        .affordable_prompt(worker.meter, ModelRole::Report, REPORT_TOKENS)
        .await?;
    Ok(prompt.saturating_sub(PROMPT_TOKENS + worker.context.tokens()))
}

async fn reflect(worker: &Worker<'_>) -> Result<Outcome> {
    let mut found = found_so_far(worker);
    if affordable(worker).await?
        < found.iter().map(|source| 2 * tokens(&source.passage)).sum::<u64>() + ROUND_TOKENS
    {
        worker.notice("The day's budget is running low, so the report is written from what has been found so far.").await?;
        return Ok(Outcome::Queries(Vec::new()));
    }
    found.iter_mut().for_each(|source| source.passage = clip(&source.passage, GLIMPSE_CHARACTERS));
    let mut evidence = Evidence::default();
    evidence.add_passages(&found);
    let searches = worker
        .run
        .jobs
        .iter()
        .filter(|job| job.step == Some(DeepStep::Search))
        .map(|job| job.task.input.as_str());
    let task = [tagged("searches", &[], &searches.collect::<Vec<_>>().join("\n")), topic(worker)]
        .join("\n\n");
    let brief = Brief {
        purpose: "reflect",
        instructions: prompts::DEEP_REFLECT,
        evidence,
        task,
        with_conversation: false,
        ..Brief::of(worker)
    };
    ask_queries(worker, brief).await
}

async fn report(worker: &Worker<'_>) -> Result<Outcome> {
    let mut found = found_so_far(worker);
    let failures = [worker.run.notices(), worker.run.lost_jobs(|_| true)].concat();
    if found.is_empty() {
        return nothing_found(worker).await;
    }
    let room =
        affordable(worker).await?.min(2 * u64::from(worker.meter.config.limits.evidence_tokens));
    let sizes: Vec<u64> = found.iter().map(|source| tokens(&source.passage) + 50).collect();
    let all = found.len();
    found.truncate(
        (1..=sizes.len()).rfind(|count| sizes[..*count].iter().sum::<u64>() <= room).unwrap_or(1),
    );
    let mut evidence = Evidence::default();
    evidence.add_passages(&found);
    failures.iter().for_each(|failure| evidence.add_gap(failure));
    if found.len() < all {
        let cut = format!(
            "Only the best {} of the {all} passages that were found fit the report.",
            found.len()
        );
        worker.notice(&cut).await?;
        evidence.add_gap(&cut);
    }
    run_loop(worker, Brief { evidence, ..Brief::of(worker) }).await
}

/// The topic is at fault only if the searches were really made.
async fn nothing_found(worker: &Worker<'_>) -> Result<Outcome> {
    let is_search = |job: usize| worker.run.jobs[job].step == Some(DeepStep::Search);
    let gaps = worker.context.outputs.iter().filter_map(|(_, output)| output.gap.clone());
    let failure =
        gaps.filter(|gap| gap != FOUND_NOTHING).chain(worker.run.lost_jobs(is_search)).next();
    if let Some(failure) = failure {
        let problem =
            Problem::run_failed(format!("There is nothing to base a report on. {failure}"));
        return Err(problem.fix("Try again in a few minutes.").into());
    }
    worker.say(if is_online(worker, ) {
"Every search came back empty, so there is nothing to base a report on. Try a broader topic, or other words."
} else {
"Web search is off and your documents have nothing on this, so there is nothing to base a report on."
}).await
}

fn is_online(worker: &Worker<'_>) -> bool {
    web::unavailable(worker).is_none()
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
