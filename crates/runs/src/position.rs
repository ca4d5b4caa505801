//! Places a run's question and answer in the conversation's tree of messages.

use consort_domain::error::Result;
use consort_domain::limits;
use consort_domain::run::Run;
use consort_protocol::{Chat, MessageStatus, Mode, Problem, Speaker};
use consort_store::{
    Body, ChatKey, ConversationRow, MessageRow, Paging, RunKey, Store, Write, depth, message_id,
};

/// Where in the conversation a run's question and answer stand.
pub(crate) struct MessagePosition {
    pub question: MessageRow,
    pub text: String,
    pub answer_id: String,
    pub continues: bool,
    /// The depth from which the chosen branch changes, unless it only grows.
    pub rewrites_from: Option<u32>,
    pub writes: Vec<Write>,
    pub options: Options,
    /// The question has had an answer before.
    pub repeated: bool,
    /// The runs that wrote the answer so far.
    pub earlier_runs: Vec<String>,
}

/// How a question is to be answered.
pub(crate) struct Options {
    pub mode: Mode,
    pub web_search: Option<bool>,
    pub document_ids: Vec<String>,
}

impl Options {
    /// What `request` says, and where it is silent, what the run `earlier` was asked with.
    fn new(request: &Chat, earlier: Option<&Run>) -> Self {
        let earlier = earlier.map(|run| &run.ask);
        Self {
            mode: earlier
                .filter(|_| request.mode == Mode::Auto)
                .map_or(request.mode, |ask| ask.mode),
            web_search: request.web_search.or(earlier.and_then(|ask| ask.web_search)),
            document_ids: earlier
                .filter(|_| request.document_ids.is_empty())
                .map_or(&request.document_ids, |ask| &ask.document_ids)
                .clone(),
        }
    }
}

/// A conversation's messages, as admission reads them.
pub(crate) struct MessageTree<'a>(pub &'a Store);

impl MessageTree<'_> {
    pub async fn position(
        &self,
        key: &RunKey,
        conversation: &ConversationRow,
        request: &Chat,
    ) -> Result<MessagePosition> {
        let chat = &key.chat;
        let mut position = match request.regenerate.as_ref().or(request.continues.as_ref()) {
            Some(id) => self.for_stored_question(chat, conversation, id, request).await?,
            None => self.for_new_question(key, conversation, request).await?,
        };
        // Going back to an earlier question must not undo a later "never search the web".
        let goes_back = request.edit_of.is_some()
            || request.regenerate.is_some()
            || request.continues.is_some();
        if goes_back && request.web_search.is_none() {
            let newest = self.0.runs(chat, &Paging { limit: 1, cursor: None }).await?.items;
            if newest.iter().any(|run| run.ask.web_search == Some(false)) {
                position.options.web_search = Some(false);
            }
        }
        Ok(position)
    }

    async fn run_of(&self, chat: &ChatKey, row: &MessageRow) -> Result<Option<Run>> {
        match &row.run_id {
            Some(id) => self.0.run(&chat.run(id)).await,
            None => Ok(None),
        }
    }

    /// A new question: after the message that it names or the last one, or beside the one that it edits.
    async fn for_new_question(
        &self,
        key: &RunKey,
        conversation: &ConversationRow,
        request: &Chat,
    ) -> Result<MessagePosition> {
        let (store, chat) = (self.0, &key.chat);
        let (mut parent, mut attachments) =
            (conversation.leaf.clone(), request.attachments.clone());
        let (mut writes, mut rewrites_from, mut earlier) = (Vec::new(), None, None);
        if let Some(id) = request.parent_id.as_ref().filter(|id| Some(*id) != parent.as_ref()) {
            if store
                .find_message_row(chat, &conversation.thread, id)
                .await?
                .is_none_or(|row| row.is_deleted())
            {
                let problem =
                    Problem::conflict("The message that this question follows has been deleted.");
                return Err(problem
                    .fix("Look at the conversation as it is now, and send it again.")
                    .into());
            }
            let from;
            (writes, from) = self.make_room(chat, conversation, Some(id)).await?;
            (parent, rewrites_from) = (Some(id.clone()), Some(from));
        }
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
            earlier = self.run_of(chat, &edited).await?;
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
        Ok(MessagePosition {
            question,
            text: body.content,
            answer_id,
            continues: false,
            rewrites_from,
            writes,
            options: Options::new(request, earlier.as_ref()),
            repeated: false,
            earlier_runs: Vec::new(),
        })
    }

    /// Another answer to a stored question, or more of the last one.
    async fn for_stored_question(
        &self,
        chat: &ChatKey,
        conversation: &ConversationRow,
        id: &str,
        request: &Chat,
    ) -> Result<MessagePosition> {
        let (store, carry_on) = (self.0, request.continues.is_some());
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
        let first = self.run_of(chat, &question).await?;
        let mut position = MessagePosition {
            text: store.body(&question).await?.content,
            answer_id: message_id(Some(&question.id)),
            continues: carry_on && named.tokens > 0,
            rewrites_from: Some(depth(id)),
            writes: Vec::new(),
            options: Options::new(request, first.as_ref()),
            repeated: first.is_none_or(|run| run.status != Some(MessageStatus::Failed)),
            earlier_runs: Vec::new(),
            question,
        };
        if !carry_on {
            let (writes, from) =
                self.make_room(chat, conversation, Some(&position.question.id)).await?;
            return Ok(MessagePosition { writes, rewrites_from: Some(from), ..position });
        }
        if named.earlier_runs.len() >= limits::CONTINUATIONS {
            let problem = Problem::bad_request(format!(
                "That answer has been continued {} times.",
                limits::CONTINUATIONS
            ));
            return Err(problem.fix("Ask for the rest in a new message.").into());
        }
        if position.continues {
            let is_code = self.run_of(chat, &named).await?.is_some_and(|run| run.is_code_task());
            position.options.mode = if is_code { Mode::Agent } else { Mode::Auto };
        }
        let earlier_runs = named.earlier_runs.into_iter().chain(named.run_id).collect();
        Ok(MessagePosition { answer_id: named.id, earlier_runs, ..position })
    }

    /// Prepares for a new variant under `parent`: the writes that choose its branch, and the first
    /// depth that changes.
    async fn make_room(
        &self,
        chat: &ChatKey,
        conversation: &ConversationRow,
        parent: Option<&str>,
    ) -> Result<(Vec<Write>, u32)> {
        if self.0.children(chat, &conversation.thread, parent).await?.len() >= limits::VARIANTS {
            let problem = Problem::bad_request(format!(
                "That message already has {} variants.",
                limits::VARIANTS
            ));
            return Err(problem.fix("Ask again as a new question.").into());
        }
        match parent {
            Some(parent) => self.0.switch_to(chat, conversation, parent).await,
            None => Ok((Vec::new(), 0)),
        }
    }
}
