//! Sums and maxima over the cosines of all pairs of unit vectors, computed block by block.

use std::ops::Range;

use crate::math::largest;
use crate::{Cpu, Finish, Matrix, Packed};

const BLOCK_ROWS: usize = 240;

/// Hands over each row's cosines with all of `columns`, in order.
fn each_row(cpu: Cpu, rows: Matrix, columns: Matrix, mut take: impl FnMut(usize, &mut [f32])) {
    let mut packed = Packed::empty(cpu);
    packed.set_rows(columns);
    let mut cosines = vec![0.0; BLOCK_ROWS.min(rows.rows) * columns.rows];
    for first in (0..rows.rows).step_by(BLOCK_ROWS) {
        let block = rows.part_rows(first..rows.rows.min(first + BLOCK_ROWS));
        let cosines = &mut cosines[..block.rows * columns.rows];
        packed.apply_into(block, Finish::default(), cosines);
        (first..).zip(cosines.chunks_exact_mut(columns.rows)).for_each(|(row, cosines)| take(row, cosines));
    }
}

#[inline(always)]
fn raise(best: &mut [f32], cosines: &[f32]) {
    for (best, &cosine) in best.iter_mut().zip(cosines) {
        *best = if cosine > *best { cosine } else { *best };
    }
}

/// For each row of `a` its highest cosine with a row of `b`, and the same for `b`.
pub fn best_matches(cpu: Cpu, a: Matrix, b: Matrix) -> [Vec<f32>; 2] {
    const BLOCK_COLUMNS: usize = 512;
    let [mut of_a, mut of_b] = [a, b].map(|side| vec![f32::NEG_INFINITY; side.rows]);
    for (first, of_b) in (0..).step_by(BLOCK_COLUMNS).zip(of_b.chunks_mut(BLOCK_COLUMNS)) {
        each_row(cpu, a, b.part_rows(first..first + of_b.len()), |row, cosines| {
            vectorised!(cpu, |simd| {
                of_a[row] = of_a[row].max(largest(simd, cosines));
                raise(of_b, cosines);
            });
        });
    }
    [of_a, of_b]
}

/// Sums of the cosines that reach a threshold, for each vector asked about.
#[derive(Clone)]
pub struct SoftCounts {
    /// Over the vectors of its own group.
    pub within: Vec<f64>,
    /// Over all groups, with the best match in each.
    pub across: Vec<f64>,
}

/// The counts of the rows `asked` of `vectors`, for each threshold. `ends` has the row before which each group ends,
/// and no group is empty.
pub fn soft_counts(
    cpu: Cpu,
    vectors: Matrix,
    ends: &[usize],
    asked: Range<usize>,
    thresholds: &[f32],
) -> Vec<SoftCounts> {
    let zeros = vec![0.0; asked.len()];
    let mut counts = vec![SoftCounts { within: zeros.clone(), across: zeros }; thresholds.len()];
    let mut best = vec![f32::NEG_INFINITY; asked.len()];
    let (mut group, mut start) = (0, 0);
    each_row(cpu, vectors, vectors.part_rows(asked.clone()), |row, cosines| {
        let end = ends[group];
        let [first, last] = [start, end].map(|row| row.clamp(asked.start, asked.end) - asked.start);
        if asked.contains(&row) {
            cosines[row - asked.start] = 1.0;
        }
        vectorised!(cpu, |_simd| {
            raise(&mut best, cosines);
            for (counts, &threshold) in counts.iter_mut().zip(thresholds) {
                add_reaching(&mut counts.within[first..last], &cosines[first..last], threshold);
                if row + 1 == end {
                    add_reaching(&mut counts.across, &best, threshold);
                }
            }
        });
        if row + 1 == end {
            best.fill(f32::NEG_INFINITY);
            (group, start) = (group + 1, end);
        }
    });
    counts
}

#[inline(always)]
fn add_reaching(sums: &mut [f64], cosines: &[f32], threshold: f32) {
    for (sum, &cosine) in sums.iter_mut().zip(cosines) {
        // Equal vectors match with exactly 1, whatever the rounding.
        let cosine = if cosine > 1.0 - 2e-6 { 1.0 } else { cosine };
        *sum += f64::from(if cosine >= threshold { cosine } else { 0.0 });
    }
}
