//! Questions from clients that keep their own history. Each gets a conversation that nothing lists,
//! that is not learned from, and that is deleted soon after its answer.

use anyhow::Result;
use consort_domain::context::WINDOW;
use consort_domain::limits::{self, check_length};
use consort_domain::time::MINUTE;
use consort_protocol::{Chat, ImportedMessage, Problem};
use consort_store::{Caller, ChatKey, ConversationRow, RunKey, new_id};

use crate::{Consort, Upload, Watched};

#[derive(Default)]
pub struct Passing {
    /// The client's system prompt.
    pub instructions: String,
    pub history: Vec<ImportedMessage>,
    pub question: Chat,
    pub images: Vec<Upload>,
}

impl Consort {
    pub async fn ask_in_passing(
        &self,
        caller: &Caller,
        asked: Passing,
        trace_id: &str,
    ) -> Result<RunKey> {
        let Passing { instructions, mut history, mut question, images } = asked;
        // No model would be shown the rest.
        history.drain(..history.len().saturating_sub(WINDOW));
        check_length("system prompt", &instructions, limits::MESSAGE_CHARACTERS)?;
        // Counted first, so that a caller over the limit stores nothing.
        let counted = self.count_ahead(&caller.owner, &question, images.len()).await?;
        let row = ConversationRow::new(None, self.store.now());
        let chat = ChatKey::new(&caller.owner, &row.id)?;
        self.start_watching(Watched::Passing(chat.clone()), trace_id).await?;
        let leaf = self.write_thread(&chat, &row.thread, history).await?;
        self.store
            .put_conversation(
                &caller.owner,
                &ConversationRow { leaf, passing: Some(instructions), ..row },
            )
            .await?;
        for image in images {
            let id = self.add_image(&caller.owner, image).await?.id;
            // Bound at once, it goes with the conversation even if the question is refused.
            if self.store.commit(chat.bind_attachment(&id)?.into()).await?
                == consort_store::Written::Refused
            {
                return Err(Problem::not_found("image").into());
            }
            question.attachments.push(id);
        }
        self.start_or_join(caller, &RunKey::fresh(&chat), &question, Some(counted), trace_id).await
    }

    /// Says whether the conversation is still to be deleted. Its reader gets a minute to finish.
    pub(crate) async fn watch_passing(
        &self,
        chat: &ChatKey,
        patient: bool,
        trace_id: &str,
    ) -> Result<bool> {
        match self.store.find_conversation(chat).await? {
            Some(row) if row.active_run.is_some() || self.store.now() < row.updated_at + MINUTE => {
                return Ok(true);
            }
            Some(_) => self.delete_conversation(chat, trace_id).await?,
            None if patient => return Ok(true),
            None => self.store.sweep(chat, &new_id(), &[]).await?,
        }
        Ok(false)
    }
}
