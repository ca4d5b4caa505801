//! Judges whether an embedding model understands a query, from how its tokeniser cuts it.

use std::ops::Range;

/// Bytes to a token, from text that a model spells out to text that it has long pieces for. No
/// letter takes more than three.
const BYTES: Range<f32> = 3.0..3.6;
/// The share of letters that are in words of one token, from another language's to the model's own.
/// Counting words instead would make much of "de", "la" and "en".
const KNOWN: Range<f32> = 0.45..0.65;
/// The share of words of which the tokeniser loses a letter or an accent, from a stray name to a
/// language that the model was not made for.
const DAMAGED: Range<f32> = 0.05..0.2;
/// With no more trust than this, vectors add only what keywords do not find.
pub const LEAST: f32 = 0.001;
/// A query's language shows in its first words.
const WORDS: usize = 64;

/// How far vectors can be relied on for `query`, up to 1. `tokens` gives the bytes that each of a
/// text's tokens stands for: none for the unknown token, and none for a mark that was dropped.
///
/// A model spells out a language or a code that it does not know, so long tokens are a good sign.
/// Everyday words are short, though, so it is as good a sign that most words are one token each.
/// That does not hold for a question about a code, whose other words say little.
pub fn in_vectors(query: &str, tokens: &dyn Fn(&str) -> Vec<usize>) -> f32 {
    let all = tokens(query);
    let by_length = along(BYTES, share(all.iter().sum(), all.len()));
    let words =
        query.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(WORDS).collect();
    let cut: Vec<(&str, Vec<usize>)> = words.into_iter().map(|word| (word, tokens(word))).collect();
    let has_code = cut
        .iter()
        .any(|(word, tokens)| word.matches(char::is_numeric).count() >= 3 && tokens.len() > 1);
    // A model that spells a script out has a token for each of its letters.
    let is_word = |word: &str| {
        word.chars().all(char::is_alphabetic) && (word.is_ascii() || word.chars().count() > 1)
    };
    let known = cut.iter().filter(|(word, tokens)| is_word(word) && *tokens == [word.len()]);
    let known = share(
        known.map(|(word, _)| word.len()).sum(),
        cut.iter().map(|(word, _)| word.len()).sum(),
    );
    let by_words = if has_code { 0.0 } else { along(KNOWN, known) };
    // "Café" loses its accent, and is still a word that the model knows.
    let damaged = cut.iter().filter(|(word, tokens)| {
        tokens.iter().sum::<usize>() < word.len() && !matches!(tokens[..], [bytes] if bytes >= 3)
    });
    let intact = 1.0 - along(DAMAGED, share(damaged.count(), cut.len()));
    (by_length.max(by_words) * intact).max(LEAST)
}

fn share(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

fn along(range: Range<f32>, value: f32) -> f32 {
    ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_words_of_the_models_language_are_trusted_and_codes_and_other_languages_are_not() {
        let vocabulary = ["how", "do", "i", "get", "in", "is", "paid", "2024", "die", "de", "la"];
        let cut = |word: &str| match word.chars().next().unwrap() {
            _ if vocabulary.contains(&word) => vec![word.len()],
            '\u{e00}'..='\u{e7f}' => vec![0],
            '\u{900}'..='\u{97f}' => {
                word.chars().filter(|c| *c < '\u{93a}').map(char::len_utf8).collect()
            }
            _ => vec![2; word.len().div_ceil(2)],
        };
        let tokens = |text: &str| text.split_whitespace().flat_map(cut).collect();
        for (query, trust) in [
            ("how do i get in", 1.0),
            ("how do i get paid in 2024", 1.0),
            ("how do i get inv-2024-0042 paid", LEAST),
            ("wer hat die rechnung bezahlt", LEAST),
            ("พนักงานลาพักร้อนได้กี่วัน", LEAST),
            ("छुट्टी के दिन कितने हैं", LEAST),
            ("de la facture de la semaine", LEAST),
            ("", LEAST),
        ] {
            assert_eq!(in_vectors(query, &tokens), trust, "{query}");
        }
    }
}
