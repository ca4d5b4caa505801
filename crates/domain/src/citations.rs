//! Citation markers: `[n]` in prose. Brackets in code, links and escaped text are not markers.

use std::collections::{BTreeMap, BTreeSet};

use consort_protocol::Source;

/// The longest bracket that is held back in case it turns out to be a marker.
const LONGEST_MARKER: usize = 24;

/// Passes an answer through as it streams, dropping markers that name no passage the model saw.
/// The result does not depend on where the stream was split.
#[derive(Clone, Debug, Default)]
pub struct CitationFilter {
    /// Each number that the model was shown, and the number that it goes out as.
    shown: BTreeMap<u32, u32>,
    cited: BTreeSet<u32>,
    /// Removes the shown markers instead of the others.
    stripping: bool,
    code: CodeTracker,
    previous: Option<char>,
    held: String,
    /// The held bracket follows a word directly, as an index does.
    attached: bool,
}

impl CitationFilter {
    pub fn new(shown: &[Source]) -> Self {
        Self { shown: shown.iter().map(|source| (source.n, source.n)).collect(), ..Self::default() }
    }

    /// The text that `piece` makes certain.
    pub fn push(&mut self, piece: &str) -> String {
        let mut out = String::with_capacity(piece.len());
        for character in piece.chars() {
            self.step(character, &mut out);
        }
        out
    }

    /// Whatever is still held back.
    pub fn finish(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        if held.ends_with(']') { String::new() } else { held }
    }

    /// A whole text at once.
    pub fn apply(&mut self, text: &str) -> String {
        self.push(text) + &self.finish()
    }

    fn step(&mut self, character: char, out: &mut String) {
        if self.held.ends_with(']') {
            // An unknown marker waits one character, which tells it from a link's label.
            let held = std::mem::take(&mut self.held);
            if character == '(' {
                out.push_str(&held);
            }
        }
        let escaped = self.previous == Some('\\');
        let in_code = self.code.step(character, escaped);
        let nested = !self.held.is_empty();
        let continues = character.is_ascii_digit() || character == ',' || character == ' ';
        if nested && character == ']' {
            self.close(out);
        } else if nested && continues && self.held.len() < LONGEST_MARKER {
            self.held.push(character);
        } else if character == '[' && !nested && !in_code && !escaped {
            self.attached = self.previous.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
            self.held.push(character);
        } else {
            out.push_str(&std::mem::take(&mut self.held));
            out.push(character);
        }
        self.previous = Some(character);
    }

    fn close(&mut self, out: &mut String) {
        let held = std::mem::take(&mut self.held) + "]";
        let numbers: Option<Vec<u32>> = held[1..held.len() - 1]
            .split(',')
            .map(|number| number.trim().parse().ok().filter(|n| (1..1_000).contains(n)))
            .collect();
        match numbers.as_deref() {
            Some(numbers) if numbers.iter().all(|n| self.shown.contains_key(n)) => {
                self.cited.extend(numbers);
                if !self.stripping {
                    out.extend(numbers.iter().map(|n| format!("[{}]", self.shown[n])));
                }
            }
            // With nothing to cite, `a[1]` can only be an index.
            Some([_]) if !(self.stripping || self.attached && self.shown.is_empty()) => {
                self.held = held;
            }
            _ => out.push_str(&held),
        }
    }
}

/// Those of `shown` that `text` cites, each once, by number.
pub fn cited(text: &str, shown: &[Source]) -> Vec<Source> {
    let mut filter = CitationFilter::new(shown);
    filter.apply(text);
    let find = |n: &u32| shown.iter().find(|source| source.n == *n).cloned();
    filter.cited.iter().filter_map(find).collect()
}

/// An earlier answer without its markers, whose numbers would mean other passages in this turn.
pub fn strip(text: &str, sources: &[Source]) -> String {
    CitationFilter { stripping: true, ..CitationFilter::new(sources) }.apply(text)
}

/// `text` with the marker of each of `from` changed to that of the same place in `to`.
pub fn renumber(text: &str, from: &[Source], to: &[Source]) -> String {
    let shown = from.iter().zip(to).map(|(from, to)| (from.n, to.n)).collect();
    CitationFilter { shown, ..CitationFilter::default() }.apply(text)
}

/// Follows Markdown's code spans and fences, one character at a time.
#[derive(Clone, Debug, Default)]
struct CodeTracker {
    /// The delimiter that opened the current code.
    open: Option<Delimiter>,
    run: Option<Delimiter>,
    line_has_text: bool,
}

#[derive(Clone, Copy, Debug)]
struct Delimiter {
    mark: char,
    length: usize,
    starts_line: bool,
}

impl Delimiter {
    fn is_fence(self) -> bool {
        self.starts_line && self.length >= 3
    }
}

impl CodeTracker {
    /// Whether `character` stands in code.
    fn step(&mut self, character: char, escaped: bool) -> bool {
        match &mut self.run {
            Some(run) if run.mark == character => run.length += 1,
            _ => {
                if let Some(run) = self.run.take() {
                    self.delimit(run);
                }
                if matches!(character, '`' | '~') && !(escaped && self.open.is_none()) {
                    let starts_line = !self.line_has_text;
                    self.run = Some(Delimiter { mark: character, length: 1, starts_line });
                }
            }
        }
        if character == '\n' {
            // A stray backtick opens nothing past its paragraph.
            if !self.line_has_text {
                self.open = self.open.filter(|open| open.is_fence());
            }
            self.line_has_text = false;
        } else if !character.is_whitespace() && character != '>' {
            self.line_has_text = true;
        }
        self.open.is_some()
    }

    fn delimit(&mut self, run: Delimiter) {
        self.open = match self.open {
            None => (run.is_fence() || run.mark == '`').then_some(run),
            Some(open) if open.mark != run.mark => Some(open),
            Some(open) if open.is_fence() => {
                (!run.starts_line || run.length < open.length).then_some(open)
            }
            Some(open) => (run.length != open.length).then_some(open),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(numbers: &[u32]) -> Vec<Source> {
        numbers.iter().map(|&n| Source { n, ..Source::default() }).collect()
    }

    #[test]
    fn only_markers_of_shown_passages_survive() {
        for (written, kept) in [
            ("Yes [1][9], and[2].", "Yes [1], and[2]."),
            ("Both [1, 2] hold", "Both [1][2] hold"),
            ("The list [1, 7] and the year [2024]", "The list [1, 7] and the year [2024]"),
            ("`a[9]` and ``b`[9]`` but c[9]", "`a[9]` and ``b`[9]`` but c"),
            ("```\nx[9] ``` y[9]\n```\nz [9]", "```\nx[9] ``` y[9]\n```\nz "),
            ("A stray ` here\n\nthen [9].", "A stray ` here\n\nthen ."),
            ("[9](https://example.com) \\[9\\] [9", "[9](https://example.com) \\[9\\] [9"),
        ] {
            assert_eq!(CitationFilter::new(&shown(&[1, 2])).apply(written), kept);
        }
    }

    #[test]
    fn with_nothing_to_cite_an_index_is_text() {
        assert_eq!(CitationFilter::new(&[]).apply("Use a[1] here [1]."), "Use a[1] here .");
    }

    #[test]
    fn code_cites_nothing_and_survives_stripping() {
        let text = "See `a[1]` and [2], not [3].";
        assert_eq!(cited(text, &shown(&[1, 2])), shown(&[2]));
        assert_eq!(strip(text, &shown(&[1, 2])), "See `a[1]` and , not [3].");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_split_of_a_stream_changes_nothing(pieces in prop::collection::vec("[\\[\\]129, `~\n(a日\\\\]{0,5}", 0..20)) {
            let sources = shown(&[1, 2]);
            let mut filter = CitationFilter::new(&sources);
            let streamed = pieces.iter().map(|piece| filter.push(piece)).collect::<String>() + &filter.finish();
            prop_assert_eq!(streamed, CitationFilter::new(&sources).apply(&pieces.concat()));
        }

        #[test]
        fn text_without_brackets_is_untouched(text in "[^\\[]{0,200}") {
            prop_assert_eq!(CitationFilter::new(&shown(&[1])).apply(&text), text);
        }
    }
}
