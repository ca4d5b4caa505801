//! The folder that holds everything. It is private to its user, and to one process at a time.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;

use consort_domain::error::{Context, Result, bail};

pub(super) struct DataDir {
    pub path: PathBuf,
    _lock: File,
}

fn usual() -> Option<PathBuf> {
    dirs::data_local_dir().map(|data| data.join("consort"))
}

/// The admin token of a host that was started with no settings.
pub fn generated_admin_token() -> Option<String> {
    fs::read_to_string(usual()?.join("admin-token")).ok()
}

impl DataDir {
    pub fn open(path: Option<PathBuf>) -> Result<Self> {
        let path = path
            .or_else(usual)
            .context("there is no home folder to keep data in (--data-dir names one)")?;
        let cannot = || format!("cannot keep data in {}", path.display());
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&path).with_context(cannot)?;
        let lock = File::create(path.join("lock")).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "another Consort is using {} (--data-dir picks another folder)",
                path.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// The secret in the file `name`, which is made the first time.
    pub fn secret(&self, name: &str) -> Result<String> {
        let path = self.path.join(name);
        if !path.exists() {
            // A temporary file is readable by its owner alone, and appears whole or not at all.
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{}", consort_store::new_secret("")?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
        }
        Ok(fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .trim()
            .to_owned())
    }
}
