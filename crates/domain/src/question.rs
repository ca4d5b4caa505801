//! Reads a question by rule, for when no model has said how to search for it.

use crate::terms::stems;

const POINTING: [&str; 13] = [
    "it", "its", "that", "they", "them", "their", "those", "there", "he", "she", "his", "her",
    "one",
];
/// The starts of words that ask for a summary.
const SUMMARISING: [&str; 13] = [
    "summar",
    "overview",
    "tldr",
    "résum",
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

/// The newest of `questions`, after an earlier one if it leans on that. They are newest first.
pub fn subject(questions: &[&str]) -> String {
    let Some((question, earlier)) = questions.split_first() else { return String::new() };
    match earlier.iter().find(|earlier| !refers_back(earlier)).filter(|_| refers_back(question)) {
        Some(earlier) => format!("{} {question}", crate::text::head(earlier, 300)),
        None => (*question).to_owned(),
    }
}

/// Whether `question` seems to want a summary. Only the offline model may go by this.
pub fn asks_for_summary(question: &str) -> bool {
    let asks = |word: &String, start: &str| {
        if start.is_ascii() { word.starts_with(start) } else { word.contains(start) }
    };
    words(question).iter().any(|word| SUMMARISING.iter().any(|start| asks(word, start)))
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
    fn a_request_for_a_summary_is_told_by_whole_words() {
        let questions = ["Summarise this file", "请总结这个文件", "I presume it is paid."];
        assert_eq!(questions.map(asks_for_summary), [true, true, false]);
    }
}
