//! One-way analysis of variance.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, FisherSnedecor};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Anova {
    pub f: f64,
    pub p: f64,
    /// Between the groups, and within them.
    pub degrees_of_freedom: [usize; 2],
}

/// Tests whether groups have one mean. It is undefined with fewer than two groups, or if none varies within itself.
pub fn one_way(groups: &[&[f64]]) -> Option<Anova> {
    let groups: Vec<&[f64]> = groups.iter().copied().filter(|group| !group.is_empty()).collect();
    // Rounding would leave equal values a variance just above 0.
    if groups.len() < 2 || groups.iter().all(|group| group.iter().all(|value| *value == group[0])) {
        return None;
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let all = groups.concat();
    let (grand, mut between, mut within) = (mean(&all), 0.0, 0.0);
    for group in &groups {
        let own = mean(group);
        between += group.len() as f64 * (own - grand).powi(2);
        within += group.iter().map(|value| (value - own).powi(2)).sum::<f64>();
    }
    let degrees_of_freedom = [groups.len() - 1, all.len() - groups.len()];
    let [first, second] = degrees_of_freedom.map(|count| count as f64);
    let f = Some((between / first) / (within / second)).filter(|f| f.is_finite())?;
    // The upper tail of F is the lower one of 1/F, which keeps a tiny p exact.
    let p = if f > 1e-300 { FisherSnedecor::new(second, first).ok()?.cdf(1.0 / f) } else { 1.0 };
    Some(Anova { f, p, degrees_of_freedom })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn matches_the_closed_form_for_three_groups() {
        let found = one_way(&[&[1.0, 2.0, 3.0], &[], &[2.0, 3.0, 4.0], &[6.0, 7.0, 8.0]]).unwrap();
        // With two degrees of freedom between the groups, p is (1 + 2F/d)^(-d/2).
        assert!((found.f - 21.0).abs() < 1e-12 && (found.p - 8_f64.powi(-3)).abs() < 1e-12, "{found:?}");
        assert_eq!(found.degrees_of_freedom, [2, 6]);
        assert_eq!(one_way(&[&[0.0, 1.0], &[1.0, 0.0]]).map(|found| (found.f, found.p)), Some((0.0, 1.0)));
    }

    #[test]
    fn is_undefined_without_two_groups_or_without_variance() {
        assert_eq!(one_way(&[&[1.0, 2.0], &[]]), None);
        assert_eq!(one_way(&[&[1.0], &[2.0]]), None);
        assert_eq!(one_way(&[&[0.1; 3], &[0.7; 3]]), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn does_not_depend_on_the_unit(groups in prop::collection::vec(prop::collection::vec(0.0..1.0, 2..9), 2..5)) {
            let scaled: Vec<Vec<f64>> = groups.iter().map(|group| group.iter().map(|value| 100.0 * value - 7.0).collect()).collect();
            let [a, b] = [&groups, &scaled].map(|groups| one_way(&groups.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap());
            prop_assert!((a.p - b.p).abs() < 1e-9 && (0.0..=1.0).contains(&a.p));
        }
    }
}
