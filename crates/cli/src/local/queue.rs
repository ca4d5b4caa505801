//! Job delivery by tasks. Only the watchdog's messages are stored, since they bring back the rest.

use std::time::Duration;

use async_trait::async_trait;
use consort_domain::error::Result;
use consort_jobs::{Envelope, Handled, Queue, Route, WATCH_INTERVAL};
use consort_protocol::Millis;
use consort_store::{Key, Table, Write, new_id};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::AppLink;

const PARTITION: &str = "WATCHDOG";

pub(super) struct LocalQueue {
    app: AppLink,
    table: Table,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    sk: String,
    envelope: Envelope,
}

impl LocalQueue {
    pub fn new(app: AppLink, table: Table) -> Self {
        Self { app, table }
    }

    /// Takes up what was being watched when the host last stopped.
    pub async fn resume(&self) -> Result<()> {
        let stored: Vec<Stored> = self.table.partition(PARTITION).try_collect().await?;
        stored.into_iter().for_each(|stored| self.watch(stored, 0));
        Ok(())
    }

    fn watch(&self, stored: Stored, mut delay: Millis) {
        let (app, table) = (self.app.clone(), self.table.clone());
        tokio::spawn(async move {
            loop {
                sleep(Duration::from_millis(std::mem::replace(&mut delay, WATCH_INTERVAL))).await;
                let Ok(app) = app.get() else { return };
                if matches!(
                    consort_app::handle(&app, &stored.envelope, false).await,
                    Ok(Handled::Done)
                ) && table.apply(Write::delete(Key::new(PARTITION, &stored.sk))).await.is_ok()
                {
                    return;
                }
            }
        });
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, route: Route, envelope: &Envelope, delay: Millis) -> Result<()> {
        let envelope = envelope.clone();
        if route == Route::Watchdog {
            let stored = Stored { sk: new_id(), envelope };
            self.table.apply(Write::put(Key::new(PARTITION, &stored.sk), &stored)?).await?;
            self.watch(stored, delay);
            return Ok(());
        }
        let app = self.app.get()?;
        tokio::spawn(async move {
            if delay > 0 {
                sleep(Duration::from_millis(delay)).await;
            }
            // A failure is logged there, and the watchdog sends the job again.
            let _ = consort_app::handle(&app, &envelope, route.is_dead()).await;
        });
        Ok(())
    }
}
