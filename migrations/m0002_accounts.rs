//! The second format: each user has an account, which lists their sessions and keys.

use consort_domain::error::Result;
use futures::future::BoxFuture;

use crate::Target;

pub fn step<'a>(
    target: &'a Target<'a>,
    cursor: Option<String>,
) -> BoxFuture<'a, Result<Option<String>>> {
    Box::pin(target.store.adopt_users(cursor))
}
