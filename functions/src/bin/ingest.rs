//! One step of the ingestion state machine.

use consort_domain::error::Result;
use consort_functions::{Host, Keys};
use consort_knowledge::IngestState;
use lambda_runtime::LambdaEvent;

fn main() -> Result<(), lambda_runtime::Error> {
    consort_extract::child::serve();
    consort_functions::run(async {
        let host = Host::start(Keys::Read).await?;
        let step =
            async |event: LambdaEvent<IngestState>| host.app.ingestion.ingest(&event.payload).await;
        consort_functions::serve(step).await
    })
}
