//! Builds the site with npm, in a copy under `OUT_DIR` so that the source folder stays untouched.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const INPUTS: [&str; 6] =
    ["package.json", "package-lock.json", "index.html", "vite.config.ts", "tsconfig.json", "src"];

fn main() -> Result<(), Box<dyn Error>> {
    let work = PathBuf::from(env::var("OUT_DIR")?);
    let lock = fs::read("package-lock.json")?;
    // Written only after a whole install, so a broken one is never taken as done.
    let installed = work.join("installed-lock.json");
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        copy(Path::new(input), &work.join(input))?;
    }
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(&work, &["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::write(&installed, &lock)?;
    }
    npm(&work, &["run", "build"])
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
    })
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let program = if cfg!(windows) { "npm.cmd" } else { "npm" };
    let status = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .stdout(std::io::stderr())
        .status();
    let status = status.map_err(|error| format!("The web UI is built with npm, which could not be run ({error}). Install Node.js 20.19 or later."))?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("`npm {}` failed", arguments.join(" ")).into())
    }
}
