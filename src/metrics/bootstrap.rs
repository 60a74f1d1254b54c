//! Percentile bootstrap intervals, and paired tests.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use utoipa::ToSchema;

use super::means;

const RESAMPLES: usize = 2000;
/// A difference with a higher p-value is a tie.
pub const ALPHA: f64 = 0.05;

/// The columns' means in each resample of the rows, or nothing for fewer than two rows.
/// The seed is fixed, so systems scored on the same papers are resampled alike.
pub fn resample<const N: usize>(rows: &[[f64; N]]) -> Vec<[f64; N]> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    // Scaled here, because a library's way to draw from a range may change between its versions.
    let mut draw = || rows[((u64::from(random.next_u32()) * rows.len() as u64) >> 32) as usize];
    (0..RESAMPLES).filter(|_| rows.len() > 1).filter_map(|_| means(rows.iter().map(|_| draw()))).collect()
}

/// The 95% interval of each column's mean, or none for fewer than two rows.
pub fn intervals<const N: usize>(rows: &[[f64; N]]) -> Option<[[f64; 2]; N]> {
    percentiles(&resample(rows))
}

/// The middle 95% of each column of what `resample` gave.
pub fn percentiles<const N: usize>(resampled: &[[f64; N]]) -> Option<[[f64; 2]; N]> {
    resampled.first()?;
    Some(std::array::from_fn(|column| {
        let mut values: Vec<f64> = resampled.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        [values[RESAMPLES / 40], values[RESAMPLES - 1 - RESAMPLES / 40]]
    }))
}

/// Two-sided, from the resampled means of a difference.
pub fn p_value(resampled: impl Iterator<Item = f64>) -> Option<f64> {
    let (mut at_most, mut at_least, mut all) = (0, 0, 0);
    for difference in resampled {
        (at_most, at_least, all) =
            (at_most + u32::from(difference <= 1e-7), at_least + u32::from(difference >= -1e-7), all + 1);
    }
    (all > 0).then(|| (2.0 * f64::from(at_most.min(at_least) + 1) / f64::from(all + 1)).min(1.0))
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Paired {
    pub difference: f64,
    /// 95%. It is undefined for one pair, as `p` is.
    pub interval: Option<[f64; 2]>,
    pub p: Option<f64>,
}

/// Tests whether the mean of some differences is 0.
pub fn paired(differences: &[f64]) -> Option<Paired> {
    let rows: Vec<[f64; 1]> = differences.iter().map(|difference| [*difference]).collect();
    let resampled = resample(&rows);
    Some(Paired {
        difference: means(rows.iter().copied())?[0],
        interval: percentiles(&resampled).map(|[interval]| interval),
        p: p_value(resampled.into_iter().map(|[mean]| mean)),
    })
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
    fn a_steady_gain_is_significant_and_noise_is_not() {
        let test = |shift: f64| {
            paired(&(0..100).map(|i| f64::from(i % 2) - 0.5 + shift).collect::<Vec<_>>()).unwrap().p.unwrap()
        };
        // The standard error is 0.05.
        assert!(test(0.0) > 0.9 && (0.15..0.27).contains(&test(0.065)) && test(0.2) < 0.002);
        assert_eq!((paired(&[0.0; 9]).unwrap().p, paired(&[0.3]).unwrap().p), (Some(1.0), None));
    }

    #[test]
    fn one_row_has_no_interval() {
        assert_eq!(intervals(&[[0.5]]), None);
    }
}
