//! Ranks the passages that are at hand. Nothing here waits, but a large library keeps a core busy.

use std::sync::Arc;

use consort_domain::chunk::Passage;
use consort_domain::rank::{self, CANDIDATES, CorpusStats, KeywordIndex, PassageIndex, QueryTerms};

use crate::cache::Text;
use crate::indexed::{Excerpts, Nearest};
use crate::{Entry, Hit, keyword_text};

/// A document that is searched in process.
pub(crate) struct Loaded {
    pub entry: Entry,
    pub text: Arc<Text>,
    pub vectors: Option<Arc<Vec<f32>>>,
}

pub(crate) fn by_keyword(
    loaded: &[Loaded],
    excerpts: Option<Excerpts>,
    asked: &QueryTerms,
) -> Vec<Hit> {
    let mut indexes: Vec<&KeywordIndex> = loaded.iter().map(|loaded| &loaded.text.index).collect();
    let mut stats = CorpusStats::of(&indexes, asked);
    let excerpts = excerpts.map_or(Vec::new(), |excerpts| {
        stats.add(&excerpts.stats);
        excerpts.passages
    });
    let passage = |(at, n): PassageIndex| match loaded.get(at) {
        Some(Loaded { entry, text, .. }) => Some((entry, n, text.passages.get(n)?)),
        None => excerpts[n].as_ref().map(|(entry, n, passage)| (entry, *n, passage)),
    };
    let text = |place: PassageIndex| {
        passage(place)
            .map_or(String::new(), |(entry, _, passage)| keyword_text(&entry.1.filename, passage))
    };
    let of_excerpts = KeywordIndex::build((0..excerpts.len()).map(|n| text((loaded.len(), n))));
    indexes.push(&of_excerpts);
    let found = rank::passages_by_keyword(&indexes, asked, &stats, &text);
    found.into_iter().filter_map(|(place, score)| Some(hit(passage(place)?, score))).collect()
}

pub(crate) fn by_vector(loaded: &[Loaded], query: &[f32]) -> Nearest {
    let vectors: Vec<&[f32]> = loaded
        .iter()
        .map(|loaded| loaded.vectors.as_ref().map_or(&[][..], |vectors| vectors))
        .collect();
    let (found, mean) = rank::by_vector(&vectors, query, CANDIDATES);
    let hits = found.into_iter().filter_map(|((at, n), score)| {
        let Loaded { entry, text, .. } = &loaded[at];
        Some(hit((entry, n, text.passages.get(n)?), score))
    });
    let values: usize = vectors.iter().map(|vectors| vectors.len()).sum();
    Nearest { hits: hits.collect(), among: values / query.len().max(1), mean }
}

fn hit((entry, n, passage): (&Entry, usize, &Passage), score: f32) -> Hit {
    Hit { document_id: entry.0.id.clone(), n, passage: passage.clone(), score }
}
