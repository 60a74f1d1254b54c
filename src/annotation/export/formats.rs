//! Writes exported papers in each format.

use std::io::Write;

use serde::Serialize;
use serde_json::{Value, json};

use super::archive::Archive;
use super::papers::{ExportedPaper, ExportedReview, ExportedSegment};
use super::{About, Format};
use crate::annotation::judgement::Verdict;
use crate::annotation::snapshots::{FrozenLabel, Source};
use crate::corpus::documents::{
    ANNOTATOR_COLUMNS, GENERAL_RESPONSES, Paper, PaperDetails, REVIEW_VERSION, Review, ReviewDetails, Segment,
};
use crate::corpus::review_table::Layout;
use crate::corpus::reviewcritique::Written;
use crate::corpus::submissions::VERSION;
use crate::error::Result;
use crate::text::records::Object;
use crate::text::sheets::{Kind, Sheet};

pub type Out = Box<dyn Write + Send>;

pub trait Sink {
    fn write(&mut self, paper: &ExportedPaper) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

pub fn sink<'a>(format: Format, about: &'a About, mut out: Out) -> Result<Box<dyn Sink + 'a>> {
    Ok(match format {
        Format::Reviewcritique => Box::new(Lines { about, out, nested: true }),
        Format::Jsonl => {
            line(
                &mut out,
                &json!({"record": "dataset", "release": about.release, "withheld_papers": about.withheld_papers, "usage_terms": about.terms}),
            )?;
            Box::new(Lines { about, out, nested: false })
        }
        Format::Csv => Box::new(Table::new(Kind::Csv, about, out)?),
        Format::Xlsx => Box::new(Table::new(Kind::Xlsx, about, out)?),
        Format::Parquet => Box::new(Table::new(Kind::Parquet, about, out)?),
        Format::Archive => Box::new(Archive::new(about, out)?),
    })
}

/// The paper as file formats take it. `more` adds to a segment's fields.
fn document(paper: &ExportedPaper, about: &About, more: impl Fn(&ExportedSegment, &mut Object)) -> Paper {
    // Other fields can be annotations, names or confidential comments, and a test set goes to outsiders.
    let fields = |fields: &Object| -> Object {
        let public = |key: &str| [VERSION, REVIEW_VERSION, GENERAL_RESPONSES, "licence"].contains(&key);
        fields
            .iter()
            .filter(|(key, _)| about.labels || public(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let segment = |segment: &ExportedSegment| {
        let mut fields = fields(&segment.fields);
        more(segment, &mut fields);
        Segment { text: segment.text.clone(), fields, gold: segment.gold.clone() }
    };
    let review = |review: &ExportedReview| Review {
        name: review.name.clone(),
        origin: review.origin.clone(),
        details: ReviewDetails { fields: fields(&review.details.fields), ..review.details.clone() },
        segments: review.segments.iter().map(segment).collect(),
    };
    let reviews = paper.reviews.iter().map(review).collect();
    Paper {
        title: paper.title.clone(),
        body: paper.body.clone(),
        details: PaperDetails { fields: fields(&paper.details.fields), ..paper.details.clone() },
        reviews,
        terms: about.terms.clone(),
    }
}

fn line(out: &mut Out, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(out.write_all(&line)?)
}

/// ReviewCritique's format if `nested`, and else one segment a line.
struct Lines<'a> {
    about: &'a About,
    out: Out,
    nested: bool,
}

#[derive(Serialize)]
struct SegmentLine<'a> {
    record: &'static str,
    paper: &'a str,
    decision: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    submission_version: Option<&'a Value>,
    review: &'a str,
    origin: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    review_version: Option<&'a Value>,
    segment: usize,
    text: &'a str,
    section: &'a str,
    heading: bool,
    #[serde(flatten)]
    labelled: Option<Labelled<'a>>,
}

#[derive(Serialize)]
struct Labelled<'a> {
    verdict: Option<Verdict>,
    error_type: Option<&'a String>,
    explanations: &'a [String],
    source: Option<Source>,
    note: &'a str,
    labels: &'a [FrozenLabel],
    fields: &'a Object,
}

impl<'a> From<&'a ExportedSegment> for Labelled<'a> {
    fn from(ExportedSegment { gold, source, note, labels, fields, .. }: &'a ExportedSegment) -> Self {
        let gold = gold.as_ref();
        let verdict = gold.map(|gold| if gold.deficient { Verdict::Deficient } else { Verdict::Fine });
        let (error_type, explanations) =
            gold.map_or((None, &[][..]), |gold| (gold.error_type.as_ref(), &gold.explanations));
        Self { verdict, error_type, explanations, source: *source, note, labels, fields }
    }
}

impl Sink for Lines<'_> {
    fn write(&mut self, paper: &ExportedPaper) -> Result<()> {
        if self.nested {
            return line(&mut self.out, &Written(&document(paper, self.about, |_, _| ())));
        }
        for review in &paper.reviews {
            for (position, segment) in review.segments.iter().enumerate() {
                let row = SegmentLine {
                    record: "segment",
                    paper: paper.title.trim(),
                    decision: &paper.details.decision,
                    submission_version: paper.details.fields.get(VERSION),
                    review: &review.name,
                    origin: &review.origin,
                    review_version: review.details.fields.get(REVIEW_VERSION),
                    segment: position,
                    text: &segment.text,
                    section: &segment.section,
                    heading: segment.heading,
                    labelled: self.about.labels.then(|| segment.into()),
                };
                line(&mut self.out, &row)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.out.flush()?)
    }
}

struct Table<'a> {
    about: &'a About,
    layout: Layout,
    sheet: Sheet,
    first: bool,
}

/// The columns of one annotator's label, counted from 1.
fn label_columns(number: usize) -> [String; 4] {
    ["", "_verdict", "_error_type", "_explanation"].map(|part| format!("{ANNOTATOR_COLUMNS}{number}{part}"))
}

impl<'a> Table<'a> {
    fn new(kind: Kind, about: &'a About, out: Out) -> Result<Self> {
        // Sorted, as they come back from an import as other fields.
        let mut fields: Vec<String> =
            (1..=about.annotators).flat_map(label_columns).chain(about.segment_fields.clone()).collect();
        fields.sort();
        fields.dedup();
        let layout = Layout::new(fields);
        let notes = about.terms.iter().map(|terms| terms.text.clone()).collect();
        Ok(Self { about, sheet: Sheet::new(kind, layout.columns(), notes, out)?, layout, first: true })
    }
}

impl Sink for Table<'_> {
    fn write(&mut self, paper: &ExportedPaper) -> Result<()> {
        let document = document(paper, self.about, |segment, fields| {
            for (index, FrozenLabel { annotator, judgement, .. }) in segment.labels.iter().enumerate() {
                let cells = [
                    json!(annotator),
                    json!(judgement.verdict),
                    json!(judgement.error_type),
                    json!(judgement.explanation),
                ];
                fields.extend(label_columns(index + 1).into_iter().zip(cells));
            }
        });
        let places: Vec<Vec<_>> = paper
            .reviews
            .iter()
            .map(|review| review.segments.iter().map(|one| (one.heading, one.section.as_str())).collect())
            .collect();
        self.sheet.write(self.layout.rows(&document, &places, std::mem::take(&mut self.first)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sheet.finish()
    }
}
