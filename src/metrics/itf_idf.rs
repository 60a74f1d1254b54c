//! ITF-IDF (Du et al., 2024): how specific reviews are to their papers.
//!
//! Segment i of review j scores ln(n / O) × ln(m / R). n counts the segments of that review and m the reviews. O sums
//! the segment's cosines with those of its own review, and R its best cosine with each review. Only cosines that reach
//! the threshold count. A review's score is the mean of its segments, and the whole score the mean of the reviews.

use secondread_kernels::similarity::soft_counts;
use secondread_kernels::{Cpu, Matrix, pool};

use super::means;

pub const DEFAULT_THRESHOLD: f64 = 0.5;
/// A thread compares this many segments at a time with all others, so memory grows only with their number.
const BLOCK: usize = 256;

/// The scores at one threshold.
#[derive(Clone, Debug, PartialEq)]
pub struct ItfIdf {
    pub threshold: f64,
    pub score: f64,
    /// In the order given.
    pub reviews: Vec<Review>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    /// None without segments.
    pub score: Option<f64>,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    /// Low if its own review repeats it.
    pub itf: f64,
    /// Low if many reviews say the like: a generic sentence.
    pub idf: f64,
}

/// The scores at each threshold, which is held to between 0 and 1. A review is the embeddings of its segments, which
/// have unit length and come from one model. Empty reviews do not count, and fewer than two others give none.
pub fn itf_idf<V: AsRef<[f32]>>(reviews: &[Vec<V>], thresholds: &[f64]) -> Option<Vec<ItfIdf>> {
    let lengths = reviews.iter().map(Vec::len).filter(|&length| length > 0);
    let ends: Vec<usize> = lengths
        .scan(0, |end, length| {
            *end += length;
            Some(*end)
        })
        .collect();
    let &[_, .., total] = &ends[..] else { return None };
    let segments: Vec<&[f32]> = reviews.iter().flatten().map(V::as_ref).collect();
    assert!(segments.iter().all(|segment| segment.len() == segments[0].len()), "the embeddings differ in length");
    let numbers = segments.concat();
    let (cpu, vectors) = (Cpu::best(), Matrix::new(&numbers, segments[0].len()));
    let least: Vec<f32> =
        thresholds.iter().map(|&threshold| if threshold > 0.0 { threshold.min(1.0) as f32 } else { 0.0 }).collect();
    let blocks: Vec<_> = (0..total).step_by(BLOCK).map(|first| first..total.min(first + BLOCK)).collect();
    let counted = pool::map(&blocks, |block| soft_counts(cpu, vectors, &ends, block.clone(), &least));

    let at_threshold = |(index, &threshold): (usize, &f64)| {
        let mut counts = counted.iter().flat_map(|block| block[index].within.iter().zip(&block[index].across));
        let review = |own: &Vec<V>| {
            let segment = |(within, across): (&f64, &f64)| Segment {
                itf: (own.len() as f64 / within).ln(),
                idf: (ends.len() as f64 / across).ln(),
            };
            let segments: Vec<_> = counts.by_ref().take(own.len()).map(segment).collect();
            Review { score: mean(segments.iter().map(|segment| segment.itf * segment.idf)), segments }
        };
        let reviews: Vec<_> = reviews.iter().map(review).collect();
        Some(ItfIdf { threshold, score: mean(reviews.iter().filter_map(|review| review.score))?, reviews })
    };
    thresholds.iter().enumerate().map(at_threshold).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    means(values.map(|value| [value])).map(|[mean]| mean)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn follows_the_formula() {
        let (x, y, near_x) = ([1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.6, 0.0, 0.8]);
        let found = itf_idf(&[vec![x, x, y], vec![], vec![near_x, y]], &[0.5, 0.7]).unwrap();
        for (found, idf) in found.iter().zip([1.25f64.ln(), 2f64.ln()]) {
            let (first, last) = (2.0 * 1.5f64.ln() * idf / 3.0, 2f64.ln() * idf / 2.0);
            assert!((found.score - (first + last) / 2.0).abs() < 1e-7);
            assert_eq!(found.reviews[0].segments[2], Segment { itf: 3f64.ln(), idf: 0.0 });
            assert_eq!(found.reviews[1].score, None);
        }
    }

    #[test]
    fn needs_two_reviews() {
        assert_eq!(itf_idf(&[vec![[1.0]], vec![]], &[0.5]), None);
        assert_eq!(itf_idf::<[f32; 1]>(&[], &[0.5]), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn is_finite_and_rises_with_the_threshold(angles in prop::collection::vec(prop::collection::vec(0..20u8, 1..9), 2..6)) {
            let unit = |angle: &u8| <[f32; 2]>::from((f32::from(*angle) / 3.0).sin_cos());
            let reviews: Vec<Vec<_>> = angles.iter().map(|own| own.iter().map(unit).collect()).collect();
            let scores: Vec<_> = itf_idf(&reviews, &[-1.0, 0.5, 1.0]).unwrap().iter().map(|found| found.score).collect();
            prop_assert!(scores.is_sorted() && scores[0] >= 0.0 && scores[2].is_finite());
        }
    }
}
