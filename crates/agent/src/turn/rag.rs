//! Searches the user's documents.

use std::time::Duration;

use anyhow::Result;
use consort_domain::rank;
use consort_domain::run::Output;
use consort_protocol::{Event, SearchMode, SearchResult, Source};
use consort_search::{Entry, Scope};

use super::Worker;

const PASSAGES: usize = 8;
/// People ask as soon as they have uploaded, so a document that is still being read is waited for.
const READING_POLLS: u32 = 100;
const READING_POLL: Duration = Duration::from_millis(150);
const SLOW_SEARCH: Duration = Duration::from_secs(3);

impl Worker<'_> {
    pub(super) async fn retrieve(&self) -> Result<Output> {
        let documents = self.readable_documents().await?;
        let (whole, unknown) = self.named_documents(&documents);
        let mut gaps = Vec::new();
        if !unknown.is_empty() {
            gaps.push(format!(
                "No document is named {}, so it was not read whole.",
                unknown.join(" or ")
            ));
            self.notice(&gaps[0]).await?;
        }
        let mut found = if whole.is_empty() {
            let sources = self.search_documents(&documents, &self.queries(), PASSAGES).await?;
            let gap = sources
                .is_empty()
                .then(|| "I found nothing about this in your documents.".to_owned());
            Output { sources, gap, ..Output::default() }
        } else {
            self.read_whole(&whole).await?
        };
        gaps.extend(found.gap);
        found.gap = (!gaps.is_empty()).then(|| gaps.join(" "));
        Ok(found)
    }

    fn scope(&self, document_ids: Vec<String>) -> Scope {
        Scope { owners: self.log.key.chat.owner.libraries(self.run.ask.user_kind), document_ids }
    }

    fn has_attachments(&self) -> bool {
        !self.run.ask.document_ids.is_empty()
    }

    pub(super) async fn search_documents(
        &self,
        documents: &[Entry],
        queries: &[String],
        limit: usize,
    ) -> Result<Vec<Source>> {
        let chosen = documents.iter().filter(|_| self.has_attachments());
        let scope = self.scope(chosen.map(|entry| entry.0.id.clone()).collect());
        let search = self.app.retrieval.search_among(
            self.meter,
            &scope,
            documents,
            queries,
            SearchMode::Hybrid,
            limit,
        );
        let waking = async {
            tokio::time::sleep(SLOW_SEARCH).await;
            if self
                .app
                .library
                .uses_index(documents, self.meter.config.limits.in_process_passages as usize)
            {
                let message =
                    "The search index is waking up, which can take half a minute.".to_owned();
                self.log.append(self.claim, Event::Notice { message }).await?;
            }
            std::future::pending::<Result<_>>().await
        };
        let found = tokio::select! {
            biased;
            found = search => found?,
            failed = waking => failed?,
        };
        if let Some(notice) = found.notice {
            self.notice(notice).await?;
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
    pub(super) async fn readable_documents(&self) -> Result<Vec<Entry>> {
        let attached = self.has_attachments();
        let unread =
            |entry: &&Entry| entry.1.is_being_read() || attached && entry.1.is_pending_revision();
        let mut polls = 0;
        loop {
            let mut documents = self.app.library.documents(&self.scope(Vec::new())).await?;
            documents.retain(|entry| {
                !attached || self.context.attached_lineages.contains(&entry.1.lineage)
            });
            match documents.iter().find(unread) {
                Some(_) if polls < READING_POLLS => tokio::time::sleep(READING_POLL).await,
                Some(entry) => {
                    let instead = match entry.1.replaces {
                        Some(_) => "so the version before it was searched",
                        None => "and was not searched",
                    };
                    self.notice(format!("{} is still being read, {instead}.", entry.1.filename))
                        .await?;
                    return Ok(documents);
                }
                None => return Ok(documents),
            }
            polls += 1;
        }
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
