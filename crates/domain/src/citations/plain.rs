//! Finds citations that were written as a plain `[1]`, and tells them from an index or a list.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::number_at;

const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', '…', '。', '！', '？', '؟'];
const CLOSERS: [char; 7] = ['"', '”', '’', '»', ')', '*', '」'];
/// How far back the start of a formula is looked for.
const FORMULA_BYTES: usize = 500;
/// A bracket after one of these is a value.
const OPERATORS: &str = "=:,([{<>+-/\\|&^~#";

/// The byte offset of each `[n]` outside code, links and formulas.
pub(super) fn brackets(text: &str) -> Vec<usize> {
    let (mut found, mut depth) = (Vec::new(), 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_MATH).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Link { .. }) => depth += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::Link) => depth -= 1,
            Event::Text(_) if depth == 0 => {
                let starts = text[range.clone()].match_indices('[').map(|(at, _)| range.start + at);
                found.extend(
                    starts.filter(|at| number_at(text, *at).is_some() && !in_formula(&text[..*at])),
                );
            }
            _ => {}
        }
    }
    found
}

/// Markdown knows only the formulas between dollar signs.
fn in_formula(before: &str) -> bool {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(FORMULA_BYTES))..];
    [("\\(", "\\)"), ("\\[", "\\]")]
        .iter()
        .any(|(open, close)| near.rfind(open) > near.rfind(close))
}

/// Those of the brackets that stand where a citation could.
pub(super) fn citations(text: &str) -> Vec<usize> {
    let (mut found, mut next) = (Vec::new(), 0);
    for start in brackets(text) {
        let Some((together, end)) = (start >= next).then(|| group(text, start)).flatten() else {
            continue;
        };
        next = end;
        if stands_as_citation(&text[..start], &text[end..]) {
            found.extend(together);
        }
    }
    found
}

/// The starts of brackets that stand together, as in `[1][2]` or `[1], [2]`, and where they end.
fn group(text: &str, start: usize) -> Option<(Vec<usize>, usize)> {
    let (mut brackets, mut end) = (vec![start], number_at(text, start)?.1);
    loop {
        let gap = [", ", " ", ","].into_iter().find(|gap| text[end..].starts_with(gap));
        let at = end + gap.map_or(0, str::len);
        let Some((_, after)) = number_at(text, at) else { return Some((brackets, end)) };
        brackets.push(at);
        end = after;
    }
}

fn stands_as_citation(before: &str, after: &str) -> bool {
    let prose = before.trim_end_matches([' ', '\u{a0}']);
    let Some(last) = prose.chars().next_back().filter(|last| *last != '\n') else { return false };
    let follows_sentence = (prose.trim_end_matches(CLOSERS).strip_suffix(SENTENCE_ENDS))
        .is_some_and(|sentence| sentence.ends_with(|c: char| !c.is_whitespace() && c != '\''));
    let follows_word = if prose.len() < before.len() {
        !OPERATORS.contains(last)
    } else {
        is_written_without_spaces(last)
    };
    let is_code = after.starts_with(|c: char| c.is_ascii_alphanumeric() || "([]{}$_".contains(c))
        || after.trim_start_matches(' ').starts_with(['=', '+']);
    !is_code && (follows_sentence || follows_word)
}

/// Thai, and the scripts that follow it in Unicode.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{17ff}' | '\u{3000}'..='\u{d7ff}' | '\u{ff00}'..='\u{ffef}')
}
