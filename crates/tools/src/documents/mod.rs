//! Searches the user's documents.

mod read;

use std::time::Duration;

use async_trait::async_trait;
use consort_agent::{FirstSearch, Worker};
use consort_domain::error::Result;
use consort_domain::rank;
use consort_domain::run::Output;
use consort_protocol::{Event, SearchMode, SearchResult, Source};
use consort_search::{Entry, Scope};

use self::read::{named_documents, read_whole};

const PASSAGES: usize = 8;
/// People ask as soon as they have uploaded, so a document that is still being read is waited for.
const READING_POLLS: u32 = 100;
const READING_POLL: Duration = Duration::from_millis(150);
const SLOW_SEARCH: Duration = Duration::from_secs(3);

pub(crate) struct DocumentSearch;

#[async_trait]
impl FirstSearch for DocumentSearch {
    async fn search(&self, worker: &Worker<'_>) -> Result<Output> {
        let documents = readable_documents(worker).await?;
        let (whole, unknown) = named_documents(worker, &documents);
        let mut gaps = Vec::new();
        if !unknown.is_empty() {
            gaps.push(format!(
                "No document is named {}, so it was not read whole.",
                unknown.join(" or ")
            ));
            worker.notice(&gaps[0]).await?;
        }
        let mut found = if whole.is_empty() {
            let sources = search_documents(worker, &documents, &worker.queries(), PASSAGES).await?;
            let gap = sources
                .is_empty()
                .then(|| "I found nothing about this in your documents.".to_owned());
            Output { sources, gap, ..Output::default() }
        } else {
            read_whole(worker, &whole).await?
        };
        gaps.extend(found.gap);
        found.gap = (!gaps.is_empty()).then(|| gaps.join(" "));
        Ok(found)
    }
}

fn scope(worker: &Worker<'_>, document_ids: Vec<String>) -> Scope {
    Scope { owners: worker.log.key.chat.owner.libraries(worker.run.ask.user_kind), document_ids }
}

fn has_attachments(worker: &Worker<'_>) -> bool {
    !worker.run.ask.document_ids.is_empty()
}

pub(crate) async fn search_documents(
    worker: &Worker<'_>,
    documents: &[Entry],
    queries: &[String],
    limit: usize,
) -> Result<Vec<Source>> {
    let chosen = documents.iter().filter(|_| has_attachments(worker));
    let scope = scope(worker, chosen.map(|entry| entry.0.id.clone()).collect());
    let search = worker.services.retrieval.search_among(
        worker.meter,
        &scope,
        documents,
        queries,
        SearchMode::Hybrid,
        limit,
    );
    let waking = async {
        tokio::time::sleep(SLOW_SEARCH).await;
        if worker
            .services
            .library
            .uses_index(documents, worker.meter.config.limits.in_process_passages as usize)
        {
            let message = "The search index is waking up, which can take half a minute.".to_owned();
            worker.log.append(worker.claim, Event::Notice { message }).await?;
        }
        std::future::pending::<Result<_>>().await
    };
    let found = tokio::select! {
        biased;
        found = search => found?,
        failed = waking => failed?,
    };
    if let Some(notice) = found.notice {
        worker.notice(notice).await?;
    }
    Ok(rank::interleave(
        found
            .rankings
            .into_iter()
            .map(|ranking| ranking.into_iter().map(source).collect())
            .collect(),
        limit,
    ))
}

/// The attached documents, or else all that the user can read.
pub(crate) async fn readable_documents(worker: &Worker<'_>) -> Result<Vec<Entry>> {
    let attached = has_attachments(worker);
    let unread =
        |entry: &&Entry| entry.1.is_being_read() || attached && entry.1.is_pending_revision();
    let mut polls = 0;
    loop {
        let mut documents = worker.services.library.documents(&scope(worker, Vec::new())).await?;
        documents.retain(|entry| {
            !attached || worker.context.attached_lineages.contains(&entry.1.lineage)
        });
        match documents.iter().find(unread) {
            Some(_) if polls < READING_POLLS => tokio::time::sleep(READING_POLL).await,
            Some(entry) => {
                let instead = match entry.1.replaces {
                    Some(_) => "so the version before it was searched",
                    None => "and was not searched",
                };
                worker
                    .notice(format!("{} is still being read, {instead}.", entry.1.filename))
                    .await?;
                return Ok(documents);
            }
            None => return Ok(documents),
        }
        polls += 1;
    }
}

fn source(result: SearchResult) -> Source {
    let SearchResult { document_id, title, location, passage, .. } = result;
    Source {
        title,
        passage,
        document_id: Some(document_id),
        location: Some(location),
        ..Source::default()
    }
}

/// Why documents cannot be searched in this turn, if they cannot.
pub(crate) fn unavailable(worker: &Worker<'_>) -> Option<&'static str> {
    worker.context.documents.is_empty().then_some("the user has no documents")
}
