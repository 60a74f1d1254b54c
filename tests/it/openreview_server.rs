//! A stand-in for both OpenReview APIs on loopback, with invented submissions.
//!
//! Each venue has `Options::papers` submissions, numbered from 1. Even ones are accepted and odd ones rejected; every
//! third is about graphs. Each has a draft, a submitted and a final PDF, and two reviews. The authors answer the first
//! review in two chained notes, and its writer then rewrites it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use secondread::corpus::openreview::{Api, Endpoints, Login};
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub const V1_VENUE: &str = "Example.org/2021/Conference";
pub const V2_VENUE: &str = "Example.org/2025/Conference";
const DAY: i64 = 86_400_000;

pub fn login() -> Login {
    Login { id: "reader@example.org".into(), password: "stand-in password".into() }
}

pub fn forum_id(api: Api, number: usize) -> String {
    format!("{api:?}forum{number:03}")
}

/// Gives the PDF of a forum, by its id and its version: "draft", "submitted" or "final".
pub type Pdfs = Arc<dyn Fn(&str, &str) -> Vec<u8> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub papers: usize,
    /// The most notes in a page, whatever is asked for.
    pub page: usize,
    /// How many requests a token is good for.
    pub token_uses: usize,
    /// Answers every nth request with 429.
    pub throttle_every: Option<usize>,
    /// How long a 429 asks to wait. Zero is sent as `Retry-After`, more only as `resetTime`.
    pub throttle_seconds: i64,
    /// The numbers of the submissions whose revisions, and those of their reviews, are hidden.
    pub hidden_history: Vec<usize>,
    /// Lists revisions, but refuses their PDFs.
    pub refuses_old_pdfs: bool,
    pub second_factor: bool,
    pub pdfs: Pdfs,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            papers: 6,
            page: 4,
            token_uses: usize::MAX,
            throttle_every: None,
            throttle_seconds: 0,
            hidden_history: Vec::new(),
            refuses_old_pdfs: false,
            second_factor: false,
            pdfs: Arc::new(|forum, version| format!("%PDF-1.4 {forum} {version}").into_bytes()),
        }
    }
}

/// Stops when dropped.
pub struct StandIn {
    endpoints: Endpoints,
    traffic: Arc<Mutex<Traffic>>,
    _servers: JoinSet<()>,
}

#[derive(Default)]
struct Traffic {
    paths: Vec<String>,
    throttled: usize,
    /// How many more requests are served.
    failing_after: Option<usize>,
    /// How many uses each has left.
    tokens: HashMap<String, usize>,
}

impl StandIn {
    pub async fn start(options: Options) -> Self {
        let (traffic, mut servers, mut urls) = (Arc::<Mutex<Traffic>>::default(), JoinSet::new(), Vec::new());
        for api in [Api::V1, Api::V2] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            urls.push(format!("http://{}", listener.local_addr().unwrap()));
            let host = Host::new(api, options.clone(), traffic.clone());
            let router = Router::new().fallback(answer).with_state(Arc::new(host));
            servers.spawn(async { axum::serve(listener, router).await.unwrap() });
        }
        Self { endpoints: Endpoints { v1: urls.remove(0), v2: urls.remove(0) }, traffic, _servers: servers }
    }

    pub fn endpoints(&self) -> Endpoints {
        self.endpoints.clone()
    }

    /// How many requests had a path that ends so: "/login", "/pdf" for all downloads, or "" for all.
    pub fn requests(&self, path_end: &str) -> usize {
        self.traffic.lock().unwrap().paths.iter().filter(|path| path.ends_with(path_end)).count()
    }

    pub fn throttled(&self) -> usize {
        self.traffic.lock().unwrap().throttled
    }

    /// Serves that many more requests and answers all later ones with 503. None mends it.
    pub fn fail_after(&self, requests: Option<usize>) {
        self.traffic.lock().unwrap().failing_after = requests;
    }
}

type Parameters = HashMap<String, String>;

struct Host {
    api: Api,
    venue: &'static str,
    options: Options,
    traffic: Arc<Mutex<Traffic>>,
    /// By id.
    notes: Vec<Value>,
    /// By the id of their note.
    revisions: HashMap<String, Vec<Value>>,
}

fn error(status: u16, name: &str, details: Value) -> Response {
    let body = json!({"name": name, "message": name, "status": status, "details": details});
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

async fn answer(
    State(host): State<Arc<Host>>,
    uri: Uri,
    Query(query): Query<Parameters>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut traffic = host.traffic.lock().unwrap();
    traffic.paths.push(uri.path().into());
    match &mut traffic.failing_after {
        Some(0) => return (StatusCode::SERVICE_UNAVAILABLE, "<html>Down</html>").into_response(),
        Some(left) => *left -= 1,
        None => {}
    }
    if host.options.throttle_every.is_some_and(|every| traffic.paths.len().is_multiple_of(every)) {
        traffic.throttled += 1;
        let reset = chrono::Utc::now() + chrono::Duration::seconds(host.options.throttle_seconds);
        let refusal = error(429, "RateLimitError", json!({"limit": 60, "remaining": 0, "resetTime": reset}));
        return ((host.options.throttle_seconds == 0).then_some([("retry-after", "0")]), refusal).into_response();
    }
    if uri.path() == "/login" {
        return host.log_in(&serde_json::from_slice(&body).unwrap(), &mut traffic);
    }
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    match token.and_then(|token| traffic.tokens.get_mut(token)) {
        None | Some(0) => return error(403, "ChallengeRequiredError", json!({})),
        Some(uses) => *uses -= 1,
    }
    host.get(uri.path(), &query).unwrap_or_else(|| error(404, "NotFoundError", json!({})))
}

impl Host {
    fn log_in(&self, sent: &Value, traffic: &mut Traffic) -> Response {
        if sent["id"] != login().id || sent["password"] != login().password {
            // Repeats what was sent, so that tests notice if it is passed on.
            return error(400, &format!("Invalid login {sent}"), json!({}));
        }
        if self.options.second_factor {
            return Json(json!({"mfaPending": true})).into_response();
        }
        let token = format!("stand-in-token-{}", traffic.tokens.len());
        traffic.tokens.insert(token.clone(), self.options.token_uses);
        Json(json!({"token": token, "user": {"id": sent["id"]}})).into_response()
    }

    fn get(&self, path: &str, query: &Parameters) -> Option<Response> {
        let forbidden = || error(403, "ForbiddenError", json!({}));
        let history = |key: &str, note: &String| match self.revisions.get(note) {
            Some(revisions) => Json(json!({key: revisions})).into_response(),
            None => forbidden(),
        };
        Some(match (self.api, path) {
            (_, "/notes") => Json(json!({"notes": self.list(query)})).into_response(),
            (_, "/pdf") => (self.options.pdfs)(query.get("id")?, "final").into_response(),
            (Api::V2, "/groups") => match query.get("id")?.as_str() {
                V1_VENUE => Json(json!({"groups": [{"id": V1_VENUE}]})).into_response(),
                V2_VENUE => {
                    Json(json!({"groups": [{"id": V2_VENUE, "domain": V2_VENUE, "content": {}}]})).into_response()
                }
                _ => return None,
            },
            (Api::V1, "/references") => history("references", query.get("referent")?),
            (Api::V2, "/notes/edits") => history("edits", query.get("note.id")?),
            (Api::V1, "/references/pdf") | (Api::V2, "/notes/edits/pdf") => {
                let (forum, version) = query.get("id")?.split_once('_')?;
                if self.options.refuses_old_pdfs {
                    forbidden()
                } else {
                    (self.options.pdfs)(forum, version).into_response()
                }
            }
            _ => return None,
        })
    }

    fn list(&self, query: &Parameters) -> Vec<Value> {
        let wanted = |note: &&Value| {
            query.iter().all(|(name, value)| match name.as_str() {
                "id" | "forum" => note[name] == *value,
                "invitation" => note["invitation"] == *value || note["invitations"][0] == *value,
                "after" => note["id"].as_str() > Some(value),
                _ => true,
            })
        };
        let number = |name, default| query.get(name).map_or(default, |number| number.parse().unwrap());
        let page = self
            .notes
            .iter()
            .filter(wanted)
            .skip(number("offset", 0))
            .take(number("limit", 1000).min(self.options.page));
        let detailed = |mut note: Value| {
            if query.get("details").is_some_and(|details| details == "directReplies") {
                let replies: Vec<_> = self.notes.iter().filter(|reply| reply["replyto"] == note["id"]).collect();
                note["details"] = json!({"directReplies": replies});
            }
            note
        };
        page.cloned().map(detailed).collect()
    }

    fn new(api: Api, options: Options, traffic: Arc<Mutex<Traffic>>) -> Self {
        let venue = if api == Api::V1 { V1_VENUE } else { V2_VENUE };
        let mut host = Self { api, venue, options, traffic, notes: Vec::new(), revisions: HashMap::new() };
        (1..=host.options.papers).for_each(|number| host.add_forum(number));
        host.notes.sort_by_key(|note| note["id"].as_str().map(str::to_owned));
        host
    }

    fn add_forum(&mut self, number: usize) {
        let (v1, forum) = (self.api == Api::V1, forum_id(self.api, number));
        let topic = if number.is_multiple_of(3) { "graphs" } else { "paragraphs" };
        let submission = json!({
            "title": format!("Invented study {forum} of {topic}"), "abstract": "We count things.", "keywords": ["counting"],
            "authors": ["Invented Author"], "pdf": "/pdf/draft.pdf",
        });
        let last = json!({"pdf": "/pdf/final.pdf", "abstract": "We count more things."});
        let versions =
            [("draft", 1, submission), ("submitted", 2, json!({"pdf": "/pdf/submitted.pdf"})), ("final", 50, last)];
        self.add(number, "", None, if v1 { "Blind_Submission" } else { "Submission" }, "Authors", &versions);

        let field = if v1 { "review" } else { "weaknesses" };
        let review = |text: String, rating: &str| json!({field: text, "rating": rating, "confidence": 4});
        let first = review(format!("Study {forum} has no baseline. Eq. 2 is unclear."), "3: reject");
        let rewritten = json!({field: "The answer settles my doubts.", "rating": "8: accept"});
        self.add(
            number,
            "r1",
            Some(""),
            "Official_Review",
            "Reviewer_a",
            &[("first", 10, first), ("last", 25, rewritten)],
        );
        let second = review(format!("- Study {forum} is small\n- The plots lack labels"), "6: weak accept");
        self.add(number, "r2", Some(""), "Official_Review", "Reviewer_b", &[("first", 11, second)]);

        let mut reply = |id, to, kind, signer, day, content| {
            self.add(number, id, Some(to), kind, signer, &[("first", day, content)])
        };
        reply("a1", "r1", "Official_Comment", "Authors", 20, json!({"comment": "Table 1 has the baseline."}));
        reply("a2", "a1", "Official_Comment", "Authors", 21, json!({"comment": "We reworded Eq. 2."}));
        let decision = if number.is_multiple_of(2) { "Accept (poster)" } else { "Reject" };
        let meta_review = "The reviewers mostly agree.";
        reply(
            "d",
            "",
            "Decision",
            "Chairs",
            40,
            json!({"decision": decision, "comment": if v1 { meta_review } else { "" }}),
        );
        if !v1 {
            reply("m", "", "Meta_Review", "Area_Chair", 39, json!({"metareview": meta_review}));
        }
    }

    /// Ids are the forum's with a suffix. Each version has a name, a day, and the fields that it changes.
    fn add(
        &mut self,
        number: usize,
        suffix: &str,
        reply_to: Option<&str>,
        kind: &str,
        signer: &str,
        versions: &[(&str, i64, Value)],
    ) {
        let (v1, venue, forum) = (self.api == Api::V1, self.venue, forum_id(self.api, number));
        let id = format!("{forum}{suffix}");
        let group = format!("{venue}/{}{number}", if v1 { "Paper" } else { "Submission" });
        let invitation = format!("{}/-/{kind}", if reply_to.is_some() { &group } else { venue });
        let mut note = json!({
            "id": id, "forum": forum, "replyto": reply_to.map(|suffix| format!("{forum}{suffix}")), "number": number,
            "signatures": [format!("{group}/{signer}")], "tcdate": versions[0].1 * DAY, "content": {},
        });
        if v1 {
            note["invitation"] = json!(invitation);
        } else {
            note["invitations"] = json!([invitation, format!("{venue}/-/Edit")]);
            note["license"] = json!("CC BY 4.0");
        }
        let mut revisions = Vec::new();
        for (name, day, changes) in versions {
            let mut patch = json!({});
            for (field, value) in changes.as_object().unwrap() {
                patch[field] = if v1 { value.clone() } else { json!({"value": value}) };
                note["content"][field] = patch[field].clone();
            }
            note["tmdate"] = json!(day * DAY);
            let mut revision =
                if v1 { note.clone() } else { json!({"invitation": invitation, "note": {"id": id, "content": patch}}) };
            (revision["id"], revision["tcdate"]) = (json!(format!("{id}_{name}")), json!(day * DAY));
            if v1 {
                revision["referent"] = json!(id);
            }
            revisions.insert(0, revision);
        }
        if !self.options.hidden_history.contains(&number) {
            self.revisions.insert(id, revisions);
        }
        self.notes.push(note);
    }
}
