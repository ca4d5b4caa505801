//! The context budget: what a model is sent when not everything fits its window.
//!
//! The instructions, the summary, the task and the question are pinned. Old tool results give way
//! first, then the oldest messages, the last passages, and finally the latest results.

use std::sync::{Mutex, PoisonError};

use consort_domain::text::{head, tokens};
use consort_models::{Block, Prompt, Request, ToolCall, Turn};
use consort_protocol::{ModelRole, Source};
use serde_json::json;

use crate::Evidence;

/// Steps and turns go several at a time, so that the start of a prompt stays the same, and cached,
/// from one call to the next.
const AT_ONCE: usize = 4;
const SHORTENED_BYTES: usize = 300;

#[derive(Clone, Default)]
pub(crate) struct Transcript {
    pub summary: Option<Turn>,
    pub history: Vec<Turn>,
    /// The question, and any answer that is being continued.
    pub current: Vec<Turn>,
}

pub(crate) struct BudgetedPrompt {
    /// All but the turns.
    pub request: Request,
    pub transcript: Transcript,
    pub preface: String,
    pub evidence: Evidence,
    pub task: String,
    /// For each step, the model's calls and then their results.
    pub steps: Vec<[Turn; 2]>,
    /// What the latest request was made without.
    pub cuts: Mutex<Cuts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cuts {
    /// The oldest steps, whose results are shortened.
    steps: usize,
    /// The oldest turns of the history.
    turns: usize,
    /// The last passages.
    passages: usize,
}

impl Cuts {
    /// What the user is told. A shortened result says so itself, to the model that has read it whole.
    fn notices(self, steps: usize) -> Vec<String> {
        let lacking = [
            (self.turns > 0, "some earlier messages".to_owned()),
            (self.passages > 0, format!("{} of the passages that were found", self.passages)),
            (steps > 0 && self.steps == steps, "part of what its tools gave".to_owned()),
        ];
        let lacking = lacking.into_iter().filter(|(applies, _)| *applies);
        lacking
            .map(|(_, what)| format!("The model's context window had no room for {what}."))
            .collect()
    }
}

impl BudgetedPrompt {
    pub fn notices(&self) -> Vec<String> {
        self.latest_cuts().notices(self.steps.len())
    }

    /// The passages of the latest request.
    pub fn shown(&self) -> Vec<Source> {
        self.evidence_within(self.latest_cuts()).shown
    }

    fn latest_cuts(&self) -> Cuts {
        *self.cuts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn evidence_within(&self, cuts: Cuts) -> Evidence {
        let mut evidence = self.evidence.clone();
        let left_out: Vec<u32> = evidence
            .parts
            .iter()
            .rev()
            .filter_map(|part| part.passage)
            .take(cuts.passages)
            .collect();
        evidence.parts.retain(|part| part.passage.is_none_or(|n| !left_out.contains(&n)));
        evidence.shown.retain(|source| !left_out.contains(&source.n));
        evidence
    }

    fn request(&self, cuts: Cuts) -> Request {
        let Transcript { summary, history, current } = &self.transcript;
        let mut turns: Vec<Turn> = summary.iter().chain(&history[cuts.turns..]).cloned().collect();
        // The next turn sends all of this again, so the material comes after it.
        if let Some(last) = turns.last_mut() {
            last.blocks.push(Block::CachePoint);
        }
        let mut evidence = self.evidence_within(cuts);
        cuts.notices(self.steps.len()).iter().for_each(|notice| evidence.add_gap(notice));
        let material = format!("{}\n\n{}", evidence.text(), self.task);
        let asked = turns.len();
        turns.extend(current.iter().cloned());
        match turns.get_mut(asked) {
            Some(question) => {
                question.blocks.insert(0, Block::Text(self.preface.clone() + material.trim()))
            }
            None => turns.push(Turn::user(material.trim())),
        }
        for (at, step) in self.steps.iter().enumerate() {
            turns.extend(
                step.iter()
                    .map(|turn| if at < cuts.steps { shortened(turn) } else { turn.clone() }),
            );
        }
        if let Some(results) = turns.last_mut().filter(|_| !self.steps.is_empty()) {
            results.blocks.push(Block::CachePoint);
        }
        Request { turns, ..self.request.clone() }
    }

    /// The next thing to do without, for a request that is `excess` tokens too long.
    fn cut_more(&self, mut cuts: Cuts, excess: u64) -> Option<Cuts> {
        let (steps, turns) = (self.steps.len(), self.transcript.history.len());
        let passages = self.evidence.parts.iter().rev().filter(|part| part.passage.is_some());
        let mut spare: Vec<u64> =
            passages.skip(cuts.passages).map(|part| tokens(&part.text)).collect();
        // The best passage stays, or the model would say that nothing was found.
        spare.pop();
        if cuts.steps + 1 < steps {
            cuts.steps = (cuts.steps + AT_ONCE).min(steps - 1);
        } else if cuts.turns + 2 < turns {
            cuts.turns = (cuts.turns + AT_ONCE).min(turns - 2);
        } else if cuts.turns < turns {
            cuts.turns = turns;
        } else if !spare.is_empty() {
            let mut saved = 0;
            cuts.passages += spare
                .iter()
                .take_while(|size| {
                    let is_needed = saved < excess;
                    saved += **size;
                    is_needed
                })
                .count();
        } else if cuts.steps < steps {
            cuts.steps = steps;
        } else {
            return None;
        }
        Some(cuts)
    }
}

impl Prompt for BudgetedPrompt {
    fn role(&self) -> ModelRole {
        self.request.role
    }

    fn fit(&self, room: u64) -> Request {
        let mut cuts = Cuts::default();
        loop {
            let request = self.request(cuts);
            let excess = request.tokens().saturating_sub(room);
            match (excess > 0).then(|| self.cut_more(cuts, excess)).flatten() {
                Some(more) => cuts = more,
                None => {
                    *self.cuts.lock().unwrap_or_else(PoisonError::into_inner) = cuts;
                    return request;
                }
            }
        }
    }
}

fn shortened(turn: &Turn) -> Turn {
    let shorten = |text: &str| {
        let start = head(text, SHORTENED_BYTES);
        format!(
            "{start}\n({} more bytes are left out for lack of room. Ask for a part of them if you need it.)",
            text.len() - start.len()
        )
    };
    let is_long = |text: &str| text.len() > 2 * SHORTENED_BYTES;
    let block = |block: &Block| match block.clone() {
        Block::ToolResult { id, content, is_error } if is_long(&content) => {
            Block::ToolResult { id, content: shorten(&content), is_error }
        }
        Block::ToolCall(call) if is_long(&call.arguments) => Block::ToolCall(ToolCall {
            arguments: json!({"shortened": shorten(&call.arguments)}).to_string(),
            ..call
        }),
        Block::Image { .. } => Block::Text("(An image is left out for lack of room.)".to_owned()),
        other => other,
    };
    Turn { speaker: turn.speaker, blocks: turn.blocks.iter().map(block).collect() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn prompt(history: &[usize], passages: &[usize], results: &[usize]) -> BudgetedPrompt {
        let words = |count: &usize| "word ".repeat(*count);
        let mut evidence = Evidence::default();
        for (n, size) in (1..).zip(passages) {
            evidence.add_passages(&[Source { n, passage: words(size), ..Source::default() }]);
        }
        let step = |size| {
            let result =
                Block::ToolResult { id: "a".into(), content: words(size), is_error: false };
            [Turn::user("call"), Turn { blocks: vec![result], ..Turn::user("") }]
        };
        BudgetedPrompt {
            request: Request {
                role: ModelRole::Code,
                purpose: "test",
                system: "RULES".into(),
                turns: Vec::new(),
                tools: Vec::new(),
            },
            transcript: Transcript {
                summary: Some(Turn::user("SUMMARY")),
                history: history.iter().map(|size| Turn::user(words(size))).collect(),
                current: vec![Turn::user("QUESTION")],
            },
            preface: String::new(),
            evidence,
            task: "TASK".into(),
            steps: results.iter().map(step).collect(),
            cuts: Mutex::default(),
        }
    }

    fn sizes() -> impl Strategy<Value = Vec<usize>> {
        prop::collection::vec(1..900usize, 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 100, ..Default::default() })]

        #[test]
        fn a_prompt_fits_keeps_what_is_pinned_and_tells_of_the_rest(history in sizes(), passages in sizes(), results in sizes(), room in 4_000..20_000u64) {
            let prompt = prompt(&history, &passages, &results);
            let request = prompt.fit(room);
            let (text, cuts) = (format!("{request:?}"), prompt.latest_cuts());
            prop_assert!(request.tokens() <= room);
            prop_assert!(["RULES", "SUMMARY", "TASK", "QUESTION"].iter().all(|part| text.contains(part)));
            prop_assert_eq!(text.matches("<source ").count(), prompt.shown().len());
            prop_assert_eq!(text.contains("of the passages"), prompt.shown().len() < passages.len());
            prop_assert_eq!(text.contains("earlier messages"), cuts.turns > 0);
            prop_assert!(cuts.turns == 0 || cuts.steps + 1 >= results.len());
            prop_assert!(cuts == Cuts::default() || prompt.request(Cuts::default()).tokens() > room);
        }
    }
}
