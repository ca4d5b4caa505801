//! Calendar views of epoch milliseconds, always in UTC.

use consort_protocol::Millis;
use jiff::Timestamp;

pub const SECOND: Millis = 1_000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// `at` in a `strftime` format.
pub fn format(at: Millis, format: &str) -> String {
    let at = i64::try_from(at).ok().and_then(|at| Timestamp::from_millisecond(at).ok());
    at.unwrap_or(Timestamp::UNIX_EPOCH).strftime(format).to_string()
}

/// The day that budgets count by, such as `2027-01-31`.
pub fn day(at: Millis) -> String {
    format(at, "%F")
}

/// Whole seconds until the current `period` ends.
pub fn seconds_left(at: Millis, period: Millis) -> u64 {
    (period - at % period).div_ceil(SECOND)
}
