//! Asking a language model one thing, on a server or in this process. No web and no project tables.

pub mod hosted;
pub mod json;
pub mod local;
pub mod refusal;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Kind {
    /// OpenAI, or any server with its API: vLLM, Ollama, llama.cpp.
    Openai,
    Anthropic,
    Gemini,
    /// In the worker itself.
    Local,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Openai => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Local => "local",
        }
    }
}

/// One user message, in two parts.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub model: String,
    /// The start of the message, which other calls share, so that it can be cached. It may be empty.
    pub prefix: String,
    pub rest: String,
    pub max_tokens: u32,
    /// Without it a server uses its own default, and a local model takes the likeliest token.
    pub temperature: Option<f64>,
    /// With the prompt, it fixes what a local model samples.
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// Without the model's thinking.
    pub text: String,
    pub ending: Ending,
    /// Absent if the server did not count.
    pub usage: Option<Usage>,
    /// The reply as it came.
    pub raw: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Ending {
    Finished,
    CutOff,
    Refused,
}

impl Ending {
    pub fn title(&self) -> &'static str {
        match self {
            Self::Finished => "Finished",
            Self::CutOff => "Cut off",
            Self::Refused => "Refused",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// With the cached ones.
    pub input: u32,
    pub cached: u32,
    /// With those of thinking.
    pub output: u32,
}

/// Why a call gave no reply. Messages never hold a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// Throttled, overloaded, timed out or unreachable: the same call may work later.
    #[error("{message}")]
    Busy { message: String, wait: Option<Duration> },
    /// The prompt does not fit. `used` is its tokens and `room` the most that a prompt may have, where they are told.
    #[error("The prompt is too long for the model.")]
    Overflow { used: Option<u32>, room: Option<u32> },
    /// This call is refused, but others may work.
    #[error("{0}")]
    Rejected(String),
    /// No call will work: a bad key, a spent quota, an unknown model.
    #[error("{0}")]
    Fatal(String),
}
