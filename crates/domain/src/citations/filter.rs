//! Turns a model's markers into citations as its reply streams.

use std::collections::BTreeSet;

use consort_protocol::Source;

use super::CitedText;

pub(super) const OPENING: &str = "[cite:";
/// The most that is held back in case it turns out to be a marker.
const LONGEST_MARKER: usize = 80;

/// Writes `[cite:2]` as the citation `[2]`, and drops one that names no passage that the model was
/// shown. Nothing else is changed, and the result does not depend on where the stream was split.
#[derive(Clone, Debug, Default)]
pub struct CitationFilter {
    shown: BTreeSet<u32>,

    held: String,
}

impl CitationFilter {
    pub fn new(shown: &[Source]) -> Self {
        Self { shown: shown.iter().map(|source| source.n).collect(), ..Self::default() }
    }

    /// The text that `piece` makes certain.
    pub fn push(&mut self, piece: &str) -> CitedText {
        // A model that was shown no passages was not told of the marker either.
        if self.shown.is_empty() {
            return piece.into();
        }
        let mut out = CitedText::default();
        for character in piece.chars() {
            self.step(character, &mut out);
        }
        out
    }

    /// Whatever is still held back. A marker that the reply's end cut short is dropped.
    pub fn finish(&mut self) -> CitedText {
        let held = std::mem::take(&mut self.held);
        if held.starts_with(OPENING) { CitedText::default() } else { held.as_str().into() }
    }

    /// A whole text at once.
    pub fn apply(&mut self, text: &str) -> CitedText {
        let mut out = self.push(text);
        out.append(&self.finish());
        out
    }

    fn step(&mut self, character: char, out: &mut CitedText) {
        if character == ']'
            && let Some(numbers) = self.numbers()
        {
            self.held.clear();
            numbers.into_iter().filter(|n| self.shown.contains(n)).for_each(|n| out.cite(n));
            return;
        }
        if !self.held.is_empty() {
            self.held.push(character);
            if could_be_marker(&self.held) {
                return;
            }
            self.held.pop();
            out.text.push_str(&std::mem::take(&mut self.held));
        }
        if character == '[' {
            self.held.push(character);
        } else {
            out.text.push(character);
        }
    }

    /// What is held, if a closing bracket makes it a marker.
    fn numbers(&self) -> Option<Vec<u32>> {
        let list = self.held.strip_prefix(OPENING)?.split(',');
        list.map(|number| number.trim().trim_start_matches("cite:").trim().parse().ok()).collect()
    }
}

/// Models also write `[cite:1, 4]` and `[cite:1, cite:4]`.
fn could_be_marker(start: &str) -> bool {
    let Some(list) = start.strip_prefix(OPENING) else { return OPENING.starts_with(start) };
    let could_be_number = |item: &str| {
        let item = item.trim_start_matches(' ');
        "cite:".starts_with(item)
            || item.trim_start_matches("cite:").chars().all(|c| c.is_ascii_digit() || c == ' ')
    };
    start.len() <= LONGEST_MARKER && list.split(',').all(could_be_number)
}
