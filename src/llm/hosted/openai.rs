//! OpenAI's API, which vLLM, Ollama and llama.cpp also speak.

use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::{Api, Client, Embedded, TokenField, count, ids, sum, text_of_blocks, vector};
use crate::llm::{Ending, Failure, Request, Usage};

pub struct Openai;

impl Api for Openai {
    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    fn chat(&self, client: &Client, request: &Request) -> RequestBuilder {
        let message = json!({"role": "user", "content": format!("{}{}", request.prefix, request.rest)});
        let mut body = json!({"model": request.model, "messages": [message]});
        let limit = match client.endpoint.token_field.unwrap_or_else(|| token_field(&client.base)) {
            TokenField::MaxTokens => "max_tokens",
            TokenField::MaxCompletionTokens => "max_completion_tokens",
        };
        body[limit] = request.max_tokens.into();
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        client.http.post(client.url(&["chat", "completions"])).json(&body)
    }

    fn reply(&self, body: &Value) -> Option<(String, Ending, Option<Usage>)> {
        let choice = &body["choices"][0];
        let (message, reason) = (&choice["message"], choice["finish_reason"].as_str());
        // Gateways report in this way that the server behind them broke down.
        if reason == Some("error") || (!message.is_object() && reason != Some("content_filter")) {
            return None;
        }
        let text = match &message["content"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            blocks => text_of_blocks(blocks.as_array()?),
        };
        let ending = match reason {
            _ if message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()) => Ending::Refused,
            Some("content_filter") => Ending::Refused,
            Some("stop" | "eos" | "eos_token") => Ending::Finished,
            _ => Ending::CutOff,
        };
        Some((text, ending, usage(&body["usage"])))
    }

    fn embed(&self, client: &Client, model: &str, texts: &[&str]) -> Result<RequestBuilder, Failure> {
        let body = json!({"model": model, "input": texts, "encoding_format": "float"});
        Ok(client.http.post(client.url(&["embeddings"])).json(&body))
    }

    fn vectors(&self, body: &Value) -> Option<Embedded> {
        let items = body["data"].as_array()?;
        let mut vectors = vec![Vec::new(); items.len()];
        for item in items {
            *vectors.get_mut(count(&item["index"])? as usize)? = vector(&item["embedding"])?;
        }
        Some((vectors, usage(&body["usage"])))
    }

    fn models(&self, client: &Client) -> RequestBuilder {
        client.http.get(client.url(&["models"]))
    }

    fn names(&self, body: &Value) -> Option<Vec<String>> {
        // Ollama before any model is pulled.
        if body["object"] == "list" && body["data"].is_null() { Some(Vec::new()) } else { ids(body) }
    }
}

/// OpenAI's reasoning models reject the older name, and Ollama ignores the newer.
fn token_field(base: &Url) -> TokenField {
    let host = base.host_str().unwrap_or_default();
    let is_openai = [".openai.com", ".openai.azure.com"].iter().any(|domain| host.ends_with(domain));
    if is_openai { TokenField::MaxCompletionTokens } else { TokenField::MaxTokens }
}

fn usage(usage: &Value) -> Option<Usage> {
    // No prompt has no tokens: a server that says so did not count.
    let input = count(&usage["prompt_tokens"]).filter(|&tokens| tokens > 0)?;
    let cached = sum(&usage["prompt_tokens_details"], &["cached_tokens"]);
    // Some servers count thinking in the total alone.
    let output = sum(usage, &["completion_tokens"]).max(sum(usage, &["total_tokens"]).saturating_sub(input));
    Some(Usage { input, cached, output })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_openai_gets_the_newer_name_of_the_limit() {
        let field = |url| token_field(&Url::parse(url).unwrap());
        assert_eq!(field(crate::llm::hosted::default_url(crate::llm::Kind::Openai)), TokenField::MaxCompletionTokens);
        assert_eq!(field("http://localhost:11434/api.openai.com"), TokenField::MaxTokens);
    }
}
