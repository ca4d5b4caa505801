//! The few DynamoDB operations that the store uses, with the retries that the SDK leaves to us.
//!
//! The SDK's futures are tens of kilobytes each, so they are boxed before callers nest them.

use std::time::Duration;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::StalledStreamProtectionConfig;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{self, AttributeValue, TransactWriteItem, WriteRequest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use consort_domain::error::{Context, Error, Result, bail};
use consort_protocol::Problem;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;

use crate::write::{Action, Item, Key, Write, Written};

const TRIES: u32 = 10;
const BATCHES_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Table {
    client: Client,
    name: String,
}

/// A range of one partition.
#[derive(Clone, Debug)]
pub(crate) struct Query {
    pk: String,
    range: Option<(String, String)>,
    by_recency: bool,
    newest_first: bool,
    page_size: Option<usize>,
    after: Option<Item>,
}

/// What a client asks of a list.
#[derive(Clone, Debug)]
pub struct Paging {
    pub limit: usize,
    pub cursor: Option<String>,
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl Query {
    pub fn all(pk: impl Into<String>) -> Self {
        Self {
            pk: pk.into(),
            range: None,
            by_recency: false,
            newest_first: false,
            page_size: None,
            after: None,
        }
    }

    pub fn between(pk: impl Into<String>, first: String, last: String) -> Self {
        Self { range: Some((first, last)), ..Self::all(pk) }
    }

    /// Sort keys are ASCII below `~`.
    pub fn prefix(pk: impl Into<String>, prefix: &str) -> Self {
        Self::between(pk, prefix.to_owned(), format!("{prefix}~"))
    }

    /// The items that have a `recent` attribute, latest first.
    pub fn recent(pk: impl Into<String>) -> Self {
        Self { by_recency: true, ..Self::all(pk) }.newest_first()
    }

    pub fn newest_first(self) -> Self {
        Self { newest_first: true, ..self }
    }

    pub fn page_size(self, items: usize) -> Self {
        Self { page_size: Some(items), ..self }
    }
}

impl Table {
    /// How long a request over a network is waited for before it is sent again.
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    /// With no `timeout`, a request is waited for however long it takes.
    pub fn new(
        config: aws_sdk_dynamodb::config::Builder,
        name: String,
        timeout: Option<Duration>,
    ) -> Self {
        // The SDK's own backoff starts at a second and it has no timeout: far too slow for a turn.
        let retries = RetryConfig::standard()
            .with_max_attempts(5)
            .with_initial_backoff(Duration::from_millis(25));
        let timeouts =
            TimeoutConfig::builder().set_operation_attempt_timeout(timeout).clone().build();
        // That timeout covers a stalled body, and the SDK's own guard takes a busy process for one.
        let config = config
            .retry_config(retries)
            .timeout_config(timeouts)
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        Self { client: Client::from_conf(config.build()), name }
    }

    /// Reads are always consistent.
    pub async fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key.item()));
        let item =
            request.consistent_read(true).send().boxed().await.context("reading the table")?.item;
        Ok(item.map(serde_dynamo::from_item).transpose()?)
    }

    /// Every item under `pk`, in order.
    pub fn partition<T: DeserializeOwned + Send + 'static>(
        &self,
        pk: &str,
    ) -> BoxStream<'_, Result<T>> {
        self.query(Query::all(pk))
    }

    /// Fetches each page only when the one before it has been used up.
    pub(crate) fn query<T: DeserializeOwned + Send + 'static>(
        &self,
        query: Query,
    ) -> BoxStream<'_, Result<T>> {
        self.items(query).and_then(async |item| Ok(serde_dynamo::from_item(item)?)).boxed()
    }

    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        mut query: Query,
        paging: &Paging,
    ) -> Result<Page<T>> {
        query.after =
            paging.cursor.as_deref().map(|cursor| read_cursor(cursor, &query)).transpose()?;
        let by_recency = query.by_recency;
        let items = self.items(query.page_size(paging.limit + 1)).take(paging.limit + 1);
        let mut items: Vec<Item> = items.try_collect().await?;
        let more = items.len() > paging.limit;
        items.truncate(paging.limit);
        let next_cursor = items.last().filter(|_| more).map(|last| write_cursor(last, by_recency));
        Ok(Page { items: serde_dynamo::from_items(items)?, next_cursor })
    }

    /// The items of one page of the whole table whose partition starts with either of `kinds`, and
    /// the cursor of the next page. Only migrations may scan.
    pub(crate) async fn scan<T: DeserializeOwned>(
        &self,
        kinds: [&str; 2],
        cursor: Option<String>,
    ) -> Result<(Vec<T>, Option<String>)> {
        let after: Option<Key> = cursor.as_deref().map(serde_json::from_str).transpose()?;
        let request = (self.client.scan().table_name(&self.name).consistent_read(true))
            .set_exclusive_start_key(after.as_ref().map(Key::item))
            .filter_expression("begins_with(pk, :one) OR begins_with(pk, :other)")
            .expression_attribute_values(":one", AttributeValue::S(kinds[0].to_owned()))
            .expression_attribute_values(":other", AttributeValue::S(kinds[1].to_owned()));
        let page = request.send().boxed().await.context("scanning the table")?;
        let next: Option<Key> = page.last_evaluated_key.map(serde_dynamo::from_item).transpose()?;
        Ok((
            serde_dynamo::from_items(page.items.unwrap_or_default())?,
            next.as_ref().map(serde_json::to_string).transpose()?,
        ))
    }

    fn items(&self, query: Query) -> BoxStream<'_, Result<Item>> {
        let pages = stream::try_unfold(Some(query), move |query| async move {
            let Some(query) = query else { return Ok::<_, Error>(None) };
            let mut request = (self.client.query().table_name(&self.name).consistent_read(true))
                .set_index_name(query.by_recency.then(|| "recent".to_owned()))
                .scan_index_forward(!query.newest_first)
                .set_limit(query.page_size.map(|items| items as i32))
                .set_exclusive_start_key(query.after.clone())
                .key_condition_expression("pk = :pk")
                .expression_attribute_values(":pk", AttributeValue::S(query.pk.clone()));
            if let Some((first, last)) = query.range.clone() {
                request = (request
                    .key_condition_expression("pk = :pk AND sk BETWEEN :first AND :last"))
                .expression_attribute_values(":first", AttributeValue::S(first))
                .expression_attribute_values(":last", AttributeValue::S(last));
            }
            let page = request.send().boxed().await.context("querying the table")?;
            let next = page.last_evaluated_key.map(|key| Query { after: Some(key), ..query });
            Ok(Some((stream::iter(page.items.unwrap_or_default()).map(Ok), next)))
        });
        pages.try_flatten().boxed()
    }

    /// Applies all of `writes`, or none if a condition fails.
    ///
    /// A transaction is safe to resend. A lone write may be refused by its own first delivery, so
    /// its condition or its caller must allow for that.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Written> {
        for tried in 0..TRIES {
            let sent = match writes.as_slice() {
                [] => Some(Written::Yes),
                [write] if !matches!(write.action, Action::Check) => self.write(write).await?,
                writes => self.transact(writes).await?,
            };
            match sent {
                Some(written) => return Ok(written),
                None => pause(tried).await,
            }
        }
        bail!("the table stayed too busy to take a write")
    }

    /// A write that has no condition, or whose refusal means that there is nothing left to do.
    pub async fn apply(&self, write: Write) -> Result<()> {
        self.commit(vec![write]).await.map(drop)
    }

    /// `None` means that a transaction was in the way.
    async fn write(&self, write: &Write) -> Result<Option<Written>> {
        macro_rules! send {
            ($request:expr) => {
                (described!($request, self, write).send().boxed().await)
                    .map(drop)
                    .map_err(aws_sdk_dynamodb::Error::from)
            };
        }
        let key = Some(write.key.item());
        let sent = match &write.action {
            Action::Put(item) => send!(self.client.put_item().set_item(Some(item.clone()))),
            Action::Update(update) => {
                send!(self.client.update_item().set_key(key).update_expression(update))
            }
            Action::Delete | Action::Check => send!(self.client.delete_item().set_key(key)),
        };
        match sent {
            Ok(()) => Ok(Some(Written::Yes)),
            Err(error) => match error.code() {
                Some("ConditionalCheckFailedException") => Ok(Some(Written::Refused)),
                Some("TransactionConflictException") => Ok(None),
                _ => Err(error).context("writing the table"),
            },
        }
    }

    async fn transact(&self, writes: &[Write]) -> Result<Option<Written>> {
        let items = writes.iter().map(|write| self.transact_item(write)).collect::<Result<_>>()?;
        let request = self.client.transact_write_items().set_transact_items(Some(items));
        let request = request.client_request_token(crate::new_id());
        for tried in 0..TRIES {
            let Err(error) = request.clone().send().boxed().await else {
                return Ok(Some(Written::Yes));
            };
            match error.as_service_error() {
                // An earlier delivery of this same request is still being applied.
                Some(TransactWriteItemsError::TransactionInProgressException(_)) => {
                    pause(tried).await
                }
                Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) => {
                    let has = |code| {
                        cancelled
                            .cancellation_reasons()
                            .iter()
                            .any(|reason| reason.code() == Some(code))
                    };
                    let busy =
                        ["TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"];
                    return match (has("ConditionalCheckFailed"), busy.into_iter().any(has)) {
                        (true, _) => Ok(Some(Written::Refused)),
                        (false, true) => Ok(None),
                        (false, false) => Err(error).context("writing the table"),
                    };
                }
                _ => return Err(error).context("writing the table"),
            }
        }
        bail!("a transaction stayed in progress")
    }

    fn transact_item(&self, write: &Write) -> Result<TransactWriteItem> {
        let (item, key) = (TransactWriteItem::builder(), Some(write.key.item()));
        let item = match &write.action {
            Action::Put(row) => item.put(
                described!(types::Put::builder().set_item(Some(row.clone())), self, write)
                    .build()?,
            ),
            Action::Update(update) => {
                let update = types::Update::builder().set_key(key).update_expression(update);
                item.update(described!(update, self, write).build()?)
            }
            Action::Delete => {
                item.delete(described!(types::Delete::builder().set_key(key), self, write).build()?)
            }
            Action::Check => item.condition_check(
                described!(types::ConditionCheck::builder().set_key(key), self, write).build()?,
            ),
        };
        Ok(item.build())
    }

    /// Many puts and deletes of distinct items, with no conditions and not as one.
    pub async fn apply_all(&self, writes: Vec<Write>) -> Result<()> {
        let request = |write: Write| {
            let request = match write.action {
                Action::Put(item) => WriteRequest::builder()
                    .put_request(types::PutRequest::builder().set_item(Some(item)).build()?),
                Action::Delete => WriteRequest::builder().delete_request(
                    types::DeleteRequest::builder().set_key(Some(write.key.item())).build()?,
                ),
                Action::Update(_) | Action::Check => bail!("a batch takes only puts and deletes"),
            };
            Ok(request.build())
        };
        let requests = writes.into_iter().map(request).collect::<Result<Vec<_>>>()?;
        let batches = stream::iter(requests).chunks(25).map(Ok);
        batches.try_for_each_concurrent(BATCHES_AT_ONCE, |batch| self.write_batch(batch)).await
    }

    async fn write_batch(&self, mut batch: Vec<WriteRequest>) -> Result<()> {
        for tried in 0..TRIES {
            let sent = self
                .client
                .batch_write_item()
                .request_items(&self.name, batch)
                .send()
                .boxed()
                .await;
            let left = sent.context("writing the table")?.unprocessed_items;
            batch = left.and_then(|mut tables| tables.remove(&self.name)).unwrap_or_default();
            if batch.is_empty() {
                return Ok(());
            }
            pause(tried).await;
        }
        bail!("the table stayed too busy to take a batch")
    }

    /// The items that exist among distinct `keys`, in no order.
    pub(crate) async fn get_all<T: DeserializeOwned>(&self, keys: &[Key]) -> Result<Vec<T>> {
        let mut found = Vec::new();
        'batches: for batch in keys.chunks(100) {
            let keys = Some(batch.iter().map(Key::item).collect());
            let mut wanted =
                types::KeysAndAttributes::builder().set_keys(keys).consistent_read(true).build()?;
            for tried in 0..TRIES {
                let read = self
                    .client
                    .batch_get_item()
                    .request_items(&self.name, wanted)
                    .send()
                    .boxed()
                    .await;
                let read = read.context("reading the table")?;
                found.extend(
                    read.responses
                        .and_then(|mut tables| tables.remove(&self.name))
                        .unwrap_or_default(),
                );
                match read.unprocessed_keys.and_then(|mut tables| tables.remove(&self.name)) {
                    Some(left) if !left.keys.is_empty() => wanted = left,
                    _ => continue 'batches,
                }
                pause(tried).await;
            }
            bail!("the table stayed too busy to read a batch");
        }
        Ok(serde_dynamo::from_items(found)?)
    }
}

/// The SDK's builders share these setters but no trait.
macro_rules! described {
    ($builder:expr, $table:expr, $write:expr) => {
        $builder
            .table_name(&$table.name)
            .set_condition_expression($write.condition.clone())
            .set_expression_attribute_names($write.names())
            .set_expression_attribute_values($write.values())
    };
}
use described;

async fn pause(tried: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(1..=(10 << tried).min(1_000)))).await;
}

/// A cursor leaves out the partition, so no cursor can reach another owner's items.
fn write_cursor(item: &Item, by_recency: bool) -> String {
    let names = if by_recency { &["sk", "recent"][..] } else { &["sk"] };
    let parts: Vec<&str> =
        names.iter().filter_map(|name| item.get(*name)?.as_s().ok()).map(String::as_str).collect();
    cursor_after(&parts.join(" "))
}

pub(crate) fn cursor_after(sort_key: &str) -> String {
    URL_SAFE_NO_PAD.encode(sort_key)
}

fn read_cursor(cursor: &str, query: &Query) -> Result<Item, Problem> {
    let text = URL_SAFE_NO_PAD
        .decode(cursor)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or_default();
    let parts: Vec<&str> = text.split(' ').collect();
    let in_range = query
        .range
        .as_ref()
        .is_none_or(|(first, last)| (first.as_str()..=last.as_str()).contains(&parts[0]));
    let whole = parts.len() == 1 + usize::from(query.by_recency)
        && parts.iter().all(|part| (1..500).contains(&part.len()));
    if !in_range || !whole {
        return Err(Problem::bad_cursor());
    }
    let mut key = Key::new(&query.pk, parts[0]).item();
    key.extend(
        parts.get(1).map(|recent| ("recent".to_owned(), AttributeValue::S((*recent).to_owned()))),
    );
    Ok(key)
}
