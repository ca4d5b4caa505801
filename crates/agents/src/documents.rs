//! Takes in documents and images, and erases documents.

use std::ops::Range;

use anyhow::Result;
use bytes::Bytes;
use consort_domain::limits::{self, check_size};
use consort_domain::text::{clip, one_line};
use consort_protocol::{Attachment, DocumentStatus, Problem, UploadForm};
use consort_store::{
    AttachmentRow, Caller, ChoreKind, DocumentKey, DocumentRow, Owner, Written, is_id, new_id,
};

use crate::{Consort, IngestState, Watched};

pub enum Upload {
    /// The file came in the request.
    Inline { filename: String, bytes: Bytes },
    /// It was sent through a presigned form.
    Presigned { id: String },
}

impl Consort {
    pub async fn upload_form(
        &self,
        owner: &Owner,
        filename: &str,
        size: u64,
    ) -> Result<UploadForm> {
        check_size("file", size, limits::DOCUMENT_BYTES)?;
        self.count_upload(owner).await?;
        let upload_id = new_id();
        self.store
            .files
            .put(&owner.scratch(&upload_id, "name"), plain_name(filename).into())
            .await?;
        let form =
            self.store.files.presigned_form(&owner.scratch(&upload_id, "file"), size).await?;
        Ok(UploadForm { upload_id, url: form.url, fields: form.fields })
    }

    pub async fn add_document(
        &self,
        caller: &Caller,
        upload: Upload,
        trace_id: &str,
    ) -> Result<DocumentRow> {
        let (store, owner) = (&self.store, &caller.owner);
        let (filename, size) = self.describe(owner, &upload).await?;
        check_size("document", size, limits::DOCUMENT_BYTES)?;
        let key = DocumentKey::new(owner, &new_id())?;
        self.start_watching(Watched::Document(key.clone()), trace_id).await?;
        match &upload {
            Upload::Inline { bytes, .. } => store.files.put(&key.original(), bytes.clone()).await?,
            Upload::Presigned { id } => {
                store.files.copy(&owner.scratch(id, "file"), &key.original()).await?
            }
        }
        let row = DocumentRow {
            id: key.id.clone(),
            filename,
            size,
            status: DocumentStatus::Queued,
            progress: 0,
            error: None,
            warning: None,
            created_at: store.now(),
            trace_id: trace_id.to_owned(),
            user_kind: caller.kind,
            passages: 0,
            space: None,
            indexed: false,
            round: 1,
            settled_at: None,
            version: 1,
        };
        let _ = store.commit(key.create(&row)?).await?;
        self.start_ingest(&key, &row).await;
        self.use_up(owner, &upload).await;
        Ok(row)
    }

    /// Runs the ingestion workflow again, which does only what the document lacks.
    pub(crate) async fn ingest_again(&self, key: &DocumentKey, read: &DocumentRow) -> Result<()> {
        self.start_watching(Watched::Document(key.clone()), &read.trace_id).await?;
        let reopen = |row: &mut DocumentRow| {
            if row.settled_at.take().is_some() {
                row.round += 1;
            }
        };
        if let Some(row) = self.store.change_document(key, reopen).await? {
            self.start_ingest(key, &row).await;
        }
        Ok(())
    }

    /// A failure only delays the document, since the watchdog starts it again.
    async fn start_ingest(&self, key: &DocumentKey, row: &DocumentRow) {
        if let Err(error) = self.workflows.start_ingest(&IngestState::first(key, row)).await {
            tracing::warn!(error = format!("{error:#}"), "ingestion was not started");
        }
    }

    /// No search finds the document from this moment. Its files are erased in the background.
    pub async fn delete_document(&self, key: &DocumentKey, trace_id: &str) -> Result<()> {
        loop {
            let row = self.store.document(key).await?;
            let erase = ChoreKind::EraseDocument {
                document: key.clone(),
                passages: row.passages,
                space: row.space.clone(),
            };
            if self.commit_with_chore(&key.owner, key.delete(&row), erase, trace_id).await?
                == Written::Yes
            {
                return Ok(());
            }
        }
    }

    /// Erases `passages` of a deleted document from the cache and the index, then all of its files.
    pub(crate) async fn erase_document(
        &self,
        key: &DocumentKey,
        passages: Range<usize>,
        space: Option<String>,
    ) -> Result<()> {
        for part in passages.start / DocumentRow::PART..passages.end.div_ceil(DocumentRow::PART) {
            if let Some(json) = self.store.files.get(&key.passages(part)).await? {
                let texts: Vec<String> = serde_json::from_slice::<Vec<_>>(&json)?
                    .iter()
                    .map(consort_search::embedded_text)
                    .collect();
                self.store.forget_embeddings(&key.owner, &texts).await?;
            }
        }
        self.library.forget(key);
        self.store.files.delete_folder(&key.folder()).await?;
        if let Some(index) = self.library.index.as_ref().filter(|_| !passages.is_empty()) {
            let mut spaces: Vec<String> = space.into_iter().chain(self.models.space()).collect();
            spaces.dedup();
            index.remove(key, passages, &spaces).await?;
        }
        Ok(())
    }

    pub async fn add_image(&self, owner: &Owner, upload: Upload) -> Result<Attachment> {
        let (filename, size) = self.describe(owner, &upload).await?;
        check_size("image", size, limits::IMAGE_BYTES)?;
        let bytes = match &upload {
            Upload::Inline { bytes, .. } => bytes.clone(),
            Upload::Presigned { id } => self.store.read_file(&owner.scratch(id, "file")).await?,
        };
        let original = bytes.clone();
        let image =
            tokio::task::spawn_blocking(move || consort_extract::images::prepare(&bytes)).await??;
        let attachment = Attachment {
            id: new_id(),
            filename,
            content_type: image.content_type.to_owned(),
            size,
        };
        let (files, keys) = (
            &self.store.files,
            [owner.original_image(&attachment.id), owner.model_image(&attachment.id)],
        );
        tokio::try_join!(
            files.put(&keys[0], original),
            files.put(&keys[1], image.model_bytes.into())
        )?;
        let row = AttachmentRow {
            attachment,
            model_type: image.model_type.to_owned(),
            conversation: None,
        };
        self.store.put_attachment(owner, &row).await?;
        self.use_up(owner, &upload).await;
        Ok(row.attachment)
    }

    /// An upload's name and size. A presigned one was counted when its form was made.
    async fn describe(&self, owner: &Owner, upload: &Upload) -> Result<(String, u64)> {
        let missing = || {
            Problem::not_found("upload")
                .fix("Send the file to the form from /api/uploads first. An upload is used once.")
        };
        match upload {
            Upload::Inline { filename, bytes } => {
                self.count_upload(owner).await.map(|()| (plain_name(filename), bytes.len() as u64))
            }
            Upload::Presigned { id } if is_id(id) => {
                let keys = [owner.scratch(id, "name"), owner.scratch(id, "file")];
                let (name, size) = tokio::try_join!(
                    self.store.files.get(&keys[0]),
                    self.store.files.size(&keys[1])
                )?;
                Ok((
                    String::from_utf8_lossy(&name.ok_or_else(missing)?).into_owned(),
                    size.ok_or_else(missing)?,
                ))
            }
            Upload::Presigned { .. } => Err(missing().into()),
        }
    }

    /// What is left by a failure here expires with the rest of `scratch/`.
    async fn use_up(&self, owner: &Owner, upload: &Upload) {
        if let Upload::Presigned { id } = upload {
            let _ = self.store.files.delete_folder(&owner.scratch_folder(id)).await;
        }
    }

    async fn count_upload(&self, owner: &Owner) -> Result<()> {
        self.store
            .count_use(
                owner,
                "uploadsPerMinute",
                self.store.config().await?.limits.uploads_per_minute,
            )
            .await
    }
}

/// A file's name in any script, without its folders or control characters, and with its ending kept.
fn plain_name(filename: &str) -> String {
    let name = one_line(
        &filename.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, " "),
    );
    match name.rsplit_once('.').filter(|(_, extension)| extension.len() <= 10) {
        _ if name.is_empty() => "untitled".to_owned(),
        Some((stem, extension)) => format!("{}.{extension}", clip(stem, 240)),
        None => clip(&name, 250),
    }
}
