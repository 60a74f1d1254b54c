//! Attention within each sequence of a batch.

use std::ops::Range;

use candle_core::{Device, Tensor};
use secondread_kernels::{self as kernels, Sequence};

use super::{Engine, matrix, read, select_rows};
use crate::error::Result;

pub struct Attention {
    pub engine: Engine,
    pub heads: usize,
    pub causal: bool,
    pub relative: Option<Relative>,
}

/// DeBERTa's keys and queries of distances, as `kernels::Relative` describes them.
pub enum Relative {
    Kernels(kernels::Relative),
    Candle { keys: Tensor, queries: Tensor, buckets: Vec<u32> },
}

impl Relative {
    pub fn new(engine: &Engine, heads: usize, keys: Tensor, queries: Tensor, buckets: Vec<u32>) -> Result<Self> {
        match engine {
            Engine::Kernels(cpu) => read([&keys, &queries], |[keys, queries]| {
                Self::Kernels(kernels::Relative::new(*cpu, heads, keys, queries, buckets))
            }),
            Engine::Candle(_) => Ok(Self::Candle { keys, queries, buckets }),
        }
    }
}

impl Attention {
    pub fn apply(&self, queries: &Tensor, keys: &Tensor, values: &Tensor, sequences: &[Sequence]) -> Result<Tensor> {
        let width = queries.dim(1)?;
        let terms = if self.relative.is_some() { 3 } else { 1 };
        let scale = ((width / self.heads * terms) as f32).sqrt().recip();
        let Engine::Kernels(cpu) = self.engine else { return self.padded(queries, keys, values, sequences, scale) };
        let relative = if let Some(Relative::Kernels(relative)) = &self.relative { Some(relative) } else { None };
        let attention = kernels::Attention { cpu, heads: self.heads, scale, causal: self.causal, relative };
        let mixed =
            read([queries, keys, values], |[queries, keys, values]| attention.apply(queries, keys, values, sequences));
        matrix(mixed?, width, &Device::Cpu)
    }

    /// A GPU wants few large products, so the sequences are padded to one length for this step alone.
    fn padded(
        &self,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
        sequences: &[Sequence],
        scale: f32,
    ) -> Result<Tensor> {
        let (count, width, device) = (sequences.len(), queries.dim(1)?, queries.device());
        // To sequence, head, position and number.
        let by_head = |rows: &Tensor, count: usize| {
            rows.reshape((count, (), self.heads, width / self.heads))?.transpose(1, 2)?.contiguous()
        };
        let pad = |all: &Tensor, own: fn(&Sequence) -> &Range<usize>| -> Result<Tensor> {
            let longest = sequences.iter().map(|sequence| own(sequence).len()).max().unwrap_or(0);
            let rows = sequences.iter().flat_map(|sequence| own(sequence).clone().cycle().take(longest));
            Ok(by_head(&select_rows(all, rows)?, count)?)
        };
        let (queries, keys, values) =
            (pad(queries, |own| &own.queries)?, pad(keys, |own| &own.keys)?, pad(values, |own| &own.keys)?);
        let (rows, columns) = (queries.dim(2)?, keys.dim(2)?);
        let cells = || (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));

        let mut scores = queries.matmul(&keys.t()?)?;
        if let Some(Relative::Candle { keys: far_keys, queries: far_queries, buckets }) = &self.relative {
            let index =
                Tensor::from_iter(cells().map(|(row, column)| buckets[buckets.len() / 2 + row - column]), device)?;
            let index = index.reshape((rows, columns))?.broadcast_left((count, self.heads))?;
            let term = |content: &Tensor, far: &Tensor, index: Tensor| {
                content.broadcast_matmul(&by_head(far, 1)?.t()?)?.gather(&index.contiguous()?, 3)
            };
            scores = (scores + term(&keys, far_queries, index.t()?)?.t()? + term(&queries, far_keys, index)?)?;
        }
        let mask = sequences.iter().flat_map(|own| {
            let unseen = move |row: usize| if self.causal { own.queries.len().saturating_sub(row + 1) } else { 0 };
            cells()
                .map(move |(row, column)| if column + unseen(row) < own.keys.len() { 0.0 } else { f32::NEG_INFINITY })
        });
        let mask = Tensor::from_iter(mask, device)?.reshape((count, 1, rows, columns))?;
        let weights = candle_nn::ops::softmax_last_dim(&(scores * f64::from(scale))?.broadcast_add(&mask)?)?;
        let mixed = weights.matmul(&values)?.transpose(1, 2)?.reshape((count * rows, width))?.contiguous()?;
        let kept = sequences.iter().enumerate().flat_map(|(index, own)| index * rows..index * rows + own.queries.len());
        select_rows(&mixed, kept)
    }
}
