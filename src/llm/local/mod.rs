//! Chat models of the Llama and Qwen families that run in this process. Every function here blocks.

mod attention;
mod checkpoint;
mod config;
mod decoder;
mod gguf;
mod ops;
mod prompt;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{Device, Tensor};
use candle_transformers::generation::LogitsProcessor;
use secondread_kernels::{all_finite, pool};
use sha2::{Digest, Sha256};

use self::checkpoint::{Checkpoint, Source};
use self::decoder::{BATCH, Decoder};
use self::prompt::Prompter;
use super::json::without_thinking;
use super::{Ending, Failure, Reply, Request, Usage};
use crate::encoders::ops::Engine;
use crate::encoders::shared;
use crate::error::{Error, Result};

/// A message with more bytes than this for each token of the context is refused without counting its tokens.
const MOST_BYTES_PER_TOKEN: usize = 64;

pub struct LocalModel {
    prompter: Prompter,
    /// The tokens that end a reply.
    ends: Vec<u32>,
    context: usize,
    decoder: Mutex<Decoder>,
}

impl LocalModel {
    /// `name` is a model on the hub, a folder, a `.gguf` file, or `owner/model/file.gguf` on the hub.
    pub fn load(name: &str) -> Result<Arc<Self>> {
        let source = Source::find(name)?;
        shared(source.id()?, || Self::on(&Engine::best()?, source.open()?))
    }

    fn on(engine: &Engine, checkpoint: Checkpoint) -> Result<Self> {
        let Checkpoint { config, arrays, prompter, ends } = checkpoint;
        let context = config.context;
        Ok(Self { prompter, ends, context, decoder: Mutex::new(Decoder::load(engine, config, &arrays)?) })
    }

    /// Calls take turns. Once `stop` is true, the call ends after the step in progress.
    pub fn chat(&self, request: &Request, stop: &dyn Fn() -> bool) -> Result<Reply, Failure> {
        let prompt = self.prompt(request)?;
        let decoder = &mut *self.decoder.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = decoder.rewind(&prompt);
        let mut logits = Vec::new();
        let mut read = |tokens: &[u32], is_prompt: bool, predicts: bool| {
            if stop() {
                return Err(Failure::Busy { message: "The call was stopped.".into(), wait: None });
            }
            pool::run(|| decoder.read(tokens, is_prompt, predicts)).map_err(failed)
        };
        for start in (cached..prompt.len()).step_by(BATCH) {
            let end = prompt.len().min(start + BATCH);
            logits = read(&prompt[start..end], true, end == prompt.len())?;
        }

        let mut sampler = LogitsProcessor::new(seed(&prompt, request.seed), request.temperature, None);
        let mut written = Vec::new();
        let ending = loop {
            let token = sample(&mut sampler, logits).map_err(failed)?;
            if self.ends.contains(&token) {
                break Ending::Finished;
            }
            written.push(token);
            if written.len() >= request.max_tokens as usize {
                break Ending::CutOff;
            }
            logits = read(&[token], false, true)?;
        };
        let raw = self.prompter.decode(&written).map_err(failed)?;
        let output = written.len() as u32 + u32::from(ending == Ending::Finished);
        let usage = Usage { input: prompt.len() as u32, cached: cached as u32, output };
        Ok(Reply { text: without_thinking(&raw), ending, usage: Some(usage), raw })
    }

    /// The tokens of a request that fits the context.
    fn prompt(&self, request: &Request) -> Result<Vec<u32>, Failure> {
        let (context, reply) = (self.context, request.max_tokens as usize);
        if !(1..context).contains(&reply) {
            return Err(Failure::Fatal(format!(
                "The longest reply is {reply} tokens, and this model's context of {context} must hold the prompt too."
            )));
        }
        let overflow = |used| Failure::Overflow { used, room: Some((context - reply) as u32) };
        let message = [request.prefix.as_str(), &request.rest].concat();
        if message.len() > MOST_BYTES_PER_TOKEN * context {
            return Err(overflow(None));
        }
        let prompt = self.prompter.encode(&message).map_err(|error| Failure::Rejected(error.to_string()))?;
        if prompt.len() + reply > context { Err(overflow(Some(prompt.len() as u32))) } else { Ok(prompt) }
    }
}

fn seed(prompt: &[u32], draw: u64) -> u64 {
    let hash = prompt
        .iter()
        .fold(Sha256::new_with_prefix(draw.to_le_bytes()), |hash, token| hash.chain_update(token.to_le_bytes()));
    u64::from_le_bytes(*hash.finalize().first_chunk().expect("a hash is longer"))
}

fn sample(sampler: &mut LogitsProcessor, logits: Vec<f32>) -> Result<u32> {
    if !all_finite(&logits) {
        return Err(Error::invalid("its results are not numbers, so its weights may be damaged."));
    }
    let count = logits.len();
    Ok(sampler.sample(&Tensor::from_vec(logits, count, &Device::Cpu)?)?)
}

fn failed(error: Error) -> Failure {
    Failure::Fatal(format!("The local model failed: {}", error.to_string().lines().next().unwrap_or_default()))
}
