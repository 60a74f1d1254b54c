//! Percentile bootstrap intervals.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::means;

const RESAMPLES: usize = 2000;

/// The 95% interval of each column's mean, or none for fewer than two rows.
/// The seed is fixed, so systems scored on the same papers are resampled alike.
pub fn intervals<const N: usize>(rows: &[[f64; N]]) -> Option<[[f64; 2]; N]> {
    if rows.len() < 2 {
        return None;
    }
    let mut random = ChaCha8Rng::seed_from_u64(0);
    // Scaled here, because a library's way to draw from a range may change between its versions.
    let mut draw = || rows[((u64::from(random.next_u32()) * rows.len() as u64) >> 32) as usize];
    let resampled: Vec<[f64; N]> = (0..RESAMPLES).map(|_| means(rows.iter().map(|_| draw()))).collect::<Option<_>>()?;
    Some(std::array::from_fn(|column| {
        let mut values: Vec<f64> = resampled.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        [values[RESAMPLES / 40], values[RESAMPLES - 1 - RESAMPLES / 40]]
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_normal_interval_of_a_fair_coin() {
        let rows: Vec<[f64; 1]> = (0..400).map(|i| [f64::from(i % 2)]).collect();
        let [[low, high]] = intervals(&rows).unwrap();
        assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} {high}");
        assert_eq!(intervals(&rows), intervals(&rows));
    }

    #[test]
    fn one_row_has_no_interval() {
        assert_eq!(intervals(&[[0.5]]), None);
    }
}
