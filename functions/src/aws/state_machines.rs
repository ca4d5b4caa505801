//! Step Functions.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sfn::Client;
use aws_sdk_sfn::types::ExecutionStatus;
use consort_domain::error::{Context, Result};
use consort_jobs::Started;
use consort_knowledge::{IngestState, IngestWorkflow};
use consort_runs::{ResearchState, ResearchWorkflow};

use super::{Lazy, lazy};
use crate::required;

pub struct StateMachines(Lazy<Client>);

impl StateMachines {
    pub fn new(config: &SdkConfig) -> Self {
        Self(lazy(config, 5, Client::new))
    }

    /// Starting an execution that is still running, with the same input, succeeds and does nothing.
    async fn start(&self, machine: &str, name: &str, input: String) -> Result<Started> {
        let machine = required(machine)?;
        let start = self.0.start_execution().state_machine_arn(&machine).name(name).input(input);
        match Box::pin(start.send()).await {
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_execution_already_exists()) =>
            {
                // That is also the answer for a running one whose input differs, as after an upgrade.
                let arn =
                    format!("{}:{name}", machine.replacen(":stateMachine:", ":execution:", 1));
                let execution =
                    Box::pin(self.0.describe_execution().execution_arn(arn).send()).await;
                match execution.context("looking at a workflow")?.status {
                    ExecutionStatus::Running => Ok(Started::Running),
                    _ => Ok(Started::AlreadyEnded),
                }
            }
            started => started.map(|_| Started::Running).context("starting a workflow"),
        }
    }
}

#[async_trait]
impl IngestWorkflow for StateMachines {
    async fn start_ingest(&self, state: &IngestState) -> Result<Started> {
        self.start(
            "CONSORT_INGEST_MACHINE",
            &format!("{}-{}", state.document_id, state.round),
            serde_json::to_string(state)?,
        )
        .await
    }
}

#[async_trait]
impl ResearchWorkflow for StateMachines {
    async fn start_research(&self, name: &str, state: &ResearchState) -> Result<Started> {
        self.start("CONSORT_RESEARCH_MACHINE", name, serde_json::to_string(state)?).await
    }
}
