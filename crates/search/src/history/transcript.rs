//! A conversation as the passages that are searched.

use consort_domain::error::Result;
use consort_domain::rank::KeywordIndex;
use consort_domain::{chunk, citations};
use consort_protocol::{Millis, Speaker};
use consort_store::{ChatKey, ConversationRow, Owner, Store, TitleState};
use futures::TryStreamExt;

/// A passage of a message, or the title.
#[derive(Clone)]
pub struct Said {
    pub message_id: Option<String>,
    pub speaker: Speaker,
    pub at: Millis,
    pub text: String,
}

pub(super) struct Transcript {
    pub passages: Vec<Said>,
    pub index: KeywordIndex,
}

impl Transcript {
    pub async fn new(passages: Vec<Said>) -> Result<Self> {
        let build = || Self {
            index: KeywordIndex::build(passages.iter().map(|said| &said.text)),
            passages,
        };
        Ok(tokio::task::spawn_blocking(build).await?)
    }
}

pub(super) async fn read(store: &Store, owner: &Owner, row: &ConversationRow) -> Result<Vec<Said>> {
    // A provisional title is the start of a message: it would be found twice, and outlast that message.
    let title = Said {
        message_id: None,
        speaker: Speaker::User,
        at: row.created_at,
        text: row.title.clone(),
    };
    let mut passages = Vec::from_iter((row.title_state == TitleState::Set).then_some(title));
    let chat = ChatKey::new(owner, &row.id)?;
    let mut messages = store.all_messages(&chat, &row.thread);
    while let Some(message) = messages.try_next().await? {
        let body = store.body(&message).await?;
        let content = citations::strip(&body.content, &body.sources);
        let said = |(_, text): (usize, &str)| Said {
            message_id: Some(message.id.clone()),
            speaker: message.role,
            at: message.created_at,
            text: text.to_owned(),
        };
        passages.extend(chunk::split(&content).into_iter().map(said));
    }
    Ok(passages)
}
