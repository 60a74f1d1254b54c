//! Writes a table as CSV, XLSX or Parquet. Memory does not grow with the rows, and equal rows give equal bytes.

mod parquet;
#[cfg(test)]
pub(crate) mod tests;
mod xlsx;

use std::io::Write;

use anyhow::anyhow;
use serde::{Deserialize, Serialize};

pub use self::xlsx::continued_column;
pub(super) use self::xlsx::{NOTES_SHEET, XLSX_ROWS};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Csv,
    Xlsx,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Text,
    Integer,
    Boolean,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Empty,
    Text(String),
    Integer(i64),
    Boolean(bool),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Empty, Self::Text)
    }
}

type Out = Box<dyn Write + Send>;

trait Format: Send {
    fn write(&mut self, row: Vec<Cell>) -> anyhow::Result<()>;
    fn finish(self: Box<Self>) -> anyhow::Result<()>;
}

pub struct Sheet {
    types: Vec<ColumnType>,
    format: Box<dyn Format>,
}

impl Sheet {
    /// The notes become a worksheet of their own in XLSX, and metadata in Parquet. CSV has no place for them.
    pub fn new(
        kind: Kind,
        columns: Vec<(String, ColumnType)>,
        notes: Vec<String>,
        out: impl Write + Send + 'static,
    ) -> Result<Self> {
        let types = columns.iter().map(|(_, of)| *of).collect();
        let out: Out = Box::new(out);
        let format: Box<dyn Format> = match kind {
            Kind::Csv => Box::new(Csv::new(&columns, out)?),
            Kind::Xlsx => Box::new(xlsx::Xlsx::new(&columns, notes, XLSX_ROWS, out)?),
            Kind::Parquet => Box::new(parquet::Parquet::new(&columns, &notes, out)?),
        };
        Ok(Self { types, format })
    }

    pub fn write(&mut self, rows: Vec<Vec<Cell>>) -> Result<()> {
        let fits = |pair| {
            matches!(
                pair,
                (&Cell::Empty, _)
                    | (&Cell::Text(_), &ColumnType::Text)
                    | (&Cell::Integer(_), &ColumnType::Integer)
                    | (&Cell::Boolean(_), &ColumnType::Boolean)
            )
        };
        for row in &rows {
            if row.len() != self.types.len() || !row.iter().zip(&self.types).all(fits) {
                return Err(anyhow!("a row does not fit the columns {:?}", self.types).into());
            }
        }
        Ok(rows.into_iter().try_for_each(|row| self.format.write(row))?)
    }

    /// Without this the file is incomplete.
    pub fn finish(self) -> Result<()> {
        Ok(self.format.finish()?)
    }
}

pub fn csv_writer<W: Write>(mut out: W) -> std::io::Result<csv::Writer<W>> {
    // Without the mark Excel takes the text for a legacy encoding.
    out.write_all("\u{feff}".as_bytes())?;
    // Quotes keep a text's outer spaces, and keep it in one cell where the separator is taken to be ";".
    Ok(csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out))
}

struct Csv(csv::Writer<Out>);

impl Csv {
    fn new(columns: &[(String, ColumnType)], out: Out) -> anyhow::Result<Self> {
        let mut csv = Self(csv_writer(out)?);
        csv.write(columns.iter().map(|(name, _)| name.as_str().into()).collect())?;
        Ok(csv)
    }
}

impl Format for Csv {
    fn write(&mut self, row: Vec<Cell>) -> anyhow::Result<()> {
        let text = |cell| match cell {
            Cell::Empty => String::new(),
            Cell::Text(text) => guarded(text),
            Cell::Integer(number) => number.to_string(),
            Cell::Boolean(truth) => truth.to_string(),
        };
        Ok(self.0.write_record(row.into_iter().map(text))?)
    }

    fn finish(mut self: Box<Self>) -> anyhow::Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Whether a spreadsheet would run the text as a formula, or the text looks like one that is guarded already.
fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Text as a CSV cell that a spreadsheet will not run.
pub fn guarded(text: String) -> String {
    if needs_guard(&text) { format!("'{text}") } else { text }
}

/// A CSV cell without the apostrophe that guards it. Any other apostrophe stays.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}
