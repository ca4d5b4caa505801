//! A conversation's own item: its title, its newest message, and the lease that a run holds on it.

use aws_sdk_dynamodb::types::AttributeValue;
use consort_domain::error::Result;
use consort_domain::run::Run;
use consort_domain::text::{clip, one_line};
use consort_protocol::{Millis, Problem};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::table::Query;
use crate::{Key, Owner, Page, Paging, Store, Write, Written, is_id, new_id};

const PROVISIONAL_TITLE: usize = 60;

/// A conversation of one owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChatKey {
    pub owner: Owner,
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConversationRow {
    pub id: String,
    pub title: String,
    pub title_state: TitleState,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub model: Option<String>,
    /// Which set of messages is the conversation's. An import writes a new set, then switches.
    pub thread: String,
    /// The last message of the chosen branch.
    pub leaf: Option<String>,
    pub active_run: Option<String>,
    pub last_run: Option<String>,
    /// Counts changes to the messages.
    pub revision: u64,
    /// The revision at which something other than a new last message was changed.
    pub rewritten: u64,
    pub summary: Option<Summary>,
    /// The client's instructions, in a conversation that lasts for one question. It is never `recent`,
    /// so no list or search finds it.
    #[serde(rename = "passing")]
    pub system_prompt: Option<String>,
}

impl ConversationRow {
    pub fn new(title: Option<String>, now: Millis) -> Self {
        Self {
            id: new_id(),
            title_state: if title.is_some() { TitleState::Set } else { TitleState::Unset },
            title: title.unwrap_or_else(|| "New conversation".to_owned()),
            created_at: now,
            updated_at: now,
            model: None,
            thread: "0".to_owned(),
            leaf: None,
            active_run: None,
            last_run: None,
            revision: 0,
            rewritten: 0,
            summary: None,
            system_prompt: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TitleState {
    Unset,
    /// The start of the first question stands in until a model has written one.
    Provisional,
    Set,
}

/// What the chosen branch said up to and including one message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub up_to: String,
    pub text: String,
}

impl ChatKey {
    pub fn new(owner: &Owner, id: &str) -> Result<Self, Problem> {
        let key = Self { owner: owner.clone(), id: id.to_owned() };
        is_id(id).then_some(key).ok_or_else(|| Problem::not_found("conversation"))
    }

    /// Holds everything of the conversation but its own item.
    pub(crate) fn partition(&self) -> String {
        format!("CHAT#{}#{}", self.owner, self.id)
    }

    pub(crate) fn item(&self, sk: String) -> Key {
        Key::new(self.partition(), sk)
    }

    pub(crate) fn folder(&self) -> String {
        format!("{}/chats/{}", self.owner.folder(), self.id)
    }

    /// Holds its exports while they are being downloaded, so that they can be erased with it.
    pub fn download_folder(&self) -> String {
        self.owner.scratch_folder(&self.id)
    }

    pub(crate) fn key(&self) -> Key {
        Key::new(self.owner.partition(), format!("CHAT#{}", self.id))
    }

    /// Starts a change to the messages of `read`, which fails if a run or another change came first.
    pub fn revise(&self, read: &ConversationRow, now: Millis) -> Revision {
        let write = Write::update(self.key(), "")
            .when("#revision = :read AND attribute_not_exists(#activeRun)")
            .number(":read", read.revision);
        let revision = Revision { write, read: read.clone(), set: Vec::new(), remove: Vec::new() };
        let revision = revision
            .set("revision", AttributeValue::N((read.revision + 1).to_string()))
            .set("updatedAt", AttributeValue::N(now.to_string()));
        if read.system_prompt.is_some() { revision } else { revision.text("recent", &recency(now)) }
    }

    /// Gives up the lease of `run`, whose answer is now the last message.
    pub fn end_run(&self, run: &Run, now: Millis) -> Write {
        let recent = if run.ask.ephemeral { "" } else { ", #recent = :recent" };
        let write = Write::update(
            self.key(),
            format!("SET #leaf = :leaf, #updatedAt = :now{recent} REMOVE #activeRun"),
        )
        .when("#activeRun = :run")
        .text(":run", &run.id)
        .text(":leaf", &run.ask.answer_id)
        .number(":now", now);
        if run.ask.ephemeral { write } else { write.text(":recent", recency(now)) }
    }

    pub fn delete_when_idle(&self) -> Write {
        Write::delete(self.key()).when("attribute_exists(pk) AND attribute_not_exists(#activeRun)")
    }
}

/// A change to a conversation's item, built up a field at a time.
pub struct Revision {
    write: Write,
    read: ConversationRow,
    set: Vec<String>,
    remove: Vec<&'static str>,
}

impl Revision {
    fn set(mut self, name: &str, value: AttributeValue) -> Self {
        self.set.push(format!("#{name} = :{name}"));
        Self { write: self.write.value(&format!(":{name}"), value), ..self }
    }

    fn text(self, name: &str, value: &str) -> Self {
        self.set(name, AttributeValue::S(value.to_owned()))
    }

    fn remove(mut self, name: &'static str) -> Self {
        self.remove.push(name);
        self
    }

    pub fn leaf(self, leaf: Option<&str>) -> Self {
        match leaf {
            Some(leaf) => self.text("leaf", leaf),
            None => self.remove("leaf"),
        }
    }

    pub fn run(self, run: &str) -> Self {
        self.text("activeRun", run).text("lastRun", run)
    }

    /// The latest run no longer describes the last message.
    pub fn no_last_run(self) -> Self {
        self.remove("lastRun")
    }

    pub fn thread(self, thread: &str) -> Self {
        self.text("thread", thread)
    }

    /// The branch changes from `depth` on, so a summary that reaches that far is void.
    pub fn rewriting_from(self, depth: u32) -> Self {
        let void =
            self.read.summary.as_ref().is_some_and(|summary| crate::depth(&summary.up_to) >= depth);
        let revision = AttributeValue::N((self.read.revision + 1).to_string());
        let rewritten = self.set("rewritten", revision);
        if void { rewritten.remove("summary") } else { rewritten }
    }

    pub fn provisional_title(self, question: &str) -> Self {
        let title = &clip(&one_line(question), PROVISIONAL_TITLE);
        match self.read.title_state {
            TitleState::Unset if !title.is_empty() => {
                self.text("title", title).text("titleState", "provisional")
            }
            _ => self,
        }
    }

    pub fn write(self) -> Write {
        let remove =
            self.remove.iter().map(|name| format!("#{name}")).collect::<Vec<_>>().join(", ");
        let remove = if remove.is_empty() { remove } else { format!(" REMOVE {remove}") };
        let action = crate::write::Action::Update(format!("SET {}{remove}", self.set.join(", ")));
        let mut write = self.write;
        write.action = action;
        write
    }
}

fn recency(at: Millis) -> String {
    format!("{at:015}")
}

impl Store {
    pub async fn create_conversation(
        &self,
        owner: &Owner,
        title: Option<String>,
    ) -> Result<ConversationRow> {
        let row = ConversationRow::new(title, self.now());
        self.put_conversation(owner, &row).await.map(|()| row)
    }

    pub async fn put_conversation(&self, owner: &Owner, row: &ConversationRow) -> Result<()> {
        let write = Write::put(ChatKey::new(owner, &row.id)?.key(), row)?;
        let recent = AttributeValue::S(recency(row.updated_at));
        self.table
            .apply(if row.system_prompt.is_some() { write } else { write.with("recent", recent) })
            .await
    }

    /// Those in passing too, in no useful order.
    pub fn every_conversation(&self, owner: &Owner) -> BoxStream<'_, Result<ConversationRow>> {
        self.table.query(Query::prefix(owner.partition(), "CHAT#"))
    }

    pub async fn find_conversation(&self, chat: &ChatKey) -> Result<Option<ConversationRow>> {
        self.table.get(&chat.key()).await
    }

    pub async fn conversation(&self, chat: &ChatKey) -> Result<ConversationRow> {
        Ok(self.find_conversation(chat).await?.ok_or_else(|| Problem::not_found("conversation"))?)
    }

    /// Most recently used first.
    pub async fn conversations(
        &self,
        owner: &Owner,
        paging: &Paging,
    ) -> Result<Page<ConversationRow>> {
        self.table.page(Query::recent(owner.partition()), paging).await
    }

    /// Counts as a revision, so a first question sent at the same moment cannot undo it.
    pub async fn rename(&self, chat: &ChatKey, title: &str) -> Result<()> {
        let write =
            Write::update(chat.key(), "SET #title = :title, #titleState = :set ADD #revision :one");
        self.change(write.text(":title", title).text(":set", "set").number(":one", 1)).await?;
        self.count_title(&chat.owner).await
    }

    /// Leaves a title alone that the user has set meanwhile.
    pub async fn set_written_title(&self, chat: &ChatKey, title: &str) -> Result<()> {
        let write = Write::update(chat.key(), "SET #title = :title, #titleState = :set")
            .when("#titleState = :provisional");
        self.table
            .apply(
                write.text(":title", title).text(":set", "set").text(":provisional", "provisional"),
            )
            .await?;
        self.count_title(&chat.owner).await
    }

    pub async fn set_model(&self, chat: &ChatKey, model: Option<&str>) -> Result<()> {
        let write = match model {
            Some(model) => Write::update(chat.key(), "SET #model = :model").text(":model", model),
            None => Write::update(chat.key(), "REMOVE #model"),
        };
        self.change(write).await
    }

    /// Stores a summary unless the messages that it covers, or the summary, have changed since `read`.
    ///
    /// It counts as a revision, so a rewrite that read the item earlier looks again and voids it.
    pub async fn set_summary(
        &self,
        chat: &ChatKey,
        read: &ConversationRow,
        summary: &Summary,
    ) -> Result<Written> {
        let write = Write::update(chat.key(), "SET #summary = :summary ADD #revision :one");
        let write = match &read.summary {
            Some(before) => write
                .when("#rewritten = :read AND #summary.#upTo = :before")
                .text(":before", &before.up_to),
            None => write.when("#rewritten = :read AND attribute_not_exists(#summary)"),
        };
        let write =
            write.any(":summary", summary)?.number(":read", read.rewritten).number(":one", 1);
        self.commit(vec![write]).await
    }

    async fn change(&self, write: Write) -> Result<()> {
        match self.commit(vec![write.if_present()]).await? {
            Written::Yes => Ok(()),
            Written::Refused => Err(Problem::not_found("conversation").into()),
        }
    }
}
