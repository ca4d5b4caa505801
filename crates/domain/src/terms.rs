//! One tokeniser for every script, so that the in-process index and OpenSearch agree.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use rust_stemmers::{Algorithm, Stemmer};

/// Longer words are cut, since they are data and not language.
const WORD_BYTES: usize = 96;

const STOP_WORDS: &[&str] = &[
    "a", "about", "an", "and", "are", "as", "at", "be", "but", "by", "can", "did", "do", "does",
    "for", "from", "has", "have", "how", "i", "if", "in", "into", "is", "it", "its", "me", "my",
    "of", "on", "or", "s", "such", "that", "the", "their", "then", "there", "these", "they",
    "this", "to", "was", "were", "what", "when", "where", "which", "who", "why", "will", "with",
    "you",
];

/// Arabic's and Persian's, as they are after folding.
const ARABIC_STOP_WORDS: &[&str] = &[
    "از",
    "التي",
    "الذي",
    "الي",
    "ان",
    "او",
    "اي",
    "اين",
    "به",
    "در",
    "را",
    "علي",
    "عن",
    "في",
    "كان",
    "كانت",
    "كم",
    "كه",
    "كيف",
    "لماذا",
    "ما",
    "ماذا",
    "متي",
    "مع",
    "من",
    "هذا",
    "هذه",
    "هل",
    "هو",
    "هي",
    "و",
];

/// German's, French's and Spanish's, where they are not also words in English. A question word is
/// rare in documents, and so would otherwise count for much.
const EUROPEAN_STOP_WORDS: &[&str] = &[
    "combien", "cual", "cuales", "cuando", "cuantos", "dans", "das", "dem", "den", "der", "des",
    "donde", "du", "ein", "eine", "einem", "einen", "einer", "eines", "el", "est", "et", "ist",
    "la", "las", "le", "les", "los", "por", "pourquoi", "quand", "que", "quel", "quelle",
    "quelles", "quels", "qui", "quien", "sind", "una", "und", "une", "von", "wann", "warum",
    "welche", "welchem", "welchen", "welcher", "welches", "wer", "wie", "wird", "wo", "wurde",
    "wurden", "zu",
];

/// A word's first letters are a term too, which joins the forms of a language with no stemmer here.
const ROOT_LETTERS: usize = 5;

/// The search terms of `text`, in order, with repeats.
pub fn terms(text: &str) -> Vec<String> {
    words(text).flat_map(terms_of).collect()
}

/// The terms of `text` with one for each word, for where they are counted and not ranked by.
pub fn stems(text: &str) -> Vec<String> {
    terms(text).into_iter().filter(|term| !is_root(term)).collect()
}

/// A root comes just before the stem that it is the start of.
pub(crate) fn is_root(term: &str) -> bool {
    term.ends_with('~')
}

/// `text` cut at white space, which is all that [`terms_of`] needs to be given at once.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

/// The terms of one stretch without spaces. A code such as `INV-2024-0042` gives its parts and itself.
pub fn terms_of(word: &str) -> Vec<String> {
    let folded = fold(word);
    let mut terms = Vec::new();
    let mut rest = folded.as_str();
    while let Some(first) = rest.chars().next() {
        let unspaced = is_unspaced(first);
        let end = rest.find(|c| is_unspaced(c) != unspaced).unwrap_or(rest.len());
        let (run, tail) = rest.split_at(end);
        if unspaced {
            pairs(run, &mut terms)
        } else {
            spaced(run, &mut terms)
        }
        rest = tail;
    }
    terms
}

/// Removes the differences that a reader ignores: case, width, accents and letter variants.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let plain = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars());
    let plain = plain.flat_map(char::to_lowercase).filter_map(|c| match c {
        // Accents, Hebrew points, Arabic vowel signs and the tatweel, and invisible hints.
        '\u{300}'..='\u{36f}'
        | '\u{591}'..='\u{5bd}'
        | '\u{64b}'..='\u{65f}'
        | '\u{670}'
        | '\u{640}' => None,
        '\u{ad}' | '\u{200d}'..='\u{200f}' | '\u{feff}' => None,
        'ی' | 'ى' | 'ے' => Some('ي'),
        'ک' => Some('ك'),
        'ة' | 'ە' | 'ھ' => Some('ه'),
        'ٱ' => Some('ا'),
        '٠'..='٩' => char::from_digit(c as u32 - '٠' as u32, 10),
        '۰'..='۹' => char::from_digit(c as u32 - '۰' as u32, 10),
        '‐'..='–' => Some('-'),
        'ς' => Some('σ'),
        'ı' => Some('i'),
        'ø' => Some('o'),
        'ł' => Some('l'),
        'đ' => Some('d'),
        other => Some(other),
    });
    let folded: String = ComposingNormalizerBorrowed::new_nfc().normalize_iter(plain).collect();
    folded.replace('ß', "ss").replace('œ', "oe").replace('æ', "ae")
}

/// Scripts that put no space between words, and Korean, which joins particles to them.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17d3}'
        | '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}'
        | '\u{20000}'..='\u{323af}')
}

/// Overlapping pairs find words without a dictionary. An ideograph can be a word by itself.
fn pairs(run: &str, terms: &mut Vec<String>) {
    let characters: Vec<char> = run.chars().collect();
    terms.extend(characters.windows(2).map(String::from_iter));
    let alone = |c: &&char| characters.len() == 1 || ('\u{3400}'..='\u{9fff}').contains(*c);
    terms.extend(characters.iter().filter(alone).map(char::to_string));
}

fn spaced(run: &str, terms: &mut Vec<String>) {
    // Indic vowel signs and viramas are part of their word.
    let letter =
        |c: char| c.is_alphanumeric() || matches!(c, '\u{900}'..='\u{963}' | '\u{970}'..='\u{dff}');
    for compound in run.split(|c| !letter(c) && !"-_./,".contains(c)) {
        let compound = compound.trim_matches(|c| !letter(c));
        let parts: Vec<&str> =
            compound.split(|c| !letter(c)).filter(|part| !part.is_empty()).collect();
        let is_code = compound.contains(|c: char| c.is_ascii_digit() || c == '_');
        if parts.len() > 1 && is_code && compound.len() <= WORD_BYTES {
            terms.push(compound.replace(',', ""));
        }
        let kept = parts.into_iter().filter(|part| {
            [STOP_WORDS, ARABIC_STOP_WORDS, EUROPEAN_STOP_WORDS]
                .iter()
                .all(|words| words.binary_search(part).is_err())
        });
        for stem in kept.map(|part| stem(crate::text::head(part, WORD_BYTES))) {
            let root = stem
                .get(..ROOT_LETTERS)
                .filter(|_| stem.bytes().all(|byte| byte.is_ascii_lowercase()));
            terms.extend(root.map(|root| format!("{root}~")));
            terms.push(stem);
        }
    }
}

/// The script chooses the stemmer, because a short query does not show its language.
fn stem(word: &str) -> String {
    let algorithm = match word.chars().next() {
        Some('a'..='z') => Algorithm::English,
        Some('\u{400}'..='\u{4ff}') => Algorithm::Russian,
        Some('\u{370}'..='\u{3ff}') => Algorithm::Greek,
        Some('\u{600}'..='\u{6ff}') => return light_stem(word).to_owned(),
        _ => return word.to_owned(),
    };
    let stem = Stemmer::create(algorithm).stem(word);
    if stem.is_empty() { word.to_owned() } else { stem.into_owned() }
}

/// Takes off Arabic's article, conjunction and common endings. Snowball's stemmer needs the
/// letter variants that folding removes, and cuts Persian words too deep.
fn light_stem(mut word: &str) -> &str {
    let leaves = |rest: &&str, letters: usize| rest.chars().count() >= letters;
    word = word.strip_prefix('و').filter(|rest| leaves(rest, 3)).unwrap_or(word);
    let article = ["ال", "بال", "كال", "فال", "لل"]
        .iter()
        .find_map(|prefix| word.strip_prefix(prefix).filter(|rest| leaves(rest, 2)));
    word = article.unwrap_or(word);
    for ending in ["ها", "ان", "ات", "ون", "ين", "يه", "ه", "ي"] {
        word = word.strip_suffix(ending).filter(|rest| leaves(rest, 2)).unwrap_or(word);
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_finds_the_ways_that_its_words_are_written() {
        for (query, text) in [
            ("cafe", "Le CAFÉ"),
            ("running", "She runs."),
            ("strasse", "Straße"),
            ("كتاب", "کتاب‌ها"),
            ("1402", "سال ۱۴۰۲"),
            ("東京", "私は東京に住む"),
            ("猫", "我的猫很小"),
            ("ภาษา", "ฉันพูดภาษาไทย"),
            ("서울", "서울에서"),
            ("INV-2024-0042", "(inv‑2024‑0042)."),
            ("12426", "paid 12,426 dollars"),
            ("abc", "ＡＢＣ"),
        ] {
            let (wanted, found) = (terms(query), terms(text));
            assert!(
                !wanted.is_empty() && wanted.iter().all(|term| found.contains(term)),
                "{wanted:?} in {found:?}"
            );
        }
    }

    #[test]
    fn stop_words_are_sorted_for_their_search() {
        assert!(
            [STOP_WORDS, ARABIC_STOP_WORDS, EUROPEAN_STOP_WORDS]
                .iter()
                .all(|words| words.is_sorted())
        );
    }
}
