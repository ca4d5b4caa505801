//! Passes a run's text on to a reader who cannot take any of it back.

use consort_protocol::{Agent, Event};

use crate::text::{head, tokens};

/// The text of an agent that has tools is held up to this length, since it may only lead up to a call.
const PREAMBLE_BYTES: usize = 240;
const AGAIN: &str = "\n\n---\n\n";

pub struct Relay {
    /// The answer so far, of which `sent` bytes have gone out.
    text: String,
    sent: usize,
    /// What has gone out was voided, and the reader has not yet been shown the break.
    broken: bool,
    holding: bool,
    has_tools: bool,
    most_tokens: u64,
    tokens: u64,
}

impl Relay {
    pub fn new(most_tokens: Option<u32>) -> Self {
        let most_tokens = most_tokens.map_or(u64::MAX, u64::from);
        Self {
            text: String::new(),
            sent: 0,
            broken: false,
            holding: true,
            has_tools: true,
            most_tokens,
            tokens: 0,
        }
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Token { text, .. } if !self.is_full() => {
                // A character may be a token, so a long piece is taken a little at a time.
                let mut rest = text.as_str();
                while !rest.is_empty() && !self.is_full() {
                    let piece = head(
                        rest,
                        (self.most_tokens - self.tokens).saturating_mul(2).clamp(4, 4_096) as usize,
                    );
                    self.text.push_str(piece);
                    (self.tokens, rest) =
                        (self.tokens + tokens(piece).max(1), &rest[piece.len()..]);
                }
                self.holding &= self.text.len() < PREAMBLE_BYTES;
            }
            Event::Reset => {
                self.broken |= self.sent > 0;
                (self.text, self.sent, self.tokens) = (String::new(), 0, 0);
                self.holding = self.has_tools;
            }
            Event::Plan { subtasks, .. } => {
                self.has_tools = subtasks.iter().any(|task| task.agent == Agent::CODE);
                self.holding = self.has_tools;
            }
            Event::Final { .. } => self.release(),
            _ => {}
        }
    }

    /// Whether there is text that [`Self::release`] would let go.
    pub fn is_holding(&self) -> bool {
        self.holding && !self.text.is_empty()
    }

    pub fn release(&mut self) {
        self.holding = false;
    }

    /// The reader has asked for no more than this.
    pub fn is_full(&self) -> bool {
        self.tokens >= self.most_tokens
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What can go out now.
    pub fn take(&mut self) -> String {
        if self.holding || self.sent == self.text.len() {
            return String::new();
        }
        let from = std::mem::replace(&mut self.sent, self.text.len());
        [if std::mem::take(&mut self.broken) { AGAIN } else { "" }, &self.text[from..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_reader_ends_with_the_answer_and_nothing_else_after_the_last_break(pieces in prop::collection::vec(prop::option::weighted(0.8, "[aé好 ]{1,150}"), 0..12)) {
            let (mut relay, mut answer, mut read) = (Relay::new(None), crate::citations::CitedText::default(), String::new());
            for event in pieces.into_iter().chain([Some("End".to_owned())]).map(|piece| piece.map_or(Event::Reset, |text| Event::Token { text, cited_at: Vec::new() })) {
                crate::frame::apply(&mut answer, &event);
                relay.on_event(&event);
                read += &relay.take();
            }
            relay.release();
            read += &relay.take();
            prop_assert_eq!(read.rsplit(AGAIN).next().unwrap(), answer.text);
        }
    }
}
