//! Searches the web, and keeps the best passages of each result.

use anyhow::{Context, Result};
use consort_domain::run::Output;
use consort_domain::{chunk, rank};
use consort_protocol::Source;
use futures::future::join_all;

use super::Worker;

const PASSAGES: usize = 8;
const PASSAGES_PER_PAGE: usize = 2;

impl Worker<'_> {
    /// A search that fails costs its results, not the answer.
    pub(super) async fn research(&self) -> Result<Output> {
        let web = self.app.web.as_ref().context("web search is off")?;
        let queries = self.queries();
        let (mut rankings, mut gap) = (Vec::new(), None);
        for (query, pages) in
            queries.iter().zip(join_all(queries.iter().map(|query| web.search(query))).await)
        {
            match pages {
                Ok(pages) => rankings.push(rank::interleave(
                    pages.iter().map(|page| passages(page, query)).collect(),
                    PASSAGES,
                )),
                Err(error) => {
                    gap = Some(format!(
                        "Web search was unavailable: {}.",
                        error.to_string().trim_end_matches('.')
                    ))
                }
            }
        }
        if let Some(gap) = &gap {
            self.notice(gap).await?;
        }
        let sources = rank::interleave(rankings, PASSAGES);
        let gap =
            gap.or_else(|| sources.is_empty().then(|| "The web search found nothing.".to_owned()));
        Ok(Output { text: String::new(), sources, gap })
    }
}

/// A page's passages that best match `query`, or its first if none does.
fn passages(page: &Source, query: &str) -> Vec<Source> {
    let pieces: Vec<&str> =
        chunk::split(&page.passage).into_iter().map(|(_, piece)| piece).collect();
    let ranked = rank::by_keyword(&[&rank::KeywordIndex::build(&pieces)], query, PASSAGES_PER_PAGE);
    let best: Vec<usize> =
        if ranked.is_empty() { vec![0] } else { ranked.iter().map(|((_, at), _)| *at).collect() };
    let source = |piece: &&str| Source {
        title: page.title.clone(),
        url: page.url.clone(),
        passage: (*piece).to_owned(),
        ..Source::default()
    };
    best.into_iter().filter_map(|at| pieces.get(at)).map(source).collect()
}
