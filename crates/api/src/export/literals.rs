//! Characters that Markdown would swallow, where a model plainly meant them as text. The page's
//! `literals.ts` draws the same lines.

/// The length of what `after` starts with, if that must be shown as it is. `before` leads up to it.
pub(super) fn at_start(before: &str, after: &str) -> Option<usize> {
    let first = after.chars().next()?;
    let run = || after.len() - after.trim_start_matches(first).len();
    match first {
        // A run is judged once, at its start.
        '*' | '~' if before.ends_with(first) => None,
        '*' => is_operator(before, &after[..run()], &after[run()..]).then(run),
        '~' => (run() == 1).then_some(1),
        '_' => dunder(before, after),
        '\\' => is_path(before, after).then(run),
        // At the start of a line, `[1]: text` would define a link and vanish.
        '[' => (before.is_empty() || before.ends_with('\n')).then(|| defines_link(after)).flatten(),
        '$' => Some(1),
        _ => None,
    }
}

/// Stars between two operands multiply. CJK has no spaces, so its emphasis looks just the same.
fn is_operator(before: &str, stars: &str, after: &str) -> bool {
    let is_operand = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let between = before.ends_with(|c| is_operand(c) || ")]}".contains(c))
        && after.starts_with(|c| is_operand(c) || "([{".contains(c));
    let is_wildcard = before.ends_with('(') && after.starts_with(')')
        || before.ends_with('/') && after.starts_with(['/', '.']);
    is_wildcard || between && !(stars == "**" && ends_bold(before, after))
}

/// Bold may end just before a bracket, or within a word if it holds only words.
fn ends_bold(before: &str, after: &str) -> bool {
    let line = behind(before).rsplit('\n').next().unwrap_or_default();
    let bold = line.rsplit_once("**").filter(|(lead, bold)| {
        !lead.ends_with(char::is_alphanumeric) && !bold.starts_with(char::is_whitespace)
    });
    let is_words = |text: &str| text.chars().all(|c| c.is_alphabetic() || c == ' ');
    after.starts_with('[')
        || bold.is_some_and(|(_, bold)| {
            after.starts_with('(') || after.starts_with(char::is_alphabetic) && is_words(bold)
        })
}

/// `__word__` is bold, unless it is used as a name.
fn dunder(before: &str, after: &str) -> Option<usize> {
    let rest = after.strip_prefix("__")?;
    let name = &rest[..near(rest).find("__")?];
    let tail = &rest[name.len() + 2..];
    let is_used = before.ends_with(['.', '/'])
        || tail.starts_with(['(', '/'])
        || tail.strip_prefix('.').is_some_and(|tail| tail.starts_with(char::is_alphanumeric))
        || ["init", "main", "name", "file", "all", "str", "repr", "dict"].contains(&name);
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_name && is_used).then_some(name.len() + 4)
}

/// Whoever leaves a backslash before a letter in a word, as in a path, is escaping nothing in it.
fn is_path(before: &str, after: &str) -> bool {
    let rest = near(after).split(char::is_whitespace).next().unwrap_or_default();
    let word = [last_word(before), rest].concat().replace("\\\\", "");
    word.split('\\').skip(1).any(|part| part.starts_with(char::is_alphanumeric))
}

fn defines_link(line: &str) -> Option<usize> {
    near(line).split_once(']')?.1.starts_with(':').then_some(1)
}

/// Looking no further than this keeps the work in proportion to the text.
const NEAR: usize = 200;

fn near(text: &str) -> &str {
    consort_domain::text::head(text, NEAR)
}

fn behind(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(NEAR))..]
}

fn last_word(text: &str) -> &str {
    behind(text).rsplit(char::is_whitespace).next().unwrap_or_default()
}
