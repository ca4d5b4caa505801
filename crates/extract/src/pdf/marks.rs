//! What a page draws, in the order that it draws it.

use hayro::hayro_interpret::font::{self, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{BezPath, Point, Rect, Vec2};

/// A glyph's own units to the em.
const EM: f64 = 1_000.0;

pub(super) struct Glyph {
    /// Several letters, where it is a ligature.
    pub text: String,
    pub origin: Vec2,
    /// The way that its line runs, as a unit vector.
    pub direction: Vec2,
    pub size: f64,
    pub width: f64,
}

#[derive(Default)]
pub(super) struct Marks {
    pub glyphs: Vec<Glyph>,
    /// Glyphs that stand for no known character.
    pub unmapped: usize,
    pub paths: usize,
    /// The share of the page that pictures cover.
    pub pictured: f64,
}

impl Marks {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let (width, height) = page.render_dimensions();
        let (area, mut marks) = (Rect::new(0.0, 0.0, width.into(), height.into()), Self::default());
        let mut context = Context::new(
            page.initial_transform(true).to_kurbo(),
            area,
            cache,
            page.xref(),
            InterpreterSettings::default(),
        );
        interpret_page(page, &mut context, &mut marks);
        Self { pictured: marks.pictured / area.area(), ..marks }
    }
}

impl<'a> Device<'a> for Marks {
    /// Invisible text counts, since that is how a scan carries what was recognised in it.
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let mut text = match glyph.as_unicode() {
                Some(BfString::Char(character)) => character.to_string(),
                Some(BfString::String(text)) => text,
                None => String::new(),
            };
            text.retain(|c| {
                !matches!(c, '\u{fffd}' | '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..)
                    && (!c.is_control() || c.is_whitespace())
            });
            if text.is_empty() {
                self.unmapped += 1;
                continue;
            }
            let advance = match &**glyph {
                font::Glyph::Outline(glyph) => glyph.advance_width(),
                font::Glyph::Type3(glyph) => glyph.advance_width(),
            };
            let (ahead, advance) = match run.writing_mode() {
                WritingMode::Horizontal => {
                    (Point::new(EM, 0.0), advance.map_or(0.5, |advance| f64::from(advance) / EM))
                }
                WritingMode::Vertical => (Point::new(0.0, -EM), 1.0),
            };
            let transform = props.transform * glyph.transform();
            let origin = transform * Point::ZERO;
            let (along, up) =
                (transform * ahead - origin, transform * Point::new(0.0, EM) - origin);
            if along.length().is_normal() && up.length().is_normal() {
                self.glyphs.push(Glyph {
                    text,
                    origin: origin.to_vec2(),
                    direction: along.normalize(),
                    size: up.length(),
                    width: advance * along.length(),
                });
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.pictured += props.transform.determinant().abs()
            * f64::from(image.width())
            * f64::from(image.height());
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.paths += 1 + path.elements().len() / 20;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}
