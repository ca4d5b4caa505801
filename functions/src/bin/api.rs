//! The REST API's routes that answer at once.

use consort_functions::{Host, Keys};

fn main() -> Result<(), lambda_http::Error> {
    consort_functions::run(async {
        lambda_http::run(Host::start(Keys::Unread).await?.routes()?).await
    })
}
