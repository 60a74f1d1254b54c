//! Agreement between annotators on nominal labels. A statistic that is undefined is `None`.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Agreement<A, L> {
    /// Items rated by two or more annotators. No other item enters a statistic.
    pub items: u64,
    /// The share of agreeing pairs among all pairs of ratings of one item.
    pub raw: Option<f64>,
    pub krippendorff_alpha: Option<f64>,
    /// Every two annotators who share an item, sorted.
    pub pairs: Vec<Pair<A>>,
    /// Every label given, sorted.
    pub labels: Vec<LabelAgreement<L>>,
    /// How many pairs of ratings of one item have these two labels, the lesser first. Sorted, without zeros.
    pub confusion: Vec<(L, L, u64)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Pair<A> {
    pub first: A,
    pub second: A,
    pub items: u64,
    pub raw: f64,
    /// Cohen's kappa; undefined when both only ever gave one and the same label.
    pub kappa: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct LabelAgreement<L> {
    pub label: L,
    /// How often it was given, on items rated only once too.
    pub ratings: u64,
    /// Given that one annotator chose it, the chance that another did as well.
    pub positive: Option<f64>,
}

#[derive(Clone, Copy)]
struct Rating {
    item: usize,
    annotator: usize,
    label: usize,
}

/// Measures agreement over `(item, annotator, label)`. If someone rates an item twice, the last rating counts.
///
/// Time grows with the number of pairs of ratings that share an item, so it is linear for a fixed panel size.
pub fn agreement<I, A, L>(ratings: impl IntoIterator<Item = (I, A, L)>) -> Agreement<A, L>
where
    I: Eq + Hash,
    A: Ord + Hash + Clone,
    L: Ord + Hash + Clone,
{
    let (ratings, annotators, labels) = encode(ratings);
    let mut tallies = vec![Tally::default(); labels.len()];
    let mut confusion = BTreeMap::new();
    let (mut items, mut observed) = (0, 0.0);
    let mut given = Vec::new();
    for item in ratings.chunk_by(|a, b| a.item == b.item) {
        given.clear();
        given.extend(item.iter().map(|rating| rating.label));
        given.sort_unstable();
        given.iter().for_each(|&label| tallies[label].ratings += 1);
        let size = item.len() as u64;
        if size < 2 {
            continue;
        }
        items += 1;
        let counts: Vec<_> = given.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u64)).collect();
        for (at, &(label, count)) in counts.iter().enumerate() {
            tallies[label].pairable += count;
            tallies[label].agreeing += count * (count - 1);
            tallies[label].compared += count * (size - 1);
            observed += (count * (size - count)) as f64 / (size - 1) as f64;
            if count > 1 {
                *confusion.entry((label, label)).or_default() += count * (count - 1) / 2;
            }
            for &(other, others) in &counts[at + 1..] {
                *confusion.entry((label, other)).or_default() += count * others;
            }
        }
    }

    let total = |of: fn(&Tally) -> u64| tallies.iter().map(of).sum::<u64>();
    let pairable = total(|tally| tally.pairable);
    let expected: u64 = tallies.iter().map(|tally| tally.pairable * (pairable - tally.pairable)).sum();
    Agreement {
        items,
        raw: share(total(|tally| tally.agreeing), total(|tally| tally.compared)),
        krippendorff_alpha: (expected > 0).then(|| 1.0 - (pairable - 1) as f64 * observed / expected as f64),
        pairs: pairs(&ratings, &annotators, labels.len()),
        confusion: confusion.into_iter().map(|((a, b), count)| (labels[a].clone(), labels[b].clone(), count)).collect(),
        labels: std::iter::zip(labels, &tallies)
            .filter(|(_, tally)| tally.ratings > 0)
            .map(|(label, tally)| LabelAgreement {
                label,
                ratings: tally.ratings,
                positive: share(tally.agreeing, tally.compared),
            })
            .collect(),
    }
}

/// One label's counts. `agreeing` and `compared` count ordered pairs of ratings whose first has this label.
#[derive(Clone, Default)]
struct Tally {
    ratings: u64,
    pairable: u64,
    agreeing: u64,
    compared: u64,
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Ratings sorted by item and annotator, as indexes into the sorted annotators and labels.
fn encode<I: Eq + Hash, A: Ord + Hash, L: Ord + Hash>(
    ratings: impl IntoIterator<Item = (I, A, L)>,
) -> (Vec<Rating>, Vec<A>, Vec<L>) {
    let (mut items, mut annotators, mut labels) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut ratings: Vec<_> = ratings
        .into_iter()
        .map(|(item, annotator, label)| Rating {
            item: number(&mut items, item),
            annotator: number(&mut annotators, annotator),
            label: number(&mut labels, label),
        })
        .collect();
    let (annotators, annotator_ranks) = rank(annotators);
    let (labels, label_ranks) = rank(labels);
    for rating in &mut ratings {
        rating.annotator = annotator_ranks[rating.annotator];
        rating.label = label_ranks[rating.label];
    }
    // The sort is stable, so after reversing, the rating that survives is the latest.
    ratings.reverse();
    ratings.sort_by_key(|rating| (rating.item, rating.annotator));
    ratings.dedup_by_key(|rating| (rating.item, rating.annotator));
    (ratings, annotators, labels)
}

fn number<T: Eq + Hash>(seen: &mut HashMap<T, usize>, value: T) -> usize {
    let next = seen.len();
    *seen.entry(value).or_insert(next)
}

/// The values in order, and the place of each number's value among them.
fn rank<T: Ord>(seen: HashMap<T, usize>) -> (Vec<T>, Vec<usize>) {
    let mut values: Vec<_> = seen.into_iter().collect();
    values.sort_unstable();
    let mut ranks = vec![0; values.len()];
    for (rank, &(_, number)) in values.iter().enumerate() {
        ranks[number] = rank;
    }
    (values.into_iter().map(|(value, _)| value).collect(), ranks)
}

/// Takes one annotator at a time, so that no table of annotators by annotators by labels is ever held.
fn pairs<A: Clone>(ratings: &[Rating], annotators: &[A], labels: usize) -> Vec<Pair<A>> {
    let mut rated = vec![Vec::new(); annotators.len()];
    for (at, rating) in ratings.iter().enumerate() {
        rated[rating.annotator].push(at);
    }
    let mut shared = vec![Vec::new(); annotators.len()];
    let mut scratch = vec![0; labels];
    let (mut pairs, mut partners) = (Vec::new(), Vec::new());
    for (first, own) in rated.iter().enumerate() {
        for &at in own {
            for other in ratings[at + 1..].iter().take_while(|other| other.item == ratings[at].item) {
                if shared[other.annotator].is_empty() {
                    partners.push(other.annotator);
                }
                shared[other.annotator].push((ratings[at].label, other.label));
            }
        }
        partners.sort_unstable();
        for second in partners.drain(..) {
            let both = std::mem::take(&mut shared[second]);
            let items = both.len() as u64;
            let agreeing = both.iter().filter(|(a, b)| a == b).count() as u64;
            // Chance agreement times items squared stays an integer, so "undefined" is decided exactly.
            both.iter().for_each(|&(a, _)| scratch[a] += 1);
            let chance: u64 = both.iter().map(|&(_, b)| scratch[b]).sum();
            both.iter().for_each(|&(a, _)| scratch[a] = 0);
            pairs.push(Pair {
                first: annotators[first].clone(),
                second: annotators[second].clone(),
                items,
                raw: agreeing as f64 / items as f64,
                kappa: share(items * (items - agreeing), items * items - chance).map(|ratio| 1.0 - ratio),
            });
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A row for each annotator and a column for each item; a dot is no rating.
    fn table(rows: &[&str]) -> Agreement<usize, char> {
        let cells = rows.iter().enumerate().flat_map(|(who, row)| row.char_indices().map(move |(at, c)| (at, who, c)));
        agreement(cells.filter(|cell| cell.2 != '.'))
    }

    fn close(value: Option<f64>, expected: f64) -> bool {
        value.is_some_and(|value| (value - expected).abs() < 1e-9)
    }

    #[test]
    fn two_annotators() {
        let result = table(&["yyyyynnnnn", "yyyynyynnn"]);
        assert_eq!(result.items, 10);
        assert!(close(result.raw, 0.7) && close(result.pairs[0].kappa, 0.4));
        assert!(close(result.krippendorff_alpha, 1.0 - 19.0 * 3.0 / 99.0));
        assert_eq!(result.confusion, [('n', 'n', 3), ('n', 'y', 3), ('y', 'y', 4)]);
        assert_eq!(result.labels[1], LabelAgreement { label: 'y', ratings: 11, positive: Some(8.0 / 11.0) });
    }

    #[test]
    fn four_annotators_with_gaps() {
        let result = table(&["123321412...", "1233224125.3", ".3332342251.", "12332441251."]);
        assert_eq!((result.items, result.pairs.len()), (11, 6));
        assert!(close(result.krippendorff_alpha, 113.0 / 152.0));
    }

    #[test]
    fn undefined_is_none() {
        let apart = table(&["a.", ".b"]);
        assert_eq!((apart.items, apart.raw, apart.krippendorff_alpha), (0, None, None));
        assert_eq!(apart.labels[0], LabelAgreement { label: 'a', ratings: 1, positive: None });
        let constant = table(&["aa", "aa"]);
        assert_eq!((constant.raw, constant.krippendorff_alpha, constant.pairs[0].kappa), (Some(1.0), None, None));
        assert_eq!(table(&[]).raw, None);
    }

    #[test]
    fn the_last_rating_counts() {
        let result = agreement([(1, "b", 'x'), (1, "a", 'y'), (1, "b", 'y')]);
        assert_eq!(result.confusion, [('y', 'y', 1)]);
        assert_eq!((result.pairs[0].first, result.pairs[0].second, result.labels.len()), ("a", "b", 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_parts_add_up(cells in prop::collection::btree_map((0..8u8, 0..5u8), 0..3u8, 0..30)) {
            let ratings = || cells.iter().map(|(&(item, who), &label)| (item, who, label));
            let result = agreement(ratings());
            let compared: u64 = result.pairs.iter().map(|pair| pair.items).sum();
            let agreeing: u64 = result.confusion.iter().filter(|cell| cell.0 == cell.1).map(|cell| cell.2).sum();
            prop_assert_eq!(compared, result.confusion.iter().map(|cell| cell.2).sum::<u64>());
            prop_assert_eq!(result.raw, share(agreeing, compared));
            let mut scores = result.pairs.iter().filter_map(|pair| pair.kappa).chain(result.krippendorff_alpha);
            prop_assert!(scores.all(|score| (-1.0..=1.0).contains(&score)));
            prop_assert_eq!(result.pairs, agreement(ratings().rev()).pairs);
        }
    }
}
