//! What an agent is shown of the work before it. Passages are passed on as they are, not retold.

use consort_domain::run::{JobState, Output, Run};
use consort_domain::text::tagged;
use consort_protocol::Source;

#[derive(Default)]
pub(super) struct Evidence {
    parts: Vec<String>,
    /// Every passage that the agent may cite.
    pub shown: Vec<Source>,
}

impl Evidence {
    /// The outputs of the jobs that `job` depends on, and word of those that failed.
    pub fn upstream(run: &Run, job: usize, outputs: &[(usize, Output)]) -> Self {
        let mut evidence = Self::default();
        for index in run.upstream(job) {
            let earlier = &run.jobs[index];
            let output = outputs.iter().find(|(of, _)| *of == index).map(|(_, output)| output);
            if let Some(output) = output {
                evidence.add(&earlier.task.input, output);
            }
            if earlier.state != JobState::Completed {
                evidence.parts.push(tagged(
                    "gap",
                    &[("task", &earlier.task.input)],
                    "This work failed.",
                ));
            }
        }
        evidence
    }

    pub fn add(&mut self, task: &str, output: &Output) {
        if output.text.is_empty() {
            self.add_passages(&output.sources);
        } else {
            self.parts.push(tagged(
                "findings",
                &[("task", task)],
                &output.cited_text().with_markers(),
            ));
            self.shown.extend(output.sources.iter().cloned());
        }
        self.parts.extend(output.gap.iter().map(|gap| tagged("gap", &[("task", task)], gap)));
    }

    pub fn add_passages(&mut self, sources: &[Source]) {
        for source in sources {
            let place = source.location.as_ref().map(ToString::to_string).unwrap_or_default();
            let url = source.url.as_deref().unwrap_or_default();
            let attributes = [
                ("n", &*source.n.to_string()),
                ("title", &source.title),
                ("location", &place),
                ("url", url),
            ];
            let part = tagged("source", &attributes, &source.passage);
            if !self.parts.contains(&part) {
                self.parts.push(part);
                self.shown.push(source.clone());
            }
        }
    }

    pub fn add_gap(&mut self, gap: &str) {
        self.parts.push(tagged("gap", &[], gap));
    }

    pub fn text(&self) -> String {
        self.parts.join("\n\n")
    }
}
