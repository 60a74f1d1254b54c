//! The network of all families. They differ in which biases and norms their checkpoints hold.

use candle_core::Tensor;
use secondread_kernels::pool;

use super::attention::{Angles, Memory, last_rows};
use super::checkpoint::{Arrays, Stored};
use super::config::Config;
use super::ops::{Linear, Norm};
use crate::encoders::ops::{Engine, matrix};
use crate::error::{Error, Result};

/// How many tokens of a prompt are read at once.
pub const BATCH: usize = 252;
const EMBEDDINGS: &str = "model.embed_tokens";

pub struct Decoder {
    engine: Engine,
    config: Config,
    embeddings: Stored,
    layers: Vec<Layer>,
    norm: Norm,
    head: Linear,
    /// The positions that the layers hold, and the tokens of those that came from a prompt.
    length: usize,
    prompt: Vec<u32>,
}

impl Decoder {
    pub fn load(engine: &Engine, config: Config, arrays: &Arrays) -> Result<Self> {
        let parts = Parts { engine, config: &config, arrays };
        let embeddings = arrays.get(&format!("{EMBEDDINGS}.weight"), &[config.vocabulary, config.width])?;
        // If a layer is missing, this names it before anything is copied.
        parts.norm(&format!("model.layers.{}.input_layernorm", config.layers - 1), config.width)?;
        let layers = pool::map(&Vec::from_iter(0..config.layers), |&index| Layer::load(&parts, index));
        Ok(Self {
            engine: engine.clone(),
            embeddings,
            layers: layers.into_iter().collect::<Result<_>>()?,
            norm: parts.norm("model.norm", config.width)?,
            head: parts.linear(if config.is_tied { EMBEDDINGS } else { "lm_head" }, config.width, config.vocabulary)?,
            length: 0,
            prompt: Vec::new(),
            config,
        })
    }

    /// Keeps the start that `prompt` shares with the last one, and gives its length. A token is always left to read.
    ///
    /// Where rounding depends on the batch, only whole batches are kept, so that no reply depends on the call before.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        let shared = self.prompt.iter().zip(&prompt[..prompt.len() - 1]).take_while(|(old, new)| old == new).count();
        let is_exact = self.layers.iter().all(Layer::is_exact);
        self.length = if is_exact { shared } else { shared - shared % BATCH };
        self.prompt.truncate(self.length);
        self.length
    }

    /// Reads the next tokens. If it `predicts`, it gives the logits of the one after them.
    pub fn read(&mut self, tokens: &[u32], is_prompt: bool, predicts: bool) -> Result<Vec<f32>> {
        let start = self.length;
        let angles = Angles::new(&self.engine, &self.config.rope, start..start + tokens.len())?;
        let mut states = self.embed(tokens)?;
        for (index, layer) in self.layers.iter_mut().enumerate() {
            // Of the last layer, later tokens need only the keys and values.
            let wanted = if index + 1 < self.config.layers { tokens.len() } else { 1 };
            states = layer.apply(&states, start, &angles, wanted)?;
        }
        self.length += tokens.len();
        if is_prompt {
            self.prompt.extend(tokens);
        }
        if !predicts {
            return Ok(Vec::new());
        }
        Ok(self.head.apply(&self.norm.apply(&states)?, None)?.squeeze(0)?.to_vec1()?)
    }

    fn embed(&self, tokens: &[u32]) -> Result<Tensor> {
        let (table, mut numbers) = (self.embeddings.rows(), Vec::with_capacity(tokens.len() * self.config.width));
        for &token in tokens {
            let row = table.row(token as usize);
            numbers
                .extend(row.ok_or_else(|| Error::invalid(format!("its weights lack its token {token}.")))?.to_vec()?);
        }
        matrix(numbers, self.config.width, self.engine.device())
    }
}

struct Layer {
    first_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Qwen3 normalises each head of the queries and of the keys.
    head_norms: [Option<Norm>; 2],
    memory: Memory,
    output: Linear,
    second_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(parts: &Parts, index: usize) -> Result<Self> {
        let Config { width, inner, heads, key_heads, head, .. } = *parts.config;
        let name = |part: &str| format!("model.layers.{index}.{part}");
        let head_norm =
            |part| parts.arrays.has(&format!("{}.weight", name(part))).then(|| parts.norm(&name(part), head));
        Ok(Self {
            first_norm: parts.norm(&name("input_layernorm"), width)?,
            query: parts.linear(&name("self_attn.q_proj"), width, heads * head)?,
            key: parts.linear(&name("self_attn.k_proj"), width, key_heads * head)?,
            value: parts.linear(&name("self_attn.v_proj"), width, key_heads * head)?,
            head_norms: [head_norm("self_attn.q_norm").transpose()?, head_norm("self_attn.k_norm").transpose()?],
            memory: Memory::new(parts.engine, parts.config)?,
            output: parts.linear(&name("self_attn.o_proj"), heads * head, width)?,
            second_norm: parts.norm(&name("post_attention_layernorm"), width)?,
            gate: parts.linear(&name("mlp.gate_proj"), width, inner)?,
            up: parts.linear(&name("mlp.up_proj"), width, inner)?,
            down: parts.linear(&name("mlp.down_proj"), inner, width)?,
        })
    }

    fn is_exact(&self) -> bool {
        [&self.query, &self.key, &self.value, &self.output, &self.gate, &self.up, &self.down]
            .into_iter()
            .all(Linear::is_exact)
    }

    /// Remembers `states`, which begin at position `start`, and gives the next states of the last `wanted`.
    fn apply(&mut self, states: &Tensor, start: usize, angles: &Angles, wanted: usize) -> Result<Tensor> {
        let placed = |rows: Tensor, norm: &Option<Norm>| match norm {
            Some(norm) => angles.rotate(&norm.apply(&rows)?),
            None => angles.rotate(&rows),
        };
        let normed = self.first_norm.apply(states)?;
        let keys = placed(self.key.apply(&normed, None)?, &self.head_norms[1])?;
        self.memory.write(start, &keys, &self.value.apply(&normed, None)?)?;
        let queries = placed(self.query.apply(&last_rows(&normed, wanted)?, None)?, &self.head_norms[0])?;
        let states = self.output.apply(&self.memory.attend(&queries)?, Some(&last_rows(states, wanted)?))?;
        let inner = self.up.apply_gated(&self.gate, &self.second_norm.apply(&states)?)?;
        self.down.apply(&inner, Some(&states))
    }
}

/// Builds operations from a checkpoint.
struct Parts<'a> {
    engine: &'a Engine,
    config: &'a Config,
    arrays: &'a Arrays,
}

impl Parts<'_> {
    fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let bias = format!("{name}.bias");
        let bias = self.arrays.has(&bias).then(|| self.arrays.get(&bias, &[outputs])?.rows().to_vec()).transpose()?;
        Linear::new(self.engine, self.arrays.get(&format!("{name}.weight"), &[outputs, inputs])?.rows(), bias)
    }

    fn norm(&self, name: &str, size: usize) -> Result<Norm> {
        let weight = self.arrays.get(&format!("{name}.weight"), &[size])?.rows().tensor(self.engine.device())?;
        Ok(Norm { engine: self.engine.clone(), weight, epsilon: self.config.epsilon })
    }
}
