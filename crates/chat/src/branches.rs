//! Chooses and deletes variants in a conversation's tree of messages.

use consort_domain::error::Result;
use consort_protocol::{Changed, Speaker};
use consort_runs::run_in_progress;
use consort_store::{BackgroundKind, ChatKey, MessageRow, Written, depth};

use crate::Conversations;
use crate::conversations::TRIES;

impl Conversations {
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
                self.runs.announce(chat, Changed::Messages).await;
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
            let sweep = BackgroundKind::Sweep { chat: chat.clone(), deleted: ids };
            if self.jobs.commit_with_job(&chat.owner, writes, sweep, trace_id).await?
                == Written::Yes
            {
                self.runs.announce(chat, Changed::Messages).await;
                return Ok(());
            }
        }
        Err(run_in_progress().into())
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
