//! The code agent's tools. Each is a script for the sandbox, so none reaches more than the shell does.

mod list_directory;
mod mount;
mod read_file;
mod search_files;
mod shell;
mod shell_exec;
mod think;
mod write_file;

use consort_agent::AnyTool;

pub(crate) const TOOLS: &[&dyn AnyTool] = &[
    &shell_exec::ShellExec,
    &read_file::ReadFile,
    &write_file::WriteFile,
    &search_files::SearchFiles,
    &list_directory::ListDirectory,
    &think::Think,
];
