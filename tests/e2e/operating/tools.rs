//! Runs the programs that an operator has beside Berth.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use berth_testbed::{Bed, deploy, scratch_folder, tool};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// Gives standard output, and panics unless it succeeds.
pub fn run(command: &mut Command, input: &str) -> String {
    let home = scratch_folder();
    std::fs::write(home.path().join("input"), input).unwrap();
    let stdin = Stdio::from(std::fs::File::open(home.path().join("input")).unwrap());
    let output = command.env("HOME", home.path()).stdin(stdin).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}:\n{stdout}\n{stderr}");
    stdout
}

pub fn promtool(arguments: &[&str], input: &str) -> String {
    run(Command::new(tool("promtool").unwrap()).current_dir(repository("")).args(arguments), input)
}

pub fn kubectl(bed: &Bed, arguments: &[&str]) -> String {
    deploy::client("kubectl", Some(&bed.api.kubeconfig()), arguments).unwrap()
}
