//! `berth policy build`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};
use berth_sandbox::{Sandbox, to_component};
use clap::Args;
use serde_json::Value;

use super::language::Language;
use super::size;
use crate::exit::{bad_input, print};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL_RUST: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";

#[derive(Args)]
pub struct Arguments {
    /// A project that `berth policy new` made
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Where to put the policy [default: DIR/policy.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: told from the project's files]
    #[arg(long)]
    lang: Option<Language>,
}

pub fn build(Arguments { folder, output, lang }: Arguments) -> anyhow::Result<()> {
    let project = folder.canonicalize().map_err(|error| bad_input(format!("{}: {error}", folder.display())))?;
    let language = lang.map_or_else(|| Language::of(&project), Ok)?;
    let output = output.unwrap_or_else(|| folder.join("policy.wasm"));
    // A controller may be watching the file, so only a whole policy that loads takes its place.
    let beside = output.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let scratch = tempfile::Builder::new().prefix(".berth-").tempdir_in(beside);
    let scratch =
        scratch.map_err(|error| bad_input(format!("cannot write in {}: {}", beside.display(), error.kind())))?;
    let draft = std::path::absolute(scratch.path().join("policy.wasm"))?;

    match language {
        Language::Rust => fs::write(&draft, to_component(&fs::read(rust(&project)?)?)?)?,
        Language::Python => python(&project, &draft)?,
        Language::Js => js(&project, &draft)?,
    }
    let bytes = fs::read(&draft).context("the compiler wrote no policy")?;
    crate::terminal::progress("checking that it loads");
    let compiled = Sandbox::new()?.compile(&bytes).context("what was built does not load")?;
    fs::rename(&draft, &output).with_context(|| format!("cannot write {}", output.display()))?;
    print(&format!("{}  {}  {}\n", output.display(), size(bytes.len()), compiled.digest()))
}

/// Gives the path of the core module.
fn rust(project: &Path) -> anyhow::Result<PathBuf> {
    let mut rustc = Command::new("rustc");
    let libraries = run(rustc.args(["--print", "target-libdir", "--target", TARGET]), project, INSTALL_RUST)?;
    if !Path::new(libraries.trim()).is_dir() {
        bail!("Rust's target {TARGET} is missing; install it with: {}", Language::Rust.kit().install);
    }
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    let messages = run(&mut cargo, project, INSTALL_RUST)?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let own = messages.filter(|one| one["manifest_path"].as_str().map(Path::new) == Some(&project.join("Cargo.toml")));
    let files =
        own.flat_map(|one| serde_json::from_value::<Vec<PathBuf>>(one["filenames"].clone()).unwrap_or_default());
    let module = files.into_iter().find(|file| file.extension().is_some_and(|extension| extension == "wasm"));
    module.context("cargo built no .wasm file; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]")
}

fn python(project: &Path, draft: &Path) -> anyhow::Result<()> {
    let mut command = own_or_shared(project, ".venv/bin", "componentize-py");
    // It takes the packages that the policy imports from there.
    command.envs(Some(project.join(".venv")).filter(|folder| folder.is_dir()).map(|folder| ("VIRTUAL_ENV", folder)));
    command.args(["--wit-path", "wit", "--world", "policy", "componentize", "--stub-wasi", "berth_guest", "--output"]);
    run(command.arg(draft), project, Language::Python.kit().install).map(drop)
}

/// QuickJS is an eighth of the size of jco's default engine. With `--bundle`, jco would add imports to the WIT.
fn js(project: &Path, draft: &Path) -> anyhow::Result<()> {
    let mut command = own_or_shared(project, "node_modules/.bin", "jco");
    command.args(["componentize", "berth-guest.js", "--wit", "wit", "--world-name", "policy"]);
    command.args(["--backend", "quickjs", "--backend-qjs-stub-wasi", "--backend-qjs-disable-async", "--out"]);
    run(command.arg(draft), project, Language::Js.kit().install).map(drop)
}

/// The project's own copy of a program, else the one on `PATH`.
fn own_or_shared(project: &Path, folder: &str, program: &str) -> Command {
    let own = project.join(folder).join(program);
    Command::new(if own.is_file() { own } else { program.into() })
}

/// Gives its standard output. What it says on standard error goes straight to the author.
fn run(command: &mut Command, project: &Path, install: &str) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{program} is missing; in {}, install it with: {install}", project.display()),
        _ => anyhow!("cannot run {program}: {error}"),
    };
    let output =
        command.current_dir(project).stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(explain)?;
    ensure!(output.status.success(), "{program} failed ({}); the cause is shown above", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
