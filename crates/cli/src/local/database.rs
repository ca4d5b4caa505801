//! DynamoDB in process: the SDK's requests are answered by dynoxide over SQLite.
//!
//! dynoxide's own server is not used, because it takes no credentials and allows every web origin.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use aws_sdk_dynamodb::config::auth::{Params, ResolveAuthScheme};
use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, ConfigBag, Region, RuntimeComponents};
use aws_smithy_runtime_api::client::auth::{AuthSchemeId, AuthSchemeOptionsFuture};
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use consort_domain::error::{Context, Result};
use consort_store::Table;
use dynoxide::DynoxideError;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::durable::Durable;

const TABLE: &str = "consort";

#[derive(Clone)]
pub struct Database {
    engine: dynoxide::Database,
    /// Whether a transaction that took effect may be sent again, and must then be recognised.
    resent: bool,
    /// Held for writing by work that uses the file through a connection of its own.
    in_use: Arc<RwLock<()>>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.to_str().context("the data folder's name is not Unicode")?;
        Self::with_table(
            dynoxide::Database::new(name).with_context(|| format!("cannot open {name}"))?,
        )
    }

    pub fn in_memory() -> Result<Self> {
        Self::with_table(dynoxide::Database::memory()?)
    }

    /// The table is the one that `template.yaml` makes.
    fn with_table(database: dynoxide::Database) -> Result<Self> {
        let keys = |range: &str| json!([{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
        if database.get_table_metadata(TABLE)?.is_none() {
            database.create_table(serde_json::from_value(json!({
                "TableName": TABLE,
                "BillingMode": "PAY_PER_REQUEST",
                "AttributeDefinitions": (["pk", "sk", "recent"].map(|name| json!({"AttributeName": name, "AttributeType": "S"}))),
                "KeySchema": keys("sk"),
                "LocalSecondaryIndexes": [{"IndexName": "recent", "KeySchema": keys("recent"), "Projection": {"ProjectionType": "ALL"}}],
            }))?)?;
        }
        if database.get_table_metadata(TABLE)?.is_some_and(|table| !table.ttl_enabled) {
            let expiry = json!({"TableName": TABLE, "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "expires"}});
            database.update_time_to_live(serde_json::from_value(expiry)?)?;
        }
        Ok(Self { engine: database, resent: true, in_use: Arc::default() })
    }

    /// No answer is lost in process, so none is given up on and no transaction needs its token.
    /// dynoxide would keep each for ten minutes, and go through them all at every transaction.
    pub fn into_table(self) -> Result<Table> {
        Ok(table_over(Durable::start(Self { resent: false, ..self })?, None))
    }

    /// Stops SQLite from syncing each commit, and gives the log that must be synced in its place.
    pub(super) fn leave_syncing_to_caller(&self) -> Result<File> {
        let path = self.engine.db_path()?.context("the table is not in a file")?;
        // This is dynoxide's one way to set `synchronous = NORMAL`, which still syncs checkpoints.
        self.engine.disable_bulk_loading()?;
        let log = File::options().write(true).open(format!("{path}-wal"))?;
        // A log that has just been made is found after a power cut only if its folder was synced.
        #[cfg(unix)]
        File::open(Path::new(&path).parent().context("the table is in no folder")?)?.sync_all()?;
        Ok(log)
    }

    /// Says whether anything had expired.
    pub(super) async fn expire(&self) -> Result<bool> {
        let database = self.clone();
        let sweep = move || database.alone(|_| Ok(database.engine.sweep_ttl()? > 0));
        tokio::task::spawn_blocking(sweep).await?
    }

    /// Runs `work` with the file's path while no request is answered. It blocks.
    pub(super) fn alone<T>(&self, work: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let _alone = self.in_use.write().unwrap_or_else(PoisonError::into_inner);
        work(&self.engine.db_path()?.context("the table is not in a file")?)
    }

    /// Answers one request of DynamoDB's JSON protocol with a status and a body. It blocks.
    pub fn answer(&self, operation: &str, body: &[u8]) -> (u16, Vec<u8>) {
        fn call<I: DeserializeOwned, O: Serialize>(
            body: &[u8],
            run: impl FnOnce(I) -> dynoxide::Result<O>,
        ) -> dynoxide::Result<Vec<u8>> {
            let invalid =
                |error: serde_json::Error| DynoxideError::ValidationException(error.to_string());
            serde_json::to_vec(&run(serde_json::from_slice(body).map_err(invalid)?)?)
                .map_err(invalid)
        }
        let _in_use = self.in_use.read().unwrap_or_else(PoisonError::into_inner);
        let database = &self.engine;
        let answered = match operation {
            "GetItem" => call(body, |request| database.get_item(request)),
            "PutItem" => call(body, |request| database.put_item(request)),
            "UpdateItem" => call(body, |request| database.update_item(request)),
            "DeleteItem" => call(body, |request| database.delete_item(request)),
            "Query" => call(body, |request| database.query(request)),
            "Scan" => call(body, |request| database.scan(request)),
            "BatchGetItem" => call(body, |request| database.batch_get_item(request)),
            "BatchWriteItem" => call(body, |request| database.batch_write_item(request)),
            "TransactWriteItems" => call(body, |mut request: TransactWriteItemsRequest| {
                request.client_request_token.take_if(|_| !self.resent);
                database.transact_write_items(request)
            }),
            other => Err(DynoxideError::ValidationException(format!(
                "the local table does not take {other}"
            ))),
        };
        answered.map_or_else(
            |error| (error.status_code(), error.to_json().into_bytes()),
            |body| (200, body),
        )
    }
}

#[derive(Debug)]
struct Unsigned;

impl ResolveAuthScheme for Unsigned {
    fn resolve_auth_scheme<'a>(
        &'a self,
        _: &'a Params,
        _: &'a ConfigBag,
        _: &'a RuntimeComponents,
    ) -> AuthSchemeOptionsFuture<'a> {
        AuthSchemeOptionsFuture::ready(Ok(vec![AuthSchemeId::new("noAuth").into()]))
    }
}

/// A table whose requests go to `connector`. Nothing is read from the environment, and nothing
/// reaches a network.
pub fn table_over(connector: impl HttpConnector + 'static, timeout: Option<Duration>) -> Table {
    let connector = SharedHttpConnector::new(connector);
    let config = (Builder::new().behavior_version(BehaviorVersion::latest()))
        .region(Region::new("local"))
        .endpoint_url("http://in-process.invalid")
        // Signing a request would take longer than answering it.
        .auth_scheme_resolver(Unsigned)
        .http_client(http_client_fn(move |_, _| connector.clone()));
    Table::new(config, TABLE.to_owned(), timeout)
}

/// The operation that an SDK request asks for.
pub fn operation(request: &HttpRequest) -> &str {
    request
        .headers()
        .get("x-amz-target")
        .and_then(|target| target.rsplit('.').next())
        .unwrap_or_default()
}

pub fn response((status, body): (u16, Vec<u8>)) -> Result<HttpResponse, ConnectorError> {
    let status = status.try_into().map_err(|error| ConnectorError::other(Box::new(error), None))?;
    Ok(HttpResponse::new(status, body.into()))
}
