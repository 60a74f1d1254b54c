//! Finding a model by name, and reading it into one form whatever its format.

use std::path::{Path, PathBuf};

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use secondread_kernels::Values;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::config::Config;
use super::gguf::{self, Gguf};
use super::prompt::Prompter;
use crate::encoders::hub::Repo;
use crate::encoders::weights::{Array, Weights};
use crate::error::{Error, Result};

pub struct Checkpoint {
    pub config: Config,
    pub arrays: Arrays,
    pub prompter: Prompter,
    pub ends: Vec<u32>,
}

pub enum Source {
    Safetensors(Repo),
    /// Its name, and its file or the parts of it.
    Gguf(String, Vec<PathBuf>),
}

impl Source {
    pub fn find(name: &str) -> Result<Self> {
        let name = name.trim().trim_start_matches("https://huggingface.co/").trim_end_matches("?download=true");
        if Path::new(name).is_file() {
            return Ok(Self::Gguf(name.into(), gguf::parts(name).into_iter().map(PathBuf::from).collect()));
        }
        if Path::new(name).is_dir() || !name.to_lowercase().ends_with(".gguf") {
            return Repo::open(name).map(Self::Safetensors);
        }
        match name.replace("/blob/main/", "/").replace("/resolve/main/", "/").splitn(3, '/').collect::<Vec<_>>()[..] {
            [owner, model, file]
                if !owner.is_empty() && !owner.starts_with(['.', '~']) && !Path::new(owner).exists() =>
            {
                let repo = Repo::holding(&format!("{owner}/{model}"), file)?;
                let paths = gguf::parts(file).iter().map(|part| repo.file(part)).collect::<Result<_>>()?;
                Ok(Self::Gguf(name.into(), paths))
            }
            _ => Err(Error::invalid(format!("{name:?} is neither a file nor a name like owner/model/file.gguf."))),
        }
    }

    /// Changes when the files do.
    pub fn id(&self) -> Result<String> {
        match self {
            Self::Safetensors(repo) => Ok(repo.id().into()),
            Self::Gguf(name, paths) => {
                let stamp =
                    paths[0].canonicalize().and_then(|path| Ok(format!("{path:?} {:?}", path.metadata()?.modified()?)));
                stamp.map_err(|error| Error::invalid(format!("Model {name}: {}: {error}.", paths[0].display())))
            }
        }
    }

    pub fn open(&self) -> Result<Checkpoint> {
        match self {
            Self::Safetensors(repo) => read_repo(repo),
            Self::Gguf(name, paths) => gguf::read(name, paths).map_err(|error| error.at(format!("Model {name}"))),
        }
    }
}

/// The weights come last, so that an unsupported model is refused before they are downloaded.
fn read_repo(repo: &Repo) -> Result<Checkpoint> {
    let described = repo.json("config.json")?;
    if described.is_null() {
        return Err(repo.fault("it has no config.json. For a GGUF model, name its .gguf file."));
    }
    let config = Config::read(&described).map_err(|error| repo.fault(error))?;
    let tokenizer = Tokenizer::from_file(repo.file("tokenizer.json")?)
        .map_err(|error| repo.fault(format!("its tokenizer cannot be read: {error}.")))?;
    let settings = repo.json("tokenizer_config.json")?;
    let [start, end] = ["bos_token", "eos_token"]
        .map(|key| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default());
    let template = match repo.find("chat_template.jinja")? {
        Some(path) => {
            Some(std::fs::read_to_string(path).map_err(|error| repo.fault(format!("its chat template: {error}.")))?)
        }
        None => {
            let mut named = settings["chat_template"].as_array().into_iter().flatten();
            let default = named.find(|own| own["name"] == "default").map(|own| &own["template"]);
            default.unwrap_or(&settings["chat_template"]).as_str().map(String::from)
        }
    };
    let generation = repo.json("generation_config.json")?;
    let listed = [&generation["eos_token_id"], &described["eos_token_id"]];
    let listed = listed.into_iter().flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
    let ends = listed.filter_map(Value::as_u64).map(|id| id as u32).chain(tokenizer.token_to_id(end)).collect();
    let prompter = Prompter::new(tokenizer, template.as_deref(), start, end).map_err(|error| repo.fault(error))?;
    Ok(Checkpoint { config, arrays: Arrays::Safetensors(Weights::open(repo)?), prompter, ends })
}

/// Arrays by the names that transformers gives them.
pub enum Arrays {
    Safetensors(Weights),
    Gguf(Gguf),
}

impl Arrays {
    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::Safetensors(weights) => weights.shape(name).is_some(),
            Self::Gguf(gguf) => gguf.has(name),
        }
    }

    /// Refuses an array that is missing or has another shape.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Stored> {
        match self {
            Self::Safetensors(weights) => weights.get(name, shape).map(Stored::Safetensors),
            Self::Gguf(gguf) => gguf.get(name, shape).map(Stored::Gguf),
        }
    }
}

/// An array that is still in its file.
pub enum Stored {
    Safetensors(Array),
    Gguf(gguf::Array),
}

/// Rows of `width` numbers, as they are stored.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub kind: GgmlDType,
    pub bytes: &'a [u8],
    pub width: usize,
}

impl Stored {
    pub fn rows(&self) -> Rows<'_> {
        match self {
            Self::Gguf(array) => array.rows(),
            Self::Safetensors(array) => {
                let (kind, bytes) = match array.values() {
                    Values::F32(bytes) => (GgmlDType::F32, bytes),
                    Values::F16(bytes) => (GgmlDType::F16, bytes),
                    Values::Bf16(bytes) => (GgmlDType::BF16, bytes),
                };
                Rows { kind, bytes, width: array.shape()[array.shape().len() - 1] }
            }
        }
    }
}

impl<'a> Rows<'a> {
    fn row_bytes(self) -> usize {
        self.width / self.kind.block_size() * self.kind.type_size()
    }

    pub fn shape(self) -> (usize, usize) {
        (self.bytes.len() / self.row_bytes(), self.width)
    }

    pub fn row(self, index: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.chunks_exact(self.row_bytes()).nth(index)?, ..self })
    }

    /// None if they are quantised.
    pub fn floats(self) -> Option<Values<'a>> {
        match self.kind {
            GgmlDType::F32 => Some(Values::F32(self.bytes)),
            GgmlDType::F16 => Some(Values::F16(self.bytes)),
            GgmlDType::BF16 => Some(Values::Bf16(self.bytes)),
            _ => None,
        }
    }

    pub fn quantised(self, device: &Device) -> Result<QTensor> {
        Ok(qtensor_from_ggml(self.kind, self.bytes, vec![self.shape().0, self.width], device)?)
    }

    pub fn to_vec(self) -> Result<Vec<f32>> {
        match self.floats() {
            Some(values) => Ok(values.to_vec()),
            None => Ok(self.quantised(&Device::Cpu)?.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()?),
        }
    }

    /// As f32.
    pub fn tensor(self, device: &Device) -> Result<Tensor> {
        Ok(Tensor::from_vec(self.to_vec()?, self.shape(), device)?)
    }
}
