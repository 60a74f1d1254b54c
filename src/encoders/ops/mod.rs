//! The operations that every model is made of. Tensors have a row for each token of a batch, without padding.
//!
//! Each operation runs on the fused kernels if the device is the CPU, and on candle's own operations otherwise.

mod attention;

use candle_core::{Device, Storage, Tensor};
use secondread_kernels::{Activation, Arithmetic, Cpu, Finish, Matrix};

pub use self::attention::{Attention, Relative};
use super::weights::Array;
use crate::error::Result;

#[derive(Clone)]
pub enum Engine {
    Kernels(Cpu),
    Candle(Device),
}

impl Engine {
    pub fn best() -> Result<Self> {
        let device = super::device()?;
        Ok(if device.is_cpu() { Self::Kernels(Cpu::best()) } else { Self::Candle(device) })
    }

    pub fn device(&self) -> &Device {
        match self {
            Self::Kernels(_) => &Device::Cpu,
            Self::Candle(device) => device,
        }
    }

    /// A core's batch should fit its cache, and a GPU's should fill it.
    pub fn batch_tokens(&self) -> usize {
        match self {
            Self::Kernels(_) => 252,
            Self::Candle(_) => 4096,
        }
    }
}

/// Lends the numbers of matrices, which are copied only if they are on a GPU.
pub fn read<const N: usize, R>(tensors: [&Tensor; N], work: impl FnOnce([Matrix; N]) -> R) -> Result<R> {
    let tensors = tensors.iter().map(|tensor| tensor.to_device(&Device::Cpu)?.contiguous());
    let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
    let held: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut matrices = Vec::with_capacity(N);
    for (storage, layout) in &held {
        let Storage::Cpu(storage) = &**storage else { unreachable!("it was moved to the CPU") };
        let (rows, columns) = layout.shape().dims2()?;
        matrices.push(Matrix::new(&storage.as_slice::<f32>()?[layout.start_offset()..][..rows * columns], columns));
    }
    Ok(work(std::array::from_fn(|index| matrices[index])))
}

pub fn matrix(numbers: Vec<f32>, columns: usize, device: &Device) -> Result<Tensor> {
    let rows = numbers.len() / columns;
    Ok(Tensor::from_vec(numbers, (rows, columns), device)?)
}

pub fn select_rows(tensor: &Tensor, rows: impl Iterator<Item = usize>) -> Result<Tensor> {
    Ok(tensor.index_select(&Tensor::from_iter(rows.map(|row| row as u32), tensor.device())?, 0)?)
}

pub enum Linear {
    Kernels { weights: secondread_kernels::Linear, bias: Vec<f32> },
    Candle(candle_nn::Linear),
}

impl Linear {
    /// `weights` has a row for each output.
    pub fn new(engine: &Engine, arithmetic: Arithmetic, weights: &Array, bias: &Array) -> Result<Self> {
        Ok(match engine {
            Engine::Kernels(cpu) => Self::Kernels {
                weights: secondread_kernels::Linear::new(*cpu, weights.values(), weights.shape()[1], arithmetic),
                bias: bias.values().to_vec(),
            },
            Engine::Candle(device) => {
                Self::Candle(candle_nn::Linear::new(weights.tensor(device)?, Some(bias.tensor(device)?)))
            }
        })
    }

    pub fn apply(&self, input: &Tensor, activation: Option<Activation>) -> Result<Tensor> {
        match self {
            Self::Kernels { weights, bias } => {
                let finish = Finish { bias: Some(bias), residual: None, activation };
                matrix(read([input], |[input]| weights.apply(input, finish))?, bias.len(), &Device::Cpu)
            }
            Self::Candle(linear) => {
                let output = input.apply(linear)?;
                Ok(match activation {
                    None => output,
                    Some(Activation::Gelu) => output.gelu_erf()?,
                    Some(Activation::GeluTanh) => output.gelu()?,
                    Some(Activation::Relu) => output.relu()?,
                    Some(Activation::Silu) => output.silu()?,
                    Some(Activation::Tanh) => output.tanh()?,
                })
            }
        }
    }

    /// Applies this, adds `residual` and normalises: the end of each half of a layer.
    pub fn add_and_norm(&self, input: &Tensor, residual: &Tensor, norm: &Norm) -> Result<Tensor> {
        match self {
            Self::Kernels { weights, bias } => norm.of_numbers(read([input, residual], |[input, residual]| {
                weights.apply(input, Finish { bias: Some(bias), residual: Some(residual), activation: None })
            })?),
            Self::Candle(linear) => norm.of_tensor(&(input.apply(linear)? + residual)?),
        }
    }
}

/// Layer normalisation.
pub struct Norm {
    engine: Engine,
    /// Each is one row.
    weight: Tensor,
    bias: Tensor,
    epsilon: f32,
}

impl Norm {
    pub fn new(engine: &Engine, weight: &Array, bias: &Array, epsilon: f32) -> Result<Self> {
        let row = |array: &Array| matrix(array.values().to_vec(), array.shape()[0], engine.device());
        Ok(Self { engine: engine.clone(), weight: row(weight)?, bias: row(bias)?, epsilon })
    }

    pub fn of_numbers(&self, mut rows: Vec<f32>) -> Result<Tensor> {
        let width = self.weight.elem_count();
        match &self.engine {
            Engine::Kernels(cpu) => {
                read([&self.weight, &self.bias], |[weight, bias]| {
                    cpu.layer_norm(&mut rows, weight.row(0), bias.row(0), self.epsilon)
                })?;
                matrix(rows, width, &Device::Cpu)
            }
            Engine::Candle(device) => self.of_tensor(&matrix(rows, width, device)?),
        }
    }

    fn of_tensor(&self, rows: &Tensor) -> Result<Tensor> {
        Ok(candle_nn::ops::layer_norm(rows, &self.weight.squeeze(0)?, &self.bias.squeeze(0)?, self.epsilon)?)
    }
}
