//! What the three metrics share: loading a model, and feeding it windows in batches.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use secondread_kernels::{Arithmetic, Matrix, pool};

use super::config::Config;
use super::hub::Repo;
use super::layers::{Parts, States};
use super::ops::{Engine, read};
use super::tokens::{Tokens, Window};
use super::weights::Weights;
use crate::error::{Error, Result};

/// A network with its tokenizer.
pub struct Model<N> {
    pub id: String,
    pub tokens: Tokens,
    network: N,
    batch_tokens: usize,
}

impl<N: Sync> Model<N> {
    pub fn load(
        repo: &Repo,
        config: &Config,
        engine: &Engine,
        arithmetic: Arithmetic,
        window: Option<u64>,
        build: impl FnOnce(&Parts) -> Result<N>,
    ) -> Result<Self> {
        // A large vocabulary takes as long to read as the weights.
        let (network, tokens) = std::thread::scope(|scope| {
            let tokens = scope.spawn(|| Tokens::load(repo, config, window));
            (
                Weights::open(repo).and_then(|weights| build(&Parts { engine, arithmetic, config, weights })),
                tokens.join(),
            )
        });
        let tokens = tokens.unwrap_or_else(|_| Err(repo.fault("its tokenizer is damaged.")));
        Ok(Self { id: repo.id().into(), network: network?, tokens: tokens?, batch_tokens: engine.batch_tokens() })
    }

    /// Runs the windows of all items, and gives what `reduce` makes of each window's rows, item by item.
    pub fn run(
        &self,
        items: &[Vec<Window>],
        apply: impl Fn(&N, &[&Window]) -> Result<States> + Sync,
        reduce: impl Fn(Matrix) -> Vec<f32> + Sync,
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        let windows: Vec<&Window> = items.iter().flatten().collect();
        let batches = fill(windows.iter().map(|window| window.ids.len()), self.batch_tokens);
        let done = pool::map(&batches, |batch| {
            let states = apply(&self.network, &batch.iter().map(|&index| windows[index]).collect::<Vec<_>>())?;
            let reduced: Vec<_> = read([&states.rows], |[rows]| {
                states.spans.iter().map(|span| reduce(rows.part_rows(span.clone()))).collect()
            })?;
            if reduced.iter().all(|numbers| secondread_kernels::all_finite(numbers)) {
                Ok(reduced)
            } else {
                Err(Error::invalid(format!(
                    "Model {}: it gives results that are not numbers, so its weights are damaged.",
                    self.id
                )))
            }
        });
        let mut results = vec![Vec::new(); windows.len()];
        for (batch, reduced) in batches.iter().zip(done) {
            batch.iter().zip(reduced?).for_each(|(&index, numbers)| results[index] = numbers);
        }
        let mut results = results.into_iter();
        Ok(items.iter().map(|own| results.by_ref().take(own.len()).collect()).collect())
    }
}

/// For scores that compare vectors, which fixed point moves by about 1e-4 at most. The user can still ask for f32.
pub fn for_similarity() -> Arithmetic {
    let wants_f32 = std::env::var_os("SECONDREAD_F32").is_some_and(|value| !value.is_empty() && value != "0");
    if wants_f32 { Arithmetic::F32 } else { Arithmetic::Fastest }
}

/// Groups indexes into batches of at most `most` tokens, or of one longer window. Each batch takes the longest window
/// that still fits, so batches are full, hold windows of like length, and get shorter towards the end.
fn fill(lengths: impl Iterator<Item = usize>, most: usize) -> Vec<Vec<usize>> {
    let mut left: BTreeMap<_, _> =
        lengths.enumerate().map(|(index, length)| ((Reverse(length), index), length)).collect();
    let mut batches = Vec::new();
    while let Some(((_, index), mut tokens)) = left.pop_first() {
        let mut batch = vec![index];
        while let Some((&key, &length)) = left.range((Reverse(most.saturating_sub(tokens)), 0)..).next() {
            left.remove(&key);
            batch.push(key.1);
            tokens += length;
        }
        batches.push(batch);
    }
    batches
}

/// The distinct items, and the index among them of each item.
pub fn distinct<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> (Vec<T>, Vec<usize>) {
    let (mut found, mut indexes) = (Vec::new(), HashMap::new());
    let index = |item| {
        *indexes.entry(item).or_insert_with(|| {
            found.push(item);
            found.len() - 1
        })
    };
    let of_each = items.into_iter().map(index).collect();
    (found, of_each)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_window_is_in_one_batch_that_fits(lengths in prop::collection::vec(1..150usize, 0..40)) {
            let batches = super::fill(lengths.iter().copied(), 100);
            prop_assert!(batches.iter().all(|batch| batch.len() == 1 || batch.iter().map(|&at| lengths[at]).sum::<usize>() <= 100));
            let mut seen = batches.concat();
            seen.sort_unstable();
            prop_assert!(seen.into_iter().eq(0..lengths.len()));
        }
    }
}
