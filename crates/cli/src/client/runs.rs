//! Asks a question and follows its run to the end, resuming wherever the stream breaks.

use std::time::Duration;

use anyhow::{Result, bail};
use consort_protocol::{
    Chat, ChatRequest, ConversationResponse, Event, MessageResponse, MessageStatus, Problem,
    ServerEvent, Source, Usage,
};
use eventsource_stream::Eventsource;
use futures::StreamExt;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use super::Remote;

/// Breaks in a row, a second apart, after which the deployment is taken to be gone.
const BREAKS: u32 = 30;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    pub conversation_id: String,
    pub run_id: String,
    pub content: String,
    pub status: MessageStatus,
    pub sources: Vec<Source>,
    pub notices: Vec<String>,
    pub usage: Usage,
}

impl Remote {
    pub(super) async fn new_conversation(&self) -> Result<String> {
        Ok(self
            .post::<ConversationResponse>("/api/conversations", &json!({}))
            .await?
            .conversation
            .id)
    }

    /// `on_event` sees each event once, in order.
    pub(super) async fn ask(
        &self,
        conversation: &str,
        chat: Chat,
        mut on_event: impl FnMut(&Event) -> Result<()>,
    ) -> Result<Answer> {
        // With its id, the question can be sent again where it is not known to have arrived.
        let chat = Chat { request_id: Some(consort_store::new_id()), ..chat };
        let question = ChatRequest { conversation_id: conversation.to_owned(), chat };
        let (mut place, mut breaks) = (None::<(String, u64)>, 0);
        while breaks < BREAKS {
            let request = match &place {
                None => self.request(Method::POST, "/api/chat").json(&question),
                Some((run, seq)) => (self.request(Method::GET, "/api/chat/stream"))
                    .query(&[("conversationId", conversation), ("runId", run)])
                    .header("last-event-id", *seq),
            };
            match self.send(request).await {
                Ok(response) => {
                    let mut events = response.bytes_stream().eventsource();
                    while let Some(Ok(event)) = events.next().await {
                        let ServerEvent {
                            event, run_id: Some(run), seq: Some(seq), truncated, ..
                        } = serde_json::from_str(&event.data)?
                        else {
                            continue;
                        };
                        on_event(&event)?;
                        if event.ends_run() {
                            return self.answer(conversation, run, event, truncated).await;
                        }
                        (place, breaks) = (Some((run, seq)), 0);
                    }
                }
                Err(error) if error.is::<Problem>() || place.is_none() && breaks == 2 => {
                    return Err(error);
                }
                Err(_) => {}
            }
            breaks += 1;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        bail!("lost {}; the answer will be in the conversation {conversation}", self.url)
    }

    async fn answer(
        &self,
        conversation: &str,
        run_id: String,
        last: Event,
        truncated: bool,
    ) -> Result<Answer> {
        match last {
            Event::Final {
                message_id,
                mut content,
                status,
                mut sources,
                mut notices,
                usage,
                ..
            } => {
                if truncated {
                    let MessageResponse { message } = self
                        .get(&format!("/api/messages/{message_id}?conversationId={conversation}"))
                        .await?;
                    (content, sources, notices) =
                        (message.content, message.sources, message.notices);
                }
                Ok(Answer {
                    conversation_id: conversation.to_owned(),
                    run_id,
                    content,
                    status,
                    sources,
                    notices,
                    usage,
                })
            }
            Event::Error(problem) => Err(problem.into()),
            _ => bail!("the run has not ended"),
        }
    }
}
