//! Bytes to text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use consort_protocol::Problem;

/// Decodes as a browser would, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(bytes, true);
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if text.contains('\0') {
        return Err(Problem::bad_request("The file is not text or Markdown.")
            .fix("Save it as UTF-8 text and upload that."));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
