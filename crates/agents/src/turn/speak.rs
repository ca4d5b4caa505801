//! Streams a model's reply into the run's log.

use std::time::Duration;

use anyhow::Result;
use consort_domain::citations::CitationFilter;
use consort_domain::frame;
use consort_models::{Progress, Reply, Request};
use consort_protocol::{Event, Source, TaskStatus};
use tokio::sync::{Notify, mpsc};

use super::Worker;

/// The first token goes out at once, and later ones this often: each is a write and a post.
const FLUSH: Duration = Duration::from_millis(100);

pub(super) struct Speech<'a> {
    /// The passages that may be cited.
    pub shown: &'a [Source],
    /// Whether the text is the answer, and so goes to the user as it comes.
    pub aloud: bool,
    /// Whether a tool call will be acted on, and the text before it therefore dropped.
    pub calls_tools: bool,
    /// Text that the reply carries on from.
    pub lead: &'a str,
}

impl Worker<'_> {
    /// The reply, and its text after `lead` and the citation filter: exactly what the user was sent.
    pub(super) async fn speak(
        &self,
        request: &Request,
        speech: Speech<'_>,
    ) -> Result<(Reply, String)> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let finished = Notify::new();
        let generate = async {
            let sender = sender;
            let job = &self.run.jobs[self.claim.job];
            let send = |event: Event| drop(sender.send(event));
            let mut start = CitationFilter::new(speech.shown);
            start.apply(speech.lead);
            let (mut filter, mut text) = (start.clone(), String::new());
            let say = |text: &mut String, more: String| {
                text.push_str(&more);
                if speech.aloud && !more.is_empty() {
                    send(Event::Token { text: more });
                }
            };
            say(&mut text, speech.lead.to_owned());
            let (mut retrying, mut calling) = (false, false);
            let mut progress = |progress: Progress| match progress {
                Progress::Text(_) if calling => {}
                Progress::Text(piece) => say(&mut text, filter.push(piece)),
                // What led up to a call is not the answer, and is taken back without waiting for the call's end.
                Progress::Calling if speech.calls_tools => {
                    (calling, filter) = (true, start.clone());
                    if !std::mem::take(&mut text).is_empty() && speech.aloud {
                        send(Event::Reset);
                    }
                }
                Progress::Calling => {}
                Progress::Failed(problem) => {
                    retrying = true;
                    send(job.event(TaskStatus::Retrying, Some(problem.message.clone())));
                }
                Progress::Again { fallback } => {
                    (calling, filter) = (false, start.clone());
                    if text != speech.lead {
                        text.clear();
                        speech.aloud.then(|| send(Event::Reset));
                        say(&mut text, speech.lead.to_owned());
                    }
                    if let Some(model) = fallback {
                        send(Event::Notice { message: format!("Falling back to {model}.") });
                    }
                    if retrying {
                        send(job.event(TaskStatus::Running, None));
                    }
                }
            };
            let reply =
                Box::pin(self.app.models.generate(self.meter, request, &mut progress)).await;
            say(&mut text, filter.finish());
            finished.notify_one();
            // A failed reply's text is still logged, for a run that ends on it.
            anyhow::Ok(reply.map(|reply| (reply, text)))
        };
        let (spoken, ()) = tokio::try_join!(biased; generate, self.flush(receiver, &finished))?;
        spoken
    }

    async fn flush(
        &self,
        mut receiver: mpsc::UnboundedReceiver<Event>,
        finished: &Notify,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        while receiver.recv_many(&mut waiting, usize::MAX).await > 0 {
            let pause = tokio::time::sleep(FLUSH);
            let (mut events, mut text) = (Vec::new(), String::new());
            for event in waiting.drain(..) {
                match event {
                    Event::Token { text: more } => text.push_str(&more),
                    other => {
                        events.extend(frame::tokens(&std::mem::take(&mut text)).chain([other]))
                    }
                }
            }
            for event in events.into_iter().chain(frame::tokens(&text)).collect::<Vec<_>>() {
                self.log.append(self.claim, event).await?;
            }
            if !text.is_empty() && !receiver.is_closed() {
                tokio::select! {
                    biased;
                    () = finished.notified() => {}
                    () = pause => {}
                }
            }
        }
        Ok(())
    }
}
