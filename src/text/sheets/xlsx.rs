//! XLSX. A text too long for a cell continues in further columns, and a table too long in further worksheets.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};

use anyhow::Result;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format as Style, Workbook, Worksheet};

use super::{Cell, ColumnType, Format, Out, needs_guard};

pub const XLSX_ROWS: usize = 1 << 20;
pub const NOTES_SHEET: &str = "Usage terms";
/// In UTF-16 units.
const LONGEST_CELL: usize = 32_767;

/// The column that one named "body_text (continued 2)" continues.
pub fn continued_column(name: &str) -> Option<&str> {
    let (first, number) = name.strip_suffix(')')?.rsplit_once(" (continued ")?;
    number.parse::<usize>().is_ok().then_some(first)
}

pub struct Xlsx {
    /// Each column's name, and how many cells its longest text takes.
    columns: Vec<(String, usize)>,
    notes: Vec<String>,
    sheet_rows: usize,
    /// The header comes first but depends on the longest texts, so the rows wait here.
    waiting: BufWriter<File>,
    out: Out,
}

impl Xlsx {
    pub fn new(columns: &[(String, ColumnType)], notes: Vec<String>, sheet_rows: usize, out: Out) -> Result<Self> {
        let columns = columns.iter().map(|(name, _)| (name.clone(), 1)).collect();
        Ok(Self { columns, notes, sheet_rows, waiting: BufWriter::new(tempfile::tempfile()?), out })
    }
}

impl Format for Xlsx {
    fn write(&mut self, row: Vec<Cell>) -> Result<()> {
        for (cell, (_, width)) in row.iter().zip(&mut self.columns) {
            if let Cell::Text(text) = cell {
                *width = pieces(text).count().max(*width);
            }
        }
        Ok(serde_json::to_writer(&mut self.waiting, &row)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { columns, notes, sheet_rows, waiting, mut out } = *self;
        let mut waiting = waiting.into_inner()?;
        let mut book = Workbook::new();
        book.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(1980, 1, 1)?));
        // A worksheet's XML is larger than its rows, and may pass the 4 GiB of a plain zip archive.
        book.use_zip_large_file(waiting.stream_position()? > 256 << 20);
        waiting.rewind()?;

        let mut rows = serde_json::Deserializer::from_reader(BufReader::new(waiting)).into_iter().peekable();
        for number in 1.. {
            let sheet = book.add_worksheet_with_constant_memory()?;
            sheet.set_name(if number == 1 { "Data".into() } else { format!("Data {number}") })?;
            write_header(sheet, &columns)?;
            for (line, row) in (1..u32::try_from(sheet_rows)?).zip(&mut rows) {
                write_row(sheet, line, row?, &columns)?;
            }
            if rows.peek().is_none() {
                break;
            }
        }
        if !notes.is_empty() {
            let sheet = book.add_worksheet().set_name(NOTES_SHEET)?.set_column_width(0, 120)?;
            for (line, piece) in (0..).zip(notes.iter().flat_map(|note| pieces(note))) {
                sheet.write_string_with_format(line, 0, piece, &Style::new().set_text_wrap().set_quote_prefix())?;
            }
        }
        // The library may panic if its writer fails, as a download does that is given up.
        let mut file = tempfile::tempfile()?;
        book.save_to_writer(&mut file)?;
        file.rewind()?;
        io::copy(&mut file, &mut out)?;
        Ok(out.flush()?)
    }
}

fn write_header(sheet: &mut Worksheet, columns: &[(String, usize)]) -> Result<()> {
    let names = columns.iter().flat_map(|(name, width)| {
        (0..*width).map(move |part| if part == 0 { name.clone() } else { format!("{name} (continued {part})") })
    });
    sheet.write_row_with_format(0, 0, names, &Style::new().set_bold())?.set_freeze_panes(1, 0)?;
    Ok(())
}

fn write_row(sheet: &mut Worksheet, line: u32, row: Vec<Cell>, columns: &[(String, usize)]) -> Result<()> {
    let mut start = 0;
    for (cell, (_, width)) in row.iter().zip(columns) {
        let column = u16::try_from(start)?;
        match cell {
            Cell::Empty => {}
            Cell::Text(text) => {
                for (column, piece) in (column..).zip(pieces(text)) {
                    // The type keeps it text when opened, and the prefix when edited.
                    match needs_guard(piece) {
                        true => {
                            sheet.write_string_with_format(line, column, piece, &Style::new().set_quote_prefix())?
                        }
                        false => sheet.write_string(line, column, piece)?,
                    };
                }
            }
            // Excel keeps 15 digits.
            Cell::Integer(number) if number.unsigned_abs() >= 10_u64.pow(15) => {
                sheet.write_string(line, column, number.to_string())?;
            }
            Cell::Integer(number) => _ = sheet.write_number(line, column, *number as f64)?,
            Cell::Boolean(truth) => _ = sheet.write_boolean(line, column, *truth)?,
        }
        start += width;
    }
    Ok(())
}

/// The text in pieces that each fit a cell.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut units = 0;
        let overflows = |(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > LONGEST_CELL
        };
        let end = if text.len() > LONGEST_CELL { text.char_indices().find(overflows) } else { None };
        let piece;
        (piece, text) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        (!piece.is_empty()).then_some(piece)
    })
}
