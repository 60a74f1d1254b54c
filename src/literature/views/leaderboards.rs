//! The paper's Tables 1 to 4.

use std::collections::BTreeSet;

use super::{Averaging, View};
use crate::db::column;
use crate::literature::Task;
use crate::literature::measures::Metric;
use crate::literature::results::{Board, Counts};
use crate::report::chart::{self, Axis, DotRow};
use crate::report::{Cell, Column, Figure, Format, Row, dot};
use crate::text::{counted, grouped};

const TITLES: [&str; 4] = [
    "Table 1. References",
    "Table 2. Abstracts",
    "Table 3. Reviews",
    "Table 4. Overlap with the articles' own references",
];
const NOTES: [&str; 4] = [
    "Of ten references an article. Accuracy is Equation 1: the title and one other field match a record, or three other fields do. \
     Verified means that no field differs.",
    "Entailment is the share of abstracts that follow from the human one. Its reverse is the share that the human one follows from. \
     Above a measure stands the model that gave it, or the name of its imported labels. TRUE is the paper's NLI model.",
    "Accuracy is Equation 1, of ten references a review. Key-point recall is the share of the article's key points that follow from \
     the review, and ROUGE is against those points.",
    "The share of ten references that the article cites too: by title, by Equation 1, and by Equation 1 with the first author alone.",
];

/// `ranking` is the board that orders the rows and is charted.
pub fn figure(
    view: View,
    counts: &[Counts],
    mut boards: Vec<&Board>,
    ranking: Option<&Board>,
    averaging: Averaging,
) -> Option<Figure> {
    let counts: Vec<&Counts> = counts.iter().filter(|counts| Some(counts.task) == view.task()).collect();
    let mut models =
        if view.task().is_some() { column(&counts, |counts| counts.model.as_str()) } else { super::models(&boards) };
    models.first()?;
    let average = |model: &str| averaging.of(ranking?.of(model)?);
    let place = |model: &str| average(model)?.place;
    models.sort_by(|a, b| {
        let key =
            |model| (place(model).unwrap_or(usize::MAX), average(model).map_or(f64::MAX, |average| -average.mean));
        key(a).partial_cmp(&key(b)).expect("means are finite")
    });
    // The columns of one scorer stand together.
    let family = |metric: Metric| {
        [Metric::Cosine, Metric::Entail, Metric::Rouge1].iter().filter(|first| metric >= **first).count()
    };
    boards.sort_by_key(|board| (board.measure.task, family(board.measure.metric), &board.measure.scorer));
    let indexes: BTreeSet<&String> = counts.iter().flat_map(|counts| counts.checks.keys()).collect();

    let mut columns = vec![Column::new("Rank", Format::Count), Column::new("Model", Format::Text)];
    columns.extend(boards.iter().map(|Board { measure, .. }| {
        let group = if view == View::Overlap { measure.task.title() } else { &measure.scorer };
        Column::new(measure.metric.title(), Format::Percent).under(group)
    }));
    if let Some(task) = view.task() {
        let names = ["Outputs", "Unanswered", "References"];
        columns.extend(
            names[..if task == Task::Abstract { 2 } else { 3 }].iter().map(|name| Column::new(*name, Format::Count)),
        );
        columns.extend(indexes.iter().map(|name| Column::new("Unchecked", Format::Count).under(*name)));
    }
    let row = |&model: &&str| {
        let is_shared = models.iter().filter(|other| place(other) == place(model)).count() > 1;
        let rank = place(model)
            .map_or(Cell::blank(), |place| Cell { text: is_shared.then(|| format!("{place}=")), ..Cell::count(place) });
        let own = counts.iter().find(|counts| counts.model == model);
        let mut cells = vec![rank, Cell::text(model).noted(own.and_then(|own| shortfalls(own)))];
        cells.extend(boards.iter().map(|board| cell(board, model, averaging, own.map_or(0, |own| own.outputs))));
        if let Some(own) = own {
            cells.extend([own.outputs, own.unanswered].map(Cell::count));
            cells.extend(own.task.has_references().then(|| Cell::count(own.references)));
            cells.extend(
                indexes
                    .iter()
                    .map(|name| Cell::count(own.checks.get(*name).map_or(own.references, |checks| checks.unchecked))),
            );
        }
        Row::from(cells)
    };

    let title = format!("{}, mean of {}", TITLES[view as usize], averaging.name());
    let mut note =
        format!("In per cent, with 95% intervals from resampled {}. {}", averaging.name(), NOTES[view as usize]);
    if !indexes.is_empty() {
        note += " A work that the indexes lack does not count, so these figures depend on what they cover.";
    }
    if let Some(ranking) = ranking {
        note += &format!(
            " Ranked by: {}. A rank is one more than the number of models that are better by a paired test. \
             A model that lacks scores on some articles has none.",
            ranking.measure.title()
        );
    }
    let dots = |ranking: &Board, title: &str| {
        let rows = column(&models, |model| DotRow {
            name: (*model).into(),
            dots: vec![dot(&cell(ranking, model, averaging, 0))],
            baseline: place(model).is_none(),
        });
        chart::dots(title, Axis::new(ranking.measure.title(), Format::Percent), &[], &rows)
    };
    let chart = ranking.map(|ranking| dots(ranking, &title)).unwrap_or_default();
    Some(Figure::new(view.name(), title, (columns, column(&models, row)), note, |_| chart))
}

/// What qualifies a model's scores. Its columns may be out of sight.
fn shortfalls(counts: &Counts) -> Option<String> {
    let unanswered = (counts.unanswered > 0).then(|| format!("{} unanswered", grouped(counts.unanswered)));
    let unchecked = counts.checks.iter().filter(|(_, checks)| checks.unchecked > 0);
    let unchecked =
        unchecked.map(|(indexes, checks)| format!("{} unchecked in {indexes}", counted(checks.unchecked, "reference")));
    unanswered.into_iter().chain(unchecked).reduce(|a, b| format!("{a}, {b}"))
}

/// A model's mean, which says so if it is of fewer articles than another's, or than it has `outputs`.
pub fn cell(board: &Board, model: &str, averaging: Averaging, outputs: usize) -> Cell {
    let Some((standing, average)) = board.of(model).and_then(|standing| Some((standing, averaging.of(standing)?)))
    else {
        return Cell::number(None);
    };
    let (count, all) = (standing.per_article.count, board.articles.max(outputs));
    let note = (count < all).then(|| format!("{} of {}", grouped(count), counted(all, "article")));
    Cell::number(average.mean).within(average.interval).noted(note)
}
