//! Ranking: BM25 over immutable indexes, and the fusion of two rankings.

use std::collections::HashMap;
use std::hash::Hash;

use crate::terms::{terms, terms_of, words};
use crate::text::fingerprint;

/// OpenSearch's defaults, so that both ways of searching rank alike.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// An inverted index over a fixed list of texts, such as one document's passages.
///
/// Any set of indexes can be searched as one collection, so a search counts only its owner's texts.
#[derive(Debug, Default)]
pub struct KeywordIndex {
    /// Each term's fingerprint and the start of its postings, by fingerprint.
    terms: Vec<(u64, u32)>,
    /// A text's place, and how often the term stands in it.
    postings: Vec<(u32, u16)>,
    lengths: Vec<u32>,
    total_length: u64,
}

/// An index's place among those searched, and a text's place in that index.
pub type Place = (usize, usize);

impl KeywordIndex {
    pub fn build(texts: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::build_from(&mut texts.into_iter().map(|text| text.to_string()))
    }

    /// Not generic, so that it is compiled here, where even a debug build optimises.
    fn build_from(texts: &mut dyn Iterator<Item = String>) -> Self {
        // Most words recur, and stemming them is most of the work.
        let mut known: HashMap<Box<str>, Box<[u32]>> = HashMap::new();
        let mut slots: HashMap<u64, u32> = HashMap::new();
        let mut lists: Vec<Vec<(u32, u16)>> = Vec::new();
        let mut index = Self::default();
        for (place, text) in (0u32..).zip(texts) {
            let mut length = 0;
            for word in words(&text) {
                let mut count = |found: &[u32], lists: &mut Vec<Vec<(u32, u16)>>| {
                    length += found.len() as u32;
                    for &slot in found {
                        match lists[slot as usize].last_mut() {
                            Some((last, times)) if *last == place => {
                                *times = times.saturating_add(1)
                            }
                            _ => lists[slot as usize].push((place, 1)),
                        }
                    }
                };
                if let Some(found) = known.get(word) {
                    count(found, &mut lists);
                    continue;
                }
                let slot = |term: &String| {
                    *slots.entry(fingerprint(term)).or_insert_with(|| {
                        lists.push(Vec::new());
                        lists.len() as u32 - 1
                    })
                };
                let found: Box<[u32]> = terms_of(word).iter().map(slot).collect();
                count(&found, &mut lists);
                if word.len() <= 32 && known.len() < 200_000 {
                    known.insert(word.into(), found);
                }
            }
            index.lengths.push(length);
            index.total_length += u64::from(length);
        }
        let mut slots: Vec<(u64, u32)> = slots.into_iter().collect();
        slots.sort_unstable();
        index.postings.reserve_exact(lists.iter().map(Vec::len).sum());
        for (_, slot) in &mut slots {
            let list = std::mem::take(&mut lists[*slot as usize]);
            *slot = index.postings.len() as u32;
            index.postings.extend(list);
        }
        Self { terms: slots, ..index }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.terms) + size_of_val(&*self.postings) + size_of_val(&*self.lengths)
    }

    fn postings(&self, term: u64) -> &[(u32, u16)] {
        let Ok(at) = self.terms.binary_search_by_key(&term, |entry| entry.0) else { return &[] };
        let end = self.terms.get(at + 1).map_or(self.postings.len(), |next| next.1 as usize);
        &self.postings[self.terms[at].1 as usize..end]
    }
}

/// The best texts for `query` by BM25.
pub fn by_keyword(indexes: &[&KeywordIndex], query: &str, limit: usize) -> Vec<(Place, f32)> {
    let mut starts = Vec::with_capacity(indexes.len());
    let mut count = 0;
    for index in indexes {
        starts.push(count);
        count += index.lengths.len();
    }
    let average = indexes.iter().map(|index| index.total_length).sum::<u64>() as f32 / count as f32;
    let mut scores = vec![0f32; count];
    for term in terms(query) {
        let term = fingerprint(&term);
        let lists: Vec<_> = indexes.iter().map(|index| index.postings(term)).collect();
        let holding = lists.iter().map(|list| list.len()).sum::<usize>() as f32;
        let rarity = (1.0 + (count as f32 - holding + 0.5) / (holding + 0.5)).ln();
        for ((index, list), start) in indexes.iter().zip(lists).zip(&starts) {
            for &(text, times) in list {
                let (times, length) = (f32::from(times), index.lengths[text as usize] as f32);
                scores[start + text as usize] +=
                    rarity * times / (times + K1 * (1.0 - B + B * length / average));
            }
        }
    }
    let places = indexes
        .iter()
        .enumerate()
        .flat_map(|(at, index)| (0..index.lengths.len()).map(move |text| (at, text)));
    best(places.zip(scores).filter(|(_, score)| *score > 0.0).collect(), limit)
}

/// The best texts for a unit `query` vector. Each of `vectors` holds unit vectors end to end.
pub fn by_vector(vectors: &[&[f32]], query: &[f32], limit: usize) -> Vec<(Place, f32)> {
    let mut scores = Vec::new();
    for (at, vectors) in vectors.iter().enumerate() {
        let each = vectors.chunks_exact(query.len().max(1)).enumerate();
        scores.extend(each.map(|(text, vector)| ((at, text), dot(vector, query))));
    }
    best(scores, limit)
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0f32; 16];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `vector` scaled to length 1, so that a dot product is a cosine.
pub fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}

/// The `limit` highest scores, highest first. Ties go to the lower key, so results are repeatable.
pub fn best<K: Ord>(mut scored: Vec<(K, f32)>, limit: usize) -> Vec<(K, f32)> {
    let order = |a: &(K, f32), b: &(K, f32)| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0));
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(order);
    scored
}

/// One ranking from two, each best first: scores are scaled to run from 0 to 1, then added.
///
/// Unlike a fusion of ranks, this lets a clear winner in one ranking stay clear of the rest.
/// `trust`, from 0 to 1, is the weight of the vector ranking. What has no vector is not held back by
/// that: its keyword score stands for both.
pub fn fuse<K: Clone + Hash + Ord>(
    keyword: &[(K, f32)],
    vector: &[(K, f32)],
    trust: f32,
    has_vector: impl Fn(&K) -> bool,
    limit: usize,
) -> Vec<(K, f32)> {
    let mut sums: HashMap<K, f32> = HashMap::new();
    for (ranking, weight) in [(keyword, 1.0), (vector, trust)] {
        let (Some((_, top)), Some((_, last))) = (ranking.first(), ranking.last()) else { continue };
        // A short ranking holds everything that matched, so its last entry is no measure of a miss.
        let floor = if ranking.len() < CANDIDATES { last.min(0.0) } else { *last };
        for (key, score) in ranking {
            let scaled = if *top > floor { (score - floor) / (top - floor) } else { 1.0 };
            *sums.entry(key.clone()).or_default() +=
                if has_vector(key) { weight * scaled / (1.0 + trust) } else { scaled };
        }
    }
    best(sums.into_iter().collect(), limit)
}

/// How many results each ranking brings to a fusion.
pub const CANDIDATES: usize = 100;

/// Takes from each ranking in turn, so that every query of a subtask is represented.
pub fn interleave<T: PartialEq>(rankings: Vec<Vec<T>>, limit: usize) -> Vec<T> {
    let mut ranked: Vec<(usize, T)> =
        rankings.into_iter().flat_map(|ranking| ranking.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut merged = Vec::new();
    for (_, item) in ranked {
        if merged.len() < limit && !merged.contains(&item) {
            merged.push(item);
        }
    }
    merged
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
    fn fusion_favours_what_both_rankings_found() {
        let fused = fuse(&[("a", 9.0), ("b", 8.0)], &[("c", 0.9), ("b", 0.8)], 1.0, |_| true, 2);
        assert_eq!(fused.iter().map(|(key, _)| *key).collect::<Vec<_>>(), ["b", "a"]);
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
