//! Walks a conversation's tree of messages along one branch.

use std::cmp::Reverse;
use std::future::ready;

use consort_domain::error::Result;
use consort_protocol::Problem;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::table::Query;
use crate::{ChatKey, ConversationRow, MessageRow, Store, Write, depth};

/// Rows that one call fetches. A turn's context takes one call unless it is thick with variants.
const PAGE: usize = 100;
/// Leaves room in a transaction for the change that a switch of branch is part of.
const SWITCHES: usize = 80;
const DEEPEST: u32 = 999_999;

/// A row on a branch, with the rows that could stand in its place.
#[derive(Clone, Debug)]
pub struct Step {
    pub row: MessageRow,
    /// The ids of the messages beside it, and its own unless it is deleted.
    pub variants: Vec<String>,
    /// The ids of deleted rows beside it, under which further variants may be.
    pub(crate) deleted_siblings: Vec<String>,
}

impl Store {
    /// The branch that ends at `last`, newest first, down to the depth `floor`.
    pub fn ancestry(
        &self,
        chat: &ChatKey,
        thread: &str,
        last: &str,
        floor: u32,
    ) -> BoxStream<'_, Result<Step>> {
        let levels = self.levels(chat, thread, floor, depth(last), true);
        let steps = levels.scan(Some(last.to_owned()), |wanted, level| {
            let step = level.map(|level| {
                let row = level.iter().find(|row| Some(&row.id) == wanted.as_ref())?.clone();
                wanted.clone_from(&row.parent);
                Some(step(row, &level))
            });
            ready(step.transpose())
        });
        steps.boxed()
    }

    /// The chosen branch below `parent`, or from the start, oldest first. It passes by a variant of
    /// which every message has been deleted.
    pub fn descent(
        &self,
        chat: &ChatKey,
        thread: &str,
        parent: Option<&str>,
    ) -> BoxStream<'_, Result<Step>> {
        let levels = self.levels(
            chat,
            thread,
            parent.map_or(0, |id| depth(id).saturating_add(1)),
            DEEPEST,
            false,
        );
        let start = (levels, parent.map(str::to_owned), chat.clone(), thread.to_owned());
        let steps =
            stream::try_unfold(start, move |(mut levels, parent, chat, thread)| async move {
                let level = levels.try_next().await?.unwrap_or_default();
                let children = children_by_choice(&level, parent.as_deref());
                for row in &children {
                    let leads_on = !row.is_deleted()
                        || children.len() == 1
                        || !self
                            .next_messages(&chat, &thread, Some(&row.id), &[])
                            .await?
                            .is_empty();
                    if leads_on {
                        return Ok(Some((
                            step(row.clone(), &level),
                            (levels, Some(row.id.clone()), chat, thread),
                        )));
                    }
                }
                Ok(None)
            });
        steps.boxed()
    }

    /// The messages that a reader could see straight after `parent`, the chosen one first. Deleted
    /// rows are looked through, and so are those in `deleting`.
    pub async fn next_messages(
        &self,
        chat: &ChatKey,
        thread: &str,
        parent: Option<&str>,
        deleting: &[String],
    ) -> Result<Vec<MessageRow>> {
        let is_gone = |row: &MessageRow| row.is_deleted() || deleting.contains(&row.id);
        let mut levels =
            self.levels(chat, thread, parent.map_or(0, |id| depth(id) + 1), DEEPEST, false);
        let mut found = children_by_choice(&levels.try_next().await?.unwrap_or_default(), parent);
        while found.iter().any(is_gone) {
            let level = levels.try_next().await?.unwrap_or_default();
            let look_through = |row: MessageRow| {
                if is_gone(&row) { children_by_choice(&level, Some(&row.id)) } else { vec![row] }
            };
            found = found.into_iter().flat_map(look_through).collect();
        }
        Ok(found)
    }

    /// Every variant that follows `parent`.
    pub async fn children(
        &self,
        chat: &ChatKey,
        thread: &str,
        parent: Option<&str>,
    ) -> Result<Vec<MessageRow>> {
        let at = parent.map_or(0, |id| depth(id) + 1);
        let mut level =
            self.levels(chat, thread, at, at, false).try_next().await?.unwrap_or_default();
        level.retain(|row| row.parent.as_deref() == parent);
        Ok(level)
    }

    /// The writes that put `target` on the chosen branch, and the first depth that they change.
    pub async fn switch_to(
        &self,
        chat: &ChatKey,
        read: &ConversationRow,
        target: &str,
    ) -> Result<(Vec<Write>, u32)> {
        let mut current =
            self.ancestry(chat, &read.thread, read.leaf.as_deref().unwrap_or(target), 0);
        let mut wanted = self.ancestry(chat, &read.thread, target, 0);
        let mut beside = current.try_next().await?;
        let (mut writes, mut from) = (Vec::new(), depth(target) + 1);
        while let Some(Step { row, variants, deleted_siblings }) = wanted.try_next().await? {
            while beside.as_ref().is_some_and(|step| depth(&step.row.id) > depth(&row.id)) {
                beside = current.try_next().await?;
            }
            if beside.as_ref().is_some_and(|step| step.row.id == row.id) {
                break;
            }
            from = depth(&row.id);
            if !deleted_siblings.is_empty() || variants.iter().any(|id| *id != row.id) {
                writes.push(chat.choose_row(&read.thread, &row.id, read.revision + 1));
            }
        }
        if writes.len() > SWITCHES {
            let problem =
                Problem::bad_request("That message is on a branch far from the chosen one.");
            return Err(problem.fix("Choose the earlier variant that leads to it first.").into());
        }
        Ok((writes, from))
    }

    /// The rows of each depth in turn.
    fn levels(
        &self,
        chat: &ChatKey,
        thread: &str,
        first: u32,
        last: u32,
        newest_first: bool,
    ) -> BoxStream<'_, Result<Vec<MessageRow>>> {
        if first > last {
            return stream::empty().boxed();
        }
        let bound = |depth: u32| chat.message_key(thread, &format!("{depth:06}")).sk;
        let query =
            Query::between(chat.partition(), bound(first), bound(last) + "~").page_size(PAGE);
        let rows =
            self.table.query::<MessageRow>(if newest_first { query.newest_first() } else { query });
        let levels = stream::try_unfold(
            (rows.fuse(), None),
            async |(mut rows, ahead): (_, Option<MessageRow>)| {
                let mut level = Vec::from_iter(ahead);
                while let Some(row) = rows.try_next().await? {
                    if level.first().is_some_and(|first| depth(&first.id) != depth(&row.id)) {
                        return Ok(Some((level, (rows, Some(row)))));
                    }
                    level.push(row);
                }
                Ok((!level.is_empty()).then_some((level, (rows, None))))
            },
        );
        levels.boxed()
    }
}

fn children_by_choice(level: &[MessageRow], parent: Option<&str>) -> Vec<MessageRow> {
    let mut children: Vec<MessageRow> =
        level.iter().filter(|row| row.parent.as_deref() == parent).cloned().collect();
    children.sort_by_key(|row| Reverse(row.chosen));
    children
}

fn step(row: MessageRow, level: &[MessageRow]) -> Step {
    let (mut variants, mut deleted_siblings) = (Vec::new(), Vec::new());
    for other in level.iter().filter(|other| other.parent == row.parent) {
        if !other.is_deleted() {
            variants.push(other.id.clone());
        } else if other.id != row.id {
            deleted_siblings.push(other.id.clone());
        }
    }
    Step { row, variants, deleted_siblings }
}
