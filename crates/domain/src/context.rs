//! Chooses how much of a conversation a model sees.
//!
//! The prompt holds a summary and then every message since, so from turn to turn it only grows at
//! its end and a provider's prompt cache hits. When it nears the budget, most of it is folded into
//! the summary at once.

/// The most messages that a turn reads, which keeps its store calls constant.
pub const WINDOW: usize = 60;
const COMPACT_AT: usize = 40;
const KEEP: usize = 12;

/// How many tool calls of one answer later turns are told of.
const LOGGED_CALLS: usize = 16;
const EARLIER_CALLS: &str = "(Earlier calls are not listed.)";

/// Adds to a log of tool calls, which keeps the latest.
pub fn log_calls(log: &mut Vec<String>, lines: impl IntoIterator<Item = String>) {
    log.extend(lines);
    if log.len() > LOGGED_CALLS {
        log.splice(..log.len() - LOGGED_CALLS, [EARLIER_CALLS.to_owned()]);
    }
}

/// How many of the newest messages fit `budget` whole. `sizes` are in tokens, newest first.
///
/// The last exchange may take four times the budget, since the next question is usually about it.
pub fn fitting(sizes: &[u64], budget: u64) -> usize {
    let mut total = 0;
    let fits = |(index, size): &(usize, &u64)| {
        total += **size;
        total <= if *index < 2 { 4 * budget } else { budget }
    };
    sizes.iter().enumerate().take_while(fits).count()
}

/// Whether the messages since the summary are close to no longer fitting.
pub fn should_compact(sizes: &[u64], budget: u64) -> bool {
    sizes.len() > 2 && (sizes.len() >= COMPACT_AT || sizes.iter().sum::<u64>() > budget * 3 / 4)
}

/// How many of the newest messages stay out of the summary: whole exchanges, and at least one.
pub fn kept_when_compacting(sizes: &[u64], budget: u64) -> usize {
    (fitting(sizes, budget / 3).min(KEEP) / 2 * 2).max(2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_last_answer_is_kept_whole_at_the_cost_of_the_rest() {
        assert_eq!(fitting(&[2_500, 10, 10, 10], 1_000), 2);
        assert_eq!(fitting(&[400, 400, 100, 400], 1_000), 3);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn folding_always_makes_progress(sizes in prop::collection::vec(1..2_000u64, 0..WINDOW), budget in 200..30_000u64) {
            if should_compact(&sizes, budget) {
                prop_assert!(kept_when_compacting(&sizes, budget) < sizes.len());
            }
        }
    }
}
