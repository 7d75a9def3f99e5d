//! Builds the policies in `policies/` from source, and wraps each as a component in `OUT_DIR`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wit_component::ComponentEncoder;

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let policies = path("CARGO_MANIFEST_DIR")?.join("../../policies");
    let out = path("OUT_DIR")?;
    // The outer build holds the lock on its own target folder.
    let target = out.join("target");
    require_target()?;
    build(&policies, &target)?;

    watch(&policies.join("Cargo.toml"));
    watch(&policies.join("Cargo.lock"));
    for entry in fs::read_dir(&policies)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let manifest = entry.path().join("Cargo.toml");
        if !manifest.exists() {
            continue;
        }
        watch(&manifest);
        let module = target.join(TARGET).join("release").join(name.replace('-', "_")).with_extension("wasm");
        if module.exists() {
            wrap(&module, &out, &name).with_context(|| format!("cannot wrap the policy {name}"))?;
            watch_sources(&module.with_extension("d"))?;
        }
    }
    Ok(())
}

fn path(variable: &str) -> Result<PathBuf> {
    env::var_os(variable).map(PathBuf::from).with_context(|| format!("cargo did not set {variable}"))
}

fn require_target() -> Result<()> {
    let output = Command::new(path("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir(),
        "the built-in policies need Rust's {TARGET} target. Install it with:\n\n    rustup target add {TARGET}\n"
    );
    Ok(())
}

fn build(policies: &Path, target: &Path) -> Result<()> {
    let mut cargo = Command::new(path("CARGO")?);
    cargo
        .current_dir(policies)
        .args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"])
        .arg(target);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(shapes_outer_build)) {
        cargo.env_remove(name);
    }
    // Empty values also beat those in a cargo configuration file.
    cargo.envs(["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"].map(|name| (name, "")));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", neutral_paths().join("\x1f"));
    let status = cargo.status().context("cannot run cargo")?;
    ensure!(status.success(), "the policies in {} do not build", policies.display());
    Ok(())
}

/// Panic messages name source files, so a policy's digest would depend on where its crates were downloaded to.
fn neutral_paths() -> Vec<String> {
    let home = path("CARGO_HOME").ok().or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = home.into_iter().flat_map(|home| fs::read_dir(home.join("registry/src"))).flatten().flatten();
    registries.map(|registry| format!("--remap-path-prefix={}=crates", registry.path().display())).collect()
}

fn shapes_outer_build(variable: &str) -> bool {
    [
        "RUSTFLAGS",
        "RUSTC_BOOTSTRAP",
        "CARGO_BUILD_",
        "CARGO_PROFILE_",
        "CARGO_RESOLVER_",
        "CARGO_UNSTABLE_",
        "CARGO_INCREMENTAL",
    ]
    .iter()
    .any(|prefix| variable.starts_with(prefix))
}

fn wrap(module: &Path, out: &Path, name: &str) -> Result<()> {
    let bytes = fs::read(module)?;
    let component = ComponentEncoder::default().validate(true).module(&bytes)?.encode()?;
    fs::write(out.join(format!("{name}.core.wasm")), bytes)?;
    Ok(fs::write(out.join(format!("{name}.wasm")), component)?)
}

/// Cargo lists the files that went into a module as a rule for make, with a backslash before each space in a name.
fn watch_sources(rule: &Path) -> Result<()> {
    let rule = fs::read_to_string(rule)?.replace("\\ ", "\0");
    rule.split_whitespace().skip(1).for_each(|source| watch(Path::new(&source.replace('\0', " "))));
    Ok(())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
