//! One ranking from two.

use std::collections::HashMap;
use std::hash::Hash;

use super::{CANDIDATES, best};

/// A ranking by vector.
pub struct Meaning<'a, K> {
    /// Best first.
    pub ranking: &'a [(K, f32)],
    /// The cosine of a text that has nothing to do with the query, which differs between models.
    pub usual: f32,
    /// The ranking's weight, from 0 to 1.
    pub trust: f32,
}

/// Adds each text's two scores, as shares of the distance from an unrelated text to the best.
///
/// Unlike a fusion of ranks, this lets a clear winner in one ranking stay clear of the rest, and gives
/// little say to a ranking whose best hardly differ. What has no vector is not held back by that: its
/// keyword score stands for both.
pub fn fuse<K: Clone + Hash + Ord>(
    keyword: &[(K, f32)],
    meaning: Meaning<K>,
    has_vector: impl Fn(&K) -> bool,
    limit: usize,
) -> Vec<(K, f32)> {
    let Meaning { ranking: vector, usual, trust } = meaning;
    let mut sums: HashMap<K, f32> = HashMap::new();
    for (ranking, usual, weight) in [(keyword, 0.0, 1.0), (vector, usual, trust)] {
        let (Some((_, top)), Some((_, last))) = (ranking.first(), ranking.last()) else { continue };
        // What a full ranking leaves out may be as good as its last. A short one holds every match.
        let floor = if ranking.len() < CANDIDATES { last.min(0.0) } else { *last };
        let range = top - floor.min(usual);
        for (key, score) in ranking {
            let scaled = if range > 0.0 { (score - floor) / range } else { 1.0 };
            *sums.entry(key.clone()).or_default() +=
                if has_vector(key) { weight * scaled / (1.0 + trust) } else { scaled };
        }
    }
    best(sums.into_iter().collect(), limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order<K: Clone + Hash + Ord>(keyword: &[(K, f32)], ranking: &[(K, f32)]) -> Vec<K> {
        let fused = fuse(keyword, Meaning { ranking, usual: 0.1, trust: 1.0 }, |_| true, 2);
        fused.into_iter().map(|(key, _)| key).collect()
    }

    #[test]
    fn what_both_rankings_found_comes_first() {
        assert_eq!(order(&[("a", 9.0), ("b", 8.0)], &[("c", 0.9), ("b", 0.8)]), ["b", "a"]);
    }

    #[test]
    fn a_ranking_whose_best_hardly_differ_has_little_say() {
        let falling = |first: usize, top: f32, step: f32| -> Vec<_> {
            (0..CANDIDATES).map(|rank| (first + rank, top - step * rank as f32)).collect()
        };
        assert_eq!(order(&falling(0, 9.0, 0.001), &falling(500, 0.7, 0.004)), [500, 501]);
        assert_eq!(order(&falling(0, 9.0, 0.06), &falling(500, 0.7, 0.0001)), [0, 1]);
    }
}
