//! Markdown, kept as it was written and divided at its headings.

use consort_domain::chunk::Section;
use consort_protocol::Location;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::writer::{Headings, Writer};

pub fn read(text: String, out: &mut Writer) {
    let sections = sections(&text);
    out.located(text, sections);
}

/// A heading with no text of its own joins the section after it.
fn sections(text: &str) -> Vec<Section> {
    let mut sections =
        vec![Section { start: 0, location: Location { line: Some(1), ..Location::default() } }];
    let (mut headings, mut words, mut body_start) = (Headings::default(), None::<String>, 0);
    for (event, range) in
        Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match (event, &mut words, sections.last_mut()) {
            (Event::Start(Tag::Heading { .. }), ..) => words = Some(String::new()),
            (Event::Text(more) | Event::Code(more), Some(words), _) => words.push_str(&more),
            (Event::SoftBreak, Some(words), _) => words.push(' '),
            (Event::End(TagEnd::Heading(level)), words, Some(last)) => {
                let heading = headings.enter(level as usize, &words.take().unwrap_or_default());
                if text[body_start..range.start].trim().is_empty() {
                    last.location.heading = heading;
                } else {
                    let line = last.location.line.map(|line| {
                        line + text[last.start..range.start].matches('\n').count() as u32
                    });
                    sections.push(Section {
                        start: range.start,
                        location: Location { heading, line, ..Location::default() },
                    });
                }
                body_start = range.end;
            }
            _ => {}
        }
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_follow_real_headings_only() {
        let text =
            "# Guide\n\n## Set-up\nRun it.\n```sh\n# not a heading\n```\n\nUse `it`\n---\nSo.\n";
        let found: Vec<_> =
            sections(text).into_iter().map(|section| section.location.to_string()).collect();
        assert_eq!(found, ["Guide › Set-up, line 1", "Guide › Use it, line 9"]);
    }
}
