//! A document's item, which is also its ingestion job, and the names of its files.

use anyhow::Result;
use bytes::Bytes;
use consort_domain::chunk::Passage;
use consort_protocol::{Document, DocumentStatus, Millis, Problem, UserKind};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Key, Owner, Page, Paging, Store, Write, Written, is_id};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DocumentKey {
    pub owner: Owner,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentRow {
    pub id: String,
    pub filename: String,
    pub size: u64,
    pub status: DocumentStatus,
    pub progress: u8,
    pub error: Option<String>,
    pub warning: Option<String>,
    pub created_at: Millis,
    pub trace_id: String,
    pub user_kind: UserKind,
    /// Above zero once the passages are stored, from which moment they are searched.
    pub passages: usize,
    /// The embedding model that all of its vectors are from.
    pub space: Option<String>,
    /// The host's search index has made every passage visible.
    pub indexed: bool,
    /// Counts runs of the ingestion workflow.
    pub round: u32,
    /// When the latest of them ended.
    pub settled_at: Option<Millis>,
    pub version: u64,
}

impl DocumentRow {
    /// Passages and vectors are filed in parts of this many, which is also one embedding step.
    pub const PART: usize = 256;

    pub fn parts(&self) -> usize {
        self.passages.div_ceil(Self::PART)
    }

    /// What a search needs to know, so a change to it is a change to the library.
    fn searched(&self) -> impl PartialEq {
        (
            self.passages,
            self.space.clone(),
            self.indexed,
            self.status == DocumentStatus::Failed,
            self.settled_at,
        )
    }
}

impl From<DocumentRow> for Document {
    fn from(row: DocumentRow) -> Self {
        let DocumentRow {
            id,
            filename,
            size,
            status,
            progress,
            error,
            warning,
            created_at,
            passages,
            ..
        } = row;
        let indexed = row.settled_at.is_some() && status == DocumentStatus::Ready;
        Self {
            id,
            filename,
            size,
            status,
            progress,
            chunk_count: passages,
            indexed,
            error,
            warning,
            created_at,
        }
    }
}

#[derive(Default, Deserialize)]
struct LibraryRow {
    version: u64,
}

impl DocumentKey {
    pub fn new(owner: &Owner, id: &str) -> Result<Self, Problem> {
        let key = Self { owner: owner.clone(), id: id.to_owned() };
        is_id(id).then_some(key).ok_or_else(|| Problem::not_found("document"))
    }

    fn key(&self) -> Key {
        Key::new(partition(&self.owner), format!("DOC#{}", self.id))
    }

    pub fn folder(&self) -> String {
        format!("{}/documents/{}", self.owner.folder(), self.id)
    }

    pub fn original(&self) -> String {
        format!("{}/original", self.folder())
    }

    pub fn text(&self) -> String {
        format!("{}/text", self.folder())
    }

    pub fn sections(&self) -> String {
        format!("{}/sections", self.folder())
    }

    pub fn passages(&self, part: usize) -> String {
        format!("{}/passages/{part}", self.folder())
    }

    pub fn vectors(&self, space: &str, part: usize) -> String {
        format!("{}/vectors/{space}/{part}", self.folder())
    }

    pub fn create(&self, row: &DocumentRow) -> Result<Vec<Write>> {
        Ok(vec![Write::put(self.key(), row)?.if_absent(), library_changed(&self.owner)])
    }

    /// Deletes the item as it was read.
    pub fn delete(&self, read: &DocumentRow) -> Vec<Write> {
        let delete =
            Write::delete(self.key()).when("#version = :read").number(":read", read.version);
        vec![delete, library_changed(&self.owner)]
    }
}

fn partition(owner: &Owner) -> String {
    format!("LIBRARY#{owner}")
}

fn library_changed(owner: &Owner) -> Write {
    Write::update(Key::new(partition(owner), "VERSION"), "ADD #version :one").number(":one", 1)
}

impl Store {
    pub async fn find_document(&self, key: &DocumentKey) -> Result<Option<DocumentRow>> {
        self.table.get(&key.key()).await
    }

    pub async fn document(&self, key: &DocumentKey) -> Result<DocumentRow> {
        Ok(self.find_document(key).await?.ok_or_else(|| Problem::not_found("document"))?)
    }

    /// Newest first.
    pub async fn documents(&self, owner: &Owner, paging: &Paging) -> Result<Page<DocumentRow>> {
        self.table.page(Query::prefix(partition(owner), "DOC#").newest_first(), paging).await
    }

    /// Newest first, fetched `page_size` at a time.
    pub fn all_documents(
        &self,
        owner: &Owner,
        page_size: usize,
    ) -> BoxStream<'_, Result<DocumentRow>> {
        self.table
            .query(Query::prefix(partition(owner), "DOC#").newest_first().page_size(page_size))
    }

    /// Changes whenever a search of the owner's documents could give another result.
    pub async fn library_version(&self, owner: &Owner) -> Result<u64> {
        let row: Option<LibraryRow> =
            self.table.get(&Key::new(partition(owner), "VERSION")).await?;
        Ok(row.unwrap_or_default().version)
    }

    /// Applies `change`, which may be called more than once. `None` means the document is gone.
    pub async fn change_document(
        &self,
        key: &DocumentKey,
        change: impl Fn(&mut DocumentRow),
    ) -> Result<Option<DocumentRow>> {
        while let Some(read) = self.find_document(key).await? {
            let mut row = read.clone();
            change(&mut row);
            if row == read {
                return Ok(Some(row));
            }
            row.version += 1;
            let mut writes = vec![
                Write::put(key.key(), &row)?.when("#version = :read").number(":read", read.version),
            ];
            writes.extend((row.searched() != read.searched()).then(|| library_changed(&key.owner)));
            if self.commit(writes).await? == Written::Yes {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    pub async fn passages(&self, key: &DocumentKey, part: usize) -> Result<Vec<Passage>> {
        self.read_json(&key.passages(part)).await
    }

    /// A part's vectors, end to end.
    pub async fn vectors(&self, key: &DocumentKey, space: &str, part: usize) -> Result<Vec<f32>> {
        Ok(floats(&self.read_file(&key.vectors(space, part)).await?))
    }

    pub async fn put_vectors(
        &self,
        key: &DocumentKey,
        space: &str,
        part: usize,
        vectors: &[f32],
    ) -> Result<()> {
        self.files.put(&key.vectors(space, part), Bytes::from(float_bytes(vectors))).await
    }
}

pub(crate) fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks::<4>().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

pub(crate) fn float_bytes(floats: &[f32]) -> Vec<u8> {
    floats.iter().flat_map(|value| value.to_le_bytes()).collect()
}
