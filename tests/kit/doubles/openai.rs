//! Chat Completions and embeddings, as OpenAI, OpenRouter and Ollama serve them.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::rules::{Part, require};
use super::script::{OUTPUT_TOKENS, Step};
use super::{Doubles, Prompt, Wire, fragments, list, refusal, string};

pub fn routes() -> Router<Doubles> {
    Router::new()
        .route("/{service}/v1/chat/completions", post(complete))
        .route("/openai/v1/embeddings", post(embeddings))
}

async fn complete(
    doubles: State<Doubles>,
    Path(service): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let key = headers.get("authorization").and_then(|value| value.to_str().ok());
    let keyed = require(
        key == (service != "ollama").then_some("Bearer test-key"),
        "each service gets its own key, and Ollama none",
    );
    let prompt = keyed.and_then(|()| read(&service, &body));
    doubles.reply(
        Completions {
            calls: 0,
            input_tokens: 0,
            usage: body["stream_options"]["include_usage"] == true,
        },
        prompt,
        body,
    )
}

/// Tool messages are read as the start of the user's next turn, so the same rules apply to them.
fn read(service: &str, body: &Value) -> Result<Prompt, String> {
    require(body["stream"] == true, "a request streams")?;
    require(
        service != "openai" || body.get("max_tokens").is_none(),
        "OpenAI's current models take max_completion_tokens",
    )?;
    require(
        body.get("tools").is_none_or(|tools| !list(tools).is_empty()),
        "tools must not be empty",
    )?;
    let mut prompt = Prompt {
        model: string(&body["model"]),
        tools: list(&body["tools"]).iter().map(|tool| string(&tool["function"]["name"])).collect(),
        max_tokens: body[if service == "openai" { "max_completion_tokens" } else { "max_tokens" }]
            .as_u64()
            .unwrap_or(0),
        ..Prompt::default()
    };
    for message in list(&body["messages"]) {
        let content = &message["content"];
        let mut parts: Vec<Part> =
            content.as_str().map(|text| Part::Text(text.to_owned())).into_iter().collect();
        parts.extend(list(content).iter().map(|part| match part["image_url"]["url"].as_str() {
            Some(url) => Part::Image(url.rsplit(',').next().unwrap().to_owned()),
            None => Part::Text(string(&part["text"])),
        }));
        parts.extend(
            list(&message["tool_calls"]).iter().map(|call| Part::ToolUse(string(&call["id"]))),
        );
        let role = match message["role"].as_str() {
            Some("system") => {
                prompt.system = string(content);
                continue;
            }
            Some("tool") => {
                parts = vec![Part::ToolResult {
                    id: string(&message["tool_call_id"]),
                    content: string(content),
                }];
                "user".to_owned()
            }
            _ => string(&message["role"]),
        };
        match prompt.messages.last_mut() {
            Some((_, last))
                if role == "user" && matches!(last.last(), Some(Part::ToolResult { .. })) =>
            {
                last.extend(parts)
            }
            _ => prompt.messages.push((role, parts)),
        }
    }
    prompt.check()
}

struct Completions {
    calls: usize,
    input_tokens: u64,
    usage: bool,
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
    )
}

impl Wire for Completions {
    fn refusal(_: u16, message: &str) -> (Vec<(&'static str, &'static str)>, Value) {
        (Vec::new(), json!({"error": {"message": message, "type": "error", "code": null}}))
    }

    fn start(&mut self, input_tokens: u64) -> Vec<u8> {
        self.input_tokens = input_tokens;
        format!(": processing\n\n{}", chunk(json!({"role": "assistant", "content": ""}), None))
            .into()
    }

    fn step(&mut self, step: &Step) -> Vec<u8> {
        let text = match step {
            Step::Text(text) => chunk(json!({"content": text}), None),
            Step::Think(text) => chunk(json!({"content": null, "reasoning": text}), None),
            Step::Tool { name, arguments } => {
                let index = self.calls;
                self.calls += 1;
                let call = json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": {"name": name, "arguments": ""}});
                let rest = fragments(arguments)
                    .map(|arguments| json!({"index": index, "function": {"arguments": arguments}}));
                [call]
                    .into_iter()
                    .chain(rest)
                    .map(|call| chunk(json!({"tool_calls": [call]}), None))
                    .collect()
            }
            Step::Stop(reason) => {
                let reason = match *reason {
                    "tool_use" => "tool_calls",
                    "max_tokens" => "length",
                    _ => "stop",
                };
                let usage = json!({"choices": [], "usage": {"prompt_tokens": self.input_tokens, "completion_tokens": OUTPUT_TOKENS}});
                let usage = if self.usage { format!("data: {usage}\n\n") } else { String::new() };
                format!("{}{usage}data: [DONE]\n\n", chunk(json!({}), Some(reason)))
            }
            Step::Fail => format!(
                "data: {}\n\n",
                json!({"error": {"message": "The server had an error.", "type": "server_error"}})
            ),
            Step::Wait(_) | Step::Pause(_) | Step::Cut | Step::Refuse { .. } => String::new(),
        };
        text.into()
    }
}

async fn embeddings(doubles: State<Doubles>, Json(body): Json<Value>) -> Response {
    let (texts, mut data) = (list(&body["input"]), Vec::new());
    if !(1..=2_048).contains(&texts.len()) {
        doubles.violated("embeddings take from 1 to 2,048 texts");
    }
    for (index, text) in texts.iter().enumerate() {
        match doubles.embed(&string(text), 1_536).await {
            // The order is given by the index, not by the list.
            Ok(embedding) => data.insert(0, json!({"index": index, "embedding": embedding})),
            Err(status) => return refusal::<Completions>(status, "No.", None),
        }
    }
    Json(json!({"data": data, "usage": {"prompt_tokens": texts.len()}})).into_response()
}
