//! One step of the deep research state machine.

use anyhow::Result;
use consort_functions::{Host, Keys};
use consort_runs::ResearchState;
use lambda_runtime::{LambdaEvent, service_fn};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_extract::child::serve();
    consort_functions::run(async {
        let host = Host::start(Keys::Read).await?;
        let step = async |event: LambdaEvent<ResearchState>| {
            host.app.agents.research_step(&event.payload).await
        };
        lambda_runtime::run(service_fn(step)).await
    })
}
