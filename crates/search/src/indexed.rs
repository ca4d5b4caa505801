//! What a search takes from the index. It only proposes passages: they are ranked in process, so a
//! library's size does not change its results, and nor do the words in other people's documents.

use std::collections::{BTreeMap, BTreeSet};

use consort_domain::chunk::Passage;
use consort_domain::error::Result;
use consort_domain::rank::{CANDIDATES, CorpusStats, QueryTerms};

use crate::{Entry, Hit, Index, PassageId, QueryVector, Scope};

/// How many passages are compared with a query to learn what cosine is usual.
const SAMPLE: usize = 64;

/// The documents of a scope that are searched through the index.
pub(crate) struct Indexed<'a> {
    index: &'a dyn Index,
    scope: &'a Scope,
    /// The index may hold others, which are deleted or are searched in process.
    documents: BTreeMap<&'a str, &'a Entry>,
}

/// The best passages by keyword, and their neighbours.
pub(crate) struct Excerpts {
    /// In their documents' order, with `None` wherever one does not follow on from the last.
    pub passages: Vec<Option<(Entry, usize, Passage)>>,
    pub stats: CorpusStats,
}

/// The best passages by vector.
#[derive(Default)]
pub(crate) struct Nearest {
    pub hits: Vec<Hit>,
    /// How many passages they are the best of.
    pub among: usize,
    pub mean: f32,
}

impl Nearest {
    pub fn add(&mut self, other: Self) {
        let sum = self.mean * self.among as f32 + other.mean * other.among as f32;
        self.among += other.among;
        self.mean = sum / self.among.max(1) as f32;
        self.hits.extend(other.hits);
    }
}

impl<'a> Indexed<'a> {
    pub fn new(index: &'a dyn Index, scope: &'a Scope, documents: &'a [Entry]) -> Self {
        let documents = documents.iter().map(|entry| (entry.0.id.as_str(), entry)).collect();
        Self { index, scope, documents }
    }

    pub async fn excerpts(&self, asked: &QueryTerms) -> Result<Excerpts> {
        let (hits, holding) =
            tokio::try_join!(self.with_neighbours(asked), self.index.holding(self.scope, asked))?;
        let mut passages: Vec<Option<(Entry, usize, Passage)>> = Vec::new();
        for Hit { document_id, n, passage, .. } in hits {
            let Some(&entry) = self.documents.get(document_id.as_str()) else { continue };
            let last = passages.last().and_then(Option::as_ref);
            if last.is_some_and(|(last, at, _)| last.0.id != document_id || at + 1 != n) {
                passages.push(None);
            }
            passages.push(Some((entry.clone(), n, passage)));
        }
        let texts = self.documents.values().map(|entry| entry.1.passages).sum();
        Ok(Excerpts {
            passages,
            stats: CorpusStats { texts, documents: self.documents.len(), holding },
        })
    }

    async fn with_neighbours(&self, asked: &QueryTerms) -> Result<Vec<Hit>> {
        let mut hits = self.index.by_keyword(self.scope, asked, CANDIDATES).await?;
        let mut wanted: BTreeSet<PassageId> = BTreeSet::new();
        for Hit { document_id, n, .. } in &hits {
            let Some((id, entry)) = self.documents.get_key_value(document_id.as_str()) else {
                continue;
            };
            wanted.extend((n.saturating_sub(1)..entry.1.passages.min(n + 2)).map(|n| (*id, n)));
        }
        let lacking = |wanted: &PassageId| hits.iter().all(|hit| hit.id() != *wanted);
        let wanted: Vec<PassageId> = wanted.into_iter().filter(lacking).collect();
        if !wanted.is_empty() {
            hits.extend(self.index.passages(self.scope, &wanted).await?);
        }
        hits.sort_unstable_by(|a, b| a.id().cmp(&b.id()));
        Ok(hits)
    }

    pub async fn nearest(&self, query: &QueryVector) -> Result<Nearest> {
        let QueryVector { space, values, .. } = query;
        let embedded =
            self.documents.iter().filter(|(_, entry)| entry.1.space.as_ref() == Some(space));
        let sizes: Vec<_> = embedded.map(|(id, entry)| (*id, entry.1.passages)).collect();
        let among: usize = sizes.iter().map(|(_, passages)| passages).sum();
        if among == 0 {
            return Ok(Nearest::default());
        }
        let all = sizes.iter().flat_map(|&(id, passages)| (0..passages).map(move |n| (id, n)));
        let sample: Vec<PassageId> = all.step_by(among.div_ceil(SAMPLE)).collect();
        let (mut hits, cosines) = tokio::try_join!(
            self.index.by_vector(self.scope, space, values, CANDIDATES),
            self.index.cosines(self.scope, space, values, &sample)
        )?;
        hits.retain(|hit| self.documents.contains_key(hit.document_id.as_str()));
        Ok(Nearest { hits, among, mean: cosines.iter().sum::<f32>() / cosines.len().max(1) as f32 })
    }
}
