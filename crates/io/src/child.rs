//! Runs risky work in a child process of the same binary, so that a crash, a hang or a runaway
//! allocation costs only that work.
//!
//! The child has an empty environment. A request and its answer are each a [`Packet`].

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use consort_domain::error::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FLAG: &str = "--child";
const PROBE: Work = Work { name: "probe", memory: 1 << 30, output: 1 << 10 };

/// A line of JSON, then raw bytes.
pub struct Packet<T> {
    pub head: T,
    pub body: Bytes,
}

/// A kind of work, and what it may use.
#[derive(Clone, Copy)]
pub struct Work {
    pub name: &'static str,
    /// Heap and other private memory. Address space that is only reserved does not count.
    pub memory: u64,
    pub output: u64,
}

/// How a child ended without answering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildFailure {
    TimedOut,
    /// It crashed, or ran past its cap on memory or output.
    Crashed,
}

/// The program that children are started from.
#[derive(Clone)]
pub struct Children(pub PathBuf);

struct KillOnDrop(Arc<Mutex<std::process::Child>>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.lock().unwrap_or_else(PoisonError::into_inner).kill();
    }
}

impl Children {
    /// This binary, whose `main` must start with [`serve_if_child`].
    pub fn of_self() -> Result<Self> {
        // On Linux this still names the running binary after a build has replaced its file.
        Ok(Self(if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        }))
    }

    /// Shows that a child can be started here, under its limits, and answers.
    pub async fn probe(&self) -> Result<()> {
        let request = Packet { head: (), body: Bytes::new() };
        match self.run::<()>(PROBE, Duration::from_secs(10), request).await? {
            Ok(_) => Ok(()),
            Err(death) => bail!("a child process did not answer ({death:?})"),
        }
    }

    /// Dropping the future kills the child.
    pub async fn run<A>(
        &self,
        work: Work,
        time: Duration,
        request: Packet<impl Serialize>,
    ) -> Result<Result<Packet<A>, ChildFailure>>
    where
        A: DeserializeOwned + Send + 'static,
    {
        // Otherwise a child of the same user could read this process's memory and environment.
        // Lambda refuses `prctl`, and the work must go on without it there.
        #[cfg(target_os = "linux")]
        let _ =
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        let mut command = Command::new(&self.0);
        command.args([FLAG, work.name, &time.as_secs().to_string()]).env_clear().current_dir("/");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("starting a child process")?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("a child has no pipes")?;
        let guard = KillOnDrop(Arc::new(Mutex::new(child)));
        let (child, request) = (
            guard.0.clone(),
            Packet { head: serde_json::to_value(request.head)?, body: request.body },
        );
        let exchange = tokio::task::spawn_blocking(move || {
            let answer = write(input, request).and_then(|()| read(output.take(work.output)));
            let mut child = child.lock().unwrap_or_else(PoisonError::into_inner);
            let _ = child.kill().and_then(|()| child.wait());
            answer.map_err(|_| ChildFailure::Crashed)
        });
        Ok(tokio::time::timeout(time, exchange).await.unwrap_or(Ok(Err(ChildFailure::TimedOut)))?)
    }
}

/// Call this first in the `main` of a program that calls [`Children::probe`].
pub fn serve_probe() {
    serve_if_child(PROBE, |request: Packet<()>| request);
}

/// If this process was started for `work`, answers its one request and exits.
pub fn serve_if_child<R: DeserializeOwned, A: Serialize>(
    work: Work,
    answer: impl FnOnce(Packet<R>) -> Packet<A>,
) {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, name, seconds] = arguments.as_slice() else { return };
    if flag != FLAG || name != work.name {
        return;
    }
    let served = (|| {
        // The parent enforces the time, but may itself be killed first.
        let time = Duration::from_secs(seconds.to_str().unwrap_or_default().parse::<u64>()? + 5);
        std::thread::spawn(move || {
            std::thread::sleep(time);
            std::process::exit(1)
        });
        cap_memory(work.memory)?;
        write(std::io::stdout().lock(), answer(read(std::io::stdin().lock())?))
    })();
    std::process::exit(served.is_err().into())
}

/// Only Linux enforces this.
fn cap_memory(bytes: u64) -> Result<()> {
    #[cfg(target_os = "linux")]
    for (resource, most) in
        [(rustix::process::Resource::Data, bytes), (rustix::process::Resource::Core, 0)]
    {
        rustix::process::setrlimit(
            resource,
            rustix::process::Rlimit { current: Some(most), maximum: Some(most) },
        )?;
    }
    Ok(())
}

/// The body's length goes first, so that an answer cut short is never taken as whole.
fn write(mut to: impl Write, packet: Packet<impl Serialize>) -> Result<()> {
    let mut line = serde_json::to_vec(&(packet.head, packet.body.len()))?;
    line.push(b'\n');
    to.write_all(&line)?;
    to.write_all(&packet.body)?;
    Ok(to.flush()?)
}

fn read<T: DeserializeOwned>(from: impl Read) -> Result<Packet<T>> {
    let (mut from, mut line) = (BufReader::new(from), Vec::new());
    from.read_until(b'\n', &mut line)?;
    let (head, length): (T, u64) = serde_json::from_slice(&line)?;
    let mut body = Vec::with_capacity(length.min(1 << 26) as usize);
    ensure!(from.take(length).read_to_end(&mut body)? as u64 == length, "a packet was cut short");
    Ok(Packet { head, body: body.into() })
}
