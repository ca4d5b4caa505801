//! One step of the deep research state machine.

use consort_domain::error::Result;
use consort_functions::Host;
use consort_runs::ResearchState;
use lambda_runtime::LambdaEvent;

fn main() -> Result<(), lambda_runtime::Error> {
    consort_extract::child::serve();
    consort_functions::run(async {
        let host = Host::start_with_agents().await?;
        let step = async |event: LambdaEvent<ResearchState>| {
            host.app.agents.research_step(&event.payload).await
        };
        consort_functions::serve(step).await
    })
}
