//! The threads that run models. They have a low priority, so that requests are served first.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rayon::prelude::*;

static FOREGROUND: AtomicBool = AtomicBool::new(false);
/// How many threads have an item of `map` to work on.
static BUSY: AtomicUsize = AtomicUsize::new(0);

static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let builder = rayon::ThreadPoolBuilder::new().thread_name(|index| format!("model-{index}"));
    let builder = builder.start_handler(|_| {
        // Elsewhere the call would lower the whole process.
        #[cfg(target_os = "linux")]
        if !FOREGROUND.load(Relaxed) {
            // SAFETY: it takes no pointer.
            unsafe { libc::nice(10) };
        }
    });
    builder.build().expect("threads can be started")
});

/// For a command that serves no requests: keeps the normal priority. Call it before any other use of the pool.
pub fn stay_in_foreground() {
    FOREGROUND.store(true, Relaxed);
}

/// One for each core, or `RAYON_NUM_THREADS`.
pub fn threads() -> usize {
    POOL.current_num_threads()
}

/// Runs `work` on the pool and waits. The kernels that it calls use all idle threads.
pub fn run<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    POOL.install(work)
}

/// Works on an item with each thread, and keeps the order. Items join the pool's queue one by one, so a short call
/// waits only for the items in progress of a long one.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if POOL.current_thread_index().is_some() {
        return items.par_iter().map(&work).collect();
    }
    let next = AtomicUsize::new(0);
    let feed = || {
        let _busy = Busy::new();
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < items.len());
        taken.map(|index| (index, run(|| work(&items[index])))).collect::<Vec<_>>()
    };
    let mut done = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads().min(items.len())).map(|_| scope.spawn(feed)).collect();
        let mut done = feed();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Covers `0..count` with ranges of about `least` or more: several if this is the pool and it has idle threads.
pub fn split(count: usize, least: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let helpers = POOL.current_thread_index().map_or(1, |_| threads().div_ceil(BUSY.load(Relaxed).max(1)));
    match helpers.min(count / least.max(1)) {
        0 | 1 => work(0..count),
        shares => {
            (0..shares).into_par_iter().for_each(|share| work(share * count / shares..(share + 1) * count / shares))
        }
    }
}

struct Busy;

impl Busy {
    fn new() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}
