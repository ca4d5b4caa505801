//! Finds citations that were written as a plain `[1]`, and tells them from an index or a list.

use super::code::CodeTracker;
use super::number_at;

const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', '…', '。', '！', '？', '؟'];
const CLOSERS: [char; 7] = ['"', '”', '’', '»', ')', '*', '」'];
/// A bracket after one of these is a value.
const OPERATORS: &str = "=:,([{<>+-/\\|&^~#";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    AfterSentence,
    /// After a word and a space, where prose sometimes has a list of one number.
    InSentence,
}

/// The byte offset and position of each `[n]` that stands where a citation could.
pub(super) fn candidates(text: &str) -> Vec<(usize, Position)> {
    let mut code = CodeTracker::default();
    let mut found = Vec::new();
    let mut next = 0;
    for (start, character) in text.char_indices() {
        if code.step(character) || character != '[' || start < next {
            continue;
        }
        let Some((brackets, end)) = group(text, start) else { continue };
        next = end;
        if let Some(position) = position(&text[..start], &text[end..]) {
            found.extend(brackets.into_iter().map(|at| (at, position)));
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

fn position(before: &str, after: &str) -> Option<Position> {
    let prose = before.trim_end_matches([' ', '\u{a0}']);
    let last = prose.chars().next_back().filter(|last| *last != '\n')?;
    let follows_sentence = (prose.trim_end_matches(CLOSERS).strip_suffix(SENTENCE_ENDS))
        .is_some_and(|sentence| sentence.ends_with(|c: char| !c.is_whitespace() && c != '\''));
    let follows_word = if prose.len() < before.len() {
        !OPERATORS.contains(last)
    } else {
        is_written_without_spaces(last)
    };
    let is_code = after.starts_with(|c: char| c.is_ascii_alphanumeric() || "([]{}$_".contains(c))
        || after.trim_start_matches(' ').starts_with(['=', '+']);
    if is_code || !(follows_sentence || follows_word) {
        return None;
    }
    let rest = after.trim_start_matches(CLOSERS).trim_start_matches(' ');
    let ends_sentence =
        rest.is_empty() || rest.starts_with(SENTENCE_ENDS) || rest.starts_with(['\n', '\r', '|']);
    Some(if follows_sentence || ends_sentence {
        Position::AfterSentence
    } else {
        Position::InSentence
    })
}

/// Thai, and the scripts that follow it in Unicode.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{17ff}' | '\u{3000}'..='\u{d7ff}' | '\u{ff00}'..='\u{ffef}')
}
