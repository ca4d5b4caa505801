//! Clients that follow runs, over a WebSocket or server-sent events, as the contract says to.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use eventsource_stream::Eventsource;
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::{User, Value, json, patiently, text};

const FRAME_BYTES: usize = 32 * 1024;

/// A run's events in order.
#[derive(Debug, Default)]
pub struct Turn(pub Vec<Value>);

impl Turn {
    pub fn last(&self) -> &Value {
        self.0.last().unwrap()
    }

    pub fn has_ended(&self) -> bool {
        self.0.last().is_some_and(|event| event["type"] == "final" || event["type"] == "error")
    }

    /// The `final` event, whose content must be what the tokens came to.
    #[track_caller]
    pub fn answer(&self) -> &Value {
        assert_eq!(self.last()["type"], "final", "{}", self.last());
        if self.last()["truncated"] != true {
            assert_eq!(self.last()["content"], self.text());
        }
        self.last()
    }

    pub fn text(&self) -> String {
        let since_reset = self.0.rsplit(|event| event["type"] == "reset").next().unwrap();
        since_reset
            .iter()
            .filter(|event| event["type"] == "token")
            .map(|event| text(&event["text"]))
            .collect()
    }

    pub fn all(&self, kind: &str) -> Value {
        self.0.iter().filter(|event| event["type"] == kind).cloned().collect()
    }

    /// Each status that a subtask passed through.
    pub fn statuses(&self, task: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|event| event["taskId"] == task)
            .map(|event| text(&event["status"]))
            .collect()
    }
}

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    pub history: Value,
    /// The run being followed.
    pub turn: Turn,
    /// For each run, the last `seq` applied and the events that came ahead of their turn.
    runs: HashMap<String, (u64, BTreeMap<u64, Value>)>,
    ready: VecDeque<Value>,
}

impl Socket {
    /// Fails with the status of a refused upgrade.
    pub async fn open(user: &User, path: &str) -> Result<Self, u16> {
        Self::connect(&format!("{}{path}?token={}", user.url.replacen("http", "ws", 1), user.token))
            .await
    }

    pub async fn connect(url: &str) -> Result<Self, u16> {
        let stream = match patiently("a socket", tokio_tungstenite::connect_async(url)).await {
            Err(Error::Http(response)) => return Err(response.status().as_u16()),
            connected => connected.unwrap().0,
        };
        let mut socket = Self {
            stream,
            history: Value::Null,
            turn: Turn::default(),
            runs: HashMap::new(),
            ready: VecDeque::new(),
        };
        while socket.history.is_null() {
            patiently("history", socket.receive()).await;
        }
        Ok(socket)
    }

    pub async fn send(&mut self, frame: Value) {
        self.stream.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// Sends a `chat` frame without waiting.
    pub async fn start(&mut self, mut fields: Value) {
        fields["type"] = json!("chat");
        self.send(fields).await;
    }

    pub async fn chat(&mut self, fields: Value) -> Turn {
        self.start(fields).await;
        self.finish().await
    }

    /// The rest of the run, or a refusal.
    pub async fn finish(&mut self) -> Turn {
        let last = self.until(|event| event["type"] == "final" || event["type"] == "error").await;
        if last["seq"].is_null() { Turn(vec![last]) } else { std::mem::take(&mut self.turn) }
    }

    pub async fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let event = patiently("an event", self.next()).await;
            if wanted(&event) {
                return event;
            }
            assert!(!self.turn.has_ended(), "the run ended first, with {event}");
        }
    }

    pub async fn until_text(&mut self, part: &str) {
        while !self.turn.text().contains(part) {
            self.until(|event| event["type"] == "token").await;
        }
    }

    /// Asks for `history` again, and gives it.
    pub async fn sync(&mut self, after: u64) -> Value {
        self.history = Value::Null;
        self.send(json!({"type": "sync", "after": after})).await;
        while self.history.is_null() {
            patiently("history", self.receive()).await;
        }
        self.history.clone()
    }

    async fn next(&mut self) -> Value {
        loop {
            if let Some(event) = self.ready.pop_front() {
                self.turn.0.extend(event["seq"].is_u64().then(|| event.clone()));
                return event;
            }
            let gap = self
                .runs
                .values()
                .find(|(_, ahead)| !ahead.is_empty())
                .map(|(applied, _)| *applied);
            if let (Err(_), Some(after)) =
                (tokio::time::timeout(Duration::from_secs(1), self.receive()).await, gap)
            {
                self.send(json!({"type": "sync", "after": after})).await;
            }
        }
    }

    /// Waits for the server to close it, sending `frame` now and then.
    pub async fn closed(&mut self, frame: Option<Value>) {
        let closing = async {
            loop {
                match (
                    tokio::time::timeout(Duration::from_secs(1), self.stream.next()).await,
                    &frame,
                ) {
                    (Ok(None | Some(Err(_) | Ok(Message::Close(_)))), _) => return,
                    (Err(_), Some(frame)) => {
                        drop(self.stream.send(Message::text(frame.to_string())).await)
                    }
                    _ => {}
                }
            }
        };
        patiently("the socket to close", closing).await
    }

    /// The next frame as it came, with no ordering applied.
    pub async fn raw(&mut self) -> Value {
        loop {
            if let Message::Text(frame) =
                self.stream.next().await.expect("the socket closed").unwrap()
            {
                assert!(frame.len() <= FRAME_BYTES, "a frame of {} bytes", frame.len());
                return serde_json::from_str(&frame).unwrap();
            }
        }
    }

    async fn receive(&mut self) {
        let event = self.raw().await;
        match event["seq"].as_u64() {
            None if event["type"] == "history" => self.history = event,
            None => self.ready.push_back(event),
            Some(seq) => {
                let (applied, ahead) =
                    self.runs.entry(text(&event["runId"]).to_owned()).or_default();
                ahead.extend((seq > *applied).then_some((seq, event)));
                while let Some(next) = ahead.remove(&(*applied + 1)) {
                    *applied += 1;
                    self.ready.push_back(next);
                }
            }
        }
    }
}

pub struct Events(BoxStream<'static, Value>);

impl Events {
    pub async fn open(request: reqwest::RequestBuilder) -> Self {
        let response = patiently("a stream", request.send()).await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-type"].to_str().unwrap()),
            (200, "text/event-stream")
        );
        let events = response.bytes_stream().eventsource().map(|event| {
            let event = event.unwrap();
            let data: Value = serde_json::from_str(&event.data).unwrap();
            assert_eq!(event.id, data["seq"].to_string());
            assert!(event.data.len() <= FRAME_BYTES);
            data
        });
        Self(events.boxed())
    }

    /// Adds events to `turn` until `enough` says so, or the stream ends.
    pub async fn read(&mut self, turn: &mut Turn, enough: impl Fn(&Turn) -> bool) {
        while !enough(turn) {
            let Some(event) = patiently("an event", self.0.next()).await else { return };
            assert_eq!(event["seq"], turn.0.len() + 1);
            turn.0.push(event);
        }
    }

    pub async fn finish(mut self) -> Turn {
        let mut turn = Turn::default();
        self.read(&mut turn, |_| false).await;
        turn
    }
}
