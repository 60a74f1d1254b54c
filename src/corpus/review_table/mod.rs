//! Papers and their reviews as a table: one review a row, as people collect them, or one segment a row, as we export.

mod cells;
mod columns;
mod layout;
mod papers;
mod reviews;
#[cfg(test)]
mod tests;

pub use self::columns::{Column, Field, Mapping, known};
pub use self::layout::Layout;
use super::documents::Paper;
use crate::error::{Error, Result};
use crate::text::counted;
use crate::text::records::Record;

/// A paper's rows may be anywhere in a table, so all of it is held in memory.
const MOST_ROWS: usize = 2_000_000;

#[derive(Debug)]
pub struct Read {
    /// Filled even if the papers cannot be read, so that the preview can offer a mapping.
    pub columns: Vec<Column>,
    pub papers: Result<Vec<TablePaper>>,
}

#[derive(Debug)]
pub struct TablePaper {
    /// Its first row.
    pub place: String,
    pub paper: Paper,
    pub pdf_name: Option<String>,
    /// How many NUL characters were replaced.
    pub nuls: usize,
}

/// `place` names a line in a message, and `split` cuts a review into sentences.
pub fn read(
    rows: impl Iterator<Item = Result<Record>>,
    place: &dyn Fn(usize) -> String,
    mapping: &Mapping,
    split: &dyn Fn(&str) -> Vec<String>,
) -> Read {
    let (mut records, mut survey) = (Vec::new(), columns::Survey::default());
    let whole = rows.into_iter().try_for_each(|record| {
        let record = record?;
        if records.len() == MOST_ROWS {
            let message = format!("a table has at most {}.", counted(MOST_ROWS, "row"));
            return Err(Error::TooLarge(message).at(place(record.line)));
        }
        survey.add(&record.object).map_err(|error| error.at(place(record.line)))?;
        records.push(record);
        Ok(())
    });
    let columns = survey.columns(mapping);
    let papers = whole.and_then(|()| {
        let first = records.first().ok_or_else(|| Error::invalid("the table has no rows.").at(place(1)))?;
        let shape = columns::shape(&columns, mapping).map_err(|error| error.at(place(first.line)))?;
        papers::gather(records, &cells::Plan::new(&columns, shape), place, split)
    });
    Read { columns, papers }
}
