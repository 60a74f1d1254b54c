//! A table with its chart, and the links from its numbers to their sentences.

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Choice, Decision};
use crate::accounts::{Access, Role};
use crate::corpus::origins;
use crate::report::{Cell, Column, Row, Table, chart::Dot};

#[derive(Serialize, ToSchema)]
#[schema(as = AnalysisFigure)]
pub struct Figure {
    /// Names it in a download's address.
    pub name: String,
    pub table: Table,
    /// How it was computed, and how to read it.
    pub note: String,
    #[serde(skip)]
    pub chart: String,
    /// The values of `Choice::part` that change it, with their titles.
    #[serde(skip)]
    pub parts: Vec<(&'static str, &'static str)>,
}

impl Figure {
    /// `chart` is given the table, since both show the same numbers.
    pub(super) fn new(
        name: impl Into<String>,
        title: String,
        (columns, rows): (Vec<Column>, Vec<Row>),
        note: String,
        chart: impl FnOnce(&Table) -> String,
    ) -> Self {
        let table = Table { title, columns, rows };
        Self { name: name.into(), chart: chart(&table), table, note, parts: Vec::new() }
    }
}

/// A title that says which papers it is about, as a download has no tabs to say so.
pub fn titled(title: &str, decision: Decision) -> String {
    if decision == Decision::All { title.into() } else { format!("{title}, {} papers", decision.name()) }
}

pub fn dot(cell: &Cell) -> Dot {
    Dot { value: cell.value, interval: cell.interval }
}

/// The text that a row begins with.
pub fn row_name(row: &Row) -> String {
    row.cells[0].text.clone().unwrap_or_default()
}

/// The origins present, humans first, and then all models together if there are several.
pub fn with_generated<'a>(present: impl Iterator<Item = &'a str>) -> Vec<String> {
    origins::groups(present).into_iter().filter(|origin| origin != origins::ALL).collect()
}

/// The origins present, humans first.
pub fn single_origins<'a>(present: impl Iterator<Item = &'a str>) -> Vec<String> {
    with_generated(present).into_iter().filter(|origin| origin != origins::GENERATED).collect()
}

pub struct Links {
    /// None for a reader who may not see the sentences.
    page: Option<String>,
    choice: Choice,
}

impl Links {
    /// They name `run`, so that they lead to these numbers' sentences after a later run too.
    pub fn new(access: &Access, choice: &Choice, run: Option<Uuid>) -> Self {
        let open = !choice.topic.uses_gold() || access.has(Role::Admin);
        let page = open.then(|| format!("/projects/{}/analysis/sentences", access.project.slug));
        Self { page, choice: Choice { run, part: None, ..choice.clone() } }
    }

    /// `rest` are fields of a `Choice` or a `sentences::Selection`.
    pub fn to(&self, decision: Decision, origin: &str, rest: &[(&str, &str)]) -> Option<String> {
        let changes = [&[("decision", decision.name()), ("origin", origin)], rest].concat();
        Some(self.page.clone()? + &self.choice.query(&changes))
    }
}
