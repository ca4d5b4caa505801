//! Which memories bear on a text.

use consort_protocol::Millis;

use super::{Fact, Vector};
use crate::rank::{self, CANDIDATES};

/// The most that go in a prompt.
pub const RECALLED: usize = 8;
const WHEN_NONE_MATCH: usize = 4;
/// Below this cosine, two short texts have nothing to do with each other.
const RELATED: f32 = 0.2;

/// What a text means, and how far the embedding model can be relied on for it.
pub struct QueryEmbedding {
    pub vector: Vector,
    pub trust: f32,
}

/// Those of `facts` that match by words or by meaning, best first, weighted by their value.
pub fn matching<'a>(
    facts: &[&'a Fact],
    text: &str,
    sense: Option<&QueryEmbedding>,
    now: Millis,
) -> Vec<&'a Fact> {
    let indexes: Vec<_> = facts.iter().map(|fact| fact.words()).collect();
    let by_words: Vec<_> = rank::by_keyword(&indexes, text, facts.len())
        .into_iter()
        .map(|((at, _), score)| (at, score))
        .collect();
    let cosine = |at: usize| {
        let (own, asked) = (facts[at].vector.as_ref()?, &sense?.vector);
        (own.space == asked.space).then(|| own.cosine(asked))
    };
    let near = (0..facts.len())
        .filter_map(|at| Some((at, cosine(at).filter(|cosine| *cosine >= RELATED)?)));
    let by_meaning = rank::best(near.collect(), CANDIDATES);
    let trust = sense.map_or(0.0, |sense| sense.trust);
    let meaning = rank::VectorRanking { ranking: &by_meaning, usual: RELATED, trust };
    let fused = rank::fuse(&by_words, meaning, |at| facts[*at].vector.is_some(), facts.len());
    let weighted = fused.into_iter().map(|(at, score)| (at, score * (1.0 + facts[at].value(now))));
    rank::best(weighted.collect(), facts.len()).into_iter().map(|(at, _)| facts[at]).collect()
}

pub fn most_valuable<'a>(facts: &[&'a Fact], now: Millis) -> Vec<&'a Fact> {
    let values = facts.iter().enumerate().map(|(at, fact)| (at, fact.value(now)));
    rank::best(values.collect(), facts.len()).into_iter().map(|(at, _)| facts[at]).collect()
}

/// What a prompt holds for `question`.
pub fn recall<'a>(
    facts: &[&'a Fact],
    question: &str,
    sense: Option<&QueryEmbedding>,
    now: Millis,
) -> Vec<&'a Fact> {
    if facts.len() <= RECALLED {
        return facts.to_vec();
    }
    match matching(facts, question, sense, now) {
        none if none.is_empty() => {
            most_valuable(facts, now).into_iter().take(WHEN_NONE_MATCH).collect()
        }
        some => some.into_iter().take(RECALLED).collect(),
    }
}
