//! A release as a zip to publish: its data in three forms, a data card and checksums.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use anyhow::Context;
use askama::Template;
use sha2::{Digest, Sha256};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::formats::{self, Out, Sink};
use super::papers::ExportedPaper;
use super::{About, Format};
use crate::annotation::agreement::Tallies;
use crate::annotation::releases::Release;
use crate::annotation::stats::{self, Row};
use crate::db::column;
use crate::error::Result;

const PARTS: [(&str, Format); 3] = [
    ("data/segments.parquet", Format::Parquet),
    ("data/labels.jsonl", Format::Jsonl),
    ("data/reviewcritique.jsonl", Format::Reviewcritique),
];

pub struct Archive<'a> {
    about: &'a About,
    out: Out,
    /// Each part waits in a temporary file, as a zip takes one at a time.
    parts: Vec<(File, Box<dyn Sink + 'a>)>,
    papers: usize,
    segments: usize,
    tallies: Tallies,
    /// Annotators and error types, numbered from 1.
    numbers: HashMap<String, i64>,
}

impl<'a> Archive<'a> {
    pub fn new(about: &'a About, out: Out) -> Result<Self> {
        let part = |(_, format)| {
            let file = tempfile::tempfile()?;
            Ok((file.try_clone()?, formats::sink(format, about, Box::new(BufWriter::new(file)))?))
        };
        Ok(Self {
            about,
            out,
            parts: PARTS.into_iter().map(part).collect::<Result<_>>()?,
            papers: 0,
            segments: 0,
            tallies: Tallies::default(),
            numbers: HashMap::new(),
        })
    }

    fn number(&mut self, name: &str) -> i64 {
        let next = self.numbers.len() as i64 + 1;
        self.numbers.get(name).copied().unwrap_or_else(|| *self.numbers.entry(name.into()).or_insert(next))
    }

    /// What is measured, on how many segments, its raw agreement and Krippendorff's alpha.
    fn agreement(&self) -> Vec<(&'static str, u64, [String; 2])> {
        let (verdicts, types) = self.tallies.agreement();
        let shown = |value: Option<f64>| value.map_or("undefined".into(), |value| format!("{value:.3}"));
        let rows = [
            ("Verdict", verdicts.items, [verdicts.raw, verdicts.krippendorff_alpha]),
            ("Error type, where both found a fault", types.items, [types.raw, types.krippendorff_alpha]),
        ];
        rows.into_iter().filter(|row| row.1 > 0).map(|(name, items, values)| (name, items, values.map(shown))).collect()
    }
}

#[derive(Template)]
#[template(path = "data_card.md", escape = "none")]
struct Card<'a> {
    about: &'a About,
    release: &'a Release,
    papers: usize,
    segments: usize,
    tables: [(&'static str, Vec<Row>); 2],
    agreement: Vec<(&'static str, u64, [String; 2])>,
    checksums: &'a [(&'static str, String)],
}

impl Card<'_> {
    /// Users' text, on one line and with no mark that Markdown or HTML would act on.
    fn text(&self, text: &str) -> String {
        text.chars()
            .flat_map(|c| ["\\`*_[]<>|#&!".contains(c).then_some('\\'), Some(if c.is_control() { ' ' } else { c })])
            .flatten()
            .collect()
    }
}

impl Sink for Archive<'_> {
    fn write(&mut self, paper: &ExportedPaper) -> Result<()> {
        self.papers += 1;
        for segment in paper.reviews.iter().flat_map(|review| &review.segments) {
            self.segments += 1;
            let labels = column(&segment.labels, |label| {
                (self.number(&label.annotator), label.judgement.error_type.as_ref().map_or(0, |name| self.number(name)))
            });
            self.tallies.add(&labels, 1);
        }
        self.parts.iter_mut().try_for_each(|(_, sink)| sink.write(paper))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let agreement = self.agreement();
        let Self { about, out, parts, papers, segments, .. } = *self;
        let mut zip = ZipWriter::new_stream(out);
        let mut add = |name: &'static str, content: &mut dyn Read| -> Result<(&'static str, String)> {
            zip.start_file(name, SimpleFileOptions::DEFAULT.large_file(true)).context("Could not write the archive")?;
            let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
            while let size @ 1.. = content.read(&mut buffer)? {
                hash.update(&buffer[..size]);
                zip.write_all(&buffer[..size])?;
            }
            Ok((name, hex::encode(hash.finalize())))
        };
        let mut checksums = Vec::new();
        for ((name, _), (mut file, sink)) in PARTS.into_iter().zip(parts) {
            sink.finish()?;
            file.rewind()?;
            checksums.push(add(name, &mut file)?);
        }
        let rows = |stats: &stats::Stats| {
            (stats::size_rows(&stats.total.columns()), stats::type_rows(&stats.total.all, &stats.total.columns()))
        };
        let (sizes, types) = about.stats.as_ref().map(rows).unwrap_or_default();
        let release = about.release.as_ref().context("An archive is of a release.")?;
        let card = Card {
            about,
            release,
            papers,
            segments,
            tables: [("", sizes), ("Error type", types)],
            agreement,
            checksums: &checksums,
        }
        .render()
        .context("Could not write the data card")?;
        checksums.push(add("README.md", &mut card.as_bytes())?);
        let sums: String = checksums.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
        add("SHA256SUMS", &mut sums.as_bytes())?;
        Ok(zip.finish().map_err(io::Error::from)?.flush()?)
    }
}
