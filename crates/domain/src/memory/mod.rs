//! A user's memories: what each is worth, how the set changes, and which ones a question recalls.

mod changes;
mod recall;
mod said;

use std::sync::{Arc, OnceLock};

use consort_protocol::{Memory, MemorySource, MemoryStatus, Millis};
use serde::{Deserialize, Serialize};

pub use self::changes::{Changes, Origin};
pub use self::recall::{QueryEmbedding, RECALLED, matching, most_valuable, recall};
pub use self::said::{Action, Finding, findings, remember_command};
use crate::rank::KeywordIndex;
use crate::time::DAY;

const STALE_AFTER: Millis = 120 * DAY;
/// How long a deleted memory can be restored.
pub const UNDO: Millis = 30 * DAY;

/// A memory as it is stored. Its own `status` is only ever active or replaced: see [`Fact::status`].
#[derive(Clone, Debug)]
pub struct Fact {
    pub memory: Memory,
    pub vector: Option<Vector>,
    /// Kept from turn to turn, since stemming is most of the work of a recall.
    words: Arc<OnceLock<KeywordIndex>>,
}

/// A unit vector at a byte to a dimension, which is ample for ranking a few hundred.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    pub space: String,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    scale: f32,
}

impl Vector {
    pub fn new(space: &str, values: &[f32]) -> Self {
        let scale =
            values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
        let bytes =
            values.iter().map(|value| ((value / scale).round() as i8).cast_unsigned()).collect();
        Self { space: space.to_owned(), bytes, scale }
    }

    fn cosine(&self, other: &Self) -> f32 {
        let widen = |byte: &u8| i32::from(byte.cast_signed());
        let dot = self
            .bytes
            .iter()
            .zip(&other.bytes)
            .fold(0i32, |sum, (a, b)| sum.wrapping_add(widen(a) * widen(b)));
        dot as f32 * self.scale * other.scale
    }
}

impl Fact {
    pub fn new(memory: Memory, vector: Option<Vector>) -> Self {
        Self { memory, vector, words: Arc::default() }
    }

    fn words(&self) -> &KeywordIndex {
        self.words.get_or_init(|| KeywordIndex::build([&self.memory.text]))
    }

    /// It counts against the cap, and can be recalled.
    pub fn is_live(&self) -> bool {
        self.memory.deleted_at.is_none() && self.memory.status != MemoryStatus::Replaced
    }

    pub fn lacks_vector(&self, space: &str) -> bool {
        self.is_live() && self.vector.as_ref().is_none_or(|vector| vector.space != space)
    }

    fn idle(&self, now: Millis) -> Millis {
        now.saturating_sub(self.memory.updated_at.max(self.memory.last_used_at.unwrap_or(0)))
    }

    pub fn status(&self, now: Millis) -> MemoryStatus {
        match self.memory.deleted_at {
            Some(_) => MemoryStatus::Deleted,
            None if self.is_live() && self.idle(now) >= STALE_AFTER => MemoryStatus::Stale,
            None => self.memory.status,
        }
    }

    pub fn describe(&self, now: Millis) -> Memory {
        Memory { status: self.status(now), ..self.memory.clone() }
    }

    /// The user chose to keep it, so only the user removes it.
    fn is_protected(&self) -> bool {
        self.memory.favorite || self.memory.source == MemorySource::Manual
    }

    /// From 0 to 1.
    pub fn value(&self, now: Millis) -> f32 {
        let Memory { confidence, use_count, source, favorite, .. } = self.memory;
        let fresh = 1.0 - (self.idle(now) as f32 / STALE_AFTER as f32).min(1.0);
        let used = use_count as f32 / (use_count as f32 + 5.0);
        let (manual, favorite) = (f32::from(source == MemorySource::Manual), f32::from(favorite));
        0.25 * confidence + 0.2 * fresh + 0.15 * used + 0.15 * manual + 0.25 * favorite
    }
}
