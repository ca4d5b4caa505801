//! A conversation as a file, with its sources.

mod formulas;
mod html;
mod literals;

use consort_domain::citations::CitedText;
use consort_domain::error::{Result, internal};
use consort_domain::text::{escape_markdown, escape_markup, one_line};
use consort_protocol::{Conversation, ExportFormat, Message, MessageStatus, Source, Speaker};

const HTML_HEAD: &str = "<!doctype html>\n<meta charset=\"utf-8\">\n\
    <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
    <meta name=\"viewport\" content=\"width=device-width\">\n\
    <style>body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem}\
    pre{overflow:auto;padding:.75rem;background:#8882}.plain{white-space:pre-wrap}td,th{border:1px solid #8886;padding:.25rem .5rem}\
    table{border-collapse:collapse}math[display=block]{overflow:auto;margin:1em 0}cite{font:75% system-ui;vertical-align:super}section{border-top:1px solid #8884}blockquote{margin:0;padding:0 1rem;border-inline-start:3px solid #8886}</style>\n";

pub(crate) struct Export {
    pub text: String,
    pub extension: &'static str,
    pub content_type: &'static str,
}

/// It blocks. Typesetting recurses as deep as a formula nests, so it gets a stack of its own.
pub(crate) fn export(
    conversation: &Conversation,
    messages: &[Message],
    format: ExportFormat,
) -> Result<Export> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(formulas::STACK_BYTES);
        let written = thread.spawn_scoped(scope, || write(conversation, messages, format))?.join();
        written.map_err(|_| internal!("writing an export panicked"))?
    })
}

fn write(
    conversation: &Conversation,
    messages: &[Message],
    format: ExportFormat,
) -> Result<Export> {
    let title = &conversation.title;
    let all = |write: fn(&Message) -> String| messages.iter().map(write).collect::<String>();
    let (text, extension, content_type) = match format {
        ExportFormat::Markdown => (
            format!("# {}\n{}", escape_markdown(title), all(markdown)),
            "md",
            "text/markdown; charset=utf-8",
        ),
        ExportFormat::Txt => {
            (format!("{title}\n{}", all(plain)), "txt", "text/plain; charset=utf-8")
        }
        ExportFormat::Html => {
            let title = escape_markup(title);
            (
                format!(
                    "{HTML_HEAD}<title>{title}</title>\n<h1 dir=\"auto\">{title}</h1>\n{}",
                    all(html)
                ),
                "html",
                "text/html; charset=utf-8",
            )
        }
        ExportFormat::Json => (
            serde_json::to_string_pretty(
                &serde_json::json!({"conversation": conversation, "messages": messages}),
            )?,
            "json",
            "application/json",
        ),
    };
    Ok(Export { text, extension, content_type })
}

pub(crate) fn report(content: &str, notices: &[String], sources: &[Source]) -> String {
    let content = content.to_owned() + &notice_list(notices);
    format!("{content}{}", if sources.is_empty() { "\n".to_owned() } else { source_list(sources) })
}

/// What follows an answer in Markdown: each page or document that it cites, once, with all of its numbers.
pub(crate) fn source_list(sources: &[Source]) -> String {
    let same = |a: &Source, b: &Source| (&a.url, &a.document_id) == (&b.url, &b.document_id);
    let firsts = sources
        .iter()
        .enumerate()
        .filter(|(at, source)| !sources[..*at].iter().any(|earlier| same(earlier, source)));
    let line = |(_, first): (usize, &Source)| {
        let numbers: String = sources
            .iter()
            .filter(|source| same(source, first))
            .map(|source| format!("[{}]", source.n))
            .collect();
        let link = first
            .url
            .as_ref()
            .map(|url| format!(": <{}>", url.replace('>', "%3E").replace(' ', "%20")))
            .unwrap_or_default();
        format!("- {numbers} {}{link}\n", escape_markdown(&one_line(&first.title)))
    };
    let list: String = firsts.map(line).collect();
    if list.is_empty() { list } else { format!("\n\n## Sources\n\n{list}") }
}

fn heading(message: &Message) -> String {
    let who = if message.role == Speaker::User { "You" } else { "Consort" };
    let note = match (message.status, message.attachments.len()) {
        (MessageStatus::Cancelled, _) => " (stopped)".to_owned(),
        (MessageStatus::Length, _) => " (cut off)".to_owned(),
        (MessageStatus::Failed, _) => " (failed)".to_owned(),
        (_, 0) => String::new(),
        (_, images) => format!(" (images attached: {images})"),
    };
    format!("{who}{note}")
}

fn markdown(message: &Message) -> String {
    let source = |source: &Source| {
        format!(
            "\n- [{}] {}\n  > {}\n",
            source.n,
            escape_markdown(&source.origin()),
            escape_markdown(&one_line(&source.passage))
        )
    };
    format!(
        "\n## {}\n\n{}{}\n{}",
        heading(message),
        message.content,
        notice_list(&message.notices),
        message.sources.iter().map(source).collect::<String>()
    )
}

fn plain(message: &Message) -> String {
    let source = |source: &Source| {
        format!("\n[{}] {}\n    {}\n", source.n, source.origin(), one_line(&source.passage))
    };
    format!(
        "\n{}:\n{}\n{}{}",
        heading(message),
        message.content,
        message.notices.iter().map(|notice| format!("\nNote: {notice}\n")).collect::<String>(),
        message.sources.iter().map(source).collect::<String>()
    )
}

fn html(message: &Message) -> String {
    let content = match message.role {
        Speaker::User => format!("<p class=\"plain\">{}</p>\n", escape_markup(&message.content)),
        Speaker::Assistant => html::render(&CitedText::of(&message.content, &message.sources)),
    };
    let source = |source: &Source| {
        let (origin, passage) = (escape_markup(&source.origin()), escape_markup(&source.passage));
        format!(
            "<details><summary>[{}] {origin}</summary><blockquote class=\"plain\">{passage}</blockquote></details>\n",
            source.n
        )
    };
    let notice =
        |notice: &String| format!("<blockquote>Note: {}</blockquote>\n", escape_markup(notice));
    let notices: String = message.notices.iter().map(notice).collect();
    let sources: String = message.sources.iter().map(source).collect();
    format!(
        "<section>\n<h2>{}</h2>\n<div dir=\"auto\">\n{content}{notices}{sources}</div>\n</section>\n",
        heading(message)
    )
}

/// What an answer had to do without, as Markdown to follow it.
pub(crate) fn notice_list(notices: &[String]) -> String {
    notices
        .iter()
        .map(|notice| format!("\n\n> Note: {}", escape_markdown(&one_line(notice))))
        .collect()
}
