//! A real small model judges and writes reviews of real papers. How well it does is not tested.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use super::shared;
use crate::site::{Person, Site, each, lines};

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// The model writes a review of at most `review_tokens`.
async fn judges_and_writes(provider: &[&str], review_tokens: &str) {
    let (site, papers) = (Site::start().await, shared("data/reviewcritique/ReviewCritique_LLM.jsonl"));
    site.command(&["import", papers.to_str().unwrap(), "--project", "rc"]).await.text();
    let run = async |command: &[&str]| {
        let common = ["--project", "rc", "--model", MODEL, "--limit", "1", "--json"];
        Value::from(lines(&site.command(&[command, &common, provider].concat()).await.text()))
    };
    let scores = run(&["critique", "--origin", "gpt4", "--max-tokens", "30"]).await;
    assert_eq!(each(&scores, "strategy"), json!(["labeling-all", "select-deficient", "both-no", "either-no"]));
    assert_eq!((each(&scores, "reviews"), each(&scores, "failed_calls")), (json!([1, 1, 1, 1]), json!([0, 0, 0, 0])));
    // The paper is longer than the model's context, and the second call finds it in the cache.
    assert_eq!(
        site.count("calls where key is not null and reply <> '' and body_cut > 0 and input_tokens > 1000").await,
        2
    );
    assert!(site.count("calls where cached_tokens > 500").await >= 1);

    let written = &run(&["generate", "--max-tokens", review_tokens]).await[0];
    let (reviews, unanswered) = (written["reviews"].as_i64().unwrap(), written["unanswered"].as_i64().unwrap());
    assert_eq!(
        (reviews + unanswered, site.count("reviews where origin like 'Smol%'").await),
        (1, reviews),
        "{written}"
    );
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn through_the_local_provider() {
    judges_and_writes(&["--provider", "local"], "500").await;
}

#[tokio::test]
#[ignore = "needs ../shared, llama-server and the GGUF file that .ci/run makes"]
async fn through_a_llama_cpp_server() {
    let gguf = std::env::var("SECONDREAD_TEST_GGUF").expect("benches/write_gguf.py writes the file for this variable");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut server = tokio::process::Command::new("llama-server");
    server.args(["--model", &gguf, "--host", "127.0.0.1", "--port", &port, "--parallel", "1", "--threads", "1"]);
    // Packaged builds lack vector instructions, and spend most of their time widening an f16 cache.
    server.args(["--ctx-size", "2560", "--cache-type-k", "f32", "--cache-type-v", "f32"]);
    let mut server = server
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("llama-server is on the PATH");
    let url = format!("http://127.0.0.1:{port}");
    let health = || Person::signed_out(&url).request(reqwest::Method::GET, "/health").send();
    while !health().await.is_ok_and(|reply| reply.status().is_success()) {
        assert!(server.try_wait().unwrap().is_none(), "llama-server has ended");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let address = format!("{url}/v1");
    judges_and_writes(&["--provider", "openai", "--base-url", &address, "--concurrency", "1"], "60").await;
}
