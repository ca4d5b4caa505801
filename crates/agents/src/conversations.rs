//! Changes to a conversation's messages that need no model.

use anyhow::Result;
use consort_domain::limits;
use consort_protocol::{Changed, ImportedMessage, Problem, Speaker};
use consort_store::{
    Body, ChatKey, ChoreKind, ConversationRow, MessageRow, Written, depth, message_id, new_id,
};

use crate::Consort;
use crate::admit::run_in_progress;

/// Tries at a change that a title or summary stored at the same moment can get in the way of.
const TRIES: usize = 5;

impl Consort {
    /// The conversation is gone at once. What it held is erased in the background.
    pub async fn delete_conversation(&self, chat: &ChatKey, trace_id: &str) -> Result<()> {
        for _ in 0..TRIES {
            self.cancel(chat).await?;
            let sweep = ChoreKind::Sweep { chat: chat.clone(), deleted: Vec::new() };
            if self
                .commit_with_chore(&chat.owner, vec![chat.delete_when_idle()], sweep, trace_id)
                .await?
                == Written::Yes
            {
                return Ok(());
            }
        }
        Err(run_in_progress().into())
    }

    /// Makes `id` the variant that is shown, with whatever last followed it.
    pub async fn choose_variant(&self, chat: &ChatKey, id: &str) -> Result<()> {
        for _ in 0..TRIES {
            let conversation = self.idle_conversation(chat).await?;
            let target = self.store.live_message_row(chat, &conversation, id).await?;
            let (mut writes, from) = self.store.switch_to(chat, &conversation, &target.id).await?;
            let leaf = self.store.last_message(chat, &conversation.thread, Some(id)).await?;
            if leaf == conversation.leaf {
                return Ok(());
            }
            writes.push(
                chat.revise(&conversation, self.store.now())
                    .leaf(leaf.as_deref())
                    .no_last_run()
                    .rewriting_from(from)
                    .write(),
            );
            if self.store.commit(writes).await? == Written::Yes {
                self.announce(chat, Changed::Messages).await;
                return Ok(());
            }
        }
        Err(run_in_progress().into())
    }

    /// Deletes a question and every answer to it, given either. What followed them stays.
    pub async fn delete_pair(&self, chat: &ChatKey, id: &str, trace_id: &str) -> Result<()> {
        for _ in 0..TRIES {
            let conversation = self.idle_conversation(chat).await?;
            let (store, thread) = (&self.store, &conversation.thread);
            let mut first = store.live_message_row(chat, &conversation, id).await?;
            if let (Speaker::Assistant, Some(parent)) = (first.role, &first.parent) {
                let parent = store.message_row(chat, thread, parent).await?;
                if parent.role == Speaker::User && !parent.is_deleted() {
                    first = parent;
                }
            }
            let children = store.children(chat, thread, Some(&first.id)).await?;
            let (answers, others): (Vec<_>, Vec<_>) = children
                .into_iter()
                .partition(|row| first.role == Speaker::User && row.role == Speaker::Assistant);
            let mut followed = !others.is_empty();
            for answer in &answers {
                followed =
                    followed || !store.children(chat, thread, Some(&answer.id)).await?.is_empty();
            }
            let pair: Vec<MessageRow> = [first.clone()].into_iter().chain(answers).collect();
            let ids: Vec<String> = pair.iter().map(|row| row.id.clone()).collect();
            let leaf = match &conversation.leaf {
                Some(leaf) if ids.contains(leaf) => self.leaf_without(chat, thread, &ids).await?,
                leaf => leaf.clone(),
            };
            let write = |row: &MessageRow| {
                if followed {
                    chat.put_row(thread, &row.emptied())
                } else {
                    Ok(chat.remove_row(thread, &row.id))
                }
            };
            let mut writes = pair.iter().map(write).collect::<Result<Vec<_>>>()?;
            writes.push(
                chat.revise(&conversation, store.now())
                    .leaf(leaf.as_deref())
                    .no_last_run()
                    .rewriting_from(depth(&first.id))
                    .write(),
            );
            let sweep = ChoreKind::Sweep { chat: chat.clone(), deleted: ids };
            if self.commit_with_chore(&chat.owner, writes, sweep, trace_id).await? == Written::Yes {
                self.announce(chat, Changed::Messages).await;
                return Ok(());
            }
        }
        Err(run_in_progress().into())
    }

    /// Replaces every message. The new ones are written aside and then switched to in one step.
    pub async fn import(
        &self,
        chat: &ChatKey,
        messages: Vec<ImportedMessage>,
        trace_id: &str,
    ) -> Result<()> {
        let (store, read) = (&self.store, self.idle_conversation(chat).await?);
        let thread = new_id();
        let title = messages.first().map(|first| first.content.clone());
        let leaf = self.write_thread(chat, &thread, messages).await?;
        for _ in 0..TRIES {
            let conversation = self.idle_conversation(chat).await?;
            // A question asked or an import made meanwhile must not be lost to this one.
            if (&conversation.thread, &conversation.leaf) != (&read.thread, &read.leaf) {
                break;
            }
            let switch = chat
                .revise(&conversation, store.now())
                .thread(&thread)
                .leaf(leaf.as_deref())
                .no_last_run()
                .rewriting_from(0);
            let switch = switch.provisional_title(title.as_deref().unwrap_or_default()).write();
            let sweep = ChoreKind::Sweep { chat: chat.clone(), deleted: Vec::new() };
            if self.commit_with_chore(&chat.owner, vec![switch], sweep, trace_id).await?
                == Written::Yes
            {
                self.announce(chat, Changed::Messages).await;
                return Ok(());
            }
        }
        Err(run_in_progress().into())
    }

    /// Stores `messages` as one branch, and gives the id of the last.
    pub(crate) async fn write_thread(
        &self,
        chat: &ChatKey,
        thread: &str,
        messages: Vec<ImportedMessage>,
    ) -> Result<Option<String>> {
        check_import(&messages)?;
        let (store, mut leaf, mut writes) = (&self.store, None, Vec::new());
        for ImportedMessage { role, content, sources, notices, status, attachments, created_at } in
            messages
        {
            let mut row = MessageRow::new(
                message_id(leaf.as_deref()),
                leaf,
                role,
                0,
                created_at.unwrap_or_else(|| store.now()),
            );
            row.status = status;
            // An export names its images but does not hold them, so only this conversation's own are kept.
            for id in attachments {
                let own = store
                    .find_attachment(&chat.owner, &id)
                    .await?
                    .is_some_and(|image| image.conversation.as_ref() == Some(&chat.id));
                row.attachments.extend(own.then_some(id));
            }
            leaf = Some(row.id.clone());
            writes.push(
                store
                    .put_message(
                        chat,
                        thread,
                        row,
                        &Body { content, sources, notices, ..Body::default() },
                    )
                    .await?,
            );
        }
        store.table.apply_all(writes).await?;
        Ok(leaf)
    }

    async fn idle_conversation(&self, chat: &ChatKey) -> Result<ConversationRow> {
        let conversation = self.store.conversation(chat).await?;
        if conversation.active_run.is_some() {
            Err(run_in_progress().into())
        } else {
            Ok(conversation)
        }
    }

    /// Where the chosen branch ends once its last messages, `deleting`, have gone: on the variant that
    /// was chosen before them, or else just above them.
    async fn leaf_without(
        &self,
        chat: &ChatKey,
        thread: &str,
        deleting: &[String],
    ) -> Result<Option<String>> {
        let store = &self.store;
        let first = store.find_message(chat, thread, &deleting[0]).await?;
        let parent = first.and_then(|first| first.row.parent);
        match store.next_messages(chat, thread, parent.as_deref(), deleting).await?.first() {
            Some(next) => store.last_message(chat, thread, Some(&next.id)).await,
            None => Ok(parent),
        }
    }
}

fn check_import(messages: &[ImportedMessage]) -> Result<(), Problem> {
    if messages.len() > limits::IMPORTED_MESSAGES {
        return Err(Problem::bad_request(format!(
            "An import takes at most {} messages.",
            limits::IMPORTED_MESSAGES
        )));
    }
    for (number, message) in (1..).zip(messages) {
        if message.role == Speaker::User {
            limits::check_length(
                &format!("message {number}"),
                &message.content,
                limits::MESSAGE_CHARACTERS,
            )?;
        }
        let bytes = message.content.len()
            + serde_json::to_vec(&(&message.sources, &message.notices))
                .map_or(0, |json| json.len());
        limits::check_size(&format!("message {number}"), bytes as u64, 1 << 20)?;
        let mut urls = message.sources.iter().filter_map(|source| source.url.as_deref());
        if urls.any(|url| !url.starts_with("https://") && !url.starts_with("http://")) {
            return Err(Problem::bad_request(format!(
                "A source of message {number} has a url that is not http or https."
            )));
        }
        if message.attachments.len() > limits::IMAGES_PER_MESSAGE {
            return Err(Problem::bad_request(format!(
                "Message {number} has more than {} images.",
                limits::IMAGES_PER_MESSAGE
            )));
        }
    }
    Ok(())
}
