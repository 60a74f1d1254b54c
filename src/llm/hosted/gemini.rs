//! Google's Gemini API.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Api, Client, Embedded, count, sum, vector};
use crate::llm::{Ending, Failure, Request, Usage};

pub struct Gemini;

impl Api for Gemini {
    fn version(&self) -> &'static str {
        "v1beta"
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.into())
    }

    fn chat(&self, client: &Client, request: &Request) -> RequestBuilder {
        let mut config = json!({"maxOutputTokens": request.max_tokens});
        if let Some(temperature) = request.temperature {
            config["temperature"] = temperature.into();
        }
        let message = json!({"role": "user", "parts": [{"text": format!("{}{}", request.prefix, request.rest)}]});
        post(client, &request.model, "generateContent")
            .json(&json!({"contents": [message], "generationConfig": config}))
    }

    fn reply(&self, body: &Value) -> Option<(String, Ending, Option<Usage>)> {
        let candidate = &body["candidates"][0];
        if !candidate.is_object() {
            return body["promptFeedback"]["blockReason"]
                .as_str()
                .map(|_| (String::new(), Ending::Refused, usage(body)));
        }
        let ending = match candidate["finishReason"].as_str() {
            Some("STOP") => Ending::Finished,
            Some("SAFETY" | "RECITATION" | "PROHIBITED_CONTENT" | "BLOCKLIST" | "SPII" | "LANGUAGE") => Ending::Refused,
            _ => Ending::CutOff,
        };
        let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
        let text = parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()).collect();
        Some((text, ending, usage(body)))
    }

    fn embed(&self, client: &Client, model: &str, texts: &[&str]) -> Result<RequestBuilder, Failure> {
        let name = format!("models/{}", bare(model));
        let requests = texts.iter().map(|text| json!({"model": name, "content": {"parts": [{"text": text}]}}));
        Ok(post(client, model, "batchEmbedContents").json(&json!({"requests": requests.collect::<Value>()})))
    }

    fn vectors(&self, body: &Value) -> Option<Embedded> {
        let vectors = body["embeddings"].as_array()?.iter().map(|embedding| vector(&embedding["values"]));
        Some((vectors.collect::<Option<_>>()?, usage(body)))
    }

    fn models(&self, client: &Client) -> RequestBuilder {
        client.http.get(client.url(&["models"])).query(&[("pageSize", 1000)])
    }

    fn names(&self, body: &Value) -> Option<Vec<String>> {
        body["models"].as_array()?.iter().map(|model| Some(bare(model["name"].as_str()?).into())).collect()
    }
}

/// Google writes a model's name both with this prefix and without.
fn bare(model: &str) -> &str {
    model.strip_prefix("models/").unwrap_or(model)
}

fn post(client: &Client, model: &str, method: &str) -> RequestBuilder {
    client.http.post(client.url(&["models", &format!("{}:{method}", bare(model))]))
}

fn usage(body: &Value) -> Option<Usage> {
    let counts = &body["usageMetadata"];
    Some(Usage {
        input: count(&counts["promptTokenCount"])?,
        cached: sum(counts, &["cachedContentTokenCount"]),
        output: sum(counts, &["candidatesTokenCount", "thoughtsTokenCount"]),
    })
}
