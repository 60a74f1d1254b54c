//! Our export: one segment a row, with everything that it takes to read the same papers back.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::columns;
use crate::corpus::documents::{Gold, Paper, Review, Segment};
use crate::text::records::Object;
use crate::text::sheets::{Cell, ColumnType, continued_column};

const MOST_FIELD_COLUMNS: usize = 200;

/// Filled on every row. The segment's own fields follow them.
const FIRST: [&str; 11] = [
    "paper",
    "decision",
    "review",
    "origin",
    "segment",
    "text",
    "section",
    "heading",
    "verdict",
    "error_type",
    "explanation",
];
const OF_SEGMENT: [&str; 2] = ["explanations", "segment_fields"];
/// These are filled on the first row of a review, of a paper and of the file.
const OF_REVIEW: [&str; 3] = ["scores", "rebuttals", "review_fields"];
const OF_PAPER: [&str; 4] = ["paper_fields", "abstract", "meta_review", "body_text"];
const OF_FILE: [&str; 1] = ["usage_terms"];

#[derive(Clone, Debug)]
pub struct Layout {
    segment_fields: Vec<String>,
}

impl Layout {
    /// Gives these keys of `Segment::fields` their own columns, but for any that would not read back as such a key.
    pub fn new(mut segment_fields: Vec<String>) -> Self {
        let mut seen = HashSet::new();
        segment_fields.retain(|key| {
            let plain = (1..=200).contains(&key.len()) && key.trim() == key && continued_column(key).is_none();
            plain && columns::listed(key).is_none() && !columns::is_derived(key) && seen.insert(key.clone())
        });
        segment_fields.truncate(MOST_FIELD_COLUMNS);
        Self { segment_fields }
    }

    pub fn columns(&self) -> Vec<(String, ColumnType)> {
        let own = self.segment_fields.iter().map(String::as_str);
        let names = FIRST.into_iter().chain(own).chain(OF_SEGMENT).chain(OF_REVIEW).chain(OF_PAPER).chain(OF_FILE);
        let typed = |name: &str| match name {
            "segment" => (name.into(), ColumnType::Integer),
            "heading" => (name.into(), ColumnType::Boolean),
            _ => (name.into(), ColumnType::Text),
        };
        names.map(typed).collect()
    }

    /// `places` says for each segment of each review whether it is a heading, and its section.
    pub fn rows(&self, paper: &Paper, places: &[Vec<(bool, &str)>], first_in_file: bool) -> Vec<Vec<Cell>> {
        let mut rows = Vec::new();
        for (index, review) in paper.reviews.iter().enumerate() {
            for (position, segment) in review.segments.iter().enumerate() {
                let place = places.get(index).and_then(|places| places.get(position));
                let gold = segment.gold.as_ref();
                let first: [Cell; FIRST.len()] = [
                    paper.title.as_str().into(),
                    paper.details.decision.clone().into(),
                    review.name.as_str().into(),
                    review.origin.as_str().into(),
                    Cell::Integer(position as i64),
                    segment.text.as_str().into(),
                    place.map_or(Cell::Empty, |(_, section)| (*section).into()),
                    place.map_or(Cell::Empty, |(heading, _)| Cell::Boolean(*heading)),
                    gold.map_or(Cell::Empty, |gold| if gold.deficient { "deficient" } else { "fine" }.into()),
                    gold.and_then(|gold| gold.error_type.clone()).into(),
                    gold.and_then(Gold::explanation).into(),
                ];
                let mut row = Vec::from(first);
                row.extend(self.segment_fields.iter().map(|key| segment.fields.get(key).and_then(shown).into()));
                row.extend(self.of_segment(segment));
                row.extend(only_if(position == 0, || of_review(review)));
                row.extend(only_if(rows.is_empty(), || of_paper(paper)));
                row.extend(only_if(rows.is_empty() && first_in_file, || of_file(paper)));
                rows.push(row);
            }
        }
        rows
    }

    /// What the plain columns cannot say exactly.
    fn of_segment(&self, segment: &Segment) -> [Cell; OF_SEGMENT.len()] {
        let explanations = segment.gold.as_ref().map_or(&[][..], |gold| &gold.explanations);
        let several = !matches!(explanations, [only] if !only.is_empty());
        let is_shown =
            |key: &String, value: &Value| value.is_string() && value != "" && self.segment_fields.contains(key);
        let rest = segment.fields.iter().filter(|(key, value)| !is_shown(key, value));
        let rest: Object = rest.map(|(key, value)| (key.clone(), value.clone())).collect();
        [if several { unless_empty(json!(explanations)) } else { Cell::Empty }, unless_empty(rest.into())]
    }
}

fn of_review(review: &Review) -> [Cell; OF_REVIEW.len()] {
    let details = &review.details;
    let scores = details.scores.as_ref().map(Value::to_string);
    [scores.into(), unless_empty(json!(details.rebuttals)), unless_empty(json!(details.fields))]
}

fn of_paper(paper: &Paper) -> [Cell; OF_PAPER.len()] {
    let details = &paper.details;
    let body = (!paper.body.is_empty()).then(|| paper.body.clone());
    [
        unless_empty(json!(details.fields)),
        details.r#abstract.clone().into(),
        details.meta_review.clone().into(),
        body.into(),
    ]
}

fn of_file(paper: &Paper) -> [Cell; OF_FILE.len()] {
    [unless_empty(json!(paper.terms))]
}

fn only_if<const N: usize>(wanted: bool, cells: impl FnOnce() -> [Cell; N]) -> [Cell; N] {
    if wanted { cells() } else { [const { Cell::Empty }; N] }
}

/// A list or an object as JSON.
fn unless_empty(value: Value) -> Cell {
    (value != json!([]) && value != json!({})).then(|| value.to_string()).into()
}

/// A segment's field as its own column shows it.
pub fn shown(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
