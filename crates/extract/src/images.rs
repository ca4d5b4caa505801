//! Checks an uploaded image, and makes the copy that models are sent.

use std::io::Cursor;

use consort_protocol::Problem;
use image::codecs::jpeg::JpegEncoder;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage, Rgba,
};

/// Providers scale anything larger down themselves, after it has been sent and paid for.
const LONGEST_SIDE: u32 = 1_568;
/// Far below Bedrock's 3.75 MB for one image, so that a conversation's images fit one request.
const MODEL_BYTES: usize = 1_000_000;
const PIXELS: u64 = 64_000_000;

pub struct Prepared {
    /// What the upload really is, whatever its name says.
    pub content_type: &'static str,
    pub model_type: &'static str,
    pub model_bytes: Vec<u8>,
}

pub fn prepare(bytes: &[u8]) -> Result<Prepared, Problem> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format
        .ok_or_else(|| Problem::bad_request("The file is not a PNG, JPEG, GIF or WebP image."))?;
    let damaged =
        |error: ImageError| Problem::bad_request(format!("The image could not be read: {error}."));
    let mut decoder =
        ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > PIXELS {
        return Err(Problem::bad_request("The image has more than 64 million pixels.")
            .fix("Scale it down."));
    }
    // A phone stores the way up apart from the pixels, and models do not read it.
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    let content_type = format.to_mime_type();
    let upright = orientation == image::metadata::Orientation::NoTransforms;
    if upright
        && format != ImageFormat::Gif
        && width.max(height) <= LONGEST_SIDE
        && bytes.len() <= MODEL_BYTES
    {
        return Ok(Prepared {
            content_type,
            model_type: content_type,
            model_bytes: bytes.to_vec(),
        });
    }
    let mut side = LONGEST_SIDE.min(width.max(height));
    image = image.thumbnail(side, side);
    image.apply_orientation(orientation);
    loop {
        let mut model_bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut model_bytes, 85)
            .encode_image(&on_white(&image))
            .map_err(damaged)?;
        if model_bytes.len() <= MODEL_BYTES {
            return Ok(Prepared { content_type, model_type: "image/jpeg", model_bytes });
        }
        side = side * 3 / 4;
        image = image.thumbnail(side, side);
    }
}

/// JPEG has no transparency, and dark text on a transparent ground would turn black on black.
fn on_white(image: &DynamicImage) -> RgbImage {
    let image = image.to_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let Rgba([red, green, blue, alpha]) = *image.get_pixel(x, y);
        Rgb([red, green, blue]
            .map(|value| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8))
    })
}
