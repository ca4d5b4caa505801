//! Reads what is to be remembered: from a user's command, or from a model's reply.

use serde::Deserialize;

use crate::limits::MEMORY_CHARACTERS;
use crate::text::{clip, one_line};

const FACTS: usize = 5;
/// Keeps one message's changes within a transaction.
const FORGOTTEN: usize = 60;
const LEAST_CONFIDENCE: f32 = 0.35;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Finding {
    pub action: Action,
    /// The number, from 1, of a memory that the model was shown.
    pub memory: Option<usize>,
    #[serde(default)]
    pub text: String,
    #[serde(default = "certain")]
    pub confidence: f32,
    /// The user asked for it to be remembered.
    #[serde(default)]
    pub asked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Refresh,
    Replace,
    Forget,
}

fn certain() -> f32 {
    1.0
}

/// The fact in "Remember that ...", where that is all that the message says.
pub fn remember_command(message: &str) -> Option<&str> {
    let message = message.trim();
    let fact =
        ["remember that ", "please remember that ", "remember: "].iter().find_map(|lead| {
            let (start, rest) = message.split_at_checked(lead.len())?;
            start.eq_ignore_ascii_case(lead).then(|| rest.trim())
        })?;
    // A second sentence may be a request, which needs an answer. "Dr." and "e.g." end none.
    let ends_sentence = |word: &str| match word.strip_suffix('.') {
        Some(stem) => {
            !(stem.contains('.') || stem.len() <= 3 && stem.starts_with(char::is_uppercase))
        }
        None => word.ends_with('!'),
    };
    let more =
        fact.split(' ').rev().skip(1).any(ends_sentence) || fact.contains(['?', '？', '؟', '\n']);
    (!more && fact.chars().count() <= MEMORY_CHARACTERS).then_some(fact)
}

/// What can be used of the JSON list in `reply`.
pub fn findings(reply: &str) -> Vec<Finding> {
    let list =
        reply.find('[').zip(reply.rfind(']')).and_then(|(start, end)| reply.get(start..=end));
    let items: Vec<serde_json::Value> =
        list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default();
    let read = items.into_iter().filter_map(|item| serde_json::from_value::<Finding>(item).ok());
    let sure =
        read.filter(|finding| finding.confidence >= LEAST_CONFIDENCE).map(|finding| Finding {
            text: clip(&one_line(&finding.text), MEMORY_CHARACTERS),
            confidence: finding.confidence.min(1.0),
            ..finding
        });
    let (forgotten, facts): (Vec<_>, Vec<_>) =
        sure.partition(|finding| finding.action == Action::Forget);
    forgotten.into_iter().take(FORGOTTEN).chain(facts.into_iter().take(FACTS)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_statement_is_a_command() {
        assert_eq!(
            remember_command(" Please REMEMBER that I see Dr. Chen. "),
            Some("I see Dr. Chen.")
        );
        let others = [
            "Can you remember what I said?",
            "Remember that film?",
            "Remember that I am vegan. Suggest a meal",
            "Remember that",
            "记住我住在里昂，好不好",
        ];
        assert_eq!(others.map(remember_command), [None; 5]);
    }
}
