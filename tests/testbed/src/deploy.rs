//! What `deploy/` ships: the chart and the IAM policies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;
use berth_simulator::IamPolicy;
use serde_json::{Value, json};

use crate::documents;
use crate::process::{scratch_folder, tool};

/// A file or folder in `deploy/`.
pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy").join(name)
}

/// Those in `deploy/iam`, by name.
pub fn iam_policies() -> BTreeMap<String, IamPolicy> {
    let read = |file: PathBuf| -> anyhow::Result<_> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, std::fs::read_to_string(file)?.parse()?))
    };
    let files = path("iam").read_dir().expect("cannot read deploy/iam").flatten().map(|entry| entry.path());
    files.map(|file| read(file.clone()).unwrap_or_else(|error| panic!("{}: {error}", file.display()))).collect()
}

/// Runs `helm` or `kubectl`, and gives its output. With no kubeconfig it is given an empty one.
pub fn client(name: &str, kubeconfig: Option<&Path>, arguments: &[&str]) -> anyhow::Result<String> {
    let home = scratch_folder();
    let mut command = Command::new(tool(name)?);
    command.env_clear().env("HOME", home.path()).env("KUBECONFIG", kubeconfig.unwrap_or(&home.path().join("none")));
    let output = command.args(arguments).output()?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a command of Helm that takes the chart and values. The image has a name unless the values say otherwise.
pub fn with_chart(kubeconfig: Option<&Path>, arguments: &[&str], values: &Value) -> anyhow::Result<String> {
    let folder = scratch_folder();
    let file = |name: &str| folder.path().join(name).display().to_string();
    std::fs::write(file("image"), json!({"image": {"repository": "registry.invalid/berth"}}).to_string())?;
    std::fs::write(file("values"), values.to_string())?;
    let chart = path("chart").display().to_string();
    client(
        "helm",
        kubeconfig,
        &[arguments, &[&chart, "--values", &file("image"), "--values", &file("values")]].concat(),
    )
}

/// The objects that the chart makes of these values, without the CRDs, for a release in `berth-system`.
pub fn render(values: &Value) -> anyhow::Result<Vec<Value>> {
    documents(&with_chart(None, &["template", "berth", "--namespace=berth-system"], values)?)
}
