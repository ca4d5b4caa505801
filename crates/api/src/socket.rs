//! The socket protocol, apart from how a host carries it.

use consort_app::{Caller, ChatKey};
use consort_domain::error::Result;
use consort_protocol::{ClientFrame, Event, ServerEvent};
use consort_runs::Admitted;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use crate::{Api, explain};

pub const AGENT_PATH: &str = "/agents/orchestrator-agent";

impl Api {
    /// Checks the token and that the conversation is its owner's. This comes before the upgrade.
    pub async fn accept_socket(
        &self,
        token: Option<&str>,
        conversation: &str,
        address: &str,
    ) -> Result<(Caller, ChatKey)> {
        let caller = self.app.sessions.authenticate(token, address).await?;
        let chat = ChatKey::new(&caller.owner, conversation)?;
        self.app.conversations.get(&chat).await?;
        Ok((caller, chat))
    }

    /// What a new socket is sent: `history`, then the live run so far.
    pub async fn greeting(&self, chat: &ChatKey) -> BoxStream<'_, ServerEvent> {
        or_refusal(self.app.runs.catch_up(chat, 0).await)
    }

    /// Acts on a frame, and gives what its sender alone is to be sent. A run's events are pushed.
    pub async fn answer_frame(
        &self,
        caller: &Caller,
        chat: &ChatKey,
        frame: &[u8],
        trace_id: &str,
    ) -> BoxStream<'_, ServerEvent> {
        or_refusal(self.act(caller, chat, frame, trace_id).await)
    }

    async fn act(
        &self,
        caller: &Caller,
        chat: &ChatKey,
        frame: &[u8],
        trace_id: &str,
    ) -> Result<BoxStream<'_, Result<ServerEvent>>> {
        let app = &self.app;
        let frame = crate::body::read_json(frame)?;
        // Admission checks this beside its own reads.
        if !matches!(frame, ClientFrame::Chat(_)) {
            app.sessions.check(caller).await?;
        }
        let reply = match frame {
            ClientFrame::Sync { after } => return app.runs.catch_up(chat, after).await,
            ClientFrame::Chat(request) => {
                match app.runs.admit(caller, chat, &request, trace_id).await? {
                    Admitted { run, joined: true } => return Ok(app.records.events(&run, 0)),
                    Admitted { joined: false, .. } => None,
                }
            }
            ClientFrame::Cancel => app.runs.cancel(chat).await.map(|_| None)?,
            ClientFrame::Ping => Some(Event::Pong),
            ClientFrame::Configure { model } => {
                app.conversations.choose_model(chat, model.as_deref()).await?;
                Some(Event::Configured { model })
            }
        };
        Ok(stream::iter(reply.map(|event| Ok(event.into()))).boxed())
    }
}

fn or_refusal(events: Result<BoxStream<'_, Result<ServerEvent>>>) -> BoxStream<'_, ServerEvent> {
    let events = events.unwrap_or_else(|error| stream::iter([Err(error)]).boxed());
    events
        .map(|event| {
            event.unwrap_or_else(|error| {
                consort_domain::frame::fit(Event::Error(explain(&error)).into())
            })
        })
        .boxed()
}
