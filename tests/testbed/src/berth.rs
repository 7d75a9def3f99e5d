//! Runs a `berth` binary, cut off from the machine's credentials, proxies and instance metadata.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::process::{Process, free_port, guarded, last_lines, lock, read_text, scratch_folder};
use crate::wait::eventually;
use crate::{ApiServer, Imds};

/// Flags that `berth run` gets unless a test sets them itself.
const DEFAULT_FLAGS: [(&str, Option<&str>); 6] = [
    ("--aws-calls-per-second", Some("5000")),
    ("--aws-poll-interval", Some("200ms")),
    ("--certificate-poll-interval", Some("1s")),
    ("--move-dns-check", Some("off")),
    // After a kill, a new process would otherwise wait for the Lease to run out.
    ("--no-leader-election", None),
    ("--sweep-interval", Some("2s")),
];
const LINES_SHOWN: usize = 150;

/// One controller, across its restarts. Dropping it kills it, and prints its log if the test is failing.
pub struct Berth {
    binary: PathBuf,
    setup: Mutex<Setup>,
    running: Killer,
    home: TempDir,
    /// Holds a port that refuses connections: the AWS endpoint until another is given.
    _nowhere: TcpSocket,
}

#[derive(Clone, Default)]
struct Setup {
    environment: BTreeMap<String, OsString>,
    /// Beats `environment` for `berth run`.
    run_environment: BTreeMap<String, OsString>,
    defaults: BTreeMap<String, Option<String>>,
    flags: Vec<String>,
    runs: usize,
    is_replica: bool,
    http_port: u16,
}

/// Signals whichever process of a [`Berth`] is running. It needs no runtime, so an observer of the simulator can use it.
#[derive(Clone, Default)]
pub struct Killer(Arc<Mutex<Option<Process>>>);

impl Killer {
    /// Sends SIGKILL, and returns once the process is dead.
    pub fn kill(&self) {
        *lock(&self.0) = None;
    }

    /// Sends SIGTERM, and does not wait.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        lock(&self.0).as_ref().expect("berth is not running").signal(signal);
    }
}

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output. Panics unless the command succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "berth failed:\n{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

impl Berth {
    /// What each [`Self::caller`] of a [`Self::replica`] starts with.
    pub const REPLICA_CALLER: &str = "BERTHREPLICA";

    /// Starts nothing, and can reach neither a cluster nor AWS yet.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let binary = binary.into();
        assert!(binary.is_file(), "{} is missing: run `make build`", binary.display());
        let nowhere = TcpSocket::new_v4().expect("cannot make a socket");
        nowhere.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("no loopback port is free");
        let endpoint = format!("http://{}", nowhere.local_addr().expect("it is bound"));
        let defaults = DEFAULT_FLAGS.map(|(flag, value)| (flag.to_owned(), value.map(str::to_owned))).into();
        let setup = Mutex::new(Setup { defaults, ..Setup::default() });
        let berth = Self { binary, setup, running: Killer::default(), home: scratch_folder(), _nowhere: nowhere };
        berth.env("HOME", berth.home.path()).env("NO_COLOR", "1").env("RUST_BACKTRACE", "1");
        berth.env("AWS_ACCESS_KEY_ID", "BERTHCOMMAND").env("AWS_SECRET_ACCESS_KEY", "made-up");
        berth.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &endpoint);
        berth.use_aws(&endpoint, "eu-central-1");
        berth
    }

    /// A second one with this one's variables and defaults, not started yet. It is another user to AWS and to the
    /// API server, which denies it nothing. Drop it before the API server.
    pub fn replica(&self, api: &ApiServer) -> Self {
        let replica = Self::new(&self.binary);
        *lock(&replica.setup) = Setup { runs: 0, is_replica: true, ..lock(&self.setup).clone() };
        replica.env("HOME", replica.home.path()).env("KUBECONFIG", api.replica_kubeconfig());
        replica
    }

    /// Sets a variable for every later process.
    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> &Self {
        self.unset(name);
        lock(&self.setup).environment.insert(name.into(), value.as_ref().into());
        self
    }

    /// Takes a variable from every later process.
    pub fn unset(&self, name: &str) -> &Self {
        let mut setup = lock(&self.setup);
        setup.environment.remove(name);
        setup.run_environment.remove(name);
        self
    }

    pub fn use_aws(&self, endpoint: &str, region: &str) -> &Self {
        self.env("AWS_ENDPOINT_URL", endpoint).env("AWS_REGION", region)
    }

    /// Turns instance metadata on. The region must then come from there too.
    pub fn use_metadata(&self, imds: &Imds) -> &Self {
        self.unset("AWS_EC2_METADATA_DISABLED").unset("AWS_REGION");
        self.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", imds.endpoint())
    }

    /// Connects as the controller's user, and installs what `berth crds` prints. `berth run` gets the chart's rights.
    pub async fn use_cluster(&self, api: &ApiServer) -> &Self {
        api.apply(&self.command(&["crds"]).await.success()).await;
        self.env("KUBECONFIG", api.controller_kubeconfig());
        lock(&self.setup).run_environment.insert("KUBECONFIG".into(), api.run_kubeconfig().into());
        self
    }

    /// Gives every later `berth run` this flag, unless its own flags have it.
    pub fn set_default(&self, flag: &str, value: &str) -> &Self {
        lock(&self.setup).defaults.insert(flag.into(), Some(value.into()));
        self
    }

    /// Stops giving a flag: `omit_default("--no-leader-election")`.
    pub fn omit_default(&self, flag: &str) -> &Self {
        assert!(flag != "--move-dns-check", "give --move-dns-resolver instead, so that no query leaves the machine");
        lock(&self.setup).defaults.remove(flag);
        self
    }

    /// Starts `berth run`, and does not wait for it. `--move-dns-resolver` leaves the DNS check on.
    pub fn start(&self, flags: &[&str]) {
        let arguments = lock(&self.setup).next_run(flags);
        self.start_exactly(&arguments);
    }

    /// Starts it with these arguments and none of the defaults.
    pub fn start_exactly(&self, arguments: &[String]) {
        assert!(!self.is_running(), "berth is already running");
        lock(&self.setup).runs += 1;
        let (mut command, setup) = (self.prepare(None), lock(&self.setup).clone());
        command.args(arguments).envs(setup.run_environment);
        if setup.environment.contains_key("AWS_ACCESS_KEY_ID") {
            command.env("AWS_ACCESS_KEY_ID", self.caller());
        }
        *lock(&self.running.0) = Some(Process::spawn(&mut command, &self.log_path()).expect("cannot start berth"));
    }

    /// Stops it if it is running, and starts it with these flags.
    pub async fn restart(&self, flags: &[&str]) {
        if self.is_running() {
            self.stop().await;
        }
        self.start(flags);
    }

    /// Like [`Self::restart`], with the flags of the last start.
    pub async fn resume(&self) {
        let flags = lock(&self.setup).flags.clone();
        self.restart(&flags.iter().map(String::as_str).collect::<Vec<_>>()).await;
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn stop(&self) -> ExitStatus {
        self.running.terminate();
        self.exit().await
    }

    /// Waits until it ends by itself.
    pub async fn exit(&self) -> ExitStatus {
        let status = eventually("berth exits", || async { self.exit_status() }).await;
        self.kill();
        status
    }

    /// Sends SIGKILL, and returns once it is dead.
    pub fn kill(&self) {
        self.running.kill();
    }

    pub fn killer(&self) -> Killer {
        self.running.clone()
    }

    pub fn is_running(&self) -> bool {
        lock(&self.running.0).as_ref().is_some_and(|process| process.status().is_none())
    }

    pub(crate) fn is_working(&self) -> bool {
        lock(&self.running.0).as_ref().is_some_and(Process::is_working)
    }

    /// In megabytes. `field` is one of `/proc/PID/status`, such as `VmRSS`.
    pub fn memory(&self, field: &str) -> anyhow::Result<u64> {
        let read = |process: &Process| process.megabytes(field);
        lock(&self.running.0).as_ref().and_then(read).context("cannot read the controller's memory from /proc")
    }

    /// How it ended, if it did so unasked.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.running.0).as_ref()?.status()
    }

    /// The access key id of the latest run, by which the simulator's log tells runs apart.
    pub fn caller(&self) -> String {
        let setup = lock(&self.setup);
        format!("{}{}", if setup.is_replica { Self::REPLICA_CALLER } else { "BERTHRUN" }, setup.runs)
    }

    /// Where the latest run serves HTTP, unless it was given `--http-addr`.
    pub fn http_url(&self) -> String {
        format!("http://127.0.0.1:{}", lock(&self.setup).http_port)
    }

    /// The output of every run so far.
    pub fn log(&self) -> String {
        read_text(&self.log_path())
    }

    pub fn last_log_lines(&self, count: usize) -> String {
        last_lines(&self.log_path(), count)
    }

    pub fn log_path(&self) -> PathBuf {
        self.home.path().join("berth.log")
    }

    /// Runs a command to its end, with exactly these arguments.
    pub async fn command(&self, arguments: &[&str]) -> Output {
        self.command_with_input(arguments, "").await
    }

    pub async fn command_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        let folder = scratch_folder();
        let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| folder.path().join(name));
        std::fs::write(&stdin, input).expect("cannot write a temporary file");
        let process = Process::spawn_apart(self.prepare(Some(&stdin)).args(arguments), &stdout, &stderr);
        let process = process.expect("cannot start berth");
        let ended = || async { process.status().ok_or_else(|| last_lines(&stderr, LINES_SHOWN)) };
        let status = eventually(&format!("`berth {}` ends", arguments.join(" ")), ended).await;
        Output { status: status.code(), stdout: read_text(&stdout), stderr: read_text(&stderr) }
    }

    fn prepare(&self, stdin: Option<&Path>) -> Command {
        let mut command = guarded(&self.binary, stdin);
        command.envs(&lock(&self.setup).environment);
        command
    }
}

impl Setup {
    fn next_run(&mut self, flags: &[&str]) -> Vec<String> {
        self.flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        self.http_port = free_port();

        let given = |name: &str| flags.iter().any(|flag| flag.split('=').next() == Some(name));
        let mut defaults = self.defaults.clone();
        defaults.insert("--http-addr".into(), Some(format!("127.0.0.1:{}", self.http_port)));
        if given("--move-dns-resolver") || defaults.contains_key("--move-dns-resolver") {
            defaults.remove("--move-dns-check");
        }
        let defaults = defaults.into_iter().filter(|(flag, _)| !given(flag));
        let defaults = defaults.flat_map(|(flag, value)| [flag].into_iter().chain(value));
        ["run".to_owned()].into_iter().chain(defaults).chain(self.flags.clone()).collect()
    }
}

impl Drop for Berth {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() && self.log_path().exists() {
            eprintln!("---- the end of berth's log ----\n{}", self.last_log_lines(LINES_SHOWN));
        }
    }
}
