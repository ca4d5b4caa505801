//! Citations. A model writes `[cite:2]`, and its reader gets `[2]` with the place where that stands.
//! Every other bracket is the model's own text.

mod filter;
mod plain;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use consort_protocol::Source;

pub use self::filter::CitationFilter;

/// Text, and which of its brackets are citations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CitedText {
    pub text: String,
    /// The byte offset of each, in order.
    citations: Vec<usize>,
}

impl From<&str> for CitedText {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), citations: Vec::new() }
    }
}

impl CitedText {
    /// `text` with citations at these offsets, which are in characters.
    pub fn new(text: &str, offsets: impl IntoIterator<Item = usize>) -> Self {
        let mut offsets: Vec<usize> = offsets.into_iter().collect();
        offsets.sort_unstable();
        let characters = text.char_indices().enumerate();
        let citations = characters
            .take(offsets.last().map_or(0, |last| last.saturating_add(1)))
            .filter(|(offset, (_, character))| {
                *character == '[' && offsets.binary_search(offset).is_ok()
            })
            .map(|(_, (at, _))| at);
        Self { text: text.to_owned(), citations: citations.collect() }
    }

    /// A finished answer, as it is stored.
    pub fn of(content: &str, sources: &[Source]) -> Self {
        Self::new(content, sources.iter().flat_map(|source| source.cited_at.iter().copied()))
    }

    pub fn append(&mut self, more: &Self) {
        self.citations.extend(more.citations.iter().map(|at| self.text.len() + at));
        self.text.push_str(&more.text);
    }

    /// Keeps the first `bytes`.
    pub fn truncate(&mut self, bytes: usize) {
        self.text.truncate(self.text.floor_char_boundary(bytes));
        self.citations.retain(|at| *at < self.text.len());
    }

    /// The text in pieces of at most `bytes`, each with its citations' offsets in characters.
    pub fn pieces(&self, bytes: usize) -> impl Iterator<Item = (&str, Vec<usize>)> {
        let mut start = 0;
        crate::text::pieces(&self.text, bytes).map(move |piece| {
            let inside = self.citations.iter().filter_map(|at| at.checked_sub(start));
            let offsets = character_offsets(piece, inside.take_while(|at| *at < piece.len()));
            start += piece.len();
            (piece, offsets)
        })
    }

    /// Those of `shown` that are cited, each once and by number, with the places where they are.
    ///
    /// A plain `[1]` counts only if the writer used no markers.
    pub fn cited(&self, shown: &[Source]) -> Vec<Source> {
        match self.citations.is_empty() && !shown.is_empty() {
            true => self.cited_at(plain::citations(&self.text), shown),
            false => self.cited_at(self.citations.clone(), shown),
        }
    }

    /// Takes plain brackets for citations in what follows the first `bytes`, if no marker does.
    pub fn cite_plain_after(&mut self, bytes: usize) {
        if bytes > 0 && self.citations.last().is_none_or(|last| *last < bytes) {
            self.citations
                .extend(plain::citations(&self.text).into_iter().filter(|at| *at >= bytes));
        }
    }

    fn cited_at(&self, starts: Vec<usize>, shown: &[Source]) -> Vec<Source> {
        let mut places: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (at, offset) in starts.iter().zip(character_offsets(&self.text, starts.clone())) {
            if let Some((n, _)) = number_at(&self.text, *at) {
                places.entry(n).or_default().push(offset);
            }
        }
        let source = |(n, cited_at)| {
            Some(Source { cited_at, ..shown.iter().find(|source| source.n == n)?.clone() })
        };
        places.into_iter().filter_map(source).collect()
    }

    /// The text with each citation replaced by what `write` makes of its number.
    pub fn rewrite(&self, write: impl Fn(u32) -> String) -> String {
        let (mut out, mut from) = (String::new(), 0);
        for &at in &self.citations {
            if let Some((n, end)) = number_at(&self.text, at) {
                out.extend([&self.text[from..at], &write(n)]);
                from = end;
            }
        }
        out + &self.text[from..]
    }

    /// The number of the citation that begins at the byte `at`, if one does, and where it ends.
    pub fn citation_at(&self, at: usize) -> Option<(u32, usize)> {
        self.citations.binary_search(&at).ok().and_then(|_| number_at(&self.text, at))
    }

    /// The text as a model writes it.
    pub fn with_markers(&self) -> String {
        self.rewrite(marker)
    }

    fn cite(&mut self, n: u32) {
        self.citations.push(self.text.len());
        self.text.push_str(&format!("[{n}]"));
    }
}

pub fn marker(n: u32) -> String {
    format!("{}{n}]", filter::OPENING)
}

/// An earlier answer without its citations, whose numbers would mean other passages in this turn.
pub fn strip(content: &str, sources: &[Source]) -> String {
    CitedText::of(content, sources).rewrite(|_| String::new())
}

/// Finds where an answer cites its sources, if it was imported or stored without those places.
pub fn locate(content: &str, sources: &mut [Source]) {
    if sources.is_empty() || sources.iter().any(|source| !source.cited_at.is_empty()) {
        return;
    }
    // Each source is known to be cited, so one without a likely place takes any bracket of its number.
    let text = CitedText::from(content);
    let places = [text.cited(sources), text.cited_at(plain::brackets(content), sources)].concat();
    for source in sources {
        if let Some(found) = places.iter().find(|found| found.n == source.n) {
            source.cited_at.clone_from(&found.cited_at);
        }
    }
}

/// The number of the `[n]` that begins at the byte `at`, and where it ends.
fn number_at(text: &str, at: usize) -> Option<(u32, usize)> {
    let rest = text[at..].strip_prefix('[')?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let is_number = rest[digits..].starts_with(']') && !rest.starts_with('0');
    Some((rest[..digits].parse().ok().filter(|_| is_number)?, at + digits + 2))
}

/// Ascending byte offsets as offsets in characters.
fn character_offsets(text: &str, bytes: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut counted, mut characters) = (0, 0);
    let offset = |at: usize| {
        characters += text[counted..at].chars().count();
        counted = at;
        characters
    };
    bytes.into_iter().map(offset).collect()
}
