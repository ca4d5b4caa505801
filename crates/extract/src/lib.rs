//! Turns files into text whose every part knows where it stands, and images into what a model takes.

pub mod images;
mod markdown;
mod text;

use consort_domain::chunk::Section;
use consort_protocol::{Location, Problem};

#[derive(Debug, PartialEq)]
pub struct Extracted {
    pub text: String,
    pub sections: Vec<Section>,
}

pub fn extract(filename: &str, bytes: &[u8]) -> Result<Extracted, Problem> {
    let text = text::decode(bytes)?;
    if text.trim().is_empty() {
        return Err(Problem::bad_request("The file is empty."));
    }
    let extension = filename.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    let sections = match extension.as_deref() {
        Some("md" | "markdown" | "mdx") => markdown::sections(&text),
        _ => {
            vec![Section { start: 0, location: Location { line: Some(1), ..Location::default() } }]
        }
    };
    Ok(Extracted { text, sections })
}
