//! The cells of one row by their fields, and those that a paper or a review collects from several rows.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::columns::{self, Column, Field, Shape};
use crate::error::{Error, Result};
use crate::text::excerpt;
use crate::text::keys::folded;
use crate::text::records::{self, Record};

/// The parts of a review are put in this order, because JSON keys and columns often are in none.
const SECTIONS: [&str; 7] = ["summary", "strengths", "weaknesses", "other", "clarity", "questions", "conclusion"];
/// What a spreadsheet leaves of a text that it took for a formula.
const FORMULA_ERRORS: [&str; 4] = ["#NAME?", "#VALUE!", "#REF!", "#ERROR!"];

/// How the rows of one table are read.
pub struct Plan {
    pub shape: Shape,
    pub text_columns: usize,
    /// Each column's field, and its place in the order in which cells are read.
    columns: HashMap<String, (Field, (usize, usize))>,
}

impl Plan {
    pub fn new(columns: &[Column], shape: Shape) -> Self {
        let planned = |(index, Column { name, field, .. }): (usize, &Column)| {
            let section = columns::section(name).filter(|_| *field == Field::Text).unwrap_or("other");
            let order = SECTIONS.iter().position(|known| *known == section).unwrap_or_default();
            (name.clone(), (*field, (order, index)))
        };
        let text_columns = columns.iter().filter(|column| column.field == Field::Text).count();
        Self { shape, text_columns, columns: columns.iter().enumerate().map(planned).collect() }
    }

    pub fn field(&self, column: &str) -> Field {
        self.columns[column].0
    }

    pub fn row(&self, record: Record) -> Result<Row> {
        let Record { line, object, mut nuls } = record;
        let (mut cells, mut has_title) = (Vec::new(), false);
        for (column, value) in object {
            let (field, order) = self.columns[&column];
            has_title |= field == Field::Title;
            let value = self.value(field, value, line, &mut nuls).map_err(|error| error.at(format!("{column:?}")))?;
            if field != Field::Ignore && !value.is_null() && value != "" {
                cells.push((order, Cell { field, column, value, line }));
            }
        }
        cells.sort_by_key(|(order, _)| *order);
        Ok(Row { cells: Cells(cells.into_iter().map(|(_, cell)| cell).collect()), line, has_title, nuls })
    }

    fn value(&self, field: Field, value: Value, line: usize, nuls: &mut usize) -> Result<Value> {
        use Field::*;
        let structured = matches!(
            field,
            Scores | Rebuttals | Explanations | SegmentFields | ReviewFields | PaperFields | UsageTerms
        );
        let free = structured || matches!(field, Score | Keep | Ignore);
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) if !free => value.to_string(),
            Value::Array(items) if matches!(field, Text | Rebuttal) && items.iter().all(Value::is_string) => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n\n")
            }
            _ if free || value.is_null() => return Ok(value),
            _ => return Err(Error::invalid("this must be text, not a list or an object.")),
        };
        if structured {
            // People write plain text in these columns too.
            let plain = matches!(field, Scores | Rebuttals | UsageTerms) && !text.trim_start().starts_with("[\"");
            return match records::parse(text.as_bytes(), line, nuls) {
                Err(Error::Invalid { .. }) if plain || text.trim().is_empty() => Ok(tidy(&text).into()),
                parsed => parsed,
            };
        }
        if field == Text && FORMULA_ERRORS.contains(&text.as_str()) {
            return Err(Error::invalid(format!("the cell holds {text}: a spreadsheet took its text for a formula.")));
        }
        // A table of segments is an export, whose texts must come back as they were.
        let exact = self.shape == Shape::Segments && !matches!(field, PaperId | Pdf | ReviewName | Origin | Score);
        Ok(if exact { text } else { tidy(&text) }.into())
    }
}

fn tidy(text: &str) -> String {
    // Text copied from a web page can have no-break spaces throughout.
    let text = text.trim().replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    if text.is_ascii() { text } else { text.nfc().collect() }
}

pub struct Row {
    pub cells: Cells,
    pub line: usize,
    /// Whether it has a cell for the title, filled or not. A JSON object may lack the key.
    pub has_title: bool,
    pub nuls: usize,
}

/// A filled cell.
pub struct Cell {
    pub field: Field,
    pub column: String,
    pub value: Value,
    pub line: usize,
}

impl Cell {
    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    /// Whether two cells say the same, however they are cased and spaced.
    fn agrees(&self, other: &Self) -> bool {
        let loose = matches!(self.field, Field::Title | Field::Origin | Field::Decision);
        let words = |cell: &Self| if loose { folded(cell.text()) } else { cell.text().split_whitespace().collect() };
        self.value == other.value || self.value.is_string() && other.value.is_string() && words(self) == words(other)
    }
}

#[derive(Default)]
pub struct Cells(Vec<Cell>);

impl Cells {
    pub fn get(&self, field: Field) -> Option<&str> {
        self.0.iter().find(|cell| cell.field == field).map(Cell::text).filter(|text| !text.trim().is_empty())
    }

    /// Removes the cells of some fields.
    pub fn split_off(&mut self, fields: &[Field]) -> Self {
        Self(self.0.extract_if(.., |cell| fields.contains(&cell.field)).collect())
    }

    pub fn take_all(&mut self, field: Field) -> Vec<Cell> {
        self.split_off(&[field]).0
    }

    pub fn take(&mut self, field: Field) -> Option<Cell> {
        self.take_all(field).into_iter().next()
    }

    pub fn take_text(&mut self, field: Field) -> Option<String> {
        match self.take(field)?.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// Removes a JSON cell, which must be `what`.
    pub fn take_json<T: DeserializeOwned + Default>(&mut self, field: Field, what: &str) -> Result<T> {
        let Some(Cell { column, value, .. }) = self.take(field) else { return Ok(T::default()) };
        serde_json::from_value(value).map_err(|_| Error::invalid(format!("{column:?} must be {what} in JSON.")))
    }

    /// Adds the cells of another row of the same paper or review. They may repeat what is here, but not contradict it.
    pub fn merge(&mut self, more: Self, whose: &str, place: &dyn Fn(usize) -> String) -> Result<()> {
        for cell in more.0 {
            let by_column = matches!(cell.field, Field::Score | Field::Rebuttal);
            let same = |old: &&mut Cell| old.field == cell.field && (!by_column || old.column == cell.column);
            let blank = |cell: &Cell| cell.value.as_str().is_some_and(|text| text.trim().is_empty());
            match self.0.iter_mut().find(same) {
                None => self.0.push(cell),
                Some(old) if blank(&cell) || old.agrees(&cell) => {}
                Some(old) if blank(old) => *old = cell,
                Some(old) => {
                    let shown = |cell: &Cell| excerpt(&cell.value.to_string(), 60);
                    let (here, there, at) = (shown(&cell), shown(old), place(old.line));
                    let message = format!("{:?} is {here}, but {there} for the same {whose} in {at}.", cell.column);
                    return Err(Error::invalid(message));
                }
            }
        }
        Ok(())
    }
}
