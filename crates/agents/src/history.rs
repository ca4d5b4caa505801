//! Search over the user's conversations, and questions answered from them.

use anyhow::Result;
use consort_domain::citations::CitationFilter;
use consort_domain::snippet::snippet;
use consort_domain::time;
use consort_models::{Meter, Offline, Request, Turn};
use consort_protocol::{HistoryAnswer, HistoryResult, ModelRole, Source, Speaker};
use consort_search::Match;
use consort_store::{ChoreKey, ChoreKind};

use crate::Consort;
use crate::prompts::{self, tagged};

const PASSAGES: usize = 16;

impl Consort {
    pub async fn search_history(
        &self,
        meter: &Meter,
        query: &str,
        limit: usize,
    ) -> Result<Vec<HistoryResult>> {
        let result = |Match { conversation_id, title, said }| HistoryResult {
            conversation_id,
            title,
            snippet: snippet(&said.text, query),
            message_id: said.message_id,
        };
        Ok(self.find_said(meter, query, limit).await?.into_iter().map(result).collect())
    }

    pub async fn ask_history(&self, meter: &Meter, question: &str) -> Result<HistoryAnswer> {
        self.store
            .count_use(
                &meter.spender.owner,
                "messagesPerMinute",
                meter.config.limits.messages_per_minute,
            )
            .await?;
        let (mut sources, mut parts) = (Vec::new(), Vec::new());
        let found = self.find_said(meter, question, PASSAGES).await?;
        for (n, Match { conversation_id, title, said }) in
            (1..).zip(found.into_iter().filter(|found| found.said.message_id.is_some()))
        {
            let from = if said.speaker == Speaker::User { "user" } else { "assistant" };
            parts.push(tagged(
                "source",
                &[
                    ("n", &n.to_string()),
                    ("title", &title),
                    ("from", from),
                    ("date", &time::day(said.at)),
                ],
                &said.text,
            ));
            sources.push(Source {
                n,
                title,
                passage: said.text,
                conversation_id: Some(conversation_id),
                message_id: said.message_id,
                ..Source::default()
            });
        }
        if sources.is_empty() {
            return Ok(HistoryAnswer {
                answer: "Nothing in your conversations matches that.".to_owned(),
                sources,
            });
        }
        let today = format!("Today is {} (UTC).", time::day(self.store.now()));
        let request = Request {
            role: ModelRole::Rag,
            purpose: "history",
            system: [prompts::COMMON, prompts::HISTORY, prompts::CITING, &today].join("\n"),
            turns: vec![Turn::user(format!("{}\n\n{question}", parts.join("\n\n")))],
            tools: Vec::new(),
            offline: Offline::Quote { question: question.to_owned(), sources: sources.clone() },
        };
        let answer = CitationFilter::new(&sources)
            .apply(&self.models.generate(meter, &request, &mut |_| {}).await?.text());
        Ok(HistoryAnswer { sources: answer.cited(&sources), answer: answer.text })
    }

    /// It is a search that has the index brought up to date, so that chatting alone never wakes it.
    async fn find_said(&self, meter: &Meter, query: &str, limit: usize) -> Result<Vec<Match>> {
        let (owner, in_process) =
            (&meter.spender.owner, meter.config.limits.in_process_passages as usize);
        let found = self.library.history.search(owner, query, limit, in_process).await?;
        let key = ChoreKey { owner: owner.clone(), id: "history".to_owned() };
        if found.unindexed && self.store.chore(&key).await?.is_none() {
            let put = key.put(ChoreKind::IndexHistory, &meter.spender.trace_id)?.if_absent();
            let _ = self.start_chore(key, vec![put], &meter.spender.trace_id).await?;
        }
        Ok(found.best)
    }
}
