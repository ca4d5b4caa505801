//! Small files of each format, written out part by part.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

const NAMESPACES: &str = concat!(
    r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" "#,
    r#"xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" "#,
    r#"xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships" xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main""#,
);

/// An Office file. Each part is its name, its root element and that element's content. The first is
/// the main one. Each link is from a part, of a type, to a part; its id is its place in `links`.
pub fn office(parts: &[(&str, &str, &str)], links: &[(&str, &str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    for (name, root, content) in parts {
        add(name, format!("<{root} {NAMESPACES}>{content}</{root}>"));
    }
    let links = [links, &[("", "officeDocument", parts[0].0)]].concat();
    for from in parts.iter().map(|part| part.0).chain([""]) {
        let own = links.iter().enumerate().filter(|(_, link)| link.0 == from).map(|(id, (_, kind, to))| {
            format!(r#"<Relationship Id="r{id}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="/{to}"/>"#)
        });
        let (folder, name) = from.split_at(from.rfind('/').map_or(0, |slash| slash + 1));
        add(
            &format!("{folder}_rels/{name}.rels"),
            format!("<Relationships>{}</Relationships>", own.collect::<String>()),
        );
    }
    archive.finish().unwrap().into_inner()
}

/// A PDF with a page for each text. An empty one is a page that is only a picture.
pub fn pdf(pages: &[String]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let stream = |fields: &str, content: &str| {
        format!("<< {fields} /Length {} >>\nstream\n{content}\nendstream", content.len())
    };
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        stream(
            "/Type /XObject /Subtype /Image /Width 64 /Height 64 /ColorSpace /DeviceGray /BitsPerComponent 8",
            &"!~".repeat(2_048),
        ),
    ];
    for text in pages {
        let resources = "/Resources << /Font << /F 3 0 R >> /XObject << /I 4 0 R >> >>";
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 300] {resources} /Contents {} 0 R >>",
            objects.len() + 2
        ));
        objects.push(stream(
            "",
            &if text.is_empty() {
                "300 0 0 300 0 0 cm /I Do".to_owned()
            } else {
                format!("BT /F 9 Tf 20 150 Td ({text}) Tj ET")
            },
        ));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = objects.len() + 1;
    format!("{file}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

/// A PNG of noise, which does not compress.
pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut noise = fastrand::Rng::with_seed(1);
    let image = image::RgbImage::from_fn(width, height, |_, _| {
        image::Rgb([noise.u8(..), noise.u8(..), noise.u8(..)])
    });
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}
