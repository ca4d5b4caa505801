//! The files that a command runs among: the conversation's own, and the user's documents.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use bytes::Bytes;
use consort_io::child::ChildFailure;
use consort_io::shell::{self, Command, Ended, File, OUTPUT_BYTES};
use consort_protocol::{Problem, ToolResult};
use consort_search::Entry;
use consort_store::{ChatKey, WorkspaceEntry, Write, new_id};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::Worker;

const WORKSPACE_BYTES: u64 = 25 << 20;
const PATH_BYTES: usize = 240;
const DOCUMENTS: &str = "documents/";
const MOUNTED_BYTES: u64 = 64 << 20;
const MOUNTED_DOCUMENTS: usize = 100;
/// Formats that a program reads better as they are than as their extracted text.
const KEPT_AS_IS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".html", ".htm"];
const NOT_TEXT: [&str; 3] = [".pdf", ".docx", ".pptx"];
const TABLES: [&str; 5] = [".csv", ".tsv", ".tab", ".xlsx", ".xlsm"];

pub(super) struct Workspace<'a> {
    worker: &'a Worker<'a>,
    entries: BTreeMap<String, WorkspaceEntry>,
    /// A version of a file never changes, so each is read once.
    contents: HashMap<String, Bytes>,
    /// Read when a command first looks at them, since most never do.
    documents: OnceCell<Vec<File>>,
}

#[derive(Default)]
pub(super) struct Changes {
    written: Vec<File>,
    removed: Vec<String>,
}

impl<'a> Workspace<'a> {
    pub fn new(worker: &'a Worker<'a>) -> Self {
        Self {
            worker,
            entries: BTreeMap::new(),
            contents: HashMap::new(),
            documents: OnceCell::new(),
        }
    }

    /// Reads the files as they now are.
    pub async fn prepare(&mut self) -> Result<()> {
        let (store, chat) = (&self.worker.app.store, &self.worker.log.key.chat);
        self.entries = store.workspace(chat).await?;
        let current: Vec<String> =
            self.entries.values().filter_map(|entry| entry.content.clone()).collect();
        self.contents.retain(|content, _| current.contains(content));
        let missing: Vec<String> =
            current.into_iter().filter(|content| !self.contents.contains_key(content)).collect();
        let reads = stream::iter(missing).map(|content| async move {
            store.read_file(&chat.workspace_file(&content)).await.map(|bytes| (content, bytes))
        });
        self.contents.extend(reads.buffer_unordered(16).try_collect::<Vec<_>>().await?);
        Ok(())
    }

    /// A command has no effect until its changes are stored, so one that turns out to need the
    /// documents can be run again with them.
    async fn run_with_files(
        &self,
        command: Command,
    ) -> Result<Result<(Ended, Vec<File>), ChildFailure>> {
        let own = self.entries.iter().map(|(path, entry)| {
            let bytes = entry.content.as_ref().and_then(|content| self.contents.get(content));
            File { path: path.clone(), mode: entry.mode, bytes: bytes.cloned().unwrap_or_default() }
        });
        let folder = File { path: DOCUMENTS.to_owned(), mode: 0o755, bytes: Bytes::new() };
        let (children, mut files) =
            (&self.worker.app.children, own.chain([folder]).collect::<Vec<_>>());
        if !self.documents.initialized() {
            let without = Command { unloaded: Some(DOCUMENTS.to_owned()), ..command.clone() };
            match shell::run(children, without, files.clone()).await? {
                Ok((ended, _)) if ended.wants_files => {}
                ran => return Ok(ran),
            }
        }
        let asked = [command.script.clone(), command.arguments.concat()].concat();
        files.extend(self.documents.get_or_try_init(|| self.mount(&asked)).await?.iter().cloned());
        shell::run(children, command, files).await
    }

    pub async fn run(
        &self,
        script: String,
        arguments: Vec<String>,
        input: String,
    ) -> Result<(ToolResult, Changes)> {
        let seconds = self.worker.meter.config.limits.command_seconds.into();
        let command = Command { script, arguments, input, seconds, unloaded: None };
        let failed =
            |content: String| Ok((ToolResult { content, is_error: true }, Changes::default()));
        let (Ended { mut output, status, flooded, mut removed, .. }, mut written) =
            match self.run_with_files(command).await? {
                Ok(ran) => ran,
                Err(ChildFailure::TimedOut) => {
                    return failed(format!(
                        "The command was stopped after {seconds} seconds. No file was changed."
                    ));
                }
                Err(ChildFailure::Crashed) => return failed(
                    "The command ran out of memory or stack, and was stopped. No file was changed."
                        .to_owned(),
                ),
            };
        let touched = written.len() + removed.len();
        written.retain(|file| !file.path.starts_with(DOCUMENTS));
        removed.retain(|path| !path.starts_with(DOCUMENTS));
        let notes = [
            (
                written.len() + removed.len() < touched,
                format!("(Changes under {DOCUMENTS} are not kept. Write elsewhere.)"),
            ),
            (
                flooded,
                format!(
                    "(It printed more than {} MB, and the rest was dropped.)",
                    OUTPUT_BYTES >> 20
                ),
            ),
            (status != 0, format!("(Exit status {status}.)")),
        ];
        output.extend(
            notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| format!("\n{note}")),
        );
        let changes = Changes { written, removed };
        if !self.has_room(&changes) {
            let (entries, megabytes) = (ChatKey::WORKSPACE_ENTRIES, WORKSPACE_BYTES >> 20);
            return failed(format!(
                "{output}\n(No file was changed: a workspace holds {entries} files and folders, {megabytes} MB, and paths of {PATH_BYTES} bytes. Use /tmp within one command.)"
            ));
        }
        Ok((ToolResult { content: output, is_error: status != 0 || flooded }, changes))
    }

    fn has_room(&self, changes: &Changes) -> bool {
        let mut sizes: HashMap<&String, u64> =
            self.entries.iter().map(|(path, entry)| (path, entry.size)).collect();
        sizes.retain(|path, _| !changes.removed.contains(path));
        sizes.extend(changes.written.iter().map(|file| (&file.path, file.bytes.len() as u64)));
        sizes.len() <= ChatKey::WORKSPACE_ENTRIES
            && sizes.values().sum::<u64>() <= WORKSPACE_BYTES
            && sizes.keys().all(|path| path.len() <= PATH_BYTES)
    }

    /// Stores the new contents, and gives the write that makes them the workspace's.
    pub async fn store(&self, changes: Changes) -> Result<Option<Write>> {
        let (store, chat) = (&self.worker.app.store, &self.worker.log.key.chat);
        let puts = stream::iter(changes.written).map(|File { path, mode, bytes }| async move {
            let entry = WorkspaceEntry {
                content: (!path.ends_with('/')).then(new_id),
                size: bytes.len() as u64,
                mode,
            };
            if let Some(content) = &entry.content {
                store.files.put(&chat.workspace_file(content), bytes).await?;
            }
            anyhow::Ok((path, Some(entry)))
        });
        let mut entries: BTreeMap<_, _> = puts.buffer_unordered(16).try_collect().await?;
        entries.extend(changes.removed.into_iter().map(|path| (path, None)));
        (!entries.is_empty()).then(|| chat.change_workspace(&entries)).transpose()
    }

    /// As many documents as there is room for: those that were named, then the newest.
    async fn mount(&self, asked: &str) -> Result<Vec<File>> {
        let mut documents = self.worker.readable_documents().await?;
        documents.retain(|entry| entry.1.is_searched());
        let mentioned = [asked, self.worker.context.question(), &self.worker.task().input].concat();
        documents.sort_by_key(|entry| !mentioned.contains(&entry.1.filename));
        let (total, mut room) = (documents.len(), MOUNTED_BYTES);
        documents
            .retain(|entry| room.checked_sub(entry.1.size).inspect(|left| room = *left).is_some());
        documents.truncate(MOUNTED_DOCUMENTS);
        let note = format!(
            "{} more documents are not here. One is brought in when the user names it.\n",
            total - documents.len()
        );
        let mut files: Vec<File> = Vec::new();
        let note =
            (documents.len() < total).then(|| ("NOT-ALL-ARE-HERE.txt".to_owned(), note.into()));
        let read: Vec<(String, Bytes)> = stream::iter(documents)
            .map(|entry| self.document(entry))
            .buffered(4)
            .try_concat()
            .await?;
        for (name, bytes) in read.into_iter().chain(note) {
            let mut path =
                format!("{DOCUMENTS}{}", consort_domain::text::head(&name.replace('/', "-"), 200));
            while files.iter().any(|file| file.path == path) {
                path.insert_str(DOCUMENTS.len(), "older-");
            }
            files.push(File { path, mode: 0o644, bytes });
        }
        Ok(files)
    }

    async fn document(&self, entry: Entry) -> Result<Vec<(String, Bytes)>> {
        let (app, (key, row)) = (self.worker.app, &*entry);
        let is = |endings: &[&str]| {
            endings.iter().any(|ending| row.filename.to_lowercase().ends_with(ending))
        };
        let file = if is(&TABLES) || is(&KEPT_AS_IS) { key.original() } else { key.text() };
        // It may have been deleted since it was listed.
        let Some(bytes) = app.store.files.get(&file).await? else { return Ok(Vec::new()) };
        if !is(&TABLES) {
            return Ok(vec![(
                format!("{}{}", row.filename, if is(&NOT_TEXT) { ".txt" } else { "" }),
                bytes,
            )]);
        }
        let stem = row.filename.rsplit_once('.').map_or("", |(stem, _)| stem);
        let name = |sheet: &str| {
            if sheet.is_empty() { format!("{stem}.csv") } else { format!("{stem}.{sheet}.csv") }
        };
        match consort_extract::child::sheets(&app.children, &row.filename, bytes).await {
            Err(error) if error.is::<Problem>() => Ok(Vec::new()),
            sheets => Ok(sheets?.into_iter().map(|(sheet, csv)| (name(&sheet), csv)).collect()),
        }
    }
}
