//! Attention over sequences that lie end to end, without padding.

use std::ops::Range;

use crate::buffer::{Aligned, Target};
use crate::math::{divide, exponentiate};
use crate::{Cpu, Finish, Matrix, Packed, pool};

/// The scores of this many queries stay in the cache from their product to their use.
const BLOCK_QUERIES: usize = 48;

/// Which rows of queries attend to which rows of keys and values.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub queries: Range<usize>,
    pub keys: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Attention<'a> {
    pub cpu: Cpu,
    pub heads: usize,
    /// Multiplies the scores before the softmax.
    pub scale: f32,
    /// The queries are the last positions of their sequence, and see no later key.
    pub causal: bool,
    /// The queries are then the first positions of their sequence.
    pub relative: Option<&'a Relative>,
}

/// DeBERTa's terms of the score: each query with a key of the distance, and each key with a query of the distance.
pub struct Relative {
    /// For each head, the keys and the queries of all buckets.
    heads: Vec<[Packed; 2]>,
    buckets: Vec<u32>,
}

impl Relative {
    /// `keys` and `queries` have a row for each bucket. `buckets` names the row for each distance from a key on to a
    /// query. It never falls, and distance 0 is in its middle.
    pub fn new(cpu: Cpu, heads: usize, keys: Matrix, queries: Matrix, buckets: Vec<u32>) -> Self {
        assert!(
            buckets.is_sorted() && buckets.last().is_some_and(|&last| (last as usize) < keys.rows.min(queries.rows))
        );
        let size = keys.columns / heads;
        let of_head = |head: usize| {
            [keys, queries].map(|all| {
                let mut packed = Packed::empty(cpu);
                packed.set_rows(all.part(0..all.rows, head * size..(head + 1) * size));
                packed
            })
        };
        Self { heads: (0..heads).map(of_head).collect(), buckets }
    }

    /// The buckets between some queries and some keys, from the last key and first query on.
    fn between(&self, queries: &Range<usize>, keys: &Range<usize>) -> &[u32] {
        let middle = self.buckets.len() / 2;
        &self.buckets[middle + queries.start + 1 - keys.end..middle + queries.end - keys.start]
    }
}

impl Attention<'_> {
    /// A row for each query. The queries of `sequences` follow one another and cover all rows.
    pub fn apply(&self, queries: Matrix, keys: Matrix, values: Matrix, sequences: &[Sequence]) -> Vec<f32> {
        let width = queries.columns;
        assert!(keys.columns == width && values.columns == width && width.is_multiple_of(self.heads));
        let covered = sequences.iter().try_fold(0, |end, own| (own.queries.start == end).then_some(own.queries.end));
        assert_eq!(covered, Some(queries.rows));
        let size = width / self.heads;
        let write = |out: Target| {
            pool::split(self.heads, 1, &|heads| {
                let mut scratch = Scratch::new(self.cpu);
                for (own, head) in sequences.iter().flat_map(|own| heads.clone().map(move |head| (own, head))) {
                    let columns = head * size..(head + 1) * size;
                    let queries = queries.part(own.queries.clone(), columns.clone());
                    let [keys, values] = [keys, values].map(|all| all.part(own.keys.clone(), columns.clone()));
                    // SAFETY: these rows and columns belong to this head and sequence alone.
                    unsafe {
                        self.head(head, [queries, keys, values], &mut scratch, out.at(own.queries.start, columns.start))
                    };
                }
            });
        };
        // SAFETY: the sequences cover all rows and the heads all columns.
        unsafe { Target::collect(queries.rows, width, write) }
    }

    /// # Safety
    /// `out` must have room for a matrix like `queries`.
    unsafe fn head(&self, head: usize, [queries, keys, values]: [Matrix; 3], scratch: &mut Scratch, out: Target) {
        let (count, lanes) = (keys.rows, self.cpu.lanes());
        scratch.keys.set_rows(keys);
        scratch.values.set_columns(values);
        if let Some(relative) = self.relative {
            let buckets = relative.between(&(0..queries.rows), &(0..count));
            scratch.by_key.compute(&relative.heads[head][1], keys, buckets);
        }
        for first in (0..queries.rows).step_by(BLOCK_QUERIES) {
            let rows = first..queries.rows.min(first + BLOCK_QUERIES);
            let block = queries.part_rows(rows.clone());
            let stride = scratch.scores.compute_outputs(&scratch.keys, block, 0..count.next_multiple_of(lanes));
            let scores = &mut scratch.scores.numbers[..rows.len() * stride];
            if let Some(relative) = self.relative {
                scratch.by_query.compute(&relative.heads[head][0], block, relative.between(&rows, &(0..count)));
                for (row, scores) in scores.chunks_exact_mut(stride).enumerate() {
                    let buckets = relative.between(&(first + row..first + row + 1), &(0..count));
                    let (by_query, mut by_key) = (scratch.by_query.row(row), scratch.by_key.row(0));
                    for (score, &bucket) in scores.iter_mut().zip(buckets.iter().rev()) {
                        // SAFETY: both were computed for these buckets, which are sorted, and `by_key` for each key.
                        *score +=
                            unsafe { *by_query.wrapping_add(bucket as usize) + *by_key.wrapping_add(bucket as usize) };
                        by_key = by_key.wrapping_add(scratch.by_key.stride);
                    }
                }
            }
            let mut sums = [0.0; BLOCK_QUERIES];
            vectorised!(self.cpu, |simd| {
                let padded = count.next_multiple_of(lanes);
                for (query, row) in rows.clone().zip(scores.chunks_exact_mut(stride)) {
                    let seen = if self.causal { count + query + 1 - queries.rows } else { count };
                    row[seen..padded].fill(f32::NEG_INFINITY);
                }
                for (row, sum) in scores.chunks_exact_mut(stride).zip(&mut sums) {
                    *sum = exponentiate(simd, &mut row[..padded], self.scale);
                }
            });
            let weights = Matrix::new(scores, stride).part(0..rows.len(), 0..count);
            // SAFETY: these are rows of `queries`, and the values are as wide.
            unsafe { scratch.values.multiply(weights, 0..values.columns, Finish::default(), out.at(first, 0)) };
            // The softmax divides here, where rows are shorter.
            vectorised!(self.cpu, |simd| {
                for (row, sum) in rows.zip(sums) {
                    // SAFETY: the product has just written this row.
                    divide(simd, unsafe { std::slice::from_raw_parts_mut(out.at(row, 0).start, values.columns) }, sum);
                }
            });
        }
    }
}

struct Scratch {
    keys: Packed,
    values: Packed,
    scores: Products,
    by_query: Products,
    by_key: Products,
}

impl Scratch {
    fn new(cpu: Cpu) -> Self {
        let [scores, by_query, by_key] = Default::default();
        Self { keys: Packed::empty(cpu), values: Packed::empty(cpu), scores, by_query, by_key }
    }
}

/// Some rows times some outputs of a packed matrix.
#[derive(Default)]
struct Products {
    numbers: Aligned,
    first_output: usize,
    stride: usize,
}

impl Products {
    fn compute(&mut self, packed: &Packed, rows: Matrix, buckets: &[u32]) {
        let (first, last) = (buckets[0] as usize, buckets[buckets.len() - 1] as usize);
        let (panel, lanes) = (packed.cpu.panel(), packed.cpu.lanes());
        self.compute_outputs(packed, rows, first / panel * panel..(last + 1).next_multiple_of(lanes));
    }

    /// Gives the stride, an odd number of cache lines so that a column spreads over the whole cache.
    fn compute_outputs(&mut self, packed: &Packed, rows: Matrix, outputs: Range<usize>) -> usize {
        (self.first_output, self.stride) = (outputs.start, outputs.len().next_multiple_of(16) | 16);
        if self.numbers.len() < rows.rows * self.stride {
            self.numbers = Aligned::new(rows.rows * self.stride);
        }
        // SAFETY: there is room, as just seen to.
        unsafe { packed.multiply(rows, outputs, Finish::default(), Target::new(&mut self.numbers, self.stride)) };
        self.stride
    }

    /// Where output 0 of a row would be.
    fn row(&self, row: usize) -> *const f32 {
        self.numbers.as_ptr().wrapping_add(row * self.stride).wrapping_sub(self.first_output)
    }
}
