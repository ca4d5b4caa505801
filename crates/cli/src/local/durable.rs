//! Runs the table's requests on one thread, and answers each write once it is on disk.
//!
//! SQLite would sync after every commit while holding the only connection. Here a second thread
//! syncs its log, so reads go on meanwhile, and the writes of that moment share the next sync.

use std::fs::File;
use std::sync::mpsc::{self, Receiver, Sender};

use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use consort_domain::error::{Context, Result};
use tokio::sync::oneshot;

use super::database::{Database, operation, response};

const READS: [&str; 4] = ["GetItem", "Query", "Scan", "BatchGetItem"];

type Answer = (u16, Vec<u8>);
type Reply = oneshot::Sender<Answer>;

#[derive(Clone, Debug)]
pub(super) struct Durable(Sender<(HttpRequest, Reply)>);

impl Durable {
    pub fn start(database: Database) -> Result<Self> {
        let log = database.leave_syncing_to_caller()?;
        let ((requests, asked), (written, unsynced)) =
            (mpsc::channel::<(HttpRequest, Reply)>(), mpsc::channel());
        let answer = move || {
            // A request whose caller has gone is still applied, as it would be over a network.
            for (request, reply) in asked {
                let answer = || {
                    database.answer(operation(&request), request.body().bytes().unwrap_or_default())
                };
                let Ok(answer) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(answer))
                else {
                    continue;
                };
                match READS.contains(&operation(&request)) {
                    true => drop(reply.send(answer)),
                    false => drop(written.send((answer, reply))),
                }
            }
        };
        std::thread::Builder::new().name("table".to_owned()).spawn(answer)?;
        std::thread::Builder::new()
            .name("table-sync".to_owned())
            .spawn(move || sync(&log, &unsynced))?;
        Ok(Self(requests))
    }
}

fn sync(log: &File, unsynced: &Receiver<(Answer, Reply)>) {
    while let Ok(first) = unsynced.recv() {
        let group: Vec<_> = [first].into_iter().chain(unsynced.try_iter()).collect();
        if let Err(error) = flush(log) {
            // The system may have dropped the pages, and a second sync would then report success.
            tracing::error!(%error, "the table could not be written to disk");
            std::process::exit(1);
        }
        group.into_iter().for_each(|(answer, reply)| drop(reply.send(answer)));
    }
}

/// On macOS, `sync_data` would empty the drive's whole cache, which SQLite does not ask for either.
fn flush(log: &File) -> std::io::Result<()> {
    #[cfg(unix)]
    if cfg!(target_os = "macos") {
        return Ok(rustix::fs::fsync(log)?);
    }
    log.sync_data()
}

impl HttpConnector for Durable {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((request, reply));
        HttpConnectorFuture::new(async move {
            response(
                answer
                    .await
                    .context("the table did not answer")
                    .map_err(|error| ConnectorError::other(error.into(), None))?,
            )
        })
    }
}
