//! One ranking from two.

use std::collections::HashMap;
use std::hash::Hash;

use super::{CANDIDATES, best};
use crate::trust::LEAST as LEAST_TRUST;

/// Even among equals, a match counts for more than what a model that is not trusted finds near.
const LEAST_SAY: f32 = 0.25;

/// A ranking by vector.
pub struct VectorRanking<'a, K> {
    /// Best first.
    pub ranking: &'a [(K, f32)],
    /// The cosine of a text that has nothing to do with the query, which differs between models.
    pub usual: f32,
    /// The ranking's weight, from 0 to 1.
    pub trust: f32,
}

/// One ranking from two, each best first: scores are scaled to run from 0 to 1, then averaged by weight.
///
/// Unlike a fusion of ranks, this lets a clear winner in one ranking stay clear of the rest. What has no
/// vector is not held back by that: its keyword score stands for both.
pub fn fuse<K: Clone + Hash + Ord>(
    keyword: &[(K, f32)],
    meaning: VectorRanking<K>,
    has_vector: impl Fn(&K) -> bool,
    limit: usize,
) -> Vec<(K, f32)> {
    let VectorRanking { ranking: vector, usual, trust } = meaning;
    let weights = [say(keyword, 0.0), trust * say(vector, usual)];
    // A model that cannot read the query has no say even between equal keyword matches.
    let is_heard =
        |(key, _): &&(K, f32)| trust > LEAST_TRUST || keyword.iter().all(|(found, _)| found != key);
    let vector: Vec<(K, f32)> = vector.iter().filter(is_heard).cloned().collect();
    let mut sums: HashMap<K, f32> = HashMap::new();
    for (ranking, weight) in [keyword, &vector].into_iter().zip(weights) {
        let Some((floor, top)) = bounds(ranking) else { continue };
        for (key, score) in ranking {
            let scaled = if top > floor { (score - floor) / (top - floor) } else { 1.0 };
            let share = if has_vector(key) { weight / (weights[0] + weights[1]) } else { 1.0 };
            *sums.entry(key.clone()).or_default() += share * scaled;
        }
    }
    best(sums.into_iter().collect(), limit)
}

/// The scores that are scaled to 0 and to 1.
fn bounds<K>(ranking: &[(K, f32)]) -> Option<(f32, f32)> {
    let (top, last) = (ranking.first()?.1, ranking.last()?.1);
    // A short ranking holds everything that matched, so its last entry is no measure of a miss.
    Some((if ranking.len() < CANDIDATES { last.min(0.0) } else { last }, top))
}

/// How much of the way from an unrelated text's score to the best one a ranking spans.
/// Scaling would otherwise make much of the small differences within a flat ranking.
fn say<K>(ranking: &[(K, f32)], unrelated: f32) -> f32 {
    match bounds(ranking) {
        Some((floor, top)) if floor > unrelated => {
            ((top - floor) / (top - unrelated)).max(LEAST_SAY)
        }
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(keyword: &[(usize, f32)], ranking: &[(usize, f32)], trust: f32) -> Vec<usize> {
        let fused = fuse(keyword, VectorRanking { ranking, usual: 0.1, trust }, |_| true, 2);
        fused.into_iter().map(|(key, _)| key).collect()
    }

    fn falling(first: usize, top: f32, step: f32) -> Vec<(usize, f32)> {
        (0..CANDIDATES).map(|rank| (first + rank, top - step * rank as f32)).collect()
    }

    #[test]
    fn what_both_rankings_found_comes_first() {
        assert_eq!(order(&[(1, 9.0), (2, 8.0)], &[(3, 0.9), (2, 0.8)], 1.0), [2, 1]);
    }

    #[test]
    fn a_ranking_whose_best_hardly_differ_has_less_say() {
        assert_eq!(order(&falling(0, 9.0, 0.001), &falling(500, 0.7, 0.004), 1.0), [500, 501]);
        assert_eq!(order(&falling(0, 9.0, 0.06), &falling(500, 0.7, 0.0001), 1.0), [0, 1]);
    }

    #[test]
    fn a_model_that_cannot_read_the_query_only_adds_to_what_keywords_find() {
        assert_eq!(order(&[(1, 9.0), (2, 9.0)], &[(2, 0.9), (3, 0.8)], LEAST_TRUST), [1, 2]);
        assert_eq!(order(&[(2, 9.0)], &[(3, 0.9), (1, 0.8)], LEAST_TRUST), [2, 3]);
    }

    #[test]
    fn equal_matches_come_before_what_an_untrusted_model_finds() {
        for step in [0.0, 0.001] {
            assert_eq!(order(&falling(0, 9.0, step), &falling(500, 0.7, 0.006), 0.05), [0, 1]);
        }
    }
}
