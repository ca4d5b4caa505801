//! What the dashboard and the alarms are drawn from: log lines in CloudWatch's embedded metric format.

use std::sync::OnceLock;

use consort_protocol::Millis;
use serde_json::json;

static NAMESPACE: OnceLock<String> = OnceLock::new();

/// Each name with each value of its dimension is billed as a metric, so dimensions are few and fixed.
pub enum Metric<'a> {
    Run {
        outcome: &'a str,
    },
    /// From the question to the first token that stayed in the answer.
    FirstToken(Millis),
    Attempt {
        agent: &'a str,
        took: Millis,
        failed: bool,
    },
    Call {
        tokens: u64,
        cost_usd: f64,
    },
    Fallback,
    /// How much of `dailyCostUsd` has gone.
    DailyCost {
        percent: f64,
    },
    DeadLetter,
    ColdStart,
}

/// Until this is called, as on the local host, nothing is written.
pub fn enable(namespace: String) {
    let _ = NAMESPACE.set(namespace);
}

pub(crate) fn enabled() -> bool {
    NAMESPACE.get().is_some()
}

impl Metric<'_> {
    pub fn emit(self) {
        let Some(namespace) = NAMESPACE.get() else { return };
        let count = |name| vec![(name, 1.0, "Count")];
        let (dimension, values) = match self {
            Self::Run { outcome } => (Some(("Outcome", outcome)), count("Runs")),
            Self::FirstToken(took) => (None, vec![("FirstToken", took as f64, "Milliseconds")]),
            Self::Attempt { agent, took, failed } => (
                Some(("Agent", agent)),
                vec![
                    ("AgentLatency", took as f64, "Milliseconds"),
                    ("AgentErrors", u8::from(failed).into(), "Count"),
                ],
            ),
            Self::Call { tokens, cost_usd } => {
                (None, vec![("Tokens", tokens as f64, "Count"), ("CostUsd", cost_usd, "None")])
            }
            Self::Fallback => (None, count("Fallbacks")),
            Self::DailyCost { percent } => (None, vec![("DailyCostPercent", percent, "Percent")]),
            Self::DeadLetter => (None, count("DeadLetters")),
            Self::ColdStart => (None, count("ColdStarts")),
        };
        let described: Vec<_> =
            values.iter().map(|(name, _, unit)| json!({"Name": name, "Unit": unit})).collect();
        let dimensions = [Vec::from_iter(dimension.map(|(name, _)| name))];
        let mut line = json!({"_aws": {
            "Timestamp": consort_store::system_clock()(),
            "CloudWatchMetrics": [{"Namespace": namespace, "Dimensions": dimensions, "Metrics": described}],
        }});
        dimension.into_iter().for_each(|(name, value)| line[name] = value.into());
        values.into_iter().for_each(|(name, value, _)| line[name] = value.into());
        // One write, so that it cannot be split by a log line on the other stream.
        let _ = std::io::Write::write_all(&mut std::io::stdout(), format!("{line}\n").as_bytes());
    }
}
