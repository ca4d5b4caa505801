//! Divides Markdown at its headings.

use consort_domain::chunk::Section;
use consort_domain::text::{clip, one_line};
use consort_protocol::Location;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// A section is named by its heading and the one above it. A heading with no text of its own joins
/// the section after it.
pub fn sections(text: &str) -> Vec<Section> {
    let mut sections =
        vec![Section { start: 0, location: Location { line: Some(1), ..Location::default() } }];
    let mut open: Vec<(HeadingLevel, String)> = Vec::new();
    let (mut in_heading, mut body_start) = (false, 0);
    for (event, range) in
        Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match (event, open.last_mut()) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open.retain(|(outer, _)| *outer < level);
                open.push((level, String::new()));
                in_heading = true;
            }
            (Event::Text(words) | Event::Code(words), Some((_, heading))) if in_heading => {
                heading.push_str(&words)
            }
            (Event::SoftBreak, Some((_, heading))) if in_heading => heading.push(' '),
            (Event::End(TagEnd::Heading(_)), _) => {
                in_heading = false;
                let names = open[open.len().saturating_sub(2)..]
                    .iter()
                    .map(|(_, heading)| clip(&one_line(heading), 150));
                let heading =
                    Some(names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(" › "))
                        .filter(|path| !path.is_empty());
                let Some(last) = sections.last_mut() else { continue };
                if text[body_start..range.start].trim().is_empty() {
                    last.location.heading = heading;
                } else {
                    let line = last.location.line.map(|line| {
                        line + text[last.start..range.start].matches('\n').count() as u32
                    });
                    sections
                        .push(Section { start: range.start, location: Location { heading, line } });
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
