//! Positions, and attention to all that a layer has read.

use std::ops::Range;

use candle_core::{Device, Tensor};
use candle_nn::rotary_emb::{rope, rope_i};
use secondread_kernels::decoder;

use super::config::{Config, Rope};
use crate::encoders::ops::{Engine, matrix, read};
use crate::error::Result;

/// The rotation of some consecutive positions.
pub struct Angles<'a> {
    engine: &'a Engine,
    interleaved: bool,
    cos: Tensor,
    sin: Tensor,
}

impl<'a> Angles<'a> {
    pub fn new(engine: &'a Engine, rope: &Rope, positions: Range<usize>) -> Result<Self> {
        let angles = positions.flat_map(|position| rope.frequencies.iter().map(move |step| position as f32 * step));
        let (sin, cos) = angles.map(f32::sin_cos).map(|(sin, cos)| (sin * rope.gain, cos * rope.gain)).unzip();
        let [cos, sin] = [cos, sin].map(|numbers| matrix(numbers, rope.frequencies.len(), engine.device()));
        Ok(Self { engine, interleaved: rope.interleaved, cos: cos?, sin: sin? })
    }

    /// `rows` are the last of these positions.
    pub fn rotate(&self, rows: &Tensor) -> Result<Tensor> {
        let (count, width) = rows.dims2()?;
        let (cos, sin) = (last_rows(&self.cos, count)?, last_rows(&self.sin, count)?);
        if let Engine::Kernels(cpu) = self.engine {
            let rotated = read([rows, &cos, &sin], |[rows, cos, sin]| cpu.rotate(rows, cos, sin, self.interleaved));
            return matrix(rotated?, width, &Device::Cpu);
        }
        let heads = by_head(rows, 2 * cos.dim(1)?)?.unsqueeze(0)?;
        let rotated = if self.interleaved { rope_i(&heads, &cos, &sin) } else { rope(&heads, &cos, &sin) };
        by_position(&rotated?.squeeze(0)?)
    }
}

/// One layer's keys and values.
pub enum Memory {
    Kernels(decoder::Memory),
    /// By head, position and number.
    Candle {
        size: usize,
        keys: Tensor,
        values: Tensor,
    },
}

impl Memory {
    pub fn new(engine: &Engine, config: &Config) -> Result<Self> {
        Ok(match engine {
            Engine::Kernels(cpu) => Self::Kernels(decoder::Memory::new(*cpu, config.key_heads, config.head)),
            Engine::Candle(device) => {
                let blank = Tensor::zeros((config.key_heads, 1, config.head), candle_core::DType::F32, device)?;
                Self::Candle { size: config.head, keys: blank.clone(), values: blank }
            }
        })
    }

    /// Stores a row for each position from `start` on, and forgets all later ones.
    pub fn write(&mut self, start: usize, new_keys: &Tensor, new_values: &Tensor) -> Result<()> {
        match self {
            Self::Kernels(memory) => read([new_keys, new_values], |[keys, values]| memory.write(start, keys, values)),
            Self::Candle { size, keys, values } => {
                for (all, new) in [(keys, new_keys), (values, new_values)] {
                    let new = by_head(new, *size)?;
                    *all = if start == 0 {
                        new
                    } else {
                        Tensor::cat(&[&all.narrow(1, 0, start)?.contiguous()?, &new], 1)?
                    };
                }
                Ok(())
            }
        }
    }

    /// `queries` are the last positions, and none sees a later one.
    pub fn attend(&self, queries: &Tensor) -> Result<Tensor> {
        let (count, width) = queries.dims2()?;
        match self {
            Self::Kernels(memory) => matrix(read([queries], |[queries]| memory.attend(queries))?, width, &Device::Cpu),
            Self::Candle { size, keys, values } => {
                let (heads, length, _) = keys.dims3()?;
                let grouped = (by_head(queries, *size)? / (*size as f64).sqrt())?.reshape((heads, (), *size))?;
                let scores = grouped.matmul(&keys.t()?)?.reshape(((), count, length))?;
                let positions = Tensor::arange(0, length as u32, keys.device())?;
                let later = positions.broadcast_gt(&last_rows(&positions.unsqueeze(1)?, count)?)?;
                let scores = scores.broadcast_add(&(later.to_dtype(scores.dtype())? * -1e30)?)?;
                let weights = candle_nn::ops::softmax_last_dim(&scores)?.reshape((heads, (), length))?;
                by_position(&weights.matmul(values)?.reshape(((), count, *size))?)
            }
        }
    }
}

pub fn last_rows(rows: &Tensor, count: usize) -> Result<Tensor> {
    Ok(rows.narrow(0, rows.dim(0)? - count, count)?)
}

fn by_head(rows: &Tensor, size: usize) -> Result<Tensor> {
    Ok(rows.reshape((rows.dim(0)?, (), size))?.transpose(0, 1)?.contiguous()?)
}

fn by_position(heads: &Tensor) -> Result<Tensor> {
    Ok(heads.transpose(0, 1)?.contiguous()?.flatten_from(1)?)
}
