//! Excel: every sheet, with values as a person would read them.

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, Xlsx, XlsxError};
use consort_protocol::{Location, Problem};

use super::{Package, all, attribute, drawing, linked, parse, target};
use crate::table::Sheets;
use crate::writer::Writer;

pub(super) fn read(bytes: &[u8], sheets: &mut dyn Sheets) -> Result<(), Problem> {
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(crate::corrupt)?;
    for sheet in
        book.sheets_metadata().to_vec().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet)
    {
        sheets.sheet(Some(&sheet.name));
        read_sheet(&mut book, &sheet.name, sheets).map_err(crate::corrupt)?;
        sheets.end();
    }
    Ok(())
}

/// Cells are streamed, since one stray cell far down would make a whole grid enormous.
fn read_sheet(
    book: &mut Xlsx<Cursor<&[u8]>>,
    name: &str,
    sheets: &mut dyn Sheets,
) -> Result<(), XlsxError> {
    // A cell merged down several rows belongs to each of them.
    let tall =
        book.merge_cells_by_sheet_name(name)?.into_iter().filter(|area| area.end.0 > area.start.0);
    let tall: HashMap<(u32, u32), Dimensions> = tall.map(|area| (area.start, area)).collect();
    let mut carried: Vec<(Dimensions, String)> = Vec::new();
    let formulas = uncalculated(book, name)?;
    let mut reader = book.worksheet_cells_reader(name)?;
    let formats: Vec<String> = reader
        .styles()
        .iter()
        .map(|style| {
            style
                .number_format
                .as_ref()
                .map(|format| format.format_code.clone())
                .unwrap_or_default()
        })
        .collect();
    let mut current: Option<(u32, Vec<String>)> = None;
    while let Some((cell, style)) = reader.next_cell_with_style_id()? {
        let (row, column) = cell.get_position();
        let text = formulas.get(&(row, column)).cloned().unwrap_or_else(|| {
            shown(cell.get_value(), formats.get(style).map_or("", String::as_str))
        });
        if text.is_empty() {
            continue;
        }
        if let Some((number, cells)) = current.take_if(|(number, _)| *number != row + 1) {
            sheets.row(number, cells);
        }
        let (_, cells) = current.get_or_insert_with(|| {
            carried.retain(|(area, _)| area.end.0 >= row);
            let mut cells = Vec::new();
            carried.iter().for_each(|(area, text)| set(&mut cells, area.start.1, text.clone()));
            (row + 1, cells)
        });
        carried.extend(tall.get(&(row, column)).map(|area| (*area, text.clone())));
        set(cells, column, text);
    }
    current.into_iter().for_each(|(number, cells)| sheets.row(number, cells));
    Ok(())
}

fn set(cells: &mut Vec<String>, column: u32, text: String) {
    cells.resize(cells.len().max(column as usize + 1), String::new());
    cells[column as usize] = text;
}

/// A file that a program wrote may hold formulas that no spreadsheet has calculated yet.
fn uncalculated(
    book: &mut Xlsx<Cursor<&[u8]>>,
    name: &str,
) -> Result<HashMap<(u32, u32), String>, XlsxError> {
    let (mut reader, mut formulas) = (book.worksheet_cells_reader(name)?, HashMap::new());
    while let Some(cell) = reader.next_cell_with_formula()? {
        formulas.extend(
            cell.formula
                .filter(|_| cell.value == DataRef::Empty)
                .map(|formula| (cell.pos, format!("={formula}"))),
        );
    }
    Ok(formulas)
}

fn shown(value: &DataRef, format: &str) -> String {
    // Excel keeps 15 digits, and anything after them is binary noise.
    let number = |value: f64| format!("{value:.14e}").parse().unwrap_or(value).to_string();
    match value {
        DataRef::Float(value) if format.contains('%') && !format.contains(['"', '\\']) => {
            format!("{}%", number(value * 100.0))
        }
        // Postcodes and account numbers are kept as numbers, and padded by their format.
        DataRef::Float(value) if format.len() > 1 && format.bytes().all(|byte| byte == b'0') => {
            format!("{:0>1$}", number(*value), format.len())
        }
        DataRef::Float(value) => number(*value),
        DataRef::Int(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string().to_uppercase(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::DateTime(moment) => date(moment),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

fn date(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3_600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

/// Writes each sheet's comments and text boxes.
pub(super) fn read_notes(
    package: &mut Package,
    main: &str,
    out: &mut Writer,
) -> Result<(), Problem> {
    let (xml, sheets) = (package.part(main)?, package.links(main)?);
    for sheet in all(parse(&xml)?.root(), "sheet") {
        let links = package.links(target(&sheets, sheet).unwrap_or(main))?;
        out.section(Location {
            sheet: attribute(sheet, "name").map(str::to_owned),
            ..Location::default()
        });
        for part in linked(&links, "comments") {
            for comment in all(parse(&package.part(&part)?)?.root(), "comment") {
                let text: String = all(comment, "t").filter_map(|text| text.text()).collect();
                out.line(&format!(
                    "Comment on {}: {text}",
                    attribute(comment, "ref").unwrap_or_default()
                ));
            }
        }
        for part in linked(&links, "drawing") {
            drawing::write_shapes(parse(&package.part(&part)?)?.root(), &|_| false, out);
        }
    }
    Ok(())
}
