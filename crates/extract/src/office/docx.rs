//! Word: the text as it reads with every tracked change accepted.

use std::collections::HashMap;

use consort_protocol::Problem;
use roxmltree::Node;

use super::numbering::Numbering;
use super::{Package, all, at, attribute, children, drawing, linked, name, parse, value};
use crate::table;
use crate::writer::Writer;

/// Deleted and moved-away text, settings, and content that is repeated for older programs.
const LEFT_OUT: [&str; 6] = ["del", "moveFrom", "pPr", "rPr", "sdtPr", "Fallback"];

#[derive(Default)]
struct Reader {
    styles: HashMap<String, Style>,
    numbering: Numbering,
    /// Footnotes, endnotes and comments, by the name of the element that refers to them and their id.
    notes: HashMap<(String, String), String>,
}

#[derive(Clone, Default)]
struct Style {
    heading: Option<usize>,
    list: Option<String>,
    level: Option<usize>,
    based_on: Option<String>,
}

pub(super) fn read(package: &mut Package, main: &str, out: &mut Writer) -> Result<(), Problem> {
    let (links, mut reader) = (package.links(main)?, Reader::default());
    for part in linked(&links, "styles") {
        let style = |node: Node| Some((attribute(node, "styleId")?.to_owned(), Style::of(node)));
        reader.styles.extend(all(parse(&package.part(&part)?)?.root(), "style").filter_map(style));
    }
    for part in linked(&links, "numbering") {
        reader.numbering = Numbering::read(parse(&package.part(&part)?)?.root());
    }
    for (element, label) in [("footnote", "Note"), ("endnote", "Note"), ("comment", "Comment")] {
        for part in linked(&links, &format!("{element}s")) {
            for note in all(parse(&package.part(&part)?)?.root(), element) {
                let text = format!("{label}: {}", reader.text_of(note));
                reader.notes.insert(
                    (
                        format!("{element}Reference"),
                        attribute(note, "id").unwrap_or_default().to_owned(),
                    ),
                    text,
                );
            }
        }
    }
    let xml = package.part(main)?;
    let document = parse(&xml)?;
    if all(document.root(), "altChunk").next().is_some() {
        let problem = Problem::bad_request(
            "Part of the file is another file that Word has not merged in yet.",
        );
        return Err(problem.fix("Open it in Word, save it, and upload that."));
    }
    reader.blocks(document.root(), out);

    let mut margins = Vec::new();
    for part in [linked(&links, "header"), linked(&links, "footer")].concat() {
        let text = reader.text_of(parse(&package.part(&part)?)?.root());
        // One that is only a page number says nothing.
        margins.extend(
            (text.contains(char::is_alphabetic) && !margins.contains(&text)).then_some(text),
        );
    }
    out.section(Default::default());
    drawing::write_linked(package, &links, out)?;
    margins.iter().for_each(|text| out.paragraph(text));
    Ok(())
}

impl Style {
    /// Reads a style, or the settings of one paragraph.
    fn of(node: Node) -> Self {
        // A built-in style keeps its English name in every language.
        let named = value(node, &["name"]).unwrap_or_default().to_lowercase();
        let numbered = named.strip_prefix("heading ").and_then(|level| level.parse().ok());
        let outline = value(node, &["pPr", "outlineLvl"])
            .and_then(|level| level.parse::<usize>().ok())
            .map(|level| level + 1);
        Self {
            heading: numbered.or((named == "title").then_some(1)).or(outline),
            list: value(node, &["pPr", "numPr", "numId"]).map(str::to_owned),
            level: value(node, &["pPr", "numPr", "ilvl"]).and_then(|level| level.parse().ok()),
            based_on: value(node, &["basedOn"])
                .or(value(node, &["pPr", "pStyle"]))
                .map(str::to_owned),
        }
    }
}

impl Reader {
    fn blocks(&mut self, node: Node, out: &mut Writer) {
        for child in node.children() {
            match name(child) {
                "p" => self.paragraph(child, out),
                "tbl" => self.table(child, out),
                other if LEFT_OUT.contains(&other) => {}
                _ => self.blocks(child, out),
            }
        }
    }

    fn text_of(&mut self, node: Node) -> String {
        let mut out = Writer::new(0);
        self.blocks(node, &mut out);
        out.finish().0.trim().to_owned()
    }

    /// A paragraph's notes and text boxes come straight after it, where they can be found with it.
    fn paragraph(&mut self, node: Node, out: &mut Writer) {
        let (mut text, mut asides) = (String::new(), Vec::new());
        self.runs(node, &mut text, &mut asides);
        let mut style = Style::of(node);
        for _ in 0..10 {
            let Some(base) = style.based_on.as_ref().and_then(|id| self.styles.get(id)).cloned()
            else {
                break;
            };
            style = Style {
                heading: style.heading.or(base.heading),
                list: style.list.or(base.list),
                level: style.level.or(base.level),
                ..base
            };
        }
        if let Some(list) = style.list.filter(|_| !text.trim().is_empty()) {
            text.insert_str(0, &self.numbering.next(&list, style.level.unwrap_or(0)));
        }
        // Level 10 is Word's name for body text.
        match style.heading.filter(|level| *level < 10) {
            Some(level) => out.heading(level, &text),
            None => out.paragraph(&text),
        }
        asides.iter().for_each(|aside| out.paragraph(aside));
    }

    fn runs(&mut self, node: Node, text: &mut String, asides: &mut Vec<String>) {
        for child in node.children() {
            match name(child) {
                "t" => text.push_str(child.text().unwrap_or_default()),
                "tab" | "ptab" => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "txbxContent" => asides.push(self.text_of(child)),
                reference @ ("footnoteReference" | "endnoteReference" | "commentReference") => {
                    let note = self.notes.get(&(
                        reference.to_owned(),
                        attribute(child, "id").unwrap_or_default().to_owned(),
                    ));
                    asides.extend(note.cloned());
                }
                other if LEFT_OUT.contains(&other) => {}
                _ => self.runs(child, text, asides),
            }
        }
    }

    fn table(&mut self, node: Node, out: &mut Writer) {
        // Rows and cells can be wrapped in content controls, and cells can hold tables of their own.
        let own = |within: Node, part: &Node| {
            part.ancestors().skip(1).find(|above| name(*above) == name(within)) == Some(within)
        };
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in
            all(node, "tr").filter(|row| own(node, row) && at(*row, &["trPr", "del"]).is_none())
        {
            let columns = |node, path| {
                value(node, path)
                    .and_then(|count| count.parse::<usize>().ok())
                    .map(|count| count.min(1_000))
            };
            let mut cells = vec![String::new(); columns(row, &["trPr", "gridBefore"]).unwrap_or(0)];
            for cell in all(row, "tc").filter(|cell| own(row, cell)) {
                let merged = at(cell, &["tcPr", "vMerge"])
                    .is_some_and(|merge| attribute(merge, "val") != Some("restart"));
                let above = rows
                    .last()
                    .and_then(|above| above.get(cells.len()))
                    .filter(|_| merged)
                    .cloned();
                cells.push(above.unwrap_or_else(|| self.text_of(cell)));
                cells.resize(
                    cells.len() + columns(cell, &["tcPr", "gridSpan"]).unwrap_or(1).max(1) - 1,
                    String::new(),
                );
            }
            rows.push(cells);
        }
        table::write(
            out,
            rows,
            children(node, "tr").next().and_then(|row| at(row, &["trPr", "tblHeader"])).is_some(),
        );
    }
}
