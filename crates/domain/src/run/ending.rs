//! How a run's text and results become its one stored answer.

use consort_protocol::{Agent, Event, MessageStatus, Problem, Source};
use serde::{Deserialize, Serialize};

use super::{DeepStep, Effects, Job, JobState, Run};
use crate::citations::cited;
use crate::frame::tokens;
use crate::quote::excerpts;
use crate::text::{clip, escape_markdown, one_line};

/// The most of a specialist's own text that stands in for a missing answer.
const SALVAGE_CHARACTERS: usize = 8_000;
const GAPS_HEADING: &str = "\n\n**This answer is incomplete.**\n\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Ending {
    Answered { cut: bool },
    Cancelled,
    Failed { problem: Problem },
    TimedOut { problem: Problem },
}

/// What a job hands to those after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// What the agent wrote. Where this is empty, its passages are handed on instead.
    pub text: String,
    pub sources: Vec<Source>,
    /// Why it has less than was asked for.
    pub gap: Option<String>,
    /// How far an unfinished job has come, for its next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub content: String,
    pub sources: Vec<Source>,
    pub status: MessageStatus,
    pub error: Option<Problem>,
    pub report_url: Option<String>,
}

impl Run {
    /// Ends a run that has an [`Ending`], from the text streamed so far and the jobs' outputs.
    pub fn conclude(
        &mut self,
        streamed: &str,
        outputs: &[Output],
        effects: &mut Effects,
    ) -> Option<Answer> {
        let ending = self.ending.clone().filter(|_| self.status.is_none())?;
        for job in self.jobs.iter_mut().filter(|job| !job.state.is_settled()) {
            self.lost_worker |= job.state == JobState::Running;
            if let Ending::TimedOut { problem } = &ending {
                job.error = Some(problem.clone());
                job.enter(JobState::TimedOut, effects);
            } else {
                job.enter(JobState::Cancelled, effects);
            }
        }
        let (added, status, error) = match ending {
            Ending::Cancelled => (String::new(), MessageStatus::Cancelled, None),
            Ending::Answered { cut: true } => (String::new(), MessageStatus::Length, None),
            Ending::Answered { cut: false } => match self.gaps(streamed) {
                gaps if gaps.is_empty() => (gaps, MessageStatus::Complete, None),
                gaps => (gaps, MessageStatus::Partial, None),
            },
            Ending::Failed { problem } | Ending::TimedOut { problem } => {
                let salvage =
                    if streamed.trim().is_empty() { salvage(outputs) } else { String::new() };
                if streamed.trim().is_empty() && salvage.is_empty() {
                    (salvage, MessageStatus::Failed, Some(problem))
                } else {
                    let gaps = self.gaps(&format!("{streamed}{salvage}"));
                    (salvage + &gaps, MessageStatus::Partial, Some(problem))
                }
            }
        };
        effects.events.extend(tokens(&added));
        let content = format!("{streamed}{added}");
        let shown: Vec<Source> = outputs.iter().flat_map(|output| output.sources.clone()).collect();
        let sources = cited(&content, &shown);
        let report_url =
            (self.is_deep() && !content.is_empty()).then(|| format!("/api/reports/{}", self.id));
        if self.is_deep() && status == MessageStatus::Complete {
            effects.events.push(Event::ResearchProgress {
                step: "done".to_owned(),
                message: "The report is ready".to_owned(),
                percent: 100,
            });
        }
        effects.events.push(match (&error, status) {
            (Some(problem), MessageStatus::Failed) => Event::Error(problem.clone()),
            _ => Event::Final {
                message_id: self.ask.answer_id.clone(),
                content: content.clone(),
                status,
                sources: sources.clone(),
                usage: self.usage,
                report_url: report_url.clone(),
            },
        });
        self.status = Some(status);
        Some(Answer { content, sources, status, error, report_url })
    }

    /// The note that ends a partial answer. Consort writes it, so no model can leave it out.
    fn gaps(&self, text: &str) -> String {
        let lost = |job: &&Job| matches!(job.state, JobState::Failed | JobState::TimedOut);
        let lines: Vec<String> = self.jobs.iter().filter(lost).map(gap).collect();
        if lines.is_empty() {
            return String::new();
        }
        let fences = text.lines().filter(|line| line.trim_start().starts_with("```")).count();
        let close = if fences % 2 == 1 { "\n```" } else { "" };
        format!("{close}{GAPS_HEADING}{}", lines.join("\n"))
    }
}

/// A partial answer as far as the model wrote it, which is where a continuation starts.
pub fn without_gaps(answer: &str) -> &str {
    answer.rsplit_once(GAPS_HEADING).map_or(answer, |(written, _)| written)
}

fn gap(job: &Job) -> String {
    let what = match job.task.agent {
        Agent::Orchestrator | Agent::Summarizer => "Writing the answer".to_owned(),
        Agent::DeepResearch if job.step == Some(DeepStep::Search) => {
            format!("The search for “{}”", clip(&job.task.input, 120))
        }
        Agent::DeepResearch => {
            format!("The research's {} step", job.step.map_or("", DeepStep::name))
        }
        agent => format!("The {} step, “{}”,", agent.name(), clip(&job.task.input, 120)),
    };
    let why =
        job.error.iter().flat_map(|error| [Some(&error.message), error.fix.as_ref()]).flatten();
    let why = why.map(String::as_str).collect::<Vec<_>>().join(" ");
    format!("- {}", escape_markdown(&one_line(&format!("{what} did not finish. {why}"))))
}

/// What the specialists had, for when no model is left to write it up.
fn salvage(outputs: &[Output]) -> String {
    let part = |output: &Output| match output.text.is_empty() {
        true => excerpts(&output.sources[..output.sources.len().min(2)], ""),
        false => clip(&output.text, SALVAGE_CHARACTERS),
    };
    outputs.iter().map(part).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
