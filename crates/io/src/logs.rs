//! Logs: one JSON object a line on standard error, each with the trace id of its request.

use tracing::{Level, Span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// `CONSORT_LOG` sets the level of Consort's own lines. Libraries log only their warnings, because
/// below that they print requests whole.
pub fn init() {
    let level =
        crate::variable("CONSORT_LOG").and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    // The span that carries the trace id is kept at every level.
    let targets = Targets::new().with_default(Level::WARN).with_target("consort", level);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(targets).init();
}

pub fn span(trace_id: &str) -> Span {
    tracing::error_span!("trace", trace_id)
}
