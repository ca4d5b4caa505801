//! Asks the sandbox's child process to run a command. The shell itself is in `consort-sandbox`, which
//! only the programs that run commands link.

use std::time::Duration;

use bytes::Bytes;
use consort_domain::error::Result;
use serde::{Deserialize, Serialize};

use crate::child::{ChildFailure, Children, Packet, Work};

pub const WORK: Work = Work { name: "shell", memory: 1_200 << 20, output: 256 << 20 };
/// Where the files are, and where each command starts.
pub const ROOT: &str = "/workspace";
/// What a command may print to each of its two streams.
pub const OUTPUT_BYTES: usize = 1 << 20;
/// The shell gets this long to notice its own deadline before its process is killed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub script: String,
    /// `$1`, `$2` and so on, which is how text gets into a script and stays text.
    pub arguments: Vec<String>,
    pub input: String,
    pub seconds: u64,
    /// A folder whose files were left out. A command that looks inside it is stopped.
    pub unloaded: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// From [`ROOT`]. A folder's ends in a slash.
    pub path: String,
    pub mode: u32,
    pub bytes: Bytes,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ended {
    pub output: String,
    pub status: i32,
    /// It printed more than [`OUTPUT_BYTES`].
    pub flooded: bool,
    pub removed: Vec<String>,
    /// It looked inside [`Command::unloaded`], and so must be run again with those files.
    pub wants_files: bool,
}

/// Each file's path, mode and length, in the order of a packet's body.
type Listing = Vec<(String, u32, usize)>;

/// Runs `command` among `files`. Gives how it ended, and the files that it made or changed.
pub async fn run(
    children: &Children,
    command: Command,
    files: Vec<File>,
) -> Result<Result<(Ended, Vec<File>), ChildFailure>> {
    let time = Duration::from_secs(command.seconds) + GRACE;
    Ok(children.run(WORK, time, pack(command, files)).await?.map(unpack))
}

pub fn pack<T>(head: T, files: Vec<File>) -> Packet<(T, Listing)> {
    let body = files.iter().map(|file| &*file.bytes).collect::<Vec<_>>().concat().into();
    Packet {
        head: (
            head,
            files.into_iter().map(|file| (file.path, file.mode, file.bytes.len())).collect(),
        ),
        body,
    }
}

pub fn unpack<T>(
    Packet { head: (head, listing), mut body }: Packet<(T, Listing)>,
) -> (T, Vec<File>) {
    (
        head,
        listing
            .into_iter()
            .map(|(path, mode, length)| File {
                path,
                mode,
                bytes: body.split_to(length.min(body.len())),
            })
            .collect(),
    )
}
