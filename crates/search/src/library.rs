//! Searches an owner's documents, in process or through the index, and fuses the rankings.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use consort_domain::chunk::Passage;
use consort_domain::rank::{self, CANDIDATES, KeywordIndex};
use consort_protocol::{SearchMode, SearchResult};
use consort_store::{DocumentKey, DocumentRow, LibraryVersion, Owner, Store};
use futures::{StreamExt, TryStreamExt, stream};
use quick_cache::sync::Cache;

use crate::shelf::{Shelf, Text};
use crate::{History, Hit, Index, Scope, keyword_text};

const DOCUMENTS_AT_ONCE: usize = 32;

pub type Entry = Arc<(DocumentKey, DocumentRow)>;

pub struct Library {
    store: Store,
    pub index: Option<Arc<dyn Index>>,
    pub history: History,
    shelf: Shelf,
    /// Each owner's documents, as of a version of their library.
    catalogs: Cache<Owner, (LibraryVersion, Arc<[Entry]>)>,
}

pub struct Query<'a> {
    pub text: &'a str,
    /// Absent where there is no embedding model to call.
    pub vector: Option<QueryVector>,
    pub mode: SearchMode,
    pub limit: usize,
    /// A scope of at most this many passages leaves the index asleep.
    pub in_process_passages: usize,
}

pub struct QueryVector {
    pub space: String,
    pub values: Vec<f32>,
    pub trust: f32,
}

impl Library {
    /// `memory` is how many bytes of documents may be kept ready.
    pub fn new(store: Store, index: Option<Arc<dyn Index>>, memory: u64) -> Result<Self> {
        Ok(Self {
            shelf: Shelf::new(store.clone(), memory)?,
            history: History::new(store.clone(), index.clone()),
            store,
            index,
            catalogs: Cache::new(256),
        })
    }

    /// The documents in `scope`, newest first, as the table has them now. That keeps deleted ones out.
    pub async fn documents(&self, scope: &Scope) -> Result<Vec<Entry>> {
        let catalogs =
            futures::future::try_join_all(scope.owners.iter().map(|owner| self.catalog(owner)))
                .await?;
        let wanted = |entry: &&Entry| {
            scope.document_ids.is_empty() || scope.document_ids.contains(&entry.0.id)
        };
        let mut documents: Vec<Entry> =
            catalogs.iter().flat_map(|catalog| catalog.iter()).filter(wanted).cloned().collect();
        documents.sort_by(|a, b| b.0.id.cmp(&a.0.id));
        Ok(documents)
    }

    /// A query is no snapshot. Made while one revision replaces another, it meets the newer first and
    /// could show neither as searched, so it is made again.
    async fn catalog(&self, owner: &Owner) -> Result<Arc<[Entry]>> {
        let catalog = self.read_catalog(owner).await?;
        let torn = |id: &String| !catalog.iter().any(|entry| entry.0.id == *id);
        match catalog.iter().any(|entry| entry.1.replaces.as_ref().is_some_and(torn)) {
            true => self.read_catalog(owner).await,
            false => Ok(catalog),
        }
    }

    async fn read_catalog(&self, owner: &Owner) -> Result<Arc<[Entry]>> {
        let version = self.store.library_version(owner).await?;
        if let Some((_, catalog)) =
            self.catalogs.get(owner).filter(|(cached, _)| *cached == version)
        {
            return Ok(catalog);
        }
        let entry = |row: DocumentRow| {
            Arc::new((DocumentKey { owner: owner.clone(), id: row.id.clone() }, row))
        };
        let catalog: Vec<Entry> =
            self.store.all_documents(owner, 1_000).map_ok(entry).try_collect().await?;
        let catalog: Arc<[Entry]> = catalog.into();
        self.catalogs.insert(owner.clone(), (version, catalog.clone()));
        Ok(catalog)
    }

    /// Whether a search of `documents` goes through the index.
    pub fn uses_index(&self, documents: &[Entry], in_process_passages: usize) -> bool {
        let passages: usize = documents.iter().map(|entry| entry.1.passages).sum();
        self.index.is_some()
            && passages > in_process_passages
            && documents.iter().any(|entry| entry.1.indexed)
    }

    pub fn forget(&self, document: &DocumentKey) {
        self.shelf.forget(document);
    }

    /// The best passages among `documents`, which are those of `scope`.
    pub async fn search(
        &self,
        scope: &Scope,
        documents: &[Entry],
        query: &Query<'_>,
    ) -> Result<Vec<SearchResult>> {
        let index =
            self.index.as_deref().filter(|_| self.uses_index(documents, query.in_process_passages));
        let searched = documents.iter().filter(|entry| entry.1.is_searched()).cloned();
        let near: Vec<Entry> =
            searched.filter(|entry| index.is_none() || !entry.1.indexed).collect();
        let keywords = (query.mode != SearchMode::Vector).then_some(query.text);
        let vector = query.vector.as_ref().filter(|_| query.mode != SearchMode::Keyword);
        let (mut near_hits, far_hits) = tokio::try_join!(
            self.in_process(near, keywords, vector),
            through(index, scope, keywords, vector)
        )?;

        let rows: HashMap<&str, &DocumentRow> =
            documents.iter().map(|entry| (entry.0.id.as_str(), &entry.1)).collect();
        let live = |hit: &Hit| {
            rows.get(hit.document_id.as_str()).is_some_and(|row| row.is_searched() && row.indexed)
        };
        let far_keyword: Vec<Hit> = far_hits.keyword.into_iter().filter(live).collect();
        let mixed = !near_hits.keyword.is_empty() && !far_keyword.is_empty();
        near_hits.keyword.extend(far_keyword);
        near_hits.vector.extend(far_hits.vector.into_iter().filter(live));
        let Rankings { keyword: mut by_keyword, vector: by_vector } = near_hits;
        if mixed {
            rescore(&mut by_keyword, &rows, query.text);
        }

        let ranking = |hits: &[Hit]| {
            rank::best(
                hits.iter().map(|hit| ((hit.document_id.clone(), hit.n), hit.score)).collect(),
                CANDIDATES,
            )
        };
        let ranked = match (keywords, vector) {
            (Some(_), Some(vector)) => rank::fuse(
                &ranking(&by_keyword),
                &ranking(&by_vector),
                vector.trust,
                |(id, _)| {
                    rows.get(id.as_str())
                        .is_some_and(|row| row.space.as_ref() == Some(&vector.space))
                },
                query.limit,
            ),
            (Some(_), None) => ranking(&by_keyword),
            (None, _) => ranking(&by_vector),
        };
        let result = |((document_id, n), score): ((String, usize), f32)| {
            let hit = by_keyword
                .iter()
                .chain(&by_vector)
                .find(|hit| hit.n == n && hit.document_id == document_id)?;
            let Passage { text, location } = hit.passage.clone();
            Some(SearchResult {
                title: rows.get(document_id.as_str())?.filename.clone(),
                document_id,
                location,
                passage: text,
                score,
            })
        };
        Ok(ranked.into_iter().take(query.limit).filter_map(result).collect())
    }

    async fn in_process(
        &self,
        documents: Vec<Entry>,
        keywords: Option<&str>,
        vector: Option<&QueryVector>,
    ) -> Result<Rankings> {
        let loads = stream::iter(documents)
            .map(|entry| self.load(entry, vector))
            .buffered(DOCUMENTS_AT_ONCE);
        let loaded: Vec<Loaded> =
            loads.try_filter_map(|loaded| std::future::ready(Ok(loaded))).try_collect().await?;
        let hit = |((at, n), score): (rank::Place, f32)| {
            let Loaded { entry, text, .. } = &loaded[at];
            Some(Hit {
                document_id: entry.0.id.clone(),
                n,
                passage: text.passages.get(n)?.clone(),
                score,
            })
        };
        let indexes: Vec<&KeywordIndex> = loaded.iter().map(|loaded| &loaded.text.index).collect();
        let vectors: Vec<&[f32]> = loaded
            .iter()
            .map(|loaded| loaded.vectors.as_ref().map_or(&[][..], |vectors| vectors))
            .collect();
        let keyword = keywords.map(|query| rank::by_keyword(&indexes, query, CANDIDATES));
        let vector = vector.map(|query| rank::by_vector(&vectors, &query.values, CANDIDATES));
        let hits =
            |ranking: Option<Vec<_>>| ranking.into_iter().flatten().filter_map(hit).collect();
        Ok(Rankings { keyword: hits(keyword), vector: hits(vector) })
    }

    /// `None` for a document that was deleted since it was listed.
    async fn load(&self, entry: Entry, vector: Option<&QueryVector>) -> Result<Option<Loaded>> {
        let (key, row) = &*entry;
        let vectors = async {
            match vector.filter(|vector| row.space.as_ref() == Some(&vector.space)) {
                Some(vector) => self.shelf.vectors(key, row, &vector.space).await.map(Some),
                None => Ok(None),
            }
        };
        match tokio::try_join!(self.shelf.text(key, row), vectors) {
            Ok((text, vectors)) => Ok(Some(Loaded { entry, text, vectors })),
            Err(error) => self.store.find_document(key).await?.map_or(Ok(None), |_| Err(error)),
        }
    }
}

struct Loaded {
    entry: Entry,
    text: Arc<Text>,
    vectors: Option<Arc<Vec<f32>>>,
}

#[derive(Default)]
struct Rankings {
    keyword: Vec<Hit>,
    vector: Vec<Hit>,
}

async fn through(
    index: Option<&dyn Index>,
    scope: &Scope,
    keywords: Option<&str>,
    vector: Option<&QueryVector>,
) -> Result<Rankings> {
    let Some(index) = index else { return Ok(Rankings::default()) };
    let keyword = futures::future::OptionFuture::from(
        keywords.map(|query| index.by_keyword(scope, query, CANDIDATES)),
    );
    let vector = futures::future::OptionFuture::from(
        vector.map(|query| index.by_vector(scope, &query.space, &query.values, CANDIDATES)),
    );
    let (keyword, vector) = tokio::join!(keyword, vector);
    Ok(Rankings {
        keyword: keyword.transpose()?.unwrap_or_default(),
        vector: vector.transpose()?.unwrap_or_default(),
    })
}

/// BM25 scores from two collections are on two scales, so their candidates are scored again as one.
fn rescore(hits: &mut [Hit], rows: &HashMap<&str, &DocumentRow>, query: &str) {
    let name = |hit: &Hit| rows.get(hit.document_id.as_str()).map_or("", |row| &row.filename);
    let index = KeywordIndex::build(hits.iter().map(|hit| keyword_text(name(hit), &hit.passage)));
    for ((_, at), score) in rank::by_keyword(&[&index], query, hits.len()) {
        hits[at].score = score;
    }
}
