//! What follows a run without holding up the next question: the title, the rolling summary
//! and memory.

use consort_domain::error::Result;
use consort_domain::text::{clip, one_line, tagged};
use consort_models::{Meter, Models};
use consort_protocol::{Changed, MessageStatus, ModelRole};
use consort_runs::Runs;
use consort_store::{AccountStatus, ChatKey, ConversationRow, RunKey, Store, TitleState};

use crate::{Memory, prompts};

#[derive(Clone)]
pub struct PostRun {
    pub store: Store,
    pub models: Models,
    pub runs: Runs,
    pub memory: Memory,
}

impl PostRun {
    pub async fn perform(&self, key: &RunKey) -> Result<()> {
        let (store, chat) = (&self.store, &key.chat);
        let (run, conversation, (config, account)) = tokio::try_join!(
            store.run(key),
            store.find_conversation(chat),
            store.config_and_account(&chat.owner)
        )?;
        let Some((run, conversation)) = run
            .filter(|run| run.status != Some(MessageStatus::Failed) && !run.ask.ephemeral)
            .zip(conversation)
        else {
            return Ok(());
        };
        if account.is_some_and(|account| account.status == AccountStatus::Deleted) {
            return Ok(());
        }
        let meter = Meter::for_run(store, key, &run, "background", None, config);
        let question = store.live_message_row(chat, &conversation, &run.ask.question_id).await?;
        let text = store.body(&question).await?.content;
        // "Remember that" has been saved already, and is to cost no model call.
        let said = Some(text.as_str()).filter(|text| run.told_to_remember(text).is_none());
        let (title, summary, learned) = tokio::join!(
            self.write_title(&meter, chat, &conversation, said),
            self.compact_history(&meter, chat, &conversation),
            self.memory.learn(
                &meter,
                &run,
                said.filter(|text| !run.ask.repeated && !text.trim().is_empty())
                    .map(|text| (text, question.created_at))
            )
        );
        learned.and(title).and(summary)
    }

    async fn write_title(
        &self,
        meter: &Meter,
        chat: &ChatKey,
        conversation: &ConversationRow,
        question: Option<&str>,
    ) -> Result<()> {
        let Some(question) =
            question.filter(|_| conversation.title_state == TitleState::Provisional)
        else {
            return Ok(());
        };
        let question = tagged("message", &[], &clip(question, 2_000));
        let written = self
            .models
            .ask(meter, ModelRole::Title, "title", prompts::TITLE, question)
            .await?
            .unwrap_or_default();
        let line = written.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let title = clip(one_line(line).trim_matches(|c| "\"'“”«»#*. ".contains(c)), 80);
        self.store
            .set_written_title(chat, if title.is_empty() { &conversation.title } else { &title })
            .await?;
        self.runs.announce(chat, Changed::Details).await;
        Ok(())
    }
}
