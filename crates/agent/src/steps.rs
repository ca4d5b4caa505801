//! The record of a job's tool calls. Each entry is stored once, with the events that tell of it, so
//! that another attempt carries on where this one stopped.

use consort_domain::context::log_calls;
use consort_domain::error::Result;
use consort_domain::run::Output;
use consort_domain::text::{clip, head, one_line};
use consort_models::{Block, ToolCall, Turn};
use consort_protocol::{Event, Source, Speaker, ToolResult, ToolUse};
use consort_store::Write;
use serde::{Deserialize, Serialize};

use crate::calls::CALLS_PER_STEP;
use crate::{Evidence, Image, ToolOutput, Worker};

/// What the model is shown of one result's text.
const RESULT_BYTES: usize = 12_000;
/// What later turns are shown of a call's arguments, and of its result, in characters.
const LOGGED_ARGUMENTS: usize = 500;
const LOGGED_RESULT: usize = 160;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    /// A model's reply that has calls. Their results follow in order.
    Calls(Turn),
    /// The next call acts outside, and may have been made.
    ActBegun,
    Result {
        text: String,
        is_error: bool,
        images: Vec<Image>,
        sources: Vec<Source>,
    },
}

pub(crate) struct Steps<'a> {
    worker: &'a Worker<'a>,
    is_stored: bool,
    entries: Vec<Entry>,
    /// All that may be cited: those that the job began with, and those of its results.
    pub sources: Vec<Source>,
}

impl<'a> Steps<'a> {
    pub async fn load(worker: &'a Worker<'a>, is_stored: bool, sources: &[Source]) -> Result<Self> {
        let mut steps = Self { worker, is_stored, entries: Vec::new(), sources: sources.to_vec() };
        if is_stored && worker.claim.attempt > 1 {
            for entry in worker.services.store.steps(&worker.log.key, worker.claim.job).await? {
                steps.push(entry);
            }
            if steps.sources.len() > sources.len() {
                let output = Output { sources: steps.sources.clone(), ..Output::default() };
                worker
                    .log
                    .change(|run, change| {
                        change.output = Some((worker.claim.job, output.clone()));
                        Ok(run.check(worker.claim)?)
                    })
                    .await?;
            }
        }
        Ok(steps)
    }

    pub fn count(&self) -> usize {
        self.entries.iter().filter(|entry| matches!(entry, Entry::Calls(_))).count()
    }

    /// The last step's calls that have no result, each with its place in the step.
    pub fn waiting(&self) -> Vec<(usize, ToolCall)> {
        let mut done = 0;
        for entry in self.entries.iter().rev() {
            match entry {
                Entry::Calls(turn) => {
                    return turn.tool_calls().cloned().enumerate().skip(done).collect();
                }
                Entry::Result { .. } => done += 1,
                Entry::ActBegun => {}
            }
        }
        Vec::new()
    }

    pub fn is_act_begun(&self) -> bool {
        matches!(self.entries.last(), Some(Entry::ActBegun))
    }

    /// For each step, the model's turn and the turn that answers it.
    pub fn turns(&self) -> Vec<[Turn; 2]> {
        let mut steps: Vec<[Turn; 2]> = Vec::new();
        let mut ids = Vec::new().into_iter();
        for entry in &self.entries {
            match (entry, steps.last_mut()) {
                (Entry::Calls(turn), _) => {
                    ids = turn
                        .tool_calls()
                        .map(|call| call.id.clone())
                        .collect::<Vec<_>>()
                        .into_iter();
                    steps.push([turn.clone(), Turn { speaker: Speaker::User, blocks: Vec::new() }]);
                }
                (Entry::Result { text, is_error, images, sources }, Some([_, results])) => {
                    let mut evidence = Evidence::default();
                    evidence.add_passages(sources);
                    let content = if sources.is_empty() {
                        text.clone()
                    } else {
                        format!("{text}\n\n{}", evidence.text())
                    };
                    results.blocks.push(Block::ToolResult {
                        id: ids.next().unwrap_or_default(),
                        content,
                        is_error: *is_error,
                    });
                    results.blocks.extend(images.iter().cloned().map(
                        |Image { media_type, bytes }| Block::Image {
                            media_type,
                            bytes: bytes.into(),
                        },
                    ));
                }
                _ => {}
            }
        }
        steps
    }

    pub async fn begin(&mut self, turn: Turn) -> Result<()> {
        let announce = |(number, call): (usize, &ToolCall)| Event::ToolCall {
            task_id: self.worker.task().id.clone(),
            call_id: self.call_id(self.count() + 1, number),
            tool: ToolUse {
                name: call.name.clone(),
                arguments: serde_json::from_str(&call.arguments).unwrap_or_default(),
            },
        };
        let events = turn.tool_calls().enumerate().take(CALLS_PER_STEP).map(announce).collect();
        self.append(Entry::Calls(turn), events, None, None).await
    }

    /// A step none of whose calls is run.
    pub async fn refuse(&mut self, turn: Turn, why: &str) -> Result<()> {
        let refusal = Entry::Result {
            text: why.to_owned(),
            is_error: true,
            images: Vec::new(),
            sources: Vec::new(),
        };
        let count = turn.tool_calls().count();
        for entry in [Entry::Calls(turn)].into_iter().chain(std::iter::repeat_n(refusal, count)) {
            self.append(entry, Vec::new(), None, None).await?;
        }
        Ok(())
    }

    pub async fn begin_act(&mut self) -> Result<()> {
        self.append(Entry::ActBegun, Vec::new(), None, None).await
    }

    /// The result of the first call that waits, the files that it changed and its event are stored as one.
    pub async fn add_result(&mut self, output: ToolOutput) -> Result<()> {
        let ToolOutput { text, is_error, images, mut sources, files, .. } = output;
        let (worker, text) = (self.worker, cut(text));
        let Some((number, call)) = self.waiting().into_iter().next() else { return Ok(()) };
        if !sources.is_empty() {
            worker
                .log
                .change(|run, _| {
                    run.number(&mut sources);
                    Ok(run.check(worker.claim)?)
                })
                .await?;
        }
        let (mut events, mut line) = (Vec::new(), None);
        if number < CALLS_PER_STEP {
            let made =
                clip(&one_line(&format!("{} {}", call.name, call.arguments)), LOGGED_ARGUMENTS);
            let verb = if is_error { "failed" } else { "gave" };
            line = Some(format!("{made} {verb}: {}", clip(&one_line(&text), LOGGED_RESULT)));
            let (task_id, call_id) = (worker.task().id.clone(), self.call_id(self.count(), number));
            events.push(Event::ToolResult {
                task_id,
                call_id,
                result: ToolResult { content: text.clone(), is_error },
            });
        }
        let write = files.store(&worker.services.store, &worker.log.key.chat).await?;
        self.append(Entry::Result { text, is_error, images, sources }, events, write, line).await
    }

    async fn append(
        &mut self,
        entry: Entry,
        events: Vec<Event>,
        write: Option<Write>,
        log_line: Option<String>,
    ) -> Result<()> {
        let Worker { services, log, claim, .. } = self.worker;
        let (number, known) = (self.entries.len(), self.sources.len());
        self.push(entry);
        if !self.is_stored {
            return Ok(());
        }
        let put =
            services.store.put_step(&log.key, claim.job, number, &self.entries[number]).await?;
        log.change(|run, change| {
            run.check(*claim)?;
            log_calls(&mut run.jobs[claim.job].tool_log, log_line.clone());
            change.effects.events.clone_from(&events);
            change.writes.extend([put.clone()].into_iter().chain(write.clone()));
            // A cancelled answer finds its sources in the job's output.
            if self.sources.len() > known {
                change.output = Some((
                    claim.job,
                    Output { sources: self.sources.clone(), ..Output::default() },
                ));
            }
            Ok(())
        })
        .await
    }

    fn push(&mut self, entry: Entry) {
        if let Entry::Result { sources, .. } = &entry {
            for source in sources {
                if self.sources.iter().all(|known| known.n != source.n) {
                    self.sources.push(source.clone());
                }
            }
        }
        self.entries.push(entry);
    }

    /// Some providers number each step's calls afresh, so their ids do not tell calls apart.
    fn call_id(&self, step: usize, number: usize) -> String {
        format!("{}-{step}-{}", self.worker.task().id, number + 1)
    }
}

/// Keeps both ends, since an error is usually last.
fn cut(content: String) -> String {
    if content.len() <= RESULT_BYTES {
        return content;
    }
    let (start, end) = (
        head(&content, RESULT_BYTES * 2 / 3),
        &content[content.ceil_char_boundary(content.len() - RESULT_BYTES / 3)..],
    );
    format!(
        "{start}\n(The output is cut here: {} bytes are left out.)\n{end}",
        content.len() - start.len() - end.len()
    )
}
