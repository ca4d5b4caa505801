//! The manners that every outgoing HTTP request shares.

use std::time::{Duration, SystemTime};

pub const USER_AGENT: &str =
    concat!("Consort/", env!("CARGO_PKG_VERSION"), " (self-hosted team assistant)");

pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(10))
}

/// The wait that a response's headers ask for, in seconds or as a date.
pub fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let value = header("retry-after")?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        ),
    }
}
