//! Cuts a document's text into the passages that are searched and cited.

use consort_protocol::Location;
use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, ChunkSizer, TextSplitter};

/// Bytes track tokens better than characters do across scripts.
pub const PASSAGE_BYTES: usize = 1_400;

/// A stretch of a document that has one location. It runs until the next section starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// A byte offset into the document's text.
    pub start: usize,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    pub location: Location,
}

struct Bytes;

impl ChunkSizer for Bytes {
    fn size(&self, chunk: &str) -> usize {
        chunk.len()
    }
}

/// `text` in pieces that end at the largest boundary available, each with its offset.
pub fn split(text: &str) -> Vec<(usize, &str)> {
    TextSplitter::new(ChunkConfig::new(PASSAGE_BYTES).with_sizer(Bytes))
        .chunk_indices(text)
        .collect()
}

/// Every part of `text` but the white space between passages. `sections` are in order from 0.
pub fn passages(text: &str, sections: &[Section]) -> Vec<Passage> {
    let mut passages = Vec::new();
    for (section, body) in bodies(text, sections) {
        let (mut location, mut counted) = (section.location.clone(), 0);
        for (offset, piece) in split(body) {
            if let Some(line) = &mut location.line {
                *line += body[counted..offset].matches('\n').count() as u32;
            }
            counted = offset;
            passages.push(Passage { text: piece.to_owned(), location: location.clone() });
        }
    }
    passages
}

/// `text` with some of its pages replaced by what `page` gives for them.
pub fn with_pages<'a>(
    text: &str,
    sections: &[Section],
    page: impl Fn(u32) -> Option<&'a str>,
) -> (String, Vec<Section>) {
    let (mut merged, mut moved) = (String::new(), Vec::new());
    for (section, body) in bodies(text, sections) {
        moved.push(Section { start: merged.len(), location: section.location.clone() });
        match section.location.page.and_then(&page) {
            Some(transcript) => merged.extend([transcript.trim(), "\n\n"]),
            None => merged.push_str(body),
        }
    }
    (merged, moved)
}

fn bodies<'a>(
    text: &'a str,
    sections: &'a [Section],
) -> impl Iterator<Item = (&'a Section, &'a str)> {
    let ends = sections.iter().skip(1).map(|section| section.start).chain([text.len()]);
    sections
        .iter()
        .zip(ends)
        .map(|(section, end)| (section, text.get(section.start..end).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn no_text_is_lost_whatever_its_shape(
            units in prop::collection::vec(("(word |3\\.14159|\\{\"a\":\\[1,2\\]\\}|日本語|x|e\u{301}|\u{301}|\n|\r\n\r\n|End\\. |👨‍👩‍👧)", 1..900usize), 1..8),
        ) {
            let text: String = units.iter().map(|(unit, times)| unit.repeat(*times)).collect();
            let whole = [Section { start: 0, location: Location { line: Some(1), ..Location::default() } }];
            let passages = passages(&text, &whole);
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(passages.iter().map(|p| solid(&p.text)).collect::<String>(), solid(&text));
            for passage in passages {
                prop_assert!(passage.text.len() <= PASSAGE_BYTES);
                let line = text.lines().nth(passage.location.line.unwrap() as usize - 1).unwrap();
                prop_assert!(line.contains(passage.text.lines().next().unwrap()));
            }
        }
    }
}
