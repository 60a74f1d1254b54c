//! A decoder's shape, as `config.json` gives it.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::error::{Error, Result};

const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];
const LARGEST_SIZE: u64 = 1 << 24;

pub struct Config {
    pub vocabulary: usize,
    pub width: usize,
    pub inner: usize,
    pub layers: usize,
    pub heads: usize,
    pub key_heads: usize,
    /// Numbers in a head.
    pub head: usize,
    pub epsilon: f32,
    /// Whether the embeddings are the last layer too.
    pub is_tied: bool,
    /// The most tokens of a prompt and its reply.
    pub context: usize,
    pub rope: Rope,
}

/// Rotary position embedding.
pub struct Rope {
    /// The angle by which each pair of a head turns from one position to the next.
    pub frequencies: Vec<f32>,
    /// Multiplies queries and keys.
    pub gain: f32,
    /// Whether a pair is two neighbours, or lies half a head apart.
    pub interleaved: bool,
}

impl Config {
    pub fn read(config: &Value) -> Result<Self> {
        let unsupported = |what: String| Err(Error::invalid(format!("{what} is not supported.")));
        let family = &config["model_type"];
        if !FAMILIES.iter().any(|known| family == known) {
            return unsupported(format!("a chat model must be one of {}. Its type {family}", FAMILIES.join(", ")));
        }
        if !config["quantization_config"].is_null() {
            return unsupported("a quantised model must be a GGUF file. Its quantization_config".into());
        }
        if let Some(activation) = config["hidden_act"].as_str().filter(|&activation| activation != "silu") {
            return unsupported(format!("its activation {activation:?}"));
        }
        let size = |key: &str, default: Option<usize>| {
            let given = config[key].as_u64().filter(|&size| size <= LARGEST_SIZE).map(|size| size as usize);
            let size = if config[key].is_null() { default } else { given };
            size.filter(|&size| size > 0).ok_or_else(|| unusable(key))
        };
        let (width, heads) = (size("hidden_size", None)?, size("num_attention_heads", None)?);
        let (key_heads, head) = (size("num_key_value_heads", Some(heads))?, size("head_dim", Some(width / heads))?);
        if !heads.is_multiple_of(key_heads) || !head.is_multiple_of(2) {
            return unsupported(format!("attention with {heads} and {key_heads} heads of {head} numbers"));
        }
        let mut context = size("max_position_embeddings", None)?;
        let rope = Rope::read(config, head, &mut context)?;
        if config["use_sliding_window"] == true {
            // Within its window, such a model is like any other.
            context = context.min(size("sliding_window", Some(context))?);
        }
        Ok(Self {
            vocabulary: size("vocab_size", None)?,
            width,
            inner: size("intermediate_size", None)?,
            layers: size("num_hidden_layers", None)?,
            heads,
            key_heads,
            head,
            epsilon: config["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            is_tied: config["tie_word_embeddings"] == true,
            context,
            rope,
        })
    }
}

impl Rope {
    /// YaRN lengthens the `context`.
    fn read(config: &Value, head: usize, context: &mut usize) -> Result<Self> {
        let own = if config["rope_scaling"].is_object() { &config["rope_scaling"] } else { &config["rope_parameters"] };
        let number = |key: &str| {
            let found = [own, &config["rope_parameters"], config].into_iter().find_map(|place| place[key].as_f64());
            found.filter(|&number| number > 0.0).ok_or_else(|| unusable(key))
        };
        if number("partial_rotary_factor").is_ok_and(|share| share != 1.0) {
            return Err(Error::invalid("its rotation of a part of each head is not supported."));
        }
        let base = number("rope_theta").unwrap_or(10_000.0);
        let trained = number("original_max_position_embeddings").unwrap_or(*context as f64);
        let plain = |pair: usize| base.powf(-2.0 * pair as f64 / head as f64);
        let mut gain = 1.0;
        // Each scaling divides some frequencies by a factor, keeps others, and blends those between.
        let blend = |factor: f64, kept: &dyn Fn(usize) -> f64| {
            let share = |pair| kept(pair).clamp(0.0, 1.0);
            (0..head / 2).map(|pair| (plain(pair) * (share(pair) + (1.0 - share(pair)) / factor)) as f32).collect()
        };
        let frequencies = match own["rope_type"].as_str().or(own["type"].as_str()).unwrap_or("default") {
            // Dynamic scaling starts only beyond the context.
            "default" | "none" | "dynamic" => blend(1.0, &|_| 1.0),
            "linear" => blend(number("factor")?, &|_| 0.0),
            "llama3" => {
                let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
                blend(number("factor")?, &|pair| (trained * plain(pair) / TAU - low) / (high - low))
            }
            "yarn" => {
                let factor = number("factor")?;
                let pair_with = |turns: f64| head as f64 / 2.0 * (trained / (turns * TAU)).log(base);
                let first = pair_with(number("beta_fast").unwrap_or(32.0)).floor().max(0.0);
                let last = pair_with(number("beta_slow").unwrap_or(1.0)).ceil().min(head as f64 - 1.0);
                gain = number("attention_factor").unwrap_or(1.0 + 0.1 * factor.max(1.0).ln());
                *context = (*context).max((trained * factor).min(LARGEST_SIZE as f64) as usize);
                blend(factor, &|pair| 1.0 - (pair as f64 - first) / (last - first).max(0.001))
            }
            other => return Err(Error::invalid(format!("its scaling of positions, {other:?}, is not supported."))),
        };
        Ok(Self { frequencies, gain: gain as f32, interleaved: false })
    }
}

fn unusable(key: &str) -> Error {
    Error::invalid(format!("its setting {key} is missing or out of range."))
}
