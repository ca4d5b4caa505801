//! The stack's custom resource.

use consort_functions::{Host, Keys, provision};
use lambda_runtime::{LambdaEvent, service_fn};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async {
        // A failure to start is CloudFormation's answer too, so it does not end the process.
        let host = Host::start(Keys::Unread).await;
        let answer = async |event: LambdaEvent<serde_json::Value>| {
            provision::handle(&host, &event.payload, event.context.deadline()).await
        };
        lambda_runtime::run(service_fn(answer)).await
    })
}
