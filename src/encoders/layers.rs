//! The layers that all architectures share, and the names under which each stores their weights.

use std::ops::Range;

use candle_core::Tensor;
use secondread_kernels::{Activation, Arithmetic, Sequence};

use super::config::{Config, Family, Stack};
use super::ops::{Attention, Engine, Linear, Norm, Relative};
use super::weights::{Array, Weights};
use crate::error::Result;

/// Builds operations from a checkpoint.
pub struct Parts<'a> {
    pub engine: &'a Engine,
    pub arithmetic: Arithmetic,
    pub config: &'a Config,
    pub weights: Weights,
}

impl Parts<'_> {
    pub fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let weights = self.weights.get(&format!("{name}.weight"), &[outputs, inputs])?;
        Linear::new(self.engine, self.arithmetic, &weights, &self.bias(&format!("{name}.bias"), outputs)?)
    }

    pub fn square(&self, name: &str) -> Result<Linear> {
        self.linear(name, self.config.width, self.config.width)
    }

    /// Zeros if there is none.
    fn bias(&self, name: &str, size: usize) -> Result<Array> {
        self.weights.shape(name).map_or(Ok(Array::new(vec![0.0; size], &[size])), |_| self.weights.get(name, &[size]))
    }

    pub fn norm(&self, name: &str) -> Result<Norm> {
        let is_old = self.weights.shape(&format!("{name}.gamma")).is_some();
        let [weight, bias] = if is_old { ["gamma", "beta"] } else { ["weight", "bias"] }
            .map(|part| self.weights.get(&format!("{name}.{part}"), &[self.config.width]));
        Norm::new(self.engine, &weight?, &bias?, self.config.epsilon)
    }

    /// DeBERTa v1 stores the three projections as one, head by head. `which` counts query, key and value.
    fn interleaved(&self, layer: &str, which: usize) -> Result<Linear> {
        let (width, heads) = (self.config.width, self.config.stack.heads);
        let all = self.weights.get(&format!("{layer}.attention.self.in_proj.weight"), &[3 * width, width])?;
        let (mut own, block) = (vec![0.0; width * width], width / heads * width);
        own.chunks_mut(block).enumerate().for_each(|(head, own)| all.values().read((3 * head + which) * block, own));
        let bias = self.bias(&format!("{layer}.attention.self.{}_bias", ["q", "k", "v"][which]), width)?;
        Linear::new(self.engine, self.arithmetic, &Array::new(own, &[width, width]), &bias)
    }
}

/// Of attention: query, key, value, output and norm. Of the feed-forward half: up, down and norm.
fn names(family: Family) -> ([&'static str; 5], [&'static str; 3]) {
    let like_bert = |[query, key, value]: [&'static str; 3]| {
        let attention = [query, key, value, "attention.output.dense", "attention.output.LayerNorm"];
        (attention, ["intermediate.dense", "output.dense", "output.LayerNorm"])
    };
    match family {
        Family::Bert | Family::Roberta => {
            like_bert(["attention.self.query", "attention.self.key", "attention.self.value"])
        }
        Family::Deberta | Family::DebertaV2 => {
            like_bert(["attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"])
        }
        Family::DistilBert => (
            ["attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"],
            ["ffn.lin1", "ffn.lin2", "output_layer_norm"],
        ),
        Family::Bart => (
            ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj", "self_attn_layer_norm"],
            ["fc1", "fc2", "final_layer_norm"],
        ),
    }
}

/// A batch between two layers: the rows of its sequences, end to end.
#[derive(Clone)]
pub struct States {
    pub rows: Tensor,
    pub spans: Vec<Range<usize>>,
}

struct Attending {
    query: Linear,
    key: Linear,
    value: Linear,
    attention: Attention,
    output: Linear,
    norm: Norm,
}

impl Attending {
    fn load(parts: &Parts, layer: &str, names: [&str; 5], heads: usize, causal: bool) -> Result<Self> {
        let name = |index: usize| format!("{layer}.{}", names[index]);
        let [query, key, value] = [0, 1, 2].map(|which| match parts.config.family {
            Family::Deberta => parts.interleaved(layer, which),
            _ => parts.square(&name(which)),
        });
        let attention = Attention { engine: parts.engine.clone(), heads, causal, relative: None };
        Ok(Self {
            query: query?,
            key: key?,
            value: value?,
            attention,
            output: parts.square(&name(3))?,
            norm: parts.norm(&name(4))?,
        })
    }

    fn apply(&self, asking: &States, seen: &States) -> Result<States> {
        let pairs = asking.spans.iter().cloned().zip(seen.spans.iter().cloned());
        let sequences: Vec<_> = pairs.map(|(queries, keys)| Sequence { queries, keys }).collect();
        let (keys, values) = (self.key.apply(&seen.rows, None)?, self.value.apply(&seen.rows, None)?);
        let mixed = self.attention.apply(&self.query.apply(&asking.rows, None)?, &keys, &values, &sequences)?;
        Ok(States { rows: self.output.add_and_norm(&mixed, &asking.rows, &self.norm)?, spans: asking.spans.clone() })
    }
}

pub struct Layer {
    own: Attending,
    /// A decoder's attention to the encoder.
    cross: Option<Attending>,
    up: Linear,
    activation: Activation,
    down: Linear,
    norm: Norm,
}

impl Layer {
    pub fn load(parts: &Parts, layer: &str, stack: Stack, is_decoder: bool) -> Result<Self> {
        const CROSS: [&str; 5] = [
            "encoder_attn.q_proj",
            "encoder_attn.k_proj",
            "encoder_attn.v_proj",
            "encoder_attn.out_proj",
            "encoder_attn_layer_norm",
        ];
        let (attention, [up, down, norm]) = names(parts.config.family);
        Ok(Self {
            own: Attending::load(parts, layer, attention, stack.heads, is_decoder)?,
            cross: is_decoder.then(|| Attending::load(parts, layer, CROSS, stack.heads, false)).transpose()?,
            up: parts.linear(&format!("{layer}.{up}"), parts.config.width, stack.inner)?,
            activation: parts.config.activation,
            down: parts.linear(&format!("{layer}.{down}"), stack.inner, parts.config.width)?,
            norm: parts.norm(&format!("{layer}.{norm}"))?,
        })
    }

    /// Projects DeBERTa's embeddings of distances, once, since they do not depend on the text.
    pub fn add_distances(&mut self, parts: &Parts, layer: &str, embedded: &Tensor) -> Result<()> {
        let Some(distances) = &parts.config.distances else { return Ok(()) };
        let project = |name: &str| parts.square(&format!("{layer}.attention.self.{name}"))?.apply(embedded, None);
        let (keys, queries) = match parts.config.family {
            Family::Deberta => (project("pos_proj")?, project("pos_q_proj")?),
            _ if distances.share_projections => {
                (self.own.key.apply(embedded, None)?, self.own.query.apply(embedded, None)?)
            }
            _ => (project("pos_key_proj")?, project("pos_query_proj")?),
        };
        let (attention, buckets) = (&mut self.own.attention, distances.table(parts.config.window));
        attention.relative = Some(Relative::new(parts.engine, attention.heads, keys, queries, buckets)?);
        Ok(())
    }

    /// The next states of `wanted`, which are all of `states` or those of one token of each sequence.
    pub fn apply(&self, wanted: &States, states: &States, encoded: Option<&States>) -> Result<States> {
        let mut next = self.own.apply(wanted, states)?;
        if let Some((cross, encoded)) = self.cross.as_ref().zip(encoded) {
            next = cross.apply(&next, encoded)?;
        }
        let inner = self.up.apply(&next.rows, Some(self.activation))?;
        Ok(States { rows: self.down.add_and_norm(&inner, &next.rows, &self.norm)?, spans: next.spans })
    }
}
