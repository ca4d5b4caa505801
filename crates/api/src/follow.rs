//! Follows a run for a client over HTTP, in whatever format it is then written.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use consort_app::{Caller, RunKey};
use consort_chat::EphemeralQuestion;
use consort_domain::error::{Error, Result};
use consort_protocol::{Event, Problem, ServerEvent};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::time::timeout;

use crate::{Api, unstoppable};

/// CloudFront gives up on an origin that is silent for a minute.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(10);

pub(crate) type Events = BoxStream<'static, Result<ServerEvent>>;

impl Api {
    /// The run's events after `after`, up to its last, for as long as the caller is signed in.
    pub(crate) fn follow(self: Arc<Self>, caller: Caller, run: RunKey, after: u64) -> Events {
        let batches = stream::try_unfold(Some(after), move |after| {
            let (api, caller, run) = (self.clone(), caller.clone(), run.clone());
            async move {
                let Some(after) = after else { return Ok::<_, Error>(None) };
                let events = loop {
                    // A run may be silent for minutes, and a revoked token must not wait for it.
                    let events = timeout(HEARTBEAT, api.app.runs.next_events(&run, after)).await;
                    api.app.sessions.check(&caller).await?;
                    if let Ok(events) = events {
                        break events?;
                    }
                };
                let next =
                    events.last().filter(|last| !last.event.ends_run()).and_then(|last| last.seq);
                Ok(Some((stream::iter(events).map(Ok), next)))
            }
        });
        batches.try_flatten().boxed()
    }

    /// Asks, and follows the run. `final` comes whole, and `error` as an error. Nobody can come back
    /// for this answer, so dropping the events before their end stops the run.
    pub(crate) async fn ask_ephemeral(
        self: Arc<Self>,
        caller: Caller,
        asked: EphemeralQuestion,
        trace_id: String,
    ) -> Result<(String, Events)> {
        let (api, asker) = (self.clone(), caller.clone());
        let admit = async move {
            let run = api.app.ephemeral.ask(&asker, asked, &trace_id).await?;
            Ok::<_, Error>(Abandoned { api, run, ended: false })
        };
        let mut guard = unstoppable(admit).await?;
        let id = guard.run.id.clone();
        let events = self.follow(caller, guard.run.clone(), 0).and_then(move |event| {
            guard.end_at(&event.event);
            whole(guard.api.clone(), guard.run.clone(), event)
        });
        Ok((id, events.boxed()))
    }
}

async fn whole(api: Arc<Api>, run: RunKey, mut event: ServerEvent) -> Result<ServerEvent> {
    match &mut event.event {
        Event::Error(problem) => return Err(problem.clone().into()),
        Event::Final { content, sources, notices, .. } if event.truncated => {
            let body =
                api.app.records.answer(&run).await?.ok_or_else(|| Problem::not_found("run"))?;
            (*content, *sources, *notices) = (body.content, body.sources, body.notices);
        }
        _ => {}
    }
    Ok(event)
}

struct Abandoned {
    api: Arc<Api>,
    run: RunKey,
    ended: bool,
}

impl Abandoned {
    fn end_at(&mut self, event: &Event) {
        self.ended |= event.ends_run();
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        if !self.ended {
            let (app, chat) = (self.api.app.clone(), self.run.chat.clone());
            tokio::spawn(async move { app.runs.cancel(&chat).await });
        }
    }
}

pub(crate) fn server_sent(events: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    // API Gateway fails a streamed response that has no body.
    let events = stream::iter([sse::Event::default().comment("open")])
        .chain(events)
        .map(Ok::<_, Infallible>);
    (
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT)),
    )
        .into_response()
}
