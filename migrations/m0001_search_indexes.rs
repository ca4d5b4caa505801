//! The first format: an empty table, and the search indexes of a host that has them.

use consort_domain::error::Result;
use futures::future::BoxFuture;

use crate::Target;

pub fn step<'a>(
    target: &'a Target<'a>,
    _cursor: Option<String>,
) -> BoxFuture<'a, Result<Option<String>>> {
    Box::pin(async move {
        if let Some(index) = target.index {
            index.prepare(target.vectors).await?;
        }
        Ok(None)
    })
}
