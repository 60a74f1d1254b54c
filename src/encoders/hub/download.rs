//! Fetching one file from the hub.

use std::io::{Read, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, redirect};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::outside::{USER_AGENT, prepare_tls};

const MOST_REDIRECTS: usize = 10;
/// For an answer, and for each piece of it.
const PATIENCE: Duration = Duration::from_secs(300);
/// Smaller files arrive too soon for a word of progress.
const LARGE_BYTES: u64 = 4 << 20;

/// A file whose headers have arrived.
pub struct Download {
    label: String,
    response: Response,
    pub commit: Option<String>,
    pub etag: Option<String>,
    sha256: Option<String>,
}

impl Download {
    /// None if the hub has no such file.
    pub fn start(model: &str, revision: &str, file: &str) -> Result<Option<Self>> {
        let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let address = format!("{}/{model}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'));
        let mut url = Url::parse(&address).map_err(|_| Error::invalid("HF_ENDPOINT is not a web address."))?;
        let (hub, token) = (url.origin(), token());
        prepare_tls();
        let client =
            Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(20)).timeout(PATIENCE);
        let client = client.redirect(redirect::Policy::none()).build().map_err(anyhow::Error::from)?;
        // Redirects are followed here, since the first answer names the revision and only the hub may see the token.
        let (mut commit, mut linked) = (None, None);
        for _ in 0..MOST_REDIRECTS {
            let request = match token.as_ref().filter(|_| url.origin() == hub) {
                Some(token) => client.get(url.clone()).bearer_auth(token),
                None => client.get(url.clone()),
            };
            let response = request.send().map_err(|error| failed(file, error.without_url()))?;
            let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
            let tag = |name| header(name).map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_owned());
            commit = commit.or(header("x-repo-commit"));
            linked = linked.or(tag("x-linked-etag"));
            match (response.status(), header("location").and_then(|next| url.join(&next).ok())) {
                (StatusCode::OK, _) => {
                    let (etag, sha256) = (linked.clone().or(tag("etag")), linked.filter(|tag| tag.len() == 64));
                    return Ok(Some(Self { label: format!("{model}/{file}"), response, commit, etag, sha256 }));
                }
                (status, Some(next)) if status.is_redirection() => url = next,
                (StatusCode::NOT_FOUND, _) if url.origin() == hub => return Ok(None),
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                    return Err(Error::invalid(
                        "there is no such folder, and the hub has no such model or does not give it out. Check the \
                         name, and set HF_TOKEN if the model is private or gated.",
                    ));
                }
                (status, _) => {
                    return Err(Error::invalid(format!("the hub answered {status} for {file}. Try again later.")));
                }
            }
        }
        Err(Error::invalid(format!("the hub redirects {file} without end.")))
    }

    /// Shows progress if standard error is a terminal, and otherwise logs a line.
    pub fn save(mut self, out: &mut impl Write) -> Result<()> {
        let bar = self.response.content_length().filter(|&bytes| bytes >= LARGE_BYTES).map_or(
            ProgressBar::hidden(),
            |bytes| {
                let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
                let bar = ProgressBar::new(bytes).with_style(style.expect("the template is valid"));
                if bar.is_hidden() {
                    tracing::info!("Downloading {} ({} MB)", self.label, bytes / 1_000_000);
                }
                bar.with_message(self.label.clone()).with_finish(ProgressFinish::AndClear)
            },
        );
        let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
        while let count @ 1.. = self.response.read(&mut buffer).map_err(|error| failed(&self.label, error))? {
            hash.update(&buffer[..count]);
            out.write_all(&buffer[..count]).map_err(|error| failed(&self.label, error))?;
            bar.inc(count as u64);
        }
        if self.sha256.is_some_and(|expected| expected != hex::encode(hash.finalize())) {
            return Err(Error::invalid(format!("{} arrived damaged. Try again.", self.label)));
        }
        Ok(())
    }
}

fn failed(file: &str, cause: impl Into<anyhow::Error>) -> Error {
    Error::invalid(format!(
        "{file} could not be downloaded: {}. A folder that holds the model needs no network.",
        cause.into().root_cause()
    ))
}

/// An empty variable counts as unset.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// From the environment, or as `hf auth login` saved it.
fn token() -> Option<String> {
    let saved = || Some(std::fs::read_to_string(super::cache::home()?.join("token")).ok()?.trim().to_owned());
    setting("HF_TOKEN").or_else(saved).filter(|token| !token.is_empty())
}
