//! Views of what is stored, for a client that has just connected or has missed something.

use std::time::Duration;

use consort_domain::error::Result;
use consort_domain::frame;
use consort_domain::time::MINUTE;
use consort_protocol::{Event, Message, Problem, ServerEvent};
use consort_store::{ChatKey, RunKey, Step};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Runs;

/// More than this seldom fits a frame.
const HISTORY: usize = 60;
/// Bounds a wait for a push that was lost.
const RECHECK: Duration = Duration::from_secs(2);

impl Runs {
    /// `history`, then the live run's events after `after`. A client that was following a run which
    /// has just ended gets the rest of that.
    pub async fn catch_up(
        &self,
        chat: &ChatKey,
        after: u64,
    ) -> Result<BoxStream<'_, Result<ServerEvent>>> {
        let store = &self.store;
        let conversation = store.conversation(chat).await?;
        let mut steps: Vec<Step> =
            store.latest_messages(chat, &conversation).await?.take(HISTORY).try_collect().await?;
        // Files are opened only for messages that have a chance of fitting.
        let mut tokens = 0;
        let fitting = steps.iter().take_while(|step| {
            let room = tokens < frame::FRAME_BYTES as u64 / 3;
            tokens += step.row.tokens;
            room
        });
        steps.truncate(fitting.count());
        let truncated = steps.last().is_some_and(|oldest| oldest.row.parent.is_some());
        let messages: Vec<Message> = stream::iter(steps.into_iter().rev())
            .then(|step| store.message(step))
            .try_collect()
            .await?;
        let history = Event::History { messages, live_run_id: conversation.active_run.clone() };
        let history = stream::iter([Ok(frame::fit(ServerEvent { truncated, ..history.into() }))]);
        let just_ended = after > 0 && store.now() < conversation.updated_at + 60 * MINUTE;
        Ok(match conversation.active_run.or(conversation.last_run.filter(|_| just_ended)) {
            Some(run) => history.chain(store.events(&chat.run(&run), after)).boxed(),
            None => history.boxed(),
        })
    }

    /// The run's next events after `after`, waiting until there are some. None are left once it has ended.
    pub async fn next_events(&self, key: &RunKey, after: u64) -> Result<Vec<ServerEvent>> {
        let mut idle = 0;
        loop {
            let changed = self.push.changed(&key.chat);
            let events: Vec<ServerEvent> =
                self.store.events(key, after).take(200).try_collect().await?;
            if !events.is_empty() {
                return Ok(events);
            }
            if idle % 10 == 0 {
                let run = self.store.run(key).await?.ok_or_else(|| Problem::not_found("run"))?;
                if run.status.is_some() && run.seq <= after {
                    return Ok(events);
                }
            }
            idle += 1;
            let _ = tokio::time::timeout(RECHECK, changed).await;
        }
    }
}
