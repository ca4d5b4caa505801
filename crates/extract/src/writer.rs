//! Builds a document's text and its sections, whatever format they are read from.

use consort_domain::chunk::Section;
use consort_domain::text::{clip, one_line};
use consort_protocol::Location;

use crate::Outline;

pub(crate) struct Writer {
    text: String,
    outline: Outline,
    headings: Headings,
    /// Nothing but headings has been written since the section began.
    bare: bool,
    /// The size of the file being read.
    pub file_bytes: usize,
}

/// The headings that the current place is under.
#[derive(Default)]
pub(crate) struct Headings(Vec<(usize, String)>);

impl Headings {
    /// Enters a heading, and names its section by it and the one above it.
    pub fn enter(&mut self, level: usize, heading: &str) -> Option<String> {
        self.0.retain(|(outer, _)| *outer < level);
        let heading = clip(&one_line(heading), 150);
        self.0.extend((!heading.is_empty()).then_some((level, heading)));
        let names: Vec<&str> = self.0[self.0.len().saturating_sub(2)..]
            .iter()
            .map(|(_, name)| name.as_str())
            .collect();
        Some(names.join(" › ")).filter(|path| !path.is_empty())
    }
}

impl Writer {
    pub fn new(file_bytes: usize) -> Self {
        let outline = Outline {
            sections: vec![Section { start: 0, location: Location::default() }],
            scans: Vec::new(),
        };
        Self { text: String::new(), outline, headings: Headings::default(), bare: true, file_bytes }
    }

    /// The whole text as it was written, located by line.
    pub fn verbatim(&mut self, text: String) {
        self.located(
            text,
            vec![Section { start: 0, location: Location { line: Some(1), ..Location::default() } }],
        );
    }

    pub fn located(&mut self, text: String, sections: Vec<Section>) {
        (self.text, self.outline.sections) = (text, sections);
    }

    /// What follows is at `location`.
    pub fn section(&mut self, location: Location) {
        self.gap();
        self.outline
            .sections
            .pop_if(|last| last.start == self.text.len() && last.location.page.is_none());
        self.outline.sections.push(Section { start: self.text.len(), location });
    }

    pub fn location(&mut self) -> Option<&mut Location> {
        self.outline.sections.last_mut().map(|section| &mut section.location)
    }

    /// How much the current section holds.
    pub fn section_bytes(&self) -> usize {
        self.text.len() - self.outline.sections.last().map_or(0, |section| section.start)
    }

    /// A heading with no text of its own joins the section after it.
    pub fn heading(&mut self, level: usize, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let location =
            Location { heading: self.headings.enter(level, text), ..Location::default() };
        match self.outline.sections.last_mut().filter(|_| self.bare) {
            Some(section) => section.location = location,
            None => self.section(location),
        }
        self.paragraph(&format!("{} {}", "#".repeat(level.clamp(1, 6)), one_line(text)));
        self.bare = true;
    }

    pub fn paragraph(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.gap();
            self.line(text.trim_matches('\n'));
        }
    }

    pub fn line(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.text.extend([text.trim_end(), "\n"]);
            self.bare = false;
        }
    }

    /// Ends a paragraph.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn scanned(&mut self, page: u32) {
        self.outline.scans.push(page);
    }

    pub fn finish(self) -> (String, Outline) {
        (self.text, self.outline)
    }
}
