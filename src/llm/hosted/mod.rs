//! Clients of the OpenAI, Anthropic and Gemini APIs.
