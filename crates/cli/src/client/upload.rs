//! `consort upload`: files and folders into a library.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use consort_domain::limits::{DOCUMENT_BYTES, check_size};
use consort_protocol::{
    Document, DocumentResponse, DocumentScope, DocumentStatus, ErrorCode, Filing, Problem,
    UploadForm, Uploaded,
};
use consort_store::digest;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::json;
use walkdir::WalkDir;

use super::{Remote, Target, describe, inert, print};

const AT_ONCE: usize = 4;
/// On AWS a request holds about 4 MB.
const INLINE_BYTES: usize = 3 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// Files, and folders to search for files. What is hidden in a folder is left out.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Replace what was uploaded from the same path and has changed since. Nothing else is deleted.
    #[arg(long)]
    sync: bool,
    /// Upload to the team's library, which takes an admin.
    #[arg(long)]
    team: bool,
    #[command(flatten)]
    target: Target,
}

struct File {
    place: PathBuf,
    /// What the library knows it by: its path from the name of the folder that was given, or that it is in.
    path: String,
}

pub async fn run(options: Options) -> Result<()> {
    let remote = options.target.connect()?;
    let files = options
        .paths
        .iter()
        .map(|path| files_under(path))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten();
    let scope = if options.team { DocumentScope::Team } else { DocumentScope::Mine };
    let list = format!("/api/documents?scope={}", if options.team { "team" } else { "mine" });
    let mut library: Vec<Document> = remote.all(&list, "documents").await?;
    // The list is newest first, and the newest of a path is the one to replace.
    let earlier: HashMap<String, Document> = library
        .iter()
        .rev()
        .filter(|_| options.sync)
        .filter_map(|document| Some((document.path.clone()?, document.clone())))
        .collect();
    let (known, new): (Vec<File>, Vec<File>) =
        files.partition(|file| earlier.contains_key(&file.path));
    ensure!(known.len() + new.len() > 0, "there are no files there");
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
    let (bar, mut failed) =
        (ProgressBar::new((known.len() + new.len()) as u64).with_style(style), 0);
    // Replacing comes first: a new file may have the very bytes that a replacement removes.
    for files in [known, new] {
        let one = async |file: File| {
            let filing = Filing {
                scope: Some(scope),
                replaces: earlier.get(&file.path).map(|old| old.id.clone()),
                path: Some(file.path.clone()),
            };
            let outcome = store(&remote, &file, filing, &library, &bar).await;
            (file, outcome)
        };
        let mut outcomes = stream::iter(files).map(one).buffer_unordered(AT_ONCE);
        while let Some((file, outcome)) = outcomes.next().await {
            let place = file.place.display();
            match outcome {
                Ok((done, document)) => {
                    bar.suspend(|| print(&format!("{done}\t{}\t{place}\n", document.id)))?;
                    document.warning.inspect(|warning| {
                        bar.suspend(|| eprintln!("{}", inert(&format!("{place}: {warning}"))))
                    });
                }
                Err(error) => {
                    failed += 1;
                    bar.suspend(|| {
                        eprintln!("{}: {}", inert(&place.to_string()), describe(&error))
                    });
                }
            }
            bar.inc(1);
        }
        drop(outcomes);
        library = remote.all(&list, "documents").await?;
    }
    bar.finish_and_clear();
    ensure!(failed == 0, "{failed} of the files were not added");
    Ok(())
}

fn files_under(given: &Path) -> Result<Vec<File>> {
    let cannot = || format!("cannot read {}", given.display());
    let whole = given.canonicalize().with_context(cannot)?;
    let folder = if whole.is_dir() { Some(whole.as_path()) } else { whole.parent() };
    let start = whole.strip_prefix(folder.and_then(Path::parent).unwrap_or(Path::new("")))?;
    let shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut files = Vec::new();
    // A link in a folder is not followed, since it may lead anywhere.
    for entry in WalkDir::new(given).sort_by_file_name().into_iter().filter_entry(shown) {
        let entry = entry.with_context(cannot)?;
        if entry.file_type().is_file() || entry.depth() == 0 && whole.is_file() {
            let parts = start
                .iter()
                .chain(entry.path().strip_prefix(given)?)
                .map(|part| part.to_string_lossy());
            files
                .push(File { path: parts.collect::<Vec<_>>().join("/"), place: entry.into_path() });
        }
    }
    Ok(files)
}

async fn store(
    remote: &Remote,
    file: &File,
    filing: Filing,
    library: &[Document],
    bar: &ProgressBar,
) -> Result<(&'static str, Document)> {
    check_size("document", tokio::fs::metadata(&file.place).await?.len(), DOCUMENT_BYTES)?;
    let bytes = tokio::fs::read(&file.place).await?;
    let (sha256, replaces) = (digest(&bytes), filing.replaces.clone());
    let same = library
        .iter()
        .find(|document| document.sha256 == sha256 && document.status != DocumentStatus::Failed);
    if let Some(same) = same.filter(|same| replaces.as_ref().is_none_or(|old| *old == same.id)) {
        return Ok(("unchanged", same.clone()));
    }
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let progress =
        |document: &Document| bar.set_message(inert(&format!("{name} {}%", document.progress)));
    let document = remote.add_document(name, bytes.into(), filing, progress).await?;
    Ok((if replaces.is_some() { "replaced" } else { "added" }, document))
}

impl Remote {
    /// Uploads a document and waits until it has been ingested.
    pub(super) async fn add_document(
        &self,
        name: &str,
        bytes: bytes::Bytes,
        filing: Filing,
        progress: impl Fn(&Document),
    ) -> Result<Document> {
        let mut document = loop {
            match self.send_document(name, bytes.clone(), filing.clone()).await {
                Err(error) => match error.downcast_ref::<Problem>() {
                    Some(Problem {
                        code: ErrorCode::RateLimited, retry_after: Some(wait), ..
                    }) => tokio::time::sleep(Duration::from_secs(*wait)).await,
                    _ => return Err(error),
                },
                Ok(sent) => break sent.document,
            }
        };
        let mut pause = Duration::from_millis(20);
        while !document.indexed {
            if document.status == DocumentStatus::Failed {
                bail!("{}", document.error.unwrap_or_default());
            }
            progress(&document);
            tokio::time::sleep(pause).await;
            pause = (pause * 3 / 2).min(Duration::from_secs(2));
            document = self
                .get::<DocumentResponse>(&format!("/api/documents/{}", document.id))
                .await?
                .document;
        }
        Ok(document)
    }

    async fn send_document(
        &self,
        name: &str,
        bytes: bytes::Bytes,
        filing: Filing,
    ) -> Result<DocumentResponse> {
        let size = bytes.len();
        let file = Part::stream_with_length(bytes, size as u64).file_name(name.replace('"', "'"));
        let form = |fields: Vec<(String, String)>| {
            fields
                .into_iter()
                .fold(Form::new().percent_encode_noop(), |form, (name, value)| {
                    form.text(name, value)
                })
                .part("file", file)
        };
        if size <= INLINE_BYTES {
            let fields: HashMap<String, Option<String>> = serde_json::from_value(json!(filing))?;
            let fields =
                fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
            return self
                .read(self.request(Method::POST, "/api/documents").multipart(form(fields)))
                .await;
        }
        let UploadForm { upload_id, url, fields } =
            self.post("/api/uploads", &json!({"filename": name, "size": size})).await?;
        // The form is its own authority, and may be on another host, which must not see the token.
        self.send(self.http.post(url).multipart(form(fields.into_iter().collect()))).await?;
        self.post("/api/documents", &Uploaded { upload_id, filing }).await
    }
}
