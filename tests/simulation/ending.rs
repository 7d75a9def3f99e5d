//! Once the faults have stopped: Berth converges, goes silent, and leaks nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_simulator::{Health, Quotas, Snapshot, TargetType};

use crate::checks::{Promise, Violation, is_ours};
use crate::clock::{self, minutes, seconds};
use crate::setting::{SWEEP, Setting};
use crate::world::{Policy, World};

/// Beyond the hour for which a budget can hold things up, and the half hour after which a refused step is tried again.
const PATIENCE: Duration = minutes(100);
const LOOK: Duration = seconds(20);
const RECORDS: [&str; 2] = ["managedloadbalancers", "placements"];

/// Takes away every reason for Berth not to do as asked.
pub fn mend(world: &mut World, policy: &'static str) {
    tracing::info!("## the faults are over");
    world.aws.configure(|account| account.quotas = Quotas::default());
    let wanted = world.checks.state().traffic.wanted();
    wanted.iter().for_each(|(slot, spec)| world.apply(*slot, spec));
    for balancer in world.aws.load_balancers().iter().filter(|one| is_ours(&one.tags)) {
        world.aws.set_deletion_protection(&balancer.arn, false).unwrap();
    }
    world.checks.drifted(false);
    // Only a change of flags restarts it, so that most runs must recover without that help.
    let Setting { keep_empty, deletions_per_hour, .. } = Setting::default();
    if std::mem::replace(&mut world.setting.deletions_per_hour, deletions_per_hour) != deletions_per_hour {
        world.restart();
    }
    world.setting.keep_empty = keep_empty;
    world.checks.set_setting(&world.setting);
    world.set_policy(Policy::Builtin(policy));
}

/// Everything is as asked, and then nothing is written through a sweep and a restart.
pub async fn comes_to_rest(world: &mut World) -> Result<(), Violation> {
    converges(world).await?;
    until(world, Promise::Silent, |world| match &world.checks.state().last_write {
        (at, what) if clock::now() < *at + SWEEP + LOOK => Err(format!("it still writes: {what}")),
        _ => Ok(()),
    })
    .await?;
    let before = world.checks.state().last_write.clone();
    world.restart();
    world.wait(minutes(1)).await?;
    let after = world.checks.state().last_write.clone();
    if after != before {
        return Err(Violation::new(Promise::Silent, format!("it writes after a restart: {}", after.1)));
    }
    is_as_asked(world).map_err(|why| Violation::new(Promise::Converges, format!("after a rest, {why}")))
}

pub async fn converges(world: &mut World) -> Result<(), Violation> {
    until(world, Promise::Converges, is_as_asked).await?;
    until(world, Promise::LeaksNothing, |world| has_no_strays(world, &world.aws.snapshot())).await
}

/// With every claim deleted, the account is as it was and no record is left.
pub async fn leaves_nothing(world: &mut World) -> Result<(), Violation> {
    let wanted = world.checks.state().traffic.wanted();
    wanted.iter().for_each(|(slot, _)| world.delete(*slot));
    until(world, Promise::LeaksNothing, |world| {
        let state = world.checks.state();
        state.traffic.is_as_asked(&world.aws, &world.api)?;
        if let Some((key, record)) = RECORDS.iter().flat_map(|plural| world.api.all(plural)).next() {
            return Err(format!("{key} is left: {}", record["status"]));
        }
        state.ownership.remains().map_or(Ok(()), |remains| Err(format!("AWS is left with {remains}")))
    })
    .await
}

async fn until(
    world: &mut World,
    promise: Promise,
    holds: impl Fn(&World) -> Result<(), String>,
) -> Result<(), Violation> {
    let end = clock::now() + PATIENCE;
    loop {
        world.approve();
        world.wait(LOOK).await?;
        match holds(world) {
            Err(_) if clock::now() < end => {}
            outcome => return outcome.map_err(|why| Violation::new(promise, why)),
        }
    }
}

fn is_as_asked(world: &World) -> Result<(), String> {
    world.checks.state().traffic.is_as_asked(&world.aws, &world.api)?;
    if world.workloads.is_rolling_out() {
        return Err("a readiness gate is shut".to_owned());
    }
    for group in world.aws.target_groups().iter().filter(|one| is_ours(&one.tags) && one.load_balancer.is_some()) {
        let backend = &group.tags["berth.dev/backend"];
        let service = backend.split_once(':').and_then(|(service, _)| service.split_once('/'));
        let wanted = world.workloads.targets(service.filter(|_| group.target_type == TargetType::Ip));
        let targets = world.aws.targets(&group.arn).into_iter().filter(|target| target.health != Health::Draining);
        let (ids, health): (BTreeSet<_>, BTreeSet<_>) = targets.map(|target| (target.id, target.health)).unzip();
        if ids != wanted || health != [Health::Healthy].into() {
            return Err(format!("{} of {backend} has {ids:?}, {health:?}, in place of {wanted:?}", group.name));
        }
    }
    Ok(())
}

fn has_no_strays(world: &World, account: &Snapshot) -> Result<(), String> {
    let claims = ["ingresses", "services"].iter().flat_map(|plural| world.api.all(plural));
    let addresses: Vec<_> =
        claims.map(|(_, it)| it["status"]["loadBalancer"]["ingress"][0]["hostname"].clone()).collect();
    let balancers = || account.load_balancers.iter().filter(|one| is_ours(&one.tags));
    let unpublished = balancers().filter(|one| !addresses.contains(&one.dns_name.to_ascii_lowercase().into()));
    let unused = account.target_groups.iter().filter(|one| is_ours(&one.tags) && one.load_balancer.is_none());
    let is_held = |id: &String| balancers().any(|one| one.security_groups.contains(id));
    let loose = account.security_groups.iter().filter(|one| is_ours(&one.tags) && !is_held(&one.id));
    let mut strays =
        (unpublished.map(|one| &one.name)).chain(unused.map(|one| &one.name)).chain(loose.map(|one| &one.name));
    match (strays.next(), world.api.all(RECORDS[0]).len()) {
        (Some(stray), _) => Err(format!("{stray} serves no claim")),
        (_, records) if records != balancers().count() => Err(format!("there are {records} records of load balancers")),
        _ => Ok(()),
    }
}
