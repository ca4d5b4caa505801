//! The user's documents as files that a command can read.

use bytes::Bytes;
use consort_agent::Worker;
use consort_domain::error::{Error, Result};
use consort_io::shell::File;
use consort_search::Entry;
use futures::{StreamExt, TryStreamExt, stream};

use crate::documents::readable_documents;

pub(super) const DOCUMENTS: &str = "documents/";
const MOUNTED_BYTES: u64 = 64 << 20;
const MOUNTED_DOCUMENTS: usize = 100;
/// Formats that a program reads better as they are than as their extracted text.
const KEPT_AS_IS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".html", ".htm"];
const NOT_TEXT: [&str; 3] = [".pdf", ".docx", ".pptx"];
const TABLES: [&str; 5] = [".csv", ".tsv", ".tab", ".xlsx", ".xlsm"];

/// As many documents as there is room for: those that were named, then the newest.
pub(super) async fn mount(worker: &Worker<'_>, asked: &str) -> Result<Vec<File>> {
    let mut documents = readable_documents(worker).await?;
    documents.retain(|entry| entry.1.is_searched());
    let mentioned = [asked, worker.context.question(), &worker.task().input].concat();
    documents.sort_by_key(|entry| !mentioned.contains(&entry.1.filename));
    let (total, mut room) = (documents.len(), MOUNTED_BYTES);
    documents.retain(|entry| room.checked_sub(entry.1.size).inspect(|left| room = *left).is_some());
    documents.truncate(MOUNTED_DOCUMENTS);
    let note = format!(
        "{} more documents are not here. One is brought in when the user names it.\n",
        total - documents.len()
    );
    let mut files: Vec<File> = Vec::new();
    let note = (documents.len() < total).then(|| ("NOT-ALL-ARE-HERE.txt".to_owned(), note.into()));
    let read: Vec<(String, Bytes)> = stream::iter(documents)
        .map(|entry| document(worker, entry))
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

async fn document(worker: &Worker<'_>, entry: Entry) -> Result<Vec<(String, Bytes)>> {
    let (services, (key, row)) = (worker.services, &*entry);
    let is = |endings: &[&str]| {
        endings.iter().any(|ending| row.filename.to_lowercase().ends_with(ending))
    };
    let file = if is(&TABLES) || is(&KEPT_AS_IS) { key.original() } else { key.text() };
    // It may have been deleted since it was listed.
    let Some(bytes) = services.store.files.get(&file).await? else { return Ok(Vec::new()) };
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
    match consort_extract::child::sheets(&services.children, &row.filename, bytes).await {
        Err(Error::Refused(_)) => Ok(Vec::new()),
        sheets => Ok(sheets?.into_iter().map(|(sheet, csv)| (name(&sheet), csv)).collect()),
    }
}
