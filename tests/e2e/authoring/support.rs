//! Runs `berth policy`, and the compilers that it needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use berth_testbed::{Berth, Output, scratch_folder, tool};
use tempfile::TempDir;
use tokio::process::Command;

pub const BERTH: &str = env!("CARGO_BIN_EXE_berth");
/// Only a failing test waits this long. On a busy machine, building or loading a policy takes minutes.
pub const LIMIT: Duration = Duration::from_secs(1800);
/// What would let the settings of the outer build, or a developer's own flags, into a project.
const FOREIGN: [&str; 6] =
    ["BERTH_", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_RESOLVER_", "CARGO_UNSTABLE_", "RUSTFLAGS"];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub async fn policy(arguments: &[&str]) -> Output {
    Berth::new(BERTH).command(&[&["policy"], arguments].concat()).await
}

/// Runs only these cases, from a file called `cases.yaml`.
pub async fn run_cases(reference: &str, cases: &str) -> Output {
    let folder = scratch_folder();
    let file = folder.path().join("cases.yaml");
    fs::write(&file, cases).unwrap();
    policy(&["test", reference, text(&file), "--rounds", "0"]).await
}

/// Gives all that it printed.
#[track_caller]
pub fn exited(status: i32, output: Output) -> String {
    let printed = output.stdout + &output.stderr;
    assert_eq!(output.status, Some(status), "{printed}");
    printed
}

/// What `berth policy new by-team` made, outside the repository.
pub struct Project {
    pub folder: PathBuf,
    _parent: TempDir,
}

impl Project {
    pub async fn new(language: &str) -> Self {
        Self::named("by-team", language).await
    }

    /// Rust projects share a target folder, where two of one name would overwrite each other's module.
    pub async fn named(name: &str, language: &str) -> Self {
        let parent = scratch_folder();
        let folder = parent.path().join(name);
        policy(&["new", text(&folder), "--lang", language]).await.success();
        Self { folder, _parent: parent }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// In the project's folder, with the compilers that `make tools` installs.
    pub async fn run(&self, program: &str, arguments: &[&str]) -> Output {
        let tools = tool("jco").unwrap().parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap();
        let mut command = Command::new(program);
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| FOREIGN.iter().any(|start| name.starts_with(start))) {
            command.env_remove(name);
        }
        command.env("PATH", env::join_paths([tools].into_iter().chain(env::split_paths(&path))).unwrap());
        // The SDK's dependencies are then compiled once, not in each run.
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring"));
        // `make test` has fetched these crates for the policies, and a test stays on loopback.
        command.env("CARGO_NET_OFFLINE", "true").env("npm_config_update_notifier", "false");
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(LIMIT, command.output()).await;
        let output = output.unwrap_or_else(|_| panic!("{program} {arguments:?} does not end")).unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Output { status: output.status.code(), stdout, stderr }
    }

    /// Every file but Python's caches, by its path in the project.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.folder.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_file() {
                    files.insert(path.strip_prefix(&self.folder).unwrap().to_owned(), fs::read(&path).unwrap());
                } else if !path.ends_with("__pycache__") {
                    folders.push(path);
                }
            }
        }
        files
    }

    /// The files that are new, gone or different since [`Self::contents`] gave `before`.
    pub fn changed_since(&self, before: &BTreeMap<PathBuf, Vec<u8>>) -> Vec<String> {
        let now = self.contents();
        let paths = now.keys().chain(before.keys().filter(|path| !now.contains_key(*path)));
        paths.filter(|path| before.get(*path) != now.get(*path)).map(|path| text(path).to_owned()).collect()
    }
}
