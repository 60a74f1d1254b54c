//! Which reviews are scored together. ITF-IDF grows with the number of papers, so origins get equally many.

use std::cmp::Reverse;
use std::collections::HashSet;

use uuid::Uuid;

use crate::analysis::Decision;
use crate::analysis::sample::{self, Review};
use crate::analysis::topic::FULL;
use crate::text::keys;

const DRAWS: u8 = 5;

pub struct Group {
    pub decision: Decision,
    pub part: &'static str,
    pub origin: String,
    /// Whether it has as many papers as the origins that it is compared with.
    pub comparable: bool,
    /// Each has one review of each of its papers. There is one draw where there is no choice.
    pub draws: Vec<Vec<Uuid>>,
}

/// A group for each origin, of the reviews that have this part.
pub fn of(reviews: &[Review], decision: Decision, part: &'static str, most: usize) -> Vec<Group> {
    let fits = |review: &&Review| {
        decision.covers(&review.outcome) && review.sections.iter().any(|section| part == FULL || section == part)
    };
    let papers: Vec<Vec<&Review>> = sample::by_paper(reviews).map(|own| own.iter().filter(fits).collect()).collect();
    let mut papers: Vec<&Vec<&Review>> = papers.iter().collect();
    // Those that many origins reviewed come first, so that origins are compared on the same papers where they can be.
    papers.sort_by_cached_key(|own| Reverse(own.iter().map(|review| &review.origin).collect::<HashSet<_>>().len()));
    let origins = sample::origins(reviews);
    let of_origin = |origin: &String| -> Vec<Vec<&Review>> {
        let own = |paper: &&Vec<_>| paper.iter().copied().filter(|review: &&Review| review.origin == *origin).collect();
        papers.iter().map(own).filter(|own: &Vec<_>| !own.is_empty()).collect()
    };
    let candidates: Vec<_> = origins.iter().map(of_origin).collect();
    let enough = if decision == Decision::All { 10 } else { 5 };
    let size = common_size(candidates.iter().map(|papers| papers.len().min(most)).collect(), enough);
    let group = |(origin, papers): (String, Vec<Vec<&Review>>)| {
        let draw = |number: u8| papers.iter().take(size).map(|own| pick(own, number)).collect::<Vec<_>>();
        let choices = papers.iter().take(size).any(|own| own.len() > 1);
        let draws = (0..if choices { DRAWS } else { 1 }).map(draw).collect();
        Group { decision, part, origin, comparable: papers.len() >= size, draws }
    };
    origins.into_iter().zip(candidates).map(group).collect()
}

/// The smallest of the origins' numbers of papers, but for those with very few, which are scored apart.
fn common_size(mut counts: Vec<usize>, enough: usize) -> usize {
    counts.sort_by_key(|count| Reverse(*count));
    let [largest, second] = [0, 1].map(|at| counts.get(at).copied().unwrap_or(0));
    let very_few = |count: usize| count < 2 || count < enough && 2 * count < largest || 10 * count < second;
    counts.into_iter().filter(|count| !very_few(*count)).min().unwrap_or(2)
}

fn pick(reviews: &[&Review], draw: u8) -> Uuid {
    let random = keys::hash([&reviews[0].rank[..], &[draw]].concat());
    reviews[usize::from(u16::from_le_bytes([random[0], random[1]])) % reviews.len()].id
}

#[cfg(test)]
mod tests {
    use super::common_size;

    #[test]
    fn an_origin_with_very_few_papers_does_not_drag_the_others_down() {
        let cases: [(&[usize], usize); 7] = [
            (&[36, 20, 20, 20], 20),
            (&[500, 20], 20),
            (&[36, 20, 3, 1, 0], 20),
            (&[36, 4], 36),
            (&[500, 500, 12], 500),
            (&[6, 4], 4),
            (&[1], 2),
        ];
        for (counts, size) in cases {
            assert_eq!(common_size(counts.to_vec(), 10), size, "{counts:?}");
        }
    }
}
