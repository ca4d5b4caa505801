//! Questions from clients that keep their own history. Each gets a conversation that nothing lists,
//! that is not learned from, and that is deleted soon after its answer.

use consort_domain::context::WINDOW;
use consort_domain::error::Result;
use consort_domain::limits::{self, check_length};
use consort_domain::time::MINUTE;
use consort_jobs::{Jobs, Watched};
use consort_knowledge::{Upload, Uploads};
use consort_protocol::{Chat, ImportedMessage, Problem};
use consort_runs::Runs;
use consort_store::{Caller, ChatKey, ConversationRow, RunKey, Store, new_id};

use crate::Conversations;

#[derive(Default)]
pub struct EphemeralQuestion {
    pub system_prompt: String,
    pub history: Vec<ImportedMessage>,
    pub question: Chat,
    pub images: Vec<Upload>,
}

#[derive(Clone)]
pub struct Ephemeral {
    pub store: Store,
    pub jobs: Jobs,
    pub runs: Runs,
    pub conversations: Conversations,
    pub uploads: Uploads,
}

impl Ephemeral {
    pub async fn ask(
        &self,
        caller: &Caller,
        asked: EphemeralQuestion,
        trace_id: &str,
    ) -> Result<RunKey> {
        let EphemeralQuestion { system_prompt, mut history, mut question, images } = asked;
        // No model would be shown the rest.
        history.drain(..history.len().saturating_sub(WINDOW));
        check_length("system prompt", &system_prompt, limits::MESSAGE_CHARACTERS)?;
        // Counted first, so that a caller over the limit stores nothing.
        let counted = self.runs.check_rate(&caller.owner, &question, images.len()).await?;
        let row = ConversationRow::new(None, self.store.now());
        let chat = ChatKey::new(&caller.owner, &row.id)?;
        self.jobs.start_watching(Watched::Ephemeral(chat.clone()), trace_id).await?;
        let leaf = self.conversations.write_thread(&chat, &row.thread, history).await?;
        self.store
            .put_conversation(
                &caller.owner,
                &ConversationRow { leaf, system_prompt: Some(system_prompt), ..row },
            )
            .await?;
        for image in images {
            let id = self.uploads.add_image(&caller.owner, image).await?.id;
            // Bound at once, it goes with the conversation even if the question is refused.
            if self.store.commit(chat.bind_attachment(&id)?.into()).await?
                == consort_store::Written::Refused
            {
                return Err(Problem::not_found("image").into());
            }
            question.attachments.push(id);
        }
        self.runs
            .start_or_join(caller, &RunKey::fresh(&chat), &question, Some(counted), trace_id)
            .await
    }

    /// Says whether the conversation is still to be deleted. Its reader gets a minute to finish.
    pub async fn watch(&self, chat: &ChatKey, may_appear: bool, trace_id: &str) -> Result<bool> {
        match self.store.find_conversation(chat).await? {
            Some(row) if row.active_run.is_some() || self.store.now() < row.updated_at + MINUTE => {
                return Ok(true);
            }
            Some(_) => self.conversations.delete_conversation(chat, trace_id).await?,
            None if may_appear => return Ok(true),
            None => self.store.sweep(chat, &new_id(), &[]).await?,
        }
        Ok(false)
    }
}
