//! Sentence embeddings, equal to those of sentence-transformers.

use std::sync::Arc;

use secondread_kernels::{Cpu, Matrix};

use super::batches::{Model, distinct, for_similarity};
use super::config::Config;
use super::encoder::{Encoder, Wanted};
use super::hub::Repo;
use super::ops::Engine;
use super::{Measured, Overflow, shared, values};
use crate::error::Result;

pub struct Embedder {
    model: Model<Encoder>,
    pooling: Pooling,
    lowercase: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Pooling {
    First,
    Mean,
    Max,
}

impl Embedder {
    pub fn load(model: &str) -> Result<Arc<Self>> {
        let repo = Repo::open(model)?;
        shared(repo.id().into(), || Self::on(&Engine::best()?, &repo))
    }

    pub(super) fn on(engine: &Engine, repo: &Repo) -> Result<Self> {
        let (config, pooling) = (Config::read(repo)?, pooling(repo)?);
        let settings = repo.json("sentence_bert_config.json")?;
        let window = settings["max_seq_length"].as_u64();
        let model = Model::load(repo, &config, engine, for_similarity(), window, |parts| {
            Encoder::load(parts, config.stack.layers)
        })?;
        Ok(Self { model, pooling, lowercase: settings["do_lower_case"] == true })
    }

    /// The model's name with its revision, for keys of caches.
    pub fn id(&self) -> &str {
        &self.model.id
    }

    /// Vectors of unit length, and none for blank text. Long text is the mean of its windows.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Option<Vec<f32>>>> {
        self.measure(texts, Overflow::Chunk).map(values)
    }

    pub fn measure(&self, texts: &[&str], overflow: Overflow) -> Result<Vec<Measured<Vec<f32>>>> {
        let (mut texts, indexes) = distinct(texts.iter().map(|text| text.trim()));
        let lowered: Vec<String>;
        if self.lowercase {
            lowered = texts.iter().map(|text| text.to_lowercase()).collect();
            texts = lowered.iter().map(String::as_str).collect();
        }
        let (tokens, cpu) = (&self.model.tokens, Cpu::best());
        let texts = tokens.of(&texts)?;
        let windows: Vec<_> = texts.iter().map(|text| tokens.windows(text, overflow)).collect();
        let wanted = if self.pooling == Pooling::First { Wanted::First } else { Wanted::All };
        // A sum points the same way as the mean.
        let pool = |rows: Matrix| if self.pooling == Pooling::Max { rows.column_maxima() } else { rows.column_sums() };
        let pooled = self.model.run(&windows, |encoder, batch| encoder.apply(batch, wanted, None), pool)?;
        let join = |windows: &Vec<Vec<f32>>| {
            let width = windows.first()?.len();
            let mut vector = pool(Matrix::new(&windows.concat(), width));
            cpu.normalise(&mut vector, width);
            Some(vector)
        };
        let result =
            |index: usize| Measured { value: join(&pooled[index]), over_long: texts[index].len() > tokens.room(1) };
        Ok(indexes.into_iter().map(result).collect())
    }
}

/// As the model's modules say. A plain encoder gets the mean.
fn pooling(repo: &Repo) -> Result<Pooling> {
    let mut pooling = Pooling::Mean;
    for module in repo.json("modules.json")?.as_array().into_iter().flatten() {
        match module["type"].as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default() {
            "Transformer" | "Normalize" => {}
            "Pooling" => {
                let file = format!("{}/config.json", module["path"].as_str().unwrap_or_default());
                repo.file(&file)?;
                let settings = repo.json(&file)?;
                // Older versions have a switch for each mode, and newer ones name it.
                let switches = settings.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
                let modes = switches.filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
                pooling = match modes.chain(settings["pooling_mode"].as_str()).collect::<Vec<_>>()[..] {
                    ["cls" | "cls_token"] => Pooling::First,
                    ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Pooling::Mean,
                    ["max" | "max_tokens"] => Pooling::Max,
                    ref modes => return Err(repo.fault(format!("its pooling {modes:?} is not supported."))),
                };
            }
            other => return Err(repo.fault(format!("its module {other:?} is not supported."))),
        }
    }
    Ok(pooling)
}
