//! A branch as its reader sees it. A deleted message is passed over: whatever followed it follows
//! the message before it, and is a variant of whatever else does.

use std::future::ready;

use consort_domain::error::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::{ChatKey, ConversationRow, Step, Store, depth};

impl Store {
    /// The chosen branch after the message `parent`, or from the start, oldest first.
    pub fn messages_after<'a>(
        &'a self,
        chat: &'a ChatKey,
        thread: &'a str,
        parent: Option<&str>,
    ) -> BoxStream<'a, Result<Step>> {
        let mut deleted = Vec::new();
        let shown = self.descent(chat, thread, parent).try_filter_map(move |step| {
            if step.row.is_deleted() {
                deleted.push(step);
                return ready(Ok(None));
            }
            ready(Ok(Some((step, std::mem::take(&mut deleted)))))
        });
        shown.and_then(move |(step, deleted)| self.close_up(chat, thread, step, deleted)).boxed()
    }

    /// The branch that ends at the message `last`, newest first.
    pub fn messages_up_to<'a>(
        &'a self,
        chat: &'a ChatKey,
        thread: &'a str,
        last: &str,
    ) -> BoxStream<'a, Result<Step>> {
        // A message is known only once the one before it has been read.
        let start = (self.ancestry(chat, thread, last, 0).fuse(), None);
        let shown = stream::try_unfold(
            start,
            move |(mut steps, mut waiting): (_, Option<Step>)| async move {
                let mut deleted = Vec::new();
                loop {
                    match (steps.try_next().await?, waiting.take()) {
                        (Some(step), None) => {
                            waiting = Some(step).filter(|step| !step.row.is_deleted())
                        }
                        (Some(step), shown) if step.row.is_deleted() => {
                            deleted.insert(0, step);
                            waiting = shown;
                        }
                        (before, Some(shown)) => {
                            let shown = self.close_up(chat, thread, shown, deleted).await?;
                            return Ok(Some((shown, (steps, before))));
                        }
                        (None, None) => return Ok(None),
                    }
                }
            },
        );
        shown.boxed()
    }

    /// One message, on any branch, unless it has been deleted.
    pub async fn find_message(
        &self,
        chat: &ChatKey,
        thread: &str,
        id: &str,
    ) -> Result<Option<Step>> {
        // Its own level and the one above suffice, unless that one's row is deleted.
        let mut near = self.ancestry(chat, thread, id, depth(id).saturating_sub(1)).fuse();
        match (near.try_next().await?.filter(|step| !step.row.is_deleted()), near.try_next().await?)
        {
            (None, _) => Ok(None),
            (_, Some(parent)) if parent.row.is_deleted() => {
                self.messages_up_to(chat, thread, id).try_next().await
            }
            (Some(step), _) => self.close_up(chat, thread, step, Vec::new()).await.map(Some),
        }
    }

    /// The chosen branch, newest first.
    pub async fn latest_messages<'a>(
        &'a self,
        chat: &'a ChatKey,
        conversation: &'a ConversationRow,
    ) -> Result<BoxStream<'a, Result<Step>>> {
        let (thread, Some(leaf)) = (&conversation.thread, &conversation.leaf) else {
            return Ok(stream::empty().boxed());
        };
        let mut shown = self.messages_up_to(chat, thread, leaf);
        if let Some(last) = shown.try_next().await?.filter(|last| last.row.id == *leaf) {
            return Ok(stream::iter([Ok(last)]).chain(shown).boxed());
        }
        // Stored conversations can end in a deleted row, with messages left on another branch.
        Ok(match self.last_message(chat, thread, None).await? {
            Some(last) => self.messages_up_to(chat, thread, &last),
            None => stream::empty().boxed(),
        })
    }

    /// The end of the chosen branch through the message `from`.
    pub async fn last_message(
        &self,
        chat: &ChatKey,
        thread: &str,
        from: Option<&str>,
    ) -> Result<Option<String>> {
        let later = |last, step: Step| {
            ready(Ok(if step.row.is_deleted() { last } else { Some(step.row.id) }))
        };
        self.descent(chat, thread, from).try_fold(from.map(str::to_owned), later).await
    }

    /// `step` in the place of the `deleted` rows that lead to it, which are oldest first.
    async fn close_up(
        &self,
        chat: &ChatKey,
        thread: &str,
        mut step: Step,
        deleted: Vec<Step>,
    ) -> Result<Step> {
        if let Some(first) = deleted.first() {
            step.row.parent.clone_from(&first.row.parent);
        }
        for passed in deleted {
            step.variants.extend(passed.variants);
            step.deleted_siblings.extend(passed.deleted_siblings);
        }
        for id in std::mem::take(&mut step.deleted_siblings) {
            let hidden = self.next_messages(chat, thread, Some(&id), &[]).await?;
            step.variants.extend(hidden.into_iter().map(|row| row.id));
        }
        // What follows an id's depth sorts by time.
        step.variants.sort_by(|a, b| a.rsplit('-').next().cmp(&b.rsplit('-').next()));
        Ok(step)
    }
}
