//! Document search as agents and the API ask for it: embeds the queries, then ranks.

use std::sync::Arc;

use consort_domain::error::Result;
use consort_domain::limits::check_query;
use consort_domain::time::MINUTE;
use consort_models::{Meter, Models};
use consort_protocol::{DocumentStatus, Problem, SearchMode, SearchResult};
use consort_search::{Entry, Library, Query, QueryVector, Scope};
use consort_store::{Caller, Store};
use futures::future::try_join_all;

use crate::Documents;

/// How long a document that lacks vectors or an index entry waits before ingestion is tried again.
const MEND_AFTER: u64 = 10 * MINUTE;
const MENDED_PER_SEARCH: usize = 5;

pub struct Found {
    /// One for each query.
    pub rankings: Vec<Vec<SearchResult>>,
    pub notice: Option<String>,
}

#[derive(Clone)]
pub struct Retrieval {
    pub store: Store,
    pub models: Models,
    pub library: Arc<Library>,
    pub documents: Documents,
}

impl Retrieval {
    pub async fn search(
        &self,
        caller: &Caller,
        query: &str,
        mode: SearchMode,
        limit: usize,
        trace_id: &str,
    ) -> Result<Vec<SearchResult>> {
        check_query(query)?;
        let meter =
            &Meter::for_user(&self.store, &caller.owner, caller.kind, "search", trace_id).await?;
        let scope = Scope {
            owners: meter.spender.owner.libraries(meter.spender.kind),
            document_ids: Vec::new(),
        };
        if mode == SearchMode::Vector && self.models.ready_space().is_none() {
            let problem =
                Problem::bad_request("No embedding model is ready, so there is no vector search.");
            return Err(problem.fix("Use mode=keyword or mode=hybrid. /api/health says what the embedding model is doing.").into());
        }
        let documents = self.library.documents(&scope).await?;
        Ok(self
            .search_among(meter, &scope, &documents, &[query.to_owned()], mode, limit)
            .await?
            .rankings
            .concat())
    }

    pub async fn search_among(
        &self,
        meter: &Meter,
        scope: &Scope,
        documents: &[Entry],
        queries: &[String],
        mode: SearchMode,
        limit: usize,
    ) -> Result<Found> {
        let has_vectors =
            |space: &String| documents.iter().any(|entry| entry.1.space.as_ref() == Some(space));
        let space = self
            .models
            .ready_space()
            .filter(|space| mode != SearchMode::Keyword && has_vectors(space));
        let current = self.models.space();
        let outdated = current.is_some()
            && documents.iter().any(|entry| entry.1.space.is_some() && entry.1.space != current);
        let advice = "Some documents were embedded with an earlier model, and are searched by keyword only until they are reindexed.";
        let (mut vectors, mut notice) = (Vec::new(), outdated.then(|| advice.to_owned()));
        if space.is_some() {
            match self.models.embed(meter, "query", queries).await {
                Ok(embedded) => vectors = embedded,
                Err(error) if mode == SearchMode::Vector => return Err(error),
                Err(error) => {
                    notice = Some(format!("The documents were searched by keyword only. {error}"))
                }
            }
        }
        let queries: Vec<Query> = (queries.iter().enumerate())
            .map(|(at, text)| {
                let trust = self.models.embedder().map_or(0.0, |embedder| embedder.trust(text));
                let vector = space
                    .clone()
                    .zip(vectors.get(at).cloned())
                    .map(|(space, values)| QueryVector { space, values, trust });
                Query {
                    text,
                    vector,
                    mode,
                    limit,
                    in_process_passages: meter.config.limits.in_process_passages as usize,
                }
            })
            .collect();
        let searches =
            try_join_all(queries.iter().map(|query| self.library.search(scope, documents, query)));
        let (rankings, ()) = tokio::join!(searches, self.mend(documents));
        Ok(Found { rankings: rankings?, notice })
    }

    /// Ingests again a few documents that went without vectors or the index when those were down.
    async fn mend(&self, documents: &[Entry]) {
        let (now, embeds) = (self.store.now(), self.models.ready_space().is_some());
        let lacking = documents.iter().filter(|entry| {
            let row = &entry.1;
            let lacks =
                row.space.is_none() && embeds || !row.indexed && self.library.index.is_some();
            lacks
                && row.status == DocumentStatus::Ready
                && row.settled_at.is_some_and(|at| at + MEND_AFTER <= now)
        });
        for entry in lacking.take(MENDED_PER_SEARCH).collect::<Vec<_>>() {
            if let Err(error) = self.documents.ingest_again(&entry.0, &entry.1.trace_id).await {
                tracing::warn!(error = format!("{error:#}"), "a document was not ingested again");
            }
        }
    }
}
