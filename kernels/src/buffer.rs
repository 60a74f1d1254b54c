//! Memory for weights, and for results that several threads write.

use std::ops::{Deref, DerefMut};

/// Zeroed numbers that start on a cache line.
#[derive(Default)]
pub(crate) struct Aligned {
    store: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub fn new(length: usize) -> Self {
        const HUGE_PAGE: usize = 2 << 20;
        let alignment = if length * 4 >= HUGE_PAGE { HUGE_PAGE } else { 64 };
        // The slack is never touched, so it takes no memory.
        let mut store = vec![0f32; length + alignment / 4];
        let start = (store.as_ptr().addr().next_multiple_of(alignment) - store.as_ptr().addr()) / 4;
        store.truncate(start + length);
        #[cfg(target_os = "linux")]
        if alignment == HUGE_PAGE {
            // SAFETY: the range is ours, and the advice changes no content. It spares most page faults in loading.
            unsafe { libc::madvise(store[start..].as_mut_ptr().cast(), length * 4, libc::MADV_HUGEPAGE) };
        }
        Self { store, start }
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.store[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.store[self.start..]
    }
}

/// Where a result goes: rows that lie `stride` apart, and need not be initialised.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub start: *mut f32,
    pub stride: usize,
}

// SAFETY: only unsafe code writes through it, which gives each thread a part of its own.
unsafe impl Sync for Target {}

impl Target {
    pub fn new(numbers: &mut [f32], stride: usize) -> Self {
        Self { start: numbers.as_mut_ptr(), stride }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> Self {
        Self { start: self.start.wrapping_add(row * self.stride + column), stride: self.stride }
    }

    /// A new matrix, without the cost of clearing it.
    ///
    /// # Safety
    /// `write` must set every number.
    pub unsafe fn collect(rows: usize, columns: usize, write: impl FnOnce(Self)) -> Vec<f32> {
        let length = rows.checked_mul(columns).expect("the result fits in memory");
        let mut numbers = Vec::with_capacity(length);
        write(Self { start: numbers.as_mut_ptr(), stride: columns });
        // SAFETY: as the caller promises.
        unsafe { numbers.set_len(length) };
        numbers
    }
}
