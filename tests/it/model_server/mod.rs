//! A stand-in for the three APIs of hosted models, on loopback. It checks each request as the real one does, asks the
//! test what to answer, and gives that answer in the shape of the API that was called.
//!
//! It counts four bytes as a token, and knows every model but `UNKNOWN_MODEL`.

mod replies;
mod requests;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use secondread::llm::Kind;
use secondread::llm::hosted::Endpoint;
use serde_json::Value;
use tokio::task::JoinSet;

pub use self::replies::embedding;

pub const KINDS: [Kind; 3] = [Kind::Openai, Kind::Anthropic, Kind::Gemini];
/// The only key that is taken. The OpenAI-compatible API also takes calls without any, as a lab's own server does.
pub const KEY: &str = "stand-in-key-0123456789abcdef";
/// Those that it lists. Like OpenAI's and Anthropic's newest, the second takes neither a temperature nor OpenAI's
/// `max_tokens`.
pub const MODELS: [&str; 2] = ["plain-model", "reasoning-model"];
pub const UNKNOWN_MODEL: &str = "unknown-model";

/// A request for a reply or for embeddings that passed the checks.
#[derive(Clone, Debug)]
pub struct Call {
    /// From 0, in the order of arrival.
    pub number: usize,
    pub kind: Kind,
    pub model: String,
    /// The whole message, or the texts to embed, a line each.
    pub prompt: String,
    /// 0 for embeddings.
    pub max_tokens: u32,
    pub headers: HeaderMap,
    pub body: Value,
    /// The texts to embed.
    inputs: Option<Vec<String>>,
    /// The part of the prompt that is marked for caching.
    marked: String,
}

/// Any that gives text gives vectors to a call for embeddings.
#[derive(Clone, Debug)]
pub enum Answer {
    Text(String),
    /// With the prompt's tokens counted as given, as by a server that drops the rest in silence.
    Truncated {
        text: String,
        prompt_tokens: u32,
    },
    CutOff(String),
    Refusal,
    /// The prompt is blocked before the model sees it.
    Blocked,
    Empty,
    Throttled(Duration),
    Overloaded,
    /// Never answers.
    Hang,
    /// `room` is the most tokens that a prompt may have.
    Overflow {
        used: u32,
        room: u32,
    },
    BadKey,
    QuotaSpent,
    /// This call alone is refused.
    Rejected,
    /// A success whose body is not JSON.
    Garbage,
    /// The connection breaks in mid-reply.
    Disconnect,
    /// Exactly this, whatever the API.
    Raw {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
    After(Duration, Box<Answer>),
}

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn after(self, delay: Duration) -> Self {
        Self::After(delay, Box::new(self))
    }
}

pub fn tokens(text: &str) -> u32 {
    text.len().div_ceil(4) as u32
}

/// Stops when dropped.
pub struct ModelServer {
    origin: String,
    shared: Arc<Shared>,
    _server: JoinSet<()>,
}

struct Shared {
    behaviour: Box<dyn Fn(&Call) -> Answer + Send + Sync>,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Traffic {
    calls: Vec<Call>,
    at_once: usize,
    most_at_once: usize,
    cache: HashSet<String>,
}

impl ModelServer {
    pub async fn start(behaviour: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared { behaviour: Box::new(behaviour), traffic: Mutex::default() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(serve).layer(DefaultBodyLimit::max(32 << 20)).with_state(shared.clone());
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { origin, shared, _server: server }
    }

    pub fn url(&self, kind: Kind) -> String {
        format!("{}{}", self.origin, requests::root(kind))
    }

    pub fn endpoint(&self, kind: Kind) -> Endpoint {
        let timeout = Duration::from_secs(60);
        Endpoint { kind, base_url: self.url(kind), key: Some(KEY.into()), token_field: None, timeout }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.traffic.lock().unwrap().calls.clone()
    }

    /// The most calls that were waiting for their answers at one time.
    pub fn most_at_once(&self) -> usize {
        self.shared.traffic.lock().unwrap().most_at_once
    }
}

/// Counts a call until it is answered or its client leaves.
struct InFlight<'a>(&'a Shared);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.traffic.lock().unwrap().at_once -= 1;
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut call = match requests::check(&method, uri.path(), headers, &body) {
        Ok(call) => call,
        Err(response) => return *response,
    };
    let is_cached = {
        let mut traffic = shared.traffic.lock().unwrap();
        call.number = traffic.calls.len();
        traffic.calls.push(call.clone());
        traffic.at_once += 1;
        traffic.most_at_once = traffic.most_at_once.max(traffic.at_once);
        !traffic.cache.insert(call.marked.clone())
    };
    let _in_flight = InFlight(&shared);
    replies::render(&call, (shared.behaviour)(&call), is_cached).await
}
