//! Searches the web, reads the best pages and those that the user named, and keeps their best passages.
//!
//! A page is fetched only at an address that the user wrote or a search returned. No model chooses
//! one, so nothing that a model has read can have data sent to an address of its choosing.

use async_trait::async_trait;
use consort_agent::{FirstSearch, Worker};
use consort_domain::error::{Context, Error, Result, bail};
use consort_domain::question::urls;
use consort_domain::run::Output;
use consort_domain::text::{clip, one_line};
use consort_domain::{chunk, rank};
use consort_extract::child;
use consort_io::WebSearch;
use consort_protocol::Source;
use futures::future::join_all;

const PASSAGES: usize = 8;
const PASSAGES_PER_RESULT: usize = 3;
const RESULTS_READ: usize = 3;
const LINKS_READ: usize = 3;
pub(crate) const FOUND_NOTHING: &str = "The web search found nothing.";

enum Fetched {
    Html(bytes::Bytes),
    Text(String),
}

pub(crate) struct WebResearch;

#[async_trait]
impl FirstSearch for WebResearch {
    async fn search(&self, worker: &Worker<'_>) -> Result<Output> {
        let links = links(worker);
        // A question about a page needs no search, unless the plan asks for one.
        let queries = if links.is_empty() || !worker.task().queries.is_empty() {
            worker.queries()
        } else {
            Vec::new()
        };
        search_web(worker, &queries, &links, PASSAGES).await
    }
}

/// The addresses in the question, and those of earlier questions that the subtask names.
pub(crate) fn links(worker: &Worker<'_>) -> Vec<String> {
    let earlier =
        worker.context.questions().flat_map(urls).filter(|url| worker.task().input.contains(url));
    rank::interleave(
        vec![urls(worker.context.question()).into_iter().chain(earlier).collect()],
        LINKS_READ,
    )
}

/// A search or a page that fails costs its passages, not the answer.
pub(crate) async fn search_web(
    worker: &Worker<'_>,
    queries: &[String],
    links: &[String],
    limit: usize,
) -> Result<Output> {
    let web = worker.services.web.as_deref().context("web search is off")?;
    let (searched, read) = tokio::join!(
        join_all(queries.iter().map(|query| search_once(worker, web, query))),
        read_pages(worker, web, links),
    );
    let (mut rankings, mut gaps) = (Vec::new(), Vec::new());
    let why = |error: Error| error.to_string().trim_end_matches('.').to_owned();
    for (link, page) in links.iter().zip(read) {
        match page {
            Ok(page) => {
                rankings.push(passages(&page, &worker.task().input.replace(link, ""), limit, true))
            }
            Err(error) => {
                gaps.push(format!("{} could not be read: {}.", clip(link, 200), why(error)))
            }
        }
    }
    for found in searched {
        match found {
            Ok(found) => rankings.push(found),
            Err(error) => gaps.push(format!("Web search was unavailable: {}.", why(error))),
        }
    }
    gaps.dedup();
    for gap in &gaps {
        worker.notice(gap).await?;
    }
    let sources = rank::interleave(rankings, limit + PASSAGES_PER_RESULT * links.len());
    gaps.extend((sources.is_empty() && gaps.is_empty()).then(|| FOUND_NOTHING.to_owned()));
    Ok(Output { sources, gap: (!gaps.is_empty()).then(|| gaps.join(" ")), ..Output::default() })
}

async fn search_once(worker: &Worker<'_>, web: &WebSearch, query: &str) -> Result<Vec<Source>> {
    let (store, owner) = (&worker.services.store, worker.owner());
    if let Ok(Some(cached)) = store.cached_search(owner, query).await {
        return Ok(cached);
    }
    let results = web.search(query).await?;
    let urls: Vec<String> = results
        .iter()
        .take(RESULTS_READ)
        .map(|result| result.url.clone().unwrap_or_default())
        .collect();
    let mut pages = read_pages(worker, web, &urls).await.into_iter();
    let rankings = results.into_iter().map(|result| {
        // A page that cannot be read leaves what the search itself said of it.
        let page = pages.next().and_then(Result::ok).map(|page| page.passage);
        let passage =
            page.filter(|page| page.len() > result.passage.len()).unwrap_or(result.passage);
        passages(&Source { passage, ..result }, query, PASSAGES_PER_RESULT, false)
    });
    let found = rank::interleave(rankings.collect(), PASSAGES);
    if !found.is_empty() {
        let _ = store.cache_search(owner, query, &found).await;
    }
    Ok(found)
}

/// Each page as one source that holds all of its text.
async fn read_pages(worker: &Worker<'_>, web: &WebSearch, urls: &[String]) -> Vec<Result<Source>> {
    let fetched = join_all(urls.iter().map(|url| fetch(worker, web, url))).await;
    let html = fetched.iter().filter_map(|page| {
        if let Ok(Fetched::Html(html)) = page { Some(html.clone()) } else { None }
    });
    let mut articles = child::articles(&worker.services.children, &html.collect::<Vec<_>>())
        .await
        .map(Vec::into_iter);
    let source = |(url, page): (&String, Result<Fetched>)| {
        let (title, passage) = match (page?, &mut articles) {
            (Fetched::Text(text), _) => (String::new(), text),
            (Fetched::Html(_), Ok(articles)) => articles.next().context("it was not read")??,
            (Fetched::Html(_), Err(error)) => bail!("{error}"),
        };
        if passage.trim().is_empty() {
            bail!("it has no text, or needs a browser to show it");
        }
        let title = clip(&one_line(if title.trim().is_empty() { url } else { &title }), 200);
        Ok(Source { title, url: Some(url.clone()), passage, ..Source::default() })
    };
    urls.iter().zip(fetched).map(source).collect()
}

async fn fetch(worker: &Worker<'_>, web: &WebSearch, url: &str) -> Result<Fetched> {
    let page = web.read_page(url).await?;
    match page.kind.as_str() {
        "text/html" | "application/xhtml+xml" | "" => Ok(Fetched::Html(page.bytes)),
        kind if kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("pdf") => {
            let (_, text) = child::text(&worker.services.children, "page", page.bytes).await?;
            Ok(Fetched::Text(String::from_utf8_lossy(&text).into_owned()))
        }
        _ => bail!("it is not a page of text"),
    }
}

/// A page's passages that best match `query`. Its first ones follow if none does, or to `fill` the limit.
fn passages(page: &Source, query: &str, limit: usize, fill: bool) -> Vec<Source> {
    let pieces: Vec<&str> =
        chunk::split(&page.passage).into_iter().map(|(_, piece)| piece).collect();
    let ranked = rank::by_keyword(&[&rank::KeywordIndex::build(&pieces)], query, limit);
    let opening = 0..if fill { limit } else { usize::from(ranked.is_empty()) };
    let best = rank::interleave(
        vec![ranked.iter().map(|((_, at), _)| *at).chain(opening).collect()],
        limit,
    );
    let source = |piece: &&str| Source {
        title: page.title.clone(),
        url: page.url.clone(),
        passage: (*piece).to_owned(),
        ..Source::default()
    };
    best.into_iter().filter_map(|at| pieces.get(at)).map(source).collect()
}

/// Why the web cannot be searched in this turn, if it cannot.
pub(crate) fn unavailable(worker: &Worker<'_>) -> Option<&'static str> {
    let is_off = worker.services.web.is_none() || worker.run.ask.web_search == Some(false);
    is_off.then_some("web search is off for this question")
}
