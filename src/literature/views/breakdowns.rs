//! Scores by field and by discipline, and references by year.

use std::collections::{BTreeMap, BTreeSet};

use super::{Averaging, leaderboards, models};
use crate::db::column;
use crate::literature::Task;
use crate::literature::results::{Board, Counts, Standing};
use crate::metrics::anova::Anova;
use crate::report::chart::{self, Axis, Series};
use crate::report::{Cell, Column, Figure, Format, Row, Table, row_name};
use crate::text::counted;
use crate::text::keys::folded;

/// A chart of years shows at most this many, as one old work would squeeze the rest.
const CHARTED_YEARS: i32 = 60;

fn header<'a>(first: &str, names: impl IntoIterator<Item = &'a str>, format: Format) -> Vec<Column> {
    [Column::new(first, Format::Text)]
        .into_iter()
        .chain(names.into_iter().map(|name| Column::new(name, format)))
        .collect()
}

fn row(name: impl Into<String>, cells: impl IntoIterator<Item = Cell>) -> Row {
    [Cell::text(name)].into_iter().chain(cells).collect::<Vec<_>>().into()
}

/// Of a table with a row for each model, and `count` columns of shares after its name.
fn bars(table: &Table, count: usize, axis: &str) -> String {
    let series =
        column(&table.rows, |row| Series::new(row_name(row), row.cells[1..=count].iter().map(|cell| cell.value)));
    let groups = column(&table.columns[1..=count], |column| column.name.clone());
    chart::bars(&table.title, Axis::new(axis, Format::Percent), &groups, &series)
}

pub fn fields(boards: &[&Board], averaging: Averaging) -> Vec<Figure> {
    let mut sets = BTreeMap::<(Task, &str), Vec<&Board>>::new();
    boards.iter().for_each(|board| sets.entry((board.measure.task, &board.measure.scorer)).or_default().push(board));
    let figure = |((task, indexes), boards): ((Task, &str), Vec<&Board>)| {
        let columns = header("Model", boards.iter().map(|board| board.measure.metric.title()), Format::Percent);
        let rows = column(&models(&boards), |model| {
            row(*model, boards.iter().map(|board| leaderboards::cell(board, model, averaging, 0)))
        });
        let title = format!("{}: accuracy per field in {indexes}, mean of {}", task.title(), averaging.name());
        let note = "The share of ten references in which a field matches the best candidate, in per cent, with its 95% interval.";
        Figure::new(name("fields", task, indexes), title, (columns, rows), note.into(), |table| {
            bars(table, boards.len(), "Accuracy")
        })
    };
    sets.into_iter().map(figure).collect()
}

fn name(view: &str, task: Task, indexes: &str) -> String {
    format!("{view}-{}-{}", task.name(), folded(indexes))
}

pub fn years(counts: &[Counts]) -> Vec<Figure> {
    type Years<'a> = Vec<(&'a str, &'a BTreeMap<i32, usize>)>;
    let mut sets = BTreeMap::<(Task, &str), Years>::new();
    for counts in counts {
        for (indexes, checks) in &counts.checks {
            sets.entry((counts.task, indexes)).or_default().push((&counts.model, &checks.years));
        }
    }
    let figure = |((task, indexes), models): ((Task, &str), Years)| {
        let years: BTreeSet<i32> = models.iter().flat_map(|(_, years)| years.keys().copied()).collect();
        let (first, last) = (*years.first()?, *years.last()?);
        let count = |years: &BTreeMap<i32, usize>, year: i32| years.get(&year).copied().unwrap_or(0);
        let rows = years
            .iter()
            .rev()
            .map(|year| row(year.to_string(), models.iter().map(|(_, years)| Cell::count(count(years, *year)))));
        let columns = header("Year", models.iter().map(|(model, _)| *model), Format::Count);
        let charted = first.max(last - CHARTED_YEARS + 1)..=last;
        let series = column(&models, |(model, years)| {
            Series::new(*model, charted.clone().map(|year| Some(count(years, year) as f64)))
        });
        let mut note =
            "References that are real by Equation 1, by the year of the matched record, or else as cited.".to_owned();
        if first < *charted.start() {
            note += &format!(" Those before {} are only in the table.", charted.start());
        }
        let title = format!("{}: years of the references that are real in {indexes}", task.title());
        Some(Figure::new(name("years", task, indexes), title, (columns, rows.collect()), note, |table| {
            let (across, upwards) =
                (Axis::new("Year", Format::Decimal(0)), Axis::new("References", Format::Count).covering([0.0]));
            chart::lines(&table.title, across, &charted.map(f64::from).collect::<Vec<_>>(), upwards, &series)
        }))
    };
    sets.into_iter().filter_map(figure).collect()
}

fn p_value(anova: Option<Anova>) -> Cell {
    let p = anova.map(|anova| anova.p);
    Cell { text: p.filter(|p| *p < 0.0001).map(|_| "< 0.0001".into()), ..Cell::number(p) }
}

/// One measure in full, and the tests of all.
pub fn disciplines(boards: &[&Board], chosen: &Board) -> Vec<Figure> {
    let of =
        |board: &Board| board.models.iter().flat_map(|one| one.by_discipline.keys().cloned()).collect::<BTreeSet<_>>();
    if boards.iter().all(|board| of(board).is_empty()) {
        return Vec::new();
    }
    let names = of(chosen);
    let most = |name: &String| {
        chosen.models.iter().filter_map(|one| Some(one.by_discipline.get(name)?.articles)).max().unwrap_or(0)
    };
    let headings: Vec<String> = names.iter().map(|name| format!("{name} ({})", most(name))).collect();
    let mut columns = header("Model", headings.iter().map(String::as_str), Format::Percent);
    columns.extend(
        [Column::new("F", Format::Decimal(2)), Column::new("p", Format::Decimal(4))]
            .map(|column| column.under("ANOVA")),
    );
    let rows = column(&chosen.models, |Standing { model, by_discipline, anova_by_discipline: anova, .. }| {
        let means = names.iter().map(|name| {
            let group = by_discipline.get(name);
            let fewer = group.filter(|group| group.articles < most(name));
            Cell::number(group.map(|group| group.mean))
                .noted(fewer.map(|group| format!("{} in {name}", counted(group.articles, "article"))))
        });
        row(model, means.chain([Cell::number(anova.map(|anova| anova.f)), p_value(*anova)]))
    });
    let title = format!("{}, by discipline", chosen.measure.full_title());
    let note = "Means in per cent, of as many articles as the heading says. A small p of the one-way ANOVA says that a model's disciplines differ.";
    let means = Figure::new("disciplines", title, (columns, rows), note.into(), |table| {
        bars(table, names.len(), chosen.measure.metric.title())
    });

    let models = models(boards);
    let rows = column(boards, |board| {
        let mut row = row(
            board.measure.full_title(),
            models.iter().map(|model| p_value(board.of(model).and_then(|one| one.anova_by_discipline))),
        );
        row.cells[0].link =
            Some(crate::report::link("", &[("view", "disciplines"), ("measure", &board.measure.key())]));
        row
    });
    let note = "The p of each measure's ANOVA, with no correction for their number. It is undefined with one discipline, or where no discipline's scores vary.";
    let table = (header("Measure", models.iter().copied(), Format::Decimal(4)), rows);
    vec![
        means,
        Figure::new(
            "discipline-tests",
            "Whether disciplines differ, on every measure".into(),
            table,
            note.into(),
            |_| String::new(),
        ),
    ]
}
