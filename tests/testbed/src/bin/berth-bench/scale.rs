//! A large cluster under AWS's rate limits: its first build, idling, a restart and a failover.

use std::path::Path;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Options;
use crate::fleet::{Fleet, REFILL};
use crate::table::{self, Row, time};

const COUNT: usize = 1000;
/// One interval of Berth's sweep, so that a whole one is counted.
const IDLE: Duration = Duration::from_secs(240);
/// The changes come this long after the lead is free, so that they are not in the controller's first lists.
const HEAD_START: Duration = Duration::from_millis(750);

pub async fn measure(options: &Options, berth: &Path) -> anyhow::Result<()> {
    let (fleet, count) = (Fleet::new(options, berth).await?, COUNT);
    fleet.add(0..count).await;
    if options.quick_build {
        fleet.build_quickly(count).await?;
    } else {
        first_build(&fleet, count).await?;
        fleet.bed.berth.stop().await;
        sleep(REFILL).await;
    }
    takeover(&fleet, &format!("Restart, {count} Ingresses"), 0, async { fleet.bed.berth.start(&[]) }).await?;
    until_all_is_read(&fleet).await;
    idle(&fleet, count).await;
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
    sleep(HEAD_START).await;
    // They are on different load balancers.
    let (pod, ()) = tokio::join!(fleet.add_pod(COUNT / 2 + round), fleet.set_path(COUNT - 1 - round, &path));
    let (pod, edit) = (fleet.write_of(&pod, before).await? - start, fleet.write_of(&path, before).await? - start);
    fleet.until_read().await;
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
