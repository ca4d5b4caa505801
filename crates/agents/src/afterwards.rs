//! What follows a run without holding up the next question: the title, the rolling summary
//! and memory.

use anyhow::Result;

use consort_domain::text::{clip, one_line};
use consort_models::{Meter, Offline, Provider, Request, Turn};
use consort_protocol::{Changed, MessageStatus, ModelRole};
use consort_store::{ChatKey, ConversationRow, RunKey, Standing, TitleState};

use crate::Consort;
use crate::prompts::{self, tagged};

impl Consort {
    pub(crate) async fn afterwards(&self, key: &RunKey) -> Result<()> {
        let (store, chat) = (&self.store, &key.chat);
        let (run, conversation, (config, account)) = tokio::try_join!(
            store.run(key),
            store.find_conversation(chat),
            store.config_and_account(&chat.owner)
        )?;
        let Some((run, conversation)) = run
            .filter(|run| run.status != Some(MessageStatus::Failed) && !run.ask.passing)
            .zip(conversation)
        else {
            return Ok(());
        };
        if account.is_some_and(|account| account.standing == Standing::Deleted) {
            return Ok(());
        }
        let meter = self.meter_for_run(key, &run, "background", None, config);
        let question = store.live_message_row(chat, &conversation, &run.ask.question_id).await?;
        let text = store.body(&question).await?.content;
        // "Remember that" has been saved already, and is to cost no model call.
        let said = Some(text.as_str()).filter(|text| run.told_to_remember(text).is_none());
        let (title, summary, learned) = tokio::join!(
            self.write_title(&meter, chat, &conversation, said),
            self.compact_history(&meter, chat, &conversation),
            self.learn(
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
            .ask_aside(meter, ModelRole::Title, "title", prompts::TITLE, question)
            .await?
            .unwrap_or_default();
        let line = written.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let title = clip(one_line(line).trim_matches(|c| "\"'“”«»#*. ".contains(c)), 80);
        self.store
            .set_written_title(chat, if title.is_empty() { &conversation.title } else { &title })
            .await?;
        self.announce(chat, Changed::Details).await;
        Ok(())
    }

    /// One call that nobody waits on. `None` where no language model is connected.
    pub(crate) async fn ask_aside(
        &self,
        meter: &Meter,
        role: ModelRole,
        purpose: &'static str,
        system: &str,
        text: String,
    ) -> Result<Option<String>> {
        if self.models.named(&meter.config, role, None)?.provider == Provider::Offline {
            return Ok(None);
        }
        let turns = vec![Turn::user(text)];
        let request = Request {
            role,
            purpose,
            system: system.to_owned(),
            turns,
            tools: Vec::new(),
            offline: Offline::Say(String::new()),
        };
        Ok(Some(self.models.generate(meter, &request, &mut |_| {}).await?.text()))
    }
}
