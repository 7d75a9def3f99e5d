//! Running a binary, and leaving nothing behind.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use berth_testbed::{Berth, Dns, eventually, scratch_folder, tool};
use tokio::net::TcpStream;

use crate::IDLER;

async fn arguments_of_run(berth: &Berth, index: usize) -> String {
    let line = || Some(berth.log().lines().filter(|line| line.starts_with("started:")).nth(index)?.to_owned());
    eventually("it has started", || async { line() }).await
}

#[tokio::test]
async fn a_run_has_a_clean_environment_and_can_be_restarted() {
    let berth = Berth::new(IDLER);
    berth.start(&["--sweep-interval=1h"]);
    let first = arguments_of_run(&berth, 0).await;
    assert!(first.contains("--move-dns-check off") && first.contains("--http-addr 127.0.0.1:"), "{first}");
    assert_eq!(first.matches("--sweep-interval").count(), 1);
    let log = berth.log();
    assert!(log.contains("AWS_EC2_METADATA_DISABLED=true") && log.contains("AWS_ENDPOINT_URL=http://127.0.0.1:"));
    assert!(!log.contains("CARGO_MANIFEST_DIR="), "the test's own environment got through");

    let dns = Dns::start().await;
    let resolver = dns.address().to_string();
    berth.restart(&["--move-dns-resolver", &resolver]).await;
    assert!(!arguments_of_run(&berth, 1).await.contains("--move-dns-check"));
    assert_eq!(berth.stop().await.signal(), Some(15));

    berth.resume().await;
    assert!(arguments_of_run(&berth, 2).await.ends_with(&resolver));
    let killer = berth.killer();
    std::thread::spawn(move || killer.kill()).join().unwrap();
    assert!(!berth.is_running());
}

#[tokio::test]
async fn a_command_gives_its_status_and_both_outputs() {
    let output = Berth::new(IDLER).command_with_input(&["a b; c"], "input").await;
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (Some(2), "input", "no such command: a b; c\n"));
}

#[test]
fn a_missing_tool_says_how_to_get_it() {
    assert!(tool("absent").unwrap_err().to_string().ends_with("run `make tools`"));
}

#[tokio::test]
async fn servers_and_files_go_even_when_their_owner_is_killed() {
    let folder = scratch_folder();
    let report = folder.path().join("report");
    let mut demo = tokio::process::Command::new(env!("CARGO_BIN_EXE_berth-demo"));
    demo.args(["--berth", IDLER, "--manifests", concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/examples")]);
    demo.arg("--").arg(format!("--report={}", report.display())).stdout(Stdio::null()).kill_on_drop(true);
    let mut demo = demo.spawn().unwrap();

    let reported = || async { std::fs::read_to_string(&report).ok().filter(|line| line.ends_with('\n')) };
    let kubeconfig = eventually("the demo starts its controller", reported).await;
    let kubeconfig = Path::new(kubeconfig.trim());
    let content: serde_json::Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
    let address = content["clusters"][0]["cluster"]["server"].as_str().unwrap().trim_start_matches("https://");
    TcpStream::connect(address).await.unwrap();

    demo.kill().await.unwrap();
    eventually("the API server is gone", || async { TcpStream::connect(address).await.is_err() }).await;
    eventually("its files are gone", || async { !kubeconfig.exists() }).await;
}
