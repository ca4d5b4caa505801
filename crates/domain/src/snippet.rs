//! The part of a passage that shows why a search found it.

use std::collections::HashSet;

use crate::terms::{is_unspaced, terms};
use crate::text::{clip, one_line};

/// A snippet is two stretches of about this many characters.
const STRETCH: usize = 80;

pub fn snippet(passage: &str, query: &str) -> String {
    let text = one_line(passage);
    let (mut cuts, mut length) = (vec![0], 0);
    for (at, c) in text.char_indices() {
        // Without spaces a cut may fall inside a word, which the next stretch completes.
        if length >= STRETCH && (c == ' ' || is_unspaced(c)) || length >= 2 * STRETCH {
            cuts.push(at);
            length = 0;
        }
        length += 1;
    }
    cuts.push(text.len());
    let wanted: HashSet<String> = terms(query).into_iter().collect();
    let matched = |cut: &[usize]| {
        terms(&text[cut[0]..cut[1]]).into_iter().filter(|term| wanted.contains(term)).collect()
    };
    let found: Vec<HashSet<String>> = cuts.windows(2).map(matched).collect();
    let pairs = (0..found.len().saturating_sub(1)).rev();
    let first = pairs.max_by_key(|at| found[*at].union(&found[at + 1]).count()).unwrap_or(0);
    let (start, end) = (cuts[first], cuts[(first + 2).min(found.len())]);
    let dots = |cut: bool| if cut { "…" } else { "" };
    [dots(start > 0), &clip(text[start..end].trim(), 4 * STRETCH), dots(end < text.len())].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_snippet_is_short_and_holds_the_match(before in "([a-m]{1,9} |[東京都]){0,150}", after in "( [a-m]{1,9}){0,150}") {
            let shown = snippet(&format!("{before} zebra{after}"), "Zebras");
            prop_assert!(shown.contains("zebra") && shown.chars().count() < 250, "{shown}");
        }
    }
}
