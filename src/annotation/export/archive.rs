//! A release as a zip to publish: its data in three forms, a data card and checksums.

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
use crate::annotation::releases::Release;
use crate::annotation::stats::{self, Row};
use crate::error::Result;
use crate::metrics::agreement::agreement;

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
    /// Segment, annotator, and error type or none for fine. Annotators and types are numbered, to keep it small.
    ratings: Vec<(u32, u16, Option<u16>)>,
    names: Vec<String>,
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
            ratings: Vec::new(),
            names: Vec::new(),
        })
    }

    fn number(&mut self, name: &str) -> u16 {
        let known = self.names.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        }) as u16
    }

    /// What is measured, on how many segments, its raw agreement and Krippendorff's alpha.
    fn agreement(&self) -> Vec<(&'static str, u64, [String; 2])> {
        let ratings = || self.ratings.iter().copied();
        let verdicts = agreement(
            ratings().map(|(item, annotator, error_type)| (item, annotator, u16::from(error_type.is_some()))),
        );
        let types =
            agreement(ratings().filter_map(|(item, annotator, error_type)| Some((item, annotator, error_type?))));
        let shown = |value: Option<f64>| value.map_or("undefined".into(), |value| format!("{value:.3}"));
        let rows = [("Verdict", verdicts), ("Error type, where both found a fault", types)];
        rows.into_iter()
            .filter(|(_, found)| found.items > 0)
            .map(|(name, found)| (name, found.items, [found.raw, found.krippendorff_alpha].map(shown)))
            .collect()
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
            for label in &segment.labels {
                let rating = (
                    self.segments as u32,
                    self.number(&label.annotator),
                    label.judgement.error_type.as_ref().map(|name| self.number(name)),
                );
                self.ratings.push(rating);
            }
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
