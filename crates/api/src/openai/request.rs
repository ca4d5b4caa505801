//! Reads a completion request as a question with its history.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use consort_chat::EphemeralQuestion;
use consort_domain::error::Result;
use consort_domain::limits::IMAGES_PER_MESSAGE;
use consort_knowledge::Upload;
use consort_protocol::openai::{
    CompletionRequest, PromptContent, PromptMessage, PromptPart, PromptRole,
};
use consort_protocol::{ImportedMessage, Mode, Problem, Speaker};

pub(super) fn read(request: CompletionRequest, mode: Mode) -> Result<EphemeralQuestion, Problem> {
    refuse_unmet(&request)?;
    let (mut asked, mut system_prompt, mut images, mut own_images) =
        (EphemeralQuestion::default(), Vec::new(), Vec::new(), 0);
    for PromptMessage { role, content } in request.messages {
        let (content, urls) = parts(content);
        let role = match role {
            PromptRole::System | PromptRole::Developer => {
                system_prompt.push(content);
                continue;
            }
            PromptRole::Assistant => Speaker::Assistant,
            PromptRole::User | PromptRole::Tool => Speaker::User,
        };
        own_images = urls.len();
        images.extend(urls);
        asked.history.push(ImportedMessage {
            role,
            content,
            sources: Vec::new(),
            notices: Vec::new(),
            status: Default::default(),
            attachments: Vec::new(),
            created_at: None,
        });
    }
    let question = asked.history.pop().filter(|last| last.role == Speaker::User);
    asked.question.text = question
        .ok_or_else(|| Problem::bad_request("The last message must be the user's."))?
        .content;
    if own_images > IMAGES_PER_MESSAGE {
        return Err(Problem::bad_request(format!(
            "A message takes at most {IMAGES_PER_MESSAGE} images."
        )));
    }
    // The latest images of earlier messages go with the question, so that a follow-up can see them.
    let latest = &images[images.len().saturating_sub(IMAGES_PER_MESSAGE)..];
    asked.images = latest.iter().map(|url| image(url)).collect::<Result<_, _>>()?;
    asked.history.retain(|message| !message.content.trim().is_empty());
    (asked.question.mode, asked.system_prompt) = (mode, system_prompt.join("\n\n"));
    Ok(asked)
}

/// To ignore one of these would give the client something other than what it relies on.
fn refuse_unmet(request: &CompletionRequest) -> Result<(), Problem> {
    let unmet = [
        ("n must be 1", request.n.is_some_and(|n| n != 1)),
        (
            "max_tokens must be at least 1",
            [request.max_tokens, request.max_completion_tokens].contains(&Some(0)),
        ),
        (
            "Consort calls no tool of a client's, so tool_choice must be auto or none",
            request.tool_choice.as_ref().is_some_and(|choice| choice != "auto" && choice != "none"),
        ),
        (
            "Consort answers in Markdown, so response_format must be text",
            request.response_format.as_ref().is_some_and(|format| format["type"] != "text"),
        ),
    ];
    unmet
        .into_iter()
        .find(|(_, is)| *is)
        .map_or(Ok(()), |(why, _)| Err(Problem::bad_request(format!("{why}."))))
}

/// A message's text, and its images' addresses.
fn parts(content: Option<PromptContent>) -> (String, Vec<String>) {
    let (mut texts, mut urls) = (Vec::new(), Vec::new());
    match content {
        Some(PromptContent::Text(text)) => texts.push(text),
        Some(PromptContent::Parts(parts)) => parts.into_iter().for_each(|part| match part {
            PromptPart::Text { text } => texts.push(text),
            PromptPart::ImageUrl { image_url } => urls.push(image_url.url),
        }),
        None => {}
    }
    (texts.join("\n\n"), urls)
}

fn image(url: &str) -> Result<Upload, Problem> {
    let encoded = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let bytes = encoded.and_then(|(_, encoded)| STANDARD.decode(encoded).ok());
    let refusal = || {
        Problem::bad_request("An image must be a data: address in base64.")
            .fix("Consort fetches no image, so send its bytes.")
    };
    Ok(Upload::Inline { filename: "image".to_owned(), bytes: bytes.ok_or_else(refusal)?.into() })
}
