//! Anthropic's Messages API.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::http::{deltas, send, text};
use super::{Call, Delta, Deltas, Providers, stop};
use crate::meter::Tokens;
use crate::{Block, Fault, Provider, ToolCall, Turn};

pub(super) async fn stream(providers: &Providers, call: &Call<'_>) -> Result<Deltas, Fault> {
    let request = call.request;
    let mut body = json!({
        "model": call.model,
        "max_tokens": call.max_tokens,
        "stream": true,
        "system": [{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}],
        "messages": request.turns.iter().map(message).collect::<Value>(),
    });
    if !request.tools.is_empty() {
        let tool = |tool: &crate::ToolDeclaration| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(config) = call.claude_output_config() {
        body["output_config"] = config;
    }
    let post = providers
        .post(Provider::Anthropic, "/v1/messages")?
        .header("anthropic-version", "2023-06-01");
    let mut tokens = Tokens::default();
    Ok(deltas(send(post.json(&body)).await?, move |event| read(event, &mut tokens)))
}

fn message(turn: &Turn) -> Value {
    let mut content: Vec<Value> = Vec::new();
    for block in &turn.blocks {
        content.push(match block {
            Block::Text(text) => json!({"type": "text", "text": text}),
            Block::Image { media_type, bytes } => {
                json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": STANDARD.encode(bytes)}})
            }
            Block::ToolCall(call) => json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input()}),
            Block::ToolResult { id, content, is_error } => {
                json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error})
            }
            Block::Reasoning { text, signature: Some(signature), .. } => {
                json!({"type": "thinking", "thinking": text, "signature": signature})
            }
            Block::Reasoning { text, signature: None, .. } => json!({"type": "redacted_thinking", "data": text}),
            Block::CachePoint => {
                if let Some(last) = content.last_mut() {
                    last["cache_control"] = json!({"type": "ephemeral"});
                }
                continue;
            }
        });
    }
    json!({"role": turn.speaker, "content": content})
}

fn read(event: &Value, tokens: &mut Tokens) -> Result<Vec<Delta>, Fault> {
    let (block, delta) = (&event["content_block"], &event["delta"]);
    let index = event["index"].as_u64().unwrap_or(0);
    let kind = block["type"].as_str().or(delta["type"].as_str()).or(event["type"].as_str());
    Ok(match kind.unwrap_or_default() {
        "text_delta" => vec![Delta::Text(text(&delta["text"]))],
        "thinking_delta" => vec![Delta::Reasoning(text(&delta["thinking"]))],
        "signature_delta" => vec![Delta::Signature(text(&delta["signature"]))],
        "redacted_thinking" => vec![Delta::Redacted(text(&block["data"]))],
        "input_json_delta" => vec![Delta::Arguments { index, text: text(&delta["partial_json"]) }],
        "tool_use" => {
            let call = ToolCall {
                id: text(&block["id"]),
                name: text(&block["name"]),
                arguments: String::new(),
            };
            vec![Delta::ToolCall { index, call }]
        }
        "message_start" => vec![usage(&event["message"]["usage"], tokens)],
        "message_delta" => {
            let stop = delta["stop_reason"].as_str().map(stop).transpose()?;
            [usage(&event["usage"], tokens)].into_iter().chain(stop).collect()
        }
        _ => Vec::new(),
    })
}

/// The counts come in parts: the prompt's at the start, and the reply's at the end.
fn usage(usage: &Value, tokens: &mut Tokens) -> Delta {
    for (name, count) in [
        ("input_tokens", &mut tokens.input),
        ("cache_read_input_tokens", &mut tokens.cache_read),
        ("cache_creation_input_tokens", &mut tokens.cache_write),
        ("output_tokens", &mut tokens.output),
    ] {
        *count = usage[name].as_u64().unwrap_or(*count);
    }
    Delta::Usage(*tokens)
}
