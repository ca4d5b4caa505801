//! The child process in which model-written commands run: a virtual bash, and CPython in WebAssembly.
//!
//! Those two are the security boundary. They have no network, and no files but the ones that they
//! are given. The process around them only contains crashes.

mod unloaded;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bashkit::{
    Bash, CPythonLimits, ExecOptions, ExecutionLimits, FsLimits, InMemoryFs, PosixFs,
    SessionLimits, VfsEntryKind,
};
use consort_io::child::{Packet, serve_if_child};
use consort_io::shell::{Command, Ended, File, OUTPUT_BYTES, ROOT, WORK, pack, unpack};

use self::unloaded::Unloaded;

/// Below the child's own cap, so that Python meets a `MemoryError` that the model can read.
const PYTHON_MEMORY: usize = 512 << 20;
const DISK_BYTES: u64 = 192 << 20;
/// The interpreter's frames are large in a debug build.
const STACK_BYTES: usize = 64 << 20;

/// Call this first in the `main` of a program that runs commands.
pub fn serve() {
    serve_if_child(WORK, |request: Packet<(Command, _)>| {
        let (command, files) = unpack(request);
        let run = move || {
            Ok(tokio::runtime::Builder::new_current_thread()
                .enable_time()
                .build()?
                .block_on(run(command, files)))
        };
        let ran = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(run)
            .map(|thread| thread.join());
        match ran {
            Ok(Ok(std::io::Result::Ok((ended, changed)))) => pack(ended, changed),
            _ => std::process::exit(1),
        }
    });
}

/// How the command ended, and the files that it made or changed.
async fn run(command: Command, given: Vec<File>) -> (Ended, Vec<File>) {
    let disk = Arc::new(InMemoryFs::with_limits(
        FsLimits::new().max_total_bytes(DISK_BYTES).max_file_size(DISK_BYTES / 2),
    ));
    disk.add_dir(ROOT, 0o755);
    for File { path, mode, bytes } in &given {
        match path.strip_suffix('/') {
            Some(folder) => disk.add_dir(format!("{ROOT}/{folder}"), *mode),
            None => disk.add_file(format!("{ROOT}/{path}"), bytes, *mode),
        }
    }
    let time = Duration::from_secs(command.seconds);
    // Time is the limit on work. The counts would stop a loop over a large file long before it.
    let limits = (ExecutionLimits::new()
        .timeout(time)
        .max_stdout_bytes(OUTPUT_BYTES)
        .max_stderr_bytes(OUTPUT_BYTES))
    .max_commands(usize::MAX)
    .max_loop_iterations(usize::MAX)
    .max_total_loop_iterations(usize::MAX)
    .max_work_units(u64::MAX)
    .max_aggregate_input_bytes(u64::MAX)
    .max_live_intermediate_bytes(256 << 20);
    let python = CPythonLimits::default().max_duration(time).max_memory(PYTHON_MEMORY);
    let mut bash = Bash::builder()
        .fs(disk.clone())
        .cwd(ROOT)
        .limits(limits)
        .session_limits(SessionLimits::unlimited())
        .cpython_with_limits(python)
        .build();
    // Nothing else cancels a command, so one flag both stops it and says why.
    let wanted = bash.cancellation_token();
    if let Some(folder) = &command.unloaded {
        let stand_in = Arc::new(PosixFs::new(Unloaded(wanted.clone())));
        if bash.mount(format!("{ROOT}/{folder}"), stand_in).is_err() {
            wanted.store(true, Ordering::SeqCst);
        }
    }
    let options = ExecOptions::new().positional(command.arguments).stdin(command.input);
    let mut ended = match bash.exec_with_options(&command.script, options).await {
        Ok(result) => Ended {
            output: [result.stdout.text_lossy(), result.stderr.text_lossy()].concat(),
            status: result.exit_code,
            flooded: result.stdout_truncated || result.stderr_truncated,
            ..Ended::default()
        },
        Err(error) => Ended { output: error.to_string(), status: 1, ..Ended::default() },
    };
    if wanted.load(Ordering::SeqCst) {
        return (Ended { wants_files: true, ..Ended::default() }, Vec::new());
    }
    let mut before: BTreeMap<String, File> =
        given.into_iter().map(|file| (file.path.clone(), file)).collect();
    let mut changed = files(&disk);
    changed.retain(|file| before.remove(&file.path).is_none_or(|was| was != *file));
    ended.removed = before.into_keys().collect();
    (ended, changed)
}

fn files(disk: &InMemoryFs) -> Vec<File> {
    let file = |entry: &bashkit::VfsEntry| {
        let path = entry
            .path
            .strip_prefix(ROOT)
            .ok()?
            .to_str()
            .filter(|path| !path.is_empty() && !path.contains("__pycache__"))?;
        match &entry.kind {
            VfsEntryKind::File { content } => Some(File {
                path: path.to_owned(),
                mode: entry.mode,
                bytes: content.clone().into(),
            }),
            VfsEntryKind::Directory => {
                Some(File { path: format!("{path}/"), mode: entry.mode, bytes: Default::default() })
            }
            _ => None,
        }
    };
    disk.snapshot().entries().iter().filter_map(file).collect()
}
