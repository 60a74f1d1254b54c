//! A stack of layers on embeddings: any of the encoders, or BART's decoder.

use secondread_kernels::pool;

use super::config::{Family, Stack};
use super::layers::{Layer, Parts, States};
use super::ops::{Norm, select_rows};
use super::tokens::Window;
use super::weights::Array;
use crate::error::{Error, Result};

pub struct Encoder {
    embeddings: Embeddings,
    layers: Vec<Layer>,
}

/// The tokens whose final states are wanted. The last layer computes no others.
#[derive(Clone, Copy)]
pub enum Wanted {
    All,
    First,
    Last,
}

impl Encoder {
    /// Reads only the first `layers`.
    pub fn load(parts: &Parts, layers: usize) -> Result<Self> {
        let (base, stack) = (base(parts), Stack { layers, ..parts.config.stack });
        match parts.config.family {
            Family::Bart => Self::of_bart(parts, "encoder", stack),
            family => {
                let names = ["word_embeddings", "position_embeddings", "token_type_embeddings", "LayerNorm"];
                let embeddings = Embeddings::load(parts, names.map(|name| format!("{base}embeddings.{name}")))?;
                let part = if family == Family::DistilBert { "transformer" } else { "encoder" };
                Ok(Self { embeddings, layers: load_layers(parts, &format!("{base}{part}.layer"), stack, false)? })
            }
        }
    }

    /// `side` is "encoder" or "decoder".
    pub fn of_bart(parts: &Parts, side: &str, stack: Stack) -> Result<Self> {
        let base = base(parts);
        // The tables of words are one, and a checkpoint may hold it under any of its names.
        let words = ["shared", "encoder.embed_tokens", "decoder.embed_tokens"].map(|name| format!("{base}{name}"));
        let words =
            words.iter().find(|name| parts.weights.shape(&format!("{name}.weight")).is_some()).unwrap_or(&words[0]);
        let [positions, types, norm, layers] = ["embed_positions", "embed_types", "layernorm_embedding", "layers"]
            .map(|name| format!("{base}{side}.{name}"));
        let embeddings = Embeddings::load(parts, [words.clone(), positions, types, norm])?;
        Ok(Self { embeddings, layers: load_layers(parts, &layers, stack, side == "decoder")? })
    }

    /// `encoded` is what a decoder attends to.
    pub fn apply(&self, batch: &[&Window], wanted: Wanted, encoded: Option<&States>) -> Result<States> {
        let mut states = self.embeddings.apply(batch)?;
        let Some((last, earlier)) = self.layers.split_last() else { return wanted.of(&states) };
        for layer in earlier {
            states = layer.apply(&states, &states, encoded)?;
        }
        last.apply(&wanted.of(&states)?, &states, encoded)
    }
}

impl Wanted {
    fn of(self, states: &States) -> Result<States> {
        let rows = match self {
            Self::All => return Ok(states.clone()),
            Self::First => select_rows(&states.rows, states.spans.iter().map(|span| span.start))?,
            Self::Last => select_rows(&states.rows, states.spans.iter().map(|span| span.end - 1))?,
        };
        Ok(States { rows, spans: (0..states.spans.len()).map(|row| row..row + 1).collect() })
    }
}

/// What the names of the encoder's weights start with in a checkpoint that has a head.
pub fn base(parts: &Parts) -> &'static str {
    let marks = ["embeddings.word_embeddings.weight", "encoder.embed_positions.weight"];
    let is_used = |base: &&str| marks.iter().any(|mark| parts.weights.shape(&format!("{base}{mark}")).is_some());
    ["bert.", "distilbert.", "roberta.", "deberta.", "model."].into_iter().find(is_used).unwrap_or("")
}

fn load_layers(parts: &Parts, name: &str, stack: Stack, is_decoder: bool) -> Result<Vec<Layer>> {
    let distances = parts.config.distances.as_ref().map(|distances| {
        let (base, shape) = (base(parts), [distances.rows(), parts.config.width]);
        let table = parts.weights.get(&format!("{base}encoder.rel_embeddings.weight"), &shape)?;
        match distances.normalised {
            true => parts.norm(&format!("{base}encoder.LayerNorm"))?.of_numbers(table.values().to_vec()),
            false => table.tensor(parts.engine.device()),
        }
    });
    let distances = distances.transpose()?;
    let names: Vec<_> = (0..stack.layers).map(|index| format!("{name}.{index}")).collect();
    let load = |name: &String| {
        let mut layer = Layer::load(parts, name, stack, is_decoder)?;
        distances.iter().try_for_each(|embedded| layer.add_distances(parts, name, embedded))?;
        Ok(layer)
    };
    pool::map(&names, load).into_iter().collect()
}

/// The tables stay in the checkpoint's file, since a batch reads few of their rows.
struct Embeddings {
    words: Array,
    /// With the row of the first position.
    positions: Option<(Array, usize)>,
    types: Option<Array>,
    norm: Norm,
}

impl Embeddings {
    fn load(parts: &Parts, [words, positions, types, norm]: [String; 4]) -> Result<Self> {
        let rows = |name: &str| parts.weights.shape(&format!("{name}.weight"))?.first().copied();
        let table = |name: &str, least: usize| {
            parts.weights.get(&format!("{name}.weight"), &[rows(name).unwrap_or(0).max(least), parts.config.width])
        };
        let from = |first: usize| table(&positions, first + parts.config.window).map(|table| (table, first));
        Ok(Self {
            words: table(&words, 1)?,
            positions: parts.config.first_position.map(from).transpose()?,
            types: rows(&types).map(|_| table(&types, 1)).transpose()?,
            norm: parts.norm(&norm)?,
        })
    }

    fn apply(&self, batch: &[&Window]) -> Result<States> {
        let (vocabulary, width) = (self.words.shape()[0], self.words.shape()[1]);
        let ids: Vec<u32> = batch.iter().flat_map(|window| &window.ids).copied().collect();
        if ids.iter().any(|&id| id as usize >= vocabulary) {
            return Err(Error::invalid("The model's tokenizer does not belong to its weights: it has more tokens."));
        }
        let mut sums = vec![0.0; ids.len() * width];
        self.words.values().add_rows(&ids, width, &mut sums);
        if let Some(table) = &self.types {
            let last = table.shape()[0] as u32 - 1;
            let types: Vec<_> = batch.iter().flat_map(|window| &window.types).map(|kind| last.min(*kind)).collect();
            table.values().add_rows(&types, width, &mut sums);
        }
        if let Some((table, first)) = &self.positions {
            let rows = batch.iter().flat_map(|window| *first as u32..(first + window.ids.len()) as u32);
            table.values().add_rows(&rows.collect::<Vec<_>>(), width, &mut sums);
        }
        let spans = batch.iter().scan(0, |end, window| Some(std::mem::replace(end, *end + window.ids.len())..*end));
        Ok(States { rows: self.norm.of_numbers(sums)?, spans: spans.collect() })
    }
}
