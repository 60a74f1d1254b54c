use std::io::{Cursor, Read, Seek};

use ::parquet::file::reader::{FileReader, SerializedFileReader};
use calamine::{Data, Reader};

use super::*;
use crate::text::records::Input;
use crate::text::tables::Rows;

pub fn written(kind: Kind, columns: Vec<(String, ColumnType)>, rows: Vec<Vec<Cell>>) -> Vec<u8> {
    captured(|out| {
        let mut sheet = Sheet::new(kind, columns, vec!["Evaluation only.".into()], out).unwrap();
        sheet.write(rows).unwrap();
        sheet.finish().unwrap();
    })
}

fn captured(write: impl FnOnce(Out)) -> Vec<u8> {
    let (mut file, mut bytes) = (tempfile::tempfile().unwrap(), Vec::new());
    write(Box::new(file.try_clone().unwrap()));
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

fn columns() -> Vec<(String, ColumnType)> {
    vec![("text".into(), ColumnType::Text), ("n".into(), ColumnType::Integer), ("b".into(), ColumnType::Boolean)]
}

fn rows() -> Vec<Vec<Cell>> {
    vec![vec!["=1+1".into(), Cell::Integer(-2), Cell::Boolean(true)], vec!["'a'".into(), Cell::Empty, Cell::Empty]]
}

#[test]
fn csv_guards_formulas_and_nothing_else() {
    let csv = String::from_utf8(written(Kind::Csv, columns(), rows())).unwrap();
    assert_eq!(csv, "\u{feff}\"text\",\"n\",\"b\"\n\"'=1+1\",-2,\"true\"\n\"'a'\",\"\",\"\"\n");
}

#[test]
fn xlsx_has_typed_cells_the_notes_and_no_time() {
    let bytes = written(Kind::Xlsx, columns(), rows());
    let mut book = calamine::Xlsx::new(Cursor::new(&bytes)).unwrap();
    let row = [Data::String("=1+1".into()), Data::Float(-2.0), Data::Bool(true)];
    assert_eq!(book.worksheet_range("Data").unwrap()[1], row);
    assert!(book.worksheet_formula("Data").unwrap().is_empty());
    assert_eq!(book.worksheet_range(NOTES_SHEET).unwrap()[0], [Data::String("Evaluation only.".into())]);
    let mut zip = zip::ZipArchive::new(Cursor::new(&bytes)).unwrap();
    assert!(
        std::io::read_to_string(zip.by_name("docProps/core.xml").unwrap()).unwrap().contains("1980-01-01T00:00:00Z")
    );
}

#[test]
fn xlsx_continues_long_texts_and_long_tables() {
    let texts = ["short".into(), "😀 ".repeat(25_000), "x".repeat(32_767), "last".into()];
    let bytes = captured(|out| {
        let mut xlsx = Box::new(xlsx::Xlsx::new(&columns(), Vec::new(), 3, out).unwrap());
        texts.iter().for_each(|text| xlsx.write(vec![text.as_str().into(), Cell::Integer(7), Cell::Empty]).unwrap());
        xlsx.finish().unwrap();
    });
    let mut book = calamine::Xlsx::new(Cursor::new(bytes.clone())).unwrap();
    assert_eq!(book.sheet_names(), ["Data", "Data 2"]);
    let header = ["text", "text (continued 1)", "text (continued 2)", "n", "b"];
    assert_eq!(book.worksheet_range("Data 2").unwrap().headers().unwrap(), header);
    let rows = Rows::new(Input::upload("f", bytes), &|name| matches!(name, "text" | "n")).unwrap();
    let found: Vec<serde_json::Value> = rows.map(|row| row.unwrap().object.into()).collect();
    assert_eq!(found, texts.map(|text| serde_json::json!({"text": text, "n": "7", "b": null})));
}

#[test]
fn parquet_has_types_nulls_notes_and_bounded_groups() {
    let large = vec![Cell::Text("x".repeat(33 << 20)), Cell::Empty, Cell::Empty];
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&written(Kind::Parquet, columns(), [vec![large], rows()].concat())).unwrap();
    let reader = SerializedFileReader::new(file).unwrap();
    assert_eq!(reader.num_row_groups(), 2);
    let group = reader.get_row_group(1).unwrap();
    let found: Vec<_> = group.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    assert_eq!(found, ["{text: \"=1+1\", n: -2, b: true}", "{text: \"'a'\", n: null, b: null}"]);
    let notes = &reader.metadata().file_metadata().key_value_metadata().unwrap()[0];
    assert_eq!((notes.key.as_str(), notes.value.as_deref()), ("usage_terms", Some("Evaluation only.")));
}

#[test]
fn equal_rows_give_equal_bytes_and_a_misfit_is_refused() {
    for kind in [Kind::Csv, Kind::Xlsx, Kind::Parquet] {
        assert_eq!(written(kind, columns(), rows()), written(kind, columns(), rows()));
        let mut sheet = Sheet::new(kind, columns(), Vec::new(), std::io::sink()).unwrap();
        assert!(sheet.write(vec![vec![Cell::Integer(1), Cell::Empty, Cell::Empty]]).is_err());
    }
}
