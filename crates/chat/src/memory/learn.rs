//! Updates a user's memories after a run. The model sees the user's own message and nothing else of
//! the run, so no document, page or tool can plant a memory.

use std::collections::HashSet;

use consort_domain::error::{Error, Result, bail};
use consort_domain::memory::{Changes, Fact, Origin, findings, matching, most_valuable};
use consort_domain::run::Run;
use consort_domain::text::{clip, tagged, tokens};
use consort_domain::time;
use consort_models::Meter;
use consort_protocol::{Millis, ModelRole};
use consort_store::new_id;

use crate::{Memory, prompts};

const MESSAGE_CHARACTERS: usize = 6_000;
/// How much of what is already known the model is shown.
const KNOWN_TOKENS: u64 = 8_000;
const TRIES: usize = 3;
const ONLY_FORGET: &str =
    "The user has switched learning off, so the only action allowed is \"forget\".\n\n";

impl Memory {
    /// `message` is what the user wrote and when, unless it is no source of facts.
    pub async fn learn(
        &self,
        meter: &Meter,
        run: &Run,
        message: Option<(&str, Millis)>,
    ) -> Result<()> {
        if !run.memories.is_empty() {
            let count = |changes: &mut Changes| {
                run.memories.iter().for_each(|id| changes.used(id, run.created_at));
                Ok(())
            };
            self.store
                .change_memories(
                    &meter.spender.owner,
                    meter.config.limits.max_memories,
                    None,
                    count,
                )
                .await?;
        }
        if let Some((text, at)) = message {
            let origin = Origin { conversation_id: meter.spender.conversation_id.clone(), at };
            self.read_facts(meter, &run.ask.question_id, text, &origin).await?;
        }
        self.embed_memories(meter).await
    }

    async fn read_facts(
        &self,
        meter: &Meter,
        message_id: &str,
        text: &str,
        origin: &Origin,
    ) -> Result<()> {
        let (store, owner) = (&self.store, &meter.spender.owner);
        for _ in 0..TRIES {
            let (memories, heard) =
                tokio::try_join!(store.memories(owner), store.has_heard(owner, message_id))?;
            let live = memories.live();
            // With learning off, the message is still read for a request to forget.
            let learning = memories.learning_since().is_some_and(|since| since <= origin.at);
            if heard || !learning && live.is_empty() {
                return Ok(());
            }
            let shown = self.known(meter, &live, text).await;
            let lines: Vec<String> =
                (1..).zip(&shown).map(|(n, fact)| format!("{n}. {}", fact.memory.text)).collect();
            let message = tagged(
                "message",
                &[("date", &time::format(origin.at, "%A, %F"))],
                &clip(text, MESSAGE_CHARACTERS),
            );
            let mut asked = format!("{}\n\n{message}", tagged("memories", &[], &lines.join("\n")));
            if !learning {
                asked.insert_str(0, ONLY_FORGET);
            }
            let Some(reply) =
                self.models.ask(meter, ModelRole::Memory, "memory", prompts::MEMORY, asked).await?
            else {
                return Ok(());
            };
            let found = findings(&reply);
            let before: HashSet<&String> = live.iter().map(|fact| &fact.memory.id).collect();
            let apply = |changes: &mut Changes| {
                // A fact that was stored meanwhile may repeat or contradict these, so the model must see it.
                if !found.is_empty() && changes.live().any(|fact| !before.contains(&fact.memory.id))
                {
                    return Err(Error::Superseded);
                }
                for finding in &found {
                    let known = finding.memory.and_then(|n| shown.get(n.checked_sub(1)?));
                    // A finding with no text, or no room, costs only itself.
                    let _ = changes.learn(
                        finding,
                        known.map(|fact| fact.memory.id.as_str()),
                        &new_id(),
                        origin,
                    );
                }
                Ok(())
            };
            match store
                .change_memories(owner, meter.config.limits.max_memories, Some(message_id), apply)
                .await
            {
                Err(Error::Superseded) => {}
                done => return done.map(drop),
            }
        }
        bail!("other facts kept being stored first")
    }

    /// All of `live` if they fit, and otherwise those that bear on `text` and then the most valuable.
    async fn known<'a>(&self, meter: &Meter, live: &[&'a Fact], text: &str) -> Vec<&'a Fact> {
        let size = |fact: &Fact| tokens(&fact.memory.text) + 3;
        let fitting =
            self.models.room_for_material(meter, ModelRole::Memory).unwrap_or(KNOWN_TOKENS);
        let mut room = KNOWN_TOKENS.min(fitting);
        if live.iter().map(|fact| size(fact)).sum::<u64>() <= room {
            return live.to_vec();
        }
        let (embedding, now) = (self.embed_query(meter, live, text).await, self.store.now());
        let mut seen = HashSet::new();
        let ranked = matching(live, text, embedding.as_ref(), now)
            .into_iter()
            .chain(most_valuable(live, now));
        let distinct = ranked.filter(|fact| seen.insert(&fact.memory.id));
        distinct
            .take_while(|fact| room.checked_sub(size(fact)).inspect(|left| room = *left).is_some())
            .collect()
    }
}
