//! Reads the entries of a bibliography or a dump one at a time. The format is told from the content.

mod bbl;
mod bibtex;
mod dblp;
mod json;
mod pasted;

use std::io::{BufRead, BufReader, Read};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reference;
use crate::error::{Error, Result};
use crate::text::records::Input;
use crate::text::tables::Rows;

const HEAD_BYTES: u64 = 1 << 16;
const MOST_ENTRY_BYTES: usize = 16 << 20;

/// An error ends the file. An entry that is only broken in itself has a `problem`.
pub type Entries = Box<dyn Iterator<Item = Result<Entry>> + Send>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = BibliographyEntry)]
pub struct Entry {
    /// Its own key or id, or else its position from 1.
    pub key: String,
    /// Where it starts, except in XML.
    pub line: Option<usize>,
    pub reference: Reference,
    /// Why it could not be read.
    pub problem: Option<String>,
    /// As it was written, for plain citations and broken entries.
    pub text: Option<String>,
    /// The type and fields of a BibTeX entry, which its correction keeps.
    pub bibtex: Option<(String, Vec<(String, String)>)>,
    /// What was not read of the file. Only its first entry has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Whether the key names this work everywhere, as in a dump.
    #[serde(skip)]
    pub has_global_key: bool,
}

impl Entry {
    fn new(key: impl Into<String>, line: impl Into<Option<usize>>, reference: Reference) -> Self {
        let problem = (!reference.names_a_work()).then(|| "It has no title.".into());
        Self { key: key.into(), line: line.into(), reference, problem, ..Self::default() }
    }

    fn broken(key: &str, line: usize, text: &str, problem: String) -> Self {
        let text = Some(text.trim().chars().take(5000).collect());
        Self { key: key.into(), line: Some(line), problem: Some(problem), text, ..Self::default() }
    }
}

/// BibTeX, JSON, JSON Lines, an OpenAlex dump, DBLP XML, a table, or plain citations, gzipped or not.
pub fn entries(input: Input) -> Result<Entries> {
    let (name, most_bytes) = (input.name.clone(), input.most_bytes);
    let mut input = Input { name: name.clone(), content: Box::new(input.text()?), most_bytes };
    let head = input.peek(HEAD_BYTES)?;
    let is_all = (head.len() as u64) < HEAD_BYTES;
    let head = String::from_utf8_lossy(&head);
    let entries: Entries = if head.starts_with("PK\u{3}\u{4}") || is_table(&head) {
        table(input)?
    } else if let Some(kind) = other_format(&head) {
        return Err(Error::invalid(format!("this is {kind}. Use BibTeX, JSON, CSV, XLSX or plain citations.")).at(name));
    } else if head.trim_start().starts_with('<') && head.contains("<dblp") {
        Box::new(dblp::Works::new(input, &head))
    } else if bibtex::is_bibtex(&head) {
        Box::new(bibtex::Reader::new(lines(input)))
    } else if json::is_json(&head) {
        json::entries(input, &head)?
    } else if json::is_json(&json::fenced(&head)) {
        let code = json::fenced(&whole(lines(input))?);
        json::entries(Input::upload(name, code.clone()), &code)?
    } else if bbl::is_bbl(&head) {
        Box::new(bbl::entries(&whole(lines(input))?).into_iter().map(Ok))
    } else if let Some(titles) = pasted::bare_titles(&head).filter(|_| is_all) {
        Box::new(titles.into_iter().map(Ok))
    } else {
        Box::new(pasted::Citations::new(lines(input)))
    };
    let numbered = |(entry, position): (Result<Entry>, usize)| {
        let mut entry = entry?;
        entry.key = entry.key.chars().filter(|c| !c.is_control()).take(500).collect();
        if entry.key.is_empty() {
            entry.key = position.to_string();
        }
        Ok(entry)
    };
    Ok(Box::new(entries.zip(1..).map(numbered)))
}

fn table(input: Input) -> Result<Entries> {
    let name = input.name.clone();
    let rows = Rows::new(input, &json::is_column)?;
    let mut warnings = Some(rows.warnings().to_vec());
    Ok(Box::new(rows.map(move |row| {
        let row = row?;
        let warnings = warnings.take().map(|mut warnings| {
            let columns: Vec<&str> = row.object.keys().map(String::as_str).collect();
            let unread: Vec<_> =
                columns.iter().filter(|name| !json::is_column(name)).take(10).map(|name| format!("{name:?}")).collect();
            let lacking = Reference::lacking_among(&columns);
            if !unread.is_empty() && !lacking.is_empty() {
                warnings.push(format!(
                    "{name}: no column gives the {}. Not read: {}.",
                    lacking.join(" or "),
                    unread.join(", ")
                ));
            }
            warnings
        });
        Ok(Entry { warnings: warnings.unwrap_or_default(), ..json::entry(&row.object.into(), row.line) })
    })))
}

/// `entries`, for a bibliography in a table's cell.
pub fn entries_of_cell(name: &str, text: String) -> Result<Entries> {
    let is_joined = !text.contains(['\n', '{']);
    entries(Input::upload(name, if is_joined { pasted::apart(&text) } else { text }))
}

fn whole(lines: Lines) -> Result<String> {
    let mut text = String::new();
    for line in lines {
        text += &(line?.1 + "\n");
        if text.len() > MOST_ENTRY_BYTES {
            return Err(too_long());
        }
    }
    Ok(text)
}

/// All the entries of a bibliography, which has from 1 to `most`.
pub fn bibliography(input: Input, most: usize) -> Result<Vec<Entry>> {
    let name = input.name.clone();
    let entries: Vec<Entry> = entries(input)?.take(most + 1).collect::<Result<_>>()?;
    if entries.len() > most {
        let most = crate::text::grouped(most);
        return Err(Error::TooLarge(format!("there are more than {most} references. Check them in parts.")).at(name));
    }
    if entries.is_empty() { Err(Error::invalid("there are no references in it.").at(name)) } else { Ok(entries) }
}

fn is_table(head: &str) -> bool {
    let cells = |line: &str| line.split([',', ';', '\t', '|']).map(json::is_column).collect::<Vec<_>>();
    let is_header =
        |line: &str| !line.contains(['{', '[', ':', '=']) && cells(line).iter().filter(|known| **known).count() > 1;
    let mut lines = head.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(20).peekable();
    let one_column = lines.peek().is_some_and(|line| Reference::knows(line));
    one_column || lines.take_while(|line| !line.trim_start().starts_with(['{', '[', '@'])).any(is_header)
}

fn other_format(head: &str) -> Option<&'static str> {
    let start = head.trim_start();
    if start.starts_with("%PDF-") {
        Some("a PDF, whose references have to be copied out")
    } else if start.starts_with("TY  - ") {
        Some("RIS")
    } else if start.starts_with("{\\rtf") || head.bytes().take(256).filter(|byte| *byte == 0).count() > 4 {
        Some("not plain text")
    } else if start.starts_with('<') && !head.contains("<dblp") {
        Some("HTML or XML, and not DBLP's")
    } else {
        None
    }
}

/// Each line with its number.
type Lines = Box<dyn Iterator<Item = Result<(usize, String)>> + Send>;

/// Bibliographies grow by pasting, so a line that is not UTF-8 is read as Latin-1.
fn lines(input: Input) -> Lines {
    let (name, mut reader) = (input.name, BufReader::with_capacity(1 << 16, input.content));
    let next = move || {
        let mut line = Vec::new();
        let split =
            |text: &str| text.trim_end_matches(['\r', '\n']).split('\r').map(|line| Ok(line.to_owned())).collect();
        let refuse = |error: Error| Some(vec![Err(error.at(&name))]);
        match reader.by_ref().take(MOST_ENTRY_BYTES as u64).read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(MOST_ENTRY_BYTES) => refuse(too_long()),
            Ok(_) => Some(match std::str::from_utf8(&line) {
                Ok(text) => split(text.trim_start_matches('\u{feff}')),
                Err(_) => split(&encoding_rs::WINDOWS_1252.decode_without_bom_handling(&line).0),
            }),
            Err(error) => refuse(Error::invalid(format!("the file cannot be read: {error}"))),
        }
    };
    Box::new(std::iter::from_fn(next).flatten().zip(1..).map(|(line, number)| line.map(|line| (number, line))))
}

fn too_long() -> Error {
    Error::TooLarge(format!("a line or an entry is over {} MiB.", MOST_ENTRY_BYTES >> 20))
}

#[cfg(test)]
mod tests;
