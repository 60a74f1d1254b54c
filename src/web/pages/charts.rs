//! Numbers as pages show them. Charts are inline SVG with lengths in per cent, so they need no script and no style attribute.

use std::borrow::Borrow;

pub fn score(value: impl Borrow<Option<f64>>) -> String {
    value.borrow().map_or("undefined".into(), |value| format!("{value:.3}"))
}

/// A length in a chart.
pub fn percent(part: impl Borrow<f64>, whole: impl Borrow<f64>) -> String {
    let (part, whole) = (*part.borrow(), *whole.borrow());
    format!("{:.2}%", if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 })
}

/// How many assignments took how long.
pub fn minutes_histogram(minutes: &[f64]) -> Vec<(&'static str, f64)> {
    let bins = [
        ("Under 15 min", 0.0..15.0),
        ("15 to 30 min", 15.0..30.0),
        ("30 to 60 min", 30.0..60.0),
        ("1 to 2 h", 60.0..120.0),
        ("2 to 4 h", 120.0..240.0),
        ("Over 4 h", 240.0..f64::MAX),
    ];
    bins.into_iter()
        .map(|(name, range)| (name, minutes.iter().filter(|one| range.contains(one)).count() as f64))
        .collect()
}

/// Of values in rising order.
pub fn median(values: &[f64]) -> Option<f64> {
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// From 1 to 4. The scale is logarithmic, or the commonest cell would leave all the others pale.
pub fn shade(count: &u64, largest: &u64) -> u8 {
    (4.0 * (*count as f64).ln() / (*largest.max(&2) as f64).ln()).ceil().clamp(1.0, 4.0) as u8
}
