//! What is stored of runs, for those who ask afterwards.

use std::future::ready;

use consort_domain::error::Result;
use consort_domain::run::{JobState, Run};
use consort_protocol::{Agent, Event, Problem, RunTrace, ServerEvent, Task, TaskList};
use consort_store::{Body, ChatKey, Owner, Paging, RunKey, Store};
use futures::TryStreamExt;
use futures::stream::BoxStream;

/// Runs in one page of tasks, whose inputs can be long.
const RUNS_PER_PAGE: usize = 25;

#[derive(Clone)]
pub struct RunRecords {
    pub store: Store,
}

impl RunRecords {
    pub fn events(&self, run: &RunKey, after: u64) -> BoxStream<'_, Result<ServerEvent>> {
        self.store.events(run, after)
    }

    /// The run `id`, or else the conversation's latest.
    pub async fn find(&self, chat: &ChatKey, id: Option<String>) -> Result<RunKey> {
        let id = id.or(self.store.conversation(chat).await?.last_run).unwrap_or_default();
        let run = RunKey::parse(&chat.owner, &id)?;
        if run.chat != *chat || self.store.run(&run).await?.is_none() {
            return Err(Problem::not_found("run").into());
        }
        Ok(run)
    }

    pub async fn trace(&self, owner: &Owner, id: String) -> Result<RunTrace> {
        let (store, key) = (&self.store, RunKey::parse(owner, &id)?);
        let steps = store
            .events(&key, 0)
            .try_filter(|event| ready(!matches!(event.event, Event::Token { .. })));
        let (_, run, events) =
            tokio::try_join!(store.conversation(&key.chat), store.run(&key), steps.try_collect())?;
        let run = run.filter(|run| run.id == id).ok_or_else(|| Problem::not_found("run"))?;
        let Run { trace_id, status, usage, created_at, .. } = run;
        Ok(RunTrace {
            id,
            conversation_id: key.chat.id,
            trace_id,
            status,
            usage,
            created_at,
            events,
        })
    }

    pub async fn tasks(&self, chat: &ChatKey, mut paging: Paging) -> Result<TaskList> {
        paging.limit = paging.limit.min(RUNS_PER_PAGE);
        let (_, page) =
            tokio::try_join!(self.store.conversation(chat), self.store.runs(chat, &paging))?;
        let mut tasks = Vec::new();
        for run in page.items {
            for job in run.jobs.into_iter().filter(|job| job.task.agent != Agent::ORCHESTRATOR) {
                let error = job.error.filter(|_| job.state != JobState::Completed);
                tasks.push(Task {
                    run_id: run.id.clone(),
                    subtask: job.task,
                    status: job.state.status(),
                    attempt: job.attempt,
                    error: error.map(|problem| problem.message),
                });
            }
        }
        Ok(TaskList { tasks, next_cursor: page.next_cursor })
    }

    /// The whole answer of a run that has ended.
    pub async fn answer(&self, key: &RunKey) -> Result<Option<Body>> {
        let store = &self.store;
        let (conversation, run) = tokio::try_join!(store.conversation(&key.chat), store.run(key))?;
        let Some(run) = run.filter(|run| run.status.is_some()) else { return Ok(None) };
        let row = store.live_message_row(&key.chat, &conversation, &run.ask.answer_id).await?;
        store.body(&row).await.map(Some)
    }
}
