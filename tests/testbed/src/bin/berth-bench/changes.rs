//! The calls that one change takes, and the memory of a small cluster.

use std::path::Path;

use berth_simulator::Call;
use serde_json::json;

use crate::Options;
use crate::fleet::{Fleet, id};
use crate::table::{self, Row, counted};

pub async fn measure(options: &Options, berth: &Path) -> anyhow::Result<()> {
    let fleet = Fleet::new(options, berth).await?;
    // A sweep would fall among the calls that are counted.
    fleet.bed.berth.start(&["--sweep-interval=24h"]);
    let mut added = 0;
    for others in [1, 50, 90] {
        fleet.add(added..others).await;
        fleet.until_built(others).await?;
        let cost = fleet.cost_of(fleet.add([others])).await;
        report(&format!("Add an Ingress beside {others}"), cost, 3, 2);
        added = others + 1;
    }
    report("Change a path", fleet.cost_of(fleet.set_path(0, "/other")).await, 1, 0);
    report("Add a pod", fleet.cost_of(fleet.bed.scale(&id(0), 2)).await, 1, 0);
    report("Remove a pod", fleet.cost_of(fleet.bed.scale(&id(0), 1)).await, 1, 0);

    fleet.add(added..100).await;
    fleet.until_built(100).await?;
    let label = json!({"metadata": {"labels": {"seen": "yes"}}});
    let trifles = async {
        fleet.bed.api.patch("Service", &id(1), label.clone()).await;
        fleet.bed.api.patch("Node", &fleet.bed.nodes()[0].name, label.clone()).await;
        fleet.bed.api.patch("EndpointSlice", &id(1), label.clone()).await;
    };
    let asked_before = fleet.policy_calls().await;
    let (calls, writes) = fleet.cost_of(trifles).await;
    let asked = fleet.policy_calls().await.zip(asked_before).map(|(after, before)| after - before);
    let of_policy = asked.map(|count| format!("; {count} calls to the policy")).unwrap_or_default();
    let measured = format!("{} calls; {writes} writes to Kubernetes{of_policy}", calls.len());
    let is_met = calls.len() + writes == 0 && asked.map_or(options.command.is_some(), |count| count == 0.0);
    Row { work: "Events that change nothing", measured, floor: "0", goal: "none", is_met }.print();

    let (resident, mapped) = (fleet.bed.berth.memory("VmRSS")?, fleet.bed.berth.memory("RssFile")?);
    let measured = format!("{resident} MB, of which {mapped} are pages of the binary");
    Row { work: "Resident memory, 100 Ingresses", measured, floor: "", goal: "under 50 MB", is_met: resident < 50 }
        .print();
    Ok(())
}

fn report(work: &str, (calls, kubernetes): (Vec<Call>, usize), floor: usize, most_reads: usize) {
    let (writes, reads) = table::count(&calls);
    Row {
        work,
        measured: format!("{}; {} to Kubernetes", table::calls(&calls), counted(kubernetes, "write")),
        floor: &counted(floor, "write"),
        goal: &format!("the floor, and at most {most_reads} reads"),
        is_met: writes == floor && reads <= most_reads,
    }
    .print();
}
