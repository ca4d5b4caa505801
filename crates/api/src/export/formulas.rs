//! Finds LaTeX in an answer and typesets it as MathML. The page's `math.ts` draws the same lines.

use consort_domain::text::{escape_markup, head};
use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};

const LONGEST: usize = 4_000;
/// Enough for a formula of that length which does nothing but nest.
pub(super) const STACK_BYTES: usize = 256 << 20;
const DELIMITERS: [(&str, &str, MathDisplay); 4] = [
    ("$$", "$$", MathDisplay::Block),
    ("\\[", "\\]", MathDisplay::Block),
    ("\\(", "\\)", MathDisplay::Inline),
    ("$", "$", MathDisplay::Inline),
];

/// The HTML of the formula that `text` starts with, if it does, and that formula's length in `text`.
pub(super) fn at_start(text: &str) -> Option<(String, usize)> {
    let (opener, closer, display) =
        DELIMITERS.into_iter().find(|(opener, ..)| text.starts_with(opener))?;
    let body = up_to(head(&text[opener.len()..], LONGEST), closer)?;
    let length = opener.len() + body.len() + closer.len();
    if !is_formula(opener, body, &text[length..]) {
        return None;
    }
    // Within a quotation, each further line starts with the quotation's mark.
    let typeset = LatexToMathML::new(MathCoreConfig::default()).ok().and_then(|converter| {
        Some(converter.convert_with_local_state(&body.replace("\n> ", "\n"), display).ok()?.mathml)
    });
    Some((
        typeset.unwrap_or_else(|| format!("<code>{}</code>", escape_markup(&text[..length]))),
        length,
    ))
}

/// What comes before the first `closer` that is not escaped. Code is never part of a formula.
fn up_to<'a>(text: &'a str, closer: &str) -> Option<&'a str> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            _ if text[at..].starts_with(closer) => return Some(&text[..at]),
            '`' => return None,
            '\\' => drop(characters.next()),
            _ => {}
        }
    }
    None
}

fn is_formula(opener: &str, body: &str, after: &str) -> bool {
    let is_spaced = body.starts_with(char::is_whitespace) && body.ends_with(char::is_whitespace);
    let has_command = body.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    let has_signs = has_command || body.contains(['^', '_', '=', '+', '<', '>', '{']);
    let is_word = |word: &str| word.chars().filter(|c| c.is_alphabetic()).count() >= 3;
    let is_prose = !has_signs && body.trim().contains(' ') && body.split(' ').any(is_word);
    if body.trim().is_empty() || is_prose {
        return false;
    }
    match opener {
        // Pandoc's rule, which leaves "$5 and $10" alone. A name after it is a shell's variable.
        "$" => {
            body.trim() == body
                && !body.contains('\n')
                && !body.ends_with(['/', ':', '-'])
                && !after
                    .starts_with(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '{')
        }
        // Otherwise the brackets were only escaped, as in `\[1\]` and `\[sic\]`.
        "\\[" => has_signs || is_spaced,
        _ => true,
    }
}
