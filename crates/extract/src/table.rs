//! Tables as text in which each row carries its header, so a passage can be read by itself.

use std::ops::Range;

use consort_domain::chunk::PASSAGE_SIZE;
use consort_domain::text::{clip, one_line};
use consort_protocol::Location;

use crate::writer::Writer;

/// How many rows are looked at to find the header, below any title and notes.
const SAMPLE_ROWS: usize = 30;
const NAME_CHARACTERS: usize = 120;
/// Naming every cell can make a file several times larger. Past this size, each passage names the
/// columns once instead.
const LABELLED_FILE_BYTES: usize = 10 << 20;

type Row = (u32, Vec<String>);

/// Takes a spreadsheet's rows as they are read.
pub(crate) trait Sheets {
    /// Delimited text has one sheet, with no name.
    fn sheet(&mut self, name: Option<&str>);
    /// `number` counts from 1, as a spreadsheet shows it.
    fn row(&mut self, number: u32, cells: Vec<String>);
    fn end(&mut self) {}
}

/// Writes sheets as a document's text, in sections that know their rows.
pub(crate) struct Prose<'a> {
    out: &'a mut Writer,
    sheet: Option<String>,
    /// Rows held back until it is known which of them is the header.
    sample: Vec<Row>,
    header: Option<Vec<String>>,
    /// For tables side by side: the row and the columns of each header that is still to come.
    awaited: Vec<(u32, Range<usize>)>,
    /// The last row written, if it was below the header.
    previous: Option<Row>,
    new_section: bool,
}

impl<'a> Prose<'a> {
    pub fn new(out: &'a mut Writer) -> Self {
        Self {
            out,
            sheet: None,
            sample: Vec::new(),
            header: None,
            awaited: Vec::new(),
            previous: None,
            new_section: true,
        }
    }

    fn flush(&mut self) {
        let sample = std::mem::take(&mut self.sample);
        self.awaited = headers_side_by_side(&sample);
        let found = find_header(&sample).filter(|_| self.awaited.is_empty());
        let mut rows = sample.into_iter();
        for (number, cells) in rows.by_ref().take(found.map_or(0, |at| at + 1)).collect::<Vec<_>>()
        {
            self.write(number, &plain(&cells));
            self.header = Some(cells.iter().map(|cell| clip(cell, NAME_CHARACTERS)).collect());
        }
        self.header.get_or_insert_default();
        // The rest may hold the start of another table.
        rows.for_each(|(number, cells)| self.row(number, cells));
    }

    fn write(&mut self, number: u32, line: &str) {
        if std::mem::take(&mut self.new_section)
            || self.out.section_bytes() + line.len() >= PASSAGE_SIZE
        {
            self.out.section(Location {
                sheet: self.sheet.clone(),
                rows: Some([number, number]),
                ..Location::default()
            });
            if let Some(header) = self
                .header
                .as_ref()
                .filter(|_| self.previous.is_some() && self.out.file_bytes > LABELLED_FILE_BYTES)
            {
                self.out.line(&clip(&plain(header), PASSAGE_SIZE / 3));
            }
        }
        if let Some(Location { rows: Some([_, last]), .. }) = self.out.location() {
            *last = number;
        }
        self.out.line(line);
    }

    /// After an empty row, words where the row before had numbers start another table.
    fn starts_table(&self, number: u32, cells: &[String]) -> bool {
        self.previous.as_ref().is_some_and(|(last, above)| {
            let changes = above
                .iter()
                .zip(cells)
                .any(|(above, cell)| is_number(above) && cell.contains(char::is_alphabetic));
            number > last + 1
                && !cells.iter().any(|cell| is_number(cell) && !is_year(cell))
                && (changes || filled(cells) == 1 && filled(above) > 2)
        })
    }
}

impl Sheets for Prose<'_> {
    fn sheet(&mut self, name: Option<&str>) {
        (self.sheet, self.header, self.previous, self.new_section) =
            (name.map(str::to_owned), None, None, true);
        name.into_iter().for_each(|name| self.write(1, &format!("# {name}")));
    }

    fn row(&mut self, number: u32, mut cells: Vec<String>) {
        cells
            .iter_mut()
            .filter(|cell| cell.contains(char::is_whitespace))
            .for_each(|cell| *cell = one_line(cell));
        if filled(&cells) == 0 {
            return;
        }
        if self.starts_table(number, &cells) && filled(&cells) > 1 {
            (self.header, self.previous) = (None, None);
        } else if self.starts_table(number, &cells) {
            // A lone cell is a title or a note. The header stands until another is seen.
            return self.write(number, &plain(&cells));
        }
        let Some(header) = &mut self.header else {
            self.sample.push((number, cells));
            if self.sample.len() == SAMPLE_ROWS {
                self.flush();
            }
            return;
        };
        let line = if self.out.file_bytes > LABELLED_FILE_BYTES {
            plain(&cells)
        } else {
            labelled(header, &cells)
        };
        for (_, columns) in self.awaited.extract_if(.., |(row, _)| *row == number) {
            header.resize(header.len().max(columns.end), String::new());
            for (name, cell) in header[columns.clone()].iter_mut().zip(&cells[columns.start..]) {
                *name = clip(cell, NAME_CHARACTERS);
            }
        }
        self.previous = Some((number, cells));
        self.write(number, &line);
    }

    fn end(&mut self) {
        while !self.sample.is_empty() {
            self.flush();
        }
    }
}

/// Writes a table that stands within a document. `headed` says that its first row is marked as a header.
pub(crate) fn write(out: &mut Writer, rows: Vec<Vec<String>>, headed: bool) {
    let rows =
        rows.iter().map(|cells| (0, cells.iter().map(|cell| one_line(cell)).collect::<Vec<_>>()));
    let rows: Vec<Row> = rows.filter(|(_, cells)| filled(cells) > 0).collect();
    // Two columns with no marked header are usually names and their values.
    let wide = rows.iter().any(|(_, cells)| cells.len() > 2);
    let header = find_header(&rows[..rows.len().min(SAMPLE_ROWS)]).filter(|_| wide || headed);
    out.gap();
    for (at, (_, cells)) in rows.iter().enumerate() {
        out.line(
            &header
                .filter(|header| *header < at)
                .map_or_else(|| plain(cells), |header| labelled(&rows[header].1, cells)),
        );
    }
    out.gap();
}

/// The first row that is nearly as wide as the table, unless it holds data.
fn find_header(rows: &[Row]) -> Option<usize> {
    let mut widths: Vec<usize> =
        rows.iter().map(|(_, cells)| filled(cells)).filter(|width| *width > 1).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let wide = |cells: &[String]| {
        filled(cells) > 1 && filled(cells) * 4 >= usual * 3 && !cells[0].ends_with(':')
    };
    let at = rows.iter().position(|(_, cells)| wide(cells))?;
    rows[at].1.iter().all(|cell| !is_number(cell) || is_year(cell)).then_some(at)
}

/// Where each table has its header, if empty columns part tables whose headers are not on one row.
fn headers_side_by_side(rows: &[Row]) -> Vec<(u32, Range<usize>)> {
    let width = rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
    let is_used = |column: usize| {
        rows.iter().any(|(_, cells)| cells.get(column).is_some_and(|cell| !cell.is_empty()))
    };
    let used: Vec<usize> = (0..width).filter(|column| is_used(*column)).collect();
    let tables = used.chunk_by(|left, right| left + 1 == *right).filter_map(|columns| {
        let (first, count) = (columns[0], columns.len());
        let part = |cells: &[String]| cells.iter().skip(first).take(count).cloned().collect();
        let own: Vec<Row> = rows.iter().map(|(number, cells)| (*number, part(cells))).collect();
        Some((own[find_header(&own)?].0, first..first + count))
    });
    let tables: Vec<_> = tables.collect();
    let whole = find_header(rows).map(|at| rows[at].0);
    let apart = tables.len() > 1 && tables.iter().any(|(row, _)| Some(*row) != whole);
    if apart { tables } else { Vec::new() }
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// An amount, a date or a time, however it is punctuated.
pub(crate) fn is_number(cell: &str) -> bool {
    cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic)
}

/// Years, and dates that start with one, are common as the names of columns.
fn is_year(cell: &str) -> bool {
    cell.len() <= 7
        && cell
            .split(['-', '/'])
            .next()
            .and_then(|year| year.parse().ok())
            .is_some_and(|year: u32| (1900..2100).contains(&year))
}

/// Empty cells keep their places, apart from those at the end.
fn plain(cells: &[String]) -> String {
    let end = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    if filled(cells) == 1 { cells[end - 1].clone() } else { cells[..end].join(" | ") }
}

fn labelled(header: &[String], cells: &[String]) -> String {
    let mut line = String::new();
    for (at, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        line.push_str(if line.is_empty() { "" } else { " | " });
        line.extend(
            header
                .get(at)
                .filter(|name| !name.is_empty())
                .into_iter()
                .flat_map(|name| [name.as_str(), ": "]),
        );
        line.push_str(cell);
    }
    line
}

/// Writes each sheet as comma-separated text, with every cell in its own row and column.
#[derive(Default)]
pub(crate) struct Csv(Vec<(String, u32, csv::Writer<Vec<u8>>)>);

impl Csv {
    pub fn finish(self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.0.into_iter().map(|(name, _, writer)| (name, writer.into_inner().unwrap_or_default()))
    }
}

impl Sheets for Csv {
    fn sheet(&mut self, name: Option<&str>) {
        self.0.push((
            name.unwrap_or_default().to_owned(),
            0,
            csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()),
        ));
    }

    fn row(&mut self, number: u32, cells: Vec<String>) {
        let Some((_, written, writer)) = self.0.last_mut() else { return };
        let blanks = (*written + 1..number).map(|_| vec![String::new(); cells.len()]);
        // Writing to memory cannot fail.
        blanks.chain([cells.clone()]).for_each(|cells| drop(writer.write_record(cells)));
        *written = number;
    }
}
