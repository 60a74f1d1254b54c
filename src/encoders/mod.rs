//! Transformer encoders on candle: sentence embeddings, BERTScore and natural language inference.
//!
//! Every function here blocks, so async code calls it through `spawn_blocking`. The arithmetic runs on `pool`.
//! A model that is missing or not supported is an `Error::Invalid`.

mod batches;
mod bertscore;
mod classifier;
mod config;
mod embedder;
mod encoder;
pub mod hub;
mod layers;
mod nli;
pub mod ops;
mod pickled;
#[cfg(test)]
mod tests;
mod tokens;
pub mod weights;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

pub use bertscore::{BertScore, BertScorer};
use candle_core::Device;
pub use embedder::Embedder;
pub use nli::{Entailment, Nli};
use secondread_kernels::Cpu;
pub use secondread_kernels::pool;
pub use tokens::MOST_TEXT_BYTES;

use crate::error::{Error, Result};

pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const DEFAULT_NLI: &str = "cross-encoder/nli-deberta-v3-small";
pub const DEFAULT_BERTSCORE: &str = "FacebookAI/roberta-base";

/// What becomes of text beyond a model's window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overflow {
    /// It is read in several windows.
    Chunk,
    /// It is dropped, as in the Python libraries.
    Truncate,
}

/// A result, which blank text does not have, and whether its text was beyond the window.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured<T> {
    pub value: Option<T>,
    pub over_long: bool,
}

fn values<T>(measured: Vec<Measured<T>>) -> Vec<Option<T>> {
    measured.into_iter().map(|measured| measured.value).collect()
}

/// The cosine of two embeddings from one model, which have unit length.
pub fn cosine(a: &[f32], b: &[f32]) -> f32 {
    static CPU: LazyLock<Cpu> = LazyLock::new(Cpu::best);
    CPU.dot(a, b).clamp(-1.0, 1.0)
}

/// The first GPU if the program was built with `cuda` or `metal`, and otherwise the CPU.
pub fn device() -> Result<Device> {
    let gpu = if cfg!(feature = "cuda") { Device::new_cuda(0) } else { Device::metal_if_available(0) };
    gpu.map_err(|error| Error::invalid(format!("This build runs models on a GPU, and none can be used: {error}")))
}

/// Loads a model once for all who hold it at the same time. It is freed when the last lets go.
pub fn shared<T: Any + Send + Sync>(key: String, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    type Slot = Arc<Mutex<Option<Weak<dyn Any + Send + Sync>>>>;
    static SLOTS: LazyLock<Mutex<HashMap<(TypeId, String), Slot>>> = LazyLock::new(Mutex::default);
    let slot =
        SLOTS.lock().unwrap_or_else(PoisonError::into_inner).entry((TypeId::of::<T>(), key)).or_default().clone();
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(model) = slot.as_ref().and_then(|held| held.upgrade()?.downcast().ok()) {
        return Ok(model);
    }
    let model = Arc::new(load()?);
    *slot = Some(Arc::downgrade(&model) as Weak<_>);
    Ok(model)
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Internal(error.into())
    }
}
