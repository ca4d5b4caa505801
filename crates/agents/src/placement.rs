//! Places a run's question and answer in the conversation's tree of messages.

use anyhow::Result;
use consort_domain::limits;
use consort_domain::run::Ask;
use consort_protocol::{Chat, Problem, Speaker};
use consort_store::{Body, ChatKey, ConversationRow, MessageRow, RunKey, Write, depth, message_id};

use crate::Consort;

/// Where in the conversation a run's question and answer stand.
pub(crate) struct Placement {
    pub question: MessageRow,
    pub text: String,
    pub answer_id: String,
    pub continues: bool,
    /// The depth from which the chosen branch changes, unless it only grows.
    pub rewrites_from: Option<u32>,
    pub writes: Vec<Write>,
    /// How the question was first asked, where it is being answered again.
    pub earlier: Option<Ask>,
}

impl Consort {
    pub(crate) async fn place(
        &self,
        key: &RunKey,
        conversation: &ConversationRow,
        request: &Chat,
    ) -> Result<Placement> {
        match (&request.regenerate, &request.continues) {
            (Some(id), _) => self.place_again(&key.chat, conversation, id, false).await,
            (_, Some(id)) => self.place_again(&key.chat, conversation, id, true).await,
            _ => self.place_new(key, conversation, request).await,
        }
    }

    /// A new question: at the end, or beside the one that it edits.
    async fn place_new(
        &self,
        key: &RunKey,
        conversation: &ConversationRow,
        request: &Chat,
    ) -> Result<Placement> {
        let (store, chat) = (&self.store, &key.chat);
        let (mut parent, mut attachments) =
            (conversation.leaf.clone(), request.attachments.clone());
        let (mut writes, mut rewrites_from) = (Vec::new(), None);
        if let Some(id) = &request.edit_of {
            let edited = store.live_message_row(chat, conversation, id).await?;
            if edited.role != Speaker::User {
                return Err(Problem::bad_request(
                    "editOf must name a question, and that is an answer.",
                )
                .into());
            }
            let from;
            (writes, from) = self.make_room(chat, conversation, edited.parent.as_deref()).await?;
            (parent, rewrites_from) = (edited.parent, Some(from));
            if attachments.is_empty() {
                attachments = edited.attachments;
            }
        }
        for id in &request.attachments {
            if store
                .attachment(&chat.owner, id)
                .await?
                .conversation
                .is_some_and(|other| other != chat.id)
            {
                return Err(Problem::bad_request("That image belongs to another conversation.")
                    .fix("Upload it again.")
                    .into());
            }
            writes.extend(chat.bind_attachment(id)?);
        }
        let mut question = MessageRow::new(
            message_id(parent.as_deref()),
            parent,
            Speaker::User,
            conversation.revision + 1,
            store.now(),
        );
        (question.run_id, question.attachments) = (Some(key.id.clone()), attachments);
        let body = Body { content: request.text.clone(), ..Body::default() };
        writes.push(store.put_message(chat, &conversation.thread, question.clone(), &body).await?);
        let answer_id = message_id(Some(&question.id));
        Ok(Placement {
            question,
            text: body.content,
            answer_id,
            continues: false,
            rewrites_from,
            writes,
            earlier: None,
        })
    }

    /// Another answer to a stored question, or more of the last one.
    async fn place_again(
        &self,
        chat: &ChatKey,
        conversation: &ConversationRow,
        id: &str,
        carry_on: bool,
    ) -> Result<Placement> {
        let store = &self.store;
        let named = store.live_message_row(chat, conversation, id).await?;
        if carry_on
            && (named.role != Speaker::Assistant || conversation.leaf.as_deref() != Some(id))
        {
            return Err(Problem::bad_request(
                "Only the conversation's last answer can be continued.",
            )
            .into());
        }
        let question = match named.role {
            Speaker::User => named.clone(),
            Speaker::Assistant => {
                store
                    .live_message_row(
                        chat,
                        conversation,
                        named.parent.as_deref().unwrap_or_default(),
                    )
                    .await?
            }
        };
        if question.role != Speaker::User {
            return Err(Problem::bad_request("That answer follows no question.").into());
        }
        let (answer_id, (writes, from)) = match carry_on {
            true => (named.id, (Vec::new(), depth(id))),
            false => (
                message_id(Some(&question.id)),
                self.make_room(chat, conversation, Some(&question.id)).await?,
            ),
        };
        let earlier = match &question.run_id {
            Some(run) => store.run(&chat.run(run)).await?.map(|run| run.ask),
            None => None,
        };
        let text = store.body(&question).await?.content;
        let continues = carry_on && named.tokens > 0;
        Ok(Placement {
            question,
            text,
            answer_id,
            continues,
            rewrites_from: Some(from),
            writes,
            earlier,
        })
    }

    /// Prepares for a new variant under `parent`: the writes that choose its branch, and the first
    /// depth that changes.
    async fn make_room(
        &self,
        chat: &ChatKey,
        conversation: &ConversationRow,
        parent: Option<&str>,
    ) -> Result<(Vec<Write>, u32)> {
        if self.store.children(chat, &conversation.thread, parent).await?.len() >= limits::VARIANTS
        {
            let problem = Problem::bad_request(format!(
                "That message already has {} variants.",
                limits::VARIANTS
            ));
            return Err(problem.fix("Ask again as a new question.").into());
        }
        match parent {
            Some(parent) => self.store.switch_to(chat, conversation, parent).await,
            None => Ok((Vec::new(), 0)),
        }
    }
}
