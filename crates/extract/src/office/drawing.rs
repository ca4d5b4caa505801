//! Text in shapes, tables, charts and diagrams, which all three Office formats draw alike.

use consort_protocol::Problem;
use roxmltree::Node;

use super::{Links, Package, all, at, attribute, children, linked, name, parse};
use crate::table;
use crate::writer::Writer;

/// The paragraphs under `node`, a line each.
pub(super) fn text(node: Node) -> String {
    let paragraph = |paragraph: Node| -> String {
        let piece = |node: Node<'_, '_>| match name(node) {
            "t" => node.text().unwrap_or_default().to_owned(),
            "br" => "\n".to_owned(),
            _ => String::new(),
        };
        paragraph.descendants().map(piece).collect()
    };
    all(node, "p")
        .map(paragraph)
        .filter(|line| !line.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Writes every shape and table under `node`, grouped or not, in the order that a screen reader takes.
pub(super) fn write_shapes(node: Node, skip: &impl Fn(Node) -> bool, out: &mut Writer) {
    for child in node.children().filter(|child| !skip(*child)) {
        match name(child) {
            // The same content again, for older programs.
            "Fallback" => {}
            "txBody" => out.paragraph(&text(child)),
            "tbl" => {
                let mut rows: Vec<Vec<String>> = Vec::new();
                for row in children(child, "tr") {
                    let above = |column: usize| {
                        rows.last().and_then(|row| row.get(column)).cloned().unwrap_or_default()
                    };
                    let cell = |(column, cell)| {
                        if attribute(cell, "vMerge").is_some() { above(column) } else { text(cell) }
                    };
                    rows.push(children(row, "tc").enumerate().map(cell).collect());
                }
                table::write(
                    out,
                    rows,
                    at(child, &["tblPr"]).and_then(|look| attribute(look, "firstRow")) == Some("1"),
                );
            }
            _ => write_shapes(child, skip, out),
        }
    }
}

/// Writes the diagrams and charts that a part links to.
pub(super) fn write_linked(
    package: &mut Package,
    links: &Links,
    out: &mut Writer,
) -> Result<(), Problem> {
    for part in linked(links, "diagramData") {
        out.paragraph(&text(parse(&package.part(&part)?)?.root()));
    }
    for part in linked(links, "chart") {
        let xml = package.part(&part)?;
        let chart = parse(&xml)?;
        out.paragraph(&text(chart.root()));
        for series in all(chart.root(), "ser") {
            let points = |axes: [&'static str; 2]| {
                axes.into_iter()
                    .flat_map(move |axis| children(series, axis))
                    .flat_map(|axis| all(axis, "pt"))
            };
            let shown = |point: Node<'_, '_>| {
                at(point, &["v"]).and_then(|value| value.text()).unwrap_or_default().to_owned()
            };
            let labels: std::collections::HashMap<_, _> = points(["cat", "xVal"])
                .map(|point| (attribute(point, "idx"), shown(point)))
                .collect();
            let pair = |point| {
                labels
                    .get(&attribute(point, "idx"))
                    .map_or(shown(point), |label| format!("{label}: {}", shown(point)))
            };
            let title = children(series, "tx")
                .flat_map(|title| all(title, "v"))
                .filter_map(|title| title.text())
                .map(str::to_owned);
            out.line(
                &title.chain(points(["val", "yVal"]).map(pair)).collect::<Vec<_>>().join(" | "),
            );
        }
    }
    Ok(())
}
