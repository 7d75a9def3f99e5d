//! `berth plan` on manifests alone, and the default policy's share of that.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use berth_testbed::scratch_folder;
use serde_json::{Value, json};

use crate::fleet::ingress;
use crate::table::{Row, time};

const CERTIFICATE: &str = "arn:aws:acm:eu-central-1:123456789012:certificate/00000000-0000-0000-0000-000000000000";
const RUNS: usize = 3;

pub fn measure(binary: &Path) -> anyhow::Result<()> {
    let ((small, _), (large, group)) = (fastest(binary, 1000)?, fastest(binary, 10_000)?);
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    Row {
        work: "`berth plan`, 10000 Ingresses",
        measured: format!("{}, which is {ratio:.1} times the {} of 1000", time(large), time(small)),
        floor: "",
        goal: "under 1.5 s; at most 12 times",
        is_met: large < Duration::from_millis(1500) && ratio <= 12.0,
    }
    .print();
    let (work, is_met) = ("The default policy's `group`, 10000 claims", group < Duration::from_millis(50));
    Row { work, measured: time(group), floor: "", goal: "under 50 ms", is_met }.print();
    Ok(())
}

/// Of the whole command, and of a `group` call in it.
fn fastest(binary: &Path, count: usize) -> anyhow::Result<(Duration, Duration)> {
    let folder = scratch_folder();
    let (manifests, mut objects) = (folder.path().join("manifests.json"), Vec::new());
    for ingress in (0..count).map(|number| ingress(number, "/", "berth", CERTIFICATE)) {
        let metadata = json!({"namespace": ingress["metadata"]["namespace"], "name": ingress["metadata"]["name"]});
        let spec = json!({"ports": [{"port": 80, "targetPort": 8080}]});
        objects.extend([json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}), ingress]);
    }
    std::fs::write(&manifests, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;

    let mut command = Command::new(binary);
    command.env_clear().env("BERTH_LOG", "berth_sandbox=debug").env("AWS_EC2_METADATA_DISABLED", "true");
    command.args(["plan", "--strict", "--quota=load-balancers=1000", "--quota=region-target-groups=100000"]);
    command.args(["-o", "json", "-f"]).arg(&manifests);
    let (mut wholes, mut groups) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (start, output) = (Instant::now(), command.output()?);
        wholes.push(start.elapsed());
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "berth plan failed: {log}");
        let calls = log.lines().filter_map(|line| line.split_once("group_micros=")?.1.parse().ok());
        groups.extend(calls.map(Duration::from_micros));
        let plan: Value = serde_json::from_slice(&output.stdout)?;
        let members = plan["loadBalancers"].as_array().into_iter().flatten().filter_map(|it| it["members"].as_array());
        ensure!(members.flatten().count() == count, "the plan leaves Ingresses out");
    }
    wholes.into_iter().min().zip(groups.into_iter().min()).context("the policy's time was not logged")
}
