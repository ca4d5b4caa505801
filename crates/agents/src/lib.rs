//! The work of Consort, the same on both hosts: admitting a question, the agents that answer it,
//! recovery, background chores and ingestion. No step relies on sharing a process with another.

mod accounts;
mod admit;
mod afterwards;
mod chores;
mod conclusion;
mod conversations;
mod deep_research;
mod documents;
mod erasure;
mod guest_move;
mod history;
mod host;
mod ingest;
mod learn;
pub mod logs;
mod memories;
mod passing;
mod passwords;
mod placement;
mod prompts;
mod recovery;
mod replay;
mod retrieval;
mod run_log;
mod summary;
mod turn;
mod uploads;

use std::sync::Arc;

use anyhow::Result;
use consort_domain::run::Run;
use consort_models::{Meter, Models, Spender};
use consort_protocol::{Config, UserKind};
use consort_search::Library;
use consort_store::{Owner, RunKey, Store};
use consort_tools::WebSearch;
use consort_tools::child::Children;
use tracing::Instrument;

pub use accounts::Newcomer;
pub use admit::Admitted;
pub use deep_research::{ResearchState, ResearchStep};
pub use host::{
    Capacity, Envelope, Handled, Job, Push, Queue, Route, Started, WATCH_INTERVAL, Watched,
    Workflows,
};
pub use ingest::{IngestState, IngestStep};
pub use passing::Passing;
pub use passwords::Pepper;
pub use uploads::Upload;

pub struct Consort {
    pub store: Store,
    pub models: Models,
    pub library: Library,
    pub web: Option<WebSearch>,
    pub queue: Arc<dyn Queue>,
    pub push: Arc<dyn Push>,
    pub workflows: Arc<dyn Workflows>,
    pub capacity: Capacity,
    pub children: Children,
}

impl Consort {
    /// Does what a queue's message asks. `dead` says that it came from a dead-letter queue.
    pub async fn handle(&self, envelope: &Envelope, dead: bool) -> Result<Handled> {
        let Envelope { job, trace_id } = envelope;
        let handled = async {
            let handled = match (job, dead) {
                (Job::Watch { watched, since }, _) => self.watch(watched, *since, trace_id).await,
                (Job::Agent { run, job }, false) => {
                    Box::pin(turn::work(self, run, *job)).await.map(|()| Handled::Done)
                }
                (Job::Agent { run, job }, true) => {
                    self.bury_job(run, *job).await.map(|()| Handled::Done)
                }
                (Job::Chore { key }, false) => self.do_chore(key).await.map(|()| Handled::Done),
                (Job::Chore { key }, true) => self.bury_chore(key).await.map(|()| Handled::Done),
            };
            handled
                .inspect_err(|error| tracing::error!(error = format!("{error:#}"), "a job failed"))
        };
        handled.instrument(logs::span(trace_id)).await
    }

    /// A meter for work that belongs to no conversation.
    pub async fn meter_for(
        &self,
        owner: &Owner,
        kind: UserKind,
        agent: &'static str,
        trace_id: &str,
    ) -> Result<Meter> {
        let spender = Spender {
            owner: owner.clone(),
            kind,
            trace_id: trace_id.to_owned(),
            conversation_id: None,
            agent,
            model: None,
        };
        Ok(Meter::new(self.store.clone(), spender, Arc::new(self.store.config_for(owner).await?)))
    }

    /// `config` must be the owner's own. `model` is the user's choice, where it applies.
    fn meter_for_run(
        &self,
        key: &RunKey,
        run: &Run,
        agent: &'static str,
        model: Option<String>,
        config: Config,
    ) -> Meter {
        let spender = Spender {
            owner: key.chat.owner.clone(),
            kind: run.ask.user_kind,
            trace_id: run.trace_id.clone(),
            conversation_id: Some(key.chat.id.clone()),
            agent,
            model,
        };
        Meter::new(self.store.clone(), spender, Arc::new(config))
    }
}

/// Reads a setting. CloudFormation cannot leave a variable out, so an empty one is unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
