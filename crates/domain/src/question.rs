//! Reads a question by rule, for when no model has said how to search for it.

use crate::terms::stems;

const POINTING: [&str; 13] = [
    "it", "its", "that", "they", "them", "their", "those", "there", "he", "she", "his", "her",
    "one",
];
const SUMMARISING: [&str; 17] = [
    "summar",
    "overview",
    "tl;dr",
    "tldr",
    "main points",
    "key points",
    "résum",
    "resum",
    "zusammenfass",
    "riassum",
    "خلاصه",
    "لخص",
    "总结",
    "總結",
    "摘要",
    "要約",
    "요약",
];
const WHOLE: [&str; 8] = ["file", "document", "pdf", "upload", "attachment", "this", "it", "whole"];

fn words(text: &str) -> Vec<String> {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Whether `question` is short and leans on an earlier one for its subject.
pub fn refers_back(question: &str) -> bool {
    let words = words(question);
    let follows = matches!(
        words.iter().map(String::as_str).collect::<Vec<_>>()[..],
        ["and", ..] | ["what" | "how", "about", ..]
    );
    stems(question).len() <= 4
        && (follows || words.iter().any(|word| POINTING.contains(&word.as_str())))
}

/// Which of `names`, newest first, `question` asks to have summed up. `chosen` says that the user
/// picked them all for it.
pub fn wanted_whole(question: &str, names: &[&str], chosen: bool) -> Vec<usize> {
    let lower = question.to_lowercase();
    if !SUMMARISING.iter().any(|word| lower.contains(word)) {
        return Vec::new();
    }
    let asked = stems(question);
    let named = |name: &str| {
        let stem = stems(&name.rsplit_once('.').map_or(name, |(stem, _)| stem).replace('_', " "));
        lower.contains(&name.to_lowercase())
            || !stem.is_empty() && stem.iter().all(|term| asked.contains(term))
    };
    match (0..names.len()).filter(|at| named(names[*at])).collect::<Vec<_>>() {
        named if !named.is_empty() => named,
        _ if chosen || names.len() == 1 => (0..names.len()).collect(),
        _ if words(question).iter().any(|word| WHOLE.contains(&word.as_str())) => {
            (0..names.len().min(1)).collect()
        }
        _ => Vec::new(),
    }
}

/// The web addresses written in `text`, without the punctuation that follows them.
pub fn urls(text: &str) -> Vec<String> {
    let words = text
        .split(|c: char| c.is_whitespace() || "<>\"`，。、".contains(c))
        .flat_map(|word| word.split("]("));
    let url = |word: &str| {
        let mut url = word
            [["https://", "http://"].iter().filter_map(|scheme| word.find(scheme)).min()?..]
            .trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*', ']']);
        // A bracket is the address's own only if it opened there.
        while url.ends_with(')') && url.matches(')').count() > url.matches('(').count() {
            url = url[..url.len() - 1].trim_end_matches(['.', ',']);
        }
        (url.len() < 2_000).then(|| url.to_owned())
    };
    words.filter_map(url).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_found_in_prose_and_in_links() {
        let text =
            "See https://a.example/x_(y), [b](https://b.example/?q=1) (or http://c.example).";
        assert_eq!(
            urls(text),
            ["https://a.example/x_(y)", "https://b.example/?q=1", "http://c.example"]
        );
    }

    #[test]
    fn a_follow_up_is_told_from_a_new_subject() {
        let questions =
            ["How much does it cost?", "And in winter?", "When is the boiler serviced?"];
        assert_eq!(questions.map(refers_back), [true, true, false]);
    }

    #[test]
    fn a_summary_is_of_the_document_named_or_else_the_newest() {
        let wanted = |question| wanted_whole(question, &["new.txt", "staff_handbook.pdf"], false);
        assert_eq!(wanted("Summarise the staff handbook"), [1]);
        assert_eq!(wanted("Summarize this file"), [0]);
        assert!(
            wanted("Summarise our travel rules").is_empty()
                && wanted("What does this file say on pay?").is_empty()
        );
    }
}
