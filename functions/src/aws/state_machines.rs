//! Step Functions.

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sfn::Client;
use consort_agents::{IngestState, Started, Workflows};

use super::{Lazy, lazy};
use crate::required;

pub struct StateMachines(Lazy<Client>);

impl StateMachines {
    pub fn new(config: &SdkConfig) -> Self {
        Self(lazy(config, 5, Client::new))
    }
}

#[async_trait]
impl Workflows for StateMachines {
    /// Starting an execution that is still running succeeds and does nothing.
    async fn start_ingest(&self, state: &IngestState) -> Result<Started> {
        let start = self.0.start_execution().state_machine_arn(required("CONSORT_INGEST_MACHINE")?);
        let start = start
            .name(format!("{}-{}", state.document_id, state.round))
            .input(serde_json::to_string(state)?);
        match Box::pin(start.send()).await {
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_execution_already_exists()) =>
            {
                Ok(Started::AlreadyEnded)
            }
            started => started.map(|_| Started::Running).context("starting ingestion"),
        }
    }
}
