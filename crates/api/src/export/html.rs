//! An answer's Markdown as HTML that runs nothing and loads nothing.

use std::ops::Range;

use consort_domain::citations::CitedText;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{formulas, literals};

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH);

pub(super) fn render(answer: &CitedText) -> String {
    let Prepared { markdown, snippets, .. } = prepare(answer);
    let mut closers = Vec::new();
    let events = Parser::new_ext(&markdown, OPTIONS | Options::ENABLE_MATH).into_offset_iter().map(
        |(event, range)| match event {
            Event::InlineMath(number) => {
                let snippet = number.parse().ok().and_then(|number: usize| snippets.get(number));
                snippet.map_or(Event::Text(number), |html| Event::InlineHtml(html.as_str().into()))
            }
            Event::Html(text) | Event::InlineHtml(text) | Event::DisplayMath(text) => {
                Event::Text(text)
            }
            Event::SoftBreak => Event::HardBreak,
            Event::Start(
                Tag::Link { link_type, dest_url, title, id }
                | Tag::Image { link_type, dest_url, title, id },
            ) => {
                // As in `a[i](x)`, which is no link.
                if link_type == LinkType::Inline && !dest_url.contains(':') {
                    let title =
                        if title.is_empty() { String::new() } else { format!(" \"{title}\"") };
                    closers.push(Event::Text(format!("]({dest_url}{title})").into()));
                    return Event::Text(
                        if markdown[range].starts_with('!') { "![" } else { "[" }.into(),
                    );
                }
                closers.push(Event::End(TagEnd::Link));
                let web = ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
                Event::Start(Tag::Link {
                    link_type,
                    dest_url: if web { dest_url } else { "#".into() },
                    title,
                    id,
                })
            }
            Event::End(end @ (TagEnd::Link | TagEnd::Image)) => {
                closers.pop().unwrap_or(Event::End(end))
            }
            other => other,
        },
    );
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// Markdown in which `$N$` stands for the Nth snippet of HTML.
#[derive(Default)]
struct Prepared {
    markdown: String,
    snippets: Vec<String>,
    /// Where the last of those ends.
    snippet_end: usize,
}

impl Prepared {
    fn push_snippet(&mut self, html: &str) {
        // Two in a row would make `$$`.
        match self.snippets.last_mut().filter(|_| self.snippet_end == self.markdown.len()) {
            Some(last) => last.push_str(html),
            None => {
                self.markdown += &format!("${}$", self.snippets.len());
                self.snippets.push(html.to_owned());
                self.snippet_end = self.markdown.len();
            }
        }
    }

    fn push_literal(&mut self, text: &str) {
        for character in text.chars() {
            if character.is_ascii_punctuation() {
                self.markdown.push('\\');
            }
            self.markdown.push(character);
        }
    }
}

/// Takes citations, formulas and literal signs out of the Markdown parser's reach.
fn prepare(answer: &CitedText) -> Prepared {
    let text = &answer.text;
    let mut verbatim = verbatim_ranges(text).into_iter().peekable();
    let (mut prepared, mut at) = (Prepared::default(), 0);
    while let Some(character) = text[at..].chars().next() {
        let (before, after) = text.split_at(at);
        if let Some(range) = verbatim.next_if(|range| range.start <= at) {
            // One that began within a formula was only a line of it.
            if range.start == at {
                prepared.markdown += &text[range.clone()];
                at = range.end;
            }
        } else if let Some((n, end)) = answer.citation_at(at) {
            prepared.push_snippet(&format!("<cite>[{n}]</cite>"));
            at = end;
        } else if let Some((html, length)) = formulas::at_start(after) {
            prepared.push_snippet(&html);
            at += length;
        } else if let Some(length) = literals::at_start(before, after) {
            prepared.push_literal(&after[..length]);
            at += length;
        } else {
            let escapes =
                character == '\\' && after[1..].starts_with(|c: char| c.is_ascii_punctuation());
            let length = if escapes { 2 } else { character.len_utf8() };
            prepared.markdown += &after[..length];
            at += length;
        }
    }
    prepared
}

/// Code and the like, in which a backslash escapes nothing.
fn verbatim_ranges(markdown: &str) -> Vec<Range<usize>> {
    let is_verbatim = |event: &Event| {
        matches!(
            event,
            Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(
                    Tag::CodeBlock(_)
                        | Tag::HtmlBlock
                        | Tag::Link { link_type: LinkType::Autolink, .. }
                )
        )
    };
    let events = Parser::new_ext(markdown, OPTIONS).into_offset_iter();
    events.filter(|(event, _)| is_verbatim(event)).map(|(_, range)| range).collect()
}
