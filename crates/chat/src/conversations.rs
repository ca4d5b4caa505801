//! Starts, lists, changes and deletes conversations.

use std::sync::Arc;

use consort_domain::error::Result;
use consort_domain::limits::{TITLE_CHARACTERS, check_length};
use consort_domain::text::one_line;
use consort_jobs::Jobs;
use consort_models::Models;
use consort_protocol::{Changed, ConversationFields, Problem};
use consort_runs::{Runs, run_in_progress};
use consort_search::Library;
use consort_store::{
    BackgroundKind, ChatKey, ConversationRow, Owner, Page, Paging, Store, Written,
};

/// Tries at a change that a title or summary stored at the same moment can get in the way of.
pub(crate) const TRIES: usize = 5;

#[derive(Clone)]
pub struct Conversations {
    pub store: Store,
    pub jobs: Jobs,
    pub runs: Runs,
    pub models: Models,
    pub library: Arc<Library>,
}

impl Conversations {
    pub async fn list(&self, owner: &Owner, paging: &Paging) -> Result<Page<ConversationRow>> {
        self.store.conversations(owner, paging).await
    }

    pub async fn get(&self, chat: &ChatKey) -> Result<ConversationRow> {
        self.store.conversation(chat).await
    }

    pub async fn create(
        &self,
        owner: &Owner,
        fields: ConversationFields,
    ) -> Result<ConversationRow> {
        let mut row = self.store.create_conversation(owner, title(&fields)?).await?;
        row.model = fields.model.filter(|model| !model.is_empty());
        if row.model.is_some() {
            self.choose_model(&ChatKey::new(owner, &row.id)?, row.model.as_deref()).await?;
        }
        Ok(row)
    }

    pub async fn change(
        &self,
        chat: &ChatKey,
        fields: &ConversationFields,
    ) -> Result<ConversationRow> {
        if let Some(model) = &fields.model {
            self.choose_model(chat, Some(model.as_str()).filter(|model| !model.is_empty())).await?;
        }
        if fields.title.is_some() || fields.model.is_none() {
            let title =
                title(fields)?.ok_or_else(|| Problem::bad_request("The title is empty."))?;
            self.store.rename(chat, &title).await?;
            self.runs.announce(chat, Changed::Details).await;
        }
        self.get(chat).await
    }

    pub async fn choose_model(&self, chat: &ChatKey, model: Option<&str>) -> Result<()> {
        let allowed = self.models.allowed(&self.store.config().await?);
        if model.is_some_and(|model| !allowed.iter().any(|allowed| allowed == model)) {
            let problem = Problem::bad_request("The admin has not allowed that model.");
            return Err(problem.fix(format!("Choose one of: {}.", allowed.join(", "))).into());
        }
        self.store.set_model(chat, model).await?;
        self.runs.announce(chat, Changed::Details).await;
        Ok(())
    }

    /// The conversation is gone at once. What it held is erased in the background.
    pub async fn delete_conversation(&self, chat: &ChatKey, trace_id: &str) -> Result<()> {
        for _ in 0..TRIES {
            self.runs.cancel(chat).await?;
            let sweep = BackgroundKind::Sweep { chat: chat.clone(), deleted: Vec::new() };
            if self
                .jobs
                .commit_with_job(&chat.owner, vec![chat.delete_when_idle()], sweep, trace_id)
                .await?
                == Written::Yes
            {
                return Ok(());
            }
        }
        Err(run_in_progress().into())
    }

    /// Erases what deleting the conversation, or its messages `deleted`, has left behind.
    pub async fn sweep(&self, chat: &ChatKey, job_id: &str, deleted: &[String]) -> Result<()> {
        // The sweep erases the list of its sockets, so they are told first.
        if self.store.find_conversation(chat).await?.is_none() {
            self.runs.announce(chat, Changed::Deleted).await;
        }
        self.store.sweep(chat, job_id, deleted).await?;
        self.library.history.unindex_outdated(&chat.owner, &chat.id).await
    }

    pub(crate) async fn idle_conversation(&self, chat: &ChatKey) -> Result<ConversationRow> {
        let conversation = self.store.conversation(chat).await?;
        if conversation.active_run.is_some() {
            Err(run_in_progress().into())
        } else {
            Ok(conversation)
        }
    }
}

fn title(body: &ConversationFields) -> Result<Option<String>, Problem> {
    let title = body.title.as_deref().map(one_line).filter(|title| !title.is_empty());
    check_length("title", title.as_deref().unwrap_or_default(), TITLE_CHARACTERS).map(|()| title)
}
