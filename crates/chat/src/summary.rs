//! The rolling summary, which takes the place of a conversation's older messages.

use std::future::ready;

use consort_domain::citations::strip;
use consort_domain::context::{WINDOW, kept_when_compacting, should_compact};
use consort_domain::error::Result;
use consort_domain::text::{clip, pieces, tagged, tokens};
use consort_domain::time::MINUTE;
use consort_models::Meter;
use consort_protocol::{Millis, ModelRole, Speaker};
use consort_store::{ChatKey, ConversationRow, MessageRow, Store, Summary, Written, depth};
use futures::{StreamExt, TryStreamExt};

use crate::{PostRun, prompts};

const SUMMARY_CHARACTERS: usize = 4_000;
const SUMMARY_TOKENS: u64 = 1_000;
/// What the tag around a message costs.
const TAG_TOKENS: u64 = 12;
/// A long import takes many calls. What one job has no time for is left to the next turn's.
const LONGEST: Millis = 4 * MINUTE;

impl PostRun {
    /// Summarises every message that is about to leave the model's view, oldest first and whole.
    pub(crate) async fn compact_history(
        &self,
        meter: &Meter,
        chat: &ChatKey,
        conversation: &ConversationRow,
    ) -> Result<()> {
        let Some(last) = self.last_to_summarise(meter, chat, conversation).await? else {
            return Ok(());
        };
        let usual = 2 * u64::from(meter.config.limits.context_tokens);
        let room = usual.min(self.models.room_for_material(meter, ModelRole::Memory)?);
        let deadline = self.store.now() + LONGEST;
        // Catching up must not use up the day's budget, which the user's questions need.
        let mut allowance =
            self.models.affordable_prompt(meter, ModelRole::Memory, SUMMARY_TOKENS).await? / 4;

        let mut read = conversation.clone();
        let after = conversation.summary.as_ref().map(|summary| summary.up_to.as_str());
        let mut rows = (self.store.descent(chat, &conversation.thread, after))
            .map_ok(|step| step.row)
            .try_take_while(|row| ready(Ok(depth(&row.id) <= last)))
            .try_filter(|row| ready(!row.is_deleted()));
        let mut next = rows.try_next().await?;
        while next.is_some() && allowance > 0 && self.store.now() < deadline {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(row) =
                next.take_if(|row| batch.is_empty() || size + row.tokens + TAG_TOKENS <= room)
            {
                size += row.tokens + TAG_TOKENS;
                batch.push(row);
                next = rows.try_next().await?;
            }
            let summary = self.summarise(meter, read.summary.as_ref(), &batch, room).await?;
            if self.store.set_summary(chat, &read, &summary).await? == Written::Refused {
                break;
            }
            read.summary = Some(summary);
            allowance = allowance.saturating_sub(size);
        }
        Ok(())
    }

    /// The depth up to which messages are to be summarised now, if any are.
    async fn last_to_summarise(
        &self,
        meter: &Meter,
        chat: &ChatKey,
        conversation: &ConversationRow,
    ) -> Result<Option<u32>> {
        let can_write = self.models.has_language_model(&meter.config, ModelRole::Memory);
        // A run in progress will be followed by a job of its own.
        let idle = conversation.active_run.is_none();
        let Some(leaf) = conversation.leaf.as_ref().filter(|_| idle && can_write) else {
            return Ok(None);
        };
        let floor = conversation.summary.as_ref().map_or(0, |summary| depth(&summary.up_to) + 1);
        let rows =
            unsummarised(&self.store, chat, &conversation.thread, leaf, floor, WINDOW).await?;
        let sizes: Vec<u64> = rows.iter().map(|row| row.tokens).collect();
        let budget = u64::from(meter.config.limits.context_tokens);
        Ok(should_compact(&sizes, budget)
            .then(|| depth(&rows[kept_when_compacting(&sizes, budget)].id)))
    }

    /// One summary of `earlier` and `batch`. A message that is larger than `room` is read in parts.
    async fn summarise(
        &self,
        meter: &Meter,
        earlier: Option<&Summary>,
        batch: &[MessageRow],
        room: u64,
    ) -> Result<Summary> {
        let (mut prompts, mut up_to) = (vec![Vec::new()], String::new());
        for row in batch {
            let body = self.store.body(row).await?;
            let content = strip(&body.content, &body.sources);
            let from = [("from", if row.role == Speaker::User { "user" } else { "assistant" })];
            let parts = tokens(&content).div_ceil(room).max(1) as usize;
            // The spare bytes allow for cuts that move back to a character's start.
            for (at, part) in pieces(&content, content.len() / parts + 8).enumerate() {
                if at > 0 {
                    prompts.push(Vec::new());
                }
                prompts
                    .last_mut()
                    .into_iter()
                    .for_each(|prompt| prompt.push(tagged("message", &from, part)));
            }
            up_to.clone_from(&row.id);
        }
        let mut text = earlier.map(|summary| summary.text.clone());
        for mut prompt in prompts.into_iter().filter(|prompt| !prompt.is_empty()) {
            prompt.splice(..0, text.iter().map(|text| tagged("summary", &[], text)));
            let asked = prompt.join("\n\n");
            text = self
                .models
                .ask(meter, ModelRole::Memory, "summary", prompts::SUMMARY, asked)
                .await?;
        }
        Ok(Summary { up_to, text: clip(&text.unwrap_or_default(), SUMMARY_CHARACTERS) })
    }
}

/// Up to `most` messages of the branch that ends at `last`, newest first.
pub async fn unsummarised(
    store: &Store,
    chat: &ChatKey,
    thread: &str,
    last: &str,
    floor: u32,
    most: usize,
) -> Result<Vec<MessageRow>> {
    let rows = store.ancestry(chat, thread, last, floor).map_ok(|step| step.row);
    rows.try_filter(|row| std::future::ready(!row.is_deleted())).take(most).try_collect().await
}
