//! The choice of vector instructions.

use pulp::Simd;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Cpu {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Portable(pulp::Scalar),
}

/// Compiles `$body` for each instruction set and runs one. Functions that it calls must be `#[inline(always)]`, or they
/// are compiled without those instructions.
macro_rules! vectorised {
    ($cpu:expr, |$simd:ident| $body:expr) => {
        match $cpu {
            #[cfg(target_arch = "x86_64")]
            $crate::Cpu::Avx512($simd) => vectorised!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Cpu::Avx2($simd) => vectorised!(@with $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::Cpu::Neon($simd) => vectorised!(@with $simd, $body),
            $crate::Cpu::Portable($simd) => vectorised!(@with $simd, $body),
        }
    };
    (@with $simd:ident, $body:expr) => {
        pulp::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}

impl Cpu {
    pub fn best() -> Self {
        Self::all().next().expect("the portable one is always there")
    }

    /// The fastest first.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Portable(pulp::Scalar)),
        ]
        .into_iter()
        .flatten()
    }

    /// Numbers in a vector.
    pub(crate) fn lanes(self) -> usize {
        vectorised!(self, |simd| shape(simd).0)
    }

    /// Outputs in a panel of packed weights.
    pub(crate) fn panel(self) -> usize {
        vectorised!(self, |simd| shape(simd).0 * shape(simd).1)
    }
}

/// The lanes of a vector, and the vectors across a panel: as many as leave registers for six rows of sums.
#[inline(always)]
pub(crate) const fn shape<S: Simd>(_: S) -> (usize, usize) {
    (S::F32_LANES, if S::REGISTER_COUNT >= 32 { 4 } else { 2 })
}

/// Asks for a cache line ahead of its use. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(address: *const f32) {
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
