//! What surrounds every request: its id, its line in the log and its count.
//!
//! Only the route's pattern is recorded. The path may hold a secret link, and the query what someone searched for.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use super::App;

const ID: HeaderName = HeaderName::from_static("x-request-id");
const SLOW: Duration = Duration::from_secs(5);

pub async fn observe(app: State<App>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let id = id(&request);
    // A client can make up methods, and each would be a series of its own.
    let known = ["GET", "PUT", "POST", "PATCH", "DELETE", "HEAD"].into_iter().find(|name| request.method() == *name);
    let method = known.unwrap_or("other");
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    // At the highest level, so that every line that is written has it.
    let span = tracing::error_span!("request", id = id.to_str().unwrap_or_default(), method, route);

    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, took) = (response.status(), started.elapsed());
    let milliseconds = took.as_micros() as f64 / 1000.0;
    if status.is_server_error() || took > SLOW {
        tracing::warn!(parent: &span, status = status.as_u16(), milliseconds, "Answered");
    } else {
        tracing::debug!(parent: &span, status = status.as_u16(), milliseconds, "Answered");
    }
    if let Some(metrics) = &app.metrics {
        metrics.count(method, route, status, took);
    }
    response.headers_mut().insert(ID, id);
    response
}

/// The one that a proxy gave it, if that is fit for a log.
fn id(request: &Request) -> HeaderValue {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let given = request.headers().get(ID).filter(|id| (8..=64).contains(&id.len()) && id.as_bytes().iter().all(plain));
    let new = || HeaderValue::try_from(format!("{:016x}", rand::random::<u64>())).expect("hex digits fit a header");
    given.cloned().unwrap_or_else(new)
}
