//! Trying a local model before a run depends on it.

use std::time::Instant;

use serde_json::json;

use super::output::Output;
use crate::encoders::pool;
use crate::error::{Error, Result};
use crate::llm::local::LocalModel;
use crate::llm::{Ending, Failure, Request};
use crate::text::counted;

#[derive(clap::Args)]
pub struct Chat {
    /// A Hugging Face name, a folder or a GGUF file.
    model: String,
    /// Each is a conversation of its own. The model always takes the likeliest token.
    #[arg(required = true)]
    messages: Vec<String>,
    /// The longest reply, thinking included.
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_tokens: u32,
}

impl Chat {
    pub fn run(self, out: Output) -> Result<()> {
        pool::stay_in_foreground();
        let model = LocalModel::load(&self.model)?;
        for message in self.messages {
            let request = Request { rest: message, max_tokens: self.max_tokens, ..Request::default() };
            let started = Instant::now();
            let reply = model.chat(&request, &|| false).map_err(|failure| match failure {
                Failure::Overflow { room: Some(room), .. } => {
                    Error::TooLarge(format!("{failure} Beside the reply, it has room for {}.", counted(room, "token")))
                }
                failure => Error::invalid(failure.to_string()),
            })?;
            let (seconds, usage) = (started.elapsed().as_secs_f64(), reply.usage.unwrap_or_default());
            let line = json!({
                "reply": reply.text, "ending": reply.ending, "seconds": seconds,
                "input_tokens": usage.input, "cached_tokens": usage.cached, "output_tokens": usage.output,
            });
            out.print(&line, |_| reply.text.clone())?;
            if !out.json {
                let cut = if reply.ending == Ending::CutOff { " The reply is cut off by --max-tokens." } else { "" };
                let (read, written) = (counted(usage.input - usage.cached, "token"), usage.output);
                eprintln!("Read {read} and wrote {written} in {seconds:.1} s.{cut}");
            }
        }
        Ok(())
    }
}
