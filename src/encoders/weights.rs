//! A checkpoint's arrays by name. Safetensors files are mapped, so only what is used is read.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use secondread_kernels::Values;

use super::hub::Repo;
use super::pickled::Pickled;
use crate::error::{Error, Result};

pub struct Weights {
    model: String,
    files: Files,
    shapes: HashMap<String, Vec<usize>>,
}

enum Files {
    Mapped(Arc<MmapedSafetensors>),
    Pickled(Vec<Pickled>),
}

/// Floating-point numbers of a known shape.
pub struct Array {
    shape: Vec<usize>,
    content: Content,
}

enum Content {
    Mapped(Arc<MmapedSafetensors>, String),
    Owned(Vec<f32>),
}

impl Weights {
    /// Downloads `model.safetensors` or else `pytorch_model.bin`, whole or in shards.
    pub fn open(repo: &Repo) -> Result<Self> {
        let damaged =
            |error| repo.fault(format!("its weights are damaged or in an unknown format: {}", first_line(&error)));
        let (files, shapes) = if let Some(paths) = shards(repo, "model.safetensors")? {
            // SAFETY: files in the cache never change. A model's folder must not be rewritten while it is in use.
            let mapped = unsafe { MmapedSafetensors::multi(&paths) }.map_err(damaged)?;
            let shapes = mapped.tensors().into_iter().map(|(name, view)| (name, view.shape().to_vec())).collect();
            (Files::Mapped(Arc::new(mapped)), shapes)
        } else if let Some(paths) = shards(repo, "pytorch_model.bin")? {
            let files = paths.iter().map(|path| Pickled::open(path).map_err(damaged));
            let files = files.collect::<Result<Vec<_>>>()?;
            let infos = files.iter().flat_map(Pickled::arrays);
            let shapes = infos.map(|(name, info)| (name.clone(), info.layout.dims().to_vec())).collect();
            (Files::Pickled(files), shapes)
        } else {
            return Err(repo.fault("it has neither model.safetensors nor pytorch_model.bin."));
        };
        Ok(Self { model: repo.name().into(), files, shapes })
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.shapes.get(name).map(Vec::as_slice)
    }

    /// Refuses an array that is missing or has another shape.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Array> {
        let fault = |what: String| Error::invalid(format!("Model {}: the array {name} {what}.", self.model));
        match self.shape(name) {
            None => return Err(fault("is not among its weights".into())),
            Some(found) if found != shape => return Err(fault(format!("has the shape {found:?}, not {shape:?}"))),
            Some(_) => {}
        }
        let content = match &self.files {
            Files::Mapped(files) => match DType::try_from(files.get(name)?.dtype()) {
                Ok(DType::F32 | DType::F16 | DType::BF16) => Content::Mapped(files.clone(), name.into()),
                _ => return Err(fault("is not of the type f32, f16 or bf16".into())),
            },
            Files::Pickled(files) => {
                let numbers =
                    files.iter().rfind(|file| file.arrays().contains_key(name)).expect("it has a shape").read(name);
                Content::Owned(numbers.map_err(|error| fault(format!("is damaged: {}", first_line(&error))))?)
            }
        };
        Ok(Array { shape: shape.into(), content })
    }
}

impl Array {
    pub fn new(numbers: Vec<f32>, shape: &[usize]) -> Self {
        Self { shape: shape.into(), content: Content::Owned(numbers) }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn values(&self) -> Values<'_> {
        match &self.content {
            Content::Owned(numbers) => numbers[..].into(),
            Content::Mapped(files, name) => {
                let view = files.get(name).expect("it was found before");
                match DType::try_from(view.dtype()) {
                    Ok(DType::F16) => Values::F16(view.data()),
                    Ok(DType::BF16) => Values::Bf16(view.data()),
                    _ => Values::F32(view.data()),
                }
            }
        }
    }

    /// As f32.
    pub fn tensor(&self, device: &Device) -> Result<Tensor> {
        Ok(Tensor::from_vec(self.values().to_vec(), self.shape.clone(), device)?)
    }
}

/// The file, or those that its index names.
fn shards(repo: &Repo, file: &str) -> Result<Option<Vec<PathBuf>>> {
    if let Some(whole) = repo.find(file)? {
        return Ok(Some(vec![whole]));
    }
    let index = repo.json(&format!("{file}.index.json"))?;
    let Some(places) = index["weight_map"].as_object() else { return Ok(None) };
    let names: BTreeSet<_> = places.values().filter_map(|name| name.as_str()).collect();
    names.into_iter().map(|name| repo.file(name)).collect::<Result<_>>().map(Some)
}

/// candle may append a backtrace.
pub fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
