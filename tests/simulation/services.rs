//! The table, files, queues and sockets in memory, each failing in the ways that the real ones can.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use bytes::Bytes;
use consort::local::database::{Database, operation, response};
use consort_app::App;
use consort_domain::error::{Result, bail};
use consort_identity::{Secret, Secrets};
use consort_jobs::{Envelope, Handled, Queue, Route, Started, WATCH_INTERVAL};
use consort_knowledge::{IngestState, IngestStep, IngestWorkflow};
use consort_protocol::{Millis, ServerEvent};
use consort_runs::{Push, ResearchState, ResearchWorkflow};
use consort_store::{ChatKey, Download, Files, PresignedForm};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

tokio::task_local! {
    static LIFE: CancellationToken;
}

/// Runs `work` as a process that a fault can kill. `None` means that it was.
pub async fn mortal<T>(work: impl Future<Output = T>) -> Option<T> {
    living(CancellationToken::new(), work).await
}

async fn living<T>(life: CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    LIFE.scope(life.clone(), life.run_until_cancelled(Box::pin(work))).await
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Fail,
    FailAfterEffect,
    /// It takes effect, and the SDK or the queue then delivers it again.
    Duplicate,
    Die,
    DieAfterEffect,
    Stall,
    Throttle,
    Conflict,
    Unprocessed,
}

const FAULTS: [Fault; 9] = {
    use Fault::*;
    [Fail, FailAfterEffect, Duplicate, Die, DieAfterEffect, Stall, Throttle, Conflict, Unprocessed]
};

#[derive(Default)]
pub struct Record {
    /// The share of calls that meet a fault.
    pub rate: f64,
    pub faults: BTreeMap<Fault, usize>,
    /// Each call to the table, in order.
    pub operations: Vec<String>,
    pub files: BTreeMap<String, Bytes>,
    pub pushed: Vec<ServerEvent>,
    /// Messages that are waiting or being handled.
    pub in_flight: usize,
    workers: CancellationToken,
    researching: std::collections::BTreeSet<String>,
}

#[derive(Clone)]
pub struct Services {
    pub database: Database,
    pub app: Arc<OnceLock<Weak<App>>>,
    record: Arc<Mutex<Record>>,
}

impl Services {
    pub fn new() -> Self {
        Self {
            database: Database::in_memory().unwrap(),
            app: Arc::default(),
            record: Arc::default(),
        }
    }

    pub fn record(&self) -> std::sync::MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub fn kill_workers(&self) {
        std::mem::take(&mut self.record().workers).cancel();
    }

    /// Makes one call, which takes a little time and may meet a fault. `effect` is told of the fault.
    async fn call<T>(&self, mut effect: impl FnMut(Option<Fault>) -> T) -> Result<T> {
        let fault =
            (fastrand::f64() < self.record().rate).then(|| FAULTS[fastrand::usize(..FAULTS.len())]);
        fault.into_iter().for_each(|fault| *self.record().faults.entry(fault).or_default() += 1);
        // A stall outlasts a lease, as a frozen function's does.
        sleep(Duration::from_millis(if fault == Some(Fault::Stall) {
            40_000
        } else {
            fastrand::u64(1..8)
        }))
        .await;
        let value = (!matches!(fault, Some(Fault::Fail | Fault::Die))).then(|| effect(fault));
        if matches!(fault, Some(Fault::Die | Fault::DieAfterEffect))
            && LIFE.try_with(CancellationToken::cancel).is_ok()
        {
            std::future::pending::<()>().await;
        }
        match (value, fault) {
            (None, _) | (_, Some(Fault::FailAfterEffect | Fault::DieAfterEffect)) => {
                bail!("an injected fault")
            }
            (Some(value), _) => Ok(value),
        }
    }

    fn answer(&self, operation: &str, body: &[u8], fault: Option<Fault>) -> (u16, Vec<u8>) {
        let ok = |body: Value| (200, body.to_string().into_bytes());
        let items = || serde_json::from_slice::<Value>(body).unwrap()["RequestItems"].take();
        match (fault, operation) {
            (Some(Fault::Throttle), _) => refusal(400, "ThrottlingException", json!({})),
            (Some(Fault::Conflict), "PutItem" | "UpdateItem" | "DeleteItem") => {
                refusal(400, "TransactionConflictException", json!({}))
            }
            (Some(Fault::Conflict), "TransactWriteItems") => refusal(
                400,
                "TransactionCanceledException",
                json!({"CancellationReasons": [{"Code": "None"}, {"Code": "TransactionConflict"}]}),
            ),
            (Some(Fault::Unprocessed), "TransactWriteItems") => {
                refusal(400, "TransactionInProgressException", json!({}))
            }
            (Some(Fault::Unprocessed), "BatchWriteItem") => {
                ok(json!({"UnprocessedItems": items()}))
            }
            (Some(Fault::Unprocessed), "BatchGetItem") => {
                ok(json!({"Responses": {}, "UnprocessedKeys": items()}))
            }
            (Some(Fault::Duplicate), _) => {
                self.database.answer(operation, body);
                refusal(500, "InternalServerError", json!({}))
            }
            _ => self.database.answer(operation, body),
        }
    }

    fn deliver(&self, route: Route, envelope: Envelope, mut delay: Millis) {
        let services = self.clone();
        self.record().in_flight += 1;
        tokio::spawn(async move {
            loop {
                sleep(Duration::from_millis(std::mem::replace(&mut delay, WATCH_INTERVAL))).await;
                let Some(app) = services.app.get().unwrap().upgrade() else { return };
                let life = services.record().workers.child_token();
                let handled =
                    living(life, consort_app::handle(&app, &envelope, route.is_dead())).await;
                if route != Route::Watchdog || matches!(handled, Some(Ok(Handled::Done))) {
                    break;
                }
            }
            services.record().in_flight -= 1;
        });
    }
}

fn refusal(status: u16, name: &str, mut body: Value) -> (u16, Vec<u8>) {
    body["__type"] = json!(format!("com.amazonaws.dynamodb.v20120810#{name}"));
    (status, body.to_string().into_bytes())
}

impl std::fmt::Debug for Services {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Services")
    }
}

impl HttpConnector for Services {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let services = self.clone();
        HttpConnectorFuture::new(async move {
            let (operation, body) = (operation(&request), request.body().bytes().unwrap());
            services.record().operations.push(operation.to_owned());
            let answered =
                Services::call(&services, |fault| services.answer(operation, body, fault)).await;
            // The SDK does not retry this one, so the failure reaches Consort.
            response(answered.unwrap_or_else(|_| refusal(400, "InjectedFault", json!({}))))
        })
    }
}

#[async_trait]
impl Queue for Services {
    async fn send(&self, route: Route, envelope: &Envelope, delay: Millis) -> Result<()> {
        let send = |fault| {
            self.deliver(route, envelope.clone(), delay);
            if matches!(fault, Some(Fault::Duplicate | Fault::Conflict)) {
                self.deliver(route, envelope.clone(), delay + [0, 20_000][fastrand::usize(..2)]);
            }
        };
        Services::call(self, send).await
    }
}

#[async_trait]
impl Push for Services {
    async fn publish(&self, _: &ChatKey, events: &[ServerEvent]) -> Result<()> {
        Services::call(self, |_| self.record().pushed.extend_from_slice(events)).await
    }
}

#[async_trait]
impl IngestWorkflow for Services {
    async fn start_ingest(&self, state: &IngestState) -> Result<Started> {
        let (app, mut state) = (self.app.get().unwrap().upgrade().unwrap(), state.clone());
        tokio::spawn(async move {
            while state.step != IngestStep::Done {
                if state.step == IngestStep::Wait {
                    sleep(Duration::from_secs(state.wait_seconds)).await;
                }
                state = mortal(app.ingestion.ingest(&state))
                    .await
                    .and_then(Result::ok)
                    .unwrap_or(state);
            }
        });
        Ok(Started::Running)
    }
}

#[async_trait]
impl ResearchWorkflow for Services {
    async fn start_research(&self, name: &str, state: &ResearchState) -> Result<Started> {
        let start = |_| {
            let (services, name, state) = (self.clone(), name.to_owned(), state.clone());
            if self.record().researching.insert(name.clone()) {
                tokio::spawn(async move {
                    let app = services.app.get().unwrap().upgrade().unwrap();
                    mortal(consort::local::workflows::research(&app, state)).await;
                    services.record().researching.remove(&name);
                });
            }
            Started::Running
        };
        Services::call(self, start).await
    }
}

#[async_trait]
impl Files for Services {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        Services::call(self, |_| drop(self.record().files.insert(key.to_owned(), bytes.clone())))
            .await
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Services::call(self, |_| self.record().files.get(key).cloned()).await
    }

    async fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.get(key).await?.map(|bytes| bytes.len() as u64))
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        Services::call(self, |_| {
            self.record().files.retain(|key, _| !key.starts_with(&format!("{folder}/")))
        })
        .await
    }

    async fn signed_url(&self, _: &str, _: &Download) -> Result<String> {
        bail!("nothing is presigned here")
    }

    async fn presigned_form(&self, _: &str, _: u64) -> Result<PresignedForm> {
        bail!("nothing is presigned here")
    }
}

#[async_trait]
impl Secrets for Services {
    async fn read(&self, secret: Secret) -> Result<Option<String>> {
        Ok(Some(format!("{secret:?}")))
    }
}
