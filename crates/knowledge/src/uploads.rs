//! Receives files, in a request or through a presigned form, and keeps those that are images.

use bytes::Bytes;
use consort_domain::error::Result;
use consort_domain::limits::{self, check_size};
use consort_domain::text::{clip, one_line};
use consort_protocol::{Attachment, Problem, UploadForm};
use consort_store::{AttachmentRow, Owner, Store, is_id, new_id};
use tokio::sync::Semaphore;

/// A small file can hold 64 million pixels, so images are decoded one at a time.
static DECODING: Semaphore = Semaphore::const_new(1);

pub enum Upload {
    /// The file came in the request.
    Inline { filename: String, bytes: Bytes },
    /// It was sent through a presigned form.
    Presigned { id: String },
}

#[derive(Clone)]
pub struct Uploads {
    pub store: Store,
}

impl Uploads {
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

    pub async fn add_image(&self, owner: &Owner, upload: Upload) -> Result<Attachment> {
        let (filename, bytes) = self.receive(owner, &upload, "image", limits::IMAGE_BYTES).await?;
        let (original, size) = (bytes.clone(), bytes.len() as u64);
        let turn = DECODING.acquire().await?;
        let prepare = move || {
            let _turn = turn;
            consort_extract::images::prepare(&bytes)
        };
        let image = tokio::task::spawn_blocking(prepare).await??;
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

    /// An upload's name and bytes. A presigned one was counted when its form was made.
    pub(crate) async fn receive(
        &self,
        owner: &Owner,
        upload: &Upload,
        what: &str,
        most: u64,
    ) -> Result<(String, Bytes)> {
        let missing = || {
            Problem::not_found("upload")
                .fix("Send the file to the form from /api/uploads first. An upload is used once.")
        };
        match upload {
            Upload::Inline { filename, bytes } => {
                check_size(what, bytes.len() as u64, most)?;
                self.count_upload(owner).await.map(|()| (plain_name(filename), bytes.clone()))
            }
            Upload::Presigned { id } if is_id(id) => {
                let (files, keys) =
                    (&self.store.files, [owner.scratch(id, "name"), owner.scratch(id, "file")]);
                let (name, size) = tokio::try_join!(files.get(&keys[0]), files.size(&keys[1]))?;
                check_size(what, size.ok_or_else(missing)?, most)?;
                Ok((
                    String::from_utf8_lossy(&name.ok_or_else(missing)?).into_owned(),
                    files.get(&keys[1]).await?.ok_or_else(missing)?,
                ))
            }
            Upload::Presigned { .. } => Err(missing().into()),
        }
    }

    /// What is left by a failure here expires with the rest of `scratch/`.
    pub(crate) async fn use_up(&self, owner: &Owner, upload: &Upload) {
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
