//! A table's rows in a temporary file. A paper's rows may be anywhere, so all are read before any paper is whole.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use serde_json::Value;
use tempfile::SpooledTempFile;

use crate::error::Result;
use crate::text::records::Record;

/// A smaller table never reaches the disk.
const IN_MEMORY_BYTES: usize = 8 << 20;

/// A row's line, its NULs, and its cells by the numbers of their columns.
type Stored = (usize, usize, Vec<(usize, Value)>);

pub struct Writer {
    file: BufWriter<SpooledTempFile>,
    numbers: HashMap<String, usize>,
    /// Where each row starts, and where the last one ends.
    bounds: Vec<u64>,
}

impl Writer {
    pub fn new() -> Self {
        let file = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(IN_MEMORY_BYTES));
        Self { file, numbers: HashMap::new(), bounds: vec![0] }
    }

    pub fn rows(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        let cells = record.object.into_iter().map(|(column, value)| {
            let next = self.numbers.len();
            (*self.numbers.entry(column).or_insert(next), value)
        });
        let bytes = serde_json::to_vec::<Stored>(&(record.line, record.nuls, cells.collect()))?;
        self.bounds.push(self.bounds[self.rows()] + bytes.len() as u64);
        Ok(self.file.write_all(&bytes)?)
    }

    pub fn finish(self) -> Result<Spool> {
        let mut file = self.file.into_inner().map_err(|error| error.into_error())?;
        file.rewind()?;
        let mut columns = vec![String::new(); self.numbers.len()];
        self.numbers.into_iter().for_each(|(column, number)| columns[number] = column);
        Ok(Spool { file: BufReader::new(file), columns, bounds: self.bounds, position: 0 })
    }
}

pub struct Spool {
    file: BufReader<SpooledTempFile>,
    columns: Vec<String>,
    bounds: Vec<u64>,
    position: u64,
}

impl Spool {
    pub fn rows(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The row with this index, with the cells of the wanted columns.
    pub fn get(&mut self, row: usize, wanted: impl Fn(&str) -> bool) -> Result<Record> {
        let (start, end) = (self.bounds[row], self.bounds[row + 1]);
        let mut bytes = vec![0; (end - start) as usize];
        self.file.seek_relative(start as i64 - self.position as i64)?;
        self.file.read_exact(&mut bytes)?;
        self.position = end;
        let (line, nuls, cells): Stored = serde_json::from_slice(&bytes)?;
        let cells = cells.into_iter().filter(|(number, _)| wanted(&self.columns[*number]));
        Ok(Record { line, nuls, object: cells.map(|(number, value)| (self.columns[number].clone(), value)).collect() })
    }
}
