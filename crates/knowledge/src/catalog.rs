//! The documents and images that a caller may read.

use consort_domain::error::Result;
use consort_protocol::{Document, DocumentList, DocumentScope, Problem};
use consort_store::{Caller, DocumentKey, DocumentRow, Download, Owner, Paging, Store};

use crate::{Delivery, Downloads};

#[derive(Clone)]
pub struct Catalog {
    pub store: Store,
    pub downloads: Downloads,
}

impl Catalog {
    pub async fn list(
        &self,
        caller: &Caller,
        only: Option<DocumentScope>,
        paging: &Paging,
    ) -> Result<DocumentList> {
        let mut libraries = caller.owner.libraries(caller.kind);
        libraries.retain(|owner| only.is_none_or(|scope| owner.scope() == scope));
        let page = self.store.documents(&libraries, paging).await?;
        Ok(DocumentList { documents: page.items, next_cursor: page.next_cursor })
    }

    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Document> {
        let (key, row) = self.find(caller, id).await?;
        Ok(row.describe(&key.owner))
    }

    pub async fn text(&self, caller: &Caller, id: &str) -> Result<Delivery> {
        let (key, row) = self.find(caller, id).await?;
        let unread = || {
            let why =
                row.error.unwrap_or_else(|| "Wait until the document has been read.".to_owned());
            Problem::not_found("text yet").fix(why)
        };
        let size = self.store.files.size(&key.text()).await?.ok_or_else(unread)?;
        self.downloads
            .stored(&key.text(), size, Download::inline("text/plain; charset=utf-8"))
            .await
    }

    pub async fn original(&self, caller: &Caller, id: &str) -> Result<Delivery> {
        let (key, row) = self.find(caller, id).await?;
        let download = Download::attachment(&row.filename, "application/octet-stream");
        self.downloads.redirect(&key.original(), &download).await
    }

    pub async fn image(&self, owner: &Owner, id: &str) -> Result<Delivery> {
        let image = self.store.attachment(owner, id).await?.attachment;
        self.downloads
            .redirect(&owner.original_image(id), &Download::inline(&image.content_type))
            .await
    }

    async fn find(&self, caller: &Caller, id: &str) -> Result<(DocumentKey, DocumentRow)> {
        self.store.document_among(&caller.owner.libraries(caller.kind), id).await
    }
}
