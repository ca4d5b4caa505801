//! The stack's custom resource.

use consort_functions::{Host, Keys, provision};
use lambda_runtime::LambdaEvent;

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async {
        // A failure to start is CloudFormation's answer too, so it does not end the process.
        let host = Host::start(Keys::Unread).await;
        let answer = async |event: LambdaEvent<serde_json::Value>| {
            Box::pin(provision::handle(&host, &event.payload, event.context.deadline())).await
        };
        consort_functions::serve(answer).await
    })
}
