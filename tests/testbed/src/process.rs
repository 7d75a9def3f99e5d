//! Child processes and folders that cannot outlive this process, however it ends.
//!
//! Each is guarded by a shell that waits for the end of a pipe whose other end only this process holds.
//! The kernel closes that end even on SIGKILL, when no destructor runs.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::wait::{LIMIT, PAUSE};

/// `$0` is the file to use as standard input. The program keeps the shell's process id, so signals reach it directly.
const GUARDED: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" <"$0" 3<&-"#;
/// The pause lets the guarded processes die first, so that none writes into the folder again.
const JANITOR: &str = r#"read -r _; sleep 1; rm -rf -- "$0""#;
/// Below those that the kernel hands out, any of which could be taken before the child has bound it.
const PORTS: Range<u16> = 12000..30000;
const START_ATTEMPTS: usize = 3;

/// Locks a mutex even after a panic: one failed test must not fail the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The path of a program that `make tools` installs.
pub fn tool(name: &str) -> anyhow::Result<PathBuf> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).context("no repository")?;
    let tools = std::env::var_os("BERTH_TOOLS").filter(|folder| !folder.is_empty());
    let path = repository.join(tools.unwrap_or(".tools".into())).join("bin").join(name);
    ensure!(path.exists(), "{} is missing: run `make tools`", path.display());
    Ok(path)
}

/// A loopback port that was free a moment ago, for a child to bind.
pub fn free_port() -> u16 {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    // Processes whose ids are close start far apart.
    let start = std::process::id() as usize * 997;
    let next = |_| PORTS.start + ((start + TAKEN.fetch_add(1, Ordering::Relaxed)) % PORTS.len()) as u16;
    // It does not listen: a process that another thread spawns just then holds a copy of the socket for a moment.
    let bind = |port| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())
    };
    PORTS.map(next).find(|&port| bind(port).is_ok()).expect("no port is free")
}

/// A folder that goes when it is dropped or, failing that, when this process ends.
pub fn scratch_folder() -> TempDir {
    static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
        let root = TempDir::with_prefix("berth-testbed-").expect("cannot make a temporary folder").keep();
        let janitor = shell(JANITOR).arg(&root).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        (root, janitor.expect("cannot run /bin/sh"))
    });
    TempDir::with_prefix_in("", &ROOT.0).expect("cannot make a temporary folder")
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // A group of its own bounds what the guard kills, and keeps Ctrl-C from killing the guard.
    command.stdin(Stdio::piped()).process_group(0);
    command
}

/// A command with nothing but `PATH` in its environment, for [`Process::spawn`].
pub(crate) fn guarded(program: &Path, stdin: Option<&Path>) -> Command {
    let mut command = shell(GUARDED);
    command.arg(stdin.unwrap_or(Path::new("/dev/null"))).arg(program);
    command
}

/// A running child. Dropping it kills it.
#[derive(Debug)]
pub(crate) struct Process {
    child: Mutex<Child>,
    log: PathBuf,
    _lifeline: Option<ChildStdin>,
}

impl Process {
    /// Runs a [`guarded`] command, and appends all its output to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> io::Result<Self> {
        Self::spawn_apart(command, log, log)
    }

    pub fn spawn_apart(command: &mut Command, stdout: &Path, log: &Path) -> io::Result<Self> {
        let append = |path| File::options().create(true).append(true).open(path);
        let mut child = command.stdout(append(stdout)?).stderr(append(log)?).spawn()?;
        Ok(Self { _lifeline: child.stdin.take(), child: Mutex::new(child), log: log.into() })
    }

    pub fn status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("cannot ask for a child's status")
    }

    /// Whether one of its threads runs or waits for a processor at this instant. Always false without Linux's `/proc`.
    pub fn is_working(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", lock(&self.child).id()));
        // The state follows the name, which is in brackets and may hold any character.
        let is_runnable = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']));
        threads.into_iter().flatten().flatten().any(|thread| is_runnable(read_text(&thread.path().join("stat"))))
    }

    /// A field of Linux's `/proc/PID/status` that is in kilobytes, in megabytes.
    pub fn megabytes(&self, field: &str) -> Option<u64> {
        let status = read_text(Path::new(&format!("/proc/{}/status", lock(&self.child).id())));
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        Some(value.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024 / 1_000_000)
    }

    /// Does nothing once it has ended: its id may then be another process's.
    pub fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("cannot signal a child");
        }
    }

    /// Sends SIGKILL, and returns once it is dead.
    pub fn kill(&self) {
        let mut child = lock(&self.child);
        if child.kill().is_ok() {
            child.wait().ok();
        }
    }

    /// Waits until a server answers. Fails, with the end of its log, if it exits first or takes too long.
    pub async fn until_ready(&self, name: &str, is_ready: impl AsyncFn() -> bool) -> anyhow::Result<()> {
        let deadline = tokio::time::Instant::now() + 2 * LIMIT;
        while !tokio::time::timeout_at(deadline, is_ready()).await.unwrap_or(false) {
            if let Some(status) = self.status() {
                bail!("{name} ended ({status}):\n{}", last_lines(&self.log, 20));
            }
            ensure!(tokio::time::Instant::now() < deadline, "{name} is not ready:\n{}", last_lines(&self.log, 20));
            tokio::time::sleep(2 * PAUSE).await;
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Tries a start a few times, because another process can take a [`free_port`] before the server binds it.
pub(crate) async fn with_retries<T>(start: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 1..START_ATTEMPTS {
        if let Ok(started) = start().await {
            return Ok(started);
        }
    }
    start().await
}

pub(crate) fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

pub(crate) fn last_lines(path: &Path, count: usize) -> String {
    let text = read_text(path);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
