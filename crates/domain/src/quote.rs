//! Answers without a language model, by quoting passages.

use std::collections::HashSet;

use consort_protocol::{Location, Source};

use crate::citations::marker;
use crate::terms::stems;
use crate::text::{escape_markdown, one_line};

const QUOTES: usize = 3;

/// The passages worth quoting for `question`, from `sources`, which are best first.
///
/// Search always returns its nearest passages, however far they are. Only one that has a fair share
/// of the question's own words is offered as an answer.
pub fn relevant(sources: &[Source], question: &str) -> Vec<Source> {
    let asked: HashSet<String> = stems(question).into_iter().collect();
    let shared = |source: &Source| {
        let heading = source.location.as_ref().and_then(|location| location.heading.as_deref());
        let found: HashSet<String> =
            stems(&format!("{} {} {}", source.title, heading.unwrap_or_default(), source.passage))
                .into_iter()
                .collect();
        asked.intersection(&found).count()
    };
    let counts: Vec<usize> = sources.iter().map(shared).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    let enough = |count: usize| {
        count > 0 && (count * 3 >= asked.len() || count >= 3) && count * 3 >= most * 2
    };
    sources
        .iter()
        .zip(counts)
        .filter(|(_, count)| enough(*count))
        .map(|(source, _)| source.clone())
        .take(QUOTES)
        .collect()
}

/// Each passage as a block quote, under its origin and its citation marker.
pub fn excerpts(sources: &[Source], lead: &str) -> String {
    let excerpt = |source: &Source| {
        let place = source
            .location
            .clone()
            .map(|location| Location { line: None, ..location }.to_string())
            .filter(|place| !place.is_empty());
        let origin =
            place.map_or(source.title.clone(), |place| format!("{}, {place}", source.title));
        format!(
            "From **{}** {}:\n\n{}",
            escape_markdown(&one_line(&origin)),
            marker(source.n),
            block_quote(&source.passage)
        )
    };
    let lead = (!lead.is_empty()).then(|| lead.to_owned());
    lead.into_iter().chain(sources.iter().map(excerpt)).collect::<Vec<_>>().join("\n\n")
}

/// Keeps the passage's own Markdown, but not so that its brackets read as citations or its open
/// code swallows what follows.
fn block_quote(passage: &str) -> String {
    let mut lines = Vec::new();
    let mut fence: Option<&str> = None;
    for line in passage.lines() {
        let marker =
            ["```", "~~~"].into_iter().find(|marker| line.trim_start().starts_with(marker));
        lines.push(match (fence, marker) {
            (None, None) => line
                .split('`')
                .enumerate()
                .map(|(index, part)| match index % 2 {
                    0 => escape_numbers(part).replace("[cite:", "[cite\\:"),
                    _ => part.to_owned(),
                })
                .collect::<Vec<_>>()
                .join("`"),
            (open, Some(marker)) if open.is_none_or(|open| open == marker) => {
                fence = open.xor(Some(marker));
                format!("{marker}{}", line.trim_start().trim_start_matches(['`', '~']))
            }
            _ => line.to_owned(),
        });
    }
    lines.extend(fence.map(str::to_owned));
    lines
        .iter()
        .map(|line| format!("> {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

fn escape_numbers(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        if character == '['
            && text[at + 1..].trim_start().starts_with(|c: char| c.is_ascii_digit())
            && !escaped.ends_with('\\')
        {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::citations::CitationFilter;

    fn source(n: u32, passage: &str) -> Source {
        Source { n, title: "notes".into(), passage: passage.into(), ..Source::default() }
    }

    #[test]
    fn a_passage_cannot_cite_another_or_hide_the_next_citation() {
        let sources = [
            source(1, "As shown [3] and [cite:3].\n```\nlet a = b[3];"),
            source(2, "More."),
            source(3, "Unquoted."),
        ];
        let quoted = CitationFilter::new(&sources).apply(&excerpts(&sources[..2], ""));
        assert_eq!(
            quoted.cited(&sources).iter().map(|source| source.n).collect::<Vec<_>>(),
            [1, 2]
        );
    }

    #[test]
    fn a_passage_without_the_words_asked_about_is_not_an_answer() {
        let sources = [source(1, "Lunch is at noon."), source(2, "Herons nest in colonies.")];
        assert_eq!(relevant(&sources, "Where do herons nest?"), sources[1..]);
        assert_eq!(relevant(&sources, "What is the capital of Peru?"), []);
    }
}
