//! Consumes SQS batches, reporting as failed only the messages that must come again.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use consort_domain::error::Result;
use consort_jobs::{Envelope, Handled, JobRef};
use lambda_runtime::LambdaEvent;

use crate::Host;

pub async fn consume(host: &Host) -> Result<(), lambda_runtime::Error> {
    let batch = async |event: LambdaEvent<SqsEvent>| {
        Ok(each(&event.payload, |message| handle(host, message)).await)
    };
    crate::serve(batch).await
}

pub(crate) async fn each<'a, F: Future<Output = Result<Handled>>>(
    batch: &'a SqsEvent,
    handle: impl Fn(&'a SqsMessage) -> F,
) -> SqsBatchResponse {
    let handled = futures::future::join_all(batch.records.iter().map(handle)).await;
    let mut response = SqsBatchResponse::default();
    for (message, handled) in batch.records.iter().zip(handled) {
        if !matches!(handled, Ok(Handled::Done)) {
            response.add_failure(message.message_id.clone().unwrap_or_default());
        }
    }
    response
}

async fn handle(host: &Host, message: &SqsMessage) -> Result<Handled> {
    let Ok(envelope) =
        serde_json::from_str::<Envelope>(message.body.as_deref().unwrap_or_default())
    else {
        // No later delivery could read it either.
        tracing::error!(
            message_id = message.message_id,
            "a message could not be read, and was dropped"
        );
        return Ok(Handled::Done);
    };
    let dead =
        host.queues.is_dead_letter_queue(message.event_source_arn.as_deref().unwrap_or_default());
    let handled = consort_app::handle(&host.app, &envelope, dead).await;
    // Sending a new message instead would meet Lambda's stop on loops, after 16 hops.
    if let JobRef::Watch { since, .. } = envelope.job
        && !matches!(handled, Ok(Handled::Done))
    {
        let age = host.store.now().saturating_sub(since);
        host.queues.watch_again(message.receipt_handle.as_deref().unwrap_or_default(), age).await?;
    }
    handled
}
