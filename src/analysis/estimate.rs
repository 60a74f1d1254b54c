//! Means and shares with 95% intervals. Values from one paper are not independent, so the paper is the unit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use uuid::Uuid;

use crate::report::Cell;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Estimate {
    pub value: Option<f64>,
    /// Cluster-robust. None for one paper, or where nothing varies.
    error: Option<f64>,
    pub papers: usize,
    /// How many values it is the mean of.
    pub count: usize,
}

impl Estimate {
    pub fn mean(values: impl Iterator<Item = (Uuid, f64)>) -> Self {
        Self::ratio(values.map(|(paper, value)| (paper, value, 1)))
    }

    /// Of sums, each with the number of values in it.
    pub fn ratio(sums: impl Iterator<Item = (Uuid, f64, usize)>) -> Self {
        let mut papers = BTreeMap::<Uuid, (f64, usize)>::new();
        for (paper, sum, count) in sums.filter(|(.., count)| *count > 0) {
            let own = papers.entry(paper).or_default();
            *own = (own.0 + sum, own.1 + count);
        }
        let (n, count) = (papers.len() as f64, papers.values().map(|own| own.1).sum::<usize>());
        let value = (count > 0).then(|| papers.values().map(|own| own.0).sum::<f64>() / count as f64);
        let error = value.filter(|_| n > 1.0).map(|mean| {
            let squares: f64 = papers.values().map(|(sum, count)| (sum - mean * *count as f64).powi(2)).sum();
            (squares * n / (n - 1.0)).sqrt() / count as f64
        });
        Self { value, error: error.filter(|error| *error > 1e-12), papers: papers.len(), count }
    }

    /// For estimates from different papers. The smaller group gives the degrees of freedom.
    pub fn minus(self, other: Self) -> Self {
        let error = self.error.unwrap_or(0.0).hypot(other.error.unwrap_or(0.0));
        Self {
            value: self.value.zip(other.value).map(|(a, b)| a - b),
            error: Some(error).filter(|error| *error > 0.0),
            papers: self.papers.min(other.papers),
            count: self.count + other.count,
        }
    }

    fn interval(self) -> Option<[f64; 2]> {
        let reach = self.error? * StudentsT::new(0.0, 1.0, self.papers as f64 - 1.0).ok()?.inverse_cdf(0.975);
        Some([self.value? - reach, self.value? + reach])
    }

    pub fn cell(self) -> Cell {
        Cell::number(self.value).within(self.interval())
    }

    /// For a value that cannot leave 0 to 1.
    pub fn share_cell(self) -> Cell {
        self.cell().within(self.interval().map(|ends| ends.map(|end| end.clamp(0.0, 1.0))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[(u128, f64)]) -> Estimate {
        Estimate::mean(values.iter().map(|(paper, value)| (Uuid::from_u128(*paper), *value)))
    }

    #[test]
    fn is_students_interval_and_repeats_within_a_paper_do_not_narrow_it() {
        let values = [(1, 2.0), (2, 4.0), (3, 9.0)];
        for estimate in [of(&values), of(&values.repeat(4))] {
            let [low, high] = estimate.interval().unwrap();
            assert!((low + 3.9567).abs() < 1e-3 && (high - 13.9567).abs() < 1e-3, "{low} {high}");
        }
    }

    #[test]
    fn too_little_is_undefined() {
        let (none, one, two) = (of(&[]), of(&[(1, 2.0), (1, 4.0)]), of(&[(1, 2.0), (2, 3.0)]));
        assert_eq!((none.value, one.value, one.interval()), (None, Some(3.0), None));
        assert_eq!((two.minus(none).value, two.minus(one).value, two.minus(one).interval()), (None, Some(-0.5), None));
    }
}
