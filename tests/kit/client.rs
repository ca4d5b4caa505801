//! A user of the HTTP API.

use std::net::{IpAddr, Ipv4Addr};

use reqwest::header::HeaderMap;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};

use super::{Events, Socket, Turn, Value, eventually, json, patiently, text};

/// No connection is kept, since each test has a runtime of its own and hosts are killed.
fn client(from: Ipv4Addr) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .pool_max_idle_per_host(0)
        .local_address(IpAddr::from(from))
}

#[derive(Clone)]
pub struct User {
    pub url: String,
    pub token: String,
    /// The loopback address that their requests come from.
    pub address: Ipv4Addr,
    http: reqwest::Client,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Conversation {
    pub user: User,
    pub id: String,
    pub path: String,
}

impl Response {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = patiently("a response", request.send()).await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().await.unwrap().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "status {}: {:.600}", self.status, self.text());
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// The error, which must have `status`.
    #[track_caller]
    pub fn refused(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.600}", self.text());
        assert!(!self.header("x-trace-id").is_empty());
        let error = serde_json::from_slice::<Value>(&self.bytes).unwrap()["error"].take();
        assert!(error["code"].is_string() && error["message"].is_string(), "{error}");
        error
    }
}

impl User {
    pub fn new(url: &str, token: &str) -> Self {
        Self { token: token.to_owned(), ..Self::from(url, Ipv4Addr::LOCALHOST) }
    }

    pub fn from(url: &str, address: Ipv4Addr) -> Self {
        Self {
            url: url.to_owned(),
            token: String::new(),
            address,
            http: client(address).build().unwrap(),
        }
    }

    /// The same client with another token.
    pub fn holding(&self, token: &Value) -> Self {
        Self { token: text(token).to_owned(), ..self.clone() }
    }

    /// Opens a page as a browser would, but follows no redirect.
    pub async fn visit(&self, path: &str, cookie: &str) -> Response {
        let browser =
            client(self.address).redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Response::of(
            browser
                .get(format!("{}{path}", self.url))
                .header("accept", "text/html")
                .header("cookie", cookie),
        )
        .await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Response {
        Response::of(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Response {
        Response::of(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Response {
        Response::of(
            self.request(Method::POST, path).header("accept", "application/json").json(&body),
        )
        .await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Response {
        Response::of(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Response {
        Response::of(self.request(Method::PUT, path).json(&body)).await
    }

    /// Every item of a paged list, and how many pages that took.
    pub async fn all(&self, path: &str, plural: &str) -> (Value, usize) {
        let (mut items, mut cursor, mut pages) = (Vec::new(), String::new(), 0);
        loop {
            let page = self.get(&format!("{path}&cursor={cursor}")).await.ok();
            items.extend(page[plural].as_array().unwrap().iter().cloned());
            pages += 1;
            match page["nextCursor"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return (items.into(), pages),
            }
        }
    }

    pub async fn conversation(&self) -> Conversation {
        let made = self.post("/api/conversations", json!({})).await.ok()["conversation"].take();
        Conversation {
            user: self.clone(),
            id: text(&made["id"]).to_owned(),
            path: text(&made["agentPath"]).to_owned(),
        }
    }

    /// One question in a new conversation.
    pub async fn ask(&self, question: &str) -> Turn {
        self.conversation().await.ask(question).await
    }

    /// Sends a `chat` frame in a new conversation.
    pub async fn chat(&self, fields: Value) -> Turn {
        self.conversation().await.open().await.chat(fields).await
    }

    pub async fn send_file(
        &self,
        path: &str,
        filename: &str,
        bytes: impl Into<Vec<u8>>,
    ) -> Response {
        let form = Form::new()
            .percent_encode_noop()
            .part("file", Part::bytes(bytes.into()).file_name(filename.to_owned()));
        Response::of(self.request(Method::POST, path).multipart(form)).await
    }

    /// Sends `bytes` to a presigned form made for `size`. Gives the upload's id and the form's answer.
    pub async fn presign(&self, filename: &str, size: usize, bytes: Vec<u8>) -> (Value, Response) {
        let mut signed =
            self.post("/api/uploads", json!({"filename": filename, "size": size})).await.ok();
        let fields = signed["fields"].as_object().unwrap().iter();
        let form = fields.fold(Form::new(), |form, (name, value)| {
            form.text(name.clone(), text(value).to_owned())
        });
        let sent = Response::of(
            self.http
                .post(text(&signed["url"]))
                .multipart(form.part("file", Part::bytes(bytes).file_name("file"))),
        )
        .await;
        (signed["uploadId"].take(), sent)
    }

    /// Uploads a document and waits for its ingestion to end.
    pub async fn upload(&self, filename: &str, bytes: impl Into<Vec<u8>>) -> Value {
        self.ingested(&self.send_file("/api/documents", filename, bytes).await.ok()["document"])
            .await
    }

    pub async fn ingested(&self, document: &Value) -> Value {
        let path = format!("/api/documents/{}", text(&document["id"]));
        let ended =
            |document: &Value| document["indexed"] == true || document["status"] == "failed";
        eventually("ingestion", async || {
            Some(self.get(&path).await.ok()["document"].take()).filter(ended)
        })
        .await
    }

    pub async fn search(&self, query: &str, mode: &str) -> Value {
        let request = self
            .request(Method::GET, "/api/documents/search")
            .query(&[("query", query), ("mode", mode)]);
        Response::of(request).await.ok()["results"].take()
    }
}

impl Conversation {
    /// A socket that has had its `history`.
    pub async fn open(&self) -> Socket {
        Socket::open(&self.user, &self.path).await.expect("the socket was refused")
    }

    pub async fn ask(&self, question: &str) -> Turn {
        self.open().await.chat(json!({"text": question})).await
    }

    /// `path` with this conversation named in its query.
    pub fn at(&self, path: &str) -> String {
        format!("{path}?conversationId={}", self.id)
    }

    pub async fn messages(&self) -> Value {
        self.user.all(&(self.at("/api/messages") + "&limit=1000"), "messages").await.0
    }

    pub async fn details(&self) -> Value {
        self.user.get(&format!("/api/conversations/{}", self.id)).await.ok()["conversation"].take()
    }

    pub async fn import(&self, messages: Value) {
        self.user.put(&self.at("/api/messages"), json!({"messages": messages})).await.ok();
    }

    /// Asks over HTTP without following the answer.
    pub async fn post(&self, mut fields: Value) -> Response {
        fields["conversationId"] = json!(self.id);
        self.user.post("/api/chat", fields).await
    }

    /// Asks over HTTP, and follows the answer as server-sent events.
    pub async fn stream(&self, mut fields: Value) -> Events {
        fields["conversationId"] = json!(self.id);
        Events::open(self.user.request(Method::POST, "/api/chat").json(&fields)).await
    }

    /// Follows the latest run from after `seq`.
    pub async fn resume(&self, seq: u64) -> Events {
        Events::open(
            self.user
                .request(Method::GET, &self.at("/api/chat/stream"))
                .header("last-event-id", seq),
        )
        .await
    }
}
