//! Parquet, in row groups of a bounded size.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArrayType, DataType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::{Cell, ColumnType, Format, Out};

const GROUP_BYTES: usize = 32 << 20;
const NOTES_KEY: &str = "usage_terms";

pub struct Parquet {
    writer: SerializedFileWriter<Out>,
    /// The cells of the row group that is being filled.
    columns: Vec<(ColumnType, Vec<Cell>)>,
    bytes: usize,
}

impl Parquet {
    pub fn new(columns: &[(String, ColumnType)], notes: &[String], out: Out) -> Result<Self> {
        let field = |(name, of): &(String, ColumnType)| {
            let (physical, logical) = match of {
                ColumnType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                ColumnType::Integer => (Physical::INT64, None),
                ColumnType::Boolean => (Physical::BOOLEAN, None),
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let notes = (!notes.is_empty()).then(|| vec![KeyValue::new(NOTES_KEY.into(), notes.join("\n\n"))]);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(notes);
        let writer = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
        Ok(Self { writer, columns: columns.iter().map(|(_, of)| (*of, Vec::new())).collect(), bytes: 0 })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for (of, cells) in &mut self.columns {
            let mut column = group.next_column()?.context("the schema has too few columns")?;
            match of {
                ColumnType::Text => write::<ByteArrayType>(&mut column, cells, |cell| match cell {
                    Cell::Text(text) => Some(text.into_bytes().into()),
                    _ => None,
                }),
                ColumnType::Integer => write::<Int64Type>(&mut column, cells, |cell| match cell {
                    Cell::Integer(number) => Some(number),
                    _ => None,
                }),
                ColumnType::Boolean => write::<BoolType>(&mut column, cells, |cell| match cell {
                    Cell::Boolean(truth) => Some(truth),
                    _ => None,
                }),
            }?;
            column.close()?;
        }
        group.close()?;
        self.bytes = 0;
        Ok(())
    }
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter,
    cells: &mut Vec<Cell>,
    value: fn(Cell) -> Option<T::T>,
) -> Result<()> {
    let present: Vec<i16> = cells.iter().map(|cell| (*cell != Cell::Empty).into()).collect();
    let values: Vec<T::T> = cells.drain(..).filter_map(value).collect();
    column.typed::<T>().write_batch(&values, Some(&present), None)?;
    Ok(())
}

impl Format for Parquet {
    fn write(&mut self, row: Vec<Cell>) -> Result<()> {
        for (cell, (_, cells)) in row.into_iter().zip(&mut self.columns) {
            self.bytes += size_of::<Cell>() + if let Cell::Text(text) = &cell { text.len() } else { 0 };
            cells.push(cell);
        }
        if self.bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.bytes > 0 {
            self.write_group()?;
        }
        Ok(self.writer.into_inner()?.flush()?)
    }
}
