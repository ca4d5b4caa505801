//! Changes to a user's memories, gathered so that they are stored as one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use consort_protocol::{Memory, MemoryChange, MemorySource, MemoryStatus, Millis, Problem};

use super::{Action, Fact, Finding, UNDO, Vector};
use crate::limits::{MEMORY_CHARACTERS, check_length};
use crate::text::one_line;

pub struct Changes {
    facts: BTreeMap<String, Arc<Fact>>,
    changed: BTreeSet<String>,
    cap: usize,
    now: Millis,
    /// What was said before this, or while it is `None`, is not learned from.
    learning_since: Option<Millis>,
}

/// Where and when something was said.
pub struct Origin {
    pub conversation_id: Option<String>,
    pub at: Millis,
}

impl Changes {
    pub fn new(facts: BTreeMap<String, Arc<Fact>>, cap: u32, now: Millis) -> Self {
        Self { facts, changed: BTreeSet::new(), cap: cap as usize, now, learning_since: Some(0) }
    }

    pub fn learning_since(self, learning_since: Option<Millis>) -> Self {
        Self { learning_since, ..self }
    }

    /// Every memory as it now is, and the ids of those that changed.
    pub fn finish(self) -> (BTreeMap<String, Arc<Fact>>, BTreeSet<String>) {
        (self.facts, self.changed)
    }

    pub fn live(&self) -> impl Iterator<Item = &Fact> {
        self.facts.values().map(|fact| &**fact).filter(|fact| fact.is_live())
    }

    /// The live memory that has these words.
    pub fn saying(&self, text: &str) -> Option<&Fact> {
        self.live().find(|fact| says_the_same(&fact.memory.text, text))
    }

    /// Takes in a memory of another account, as it is. The cap may be passed, so that none is lost.
    pub fn adopt(&mut self, fact: &Fact) {
        let Memory { id, text, .. } = &fact.memory;
        if self.get(id).is_none() && self.saying(text).is_none() {
            self.facts.insert(id.clone(), Arc::new(fact.clone()));
            self.changed.insert(id.clone());
        }
    }

    fn get(&self, id: &str) -> Option<&Fact> {
        self.facts.get(id).map(|fact| &**fact)
    }

    fn change(&mut self, id: &str, change: impl FnOnce(&mut Fact)) -> Result<Memory, Problem> {
        let fact =
            Arc::make_mut(self.facts.get_mut(id).ok_or_else(|| Problem::not_found("memory"))?);
        change(fact);
        self.changed.insert(id.to_owned());
        Ok(fact.describe(self.now))
    }

    fn make_room(&mut self) -> Result<(), Problem> {
        if self.live().count() < self.cap {
            return Ok(());
        }
        let spare = self.live().filter(|fact| !fact.is_protected());
        let Some(least) = spare.min_by(|a, b| a.value(self.now).total_cmp(&b.value(self.now)))
        else {
            let message = format!(
                "You have reached maxMemories, which is {}, and each is a manual or favourite one.",
                self.cap
            );
            return Err(Problem::bad_request(message).fix("Delete a memory first."));
        };
        self.delete(&least.memory.id.clone());
        Ok(())
    }

    /// Adds what the user has asked to have remembered.
    pub fn add_manual(&mut self, id: &str, text: &str, origin: &Origin) -> Result<Memory, Problem> {
        self.add(id, text, MemorySource::Manual, 1.0, origin)
    }

    /// Adds `text` under `id`, or refreshes a memory that says the same.
    pub fn add(
        &mut self,
        id: &str,
        text: &str,
        source: MemorySource,
        confidence: f32,
        origin: &Origin,
    ) -> Result<Memory, Problem> {
        let text = checked(text)?;
        let same = self.saying(&text).map(|fact| fact.memory.id.clone());
        if let Some(same) = same {
            return self.refresh(&same, source, confidence, origin);
        }
        self.make_room()?;
        self.insert(id, text, source, confidence, origin)
    }

    fn insert(
        &mut self,
        id: &str,
        text: String,
        source: MemorySource,
        confidence: f32,
        origin: &Origin,
    ) -> Result<Memory, Problem> {
        let memory = Memory {
            id: id.to_owned(),
            text,
            source,
            conversation_id: origin.conversation_id.clone(),
            confidence,
            status: MemoryStatus::Active,
            favorite: false,
            use_count: 0,
            last_used_at: None,
            created_at: origin.at,
            updated_at: origin.at,
            replaced_by: None,
            deleted_at: None,
        };
        self.facts.insert(id.to_owned(), Arc::new(Fact::new(memory, None)));
        self.change(id, |_| {})
    }

    fn refresh(
        &mut self,
        id: &str,
        source: MemorySource,
        confidence: f32,
        origin: &Origin,
    ) -> Result<Memory, Problem> {
        self.change(id, |Fact { memory, .. }| {
            memory.confidence = memory.confidence.max(confidence);
            memory.updated_at = memory.updated_at.max(origin.at);
            if source == MemorySource::Manual {
                memory.source = source;
            }
        })
    }

    /// Words that the user has edited are the user's own, so the memory becomes a manual one.
    pub fn edit(&mut self, id: &str, change: &MemoryChange) -> Result<Memory, Problem> {
        self.get(id)
            .filter(|fact| fact.memory.deleted_at.is_none())
            .ok_or_else(|| Problem::not_found("memory"))?;
        let (text, now) = (change.text.as_deref().map(checked).transpose()?, self.now);
        self.change(id, |Fact { memory, vector, words }| {
            memory.favorite = change.favorite.unwrap_or(memory.favorite);
            if let Some(text) = text.filter(|text| *text != memory.text) {
                (memory.text, memory.source, memory.confidence) = (text, MemorySource::Manual, 1.0);
                (memory.updated_at, *vector, *words) = (now, None, Arc::default());
            }
        })
    }

    /// Says whether there was such a memory.
    pub fn delete(&mut self, id: &str) -> bool {
        let now = self.now;
        self.get(id).is_some_and(|fact| fact.memory.deleted_at.is_none())
            && self.change(id, |fact| fact.memory.deleted_at = Some(now)).is_ok()
    }

    pub fn restore(&mut self, id: &str) -> Result<bool, Problem> {
        let in_time = |fact: &&Fact| fact.memory.deleted_at.is_some_and(|at| at + UNDO > self.now);
        let Some(fact) = self.get(id).filter(in_time) else { return Ok(false) };
        if fact.memory.status == MemoryStatus::Active {
            self.make_room()?;
        }
        self.change(id, |fact| fact.memory.deleted_at = None).map(|_| true)
    }

    /// Counts a use by the run that began `at`, once however often this is called.
    pub fn used(&mut self, id: &str, at: Millis) {
        if self.get(id).is_some_and(|fact| fact.is_live() && fact.memory.last_used_at < Some(at)) {
            let _ = self.change(id, |Fact { memory, .. }| {
                (memory.use_count, memory.last_used_at) = (memory.use_count + 1, Some(at))
            });
        }
    }

    /// Leaves alone a memory that was edited since `of` was read.
    pub fn embedded(&mut self, of: &Memory, vector: Vector) {
        if self.get(&of.id).is_some_and(|fact| fact.memory.text == of.text) {
            let _ = self.change(&of.id, |fact| fact.vector = Some(vector));
        }
    }

    /// Does what a model found in a message. `known` is the memory that it meant, and `id` is for a new one.
    ///
    /// Messages may be read out of order, so of two facts in conflict the one that was said later stands.
    pub fn learn(
        &mut self,
        finding: &Finding,
        known: Option<&str>,
        id: &str,
        origin: &Origin,
    ) -> Result<(), Problem> {
        let deleted_since = |fact: &Arc<Fact>| {
            fact.memory.deleted_at > Some(origin.at)
                && says_the_same(&fact.memory.text, &finding.text)
        };
        let learning = self.learning_since.is_some_and(|since| since <= origin.at);
        if finding.action != Action::Forget && (!learning || self.facts.values().any(deleted_since))
        {
            return Ok(());
        }
        let source = if finding.asked { MemorySource::Manual } else { MemorySource::Auto };
        let known = known
            .and_then(|id| self.get(id))
            .filter(|fact| fact.is_live())
            .map(|fact| fact.memory.clone());
        match (finding.action, known) {
            (Action::Forget, known) => {
                if let Some(known) = known.filter(|known| known.updated_at <= origin.at) {
                    self.delete(&known.id);
                }
            }
            (Action::Refresh, Some(known)) => {
                drop(self.refresh(&known.id, source, finding.confidence, origin)?)
            }
            (Action::Refresh, None) => {}
            (Action::Replace, Some(known)) if known.updated_at > origin.at => {
                self.insert(id, checked(&finding.text)?, source, finding.confidence, origin)?;
                self.retire(id, &known.id)?;
            }
            (Action::Replace, Some(known)) => {
                checked(&finding.text)?;
                // Retiring it first frees its place under the cap.
                self.retire(&known.id, id)?;
                let source =
                    if known.source == MemorySource::Manual { known.source } else { source };
                let new = self.add(id, &finding.text, source, finding.confidence, origin)?;
                self.retire(&known.id, &new.id)?;
                self.change(&new.id, |fact| fact.memory.favorite |= known.favorite)?;
            }
            (Action::Add | Action::Replace, _) => {
                drop(self.add(id, &finding.text, source, finding.confidence, origin)?)
            }
        }
        Ok(())
    }

    fn retire(&mut self, id: &str, by: &str) -> Result<Memory, Problem> {
        self.change(id, |Fact { memory, vector, .. }| {
            (memory.status, memory.replaced_by, *vector) =
                (MemoryStatus::Replaced, Some(by.to_owned()), None);
        })
    }
}

fn says_the_same(one: &str, other: &str) -> bool {
    let plain = |text: &str| text.trim_end_matches(['.', '!', '。']).to_lowercase();
    plain(one) == plain(other)
}

fn checked(text: &str) -> Result<String, Problem> {
    check_length("memory", text, MEMORY_CHARACTERS)?;
    Some(one_line(text))
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Problem::bad_request("A memory needs some text."))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time::DAY;

    fn said(at: Millis) -> Origin {
        Origin { conversation_id: None, at }
    }

    #[test]
    fn an_unused_memory_goes_stale_and_one_use_revives_it() {
        let mut changes = Changes::new(BTreeMap::new(), 9, 120 * DAY);
        assert_eq!(
            changes.add("a", "Keeps bees", MemorySource::Auto, 0.9, &said(0)).unwrap().status,
            MemoryStatus::Stale
        );
        (0..2).for_each(|_| changes.used("a", 120 * DAY));
        let memory = changes.get("a").unwrap().describe(121 * DAY);
        assert_eq!((memory.status, memory.use_count), (MemoryStatus::Active, 1));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_fact_said_last_stands_in_whatever_order_they_are_read(order in Just(vec![1u64, 2, 3, 4]).prop_shuffle()) {
            let mut changes = Changes::new(BTreeMap::new(), 1, 9);
            for at in order {
                let known = changes.live().next().map(|fact| fact.memory.id.clone());
                let finding = Finding { action: Action::Replace, memory: None, text: format!("Lives in {at}"), confidence: 0.9, asked: false };
                changes.learn(&finding, known.as_deref(), &at.to_string(), &said(at)).unwrap();
            }
            prop_assert_eq!(changes.live().map(|fact| &*fact.memory.text).collect::<Vec<_>>(), ["Lives in 4"]);
        }

        #[test]
        fn the_cap_holds_and_takes_no_manual_memory(adds in prop::collection::vec((any::<bool>(), 0.35f32..1.0), 0..30)) {
            let (mut changes, mut kept) = (Changes::new(BTreeMap::new(), 6, 0), Vec::new());
            for (n, (manual, confidence)) in adds.into_iter().enumerate() {
                let source = if manual { MemorySource::Manual } else { MemorySource::Auto };
                let added = changes.add(&n.to_string(), &format!("Fact {n}"), source, confidence, &said(0));
                prop_assert_eq!(added.is_ok(), kept.len() < 6);
                kept.extend(added.ok().filter(|_| manual));
                prop_assert!(changes.live().count() <= 6 && kept.iter().all(|memory| changes.get(&memory.id).unwrap().is_live()));
            }
        }
    }
}
