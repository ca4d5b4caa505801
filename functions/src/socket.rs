//! The WebSocket API's three routes, and the greeting that follows `$connect`.

use std::collections::HashMap;
use std::time::Duration;

use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use consort_api::{Api, ApiError};
use consort_domain::error::{Error, Result};
use consort_io::logs;
use consort_jobs::Handled;
use consort_protocol::ServerEvent;
use consort_store::{Connection, new_id};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Instrument;

use crate::aws::Posted;
use crate::{Host, edge, jobs};

/// How long a greeting waits for its connection to open, in tenths of a second.
const OPENING: u32 = 50;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Invocation {
    Route(Route),
    Greetings(SqsEvent),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    request_context: RouteContext,
    query_string_parameters: Option<HashMap<String, String>>,
    headers: Option<HashMap<String, String>>,
    body: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RouteContext {
    event_type: String,
    connection_id: String,
    identity: Option<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    source_ip: Option<String>,
}

pub async fn handle(host: &Host, api: &Api, invocation: Invocation) -> Result<Value> {
    let trace_id = new_id();
    let handled = async {
        match invocation {
            Invocation::Greetings(batch) => Ok(serde_json::to_value(
                jobs::each(&batch, |message| greet(host, api, message)).await,
            )?),
            Invocation::Route(route) => {
                let status = follow(host, api, &route, &trace_id)
                    .await
                    .map_or_else(|error| ApiError::from(error).status().as_u16(), |()| 200);
                tracing::info!(event = route.request_context.event_type, status, "socket");
                Ok(json!({"statusCode": status}))
            }
        }
    };
    handled.instrument(logs::span(&trace_id)).await
}

async fn follow(host: &Host, api: &Api, route: &Route, trace_id: &str) -> Result<()> {
    let (store, RouteContext { event_type, connection_id, identity }) =
        (&host.store, &route.request_context);
    if event_type == "CONNECT" {
        let parameter = |name| {
            route
                .query_string_parameters
                .as_ref()
                .and_then(|query| query.get(name))
                .map(String::as_str)
        };
        let header = |name: &str| {
            let mut headers = route.headers.iter().flatten();
            headers
                .find(|(sent, _)| sent.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.as_str())
        };
        let peer = edge::peer(
            &host.secrets,
            header,
            identity.as_ref().and_then(|identity| identity.source_ip.as_deref()),
        )
        .await?;
        let (caller, chat) = api
            .accept_socket(
                parameter("token"),
                parameter("conversation").unwrap_or_default(),
                &peer.address,
            )
            .await?;
        store
            .add_connection(&Connection {
                id: connection_id.clone(),
                caller,
                chat,
                opened_at: store.now(),
            })
            .await?;
        // Nothing can be posted to a socket until this has returned.
        return host.queues.greet(connection_id).await;
    }
    match (store.connection(connection_id).await?, event_type.as_str()) {
        (Some(connection), "DISCONNECT") => store.remove_connection(&connection).await,
        (None, "DISCONNECT") => Ok(()),
        // Its conversation is gone, or it was taken for closed. The client connects afresh.
        (None, _) => host.sockets.close(connection_id).await,
        (Some(connection), _) => {
            let frame = route.body.as_deref().unwrap_or_default().as_bytes();
            send(
                host,
                &connection,
                api.answer_frame(&connection.caller, &connection.chat, frame, trace_id).await,
            )
            .await?;
            host.sockets.close_if_signed_out(&connection).await.map(drop)
        }
    }
}

async fn greet(host: &Host, api: &Api, message: &SqsMessage) -> Result<Handled> {
    let greeted = async {
        let Some(connection) =
            host.store.connection(message.body.as_deref().unwrap_or_default()).await?
        else {
            return Ok(());
        };
        for _ in 0..OPENING {
            if host.sockets.is_open(&connection.id).await? {
                return send(host, &connection, api.greeting(&connection.chat).await).await;
            }
            if host.store.connection(&connection.id).await?.is_none() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok::<_, Error>(())
    };
    greeted.await.inspect_err(|error| {
        tracing::error!(error = format!("{error:#}"), "a socket was not greeted")
    })?;
    Ok(Handled::Done)
}

async fn send(
    host: &Host,
    connection: &Connection,
    mut events: BoxStream<'_, ServerEvent>,
) -> Result<()> {
    while let Some(event) = events.next().await {
        if host.sockets.post(connection, &event).await? == Posted::Gone {
            break;
        }
    }
    Ok(())
}
