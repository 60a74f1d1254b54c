//! What the commands that ask a model share.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use sqlx::PgPool;

use super::serve::stop_signal;
use crate::accounts::Access;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::jobs;
use crate::llm::Kind;
use crate::runs::models::ModelChoice;
use crate::runs::providers::{self, Provider};
use crate::runs::{self, Run, control};
use crate::text::{counted, grouped};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// openai (any compatible server), anthropic, gemini or local, or the name of one of the site's providers.
    /// Keys come from OPENAI_API_KEY, ANTHROPIC_API_KEY and GEMINI_API_KEY.
    #[arg(long, value_name = "KIND")]
    pub provider: String,
    /// For local: a Hugging Face name, a folder or a GGUF file.
    #[arg(long, value_name = "NAME")]
    pub model: String,
    #[command(flatten)]
    pub options: ModelOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// The server's address, such as http://localhost:8080/v1. By default the maker's own API.
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable with the key for that address. Without it, one on another machine is sent no key. It is remembered, like the next four.
    #[arg(long, value_name = "NAME_API_KEY")]
    key_variable: Option<String>,
    /// Calls in flight, over all runs on this provider. At first 4.
    #[arg(long, value_name = "N")]
    concurrency: Option<i32>,
    /// The most calls a minute.
    #[arg(long, value_name = "N")]
    per_minute: Option<i32>,
    /// How long a call may take. At first 300.
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<i32>,
    /// How often a call is repeated when the provider is overloaded or silent. At first 5.
    #[arg(long, value_name = "N")]
    retries: Option<i32>,
    /// The longest reply, thinking included. By default it depends on the task.
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// Runs share stored replies. Another number draws new ones.
    #[arg(long, value_name = "N")]
    draw: Option<u32>,
    /// The price of a million input tokens, in any currency.
    #[arg(long, value_name = "PRICE")]
    input_price: Option<f64>,
    /// That of a million cached ones. By default the same.
    #[arg(long, value_name = "PRICE")]
    cached_price: Option<f64>,
    /// That of a million output tokens.
    #[arg(long, value_name = "PRICE")]
    output_price: Option<f64>,
    /// Pause before spending more than this. It needs the prices.
    #[arg(long, value_name = "AMOUNT")]
    cap: Option<f64>,
}

impl ModelArgs {
    pub async fn choice(self, db: &PgPool) -> Result<ModelChoice> {
        self.options.choice(db, &self.provider, self.model).await
    }
}

impl ModelOptions {
    /// A provider that is new to the site is added to it, but not offered to researchers.
    pub async fn choice(self, db: &PgPool, provider: &str, model: String) -> Result<ModelChoice> {
        let described = Kind::from_str(provider, true).ok().map(|kind| Provider::of(kind, self.base_url.as_deref()));
        if described.is_none() && self.base_url.is_some() {
            return Err(Error::invalid("With --base-url, --provider is openai, anthropic or gemini."));
        }
        let known = providers::find(db, described.as_ref().map_or(provider, |one| &one.name)).await?;
        let limit = self.concurrency.or(self.per_minute).or(self.timeout).or(self.retries);
        let changed = known.is_none() || limit.is_some() || self.key_variable.is_some();
        let mut provider = known.or(described).ok_or_else(|| {
            Error::invalid(format!(
                "There is no provider {provider:?}. The kinds are openai, anthropic, gemini and local."
            ))
        })?;
        if changed {
            provider.key_variable = self.key_variable.unwrap_or(provider.key_variable);
            provider.concurrency = self.concurrency.unwrap_or(provider.concurrency);
            provider.per_minute = self.per_minute.or(provider.per_minute);
            provider.timeout_seconds = self.timeout.unwrap_or(provider.timeout_seconds);
            provider.retries = self.retries.unwrap_or(provider.retries);
            providers::save(db, None, &provider).await?;
        }
        if self.base_url.is_some() && provider.key_variable.is_empty() {
            eprintln!("This address is sent no key. If it needs one, name its variable with --key-variable.");
        }
        let Self { max_tokens, temperature, draw, input_price, cached_price, output_price, cap, .. } = self;
        Ok(ModelChoice {
            provider: provider.name,
            model,
            max_tokens,
            temperature,
            draw,
            input_price,
            cached_price,
            output_price,
            cap,
        })
    }
}

/// Set while a run is under way that answers the first Ctrl-C by pausing.
pub static STOPS_BY_ITSELF: AtomicBool = AtomicBool::new(false);

/// Does a run in this process, with a progress bar, and fails unless it gets done.
pub async fn carry_out(db: &PgPool, config: &Config, access: &Access, run: &Run) -> Result<Run> {
    if run.status == "done" {
        return runs::get(db, access, run.id).await;
    }
    let style = ProgressStyle::with_template("{bar:40} {percent}% {elapsed}").expect("it is a valid template");
    let bar = ProgressBar::new(1000).with_style(style);
    let show = async {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            if let Ok(run) = runs::get(db, access, run.id).await {
                bar.set_position((1000.0 * run.progress) as u64);
            }
        }
    };
    let interrupted = stop_signal()?;
    let pause = async {
        interrupted.cancelled().await;
        bar.suspend(|| eprintln!("Waiting for the work in flight, so that it is kept. Press Ctrl-C again to drop it."));
        // It fails only if the run has ended, or the database is gone and the work fails too.
        let _ = control::pause(db, access, run.id).await;
        std::future::pending().await
    };
    STOPS_BY_ITSELF.store(run.kind.is_long(), Relaxed);
    let outcome = tokio::select! {
        outcome = jobs::perform_here(db, config, run.id) => outcome,
        never = pause, if run.kind.is_long() => never,
        never = show, if !bar.is_hidden() => never,
    };
    STOPS_BY_ITSELF.store(false, Relaxed);
    bar.finish_and_clear();
    let run = runs::get(db, access, run.id).await?;
    if let Some(usage) = &run.usage {
        let tokens = usage.input_tokens.zip(usage.output_tokens);
        let tokens = tokens.map(|(input, output)| format!(" Tokens: {} in, {} out.", grouped(input), grouped(output)));
        let spent = usage.spent.map(|spent| format!(" Spent: {spent:.4}."));
        let (calls, reused, cut) = (counted(usage.calls, "call"), usage.reused, usage.bodies_cut);
        eprintln!(
            "{calls} answered, {reused} from stored replies, {cut} with the paper cut short.{}{}",
            tokens.unwrap_or_default(),
            spent.unwrap_or_default()
        );
    }
    outcome?;
    if run.status == "done" {
        return Ok(run);
    }
    let why = run.error.map(|why| why + " ").unwrap_or_default();
    Err(Error::conflict(format!("The run is {}. {why}The same command goes on where it stopped.", run.status)))
}

/// After the results are printed: they cover only the calls that got a reply.
pub fn require_no_failed_call(run: &Run) -> Result<()> {
    match run.failed_calls() {
        0 => Ok(()),
        failed => Err(Error::conflict(format!(
            "{} failed, so the result covers only the rest. The run's page says why. The same command tries them again.",
            counted(failed, "call")
        ))),
    }
}
