//! Charts with a named row for each thing.

use super::axes::{Axis, Scale};
use super::canvas::{Canvas, END, FAINT, Ink, LINE, NARROW, percent, widest, wrapped};
use super::{Series, all_values, defined, names};

#[derive(Clone, Copy, Debug, Default)]
pub struct Dot {
    pub value: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct DotRow {
    pub name: String,
    /// One for each series.
    pub dots: Vec<Dot>,
    /// It is there for comparison, and is drawn in grey.
    pub baseline: bool,
}

/// Dots with their intervals and figures. `series` names the dots of a row, and is empty if each row has one.
pub fn dots(title: &str, axis: Axis, series: &[String], rows: &[DotRow]) -> String {
    let ends = |dot: &Dot| dot.value.into_iter().chain(dot.interval.into_iter().flatten());
    let axis = axis.covering(rows.iter().flat_map(|row| &row.dots).flat_map(ends));
    draw(title, axis, (series, Ink::of), rows, |canvas, scale, (value, dot), y, ink| {
        if let Some([low, high]) = dot.interval.filter(|ends| ends.iter().all(|end| end.is_finite())) {
            canvas.line([scale.place(low), y], [scale.place(high), y], ink);
        }
        canvas.mark(scale.place(value), y, ink);
    })
}

/// Bars from zero, lying down, in a group for each of `groups`. Their names may be long.
pub fn bars(title: &str, axis: Axis, groups: &[String], series: &[Series]) -> String {
    let row = |(at, name): (usize, &String)| {
        let dots = series.iter().map(|one| Dot { value: one.get(at), interval: None }).collect();
        DotRow { name: name.clone(), dots, baseline: false }
    };
    let rows: Vec<_> = groups.iter().enumerate().map(row).collect();
    let axis = axis.covering(all_values(series).chain([0.0]));
    draw(title, axis, (&names(series), Ink::bar), &rows, |canvas, scale, (value, _), y, ink| {
        canvas.block([scale.place(0.0), y - 5.5], [scale.place(value), y + 5.5], ink.colour, 1.0);
    })
}

fn draw(
    title: &str,
    axis: Axis,
    (series, ink): (&[String], fn(usize) -> Ink),
    rows: &[DotRow],
    figure: impl Fn(&mut Canvas, &Scale, (f64, &Dot), f64, Ink),
) -> String {
    let mut canvas = Canvas::default();
    let top = canvas.legend(series, ink) + 2.0;
    let labels: Vec<_> = rows.iter().map(|row| wrapped(&row.name, 18)).collect();
    let left = percent(widest(labels.iter().flatten()));
    let scale = axis.scale(4.0, [left + 3.0, 85.0]);
    let height = |(row, label): (&DotRow, &Vec<String>)| LINE * row.dots.len().max(label.len()) as f64 + 12.0;
    let heights: Vec<f64> = rows.iter().zip(&labels).map(height).collect();
    let bottom = scale.draw_across(&mut canvas, top, top + heights.iter().sum::<f64>());
    let mut y = top;
    for (number, ((row, label), height)) in rows.iter().zip(&labels).zip(heights).enumerate() {
        if number % 2 == 0 {
            canvas.block([0.0, y], [100.0, y + height], "currentColor", 0.04);
        }
        let looks = if row.baseline { &[END, FAINT, r#" font-style="italic""#][..] } else { &[END] };
        canvas.name(left, y + height / 2.0, looks, label, &row.name);
        for (at, dot) in row.dots.iter().enumerate() {
            let y = y + height / 2.0 + LINE * (at as f64 - (row.dots.len() - 1) as f64 / 2.0);
            let Some(value) = defined(dot.value) else {
                canvas.text(99.0, y, &[END, FAINT], "–");
                continue;
            };
            let ink = if row.baseline && row.dots.len() == 1 { Ink::MUTED } else { ink(at) };
            let (name, shown) =
                (series.get(at).filter(|name| !name.is_empty()).unwrap_or(&row.name), scale.shown(value));
            canvas.told(&format!("{name}: {shown}"), |canvas| figure(canvas, &scale, (value, dot), y, ink));
            canvas.text(99.0, y, &[END, FAINT], &shown);
        }
        y += height;
    }
    canvas.finish(title, NARROW, bottom)
}
