//! BM25, over any number of indexes as one collection.

use std::collections::HashMap;

use super::{KeywordIndex, PassageIndex, best};
use crate::terms::{is_root, terms};
use crate::text::fingerprint;

/// OpenSearch's defaults, so that it proposes the passages that would be chosen here.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// A query, as it is ranked by.
#[derive(Clone, Debug)]
pub struct QueryTerms {
    /// Each term once, with its weight.
    pub terms: Vec<(String, f32)>,
    /// One for each word, in order.
    pub(super) stems: Vec<String>,
}

impl QueryTerms {
    /// A long word's stem and root share its weight. Otherwise "tax" or "VPN" would count half as much.
    pub fn new(query: &str) -> Self {
        let mut asked = Self { terms: Vec::new(), stems: Vec::new() };
        let (mut places, mut follows_root) = (HashMap::new(), false);
        for term in terms(query) {
            let at = *places.entry(term.clone()).or_insert_with(|| {
                asked.terms.push((term.clone(), 0.0));
                asked.terms.len() - 1
            });
            asked.terms[at].1 += if follows_root || is_root(&term) { 0.5 } else { 1.0 };
            follows_root = is_root(&term);
            asked.stems.extend((!follows_root).then_some(term));
        }
        asked
    }
}

/// The size of a collection, and how many of its texts hold each term of a query.
#[derive(Clone, Debug)]
pub struct CorpusStats {
    pub texts: usize,
    pub documents: usize,
    pub holding: Vec<usize>,
}

impl CorpusStats {
    pub fn of(indexes: &[&KeywordIndex], asked: &QueryTerms) -> Self {
        let holding = |(term, _): &(String, f32)| {
            let term = fingerprint(term);
            indexes.iter().map(|index| index.postings(term).len()).sum()
        };
        Self {
            texts: indexes.iter().map(|index| index.lengths.len()).sum(),
            documents: indexes.len(),
            holding: asked.terms.iter().map(holding).collect(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.texts += other.texts;
        self.documents += other.documents;
        self.holding.iter_mut().zip(&other.holding).for_each(|(own, more)| *own += more);
    }

    /// Each term's fingerprint, and the most that it can add to a score.
    pub(super) fn worths(&self, asked: &QueryTerms) -> Vec<(u64, f32)> {
        let worth = |((term, weight), holding): (&(String, f32), &usize)| {
            (fingerprint(term), weight * rarity(*holding, self.texts))
        };
        asked.terms.iter().zip(&self.holding).map(worth).collect()
    }
}

/// The best texts for `query`, where each stands alone.
pub fn by_keyword(
    indexes: &[&KeywordIndex],
    query: &str,
    limit: usize,
) -> Vec<(PassageIndex, f32)> {
    let asked = QueryTerms::new(query);
    let (worths, mean) = (CorpusStats::of(indexes, &asked).worths(&asked), mean_length(indexes));
    let each = indexes.iter().map(|index| scores(index, &worths, mean));
    best(matches(each), limit)
}

/// One for each text of `index`.
pub(super) fn scores(index: &KeywordIndex, worths: &[(u64, f32)], mean_length: f32) -> Vec<f32> {
    let mut scores = vec![0.0; index.lengths.len()];
    for &(term, worth) in worths {
        for &(text, times) in index.postings(term) {
            let length = index.lengths[text as usize] as f32 / mean_length;
            scores[text as usize] += worth * saturation(times.into(), length);
        }
    }
    scores
}

/// The texts that scored, given each index's scores.
pub(super) fn matches(scores: impl Iterator<Item = Vec<f32>>) -> Vec<(PassageIndex, f32)> {
    let placed = scores.enumerate().flat_map(|(at, scores)| {
        scores.into_iter().enumerate().map(move |(text, score)| ((at, text), score))
    });
    placed.filter(|(_, score)| *score > 0.0).collect()
}

pub(super) fn mean_length(indexes: &[&KeywordIndex]) -> f32 {
    let filled: usize = indexes.iter().map(|index| index.filled).sum();
    indexes.iter().map(|index| index.total_length).sum::<u64>() as f32 / filled as f32
}

/// A search service's count can include passages that are on their way in or out.
pub(super) fn rarity(holding: usize, among: usize) -> f32 {
    (1.0 + (among.saturating_sub(holding) as f32 + 0.5) / (holding as f32 + 0.5)).ln()
}

/// From 0 to 1, for a text whose `length` is given as a share of the mean.
pub(super) fn saturation(times: f32, length: f32) -> f32 {
    times / (times + K1 * (1.0 - B + B * length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rare_word_outweighs_a_common_one() {
        let index =
            KeywordIndex::build(["invoice invoice total", "invoice heron", "invoice", "nothing"]);
        let found = by_keyword(&[&index], "invoice heron", 10);
        assert_eq!((found[0].0, found.len()), ((0, 1), 3));
    }

    #[test]
    fn a_short_word_counts_as_much_as_a_long_one() {
        let index = KeywordIndex::build(["vpn window", "printer box"]);
        let found = by_keyword(&[&index], "vpn printer", 10);
        assert_eq!(found[0].1, found[1].1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn several_indexes_score_as_one(texts in prop::collection::vec("([x-z]{1,2} ){1,12}", 2..12), query in "([x-z]{1,2} ){1,3}", cut in 0..12usize) {
            let (left, right) = texts.split_at(cut % texts.len());
            let apart = by_keyword(&[&KeywordIndex::build(left), &KeywordIndex::build(right)], &query, 5);
            let apart: Vec<_> = apart.into_iter().map(|((index, text), score)| ((0, index * left.len() + text), score)).collect();
            prop_assert_eq!(apart, by_keyword(&[&KeywordIndex::build(&texts)], &query, 5));
        }
    }
}
