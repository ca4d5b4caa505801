//! The steps of ingestion. Each returns what comes next, so a host's workflow only sequences them,
//! and each can be run again.

use std::time::Duration;

use anyhow::{Result, bail};
use consort_domain::chunk::{self, Section};
use consort_models::{Readiness, Spender};
use consort_protocol::{DocumentStatus, Problem};
use consort_search::{Index, Part, embedded_text};
use consort_store::{DocumentKey, DocumentRow, Owner, Pool};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::{Consort, logs};

/// OpenSearch Serverless shows new passages after about 10 s, or 60 s in its older kind.
const VISIBILITY_POLLS: u32 = 150;

/// What passes between steps: keys and a cursor, never text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IngestState {
    pub owner: Owner,
    pub document_id: String,
    pub round: u32,
    pub step: IngestStep,
    /// The part that `embed` or `index` is at, or how often `wait` has waited.
    pub cursor: usize,
    #[serde(default)]
    pub wait_seconds: u64,
    /// Why the step before `fail` gave up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IngestStep {
    Admit,
    /// Pause for `wait_seconds`, then run this as `admit`.
    Wait,
    Extract,
    Chunk,
    Embed,
    Index,
    Fail,
    Done,
}

type Next = (IngestStep, usize);
const DONE: Next = (IngestStep::Done, 0);

impl IngestState {
    pub(crate) fn first(key: &DocumentKey, row: &DocumentRow) -> Self {
        let (owner, document_id) = (key.owner.clone(), key.id.clone());
        Self {
            owner,
            document_id,
            round: row.round,
            step: IngestStep::Admit,
            cursor: 0,
            wait_seconds: 0,
            error: None,
        }
    }
}

impl Consort {
    /// An error is worth a few retries, after which the host runs [`IngestStep::Fail`].
    pub async fn ingest(&self, state: &IngestState) -> Result<IngestState> {
        let key = DocumentKey::new(&state.owner, &state.document_id)?;
        let mut next = DONE;
        if let Some(row) = self
            .store
            .find_document(&key)
            .await?
            .filter(|row| row.round == state.round && row.settled_at.is_none())
        {
            let step = async {
                tracing::info!(document_id = key.id, step = ?state.step, cursor = state.cursor, "ingestion step");
                let next = self.ingest_step(&key, &row, state).await;
                next.inspect_err(|error| {
                    tracing::warn!(error = format!("{error:#}"), "an ingestion step failed")
                })
            };
            next = step.instrument(logs::span(&row.trace_id)).await?;
        }
        // The document may have been erased while this step, or a dead try at it, was still writing.
        if self.store.find_document(&key).await?.is_none() {
            let first = state.cursor * DocumentRow::PART;
            let written = if state.step == IngestStep::Index {
                first..first + DocumentRow::PART
            } else {
                0..0
            };
            self.erase_document(&key, written, None).await?;
            next = DONE;
        }
        if next == DONE {
            self.leave_ingest_place(&key).await?;
        }
        let (step, cursor) = next;
        Ok(IngestState {
            step,
            cursor,
            wait_seconds: (1 + cursor as u64 / 3).min(20),
            error: None,
            ..state.clone()
        })
    }

    pub(crate) async fn leave_ingest_place(&self, key: &DocumentKey) -> Result<()> {
        match self.capacity.ingests {
            Some(_) => self.store.leave_place(Pool::Ingests, &key.id).await,
            None => Ok(()),
        }
    }

    async fn ingest_step(
        &self,
        key: &DocumentKey,
        row: &DocumentRow,
        state: &IngestState,
    ) -> Result<Next> {
        match state.step {
            IngestStep::Admit | IngestStep::Wait => {
                self.admit_document(key, row, state.cursor).await
            }
            IngestStep::Extract => self.extract(key, row).await,
            IngestStep::Chunk => self.chunk(key).await,
            IngestStep::Embed => self.embed_part(key, row, state.cursor).await,
            IngestStep::Index => match &self.library.index {
                Some(index) => self.index_part(index.as_ref(), key, row, state.cursor).await,
                None => self.settle_document(key, |_| {}).await,
            },
            IngestStep::Fail => {
                tracing::error!(error = state.error, "ingestion gave up");
                self.settle_document(key, |row| match row.passages {
                    0 => row.error = Some("A service that Consort relies on failed while reading the file. Upload it again.".to_owned()),
                    _ if row.status == DocumentStatus::Ready => {}
                    _ => row.warning = Some(keyword_only("The embedding model kept failing.")),
                })
                .await
            }
            IngestStep::Done => Ok(DONE),
        }
    }

    async fn admit_document(
        &self,
        key: &DocumentKey,
        row: &DocumentRow,
        waits: usize,
    ) -> Result<Next> {
        let loading = row.passages > 0
            && self.models.embedder().is_some_and(|model| model.readiness() == Readiness::Loading);
        let has_place = match self.capacity.ingests {
            Some(places) => self.store.take_place(Pool::Ingests, &key.id, places).await?,
            None => true,
        };
        Ok(match row.passages {
            _ if loading || !has_place => (IngestStep::Wait, waits + 1),
            0 => (IngestStep::Extract, 0),
            _ => (IngestStep::Embed, 0),
        })
    }

    async fn extract(&self, key: &DocumentKey, row: &DocumentRow) -> Result<Next> {
        self.store
            .change_document(key, |row| {
                (row.status, row.progress) = (DocumentStatus::Processing, 5)
            })
            .await?;
        let (bytes, filename) =
            (self.store.read_file(&key.original()).await?, row.filename.clone());
        match tokio::task::spawn_blocking(move || consort_extract::extract(&filename, &bytes))
            .await?
        {
            Ok(extracted) => {
                self.store.write_json(&key.sections(), &extracted.sections).await?;
                self.store.files.put(&key.text(), extracted.text.into()).await?;
                Ok((IngestStep::Chunk, 0))
            }
            Err(problem) => {
                self.settle_document(key, |row| row.error = Some(sentence(&problem))).await
            }
        }
    }

    async fn chunk(&self, key: &DocumentKey) -> Result<Next> {
        let text = self.store.read_file(&key.text()).await?;
        let sections: Vec<Section> = self.store.read_json(&key.sections()).await?;
        let passages = tokio::task::spawn_blocking(move || {
            str::from_utf8(&text).map(|text| chunk::passages(text, &sections))
        })
        .await??;
        let parts = stream::iter(0..passages.len().div_ceil(DocumentRow::PART)).map(Ok);
        parts
            .try_for_each_concurrent(8, |part| {
                let passages = &passages
                    [part * DocumentRow::PART..passages.len().min((part + 1) * DocumentRow::PART)];
                async move { self.store.write_json(&key.passages(part), passages).await }
            })
            .await?;
        self.store
            .change_document(key, |row| (row.passages, row.progress) = (passages.len(), 20))
            .await?;
        Ok((IngestStep::Embed, 0))
    }

    async fn embed_part(&self, key: &DocumentKey, row: &DocumentRow, part: usize) -> Result<Next> {
        let space =
            match self.models.embedder().map(|model| model.readiness()).zip(self.models.space()) {
                Some((Readiness::Ready, space)) => space,
                Some((Readiness::Loading, _)) => return Ok((IngestStep::Wait, 0)),
                Some((Readiness::Unavailable(why), _)) => {
                    return self.make_ready(key, None, Some(keyword_only(&why))).await;
                }
                None => return self.make_ready(key, None, None).await,
            };
        if self.store.files.size(&key.vectors(&space, part)).await?.is_none() {
            let texts: Vec<String> =
                self.store.passages(key, part).await?.iter().map(embedded_text).collect();
            let (owner, trace_id) = (key.owner.clone(), row.trace_id.clone());
            let spender = Spender {
                owner,
                kind: row.user_kind,
                trace_id,
                conversation_id: None,
                agent: "ingest",
                model: None,
            };
            let embedded = self
                .models
                .embed(&self.meter(spender, self.store.config().await?), "document", &texts)
                .await;
            if self.store.find_document(key).await?.is_none() {
                return self.store.forget_embeddings(&key.owner, &texts).await.map(|()| DONE);
            }
            match embedded.map_err(anyhow::Error::downcast::<Problem>) {
                Ok(vectors) => self.store.put_vectors(key, &space, part, &vectors.concat()).await?,
                Err(Ok(problem)) => {
                    return self
                        .make_ready(key, None, Some(keyword_only(&sentence(&problem))))
                        .await;
                }
                Err(Err(error)) => return Err(error),
            }
        }
        if part + 1 == row.parts() {
            return self.make_ready(key, Some(space), None).await;
        }
        self.store
            .change_document(key, |row| {
                row.progress = row.progress.max((20 + 80 * (part + 1) / row.parts()) as u8)
            })
            .await?;
        Ok((IngestStep::Embed, part + 1))
    }

    /// From here on the document is searched in full, in process until the index has it.
    async fn make_ready(
        &self,
        key: &DocumentKey,
        space: Option<String>,
        warning: Option<String>,
    ) -> Result<Next> {
        let ready = |row: &mut DocumentRow| {
            if space.is_some() && row.space != space {
                (row.space, row.indexed) = (space.clone(), false);
            }
            (row.status, row.progress, row.warning) = (DocumentStatus::Ready, 100, warning.clone());
        };
        match self.library.index {
            Some(_) => self.store.change_document(key, ready).await.map(|_| (IngestStep::Index, 0)),
            None => self.settle_document(key, ready).await,
        }
    }

    async fn index_part(
        &self,
        index: &dyn Index,
        key: &DocumentKey,
        row: &DocumentRow,
        part: usize,
    ) -> Result<Next> {
        let passages = self.store.passages(key, part).await?;
        let mut vectors = Vec::new();
        if let Some(space) = &row.space {
            vectors = self.store.vectors(key, space, part).await?;
        }
        let vectors = row.space.as_deref().map(|space| (space, vectors.as_slice()));
        if part == 0 {
            index
                .prepare(
                    vectors.map(|(space, vectors)| (space, vectors.len() / passages.len().max(1))),
                )
                .await?;
        }
        index
            .add(Part {
                document: key,
                filename: &row.filename,
                first: part * DocumentRow::PART,
                passages: &passages,
                vectors,
            })
            .await?;
        if part + 1 < row.parts() {
            return Ok((IngestStep::Index, part + 1));
        }
        for _ in 0..VISIBILITY_POLLS {
            if index.visible(key, row.space.as_deref()).await? >= row.passages
                || self.store.find_document(key).await?.is_none()
            {
                return self.settle_document(key, |row| row.indexed = true).await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        bail!("the index never showed all of the document")
    }

    /// Ends the workflow. A document is ready if it has passages, and has failed if not.
    async fn settle_document(
        &self,
        key: &DocumentKey,
        change: impl Fn(&mut DocumentRow),
    ) -> Result<Next> {
        let now = self.store.now();
        self.store
            .change_document(key, |row| {
                change(row);
                row.status =
                    if row.passages > 0 { DocumentStatus::Ready } else { DocumentStatus::Failed };
                (row.progress, row.settled_at) = (100, Some(now));
            })
            .await?;
        Ok(DONE)
    }
}

fn sentence(problem: &Problem) -> String {
    format!("{problem} {}", problem.fix.as_deref().unwrap_or_default()).trim_end().to_owned()
}

fn keyword_only(why: &str) -> String {
    format!("It is searched by keyword only for now. {why}")
}
