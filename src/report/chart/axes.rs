//! Scales with round ticks.

use super::canvas::{Canvas, END, FAINT, MIDDLE, START, shortened, widest};
use crate::report::{Column, Format};

/// What is measured. It covers the data, and whatever else it is told to.
#[derive(Clone, Debug)]
pub struct Axis {
    column: Column,
    covered: Vec<f64>,
}

impl Axis {
    /// With `Format::Percent`, values are fractions and are shown times 100.
    pub fn new(title: impl Into<String>, format: Format) -> Self {
        Self { column: Column::new(title, format), covered: Vec::new() }
    }

    /// Such as `[0.0]`, or `[0.0, 1.0]`.
    pub fn covering(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        self.covered.extend(values.into_iter().filter(|value| value.is_finite()));
        self
    }

    /// With about `steps` steps, from `ends[0]` for the least value to `ends[1]`.
    pub(super) fn scale(self, steps: f64, ends: [f64; 2]) -> Scale {
        let unit = if self.column.format == Format::Percent { 100.0 } else { 1.0 };
        let shown = || self.covered.iter().map(|value| (value * unit).clamp(-1e15, 1e15));
        let low = shown().reduce(f64::min).unwrap_or(0.0);
        let high = shown().reduce(f64::max).filter(|high| high - low > 1e-9 * low.abs().max(1.0));
        let high = high.unwrap_or(low + low.abs().max(1.0));
        let least = ((high - low) / steps).max(if self.column.format == Format::Count { 1.0 } else { 0.0 });
        let power = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|round| round * power).into_iter().find(|step| *step >= least * 0.999);
        let step = step.unwrap_or(10.0 * power);
        let (first, last) = ((low / step + 1e-6).floor(), (high / step - 1e-6).ceil());
        let places = (-step.log10() - 1e-6).ceil().max(0.0) as usize;
        let tick = |at: i64| (at as f64 * step / unit, format!("{:.places$}", at as f64 * step));
        let ticks = (first as i64..=last as i64).map(tick).collect();
        Scale { column: self.column, range: [first, last].map(|at| at * step / unit), ticks, ends }
    }
}

pub struct Scale {
    column: Column,
    range: [f64; 2],
    ticks: Vec<(f64, String)>,
    pub ends: [f64; 2],
}

impl Scale {
    pub fn place(&self, value: f64) -> f64 {
        let ([low, high], [from, to]) = (self.range, self.ends);
        from + (to - from) * ((value - low) / (high - low)).clamp(0.0, 1.0)
    }

    pub fn shown(&self, value: f64) -> String {
        self.column.number(&value)
    }

    pub fn widest_tick(&self) -> f64 {
        widest(self.ticks.iter().map(|(_, label)| label))
    }

    /// Draws it along the bottom, and gives where it ends.
    pub fn draw_across(&self, canvas: &mut Canvas, top: f64, bottom: f64) -> f64 {
        for (value, label) in &self.ticks {
            let x = self.place(*value);
            canvas.rule([x, top], [x, bottom], if *value == 0.0 { 0.45 } else { 0.13 });
            canvas.text(x, bottom + 12.0, &[MIDDLE, FAINT], label);
        }
        let title = shortened(&self.column.name, 48);
        // A long title would run off a phone's edge from the middle of the plot.
        let middle = if title.len() > 34 { 50.0 } else { (self.ends[0] + self.ends[1]) / 2.0 };
        canvas.text(middle, bottom + 30.0, &[MIDDLE], &title);
        bottom + 40.0
    }

    /// Draws it up the left side, with its title above.
    pub fn draw_upwards(&self, canvas: &mut Canvas, [left, right]: [f64; 2]) {
        for (value, label) in &self.ticks {
            let y = self.place(*value);
            canvas.rule([left, y], [right, y], if *value == 0.0 { 0.45 } else { 0.13 });
            canvas.text(left - 2.0, y, &[END, FAINT], label);
        }
        canvas.text(0.0, self.ends[1] - 20.0, &[START], &shortened(&self.column.name, 48));
    }
}
