//! Replaces a conversation's messages with those of an export.

use consort_domain::error::Result;
use consort_domain::limits;
use consort_protocol::{Changed, ImportedMessage, Problem, Speaker};
use consort_runs::run_in_progress;
use consort_store::{BackgroundKind, Body, ChatKey, MessageRow, Written, message_id, new_id};

use crate::Conversations;
use crate::conversations::TRIES;

impl Conversations {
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
            let sweep = BackgroundKind::Sweep { chat: chat.clone(), deleted: Vec::new() };
            if self.jobs.commit_with_job(&chat.owner, vec![switch], sweep, trace_id).await?
                == Written::Yes
            {
                self.runs.announce(chat, Changed::Messages).await;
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
