//! A few rows times one panel of bf16 numbers, in which a word holds two consecutive inputs of one output.
//!
//! AVX-512 BF16 multiplies such pairs in one instruction, once the rows are rounded to bf16 too. Without it the
//! panel is widened, and the rows stay f32.

use half::bf16;
use pulp::Simd;

use crate::Cpu;
use crate::buffer::Target;
use crate::cpu::{prefetch, shape};

pub const TILE_ROWS: usize = 6;

/// Rounds two numbers into a word.
#[inline(always)]
pub fn pair(low: f32, high: f32) -> f32 {
    let [low, high] = [low, high].map(|number| u32::from(bf16::from_f32(number).to_bits()));
    f32::from_bits(low | high << 16)
}

#[derive(Clone, Copy)]
pub struct Multiplier {
    pub cpu: Cpu,
    is_native: bool,
}

impl Multiplier {
    pub fn new(cpu: Cpu) -> Self {
        let is_native = match cpu {
            // The instruction doubles the speed of AMD's processors. Intel's are not known to gain from it.
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx512(_) => is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a"),
            _ => false,
        };
        Self { cpu, is_native }
    }

    /// The words that `stage` makes of so many numbers.
    pub fn words(self, numbers: usize) -> usize {
        if self.is_native { numbers / 2 } else { numbers }
    }

    /// Puts an even count of numbers in the form of a tile's input.
    #[inline(always)]
    pub fn stage(self, numbers: &[f32], staged: &mut [f32]) {
        let staged = &mut staged[..self.words(numbers.len())];
        #[cfg(target_arch = "x86_64")]
        if self.is_native {
            // SAFETY: the processor has the instructions.
            return unsafe { native::narrow(numbers, staged) };
        }
        staged.copy_from_slice(numbers);
    }

    /// # Safety
    /// The tile's pointers must have room for `rows` rows, its pairs, and the whole width of a panel.
    #[inline(never)]
    pub unsafe fn run(self, tile: Tile, rows: usize) {
        macro_rules! by_rows {
            ($($rows:literal)*) => {
                match rows {
                    $(
                        #[cfg(target_arch = "x86_64")]
                        // SAFETY: as the caller promises, and the processor has the instructions.
                        $rows if self.is_native => unsafe { native::multiply::<$rows>(tile) },
                        // SAFETY: as the caller promises.
                        $rows => vectorised!(self.cpu, |simd| unsafe { widened::<_, $rows>(simd, tile) }),
                    )*
                    _ => unreachable!(),
                }
            };
        }
        by_rows!(1 2 3 4 5 6)
    }
}

#[derive(Clone, Copy)]
pub struct Tile {
    /// Staged rows, `stride` words apart.
    pub input: *const f32,
    pub stride: usize,
    pub panel: *const f32,
    pub pairs: usize,
    pub out: Target,
    /// Whether the sums go on from what `out` holds.
    pub continues: bool,
}

/// How many words ahead of its use the panel is asked for.
const AHEAD: usize = 1024;

#[inline(always)]
unsafe fn widened<S: Simd, const ROWS: usize>(simd: S, tile: Tile) {
    let (lanes, across) = shape(simd);
    let mut sums = [[simd.splat_f32s(0.0); 4]; ROWS];
    // SAFETY: see `Multiplier::run`.
    unsafe {
        let place = |row: usize, vector: usize| tile.out.at(row, vector * lanes).start.cast::<S::f32s>();
        for (row, sums) in sums.iter_mut().enumerate().filter(|_| tile.continues) {
            for (vector, sum) in sums[..across].iter_mut().enumerate() {
                *sum = place(row, vector).read_unaligned();
            }
        }
        for index in 0..tile.pairs {
            let words = tile.panel.add(index * lanes * across);
            prefetch(words.wrapping_add(AHEAD));
            for half in 0..2 {
                let mut weights = [simd.splat_f32s(0.0); 4];
                for (vector, weights) in weights[..across].iter_mut().enumerate() {
                    let words = words.cast::<S::u32s>().add(vector).read_unaligned();
                    *weights = simd.transmute_f32s_u32s(match half {
                        0 => simd.wrapping_dyn_shl_u32s(words, simd.splat_u32s(16)),
                        _ => simd.and_u32s(words, simd.splat_u32s(0xffff_0000)),
                    });
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let value = simd.splat_f32s(*tile.input.add(row * tile.stride + 2 * index + half));
                    for (sum, weights) in sums[..across].iter_mut().zip(weights) {
                        *sum = simd.mul_add_e_f32s(value, weights, *sum);
                    }
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            for (vector, sum) in sums[..across].iter().enumerate() {
                place(row, vector).write_unaligned(*sum);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod native {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{AHEAD, Tile, pair, prefetch};

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub fn narrow(numbers: &[f32], staged: &mut [f32]) {
        let ((whole, rest), (words, other_words)) = (numbers.as_chunks::<32>(), staged.as_chunks_mut::<16>());
        for (numbers, words) in whole.iter().zip(words) {
            let [low, high]: [__m512; 2] = bytemuck::cast_ref::<_, [[f32; 16]; 2]>(numbers).map(pulp::cast);
            // SAFETY: any bits are numbers.
            *words = unsafe { transmute::<__m512bh, [f32; 16]>(_mm512_cvtne2ps_pbh(high, low)) };
        }
        for (&[low, high], word) in rest.as_chunks().0.iter().zip(other_words) {
            *word = pair(low, high);
        }
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub unsafe fn multiply<const ROWS: usize>(tile: Tile) {
        let mut sums = [[_mm512_setzero_ps(); 4]; ROWS];
        // SAFETY: see `Multiplier::run`.
        unsafe {
            let place = |row: usize| tile.out.at(row, 0).start.cast::<[__m512; 4]>();
            for (row, sums) in sums.iter_mut().enumerate().filter(|_| tile.continues) {
                *sums = place(row).read_unaligned();
            }
            for index in 0..tile.pairs {
                let words = tile.panel.add(index * 64);
                if ROWS < 6 {
                    for line in 0..4 {
                        prefetch(words.wrapping_add(AHEAD + line * 16));
                    }
                }
                let weights = words.cast::<[__m512bh; 4]>().read_unaligned();
                for (row, sums) in sums.iter_mut().enumerate() {
                    let value =
                        transmute::<__m512, __m512bh>(_mm512_set1_ps(*tile.input.add(row * tile.stride + index)));
                    for (sum, weights) in sums.iter_mut().zip(weights) {
                        *sum = _mm512_dpbf16_ps(*sum, value, weights);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                place(row).write_unaligned(sums);
            }
        }
    }
}
