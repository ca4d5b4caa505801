//! Stands in for a folder whose files have not been loaded, and tells when a command looks inside.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bashkit::{DirEntry, FileType, FsBackend, Metadata, Result, async_trait};

/// The flag is set once the files are wanted.
pub(crate) struct Unloaded(pub Arc<AtomicBool>);

impl Unloaded {
    fn want<T>(&self) -> Result<T> {
        self.0.store(true, Ordering::SeqCst);
        Err(std::io::Error::other("the folder is not loaded").into())
    }
}

#[async_trait]
impl FsBackend for Unloaded {
    /// A listing of the folder above asks this of the folder itself, which needs none of its files.
    async fn stat(&self, path: &Path) -> Result<Metadata> {
        match path.parent() {
            None => {
                Ok(Metadata { file_type: FileType::Directory, mode: 0o755, ..Metadata::default() })
            }
            Some(_) => self.want(),
        }
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        self.stat(path).await.map(|_| true)
    }

    async fn read(&self, _: &Path) -> Result<Vec<u8>> {
        self.want()
    }

    async fn read_dir(&self, _: &Path) -> Result<Vec<DirEntry>> {
        self.want()
    }

    async fn read_link(&self, _: &Path) -> Result<PathBuf> {
        self.want()
    }

    async fn write(&self, _: &Path, _: &[u8]) -> Result<()> {
        self.want()
    }

    async fn append(&self, _: &Path, _: &[u8]) -> Result<()> {
        self.want()
    }

    async fn mkdir(&self, _: &Path, _: bool) -> Result<()> {
        self.want()
    }

    async fn remove(&self, _: &Path, _: bool) -> Result<()> {
        self.want()
    }

    async fn rename(&self, _: &Path, _: &Path) -> Result<()> {
        self.want()
    }

    async fn copy(&self, _: &Path, _: &Path) -> Result<()> {
        self.want()
    }

    async fn symlink(&self, _: &Path, _: &Path) -> Result<()> {
        self.want()
    }

    async fn chmod(&self, _: &Path, _: u32) -> Result<()> {
        self.want()
    }
}
