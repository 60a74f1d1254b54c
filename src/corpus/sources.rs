//! Tells the formats of an import's files apart by their content, and pairs each paper with its PDF.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::documents::Paper;
use super::review_table::{self, Column, Mapping};
use super::submissions::{ORIGINAL, PaperPdf, UNVERIFIED, VERSION};
use super::{openreview, reviewcritique};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::text::keys::folded;
use crate::text::records::{Input, Object};
use crate::text::tables::Rows;
use crate::text::{archives, counted, pdf_process, sentences};

pub struct Sources {
    program: PathBuf,
    files: Vec<Input>,
    /// What the columns of tables hold, where their names do not say.
    pub mapping: Mapping,
    pub fetched: Vec<Fetched>,
}

/// A paper from OpenReview.
pub struct Fetched {
    pub forum: String,
    pub paper: Paper,
    pub pdf: Option<Input>,
    pub original_pdf: bool,
}

pub struct Found {
    /// Its file and line, for messages.
    pub place: String,
    pub paper: Paper,
    pub pdf: Option<PaperPdf>,
    pub nuls: usize,
}

impl Sources {
    pub fn new(config: &Config, files: Vec<Input>) -> Self {
        Self { program: config.program.clone(), files, mapping: Mapping::new(), fetched: Vec::new() }
    }

    /// Hands each paper to `take`, notes the columns of each table, and gives the warnings. Blocks.
    pub fn read(self, columns: &Mutex<Vec<Column>>, take: &mut dyn FnMut(Found) -> Result<()>) -> Result<Vec<String>> {
        let mut reader =
            Reader { program: &self.program, pdfs: Vec::new(), replies: Vec::new(), warnings: Vec::new(), take };
        let data = reader.sort(self.files)?;
        if data.is_empty() && self.fetched.is_empty() {
            return Err(Error::invalid(
                "There are no reviews among these files. PDFs need a table of their reviews beside them, and of a folder only the PDFs are read.",
            ));
        }
        for file in data {
            reader.read_file(file, &self.mapping, columns)?;
        }
        let mut fetched = self.fetched;
        if !reader.replies.is_empty() {
            let saved = openreview::read_saved(std::mem::take(&mut reader.replies))?;
            reader.warnings.extend(saved.warnings);
            fetched.extend(saved.submissions.into_iter().map(|found| {
                let pdf = reader.pdf_named(&found.forum).or_else(|| reader.pdf_named(&found.paper.title));
                Fetched { forum: found.forum, paper: found.paper, pdf, original_pdf: false }
            }));
        }
        fetched.into_iter().try_for_each(|fetched| reader.take_fetched(fetched))?;
        if let Some(first) = reader.pdfs.first() {
            let unused = counted(reader.pdfs.len(), "PDF");
            reader.warnings.push(format!(
                "{unused} matched no paper (first: {}). Name a PDF in a \"pdf\" column, or after its paper's title.",
                first.name
            ));
        }
        Ok(reader.warnings)
    }
}

struct Reader<'a> {
    program: &'a Path,
    /// Those not yet given to a paper.
    pdfs: Vec<Input>,
    /// Saved OpenReview replies are read together, as one forum may be spread over several files.
    replies: Vec<Object>,
    warnings: Vec<String>,
    take: &'a mut dyn FnMut(Found) -> Result<()>,
}

impl Reader<'_> {
    /// Unpacks zips, sets the PDFs aside and gives the rest.
    fn sort(&mut self, files: Vec<Input>) -> Result<Vec<Input>> {
        let mut data = Vec::new();
        for file in files {
            let name = file.name.clone();
            for mut part in archives::unpack(file)? {
                let ending =
                    part.name.to_lowercase().trim_end_matches(".gz").rsplit('.').next().unwrap_or_default().to_owned();
                if archives::is_pdf(&mut part)? || ending == "pdf" {
                    self.pdfs.push(part);
                } else if part.name == name || ["csv", "tsv", "xlsx", "json", "jsonl"].contains(&ending.as_str()) {
                    data.push(part);
                } else {
                    self.warnings.push(format!("{} is neither a table nor a PDF, and was passed over.", part.name));
                }
            }
        }
        Ok(data)
    }

    fn read_file(&mut self, file: Input, mapping: &Mapping, columns: &Mutex<Vec<Column>>) -> Result<()> {
        let empty = Error::invalid("the file holds no paper.").at(&file.name);
        let mut rows = Rows::new(file, &|column| review_table::known(column) || mapping.contains_key(column))?;
        let (place, json) = (rows.places(), rows.is_json());
        let first = rows.next().ok_or(empty)??;
        let (reply, nested) =
            (json && openreview::is_reply(&first.object), json && reviewcritique::is_paper(&first.object));
        if first.object.get("record").is_some_and(|record| record == "dataset") {
            let advice = "this is a JSON Lines export, which has no paper texts. Import a reviewcritique, csv or xlsx export, or an archive's data/reviewcritique.jsonl.";
            return Err(Error::invalid(advice).at(place(first.line)));
        }
        if reply || !nested {
            rows.keep_all();
        }
        let records = std::iter::once(Ok(first)).chain(&mut rows);
        if reply {
            self.replies.extend(records.map(|record| Ok(record?.object)).collect::<Result<Vec<_>>>()?);
        } else if nested {
            for record in records {
                let record = record?;
                let paper = reviewcritique::read(record.object).map_err(|error| error.at(place(record.line)))?;
                self.take_paper(place(record.line), paper, None, record.nuls)?;
            }
        } else {
            let split = |text: &str| sentences::split(text).into_iter().map(String::from).collect();
            let table = review_table::read(records, &place, mapping, &split);
            let mut columns = columns.lock().expect("nothing panics with it held");
            let new: Vec<Column> = table
                .columns
                .into_iter()
                .filter(|column| columns.iter().all(|known| known.name != column.name))
                .collect();
            columns.extend(new);
            drop(columns);
            for found in table.papers {
                let found = found?;
                self.take_paper(found.place, found.paper, found.pdf_name, found.nuls)?;
            }
        }
        self.warnings.extend_from_slice(rows.warnings());
        Ok(())
    }

    /// By its file's name, whatever its folder, case, spacing and ending.
    fn pdf_named(&mut self, name: &str) -> Option<Input> {
        let stem = |name: &str| folded(name.trim().to_lowercase().trim_end_matches(".pdf"));
        let file =
            |path: &str| stem(path.rsplit(['/', '\\']).next().unwrap_or(path).rsplit(": ").next().unwrap_or(path));
        let whole = |pdf: &Input| {
            stem(&pdf.name).ends_with(&stem(name)) && (name.contains('/') || file(&pdf.name) == stem(name))
        };
        let by_file =
            || self.pdfs.iter().position(|pdf| file(&pdf.name) == file(name) && name.to_lowercase().ends_with(".pdf"));
        Some(self.pdfs.remove(self.pdfs.iter().position(whole).or_else(by_file)?))
    }

    fn take_paper(&mut self, place: String, paper: Paper, pdf_name: Option<String>, nuls: usize) -> Result<()> {
        let file = self.pdf_named(pdf_name.as_ref().unwrap_or(&paper.title));
        if let (Some(name), None) = (&pdf_name, &file) {
            self.warnings.push(format!("{place}: the PDF {name:?} is not among the files."));
        }
        let pdf = file.map(|file| self.read_pdf(file)).transpose()?;
        self.pass_on(Found { place, paper, pdf, nuls })
    }

    /// One PDF that cannot be read must not stop a whole venue. Its paper stays closed.
    fn take_fetched(&mut self, Fetched { forum, mut paper, pdf, original_pdf }: Fetched) -> Result<()> {
        let pdf = match pdf.map(|file| self.read_pdf(file)).transpose() {
            Err(error) if !error.is_internal() => {
                self.warnings.push(error.to_string());
                None
            }
            other => other?,
        };
        paper
            .details
            .fields
            .insert(VERSION.into(), if original_pdf && pdf.is_some() { ORIGINAL } else { UNVERIFIED }.into());
        self.pass_on(Found { place: format!("OpenReview forum {forum}"), paper, pdf, nuls: 0 })
    }

    fn read_pdf(&self, file: Input) -> Result<PaperPdf> {
        let mut bytes = Vec::new();
        let read = file
            .content
            .take(pdf_process::MOST_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Error::invalid(error.to_string()));
        read.and_then(|_| PaperPdf::read(self.program, bytes)).map_err(|error| error.at(file.name))
    }

    fn pass_on(&mut self, mut found: Found) -> Result<()> {
        if let Some(pdf) = found.pdf.as_ref().filter(|pdf| !pdf.seems_titled(&found.paper.title)) {
            self.warnings.push(format!(
                "{}: its PDF may be another paper's. It begins {:?}.",
                found.place,
                pdf.beginning()
            ));
        }
        if let Some(pdf) = found.pdf.as_ref().filter(|_| found.paper.body.trim().is_empty()) {
            found.paper.body.clone_from(&pdf.text);
        }
        (self.take)(found)
    }
}
