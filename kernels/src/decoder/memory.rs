//! The keys and values of one layer, and causal attention to them.
//!
//! Positions lie in spans. A query attends to each span alone and the results are merged in order, so spans can go to
//! different threads, and a result does not depend on which queries were asked together.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use pulp::Simd;

use super::tile::{Multiplier, TILE_ROWS, Tile, pair};
use crate::buffer::{Aligned, Target};
use crate::math::{exp2, largest};
use crate::{Cpu, Matrix, pool};

const SPAN: usize = 512;
/// So many queries pass over a span while it is in the cache.
const BLOCK_QUERIES: usize = 96;

pub struct Memory {
    multiplier: Multiplier,
    /// Numbers in a head.
    size: usize,
    /// The spans of each head of keys and values.
    heads: Vec<Vec<Span>>,
    length: usize,
}

/// Both are panels, as a tile reads them: the keys have an output for each position, and the values an input.
struct Span {
    keys: Aligned,
    values: Aligned,
}

/// Some queries that share a head of keys. They count through the query heads of a position, then through positions.
struct Block {
    head: usize,
    queries: Range<usize>,
}

/// A softmax in the making, for each query of a block.
struct Partial {
    /// The largest score, as a power of two, and the sum of weights relative to it.
    weights: Vec<(f32, f32)>,
    /// The weighted sums of values.
    mixed: Vec<f32>,
}

/// The stride keeps the rows of a tile in different sets of the cache.
#[repr(align(64))]
struct Scores([f32; TILE_ROWS * Scores::STRIDE]);

impl Scores {
    const STRIDE: usize = SPAN + 16;
}

impl Memory {
    pub fn new(cpu: Cpu, heads: usize, size: usize) -> Self {
        assert!(size.is_multiple_of(2));
        Self { multiplier: Multiplier::new(cpu), size, heads: (0..heads).map(|_| Vec::new()).collect(), length: 0 }
    }

    /// A head's values, padded to whole panels.
    fn padded(&self) -> usize {
        self.size.next_multiple_of(self.multiplier.cpu.panel())
    }

    /// Stores a row of keys and of values for each position from `start` on, and forgets all later ones.
    pub fn write(&mut self, start: usize, keys: Matrix, values: Matrix) {
        let (size, padded, width) = (self.size, self.padded(), self.multiplier.cpu.panel());
        assert!(start <= self.length && keys.rows == values.rows);
        self.length = start + keys.rows;
        for (head, spans) in self.heads.iter_mut().enumerate() {
            let new = || Span { keys: Aligned::new(SPAN * size / 2), values: Aligned::new(SPAN * padded / 2) };
            spans.resize_with(self.length.div_ceil(SPAN), new);
            vectorised!(self.multiplier.cpu, |_simd| {
                for (row, position) in (start..self.length).enumerate() {
                    let (span, place) = (&mut spans[position / SPAN], position % SPAN);
                    let [key, value] = [keys, values].map(|all| &all.row(row)[head * size..][..size]);
                    let panel = &mut span.keys[place / width * width * size / 2 + place % width..];
                    for (&[low, high], word) in key.as_chunks().0.iter().zip(panel.iter_mut().step_by(width)) {
                        *word = pair(low, high);
                    }
                    for (value, panel) in value.chunks(width).zip(span.values.chunks_exact_mut(width * SPAN / 2)) {
                        for (&value, word) in value.iter().zip(&mut panel[place / 2 * width..]) {
                            let earlier = f32::from_bits(word.to_bits() << 16);
                            *word = if place % 2 == 0 { pair(value, 0.0) } else { pair(earlier, value) };
                        }
                    }
                }
            });
        }
    }

    /// The rows of `queries` are the last positions. Consecutive heads of theirs share a head of keys.
    pub fn attend(&self, queries: Matrix) -> Vec<f32> {
        assert!(queries.rows <= self.length && queries.columns.is_multiple_of(self.heads.len() * self.size));
        let (size, group) = (self.size, queries.columns / self.size / self.heads.len());
        let (count, first_position) = (queries.rows * group, self.length - queries.rows);
        let mut blocks = Vec::new();
        for first in (0..count).step_by(BLOCK_QUERIES) {
            let queries = first..count.min(first + BLOCK_QUERIES);
            blocks.extend((0..self.heads.len()).map(|head| Block { head, queries: queries.clone() }));
        }
        let place = |block: &Block, query: usize| (query / group, (block.head * group + query % group) * size);
        let totals = pool::map(&blocks, |block| {
            let words = self.multiplier.words(size);
            let mut staged = vec![0.0; block.queries.len() * words];
            for (query, staged) in block.queries.clone().zip(staged.chunks_exact_mut(words)) {
                let (row, column) = place(block, query);
                self.multiplier.stage(&queries.row(row)[column..][..size], staged);
            }
            let seen: Vec<_> = block.queries.clone().map(|query| first_position + query / group + 1).collect();
            let starts: Vec<_> = (0..seen[seen.len() - 1]).step_by(SPAN).collect();
            let partials = pool::map(&starts, |&start| {
                let seen: Vec<_> = seen.iter().map(|seen| seen.saturating_sub(start).min(SPAN)).collect();
                self.attend_to(&self.heads[block.head][start / SPAN], &staged, &seen)
            });
            partials.into_iter().reduce(|total, next| self.merge(total, &next)).expect("a query sees itself")
        });
        let mut out = vec![0.0; queries.rows * queries.columns];
        for (block, total) in blocks.iter().zip(totals) {
            let sums = total.mixed.chunks_exact(self.padded()).zip(total.weights);
            for (query, (mixed, (_, weight))) in block.queries.clone().zip(sums) {
                let ((row, column), share) = (place(block, query), weight.recip());
                for (out, mixed) in out[row * queries.columns + column..][..size].iter_mut().zip(mixed) {
                    *out = mixed * share;
                }
            }
        }
        out
    }

    /// `seen` never falls, and tells for each staged query how many positions of the span it sees.
    fn attend_to(&self, span: &Span, staged: &[f32], seen: &[usize]) -> Partial {
        let (multiplier, padded, stride) = (self.multiplier, self.padded(), Scores::STRIDE);
        let (width, words) = (multiplier.cpu.panel(), multiplier.words(self.size));
        let scale = LOG2_E / (self.size as f32).sqrt();
        let mut partial = Partial { weights: Vec::with_capacity(seen.len()), mixed: vec![0.0; seen.len() * padded] };
        let [mut scores, mut weights] = [(); 2].map(|()| Scores([0.0; _]));
        let tiles = staged.chunks(TILE_ROWS * words).zip(partial.mixed.chunks_mut(TILE_ROWS * padded));
        for (seen, (staged, mixed)) in seen.chunks(TILE_ROWS).zip(tiles) {
            let reach = seen[seen.len() - 1].next_multiple_of(width);
            let multiply = |input: &[f32], stride, panel: &[f32], pairs, out| {
                let tile = Tile { input: input.as_ptr(), stride, panel: panel.as_ptr(), pairs, out, continues: false };
                // SAFETY: each input and target below has a row for each of `seen`, and room for whole panels.
                unsafe { multiplier.run(tile, seen.len()) }
            };
            let out = Target::new(&mut scores.0, stride);
            for (first, keys) in (0..reach).step_by(width).zip(span.keys.chunks_exact(width * self.size / 2)) {
                multiply(staged, words, keys, self.size / 2, out.at(0, first));
            }
            let rows = scores.0.chunks_exact_mut(stride).zip(weights.0.chunks_exact_mut(stride));
            vectorised!(multiplier.cpu, |simd| {
                for (&seen, (scores, weights)) in seen.iter().zip(rows) {
                    partial.weights.push(weigh(simd, &mut scores[..reach], seen, scale));
                    multiplier.stage(&scores[..reach], weights);
                }
            });
            let out = Target::new(mixed, padded);
            for (first, values) in (0..padded).step_by(width).zip(span.values.chunks_exact(width * SPAN / 2)) {
                multiply(&weights.0, stride, values, reach / 2, out.at(0, first));
            }
        }
        partial
    }

    fn merge(&self, mut total: Partial, next: &Partial) -> Partial {
        let rows = total.mixed.chunks_exact_mut(self.padded()).zip(next.mixed.chunks_exact(self.padded()));
        vectorised!(self.multiplier.cpu, |_simd| {
            for ((own, other), (mixed, added)) in total.weights.iter_mut().zip(&next.weights).zip(rows) {
                let smaller = (-(own.0 - other.0).abs()).exp2();
                let (kept, taken) = if own.0 < other.0 { (smaller, 1.0) } else { (1.0, smaller) };
                *own = (own.0.max(other.0), own.1 * kept + other.1 * taken);
                for (mixed, added) in mixed.iter_mut().zip(added) {
                    *mixed = *mixed * kept + added * taken;
                }
            }
        });
        total
    }
}

/// Turns the first `seen` scores into weights and the others into zeros. Gives an entry of `Partial::weights`.
#[inline(always)]
fn weigh<S: Simd>(simd: S, scores: &mut [f32], seen: usize, scale: f32) -> (f32, f32) {
    let whole = seen.next_multiple_of(S::F32_LANES);
    scores[seen..whole].fill(f32::NEG_INFINITY);
    let top = largest(simd, &scores[..whole]) * scale;
    // The floor is far above the subnormal numbers, on which processors are slow.
    let [factor, offset, floor, mut sum] = [scale, -top, -80.0, 0.0].map(|number| simd.splat_f32s(number));
    for vector in S::as_mut_simd_f32s(&mut scores[..whole]).0 {
        *vector = exp2(simd, simd.max_f32s(floor, simd.mul_add_e_f32s(*vector, factor, offset)));
        sum = simd.add_f32s(sum, *vector);
    }
    scores[seen..].fill(0.0);
    (top, simd.reduce_sum_f32s(sum))
}
