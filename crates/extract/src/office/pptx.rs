//! PowerPoint: each slide in the order that it is shown, with its speaker notes and comments.

use consort_domain::text::{clip, one_line};
use consort_protocol::{Location, Problem};
use roxmltree::Node;

use super::{Package, all, at, attribute, drawing, linked, parse, target};
use crate::writer::Writer;

pub(super) fn read(package: &mut Package, main: &str, out: &mut Writer) -> Result<(), Problem> {
    let (xml, slides) = (package.part(main)?, package.links(main)?);
    // Sections list the slides again, by an id that links to nothing.
    for (part, number) in
        all(parse(&xml)?.root(), "sldId").filter_map(|slide| target(&slides, slide)).zip(1..)
    {
        let (xml, links) = (package.part(part)?, package.links(part)?);
        let slide = parse(&xml)?;
        let title = slide.descendants().find(|shape| holds(*shape, &["title", "ctrTitle"]));
        let heading = title
            .map(|title| one_line(&drawing::text(title)))
            .filter(|heading| !heading.is_empty());
        out.section(Location {
            slide: Some(number),
            heading: heading.as_ref().map(|heading| clip(heading, 150)),
            ..Location::default()
        });
        heading.iter().for_each(|heading| out.paragraph(&format!("# {heading}")));
        drawing::write_shapes(
            slide.root(),
            &|shape| Some(shape) == title || holds(shape, &["sldNum"]),
            out,
        );
        drawing::write_linked(package, &links, out)?;
        for part in linked(&links, "notesSlide") {
            let mut notes = Writer::new(0);
            drawing::write_shapes(
                parse(&package.part(&part)?)?.root(),
                &|shape| holds(shape, &["sldNum", "hdr", "ftr", "dt"]),
                &mut notes,
            );
            Some(notes.finish().0)
                .iter()
                .filter(|notes| !notes.is_empty())
                .for_each(|notes| out.paragraph(&format!("Speaker notes: {notes}")));
        }
        for part in linked(&links, "comments") {
            for comment in all(parse(&package.part(&part)?)?.root(), "cm") {
                // Older files have plain text, and newer ones paragraphs with their replies.
                let plain = at(comment, &["text"]).and_then(|text| text.text()).map(str::to_owned);
                out.paragraph(&format!(
                    "Comment: {}",
                    plain.unwrap_or_else(|| drawing::text(comment))
                ));
            }
        }
    }
    Ok(())
}

/// Whether `shape` is a placeholder of one of `kinds`.
fn holds(shape: Node, kinds: &[&str]) -> bool {
    at(shape, &["nvSpPr", "nvPr", "ph"])
        .and_then(|placeholder| attribute(placeholder, "type"))
        .is_some_and(|kind| kinds.contains(&kind))
}
