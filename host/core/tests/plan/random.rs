//! Seeded runs of edits, policy swaps, waits, crashes and lost records, with the promises checked after every write.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_core::model::*;
use berth_core::plan::Planner;
use berth_core::text::list;
use fastrand::Rng;

use crate::crash::store;
use crate::losses::LOSSES;
use crate::manifests::*;
use crate::policies::*;
use crate::promises::Promises;
use crate::seeds::for_each_seed;
use crate::world::World;

const CLAIMS: [&str; 5] = ["x/a", "x/b", "x/c", "y/d", "y/e"];
const STRICT_TLS: &str = "ELBSecurityPolicy-TLS13-1-3-2021-06";

struct Run {
    seed: u64,
    rng: Rng,
    world: World,
    promises: Promises,
    manifests: BTreeMap<&'static str, Manifest>,
    story: Vec<String>,
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}:\n{}", self.seed, self.story.join("\n"));
            for (id, one) in &self.world.snapshot.records.load_balancers {
                let LoadBalancerSpec { name, key, overflow, settings, overrides, .. } = &one.spec;
                eprintln!("= {id} {name} {key} {overflow} {settings:?} {overrides:?}");
            }
            for (id, one) in &self.world.snapshot.records.placements {
                let PlacementSpec { load_balancer, published, leaving, .. } = &one.spec;
                let left: Vec<_> = leaving.iter().map(|old| (&old.load_balancer, old.serving.is_some())).collect();
                let said = list(one.status.conditions.iter().map(|it| format!("{} {}", it.reason, it.message)));
                eprintln!("= {id} at {load_balancer:?}, published {published:?}, leaving {left:?}: {said}");
            }
            self.world.writes.iter().rev().take(6).rev().for_each(|write| eprintln!("> {write}"));
        }
    }
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut rng, mut world) = (Rng::with_seed(seed), World::new());
        world.limit(Quota::Rules, rng.choice([4, 100]).unwrap());
        world.limit(Quota::LoadBalancers, rng.choice([4, 50, 50]).unwrap());
        world.snapshot.options.auto_approve_moves = rng.choice([1, 100]).unwrap();
        let (promises, manifests, story) = Default::default();
        let mut run = Self { seed, rng, world, promises, manifests, story };
        run.swap_policy();
        CLAIMS.into_iter().for_each(|name| run.edit(name, 3));
        run
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn act(&mut self) {
        let name = self.pick(&CLAIMS);
        match self.rng.u8(..23) {
            22 => self.lose_records(),
            20..=21 => self.upset_aws(),
            0..=6 => self.edit(name, 1),
            7 => self.delete(name),
            8..=9 => self.swap_policy(),
            10..=12 => (0..self.rng.u8(1..4)).for_each(|_| self.pass()),
            13..=14 => self.crash(),
            15 if self.world.snapshot.records.ledger.waiting_plan.is_some() => {
                self.story.push("approve".to_owned());
                self.world.approve();
            }
            15..=16 => {
                let seconds = self.pick(&[20, 400, 4000]);
                self.story.push(format!("jump {seconds}"));
                self.world.snapshot.now = self.world.snapshot.now + Duration::from_secs(seconds);
            }
            _ => {
                let seconds = self.pick(&[0, 0, 20, 1000]);
                self.wait(seconds);
            }
        }
    }

    fn edit(&mut self, name: &'static str, changes: usize) {
        let mut manifest = self.manifests.remove(name).unwrap_or_else(|| ingress(name)).class(Some("berth"));
        manifest.object.annotations.remove(PORTS);
        for _ in 0..changes {
            manifest = self.change(manifest);
        }
        let object = &manifest.object;
        let routes = object.rules.iter().map(|rule| format!("{}{}", rule.host.clone().unwrap(), rule.paths[0].path));
        self.story.push(format!("apply {name} {:?} {:?} {}", object.class_name, object.annotations, list(routes)));
        self.promises.applied(&manifest);
        self.world.apply(manifest.clone());
        if self.world.snapshot.cluster.ingresses[&manifest.name].deleting {
            self.promises.deleted(name);
        }
        self.manifests.insert(name, manifest);
    }

    fn change(&mut self, mut manifest: Manifest) -> Manifest {
        let (key, values): (_, &[&str]) = match self.rng.u8(..20) {
            0..=2 => (SCHEME, &["", "internal", PUBLIC, PUBLIC]),
            3..=5 => (CIDRS, &["", "", "10.0.0.0/8", "10.1.0.0/16"]),
            6..=8 => (CERTIFICATE, &["", "arn:1", "arn:1", "arn:2"]),
            9..=11 => (GROUP, &["", "g", "g", "h"]),
            12 => (SSL_POLICY, &["", STRICT_TLS]),
            13 => (PIN, &["", "true"]),
            14 => (PORTS, &["unreadable"]),
            15 => return manifest.class(Some("other")),
            _ => {
                manifest.object.rules.truncate(self.rng.usize(1..3));
                let host = self.pick(&["shared.test", "other.test"]);
                let path = format!("/{}{}", manifest.name.name, manifest.object.rules.len());
                return manifest.route(host, &path).with(SHARE, self.pick(&["", "x,y", "x,y"]));
            }
        };
        manifest = manifest.with(key, self.pick(values));
        manifest.object.annotations.retain(|_, value| !value.is_empty());
        manifest
    }

    fn delete(&mut self, name: &str) {
        self.story.push(format!("delete {name}"));
        self.promises.deleted(name);
        self.world.delete(name);
    }

    fn lose_records(&mut self) {
        let which = self.rng.usize(..LOSSES.len());
        self.story.push(format!("loss {which}"));
        self.world.lose(LOSSES[which]);
        self.pass();
    }

    fn swap_policy(&mut self) {
        let (overflow, victim) = (self.pick(&["split", "refuse"]), id(self.pick(&CLAIMS)));
        let verdict = self.pick(&["!refuse", "!evict", "!nonsense"]);
        let policy = match self.rng.u8(..10) {
            0..=2 => by_certificate(),
            3 => per_ingress(),
            4..=5 => together(overflow),
            6..=7 => keyed(&format!("by-namespace-{overflow}"), move |claim| (claim.id.namespace().into(), overflow)),
            8 => keyed(&format!("{overflow}{verdict}-{victim}"), move |claim| {
                ("all".to_owned(), if claim.id == victim { verdict } else { overflow })
            }),
            _ => broken(),
        };
        self.world.policy = match self.rng.u8(..12) {
            0 => policy.imposing(CIDRS, "10.0.0.0/8"),
            1 => policy.imposing(CIDRS, "10.1.1.0/24"),
            2 => policy.imposing(SCHEME, self.pick(&["internal", PUBLIC])),
            3 => policy.imposing(SSL_POLICY, STRICT_TLS),
            _ => policy,
        };
        self.story.push(format!("policy {}", berth_core::policy::Policy::stamp(&self.world.policy).name));
    }

    /// Ends the last trouble, and may begin another.
    fn upset_aws(&mut self) {
        self.calm_aws();
        let victim = self.rng.choice(self.world.snapshot.inventory.holdings.keys().cloned().collect::<Vec<_>>());
        let Some(victim) = victim else { return };
        let trouble = self.pick(&["rejects a certificate", "rejects a host", "unhealthy", "unknown", "calm"]);
        self.story.push(format!("AWS: {trouble} ({victim})"));
        match trouble {
            "rejects a certificate" => self.world.poison = Some("certificate: \"arn:2"),
            "rejects a host" => self.world.poison = Some("other.test"),
            "unhealthy" => drop(self.world.sick.insert(victim)),
            "unknown" => {
                let holdings = self.world.snapshot.inventory.holdings.entry(victim).or_default();
                Arc::make_mut(holdings).unknown = Some("Throttling".to_owned());
            }
            _ => {}
        }
    }

    fn calm_aws(&mut self) {
        (self.world.poison, self.world.sick) = Default::default();
        self.world.snapshot.inventory.holdings.values_mut().for_each(|has| Arc::make_mut(has).unknown = None);
    }

    fn pass(&mut self) {
        self.story.push("pass".to_owned());
        let plan = self.world.plan();
        self.world.carry_out(&plan, &mut |world| self.promises.check(world));
    }

    fn wait(&mut self, seconds: u64) {
        self.story.push(format!("wait {seconds}"));
        self.world.wait_checking(seconds, &mut |world| self.promises.check(world));
        self.promises.caught_up(&self.world);
    }

    /// Makes some of a plan's writes and some steps of what is then stored, and forgets all that is not.
    fn crash(&mut self) {
        let mut plan = self.world.plan();
        let writes = self.pick(&[0, 1, 2, 3, 4, 100, 100, 100]);
        self.story.push(format!("crash after up to {writes} writes"));
        store(&mut self.world.snapshot, &mut plan, writes, &mut self.rng);
        self.promises.check(&self.world);
        for (lane, steps) in &Planner::default().steps_on_record(self.world.snapshot.clone()) {
            let steps = &steps[..self.rng.usize(..=steps.len())];
            self.world.take_steps(lane, steps, &mut |world| self.promises.check(world));
        }
        (self.world.planner, self.world.snapshot.live) = (Planner::default(), Live::default());
    }

    /// Under a policy that takes anything, with room for all, every readable Ingress gets what it asks for.
    fn finish(&mut self) {
        self.wait(0);
        self.calm_aws();
        self.wait(8000);
        self.world.assert_silent();

        self.story.push("make room".to_owned());
        self.world.policy = per_ingress();
        self.world.snapshot.options.quotas = Quotas::default();
        self.world.snapshot.options.host_ownership = false;
        self.wait(0);
        let mut approvals = 0;
        while self.world.snapshot.records.ledger.waiting_plan.is_some() {
            approvals += 1;
            assert!(approvals < 20, "each approval brings another plan");
            self.world.approve();
            self.wait(1000);
        }
        self.wait(1000);
        let Snapshot { cluster, records, .. } = &self.world.snapshot;
        for (name, _) in cluster.ingresses.iter().filter(|(_, it)| it.class_name.as_deref() == Some("berth")) {
            assert!(records.placements.contains_key(&id(&name.to_string())), "{name} has no Placement");
        }
        for (claim, placement) in &records.placements {
            let name = claim.object().to_string();
            let is_fine = self.world.verdict(&name) == "Accepted" && self.world.serves(&name);
            // A change of class that coincides with a loss cannot be told from a change of flags.
            assert!(is_fine || ["Invalid", "OutOfView"].contains(&self.world.verdict(&name)), "{placement:#?}");
        }

        CLAIMS.into_iter().for_each(|name| self.delete(name));
        self.wait(8000);
        let records = self.world.snapshot.records.load_balancers.values_mut();
        records.for_each(|record| Arc::make_mut(record).spec.unattributed.clear());
        self.wait(8000);
        self.world.assert_empty();
    }
}

#[test]
fn the_promises_hold_whatever_happens() {
    for_each_seed(0..32, |seed| {
        let mut run = Run::new(seed);
        (0..40).for_each(|_| run.act());
        run.finish();
    });
}
