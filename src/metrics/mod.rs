//! Statistics as pure functions. No web and no project tables.

pub mod agreement;
pub mod anova;
pub mod bootstrap;
pub mod detection;
pub mod itf_idf;
pub mod rouge;

/// A share, which is undefined when there is nothing to take it of.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The mean of each column, which is undefined without rows.
pub fn means<const N: usize>(rows: impl IntoIterator<Item = [f64; N]>) -> Option<[f64; N]> {
    let (mut sums, mut count) = ([0.0; N], 0.0);
    for row in rows {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    (count > 0.0).then(|| sums.map(|sum| sum / count))
}
