//! From glyphs to words, lines, paragraphs and table rows. Distances are in ems.
//!
//! Lines are taken in the order that they are drawn, which is the reading order of nearly every
//! program that makes PDFs, whatever the columns. Only within a line does position decide.

use consort_domain::terms::is_unspaced;

use super::marks::Glyph;
use crate::table;
use crate::writer::Writer;

const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 1.2;
/// Justified text can have gaps as wide as a cell's, but not as wide as this.
const COLUMN_GAP: f64 = 3.0;
/// Further than this from the baseline is another line, and not a superscript.
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.7;
const CELL: &str = "\t";

struct Line {
    cells: Vec<String>,
    /// Where each cell starts and ends along the line.
    extents: Vec<(f64, f64)>,
    size: f64,
    starts_paragraph: bool,
}

pub(super) fn write(glyphs: Vec<Glyph>, out: &mut Writer) {
    let lines = lines(glyphs);
    let mut paragraph = String::new();
    for block in lines.chunk_by(|a, b| {
        a.extents.len() == b.extents.len()
            && a.cells.len() == b.cells.len()
            && a.extents.iter().zip(&b.extents).all(|(a, b)| a.0 < b.1 && b.0 < a.1)
    }) {
        // Only rows whose cells stand under each other can be matched to a header, and figures show that there is one.
        let figures = |line: &Line| line.cells.iter().any(|cell| table::is_number(cell));
        if block.len() > 2 && block[0].cells.len() > 2 && !figures(&block[0]) && figures(&block[1])
        {
            out.paragraph(&std::mem::take(&mut paragraph));
            table::write(out, block.iter().map(|line| line.cells.clone()).collect(), true);
            continue;
        }
        for line in block {
            if line.starts_paragraph && line.cells.len() == 1 && !paragraph.ends_with('-') {
                out.paragraph(&std::mem::take(&mut paragraph));
            }
            let apart =
                line.extents.windows(2).any(|pair| pair[1].0 - pair[0].1 > COLUMN_GAP * line.size);
            join(
                &mut paragraph,
                &line.cells.join(if apart || figures(line) { " | " } else { " " }),
            );
        }
    }
    out.paragraph(&paragraph);
}

/// A word that was broken across two lines is made whole, so that it can be found.
fn join(paragraph: &mut String, line: &str) {
    let mut ending = paragraph.chars().rev();
    match (ending.next(), ending.next(), line.chars().next()) {
        (Some('-' | '\u{ad}'), Some(before), Some(first))
            if before.is_lowercase() && first.is_lowercase() =>
        {
            paragraph.truncate(paragraph.floor_char_boundary(paragraph.len() - 1))
        }
        (Some(last), _, Some(first))
            if is_unspaced(last) && is_unspaced(first) && !line.contains(' ') => {}
        _ => paragraph.push('\n'),
    }
    paragraph.push_str(line);
}

fn lines(glyphs: Vec<Glyph>) -> Vec<Line> {
    // How far `to` stands off the line of `from`.
    let offset = |from: &Glyph, to: &Glyph| match from.direction.dot(to.direction) > 0.95 {
        true => from.direction.cross(to.origin - from.origin).abs() / from.size.max(to.size),
        false => f64::INFINITY,
    };
    let (mut lines, mut previous) = (Vec::new(), None);
    for line in glyphs.chunk_by(|a, b| offset(a, b) < LINE_GAP) {
        let (pieces, extents) = visual(line);
        let text = logical(pieces).concat();
        let cells: Vec<String> = text
            .split(CELL)
            .map(consort_domain::text::one_line)
            .filter(|cell| !cell.is_empty())
            .collect();
        if !cells.is_empty() {
            let starts_paragraph = previous
                .replace(&line[0])
                .is_some_and(|previous| offset(previous, &line[0]) > PARAGRAPH_GAP);
            lines.push(Line { cells, extents, size: line[0].size, starts_paragraph });
        }
    }
    lines
}

/// A line's glyphs as they stand along it, with the gaps between them, and the extent of each cell.
fn visual(line: &[Glyph]) -> (Vec<&str>, Vec<(f64, f64)>) {
    let start = |glyph: &Glyph| glyph.origin.dot(line[0].direction);
    let gap = |a: &Glyph, b: &Glyph| (start(b) - start(a) - a.width) / a.size.max(b.size);
    // Whole runs are put in order, so that two that overlap are not shuffled together.
    let mut runs: Vec<&[Glyph]> = line.chunk_by(|a, b| (-0.4..0.4).contains(&gap(a, b))).collect();
    runs.sort_by(|a, b| start(&a[0]).total_cmp(&start(&b[0])));
    // Bold is sometimes made by drawing a text twice.
    runs.dedup_by(|a, b| {
        a.iter().map(|glyph| &glyph.text).eq(b.iter().map(|glyph| &glyph.text))
            && start(&a[0]) - start(&b[0]) < 0.1 * a[0].size
    });
    let (mut pieces, mut extents, mut before) =
        (Vec::new(), Vec::<(f64, f64)>::new(), None::<&Glyph>);
    for glyph in runs.into_iter().flatten() {
        let unspaced = |before: &Glyph| {
            before.text.ends_with(is_unspaced) && glyph.text.starts_with(is_unspaced)
        };
        match before.map(|before| (gap(before, glyph), unspaced(before))) {
            Some((gap, _)) if gap > CELL_GAP => pieces.push(CELL),
            Some((gap, false)) if !(-1.0..=WORD_GAP).contains(&gap) => pieces.push(" "),
            // A footnote's number must not become a digit of the figure before it.
            _ if before.is_some_and(|before| {
                glyph.size < 0.85 * before.size
                    && [before, glyph].iter().all(|glyph| table::is_number(&glyph.text))
            }) =>
            {
                pieces.push("^")
            }
            _ => {}
        }
        match extents.last_mut().filter(|_| pieces.last() != Some(&CELL)) {
            Some((_, end)) => *end = start(glyph) + glyph.width,
            None => extents.push((start(glyph), start(glyph) + glyph.width)),
        }
        pieces.push(&glyph.text);
        // An accent stands over its letter and takes no room.
        if glyph.width > 0.0 {
            before = Some(glyph);
        }
    }
    (pieces, extents)
}

/// Arabic and Hebrew are drawn from the left, and so backwards. Numbers and Latin words in them are not.
fn logical(mut pieces: Vec<&str>) -> Vec<&str> {
    let leftward = |piece: &str| {
        piece.contains(|c: char| {
            matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fefc}') && !c.is_numeric()
        })
    };
    let rightward = |piece: &str| !leftward(piece) && piece.contains(char::is_alphanumeric);
    let count = |kind: &dyn Fn(&str) -> bool| {
        pieces.iter().filter(|piece| kind(piece) && piece.contains(char::is_alphabetic)).count()
    };
    match (count(&leftward), count(&rightward)) {
        (0, _) => {}
        (left, right) if left < right => {
            reverse_runs(&mut pieces, leftward, |piece, _| rightward(piece))
        }
        _ => {
            pieces.reverse();
            // A space joins two Latin words into one run, but not two numbers.
            reverse_runs(&mut pieces, rightward, |piece, last| {
                leftward(piece) || piece == " " && !last.contains(char::is_alphabetic)
            });
        }
    }
    pieces
}

/// Reverses each stretch from one `member` to the last before a piece that `ends` it.
fn reverse_runs(
    pieces: &mut [&str],
    member: impl Fn(&str) -> bool,
    ends: impl Fn(&str, &str) -> bool,
) {
    let mut at = 0;
    while let Some(first) = (at..pieces.len()).find(|at| member(pieces[*at])) {
        let mut last = first;
        for next in first + 1..pieces.len() {
            if pieces[next] == CELL || ends(pieces[next], pieces[last]) {
                break;
            }
            last = if member(pieces[next]) { next } else { last };
        }
        pieces[first..=last].reverse();
        at = last + 1;
    }
}

#[cfg(test)]
mod tests {
    use hayro::kurbo::Vec2;

    use super::*;

    /// Each text drawn from its place, a glyph to each half em.
    fn read(drawn: &[(f64, f64, &str)]) -> String {
        let glyphs = drawn.iter().flat_map(|&(x, y, text)| {
            let glyph = move |(at, c): (usize, char)| Glyph {
                text: c.into(),
                origin: Vec2::new(x + at as f64 / 2.0, y),
                direction: Vec2::new(1.0, 0.0),
                size: 1.0,
                width: 0.5,
            };
            text.chars().enumerate().map(glyph)
        });
        let mut out = Writer::new(0);
        write(glyphs.collect(), &mut out);
        out.finish().0
    }

    #[test]
    fn columns_are_read_one_after_the_other_and_broken_words_are_mended() {
        assert_eq!(
            read(&[
                (0.0, 0.0, "A hy-"),
                (0.0, 1.2, "phen"),
                (0.0, 2.4, "too."),
                (20.0, 0.0, "Right.")
            ]),
            "A hyphen\ntoo.\n\nRight.\n"
        );
    }

    #[test]
    fn right_to_left_text_is_turned_round_but_its_numbers_are_not() {
        assert_eq!(read(&[(0.0, 0.0, "New York 12.5 ماع مالس")]), "سلام عام 12.5 New York\n");
        assert_eq!(read(&[(0.0, 0.0, "The word םולש means peace")]), "The word שלום means peace\n");
    }

    #[test]
    fn a_tables_rows_carry_its_header_whichever_cell_is_drawn_first() {
        let row = |y, [a, b, c]: [&'static str; 3]| [(20.0, y, c), (0.0, y, a), (10.0, y, b)];
        let drawn = [
            row(0.0, ["Zone", "Size", "Fee"]),
            row(2.0, ["North", "S", "5"]),
            row(4.0, ["South", "L", "9"]),
        ]
        .concat();
        assert_eq!(
            read(&drawn).trim(),
            "Zone | Size | Fee\nZone: North | Size: S | Fee: 5\nZone: South | Size: L | Fee: 9"
        );
    }
}
