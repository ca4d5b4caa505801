//! Word, Excel and PowerPoint files: XML parts in a zip archive.

mod docx;
mod drawing;
mod numbering;
mod pptx;
mod xlsx;

use std::collections::HashMap;
use std::io::{Cursor, Read};

use consort_protocol::Problem;
use roxmltree::{Document, Node};
use zip::ZipArchive;

use crate::corrupt;
use crate::table::{Prose, Sheets};
use crate::writer::Writer;

/// XML may unpack to this many times the file's size. Real files reach about twenty.
const EXPANSION: u64 = 200;
const SMALL_XML_BYTES: u64 = 64 << 20;

struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// A part's links to other parts, by id: the last word of the link's type, and the part's name.
type Links = HashMap<String, (String, String)>;

pub fn read(bytes: &[u8], out: &mut Writer) -> Result<(), Problem> {
    let (mut package, main) = Package::open(bytes)?;
    match main.split('/').next() {
        Some("word") => docx::read(&mut package, &main, out),
        Some("ppt") => pptx::read(&mut package, &main, out),
        Some("xl") if main.ends_with(".xml") => {
            xlsx::read(bytes, &mut Prose::new(out))?;
            xlsx::read_notes(&mut package, &main, out)
        }
        _ => Err(Problem::bad_request(
            "The file is an archive, or an Office format that is not supported.",
        )
        .fix(crate::CONVERT)),
    }
}

pub fn read_sheets(bytes: &[u8], sheets: &mut dyn Sheets) -> Result<(), Problem> {
    if Package::open(bytes)?.1.starts_with("xl/") { xlsx::read(bytes, sheets) } else { Ok(()) }
}

impl<'a> Package<'a> {
    /// The package, and the name of its main part if it has one.
    fn open(bytes: &'a [u8]) -> Result<(Self, String), Problem> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(corrupt)?;
        if archive
            .decompressed_size()
            .is_some_and(|size| size > SMALL_XML_BYTES.max(EXPANSION * bytes.len() as u64).into())
        {
            return Err(corrupt("it expands to hundreds of times its size"));
        }
        let mut package = Self(archive);
        let main = linked(&package.links("")?, "officeDocument").pop().unwrap_or_default();
        Ok((package, main))
    }

    fn part(&mut self, name: &str) -> Result<String, Problem> {
        let mut bytes = Vec::new();
        self.0
            .by_name(name)
            .map_err(|_| corrupt(format!("its part {name} is missing")))?
            .read_to_end(&mut bytes)
            .map_err(corrupt)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn links(&mut self, part: &str) -> Result<Links, Problem> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = resolve(folder, &format!("_rels/{name}.rels"));
        if self.0.index_for_name(&list).is_none() {
            return Ok(Links::new());
        }
        let xml = self.part(&list)?;
        let link = |node: Node| {
            let kind = node
                .attribute("Type")
                .filter(|_| node.attribute("TargetMode") != Some("External"))?
                .rsplit('/')
                .next()?;
            Some((
                node.attribute("Id")?.to_owned(),
                (kind.to_owned(), resolve(folder, node.attribute("Target")?)),
            ))
        };
        Ok(parse(&xml)?.descendants().filter_map(link).collect())
    }
}

/// The parts that links of one type lead to, by name.
fn linked(links: &Links, kind: &str) -> Vec<String> {
    let mut parts: Vec<String> =
        links.values().filter(|(of, _)| of == kind).map(|(_, part)| part.clone()).collect();
    parts.sort();
    parts
}

/// The part that `node` links to, by an attribute in the relationships namespace.
fn target<'a>(links: &'a Links, node: Node) -> Option<&'a str> {
    let id = node
        .attributes()
        .find(|attribute| attribute.name() == "id" && attribute.namespace().is_some())?;
    links.get(id.value()).map(|(_, part)| part.as_str())
}

fn resolve(folder: &str, target: &str) -> String {
    let mut path = Vec::new();
    for step in
        (if target.starts_with('/') { "" } else { folder }).split('/').chain(target.split('/'))
    {
        match step {
            ".." => drop(path.pop()),
            "" | "." => {}
            name => path.push(name),
        }
    }
    path.join("/")
}

fn parse(xml: &str) -> Result<Document<'_>, Problem> {
    Document::parse(xml).map_err(corrupt)
}

// Names are matched without their namespaces, which differ between the standard's two dialects.

fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

fn children<'a, 'x>(
    node: Node<'a, 'x>,
    wanted: &'static str,
) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| name(*child) == wanted)
}

fn all<'a, 'x>(node: Node<'a, 'x>, wanted: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |child| name(*child) == wanted)
}

fn at<'a, 'x>(node: Node<'a, 'x>, path: &[&'static str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, step| children(node, step).next())
}

fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes()
        .find(|attribute| attribute.name() == wanted)
        .map(|attribute| attribute.value())
}

/// The `val` of the element at `path`, which is how Word writes most settings.
fn value<'a>(node: Node<'a, '_>, path: &[&'static str]) -> Option<&'a str> {
    attribute(at(node, path)?, "val")
}
