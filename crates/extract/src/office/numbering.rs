//! Word's list numbers. The file holds only the rules for them, yet people cite "clause 4.2".

use std::collections::HashMap;

use roxmltree::Node;

use super::{all, attribute, children, value};

#[derive(Default)]
pub(super) struct Numbering {
    /// Each list's definition, and where it restarts its levels when it is first used.
    lists: HashMap<String, (String, Vec<(usize, u32)>)>,
    definitions: HashMap<String, Vec<Level>>,
}

struct Level {
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    start: u32,
    current: Option<u32>,
}

impl Numbering {
    pub fn read(root: Node) -> Self {
        let number = |text: Option<&str>| text.and_then(|text| text.parse::<u32>().ok());
        let level = |node: Node| Level {
            format: value(node, &["numFmt"]).unwrap_or_default().to_owned(),
            pattern: value(node, &["lvlText"]).unwrap_or_default().to_owned(),
            start: number(value(node, &["start"])).unwrap_or(1),
            current: None,
        };
        let definition = |node: Node| {
            Some((
                attribute(node, "abstractNumId")?.to_owned(),
                children(node, "lvl").map(level).collect(),
            ))
        };
        let restart = |node: Node| {
            Some((
                number(attribute(node, "ilvl"))? as usize,
                number(value(node, &["startOverride"]))?,
            ))
        };
        let list = |node: Node| {
            let restarts = children(node, "lvlOverride").filter_map(restart).collect();
            Some((
                attribute(node, "numId")?.to_owned(),
                (value(node, &["abstractNumId"])?.to_owned(), restarts),
            ))
        };
        Self {
            lists: all(root, "num").filter_map(list).collect(),
            definitions: all(root, "abstractNum").filter_map(definition).collect(),
        }
    }

    /// The mark, and a space, of the next item at `depth` of `list`.
    pub fn next(&mut self, list: &str, depth: usize) -> String {
        let Some((definition, restarts)) = self.lists.get_mut(list) else { return String::new() };
        let Some(levels) =
            self.definitions.get_mut(definition).filter(|levels| depth < levels.len())
        else {
            return "- ".to_owned();
        };
        let restart =
            restarts.iter().position(|(at, _)| *at == depth).map(|at| restarts.remove(at).1);
        levels[depth + 1..].iter_mut().for_each(|deeper| deeper.current = None);
        let level = &mut levels[depth];
        level.current = Some(
            restart
                .unwrap_or(level.current.map_or(level.start, |current| current.saturating_add(1))),
        );
        if level.format == "bullet" {
            return "- ".to_owned();
        }
        let pattern = level.pattern.clone();
        let mark = levels.iter().zip(1..).fold(pattern, |mark, (level, place)| {
            mark.replace(&format!("%{place}"), &level.shown())
        });
        if mark.is_empty() { mark } else { mark + " " }
    }
}

impl Level {
    fn shown(&self) -> String {
        let number = self.current.unwrap_or(self.start);
        let letter = || {
            char::from(b'a' + (number.saturating_sub(1) % 26) as u8)
                .to_string()
                .repeat(number.div_ceil(26).min(9) as usize)
        };
        let roman = || {
            let ones = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
            let tens = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"];
            format!("{}{}", tens[number as usize / 10], ones[number as usize % 10])
        };
        match self.format.as_str() {
            "lowerLetter" => letter(),
            "upperLetter" => letter().to_uppercase(),
            "lowerRoman" if number < 100 => roman(),
            "upperRoman" if number < 100 => roman().to_uppercase(),
            "decimalZero" => format!("{number:02}"),
            "none" => String::new(),
            _ => number.to_string(),
        }
    }
}
