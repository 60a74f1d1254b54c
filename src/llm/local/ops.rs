//! The operations of a decoder. Tensors have a row for each token.
//!
//! Each runs on the fused kernels if the device is the CPU, and on candle's own operations otherwise.

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{DType, Device, Tensor};
use secondread_kernels::decoder::Pairs;
use secondread_kernels::{Finish, Packed};

use super::checkpoint::Rows;
use crate::encoders::ops::{Engine, matrix, read};
use crate::error::Result;

pub struct Linear {
    weights: Weights,
    bias: Option<Vec<f32>>,
    outputs: usize,
}

enum Weights {
    Pairs(Pairs),
    /// Those that bf16 would round.
    Packed(Packed),
    Dense(Tensor),
    Quantised(QMatMul),
}

impl Linear {
    /// `rows` has one for each output.
    pub fn new(engine: &Engine, rows: Rows, bias: Option<Vec<f32>>) -> Result<Self> {
        let weights = match (rows.floats(), engine) {
            (None, _) => Weights::Quantised(QMatMul::from_qtensor(rows.quantised(engine.device())?)?),
            (Some(values), &Engine::Kernels(cpu)) => Pairs::new(cpu, values, rows.width)
                .map_or_else(|| Weights::Packed(Packed::new(cpu, values, rows.width)), Weights::Pairs),
            (Some(_), Engine::Candle(device)) => {
                let is_narrow = rows.kind == GgmlDType::BF16 && device.supports_bf16();
                Weights::Dense(rows.tensor(device)?.to_dtype(if is_narrow { DType::BF16 } else { DType::F32 })?)
            }
        };
        Ok(Self { weights, bias, outputs: rows.shape().0 })
    }

    /// Whether a row's result is the same to the bit whatever rows come with it.
    pub fn is_exact(&self) -> bool {
        matches!(self.weights, Weights::Pairs(_) | Weights::Packed(_))
    }

    pub fn apply(&self, input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let bias = self.bias.as_deref();
        let fused = |apply: &dyn Fn([secondread_kernels::Matrix; 2]) -> Vec<f32>| {
            matrix(read([input, residual.unwrap_or(input)], apply)?, self.outputs, &Device::Cpu)
        };
        let mut output = match &self.weights {
            Weights::Pairs(pairs) => {
                return fused(&|[input, added]| pairs.apply(input, bias, residual.and(Some(added))));
            }
            Weights::Packed(packed) => {
                return fused(&|[input, added]| {
                    packed.apply(input, Finish { bias, residual: residual.and(Some(added)), activation: None })
                });
            }
            Weights::Dense(weights) => input.to_dtype(weights.dtype())?.matmul(&weights.t()?)?.to_dtype(DType::F32)?,
            Weights::Quantised(weights) => input.apply(weights)?,
        };
        if let Some(bias) = bias {
            output = output.broadcast_add(&Tensor::new(bias, input.device())?)?;
        }
        Ok(if let Some(residual) = residual { (output + residual)? } else { output })
    }

    /// These outputs, each times the SiLU of `gate`'s.
    pub fn apply_gated(&self, gate: &Self, input: &Tensor) -> Result<Tensor> {
        match (&self.weights, &gate.weights) {
            (Weights::Pairs(up), Weights::Pairs(gates)) if self.bias.is_none() && gate.bias.is_none() => {
                matrix(read([input], |[input]| up.apply_gated(gates, input))?, self.outputs, &Device::Cpu)
            }
            _ => Ok((self.apply(input, None)? * gate.apply(input, None)?.silu()?)?),
        }
    }
}

/// Root-mean-square normalisation of each row, or of each head in it.
pub struct Norm {
    pub engine: Engine,
    /// One row.
    pub weight: Tensor,
    pub epsilon: f32,
}

impl Norm {
    pub fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        if let Engine::Kernels(cpu) = self.engine {
            let normed = read([rows, &self.weight], |[rows, weight]| cpu.rms_norm(rows, weight.row(0), self.epsilon));
            return matrix(normed?, rows.dim(1)?, &Device::Cpu);
        }
        let runs = rows.reshape(((), self.weight.elem_count()))?;
        Ok(candle_nn::ops::rms_norm(&runs, &self.weight.squeeze(0)?, self.epsilon)?.reshape(rows.shape())?)
    }
}
