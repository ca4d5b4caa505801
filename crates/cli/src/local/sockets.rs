//! WebSockets on the local host, and the hub that brings them a conversation's events.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::get;
use consort_api::body::USUAL_BYTES;
use consort_api::socket::AGENT_PATH;
use consort_api::{Api, ApiError, Peer};
use consort_domain::error::{Result, bail};
use consort_io::logs;
use consort_protocol::{Problem, ServerEvent};
use consort_runs::Push;
use consort_store::{Caller, ChatKey, TRUSTED_FOR, new_id};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};
use tracing::Instrument;

/// Events that may wait for a socket. One that falls further behind is sent its history again.
const BACKLOG: usize = 256;

/// A client that reads nothing for this long is dropped.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

/// A channel holds room for its whole backlog, so each place in it is only a pointer.
type Channel = broadcast::Sender<Arc<ServerEvent>>;

#[derive(Default)]
pub(super) struct Hub(Mutex<HashMap<ChatKey, Channel>>);

impl Hub {
    fn channels(&self) -> MutexGuard<'_, HashMap<ChatKey, Channel>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen(&self, chat: &ChatKey) -> broadcast::Receiver<Arc<ServerEvent>> {
        let mut channels = self.channels();
        if !channels.contains_key(chat) {
            channels.retain(|_, channel| channel.receiver_count() > 0);
        }
        channels.entry(chat.clone()).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }

    pub fn routes(self: Arc<Self>, api: Arc<Api>) -> Router {
        Router::new().route(&format!("{AGENT_PATH}/{{id}}"), get(connect)).with_state((self, api))
    }
}

#[async_trait]
impl Push for Hub {
    async fn publish(&self, chat: &ChatKey, events: &[ServerEvent]) -> Result<()> {
        if let Some(channel) = self.channels().get(chat) {
            events.iter().for_each(|event| drop(channel.send(Arc::new(event.clone()))));
        }
        Ok(())
    }

    fn changed(&self, chat: &ChatKey) -> BoxFuture<'static, ()> {
        let mut events = self.listen(chat);
        Box::pin(async move { drop(events.recv().await) })
    }
}

async fn connect(
    State((hub, api)): State<(Arc<Hub>, Arc<Api>)>,
    peer: Peer,
    Path(id): Path<String>,
    Query(query): Query<BTreeMap<String, String>>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ApiError> {
    let (caller, chat) =
        api.accept_socket(query.get("token").map(String::as_str), &id, &peer.address).await?;
    let upgrade =
        upgrade.map_err(|_| Problem::bad_request("This address takes only a WebSocket."))?;
    // Listening starts before the history is read, so nothing falls between the two.
    let pushed = hub.listen(&chat);
    Ok(upgrade
        .max_message_size(USUAL_BYTES)
        .max_frame_size(USUAL_BYTES)
        .read_buffer_size(8 * 1024)
        .on_upgrade(async move |socket| {
            let _ = Session { api: &api, caller, chat, socket, sent: None }.serve(pushed).await;
        }))
}

struct Session<'a> {
    api: &'a Api,
    caller: Caller,
    chat: ChatKey,
    socket: WebSocket,
    /// The latest run, and how far into it the client has been sent.
    sent: Option<(String, u64)>,
}

impl Session<'_> {
    async fn serve(mut self, mut pushed: broadcast::Receiver<Arc<ServerEvent>>) -> Result<()> {
        let (api, chat) = (self.api, self.chat.clone());
        self.send_all(api.greeting(&chat).await).await?;
        let mut recheck = tokio::time::interval(Duration::from_millis(TRUSTED_FOR));
        loop {
            tokio::select! {
                _ = recheck.tick() => self.stay_signed_in().await?,
                frame = self.socket.recv() => match frame.transpose()? {
                    Some(frame @ (Message::Text(_) | Message::Binary(_))) => {
                        let (trace_id, frame) = (new_id(), frame.into_data());
                        let replies = api.answer_frame(&self.caller, &chat, &frame, &trace_id).instrument(logs::span(&trace_id)).await;
                        self.send_all(replies).await?;
                    }
                    Some(_) => {}
                    None => return Ok(()),
                },
                event = pushed.recv() => match event {
                    Ok(event) => self.forward(Arc::unwrap_or_clone(event)).await?,
                    Err(RecvError::Lagged(_)) => self.send_all(api.greeting(&chat).await).await?,
                    Err(RecvError::Closed) => return Ok(()),
                },
            }
        }
    }

    /// Closes the socket if its token has been revoked.
    async fn stay_signed_in(&mut self) -> Result<()> {
        if self.api.app.sessions.is_valid(&self.caller).await? {
            return Ok(());
        }
        let _ = tokio::time::timeout(SEND_TIMEOUT, self.socket.send(Message::Close(None))).await;
        bail!("the token was revoked")
    }

    /// Two workers' pushes can cross. The log is at hand here, so the client gets them in order.
    async fn forward(&mut self, event: ServerEvent) -> Result<()> {
        let (Some(run), Some(seq)) = (event.run_id.clone(), event.seq) else {
            return self.send(event).await;
        };
        let sent = match &self.sent {
            Some((latest, _)) if *latest > run => return Ok(()),
            Some((latest, sent)) if *latest == run => *sent,
            _ => 0,
        };
        if seq == sent + 1 {
            return self.send(event).await;
        }
        if seq > sent {
            let mut missed = self.api.app.records.events(&self.chat.run(&run), sent);
            while let Some(event) = missed.try_next().await? {
                self.send(event).await?;
            }
        }
        Ok(())
    }

    async fn send_all(
        &mut self,
        mut events: futures::stream::BoxStream<'_, ServerEvent>,
    ) -> Result<()> {
        while let Some(event) = events.next().await {
            self.send(event).await?;
        }
        Ok(())
    }

    async fn send(&mut self, event: ServerEvent) -> Result<()> {
        self.sent = self.sent.take().max(event.run_id.clone().zip(event.seq));
        Ok(tokio::time::timeout(
            SEND_TIMEOUT,
            self.socket.send(Message::text(serde_json::to_string(&event)?)),
        )
        .await??)
    }
}
