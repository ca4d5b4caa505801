use async_trait::async_trait;
use consort_agent::{Effect, Tool, ToolOutput, Worker};
use consort_domain::error::Result;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) struct Think;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// What you have worked out.
    #[serde(rename = "thought")]
    _thought: String,
}

#[async_trait]
impl Tool for Think {
    type Arguments = Arguments;

    const NAME: &str = "think";
    const DESCRIPTION: &str = "Notes your reasoning before a hard step. It changes nothing.";
    const EFFECT: Effect = Effect::Reads;

    async fn call(&self, _: &Worker<'_>, _: Arguments) -> Result<ToolOutput> {
        Ok(ToolOutput::text("Noted."))
    }
}
