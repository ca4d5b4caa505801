//! Which texts hold each term.

use std::collections::HashMap;

use crate::terms::{terms_of, words};
use crate::text::fingerprint;

/// An inverted index over a fixed list of texts, such as one document's passages.
///
/// Any set of indexes can be searched as one collection, so a search counts only its owner's texts.
#[derive(Debug, Default)]
pub struct KeywordIndex {
    /// Each term's fingerprint and the start of its postings, by fingerprint.
    terms: Vec<(u64, u32)>,
    /// A text's place, and how often the term stands in it.
    postings: Vec<(u32, u16)>,
    pub(super) lengths: Vec<u32>,
    pub(super) total_length: u64,
    /// How many of the texts have a term.
    pub(super) filled: usize,
}

impl KeywordIndex {
    pub fn build(texts: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::build_from(&mut texts.into_iter().map(|text| text.to_string()))
    }

    /// Not generic, so that it is compiled here, where even a debug build optimises.
    fn build_from(texts: &mut dyn Iterator<Item = String>) -> Self {
        // Most words recur, and stemming them is most of the work.
        let mut known: HashMap<Box<str>, Box<[u32]>> = HashMap::new();
        let mut slots: HashMap<u64, u32> = HashMap::new();
        let mut lists: Vec<Vec<(u32, u16)>> = Vec::new();
        let mut index = Self::default();
        for (place, text) in (0u32..).zip(texts) {
            let mut length = 0;
            for word in words(&text) {
                let mut count = |found: &[u32], lists: &mut Vec<Vec<(u32, u16)>>| {
                    length += found.len() as u32;
                    for &slot in found {
                        match lists[slot as usize].last_mut() {
                            Some((last, times)) if *last == place => {
                                *times = times.saturating_add(1)
                            }
                            _ => lists[slot as usize].push((place, 1)),
                        }
                    }
                };
                if let Some(found) = known.get(word) {
                    count(found, &mut lists);
                    continue;
                }
                let slot = |term: &String| {
                    *slots.entry(fingerprint(term)).or_insert_with(|| {
                        lists.push(Vec::new());
                        lists.len() as u32 - 1
                    })
                };
                let found: Box<[u32]> = terms_of(word).iter().map(slot).collect();
                count(&found, &mut lists);
                if word.len() <= 32 && known.len() < 200_000 {
                    known.insert(word.into(), found);
                }
            }
            index.lengths.push(length);
            index.total_length += u64::from(length);
            index.filled += usize::from(length > 0);
        }
        let mut slots: Vec<(u64, u32)> = slots.into_iter().collect();
        slots.sort_unstable();
        index.postings.reserve_exact(lists.iter().map(Vec::len).sum());
        for (_, slot) in &mut slots {
            let list = std::mem::take(&mut lists[*slot as usize]);
            *slot = index.postings.len() as u32;
            index.postings.extend(list);
        }
        Self { terms: slots, ..index }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.terms) + size_of_val(&*self.postings) + size_of_val(&*self.lengths)
    }

    pub(super) fn postings(&self, term: u64) -> &[(u32, u16)] {
        let Ok(at) = self.terms.binary_search_by_key(&term, |entry| entry.0) else { return &[] };
        let end = self.terms.get(at + 1).map_or(self.postings.len(), |next| next.1 as usize);
        &self.postings[self.terms[at].1 as usize..end]
    }
}
