//! What every client of an outside service shares.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};

pub const USER_AGENT: &str = concat!("secondread/", env!("CARGO_PKG_VERSION"));

/// Call it before building a client by other means than `client`.
pub fn prepare_tls() {
    // An error only means that a provider is installed already.
    #[allow(deprecated, reason = "ring is the provider that the crate is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// It follows no redirect, which could carry a key or a password to another host.
pub fn client() -> anyhow::Result<reqwest::Client> {
    prepare_tls();
    let builder = reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(20));
    Ok(builder.redirect(reqwest::redirect::Policy::none()).build()?)
}

/// A reply's body. None if it is over `most_bytes`, of which no more is read.
pub async fn body(reply: &mut reqwest::Response, most_bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// `Retry-After`, as seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || {
        let at = chrono::DateTime::parse_from_rfc2822(value).ok()?;
        Some((at.to_utc() - chrono::Utc::now()).to_std().unwrap_or_default())
    };
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(date)
}
