//! Runs the tool calls of a step.

use std::future::{pending, ready};

use consort_domain::error::{Error, Result, ensure};
use consort_models::{Reply, ToolCall};
use futures::{StreamExt, stream};
use tokio::sync::mpsc;

use crate::steps::Steps;
use crate::{AnyTool, Effect, Outcome, ToolOutput, Worker};

/// Keeps a step's events within one transaction.
pub(crate) const CALLS_PER_STEP: usize = 16;
const CALLS_AT_ONCE: usize = 4;
const UNKNOWN_OUTCOME: &str = "The call was begun, but its outcome is unknown. Check whether it took effect before you make it again.";

pub(crate) struct Calls<'a> {
    pub worker: &'a Worker<'a>,
    /// Those on offer.
    pub tools: &'a [&'a dyn AnyTool],
}

impl Calls<'_> {
    /// An agent that can only hand over has nothing to resume, and stores no steps.
    pub fn are_stored(&self) -> bool {
        self.tools.iter().any(|tool| tool.effect() != Effect::HandsOver)
    }

    pub fn is_handover(&self, reply: &Reply) -> bool {
        !self.are_stored() || reply.tool_calls().any(|call| self.effect(call) == Effect::HandsOver)
    }

    /// What the job ends in, or why the model must try again.
    pub async fn hand_over(&self, reply: &Reply) -> Result<Result<Outcome, String>> {
        let [call] = reply.tool_calls().collect::<Vec<_>>()[..] else {
            return Ok(Err("Nothing was run. To hand the work over, make exactly one call, which holds all of it.".to_owned()));
        };
        let output = self.call(call, 0).await?;
        Ok(match output.handover {
            Some(Outcome::Delegated(plan)) => {
                Ok(Outcome::Delegated(plan.or_because(&reply.text())))
            }
            Some(outcome) => Ok(outcome),
            None => Err(output.text),
        })
    }

    /// Runs the last step's calls that have no result yet, together but as if in order.
    ///
    /// A call has no effect until its changes are stored. So all start from the same files, and those
    /// after one that changed any are thrown away and run again.
    pub async fn finish_step(&self, steps: &mut Steps<'_>) -> Result<()> {
        loop {
            let mut waiting = steps.waiting();
            let Some((number, first)) = waiting.first() else { return Ok(()) };
            if steps.is_act_begun() {
                steps.add_result(ToolOutput::error(UNKNOWN_OUTCOME)).await?;
                continue;
            }
            let is_act = |call: &ToolCall| self.effect(call) == Effect::ActsOutside;
            if is_act(first) && *number < CALLS_PER_STEP {
                steps.begin_act().await?;
                waiting.truncate(1);
            } else if let Some(act) = waiting.iter().skip(1).position(|(_, call)| is_act(call)) {
                waiting.truncate(act + 1);
            }
            let calls = stream::iter(waiting)
                .map(|(number, call)| async move { self.call(&call, number).await });
            // The calls are still polled while a result is stored, as one may be holding the run's log.
            let (sender, mut outputs) = mpsc::unbounded_channel();
            let run = async move {
                calls
                    .buffered(CALLS_AT_ONCE)
                    .for_each(move |output| {
                        let _ = sender.send(output);
                        ready(())
                    })
                    .await;
                pending().await
            };
            let store = async {
                while let Some(output) = outputs.recv().await.transpose()? {
                    let changes_files = !output.files.is_empty();
                    steps.add_result(output).await?;
                    if changes_files {
                        break;
                    }
                }
                Ok::<_, Error>(())
            };
            tokio::select! {
            biased;
            stored = store => stored?,
            () = run => {}
            }
        }
    }

    /// `number` is the call's place in its step.
    async fn call(&self, call: &ToolCall, number: usize) -> Result<ToolOutput> {
        if number >= CALLS_PER_STEP {
            return Ok(ToolOutput::error(format!(
                "This was not run, because a step takes at most {CALLS_PER_STEP} calls. Make it again in your next step."
            )));
        }
        let Some(tool) = self.tool(call) else {
            return Ok(ToolOutput::error(format!("There is no tool {}.", call.name)));
        };
        let output = tool.call_with(self.worker, &call.arguments).await?;
        ensure!(
            output.files.is_empty() || tool.effect() != Effect::Reads,
            "{} changed files, but declares that it only reads",
            call.name
        );
        Ok(output)
    }

    fn tool(&self, call: &ToolCall) -> Option<&dyn AnyTool> {
        self.tools.iter().copied().find(|tool| tool.name() == call.name)
    }

    fn effect(&self, call: &ToolCall) -> Effect {
        self.tool(call).map_or(Effect::Reads, AnyTool::effect)
    }
}
