//! A large cluster under AWS's rate limits: its first build, latencies, idling, a restart and a failover.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::fleet::Fleet;
use crate::table::{self, Row, time};

const SAMPLES: usize = 100;
/// Four a second, which is what AWS allows for registrations.
const POD_INTERVAL: Duration = Duration::from_millis(250);
const EDIT_INTERVAL: Duration = Duration::from_secs(1);
/// One interval of Berth's sweep, so that a whole one is counted.
const IDLE: Duration = Duration::from_secs(240);
/// AWS's buckets are full again after this.
const REFILL: Duration = Duration::from_secs(10);

pub async fn measure(options: &Options, berth: &Path) -> anyhow::Result<()> {
    let (fleet, count) = (Fleet::new(options, berth).await?, usize::from(options.ingresses));
    fleet.add(0..count).await;
    if options.quick_build {
        fleet.bed.aws.configure(|account| account.throttling = false);
        fleet.bed.berth.start(&["--aws-calls-per-second=5000"]);
        fleet.until_built(count).await?;
        fleet.bed.aws.configure(|account| account.throttling = true);
        fleet.bed.berth.stop().await;
    } else {
        first_build(&fleet, count).await?;
        memory(&fleet, &format!("Memory through the first build, {count} Ingresses"))?;
        fleet.bed.berth.stop().await;
    }
    sleep(REFILL).await;
    takeover(&fleet, &format!("Restart, {count} Ingresses"), 0, async { fleet.bed.berth.start(&[]) }).await?;
    until_all_is_read(&fleet).await;
    idle(&fleet, count).await;
    latencies(&fleet, count).await?;
    memory(&fleet, &format!("Memory since the restart, {count} Ingresses"))?;
    if options.command.is_none() {
        let standby = fleet.bed.berth.replica(&fleet.bed.api);
        standby.start(&[]);
        until_all_is_read(&fleet).await;
        takeover(&fleet, &format!("Failover, {count} Ingresses"), 1, fleet.bed.berth.stop()).await?;
    }
    Ok(())
}

/// The time that AWS's buckets need for a target group, a registration and a rule each, and a listener for each load
/// balancer.
fn floor(ingresses: usize, load_balancers: usize) -> Duration {
    let buckets = [
        (2 * ingresses + load_balancers, 20, 3.0),
        (ingresses, 20, 4.0),
        (load_balancers, 10, 0.2),
        (3 * ingresses + 2 * load_balancers, 40, 10.0),
    ];
    let time =
        |(calls, burst, rate): (usize, usize, f64)| Duration::from_secs_f64(calls.saturating_sub(burst) as f64 / rate);
    buckets.into_iter().map(time).max().unwrap_or_default()
}

async fn first_build(fleet: &Fleet, count: usize) -> anyhow::Result<()> {
    let start = Instant::now();
    fleet.bed.berth.start(&[]);
    fleet.until_built(count).await?;
    let (took, calls) = (fleet.last_write(start) - start, fleet.calls_since(start));
    let throttled = calls.iter().filter(|call| call.error_code() == Some("Throttling")).count();
    let load_balancers = fleet.bed.aws.load_balancers().len();
    let (floor, (writes, reads)) = (floor(count, load_balancers), table::count(&calls));
    Row {
        work: &format!("First build, {count} Ingresses on {load_balancers} load balancers"),
        measured: format!("{}; {writes} writes, {reads} reads, {throttled} throttled", time(took)),
        floor: &format!("{}; {} writes", time(floor), 3 * count + 2 * load_balancers),
        goal: "1.1 times the floor; under 1% throttled",
        is_met: took <= floor.mul_f64(1.1) && throttled * 100 < calls.len(),
    }
    .print();
    Ok(())
}

/// A pod and a path change just after the controller has been started, or its leader stopped.
async fn takeover(fleet: &Fleet, work: &str, round: usize, begin: impl Future) -> anyhow::Result<()> {
    let (path, before) = (format!("/takeover-{round}"), Instant::now());
    begin.await;
    let start = Instant::now();
    let (pod, ()) = tokio::join!(fleet.add_pod(round), fleet.set_path(2 + round, &path));
    let (pod, edit) = (fleet.write_of(&pod, before).await? - start, fleet.write_of(&path, before).await? - start);
    fleet.rest().await;
    let others = table::count(&fleet.calls_since(before)).0 - 2;
    Row {
        work,
        measured: format!("a pod in {}, an edit in {}; {others} other writes", time(pod), time(edit)),
        floor: "",
        goal: "both in 3 s; no other write",
        is_met: pod.max(edit) <= Duration::from_secs(3) && others == 0,
    }
    .print();
    Ok(())
}

/// After a start it reads as fast as it may, and then falls below two calls a second.
async fn until_all_is_read(fleet: &Fleet) {
    loop {
        let since = Instant::now();
        sleep(REFILL).await;
        if fleet.calls_since(since).len() < 2 * REFILL.as_secs() as usize {
            return;
        }
    }
}

async fn idle(fleet: &Fleet, count: usize) {
    let (calls, kubernetes) = fleet.cost_of(sleep(IDLE)).await;
    let (writes, rate) = (table::count(&calls).0 + kubernetes, calls.len() as f64 / IDLE.as_secs_f64());
    Row {
        work: &format!("Idle, {count} Ingresses"),
        measured: format!("{writes} writes; {rate:.2} calls a second"),
        floor: "0",
        goal: "no write; 1 call a second",
        is_met: writes == 0 && rate <= 1.0,
    }
    .print();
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

fn memory(fleet: &Fleet, work: &str) -> anyhow::Result<()> {
    let (_, peak) = fleet.bed.berth.memory()?;
    Row { work, measured: format!("{peak} MB at peak"), floor: "", goal: "under 200 MB", is_met: peak < 200 }.print();
    Ok(())
}
