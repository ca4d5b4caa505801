//! JSON and JSON Lines, as a line for each record under its path. Order and numbers stay as written.

use std::fmt;

use consort_domain::chunk::PASSAGE_SIZE;
use consort_domain::text::clip;
use consort_protocol::Location;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::writer::Writer;

/// Deeper values are written as they stand, which bounds how often a byte is parsed.
const DEPTH: usize = 32;

/// What is not strictly JSON, such as a file with comments, is kept as text.
pub fn read(text: String, out: &mut Writer) {
    match serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<Vec<&RawValue>, _>>()
    {
        Ok(values) if values.len() == 1 => write(values[0], "", 0, out),
        Ok(values) => values
            .iter()
            .enumerate()
            .for_each(|(at, value)| write(value, &format!("[{at}]"), 1, out)),
        Err(_) => out.verbatim(text),
    }
}

fn write(value: &RawValue, path: &str, depth: usize, out: &mut Writer) {
    let mut simple = Vec::new();
    let mut nested = Vec::new();
    if let Some(text) = flat(value, depth) {
        simple.push(text);
    } else if let Ok(Fields(fields)) = serde_json::from_str(value.get()) {
        for (name, value) in fields {
            match flat(value, depth + 1) {
                Some(text) => simple.push(format!("{name}: {text}")),
                None => nested
                    .push((if path.is_empty() { name } else { format!("{path}.{name}") }, value)),
            }
        }
    } else {
        let items = serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_default();
        return items
            .into_iter()
            .enumerate()
            .for_each(|(at, item)| write(item, &format!("{path}[{at}]"), depth + 1, out));
    }
    if !simple.is_empty() {
        let line =
            format!("{path}{}{}", if path.is_empty() { "" } else { " → " }, simple.join(" | "));
        if out.section_bytes() == 0 || out.section_bytes() + line.len() >= PASSAGE_SIZE {
            out.section(Location {
                heading: (!path.is_empty()).then(|| clip(path, 150)),
                ..Location::default()
            });
        }
        out.line(&line);
    }
    nested.into_iter().for_each(|(path, value)| write(value, &path, depth + 1, out));
}

/// The text of a scalar, or of a list of them.
fn flat(value: &RawValue, depth: usize) -> Option<String> {
    let json = value.get();
    match json.as_bytes().first() {
        Some(b'"') => Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
        Some(b'{') if depth < DEPTH => None,
        Some(b'[') if depth < DEPTH => {
            let items = serde_json::from_str::<Vec<&RawValue>>(json).ok()?;
            let scalar =
                |item: &RawValue| flat(item, DEPTH).filter(|_| !item.get().starts_with(['{', '[']));
            Some(items.into_iter().map(scalar).collect::<Option<Vec<_>>>()?.join(", "))
        }
        _ => Some(json.to_owned()),
    }
}

/// An object's fields in their order, repeated names included.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
