//! The one way that a run is changed: its state and events are stored, and only then announced.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use consort_domain::citations::CitedText;
use consort_domain::error::{Result, bail};
use consort_domain::frame;
use consort_domain::run::{Claim, Dispatch, Effects, Output, Run, Superseded};
use consort_jobs::{JobRef, Route};
use consort_models::metrics::Metric;
use consort_protocol::{Agent, Event, MessageStatus, ServerEvent};
use consort_store::{BackgroundKey, RunKey, Write, Written};
use futures::TryStreamExt;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::Runs;

/// Each lost race means that another writer made progress, so this is reached only by a defect.
const RACES: usize = 200;

pub struct RunLog<'a> {
    runs: &'a Runs,
    pub key: RunKey,
    head: Mutex<KnownState>,
    /// Pushing runs beside the work, in order, so that a slow socket holds up no model.
    outbox: mpsc::UnboundedSender<ServerEvent>,
    pushing: JoinHandle<bool>,
    /// When this writer logged its first token that no reset has voided, or zero.
    first_token: AtomicU64,
}

/// What this writer last knew. A stale head makes a write fail, never go wrong.
struct KnownState {
    run: Run,
    seq: u64,
}

/// What a change stores beside the run's new state.
#[derive(Default)]
pub struct Change {
    pub effects: Effects,
    pub output: Option<(usize, Output)>,
    pub writes: Vec<Write>,
    /// The answer, where the worker that ends the run has it to hand.
    pub draft: Option<Draft>,
}

#[derive(Clone, Default)]
pub struct Draft {
    pub text: CitedText,
    pub outputs: Vec<Output>,
}

impl<'a> RunLog<'a> {
    pub fn new(runs: &'a Runs, key: RunKey, run: Run) -> Self {
        let (outbox, mut waiting) = mpsc::unbounded_channel::<ServerEvent>();
        let (push, chat) = (runs.push.clone(), key.chat.clone());
        let pushing = async move {
            let (mut events, mut announced_end) = (Vec::new(), false);
            while waiting.recv_many(&mut events, 64).await > 0 {
                match push.publish(&chat, &events).await {
                    Ok(()) => announced_end |= events.iter().any(|event| event.event.ends_run()),
                    Err(error) => {
                        tracing::warn!(error = format!("{error:#}"), "events were not pushed")
                    }
                }
                events.clear();
            }
            announced_end
        };
        let pushing = tokio::spawn(pushing.in_current_span());
        Self {
            runs,
            key,
            head: Mutex::new(KnownState { seq: run.seq, run }),
            outbox,
            pushing,
            first_token: AtomicU64::new(0),
        }
    }

    /// Waits for the pushes, since Lambda freezes a function as soon as it returns.
    ///
    /// The job that follows a run is sent only once its end has been pushed, so the watchdog can
    /// tell from an unclaimed one that the sockets may not have heard.
    pub async fn close(self) {
        drop(self.outbox);
        if self.pushing.await.unwrap_or(false) {
            let job = JobRef::Background { key: BackgroundKey::after(&self.key) };
            self.runs
                .jobs
                .send(
                    Route::Background { dead: false },
                    job,
                    &self.head.into_inner().run.trace_id,
                    0,
                )
                .await;
        }
    }

    pub async fn run(&self) -> Run {
        self.head.lock().await.run.clone()
    }

    /// Reads what others have changed. It waits for any write of this writer's that is under way.
    pub async fn refresh(&self) -> Result<Run> {
        let run = self.runs.store.run(&self.key).await?.ok_or(Superseded)?;
        let mut head = self.head.lock().await;
        if run.version > head.run.version {
            *head = KnownState { seq: head.seq.max(run.seq), run };
        }
        Ok(head.run.clone())
    }

    /// Applies `change` to the latest state, and finishes the run if that ends it.
    pub async fn change<T>(
        &self,
        mut change: impl FnMut(&mut Run, &mut Change) -> Result<T> + Send,
    ) -> Result<T> {
        let mut head = self.head.lock().await;
        for _ in 0..RACES {
            let (mut run, mut made) = (head.run.clone(), Change::default());
            let value = change(&mut run, &mut made)?;
            if self.commit(&mut head, run, made).await? == Written::Yes {
                self.settle(&mut head).await?;
                return Ok(value);
            }
            self.reload(&mut head).await?;
        }
        bail!("the run kept changing")
    }

    /// One try at storing a new run, together with the writes that admit it.
    pub async fn create(&self, run: Run, change: Change) -> Result<Written> {
        self.commit(&mut *self.head.lock().await, run, change).await
    }

    /// Logs an event that changes no state, while `claim` holds. This is one plain write.
    pub async fn append(&self, claim: Claim, event: Event) -> Result<()> {
        let mut head = self.head.lock().await;
        for _ in 0..RACES {
            head.run.check(claim)?;
            let event = self.numbered(event.clone(), head.seq + 1);
            if self.runs.store.commit(vec![self.key.put_event(&event)?]).await? == Written::Yes {
                head.seq += 1;
                match (&event.event, self.first_token.load(Relaxed)) {
                    (Event::Token { .. }, 0) => {
                        self.first_token.store(self.runs.store.now(), Relaxed)
                    }
                    (Event::Reset, _) => self.first_token.store(0, Relaxed),
                    _ => {}
                }
                let _ = self.outbox.send(event);
                return Ok(());
            }
            self.reload(&mut head).await?;
        }
        bail!("the run kept changing")
    }

    /// Pushes a stored event again.
    pub fn repeat(&self, event: ServerEvent) {
        let _ = self.outbox.send(event);
    }

    fn numbered(&self, event: Event, seq: u64) -> ServerEvent {
        let at = Some(self.runs.store.now());
        frame::fit(ServerEvent {
            run_id: Some(self.key.id.clone()),
            seq: Some(seq),
            at,
            ..event.into()
        })
    }

    /// The log is read before the state, so the state is never older than the last event seen.
    async fn reload(&self, head: &mut KnownState) -> Result<()> {
        let last =
            self.runs.store.last_event(&self.key).await?.and_then(|event| event.seq).unwrap_or(0);
        let run = self.runs.store.run(&self.key).await?.ok_or(Superseded)?;
        *head = KnownState { seq: last.max(run.seq), run };
        Ok(())
    }

    async fn commit(&self, head: &mut KnownState, mut run: Run, change: Change) -> Result<Written> {
        let Change { mut effects, output, mut writes, draft } = change;
        let store = &self.runs.store;
        if let Some(draft) = draft.filter(|_| run.ending.is_some() && run.status.is_none()) {
            writes.extend(
                crate::conclusion::conclude(self.runs, &self.key, &mut run, draft, &mut effects)
                    .await?,
            );
        }
        if let Some((job, output)) = &output {
            writes.push(store.put_output(&self.key, *job, output).await?);
        }
        if run != head.run || !effects.events.is_empty() || !writes.is_empty() {
            let events: Vec<_> = effects
                .events
                .into_iter()
                .zip(head.seq + 1..)
                .map(|(event, seq)| self.numbered(event, seq))
                .collect();
            run.seq = head.seq + events.len() as u64;
            run.version += 1;
            writes.push(self.key.put_state(&run)?);
            for event in &events {
                writes.push(self.key.put_event(event)?);
            }
            if store.commit(writes).await? == Written::Refused {
                return Ok(Written::Refused);
            }
            if let Some(status) = run.status {
                self.report_end(&run, status);
            }
            *head = KnownState { seq: run.seq, run };
            events.into_iter().for_each(|event| self.repeat(event));
        }
        let sends = effects.sends.iter().map(|send| self.dispatch(*send, &head.run));
        futures::future::join_all(sends).await;
        Ok(Written::Yes)
    }

    fn report_end(&self, run: &Run, status: MessageStatus) {
        let outcome = format!("{status:?}").to_lowercase();
        let duration_ms = self.runs.store.now().saturating_sub(run.created_at);
        tracing::info!(run_id = run.id, status = outcome, duration_ms, "run ended");
        Metric::Run { outcome: &outcome }.emit();
        if let Some(took) = self.first_token.load(Relaxed).checked_sub(run.created_at) {
            Metric::FirstToken(took).emit();
        }
    }

    async fn dispatch(&self, Dispatch { job, agent, delay, dead }: Dispatch, run: &Run) {
        let agent = match agent {
            Agent::DEEP_RESEARCH if !dead => {
                return self.runs.start_research(&self.key, &run.trace_id, run.version).await;
            }
            // It has no queue of its own.
            Agent::DEEP_RESEARCH => Agent::RESEARCH,
            agent => agent,
        };
        self.runs
            .jobs
            .send(
                Route::Agent { agent, dead },
                JobRef::Agent { run: self.key.clone(), job },
                &run.trace_id,
                delay,
            )
            .await;
    }

    /// Finishes a run that is ending, from what its log holds.
    async fn settle(&self, head: &mut KnownState) -> Result<()> {
        let (mut text, mut read) = (CitedText::default(), 0);
        for _ in 0..RACES {
            if head.run.ending.is_none() || head.run.status.is_some() {
                return Ok(());
            }
            let outputs = self
                .runs
                .store
                .outputs(&self.key)
                .await?
                .into_iter()
                .map(|(_, output)| output)
                .collect();
            let mut events = self.runs.store.events(&self.key, read);
            while let Some(event) = events.try_next().await? {
                frame::apply(&mut text, &event.event);
                read = event.seq.unwrap_or(read);
            }
            head.seq = read;
            let change =
                Change { draft: Some(Draft { text: text.clone(), outputs }), ..Change::default() };
            if self.commit(head, head.run.clone(), change).await? == Written::Refused {
                self.reload(head).await?;
            }
        }
        bail!("the run kept changing")
    }
}
