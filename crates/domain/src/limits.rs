//! The limits that no setting changes, and the checks on those that one can.

use consort_protocol::{Config, ErrorCode, Limits, Problem, UserKind};

pub const MESSAGE_CHARACTERS: usize = 32_000;
pub const INSTRUCTION_CHARACTERS: usize = 8_000;
pub const TITLE_CHARACTERS: usize = 200;
pub const PATH_CHARACTERS: usize = 1_000;
pub const MEMORY_CHARACTERS: usize = 500;
const QUERY_CHARACTERS: usize = 2_000;
pub const IMAGES_PER_MESSAGE: usize = 6;
pub const IMAGE_BYTES: u64 = 5 << 20;
pub const DOCUMENT_BYTES: u64 = 50 << 20;
pub const DOCUMENTS_PER_QUESTION: usize = 100;
pub const IMPORTED_MESSAGES: usize = 10_000;
/// Keeps a change to all of a message's variants within one transaction.
pub const VARIANTS: usize = 40;
pub const CONTINUATIONS: usize = 40;

pub fn check_length(what: &str, text: &str, most: usize) -> Result<(), Problem> {
    let length = text.chars().count();
    if length <= most {
        return Ok(());
    }
    let message = format!("The {what} has {length} characters, and the limit is {most}.");
    Err(Problem::bad_request(message).fix(format!("Shorten the {what}.")))
}

pub fn check_query(query: &str) -> Result<(), Problem> {
    if query.trim().is_empty() {
        return Err(Problem::bad_request("The query is empty."));
    }
    check_length("query", query, QUERY_CHARACTERS)
}

pub fn check_size(what: &str, bytes: u64, most: u64) -> Result<(), Problem> {
    if bytes <= most {
        return Ok(());
    }
    let message = format!("The {what} is larger than the limit of {} MB.", most >> 20);
    Err(Problem::new(ErrorCode::TooLarge, message).fix(format!("Send a smaller {what}.")))
}

/// A user's daily tokens, and the name of the limit that sets them.
pub fn daily_tokens(limits: &Limits, kind: UserKind) -> (u64, &'static str) {
    match kind {
        UserKind::Guest => (limits.guest_daily_tokens, "guestDailyTokens"),
        UserKind::User => (limits.user_daily_tokens, "userDailyTokens"),
    }
}

pub fn check_dollars(amount: f64) -> Result<(), Problem> {
    match (0.0..=1e9).contains(&amount) {
        true => Ok(()),
        false => Err(Problem::bad_request("Prices and budgets must be from 0 to 1,000,000,000.")),
    }
}

/// Refuses values under which Consort could not work.
pub fn check_config(config: &Config) -> Result<(), Problem> {
    let limits = &config.limits;
    let ranges = [
        ("maxOutputTokens", limits.max_output_tokens, 1..=128_000),
        ("contextTokens", limits.context_tokens, 200..=1_000_000),
        ("evidenceTokens", limits.evidence_tokens, 100..=1_000_000),
        ("maxMemories", limits.max_memories, 1..=5_000),
        ("maxSubtasks", limits.max_subtasks, 1..=8),
        ("maxToolSteps", limits.max_tool_steps, 1..=100),
        ("researchRounds", limits.research_rounds, 1..=6),
        ("commandSeconds", limits.command_seconds, 1..=300),
        ("deepTimeoutSeconds", limits.deep_timeout_seconds, 1..=3_600),
        ("gatherTimeoutSeconds", limits.gather_timeout_seconds, 1..=600),
        ("runTimeoutSeconds", limits.run_timeout_seconds, 1..=3_600),
        ("modelIdleSeconds", limits.model_idle_seconds, 1..=600),
    ];
    for (name, value, range) in ranges {
        if !range.contains(&value) {
            let (least, most) = range.into_inner();
            return Err(Problem::bad_request(format!("{name} must be from {least} to {most}.")));
        }
    }
    if config.context_windows.values().any(|tokens| *tokens < 2_048) {
        return Err(Problem::bad_request("A context window must be at least 2048 tokens."));
    }
    let prices = config.prices.values().flat_map(|price| [price.input, price.output]);
    prices
        .chain([limits.user_daily_cost_usd, limits.daily_cost_usd])
        .try_for_each(check_dollars)?;
    if config.models.values().any(|choice| choice.settings().max_output_tokens == Some(0)) {
        return Err(Problem::bad_request("A role's maxOutputTokens must be at least 1."));
    }
    check_length("instructions", &config.instructions, INSTRUCTION_CHARACTERS)
}
