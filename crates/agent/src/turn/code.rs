//! The code agent: a loop of model calls and tool calls, saved at every step.

use anyhow::Result;
use consort_domain::run::Output;
use consort_domain::text::head;
use consort_models::{Block, OFFLINE_NOTICE, Offline, Stop, ToolCall, Turn};
use consort_protocol::{Event, ModelRole, Problem, Source, Speaker, ToolResult, ToolUse};
use consort_store::Write;
use futures::{StreamExt, stream};

use super::continuation::Continuation;
use super::stream::StreamOptions;
use super::tools::{self, Action};
use super::workspace::{Changes, Workspace};
use super::{Outcome, Worker};
use crate::prompts;

/// What the model is shown of one result.
const RESULT_BYTES: usize = 12_000;
/// Keeps a step's events within one transaction.
const CALLS_PER_STEP: usize = 16;
const CALLS_AT_ONCE: usize = 4;

impl Worker<'_> {
    pub(super) async fn code(&self) -> Result<Outcome> {
        let (evidence, continuation) = if self.run.ask.continues {
            let Continuation { prefix, evidence, prompt } = self.begin_continuation().await?;
            (evidence, Some((prefix, prompt)))
        } else {
            (self.upstream(), None)
        };
        let mut request = self
            .request(
                ModelRole::Code,
                prompts::CODE,
                &evidence,
                Offline::Say(OFFLINE_NOTICE.to_owned()),
            )
            .await?;
        request.tools = tools::declarations();
        request.turns.extend(continuation.as_ref().map(|(_, prompt)| Turn::user(*prompt)));
        // The turns since the question. An earlier attempt at this job may have left some.
        let saved = self.saved_output().and_then(|output| output.progress.clone());
        let mut steps: Vec<Turn> =
            saved.map(serde_json::from_value).transpose()?.unwrap_or_default();
        let (asked, limit, mut workspace) =
            (request.turns.len(), self.meter.config.limits.max_tool_steps, Workspace::new(self));
        // No other job of a continuation holds its passages, and the next one will need them.
        let inherited = if self.run.ask.continues { &evidence.shown[..] } else { &[] };
        loop {
            self.run_calls(&mut steps, &mut workspace, inherited).await?;
            let out_of_steps = steps.len() / 2 >= limit as usize;
            request.turns.splice(asked.., steps.iter().cloned());
            if let Some(results) = request.turns.last_mut().filter(|_| !steps.is_empty()) {
                results.blocks.push(if out_of_steps {
                    Block::Text(prompts::OUT_OF_STEPS.to_owned())
                } else {
                    Block::CachePoint
                });
            }
            let (reply, output) = self
                .stream_reply(
                    &request,
                    StreamOptions {
                        shown: &evidence.shown,
                        visible: self.answers(),
                        calls_tools: !out_of_steps,
                        prefix: continuation.as_ref().map(|(prefix, _)| prefix),
                    },
                )
                .await?;
            if out_of_steps || reply.tool_calls().next().is_none() {
                let stopped = Problem::run_failed(format!("It used all {limit} of its steps."))
                    .fix("Ask it to go on: its files are kept.");
                return Ok(if out_of_steps {
                    Outcome::Short { output, why: stopped }
                } else {
                    Outcome::Written { output, cut: reply.stop == Stop::Length }
                });
            }
            let (mut turn, mut calls) = (reply.turn(), 0);
            turn.blocks.retain(|block| {
                calls += usize::from(matches!(block, Block::ToolCall(_)));
                calls <= CALLS_PER_STEP
            });
            let step = steps.len();
            let announced = calls_of(&turn).into_iter().enumerate().map(|(at, call)| {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                Event::ToolCall {
                    task_id: self.task().id.clone(),
                    call_id: self.call_id(step, at),
                    tool: ToolUse { name: call.name, arguments },
                }
            });
            let events = announced.collect();
            steps.extend([turn, Turn { speaker: Speaker::User, blocks: Vec::new() }]);
            self.save(&steps, inherited, events, None).await?;
        }
    }

    /// Runs the last step's calls that have no result yet, together but as if in order.
    ///
    /// A call has no effect until its changes are stored. So all start from the same files, and those
    /// after one that changed any are thrown away and run again.
    async fn run_calls(
        &self,
        steps: &mut [Turn],
        workspace: &mut Workspace<'_>,
        inherited: &[Source],
    ) -> Result<()> {
        let Some(step) = steps.len().checked_sub(2) else { return Ok(()) };
        let calls = calls_of(&steps[step]);
        while steps[step + 1].blocks.len() < calls.len() {
            let waiting = &calls[steps[step + 1].blocks.len()..];
            let actions: Vec<_> = waiting.iter().map(tools::action).collect();
            workspace.prepare().await?;
            let workspace = &*workspace;
            let mut results = stream::iter(actions)
                .map(|action| self.perform_action(action, workspace))
                .buffered(CALLS_AT_ONCE);
            while let Some(result) = results.next().await {
                let (ToolResult { content, is_error }, changes) = result?;
                let (at, content) = (steps[step + 1].blocks.len(), cut(content));
                let write = workspace.store(changes).await?;
                let changed = write.is_some();
                steps[step + 1].blocks.push(Block::ToolResult {
                    id: calls[at].id.clone(),
                    content: content.clone(),
                    is_error,
                });
                let result = ToolResult { content, is_error };
                self.save(
                    steps,
                    inherited,
                    vec![Event::ToolResult {
                        task_id: self.task().id.clone(),
                        call_id: self.call_id(step, at),
                        result,
                    }],
                    write,
                )
                .await?;
                if changed {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn perform_action(
        &self,
        action: Result<Action, String>,
        workspace: &Workspace<'_>,
    ) -> Result<(ToolResult, Changes)> {
        let said = |content: &str, is_error| {
            Ok((ToolResult { content: content.to_owned(), is_error }, Changes::default()))
        };
        match action {
            Ok(Action::Run { script, arguments, input }) => {
                workspace.run(script, arguments, input).await
            }
            Ok(Action::Reply(reply)) => said(reply, false),
            Err(fault) => said(&fault, true),
        }
    }

    /// A result, the files that it changed and the event that tells of it are stored as one.
    async fn save(
        &self,
        steps: &[Turn],
        inherited: &[Source],
        events: Vec<Event>,
        write: Option<Write>,
    ) -> Result<()> {
        let output = Output {
            sources: inherited.to_vec(),
            progress: Some(serde_json::to_value(steps)?),
            ..Output::default()
        };
        self.log
            .change(|run, change| {
                change.output = Some((self.claim.job, output.clone()));
                change.effects.events.clone_from(&events);
                change.writes.extend(write.clone());
                Ok(run.check(self.claim)?)
            })
            .await
    }

    /// Some providers number each step's calls afresh, so their ids do not tell calls apart.
    fn call_id(&self, step: usize, at: usize) -> String {
        format!("{}-{}-{}", self.task().id, step / 2 + 1, at + 1)
    }
}

fn calls_of(turn: &Turn) -> Vec<ToolCall> {
    turn.blocks
        .iter()
        .filter_map(
            |block| if let Block::ToolCall(call) = block { Some(call.clone()) } else { None },
        )
        .collect()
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
