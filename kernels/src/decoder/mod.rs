//! Kernels that only decoders need. Call them on the pool.
//!
//! Chat models are trained in bf16, so weights, keys and values are kept in it. Sums are f32.

mod linear;
mod memory;
#[cfg(test)]
mod tests;
mod tile;

pub use linear::Pairs;
pub use memory::Memory;

use crate::math::dot;
use crate::{Cpu, Matrix};

impl Cpu {
    /// Root-mean-square normalisation of each run of numbers that is as long as `weight`.
    pub fn rms_norm(self, rows: Matrix, weight: &[f32], epsilon: f32) -> Vec<f32> {
        assert!(rows.columns.is_multiple_of(weight.len()));
        let mut normed = Vec::with_capacity(rows.rows * rows.columns);
        vectorised!(self, |simd| {
            for run in (0..rows.rows).flat_map(|row| rows.row(row).chunks_exact(weight.len())) {
                let scale = (dot(simd, run, run) / run.len() as f32 + epsilon).sqrt().recip();
                normed.extend(run.iter().zip(weight).map(|(value, weight)| value * scale * weight));
            }
        });
        normed
    }

    /// Rotary position embedding. `cos` and `sin` have an angle for each row and each pair of a head. A pair is two
    /// neighbours if `interleaved`, and otherwise lies half a head apart.
    pub fn rotate(self, rows: Matrix, cos: Matrix, sin: Matrix, interleaved: bool) -> Vec<f32> {
        let half = cos.columns;
        assert!(rows.columns.is_multiple_of(2 * half) && sin.columns == half);
        let mut rotated = rows.to_vec();
        vectorised!(self, |_simd| {
            for (index, row) in rotated.chunks_exact_mut(rows.columns).enumerate() {
                for head in row.chunks_exact_mut(2 * half) {
                    let angles = cos.row(index).iter().zip(sin.row(index));
                    if interleaved {
                        for ([x, y], angle) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                            turn(x, y, angle);
                        }
                    } else {
                        let (first, second) = head.split_at_mut(half);
                        for ((x, y), angle) in first.iter_mut().zip(second).zip(angles) {
                            turn(x, y, angle);
                        }
                    }
                }
            }
        });
        rotated
    }
}

#[inline(always)]
fn turn(x: &mut f32, y: &mut f32, (cos, sin): (&f32, &f32)) {
    (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
}
