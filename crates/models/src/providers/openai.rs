//! OpenAI's Chat Completions and embeddings, which OpenRouter and Ollama also speak.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use consort_io::http::read_body;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{deltas, send, text};
use super::{Call, Delta, Deltas, Providers, stop};
use crate::catalog::version;
use crate::meter::Tokens;
use crate::{Block, Embedder, Embedding, Fault, Provider, ToolCall, Turn};

/// Room for the longest vector in use, as indented JSON.
const VECTOR_BYTES: usize = 256 << 10;

pub(super) async fn stream(
    providers: &Providers,
    provider: Provider,
    call: &Call<'_>,
) -> Result<Deltas, Fault> {
    let request = call.request;
    let system = json!({"role": "system", "content": request.system});
    let mut body = json!({
        "model": call.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        "messages": ([system].into_iter().chain(request.turns.iter().flat_map(messages)).collect::<Value>()),
    });
    body[if provider == Provider::OpenAi { "max_completion_tokens" } else { "max_tokens" }] =
        json!(call.max_tokens);
    if !request.tools.is_empty() {
        let tool = |tool: &crate::ToolDeclaration| json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match (provider, version(call.model, "gpt-")) {
        (Provider::OpenRouter, _) => body["reasoning"] = json!({"effort": call.effort}),
        // From 5.4 on, this API takes tools only with reasoning off.
        (Provider::OpenAi, Some(version)) if version >= (5, 4) && !request.tools.is_empty() => {
            body["reasoning_effort"] = json!("none")
        }
        (Provider::OpenAi, Some(version)) if version >= (5, 0) => {
            body["reasoning_effort"] = json!(call.effort)
        }
        _ => {}
    }
    let mut calls = Vec::new();
    let response = send(providers.post(provider, "/chat/completions")?.json(&body)).await?;
    Ok(deltas(response, move |chunk| read(chunk, &mut calls)))
}

/// Each tool result is a message of its own here, ahead of the rest of its turn.
fn messages(turn: &Turn) -> Vec<Value> {
    let (mut messages, mut texts, mut images, mut calls) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for block in &turn.blocks {
        match block {
            Block::Text(text) => texts.push(text.as_str()),
            Block::Image { media_type, bytes } => {
                let url = format!("data:{media_type};base64,{}", STANDARD.encode(bytes));
                images.push(json!({"type": "image_url", "image_url": {"url": url}}));
            }
            Block::ToolCall(call) => {
                calls.push(json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}));
            }
            Block::ToolResult { id, content, .. } => {
                messages.push(json!({"role": "tool", "tool_call_id": id, "content": content}))
            }
            Block::Reasoning { .. } | Block::CachePoint => {}
        }
    }
    let text = (!texts.is_empty()).then(|| texts.join("\n\n"));
    let mut message = json!({"role": turn.speaker, "content": text});
    if !images.is_empty() {
        message["content"] = images
            .into_iter()
            .chain(text.map(|text| json!({"type": "text", "text": text})))
            .collect();
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    messages.extend(
        (!message["content"].is_null() || message.get("tool_calls").is_some()).then_some(message),
    );
    messages
}

/// `calls` holds the index and id of each tool call so far: some servers repeat one, or the other.
fn read(chunk: &Value, calls: &mut Vec<(u64, String)>) -> Result<Vec<Delta>, Fault> {
    let choice = &chunk["choices"][0];
    let said = [&choice["delta"]["content"], &choice["delta"]["refusal"]].map(text);
    let mut deltas: Vec<Delta> =
        said.into_iter().filter(|text| !text.is_empty()).map(Delta::Text).collect();
    for part in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
        let (index, id) = (part["index"].as_u64().unwrap_or(0), text(&part["id"]));
        if !calls.iter().any(|known| known.0 == index && (id.is_empty() || known.1 == id)) {
            calls.push((index, id.clone()));
            let call =
                ToolCall { id, name: text(&part["function"]["name"]), arguments: String::new() };
            deltas.push(Delta::ToolCall { index, call });
        }
        deltas.push(Delta::Arguments { index, text: text(&part["function"]["arguments"]) });
    }
    let usage = &chunk["usage"];
    if let (Some(prompt), Some(output)) =
        (usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64())
    {
        let cache_read =
            usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0).min(prompt);
        deltas.push(Delta::Usage(Tokens {
            input: prompt - cache_read,
            cache_read,
            cache_write: 0,
            output,
        }));
    }
    deltas.extend(
        choice["finish_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
            .map(stop)
            .transpose()?,
    );
    Ok(deltas)
}

pub(super) struct Embeddings {
    pub providers: Arc<Providers>,
    pub model: String,
}

#[async_trait]
impl Embedder for Embeddings {
    fn name(&self) -> String {
        format!("openai:{}", self.model)
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedding, Fault> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Entry>,
            #[serde(default)]
            usage: Value,
        }
        #[derive(Deserialize)]
        struct Entry {
            index: usize,
            embedding: Vec<f32>,
        }
        let request =
            self.providers.post(Provider::OpenAi, "/embeddings")?.timeout(Duration::from_secs(60));
        let response = send(request.json(&json!({"model": self.model, "input": texts}))).await?;
        let json = read_body(response, (1 << 20) + texts.len() * VECTOR_BYTES).await?;
        let mut answer: Answer = serde_json::from_slice(&json)
            .map_err(|error| Fault::transient(format!("its answer could not be read: {error}")))?;
        answer.data.sort_by_key(|entry| entry.index);
        let estimate = || texts.iter().map(|text| consort_domain::text::tokens(text)).sum();
        let tokens = answer.usage["prompt_tokens"].as_u64().unwrap_or_else(estimate);
        Ok(Embedding {
            vectors: answer.data.into_iter().map(|entry| entry.embedding).collect(),
            tokens,
        })
    }
}
