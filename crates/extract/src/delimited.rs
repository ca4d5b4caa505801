//! CSV and its relatives, with whichever separator they were saved.

use std::collections::HashMap;

use consort_domain::text::head;
use consort_protocol::Problem;

use crate::table::Sheets;

/// A tie goes to the earlier, since a comma is the likeliest of them to be part of a value.
const SEPARATORS: [u8; 4] = *b"\t;|,";

pub fn read(text: &str, sheets: &mut dyn Sheets) -> Result<(), Problem> {
    // Excel may name the separator in a first line that is not a row.
    let named =
        text.split_once('\n').and_then(|(first, rest)| match first.trim_matches('"').as_bytes() {
            [b's', b'e', b'p', b'=', separator] => Some((*separator, rest)),
            _ => None,
        });
    let (separator, text) = named.unwrap_or_else(|| (separator(head(text, 64 * 1024)), text));
    sheets.sheet(None);
    let (mut number, mut record, mut reader) =
        (0, csv::StringRecord::new(), reader(text, separator));
    while reader.read_record(&mut record).map_err(crate::corrupt)? {
        // The reader passes over empty lines, which a spreadsheet counts as rows.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        number +=
            1 + text.as_bytes()[start..].iter().take_while(|byte| **byte == b'\n').count() as u32;
        sheets.row(number, record.iter().map(str::to_owned).collect());
    }
    sheets.end();
    Ok(())
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The separator that gives the most rows the same number of columns.
fn separator(sample: &str) -> u8 {
    let agreement = |separator: &u8| {
        let mut rows_by_width: HashMap<usize, usize> = HashMap::new();
        for record in reader(sample, *separator)
            .records()
            .flatten()
            .take(200)
            .filter(|record| record.len() > 1)
        {
            *rows_by_width.entry(record.len()).or_default() += 1;
        }
        rows_by_width.into_values().max().unwrap_or(0)
    };
    SEPARATORS.into_iter().rev().max_by_key(agreement).unwrap_or(b',')
}
