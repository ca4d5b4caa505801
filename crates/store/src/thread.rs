//! Walks a conversation's tree of messages along one branch.

use std::future::ready;

use anyhow::Result;
use consort_protocol::Problem;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::table::Query;
use crate::{ChatKey, ConversationRow, MessageRow, Store, Write, depth};

/// Rows that one call fetches. A turn's context takes one call unless it is thick with variants.
const PAGE: usize = 100;
/// Leaves room in a transaction for the change that a switch of branch is part of.
const SWITCHES: usize = 80;

/// A message on a branch, with the ids that could stand in its place.
#[derive(Clone, Debug)]
pub struct Step {
    pub row: MessageRow,
    pub variants: Vec<String>,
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

    /// The chosen branch below `parent`, or from the start, oldest first.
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
            999_999,
            false,
        );
        let steps = levels.scan(parent.map(str::to_owned), |parent, level| {
            let step = level.map(|level| {
                let children = level.iter().filter(|row| row.parent == *parent);
                let row = children.max_by_key(|row| row.chosen)?.clone();
                *parent = Some(row.id.clone());
                Some(step(row, &level))
            });
            ready(step.transpose())
        });
        steps.boxed()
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
        while let Some(Step { row, variants }) = wanted.try_next().await? {
            while beside.as_ref().is_some_and(|step| depth(&step.row.id) > depth(&row.id)) {
                beside = current.try_next().await?;
            }
            if beside.as_ref().is_some_and(|step| step.row.id == row.id) {
                break;
            }
            from = depth(&row.id);
            if variants.len() > 1 {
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

fn step(row: MessageRow, level: &[MessageRow]) -> Step {
    let mut variants: Vec<String> = level
        .iter()
        .filter(|other| other.parent == row.parent)
        .map(|other| other.id.clone())
        .collect();
    variants.sort();
    Step { row, variants }
}

/// A branch, oldest first, as its reader sees it. A deleted message is passed over, and the next
/// one inherits its parent and its variants so that no other branch is cut off.
pub fn visible<'a>(steps: BoxStream<'a, Result<Step>>) -> BoxStream<'a, Result<Step>> {
    let mut skipped: Option<(Option<String>, Vec<String>)> = None;
    let shown = steps.try_filter_map(move |mut step| {
        if step.row.is_deleted() {
            let (_, variants) =
                skipped.get_or_insert_with(|| (step.row.parent.clone(), Vec::new()));
            variants.extend(step.variants.into_iter().filter(|id| *id != step.row.id));
            return ready(Ok(None));
        }
        if let Some((parent, variants)) = skipped.take() {
            step.row.parent = parent;
            step.variants.splice(0..0, variants);
        }
        ready(Ok(Some(step)))
    });
    shown.boxed()
}
