//! The matrix product in 16-bit fixed point, which AVX-512 VNNI computes twice as fast as one in f32.
//!
//! Rows of the input and of the weights are cut into runs, and each run is scaled to the same length and rounded. No
//! product of two runs then overflows 32 bits, and the error is about 1e-4 of a typical result, a twentieth of bf16's.

use std::arch::x86_64::*;
use std::ops::Range;

use crate::buffer::{Aligned, Target};
use crate::cpu::prefetch;
use crate::packed::transpose;
use crate::product::{BLOCK_ROWS, SMALLEST_SHARE, TILE_ROWS};
use crate::{Cpu, Finish, Matrix, Values, pool};

const LANES: usize = 16;
const PANEL: usize = 4 * LANES;
/// A panel's weights for so many inputs stay in the first cache while the rows pass.
const LONGEST_RUN: usize = 256;
/// Just under the root of 2^31, by more than rounding can add to a run's length.
const LENGTH: f32 = 46_300.0;

/// Panels of outputs, each with its weights pair of inputs by pair of inputs.
pub struct Fixed {
    simd: pulp::x86::V4,
    words: Aligned,
    /// What a unit of the weights is worth, by panel, run and output.
    units: Aligned,
    inputs: usize,
    outputs: usize,
    run: usize,
}

impl Fixed {
    /// As `Packed::new`. None without the instructions, or if the weights do not fill whole vectors and panels.
    pub fn new(cpu: Cpu, weights: Values, inputs: usize) -> Option<Self> {
        let (Cpu::Avx512(simd), outputs) = (cpu, weights.count() / inputs) else { return None };
        if !is_x86_feature_detected!("avx512vnni") || !inputs.is_multiple_of(LANES) || !outputs.is_multiple_of(PANEL) {
            return None;
        }
        let runs = inputs.div_ceil(LONGEST_RUN);
        let run = inputs.div_ceil(runs).next_multiple_of(LANES);
        let (mut words, mut units) = (Aligned::new(outputs * inputs / 2), Aligned::new(outputs * runs));
        let (mut row, mut rounded) = (vec![0.0; inputs], vec![0.0; PANEL * inputs / 2]);
        let panels = words.chunks_exact_mut(rounded.len()).zip(units.chunks_exact_mut(PANEL * runs));
        for (panel, (words, units)) in panels.enumerate() {
            for (output, rounded) in rounded.chunks_exact_mut(inputs / 2).enumerate() {
                weights.read((panel * PANEL + output) * inputs, &mut row);
                for (index, (numbers, rounded)) in row.chunks(run).zip(rounded.chunks_mut(run / 2)).enumerate() {
                    // SAFETY: the processor has the instructions, and `rounded` is half as long as `numbers`.
                    units[index * PANEL + output] = unsafe { round(numbers, rounded.as_mut_ptr()) };
                }
            }
            transpose(Matrix::new(&rounded, inputs / 2), words, PANEL);
        }
        Some(Self { simd, words, units, inputs, outputs, run })
    }

    /// As `Packed::apply`.
    pub fn apply(&self, input: Matrix, finish: Finish) -> Vec<f32> {
        assert_eq!(input.columns, self.inputs);
        assert!(finish.bias.is_none_or(|bias| bias.len() >= self.outputs));
        assert!(finish.residual.is_none_or(|added| added.rows == input.rows && added.columns >= self.outputs));
        let step = input.rows.div_ceil(input.rows.div_ceil(BLOCK_ROWS).max(1)).next_multiple_of(TILE_ROWS);
        let write = |out: Target| {
            for first in (0..input.rows).step_by(step.max(1)) {
                let rows = first..input.rows.min(first + step);
                let finish = Finish { residual: finish.residual.map(|added| added.part_rows(rows.clone())), ..finish };
                let block = self.stage(input.part_rows(rows));
                let least = SMALLEST_SHARE.div_ceil(block.rows * self.inputs * PANEL);
                // SAFETY: the shapes were checked above, and each share has columns of its own.
                let share = |panels| unsafe { self.multiply(&block, panels, finish, out.at(first, 0)) };
                pool::split(self.outputs / PANEL, least, &share);
            }
        };
        // SAFETY: the blocks cover all rows and the panels all outputs.
        unsafe { Target::collect(input.rows, self.outputs, write) }
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.inputs).step_by(self.run).map(|start| start..self.inputs.min(start + self.run))
    }

    fn stage(&self, input: Matrix) -> Block {
        let (rows, count) = (input.rows, self.runs().count());
        let mut units = vec![0.0; count * rows];
        let write = |out: Target| {
            for row in 0..rows {
                for (index, run) in self.runs().enumerate() {
                    let place = out.start.wrapping_add((run.start * rows + row * run.len()) / 2);
                    // SAFETY: `new` saw to the instructions, and each run of each row has a place of its own.
                    units[index * rows + row] = unsafe { round(&input.row(row)[run], place) };
                }
            }
        };
        // SAFETY: the runs cover each row.
        let words = unsafe { Target::collect(rows, self.inputs / 2, write) };
        Block { rows, words, units }
    }

    /// # Safety
    /// `out` and `finish` must have room for the rows of `block` by the outputs of `panels`.
    #[target_feature(enable = "avx512f,avx512vnni")]
    unsafe fn multiply(&self, block: &Block, panels: Range<usize>, finish: Finish, out: Target) {
        let (simd, count, tiles) = (self.simd, self.runs().count(), block.rows.div_ceil(TILE_ROWS));
        for panel in panels {
            let column = panel * PANEL;
            for (index, run) in self.runs().enumerate() {
                let pairs = run.len() / 2;
                let weights = self.words[(column * self.inputs + run.start * PANEL) / 2..].as_ptr();
                // Each tile fetches its share of the weights that come next, so that none waits for memory.
                let ahead_step = (2 * PANEL).div_ceil(tiles).min(LANES);
                for (number, row) in (0..block.rows).step_by(TILE_ROWS).enumerate() {
                    let (rows, out) = (TILE_ROWS.min(block.rows - row), out.at(row, column));
                    let residual = finish
                        .residual
                        .map(|added| (added.numbers[row * added.stride + column..].as_ptr(), added.stride));
                    let bias = finish.bias.map(|bias| (bias[column..].as_ptr(), 0));
                    let so_far = Some((out.start.cast_const(), out.stride));
                    let tile = Tile {
                        input: block.words[run.start / 2 * block.rows + row * pairs..].as_ptr(),
                        input_units: &block.units[index * block.rows + row..],
                        weights,
                        weight_units: self.units[(panel * count + index) * PANEL..].as_ptr(),
                        pairs,
                        added: if index == 0 { [bias, residual] } else { [so_far, None] },
                        out,
                        ahead: weights.wrapping_add(pairs * PANEL + number * ahead_step * pairs / 2),
                        ahead_step,
                    };
                    // SAFETY: the tile lies within the block, the weights and `out`, and it sets what is then read.
                    unsafe {
                        [
                            Tile::sum::<1>,
                            Tile::sum::<2>,
                            Tile::sum::<3>,
                            Tile::sum::<4>,
                            Tile::sum::<5>,
                            Tile::sum::<6>,
                        ][rows - 1](&tile);
                        if let Some(activation) = finish.activation.filter(|_| run.end == self.inputs) {
                            vectorised!(@with simd, for row in 0..rows {
                                activation.apply(simd, std::slice::from_raw_parts_mut(out.at(row, 0).start, PANEL));
                            });
                        }
                    }
                }
            }
        }
    }
}

/// Rounded rows of an input. Both lists go run by run, and within a run row by row.
struct Block {
    rows: usize,
    words: Vec<f32>,
    units: Vec<f32>,
}

/// Writes whole vectors of `numbers` as pairs of 16-bit numbers, and gives the worth of a unit: NaN if any number is.
///
/// # Safety
/// `words` must have room for half as many.
#[target_feature(enable = "avx512f")]
unsafe fn round(numbers: &[f32], words: *mut f32) -> f32 {
    let vectors = numbers.as_chunks::<LANES>().0;
    let (mut squares, mut largest) = (_mm512_setzero_ps(), _mm512_setzero_ps());
    for &vector in vectors {
        let vector: __m512 = pulp::cast(vector);
        squares = _mm512_fmadd_ps(vector, vector, squares);
        largest = _mm512_max_ps(largest, _mm512_abs_ps(vector));
    }
    // The floor keeps out numbers whose squares vanish.
    let least = (_mm512_reduce_max_ps(largest) / 32_766.0).max(1e-18);
    let by_length = _mm512_reduce_add_ps(squares).sqrt() / LENGTH;
    let unit = if by_length < least { least } else { by_length };
    let scale = _mm512_set1_ps(unit.recip());
    for (index, &vector) in vectors.iter().enumerate() {
        let whole = _mm512_cvtepi32_epi16(_mm512_cvtps_epi32(_mm512_mul_ps(pulp::cast(vector), scale)));
        // SAFETY: as the caller promises.
        unsafe { words.cast::<__m256i>().add(index).write_unaligned(whole) };
    }
    unit
}

/// `out = input × weights + added`, for a few rows, one run and one panel.
struct Tile<'a> {
    input: *const f32,
    input_units: &'a [f32],
    weights: *const f32,
    weight_units: *const f32,
    pairs: usize,
    /// Each with its start and stride.
    added: [Option<(*const f32, usize)>; 2],
    out: Target,
    ahead: *const f32,
    ahead_step: usize,
}

impl Tile<'_> {
    #[target_feature(enable = "avx512f,avx512vnni")]
    unsafe fn sum<const ROWS: usize>(&self) {
        let mut sums = [[_mm512_setzero_si512(); 4]; ROWS];
        // SAFETY: the pointers have room for `ROWS` rows, the pairs and a panel.
        unsafe {
            for two in 0..self.pairs / 2 {
                prefetch(self.ahead.wrapping_add(two * self.ahead_step));
                for pair in [2 * two, 2 * two + 1] {
                    let weights = self.weights.add(pair * PANEL).cast::<[__m512i; 4]>().read();
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let value = _mm512_set1_epi32(*self.input.add(row * self.pairs + pair).cast::<i32>());
                        for (sum, weights) in sums.iter_mut().zip(weights) {
                            add_products(sum, value, weights);
                        }
                    }
                }
            }
            let weight_units = self.weight_units.cast::<[__m512; 4]>().read();
            for (row, (sums, &unit)) in sums.into_iter().zip(&self.input_units[..ROWS]).enumerate() {
                let mut results = [_mm512_setzero_ps(); 4];
                for ((result, sum), units) in results.iter_mut().zip(sums).zip(weight_units) {
                    *result = _mm512_mul_ps(_mm512_cvtepi32_ps(sum), _mm512_mul_ps(units, _mm512_set1_ps(unit)));
                }
                for (start, stride) in self.added.into_iter().flatten() {
                    let added = start.add(row * stride).cast::<[__m512; 4]>().read_unaligned();
                    for (result, added) in results.iter_mut().zip(added) {
                        *result = _mm512_add_ps(*result, added);
                    }
                }
                self.out.at(row, 0).start.cast::<[__m512; 4]>().write_unaligned(results);
            }
        }
    }
}

/// The compiler would split the intrinsic into a multiplication and an addition, which takes twice as long.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn add_products(sum: &mut __m512i, a: __m512i, b: __m512i) {
    // SAFETY: it touches only its registers.
    unsafe {
        std::arch::asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) *sum, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
}
