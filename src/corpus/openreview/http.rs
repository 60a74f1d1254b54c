//! Requests to OpenReview: logging in, waiting out rate limits, retrying, and bounding what comes back.

use std::fmt;
use std::time::Duration;

use anyhow::anyhow;
use chrono::{DateTime, Utc};
use reqwest::{RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::notes::text;
use crate::error::{Error, Result};
use crate::text::records::{Input, Object, Records};

const MOST_JSON_BYTES: usize = 16 << 20;
const TOKEN_SECONDS: u32 = 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    V1,
    V2,
}

#[derive(Clone, Debug)]
pub struct Endpoints {
    pub v1: String,
    pub v2: String,
}

impl Default for Endpoints {
    fn default() -> Self {
        Self { v1: "https://api.openreview.net".into(), v2: "https://api2.openreview.net".into() }
    }
}

#[derive(Clone)]
pub struct Login {
    pub id: String,
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Login").field("id", &self.id).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// For one request, with its whole reply.
    pub timeout: Duration,
    pub retries: u32,
    /// Doubles with each retry.
    pub first_pause: Duration,
    /// A rate limit that lasts longer gives `Error::Throttled`, so that the caller can come back instead of sleeping.
    pub longest_wait: Duration,
    pub most_pdf_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(120),
            retries: 5,
            first_pause: Duration::from_secs(1),
            longest_wait: Duration::from_secs(120),
            most_pdf_bytes: 64 << 20,
        }
    }
}

pub type Query<'a> = &'a [(&'a str, &'a str)];

/// What OpenReview said, if it was no failure.
pub enum Answer<T> {
    Found(T),
    Missing,
    Hidden,
}

impl<T> Answer<T> {
    pub fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }
}

pub struct Http {
    client: reqwest::Client,
    endpoints: Endpoints,
    login: Option<Login>,
    pub limits: Limits,
    /// One for each API version.
    tokens: [Mutex<Option<String>>; 2],
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Http {
    pub fn new(endpoints: Endpoints, login: Option<Login>) -> Result<Self> {
        let client = crate::outside::client()?;
        Ok(Self { client, endpoints, login, limits: Limits::default(), tokens: Default::default() })
    }

    /// The objects of the list `key` in the reply.
    pub async fn list(&self, api: Api, path: &str, query: Query<'_>, key: &str) -> Result<Answer<Vec<Object>>> {
        let body = match self.get(api, path, query, MOST_JSON_BYTES).await? {
            Answer::Found(body) => body,
            Answer::Missing => return Ok(Answer::Missing),
            Answer::Hidden => return Ok(Answer::Hidden),
        };
        let record = Records::new(Input::upload(path, body))?
            .next()
            .transpose()
            .map_err(|error| error.at("OpenReview's reply to"));
        let list = record?.and_then(|mut record| serde_json::from_value(record.object.remove(key)?).ok());
        list.map(Answer::Found).ok_or_else(|| failure(format!("its reply to {path} has no list of {key}")))
    }

    /// None if OpenReview does not give it to this account.
    pub async fn pdf(&self, api: Api, path: &str, query: Query<'_>) -> Result<Option<Vec<u8>>> {
        match self.get(api, path, query, self.limits.most_pdf_bytes).await?.found() {
            Some(body) if !body.windows(5).take(1024).any(|bytes| bytes == b"%PDF-") => {
                Err(failure(format!("its reply to {path} is not a PDF")))
            }
            pdf => Ok(pdf),
        }
    }

    fn url(&self, api: Api, path: &str) -> String {
        let base = if api == Api::V1 { &self.endpoints.v1 } else { &self.endpoints.v2 };
        format!("{}{path}", base.trim_end_matches('/'))
    }

    async fn get(&self, api: Api, path: &str, query: Query<'_>, most_bytes: usize) -> Result<Answer<Vec<u8>>> {
        let mut refused = None;
        loop {
            let token = self.token(api, refused.as_deref()).await?;
            let request = || {
                let request = self.client.get(self.url(api, path)).query(query);
                token.iter().fold(request, RequestBuilder::bearer_auth)
            };
            let reply = self.send(request, most_bytes).await?;
            match reply.status {
                StatusCode::OK => return Ok(Answer::Found(reply.body)),
                _ if reply.wants_login() && token.is_some() && refused.is_none() => refused = token,
                _ if reply.wants_login() => {
                    return Err(Error::forbidden(match token {
                        Some(_) => {
                            "OpenReview asks for a browser check even after logging in again. Import saved replies instead."
                        }
                        None => {
                            "OpenReview answers only those who log in. Give an OpenReview account, or import saved replies."
                        }
                    }));
                }
                StatusCode::FORBIDDEN => return Ok(Answer::Hidden),
                StatusCode::NOT_FOUND => return Ok(Answer::Missing),
                status => return Err(failure(format!("it answered {path} with {status}"))),
            }
        }
    }

    /// Logs in if there is no token yet, or only the one that was just refused.
    async fn token(&self, api: Api, refused: Option<&str>) -> Result<Option<String>> {
        let Some(login) = &self.login else { return Ok(None) };
        let mut token = self.tokens[api as usize].lock().await;
        if token.is_none() || token.as_deref() == refused {
            *token = Some(self.log_in(api, login).await?);
        }
        Ok(token.clone())
    }

    async fn log_in(&self, api: Api, Login { id, password }: &Login) -> Result<String> {
        let body = json!({"id": id, "password": password, "expiresIn": TOKEN_SECONDS});
        let reply = self.send(|| self.client.post(self.url(api, "/login")).json(&body), MOST_JSON_BYTES).await?;
        let answer = reply.json();
        if answer.get("mfaPending").is_some_and(|pending| pending != false) {
            return Err(Error::forbidden(
                "This OpenReview account needs a second factor. Use one without, or import saved replies.",
            ));
        }
        // The service's own message is not passed on, since it may repeat what was sent.
        match (reply.status.as_u16(), text(&answer, "token")) {
            (200, Some(token)) => Ok(token.into()),
            (400 | 401 | 403, _) => {
                Err(Error::forbidden("OpenReview refused the login. Check the account and its password."))
            }
            _ => Err(failure(format!("it answered the login with {} and no token", reply.status))),
        }
    }

    /// Tries again after a rate limit, a passing fault of the service or a broken connection.
    async fn send(&self, request: impl Fn() -> RequestBuilder, most_bytes: usize) -> Result<Reply> {
        let (mut pause, mut retries) = (self.limits.first_pause, self.limits.retries);
        loop {
            let (error, wait) = match receive(request().timeout(self.limits.timeout), most_bytes).await {
                Ok(None) => {
                    return Err(Error::TooLarge(format!(
                        "A reply of OpenReview is over {} MiB.",
                        most_bytes.div_ceil(1 << 20)
                    )));
                }
                Ok(Some(reply)) if reply.status == StatusCode::TOO_MANY_REQUESTS => {
                    let wait = reply.wait().unwrap_or_default().max(pause);
                    (Error::Throttled { seconds: wait.as_secs().saturating_add(1) }, wait)
                }
                Ok(Some(reply)) if matches!(reply.status.as_u16(), 500 | 502..=504) => {
                    (failure(format!("it answered with {}", reply.status)), reply.wait().unwrap_or_default().max(pause))
                }
                Ok(Some(reply)) => return Ok(reply),
                Err(error) if error.is_timeout() => (failure("it did not answer in time"), pause),
                Err(error) => (failure(format!("{:#}", anyhow!(error.without_url()))), pause),
            };
            if retries == 0 || wait > self.limits.longest_wait {
                return Err(error);
            }
            tokio::time::sleep(wait).await;
            (pause, retries) = (pause.saturating_mul(2), retries - 1);
        }
    }
}

/// None if the reply is too large.
async fn receive(request: RequestBuilder, most_bytes: usize) -> reqwest::Result<Option<Reply>> {
    let mut response = request.send().await?;
    let retry_after = crate::outside::retry_after(response.headers());
    let body = crate::outside::body(&mut response, most_bytes).await?;
    Ok(body.map(|body| Reply { status: response.status(), retry_after, body }))
}

impl Reply {
    fn json(&self) -> Object {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A 403 that is not the API's own comes from a check in front of it, and says nothing about what is hidden.
    fn wants_login(&self) -> bool {
        let challenge =
            || matches!(text(&self.json(), "name"), None | Some("ChallengeRequiredError" | "TokenExpiredError"));
        self.status == StatusCode::UNAUTHORIZED || (self.status == StatusCode::FORBIDDEN && challenge())
    }

    /// How long the service asks to be left alone.
    fn wait(&self) -> Option<Duration> {
        let body = Value::from(self.json());
        let reset = || DateTime::parse_from_rfc3339(body["details"]["resetTime"].as_str()?).ok();
        self.retry_after.or_else(|| (reset()?.to_utc() - Utc::now()).to_std().ok())
    }
}

/// Not an internal error: whoever started the import needs to read it.
pub fn failure(cause: impl fmt::Display) -> Error {
    Error::conflict(format!("The request to OpenReview failed: {cause}."))
}
