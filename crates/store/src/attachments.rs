//! Images for messages. One belongs to the first conversation that uses it, and is erased with it.

use consort_domain::error::Result;
use consort_protocol::{Attachment, Problem};
use serde::{Deserialize, Serialize};

use crate::{ChatKey, Key, Owner, Store, Write, is_id};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentRow {
    #[serde(flatten)]
    pub attachment: Attachment,
    /// The type of the copy that models are sent.
    pub model_type: String,
    pub conversation: Option<String>,
}

impl Owner {
    fn attachment_key(&self, id: &str) -> Key {
        Key::new(self.partition(), format!("IMAGE#{id}"))
    }

    fn attachment_folder(&self, id: &str) -> String {
        format!("{}/images/{id}", self.folder())
    }

    pub fn original_image(&self, id: &str) -> String {
        format!("{}/original", self.attachment_folder(id))
    }

    pub fn model_image(&self, id: &str) -> String {
        format!("{}/model", self.attachment_folder(id))
    }
}

impl ChatKey {
    pub fn bind_attachment(&self, id: &str) -> Result<[Write; 2]> {
        let bind = Write::update(self.owner.attachment_key(id), "SET #conversation = :chat")
            .when("attribute_exists(pk) AND (attribute_not_exists(#conversation) OR #conversation = :chat)")
            .text(":chat", &self.id);
        Ok([bind, Write::put(self.item(format!("IMAGE#{id}")), &serde_json::json!({}))?])
    }
}

impl Store {
    pub async fn put_attachment(&self, owner: &Owner, row: &AttachmentRow) -> Result<()> {
        self.table.apply(Write::put(owner.attachment_key(&row.attachment.id), row)?).await
    }

    pub async fn find_attachment(&self, owner: &Owner, id: &str) -> Result<Option<AttachmentRow>> {
        if is_id(id) { self.table.get(&owner.attachment_key(id)).await } else { Ok(None) }
    }

    pub async fn attachment(&self, owner: &Owner, id: &str) -> Result<AttachmentRow> {
        Ok(self
            .find_attachment(owner, id)
            .await?
            .ok_or_else(|| Problem::not_found("attachment"))?)
    }

    pub(crate) async fn erase_attachment(&self, owner: &Owner, id: &str) -> Result<()> {
        self.files.delete_folder(&owner.attachment_folder(id)).await?;
        self.table.apply(Write::delete(owner.attachment_key(id))).await
    }
}
