//! A matrix of figures, shaded by their size.

use super::canvas::{Canvas, END, FAINT, Ink, LETTER, LINE, MIDDLE, NARROW, WIDE, widest, wrapped};
use super::{Series, all_values};
use crate::report::{Column, Format};

/// Each of `rows` has a value for each of `columns`. An undefined cell has a dash and no shade.
pub fn heat_map(title: &str, format: Format, columns: &[String], rows: &[Series]) -> String {
    let (mut canvas, figures) = (Canvas::default(), Column::new("", format));
    let values = || all_values(rows).filter(|value| value.is_finite());
    let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
    let labels: Vec<_> = rows.iter().map(|row| wrapped(&row.name, 16)).collect();
    let margin = widest(labels.iter().flatten()) + 8.0;
    let least = margin + if columns.len() > 5 { 76.0 } else { 46.0 } * columns.len() as f64;
    let width = if least > NARROW { least.max(WIDE) } else { NARROW };
    let cell = (width - margin) / columns.len().max(1) as f64;
    let x = |column: f64| 100.0 * (margin + cell * column) / width;
    let heads: Vec<_> = columns.iter().map(|name| wrapped(name, (cell / LETTER).ceil() as usize)).collect();
    let mut y = LINE * heads.iter().map(Vec::len).max().unwrap_or(0) as f64 + 8.0;
    for (at, (head, name)) in heads.iter().zip(columns).enumerate() {
        canvas.name(x(at as f64 + 0.5), y - 4.0 - LINE * head.len() as f64 / 2.0, &[MIDDLE], head, name);
    }
    for (row, label) in rows.iter().zip(&labels) {
        let height = (LINE * label.len() as f64 + 6.0).max(40.0);
        canvas.name(x(0.0) - 1.5, y + height / 2.0, &[END], label, &row.name);
        for (at, column) in columns.iter().enumerate() {
            let (from, to) = ([x(at as f64 + 0.015), y + 1.0], [x(at as f64 + 0.985), y + height - 1.0]);
            let middle = x(at as f64 + 0.5);
            let Some(value) = row.get(at) else {
                canvas.told(&format!("{}, {column}: undefined", row.name), |canvas| {
                    canvas.block(from, to, "currentColor", 0.04);
                    canvas.text(middle, y + height / 2.0, &[MIDDLE, FAINT], "–");
                });
                continue;
            };
            let depth = Some((value - low) / (high - low)).filter(|depth| depth.is_finite()).unwrap_or(0.5);
            let shown = figures.number(&value);
            canvas.told(&format!("{}, {column}: {shown}", row.name), |canvas| {
                // Never so deep that the page's text colour is lost on it.
                canvas.block(from, to, Ink::of(0).colour, 0.12 + 0.55 * depth);
                canvas.text(middle, y + height / 2.0, &[MIDDLE], &shown);
            });
        }
        y += height;
    }
    canvas.finish(title, least, y)
}
