//! Judges whether an embedding model understands a query, from how its tokeniser cuts it.

use std::ops::Range;

/// Bytes to a token, from text that a model spells out to text that it has long pieces for.
const BYTES: Range<f32> = 3.0..3.6;
/// The share of words that are one token each, from another language's to the model's own.
const KNOWN: Range<f32> = 0.5..0.7;
/// Enough to break a tie between keyword scores.
const LEAST: f32 = 0.05;
/// A query's language shows in its first words.
const WORDS: usize = 64;

/// How far vectors can be relied on for `query`, up to 1. `tokens` counts a text's tokens.
///
/// A model spells out a language or a code that it does not know, so long tokens are a good sign.
/// Everyday words are short, though, so it is as good a sign that most words are one token each.
/// That does not hold for a question about a code, whose other words say little.
pub fn in_vectors(query: &str, tokens: &dyn Fn(&str) -> usize) -> f32 {
    let bytes: usize = query.split_whitespace().map(str::len).sum();
    let by_length = along(BYTES, bytes as f32 / tokens(query).max(1) as f32);
    let words =
        query.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(WORDS).collect();
    let is_code = |word: &&str| word.matches(char::is_numeric).count() >= 3 && tokens(word) > 1;
    if words.iter().any(is_code) {
        return by_length;
    }
    let known =
        words.iter().filter(|word| word.chars().all(char::is_alphabetic) && tokens(word) == 1);
    by_length.max(along(KNOWN, known.count() as f32 / words.len().max(1) as f32))
}

fn along(range: Range<f32>, value: f32) -> f32 {
    ((value - range.start) / (range.end - range.start)).clamp(LEAST, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_words_of_the_models_language_are_trusted_and_codes_and_other_languages_are_not() {
        let vocabulary = ["how", "do", "i", "get", "in", "is", "paid", "2024", "die"];
        let count =
            |word: &str| if vocabulary.contains(&word) { 1 } else { word.len().div_ceil(2) };
        let tokens = |text: &str| text.split_whitespace().map(count).sum();
        for (query, trust) in [
            ("how do i get in", 1.0),
            ("how do i get paid in 2024", 1.0),
            ("how do i get inv-2024-0042 paid", LEAST),
            ("wer hat die rechnung bezahlt", LEAST),
            ("", LEAST),
        ] {
            assert_eq!(in_vectors(query, &tokens), trust, "{query}");
        }
    }
}
