//! Writes a run as a completion, whole or in chunks.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response, sse};
use consort_domain::error::{Context, Error, Result};
use consort_domain::relay::Relay;
use consort_protocol::openai::{Choice, Completion, CompletionUsage, PromptRole, Said};
use consort_protocol::{Event, MessageStatus, Source, Usage};
use futures::future::{self, BoxFuture};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::Reply;
use crate::explain;
use crate::export::{notice_list, source_list};
use crate::follow::{Events, HEARTBEAT, server_sent};

/// The longest that an agent's first words are held, to see whether a tool call follows them.
const HOLD: Duration = Duration::from_millis(400);

pub(super) struct Writer {
    id: String,
    created: u64,
    model: String,
    events: Events,
    relay: Relay,
    held_since: Option<Instant>,
}

enum Step {
    Text(String),
    End(Ending),
}

struct Ending {
    cut: bool,
    sources: Vec<Source>,
    notices: Vec<String>,
    usage: Usage,
}

impl Writer {
    pub fn new(
        id: String,
        created: u64,
        model: String,
        events: Events,
        most_tokens: Option<u32>,
    ) -> Self {
        Self { id, created, model, events, relay: Relay::new(most_tokens), held_since: None }
    }

    /// A failure that comes soon gets its own status. After that, spaces keep the connection open.
    pub async fn whole(mut self) -> Reply<Response> {
        let mut completion = async move {
            let ending = loop {
                if let Step::End(ending) = self.step().await? {
                    break ending;
                }
            };
            let content = Some([self.relay.text(), &ending.appendix()].concat());
            let choice = Choice {
                message: Some(Said { role: Some(PromptRole::Assistant), content }),
                ..ending.choice()
            };
            Ok::<_, Error>(Completion {
                usage: Some(ending.usage()),
                sources: ending.sources,
                ..self.completion("chat.completion", vec![choice])
            })
        }
        .boxed();
        if let Ok(completion) = timeout(4 * HEARTBEAT, &mut completion).await {
            return Ok(Json(completion?).into_response());
        }
        let body =
            stream::unfold(Some(completion), async |waiting: Option<BoxFuture<'static, _>>| {
                let mut waiting = waiting?;
                Some(match timeout(HEARTBEAT, &mut waiting).await {
                    Ok(completion) => (json(completion), None),
                    Err(_) => (" ".to_owned(), Some(waiting)),
                })
            });
        Ok((
            [(header::CONTENT_TYPE, "application/json")],
            Body::from_stream(body.map(Ok::<_, Infallible>)),
        )
            .into_response())
    }

    /// The status waits a little for the first text, so that a spent budget is a 429 and not a broken stream.
    pub async fn stream(self, with_usage: bool) -> Reply<Response> {
        let opening =
            self.chunk(Said { role: Some(PromptRole::Assistant), content: Some(String::new()) });
        let chunks = stream::try_unfold(Some(self), move |writer| async move {
            let Some(mut writer) = writer else { return Ok::<_, Error>(None) };
            Ok(Some(match writer.step().await? {
                Step::Text(text) => {
                    (vec![writer.chunk(Said { role: None, content: Some(text) })], Some(writer))
                }
                Step::End(ending) => (writer.last_chunks(ending, with_usage), None),
            }))
        });
        let mut chunks = chunks.map_ok(|chunks| stream::iter(chunks).map(Ok)).try_flatten().boxed();
        let first = timeout(HEARTBEAT, chunks.try_next()).await.unwrap_or(Ok(None))?;
        let chunks =
            stream::iter([opening].into_iter().chain(first).map(Ok)).chain(chunks).map(json);
        Ok(server_sent(
            chunks
                .chain(stream::once(future::ready("[DONE]".to_owned())))
                .map(|data| sse::Event::default().data(data)),
        ))
    }

    /// The text that is left is taken from the relay after the end.
    async fn step(&mut self) -> Result<Step> {
        loop {
            let text = self.relay.take();
            if !text.is_empty() {
                return Ok(Step::Text(text));
            }
            self.held_since =
                self.relay.is_holding().then(|| self.held_since.unwrap_or_else(Instant::now));
            let next = match self.held_since {
                Some(since) => timeout_at(since + HOLD, self.events.try_next()).await,
                None => Ok(self.events.try_next().await),
            };
            let Ok(next) = next else {
                self.relay.release();
                continue;
            };
            let event = next?.context("the run's log ended before the run did")?.event;
            self.relay.on_event(&event);
            if let Event::Final { status, mut sources, notices, usage, .. } = event {
                // The reader may have asked for less than was written.
                let length = self.relay.text().chars().count();
                sources.iter_mut().for_each(|source| source.cited_at.retain(|at| *at < length));
                sources.retain(|source| !source.cited_at.is_empty());
                return Ok(Step::End(Ending {
                    cut: status == MessageStatus::Length || self.relay.is_full(),
                    sources,
                    notices,
                    usage,
                }));
            }
        }
    }

    fn last_chunks(mut self, ending: Ending, with_usage: bool) -> Vec<Completion> {
        let rest = Some(self.relay.take() + &ending.appendix()).filter(|rest| !rest.is_empty());
        let usage = with_usage.then(|| Completion {
            usage: Some(ending.usage()),
            ..self.completion(CHUNK, Vec::new())
        });
        let end = self
            .completion(CHUNK, vec![Choice { delta: Some(Said::default()), ..ending.choice() }]);
        let rest = rest.map(|rest| self.chunk(Said { role: None, content: Some(rest) }));
        rest.into_iter()
            .chain([Completion { sources: ending.sources, ..end }])
            .chain(usage)
            .collect()
    }

    fn chunk(&self, delta: Said) -> Completion {
        self.completion(CHUNK, vec![Choice { delta: Some(delta), ..Choice::default() }])
    }

    fn completion(&self, object: &str, choices: Vec<Choice>) -> Completion {
        let (id, object, model) = (self.id.clone(), object.to_owned(), self.model.clone());
        Completion {
            id,
            object,
            created: self.created,
            model,
            choices,
            usage: None,
            sources: Vec::new(),
        }
    }
}

const CHUNK: &str = "chat.completion.chunk";

impl Ending {
    /// These clients show only the text, so what stands beside an answer follows it.
    fn appendix(&self) -> String {
        notice_list(&self.notices) + &source_list(&self.sources)
    }

    fn choice(&self) -> Choice {
        Choice {
            finish_reason: Some(if self.cut { "length" } else { "stop" }.to_owned()),
            ..Choice::default()
        }
    }

    fn usage(&self) -> CompletionUsage {
        let Usage { input_tokens, output_tokens, .. } = self.usage;
        CompletionUsage {
            prompt_tokens: input_tokens,
            completion_tokens: output_tokens,
            total_tokens: input_tokens + output_tokens,
        }
    }
}

fn json(completion: Result<Completion>) -> String {
    completion
        .map_or_else(
            |error| serde_json::json!(super::error(&explain(&error))),
            |completion| serde_json::json!(completion),
        )
        .to_string()
}
