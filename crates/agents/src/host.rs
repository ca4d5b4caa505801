//! What a host provides: job delivery, push and workflows.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use consort_domain::time::SECOND;
use consort_protocol::{Agent, Changed, Event, Millis, ServerEvent};
use consort_store::{ChatKey, ChoreKey, DocumentKey, Owner, RunKey};
use serde::{Deserialize, Serialize};

use crate::{Consort, IngestState, ResearchState};

pub const WATCH_INTERVAL: Millis = 15 * SECOND;

/// A queue's message. It carries only a key: the job itself is in the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub job: Job,
    pub trace_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Job {
    Agent { run: RunKey, job: usize },
    Chore { key: ChoreKey },
    Watch { watched: Watched, since: Millis },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Watched {
    Run(RunKey),
    Chore(ChoreKey),
    Document(DocumentKey),
    /// A deleted account.
    Erasure(Owner),
    /// A conversation that lasts for one question.
    Passing(ChatKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Agent {
        agent: Agent,
        dead: bool,
    },
    Background {
        dead: bool,
    },
    /// The one queue that must not lose a message: it brings back what the others lose.
    Watchdog,
}

impl Route {
    pub fn is_dead(self) -> bool {
        matches!(self, Self::Agent { dead: true, .. } | Self::Background { dead: true })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handled {
    Done,
    /// Deliver this message again after [`WATCH_INTERVAL`].
    Again,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    Running,
    /// A workflow of that name has run before, and cannot run again.
    AlreadyEnded,
}

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub runs: u32,
    /// `None` where the host's own workflow driver limits them.
    pub ingests: Option<u32>,
}

#[async_trait]
pub trait Queue: Send + Sync {
    async fn send(&self, route: Route, envelope: &Envelope, delay: Millis) -> Result<()>;
}

#[async_trait]
pub trait Push: Send + Sync {
    /// Offers stored events to the conversation's open sockets.
    async fn publish(&self, chat: &ChatKey, events: &[ServerEvent]) -> Result<()>;

    /// Resolves when it is worth reading the conversation's events again. It listens from the
    /// moment that it is called.
    fn changed(&self, _chat: &ChatKey) -> futures::future::BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(Duration::from_millis(100)))
    }
}

#[async_trait]
pub trait Workflows: Send + Sync {
    /// Starting a document's round a second time does nothing.
    async fn start_ingest(&self, state: &IngestState) -> Result<Started>;
    /// Starting a `name` that is running does nothing.
    async fn start_research(&self, name: &str, state: &ResearchState) -> Result<Started>;
}

impl Consort {
    /// Call this before storing the work, so that no crash can leave it stored and unwatched.
    pub(crate) async fn start_watching(&self, watched: Watched, trace_id: &str) -> Result<()> {
        let envelope = Envelope {
            job: Job::Watch { watched, since: self.store.now() },
            trace_id: trace_id.to_owned(),
        };
        self.queue.send(Route::Watchdog, &envelope, WATCH_INTERVAL).await
    }

    /// Tells the conversation's sockets to read it again. One that misses this is only out of date.
    pub async fn announce(&self, chat: &ChatKey, what: Changed) {
        if let Err(error) = self.push.publish(chat, &[Event::Changed { what }.into()]).await {
            tracing::warn!(error = format!("{error:#}"), "a change was not announced");
        }
    }

    /// Sends a stored job. A failure only delays it, since the watchdog sends it again.
    pub(crate) async fn send(&self, route: Route, job: Job, trace_id: &str, delay: Millis) {
        if let Err(error) =
            self.queue.send(route, &Envelope { job, trace_id: trace_id.to_owned() }, delay).await
        {
            tracing::warn!(error = format!("{error:#}"), "a job was not sent");
        }
    }
}
