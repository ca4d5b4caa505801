//! The WebSocket API.

use consort_functions::{Host, Keys, socket};
use lambda_runtime::LambdaEvent;

fn main() -> Result<(), lambda_runtime::Error> {
    consort_functions::run(async {
        let host = Host::start(Keys::Unread).await?;
        let api = host.api()?;
        consort_functions::serve(|event: LambdaEvent<_>| socket::handle(&host, &api, event.payload))
            .await
    })
}
