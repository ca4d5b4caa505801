//! Background jobs. Each is a row, written with the change that causes it and deleted when done.

use consort_domain::error::Result;
use consort_protocol::{Millis, UserKind};
use serde::{Deserialize, Serialize};

use crate::{ChatKey, DocumentKey, Key, Owner, RunKey, Store, Write, Written, new_id};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackgroundKey {
    pub owner: Owner,
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackgroundJob {
    pub kind: BackgroundKind,
    pub trace_id: String,
    pub attempt: u32,
    /// When it may next be claimed: the end of a lease, or of the pause after a failure.
    pub leased_until: Millis,
    /// Which claim holds the lease.
    pub worker: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum BackgroundKind {
    /// The title, the summary and memory, after a run.
    #[serde(rename = "afterwards")]
    PostRun {
        run: RunKey,
    },
    /// Erases what a deleted conversation, or its `deleted` messages, left behind.
    Sweep {
        chat: ChatKey,
        deleted: Vec<String>,
    },
    /// Ingests each of the owner's documents again.
    Reindex {
        owner: Owner,
    },
    EmbedMemories {
        kind: UserKind,
    },
    /// Brings the search index up to date with the owner's conversations.
    IndexHistory,
    /// Erases everything of the owner's, whose account has been deleted.
    EraseAccount,
    /// Moves a guest's data to the owner, who has signed in where they were that guest.
    MoveGuest {
        guest: Owner,
    },
    EraseDocument {
        document: DocumentKey,
        passages: usize,
        space: Option<String>,
    },
}

impl BackgroundKind {
    /// What follows a run can be done without. The rest is tried for about half an hour.
    pub fn max_attempts(&self) -> u32 {
        if self.run().is_some() { consort_domain::run::MAX_ATTEMPTS } else { 12 }
    }

    /// The run that it follows, if any.
    pub fn run(&self) -> Option<&RunKey> {
        if let Self::PostRun { run } = self { Some(run) } else { None }
    }

    /// Whether it erases something that a user has deleted.
    pub fn erases(&self) -> bool {
        matches!(self, Self::Sweep { .. } | Self::EraseAccount | Self::EraseDocument { .. })
    }
}

impl BackgroundKey {
    pub fn fresh(owner: &Owner) -> Self {
        Self { owner: owner.clone(), id: new_id() }
    }

    pub fn after(run: &RunKey) -> Self {
        Self { owner: run.chat.owner.clone(), id: run.id.clone() }
    }

    fn key(&self) -> Key {
        Key::new(partition(&self.owner), &self.id)
    }

    pub fn put(&self, kind: BackgroundKind, trace_id: &str) -> Result<Write> {
        let job = BackgroundJob {
            kind,
            trace_id: trace_id.to_owned(),
            attempt: 0,
            leased_until: 0,
            worker: None,
            error: None,
        };
        Write::put(self.key(), &job)
    }

    pub fn delete(&self) -> Write {
        Write::delete(self.key())
    }
}

fn partition(owner: &Owner) -> String {
    format!("CHORES#{owner}")
}

impl Store {
    pub async fn has_background_jobs(&self, owner: &Owner) -> Result<bool> {
        self.has_items(partition(owner)).await
    }

    pub async fn background_job(&self, key: &BackgroundKey) -> Result<Option<BackgroundJob>> {
        self.table.get(&key.key()).await
    }

    /// Takes or keeps the job as `job.worker`, unless another worker has made this attempt.
    pub async fn hold_background_job(
        &self,
        key: &BackgroundKey,
        job: &BackgroundJob,
    ) -> Result<Written> {
        let write = Write::put(key.key(), job)?.when("#attempt < :attempt OR #worker = :worker");
        self.commit(vec![write.number(":attempt", job.attempt).any(":worker", &job.worker)?]).await
    }
}
