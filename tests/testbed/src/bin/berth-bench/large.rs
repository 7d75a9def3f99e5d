//! How long a change takes to reach AWS in a very large cluster, and the memory that this takes.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::fleet::{Fleet, REFILL};
use crate::table::{Row, time};

const SAMPLES: usize = 100;
/// Four a second, which is what AWS allows for registrations.
const POD_INTERVAL: Duration = Duration::from_millis(250);
const EDIT_INTERVAL: Duration = Duration::from_secs(1);

pub async fn measure(options: &Options, berth: &Path) -> anyhow::Result<()> {
    let (fleet, count) = (Fleet::new(options, berth).await?, options.large.into());
    fleet.add(0..SAMPLES).await;
    fleet.add_crowd(SAMPLES..count).await;
    fleet.build_quickly(count).await?;
    fleet.bed.berth.start(&[]);
    fleet.until_read().await;
    latencies(&fleet, count).await?;
    let peak = fleet.bed.berth.memory("VmHWM")?;
    let work = &format!("Peak memory, {count} Ingresses with five endpoints each");
    Row { work, measured: format!("{peak} MB"), floor: "", goal: "under 200 MB", is_met: peak < 200 }.print();
    Ok(())
}

async fn latencies(fleet: &Fleet, count: usize) -> anyhow::Result<()> {
    let pods = || sample(fleet, POD_INTERVAL, async |number| fleet.add_pod(number).await);
    report(&format!("A new pod to its call, {count} Ingresses"), pods().await?, Duration::from_millis(100));
    sleep(REFILL).await;
    let edit = async |number| {
        let path = format!("/edit-{number}");
        fleet.set_path(number, &path).await;
        path
    };
    let edits = sample(fleet, EDIT_INTERVAL, edit).await?;
    report(&format!("An edit to its call, {count} Ingresses"), edits, Duration::from_millis(500));

    // These take longer than the pods do.
    join_all((SAMPLES..2 * SAMPLES).map(|number| fleet.set_path(number, "/busy"))).await;
    report("A new pod to its call, amid rule writes", pods().await?, Duration::from_secs(1));
    fleet.rest().await;
    Ok(())
}

/// The times from the API server's reply to the write, sorted. `change` gives what that write mentions.
async fn sample(
    fleet: &Fleet,
    interval: Duration,
    change: impl AsyncFn(usize) -> String,
) -> anyhow::Result<Vec<Duration>> {
    let (mut ticks, start, mut changes) = (tokio::time::interval(interval), Instant::now(), Vec::new());
    for number in 0..SAMPLES {
        ticks.tick().await;
        changes.push((change(number).await, Instant::now()));
    }
    let mut times = Vec::new();
    for (text, made) in changes {
        times.push(fleet.write_of(&text, start).await?.saturating_duration_since(made));
    }
    times.sort();
    Ok(times)
}

fn report(work: &str, times: Vec<Duration>, goal: Duration) {
    let (median, p99) = (times[SAMPLES / 2], times[SAMPLES * 99 / 100 - 1]);
    let measured = format!("p50 {}, p99 {}", time(median), time(p99));
    Row { work, measured, floor: "", goal: &format!("p99 under {}", time(goal)), is_met: p99 < goal }.print();
}
