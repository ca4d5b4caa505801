//! Pushes through API Gateway's management API, and forgets sockets that have gone.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_apigatewaymanagement::Client;
use aws_sdk_apigatewaymanagement::config::Builder;
use aws_sdk_apigatewaymanagement::config::http::HttpResponse;
use aws_sdk_apigatewaymanagement::error::SdkError;
use consort_domain::error::{Context, Result};
use consort_domain::time::SECOND;
use consort_protocol::{Millis, ServerEvent};
use consort_runs::Push;
use consort_store::{ChatKey, Connection, Store};

use super::{Lazy, lazy};

/// Until `$connect` has returned, a socket that is opening looks the same as one that has gone.
const OPENING: Millis = 30 * SECOND;

pub struct Sockets {
    client: Lazy<Client>,
    store: Store,
}

#[derive(PartialEq)]
pub enum Posted {
    Yes,
    Gone,
}

impl Sockets {
    pub fn new(config: &SdkConfig, endpoint: String, store: Store) -> Self {
        Self {
            client: lazy(config, 5, |config| {
                Client::from_conf(Builder::from(config).endpoint_url(endpoint).build())
            }),
            store,
        }
    }

    pub async fn post(&self, connection: &Connection, event: &ServerEvent) -> Result<Posted> {
        let post = self
            .client
            .post_to_connection()
            .connection_id(&connection.id)
            .data(serde_json::to_vec(event)?.into());
        if reached(Box::pin(post.send()).await)? {
            return Ok(Posted::Yes);
        }
        if connection.opened_at + OPENING < self.store.now() {
            self.store.remove_connection(connection).await?;
        }
        Ok(Posted::Gone)
    }

    pub async fn is_open(&self, id: &str) -> Result<bool> {
        reached(Box::pin(self.client.get_connection().connection_id(id).send()).await)
    }

    /// Says whether the socket's token had been revoked.
    pub async fn close_if_signed_out(&self, connection: &Connection) -> Result<bool> {
        if self.store.is_still_signed_in(&connection.caller).await? {
            return Ok(false);
        }
        tokio::try_join!(self.close(&connection.id), self.store.remove_connection(connection))?;
        Ok(true)
    }

    pub async fn close(&self, id: &str) -> Result<()> {
        reached(Box::pin(self.client.delete_connection().connection_id(id).send()).await).map(drop)
    }
}

fn reached<T, E: std::error::Error + Send + Sync + 'static>(
    sent: Result<T, SdkError<E, HttpResponse>>,
) -> Result<bool> {
    match sent {
        Err(error)
            if error.raw_response().is_some_and(|response| response.status().as_u16() == 410) =>
        {
            Ok(false)
        }
        sent => sent.map(|_| true).context("reaching a socket"),
    }
}

#[async_trait]
impl Push for Sockets {
    /// The sockets are read after the events were stored, so one that is missed here finds them there.
    async fn publish(&self, chat: &ChatKey, events: &[ServerEvent]) -> Result<()> {
        let deliver = async |connection: Connection| {
            if self.close_if_signed_out(&connection).await? {
                return Ok(());
            }
            for event in events {
                if self.post(&connection, event).await? == Posted::Gone {
                    break;
                }
            }
            Ok(())
        };
        futures::future::join_all(self.store.connections(chat).await?.into_iter().map(deliver))
            .await
            .into_iter()
            .collect()
    }
}
