//! Bytes to text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use consort_protocol::Problem;
use encoding_rs::Encoding;

/// The detector is slow, and learns nothing from ASCII or from more than this.
const SAMPLE_BYTES: usize = 256 * 1024;

/// Decodes as a browser would, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let telling = &bytes[Encoding::iso_2022_jp_ascii_valid_up_to(bytes).saturating_sub(16)..];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&telling[..telling.len().min(SAMPLE_BYTES)], false);
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    let text = text.trim_end_matches(['\0', '\u{1a}']);
    if text.contains('\0') {
        let problem = Problem::bad_request(
            "The file is not supported: it is binary, or is UTF-16 text with no byte order mark.",
        );
        return Err(problem.fix(crate::CONVERT));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.to_owned()
    })
}
