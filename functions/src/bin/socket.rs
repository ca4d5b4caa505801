//! The WebSocket API.

use consort_functions::{Host, Keys, socket};
use lambda_runtime::{LambdaEvent, service_fn};

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async {
        let host = Host::start(Keys::Unread).await?;
        let api = host.api()?;
        lambda_runtime::run(service_fn(|event: LambdaEvent<_>| {
            socket::handle(&host, &api, event.payload)
        }))
        .await
    })
}
