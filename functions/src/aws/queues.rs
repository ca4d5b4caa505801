//! SQS. Each queue's URL is in the variable `CONSORT_QUEUE_<NAME>`.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use consort_domain::error::{Context, Result};
use consort_domain::time::{HOUR, MINUTE, SECOND};
use consort_jobs::{Envelope, Queue, Route, WATCH_INTERVAL};
use consort_protocol::Millis;

use super::{Lazy, lazy};
use crate::required;

const LONGEST_DELAY_SECONDS: u64 = 900;

pub struct Queues(Lazy<Client>);

fn url(name: &str, dead: bool) -> Result<String> {
    required(&format!("CONSORT_QUEUE_{}{}", name.to_uppercase(), if dead { "_DLQ" } else { "" }))
}

impl Queues {
    pub fn new(config: &SdkConfig) -> Self {
        Self(lazy(config, 5, Client::new))
    }

    /// A queue's ARN and its URL both end in its name.
    pub fn is_dead_letter_queue(&self, arn: &str) -> bool {
        let ending = format!("/{}", arn.rsplit(':').next().unwrap_or_default());
        std::env::vars().any(|(name, url)| {
            name.starts_with("CONSORT_QUEUE_") && name.ends_with("_DLQ") && url.ends_with(&ending)
        })
    }

    pub async fn greet(&self, connection_id: &str) -> Result<()> {
        self.post(url("greeting", false)?, connection_id.to_owned(), 0).await
    }

    /// Has a watchdog message, which is about to be reported as failed, come back on time.
    /// It can be received only 1,000 times, so once it is older than any run it comes less often.
    pub async fn watch_again(&self, receipt: &str, age: Millis) -> Result<()> {
        let interval = if age > HOUR + 5 * MINUTE { 5 * MINUTE } else { WATCH_INTERVAL };
        let change = self
            .0
            .change_message_visibility()
            .queue_url(url("watchdog", false)?)
            .receipt_handle(receipt);
        change
            .visibility_timeout((interval / SECOND) as i32)
            .send()
            .await
            .map(drop)
            .context("delaying a message")
    }

    async fn post(&self, url: String, body: String, delay: Millis) -> Result<()> {
        let seconds = delay.div_ceil(SECOND).min(LONGEST_DELAY_SECONDS) as i32;
        Box::pin(
            self.0.send_message().queue_url(url).message_body(body).delay_seconds(seconds).send(),
        )
        .await
        .map(drop)
        .context("sending a message")
    }
}

#[async_trait]
impl Queue for Queues {
    async fn send(&self, route: Route, envelope: &Envelope, delay: Millis) -> Result<()> {
        let name = match route {
            Route::Agent { agent, .. } => agent.name(),
            Route::Background { .. } => "background",
            Route::Watchdog => "watchdog",
        };
        self.post(url(name, route.is_dead())?, serde_json::to_string(envelope)?, delay).await
    }
}
