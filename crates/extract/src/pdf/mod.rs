//! PDF, page by page. A page whose text cannot be had is marked, to be read from its picture.

mod layout;
mod marks;

use consort_protocol::{Location, Problem};
use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::codecs::jpeg::JpegEncoder;

use self::marks::Marks;
use crate::writer::Writer;

/// A scanned page can have this much real text: a stamp, a header or a page number.
const STAMP_GLYPHS: usize = 150;
/// The share of a page that pictures must cover for it to count as scanned.
const SCAN_SHARE: f64 = 0.4;
/// Text drawn as outlines takes at least this many paths, and a ruled blank page fewer.
const OUTLINE_PATHS: usize = 20;
const PICTURE_SIDE: f32 = 1_568.0;

/// A file that only restricts printing or copying opens with no password.
fn open(bytes: &[u8]) -> Result<Pdf, Problem> {
    Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => crate::encrypted(),
        LoadPdfError::Invalid => crate::corrupt("its pages cannot be found"),
    })
}

pub fn read(bytes: &[u8], out: &mut Writer) -> Result<(), Problem> {
    // The parser recovers what it can of a download that was cut short, and says nothing of the rest.
    if !bytes.windows(5).rev().take(4_096).any(|window| window == b"%%EOF") {
        return Err(crate::corrupt("it ends before a PDF does"));
    }
    let (document, cache) = (open(bytes)?, InterpreterCache::new());
    for (page, number) in document.pages().iter().zip(1..) {
        out.section(Location { page: Some(number), ..Location::default() });
        let marks = Marks::of(page, &cache);
        // A font with no map to Unicode draws words that cannot be had as text.
        let garbled = marks.unmapped * 4 > marks.glyphs.len() + marks.unmapped;
        let damaged = page.raw().contains_key(b"Contents") && page.page_stream().is_none();
        let pictured =
            match marks.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count() {
                0 => marks.pictured > 0.0 || marks.paths >= OUTLINE_PATHS,
                glyphs => glyphs <= STAMP_GLYPHS && marks.pictured >= SCAN_SHARE,
            };
        if garbled || damaged || pictured {
            out.scanned(number);
        }
        if !garbled {
            layout::write(marks.glyphs, out);
        }
    }
    Ok(())
}

/// A JPEG of each of `pages`, or nothing where one cannot be drawn.
pub fn pictures(bytes: &[u8], pages: &[u32]) -> Result<Vec<Vec<u8>>, Problem> {
    let (document, cache) = (open(bytes)?, RenderCache::new());
    let picture = |number: &u32| {
        let page = document
            .pages()
            .get(*number as usize - 1)
            .filter(|page| page.page_stream().is_some())?;
        let (width, height) = page.render_dimensions();
        let scale = PICTURE_SIDE / width.max(height);
        let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
        let drawn = hayro::render(
            page,
            &cache,
            &InterpreterSettings::default(),
            &RenderSettings::default(),
            &size,
        );
        let rgb: Vec<u8> =
            drawn.data().iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect();
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 80)
            .encode(
                &rgb,
                drawn.width().into(),
                drawn.height().into(),
                image::ExtendedColorType::Rgb8,
            )
            .ok()?;
        Some(jpeg)
    };
    Ok(pages.iter().map(|page| picture(page).unwrap_or_default()).collect())
}
