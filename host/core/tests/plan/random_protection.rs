//! Seeded edits, rejections and crashes. Each edit brings a host of its own, which must never be served without the
//! web ACL, the mutual TLS and the security group that this edit asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_core::model::*;
use berth_core::plan::Planner;
use berth_core::text::list;
use fastrand::Rng;

use crate::crash::store;
use crate::manifests::*;
use crate::seeds::for_each_seed;
use crate::world::{World, known};

const CLAIMS: [&str; 3] = ["x/a", "x/b", "x/c"];
const WEB_ACL: &str = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/acl/";
const VERIFY: &str =
    r#"[{"port": 443, "mode": "verify", "trustStore": "arn:aws:elasticloadbalancing:::truststore/a"}]"#;

#[derive(Clone, Copy, Default)]
struct Asked {
    web_acl: Option<u8>,
    verifies: bool,
    security_group: Option<&'static str>,
    is_grouped: bool,
}

#[derive(Default)]
struct Guard {
    hosts: Vec<(String, Asked)>,
    inspected_since: BTreeMap<Arn, Time>,
    /// Which of the three each host that was served had asked for.
    served: BTreeSet<[bool; 3]>,
}

impl Guard {
    fn check(&mut self, world: &World) {
        let now = world.snapshot.now;
        for one in world.load_balancers() {
            match world.snapshot.inventory.extras.association_of(&one.arn).is_ok_and(|it| it.web_acl.is_some()) {
                true => drop(self.inspected_since.entry(one.arn.clone()).or_insert(now)),
                false => drop(self.inspected_since.remove(&one.arn)),
            }
            let is_inspected =
                self.inspected_since.get(&one.arn).is_some_and(|at| *at + Duration::from_secs(60) <= now);
            for (host, asked) in
                self.hosts.iter().filter(|(host, _)| world.get(&one.dns_name, None, host, "/").is_some())
            {
                let verifies = one.listeners[&443].spec.tls.as_ref().unwrap().mutual.mode == MutualMode::Verify;
                let groups = world.snapshot.inventory.security_groups.get().unwrap();
                let is_closed = |id| {
                    one.security_groups.iter().all(|own| own.as_str() == id || groups[own].name.contains("backend"))
                };
                let kept = [
                    is_inspected || asked.web_acl.is_none(),
                    verifies || !asked.verifies,
                    asked.security_group.is_none_or(is_closed),
                ];
                self.served.insert([asked.web_acl.is_some(), asked.verifies, asked.security_group.is_some()]);
                assert_eq!(kept, [true; 3], "{host} after {}", list(world.writes.iter().rev().take(8).rev()));
            }
        }
    }
}

fn manifest(name: &str, host: &str, asked: Asked) -> Manifest {
    let stated = [
        ("wafv2-acl-arn", asked.web_acl.map(|id| format!("{WEB_ACL}{id}"))),
        ("mutual-authentication", asked.verifies.then(|| VERIFY.to_owned())),
        ("security-groups", asked.security_group.map(str::to_owned)),
        ("group.name", asked.is_grouped.then(|| "g".to_owned())),
    ];
    let stated = stated.into_iter().filter_map(|(key, value)| Some((key, value?)));
    stated.fold(ingress(name).route(host, "/").with(CERTIFICATE, "arn:1"), |all, (key, value)| all.alb(key, value))
}

fn run(seed: u64) -> BTreeSet<[bool; 3]> {
    let (mut rng, mut world, mut guard, mut asked) =
        (Rng::with_seed(seed), World::new(), Guard::default(), Asked::default());
    for id in ["sg-1", "sg-2"] {
        known(&mut world.snapshot.inventory.security_groups).insert(id.into(), SecurityGroup::default());
    }
    world.poison = Some("rejected");
    for turn in 0..30 {
        let name = CLAIMS[rng.usize(..CLAIMS.len())];
        match rng.u8(..12) {
            0 => asked.web_acl = [None, Some(1), Some(2)][rng.usize(..3)],
            1 => asked.verifies ^= true,
            2 => asked.security_group = [None, Some("sg-1"), Some("sg-2")][rng.usize(..3)],
            3 => asked.is_grouped ^= true,
            4 => world.delete(name),
            5..=7 => drop(world.wait_checking([0, 30, 70, 1000][rng.usize(..4)], &mut |world| guard.check(world))),
            _ => {}
        }
        let edited = if rng.bool() { &CLAIMS[..] } else { &[name][..] };
        for name in edited.iter().filter(|_| turn % 2 == 0) {
            let host = format!("{}{turn}-{}.test", if rng.u8(..8) == 0 { "rejected" } else { "v" }, &name[2..]);
            world.apply(manifest(name, &host, asked));
            guard.hosts.push((host, asked));
        }
        let mut plan = world.plan();
        if rng.u8(..3) > 0 {
            world.carry_out(&plan, &mut |world| guard.check(world));
            continue;
        }
        store(&mut world.snapshot, &mut plan, [1, 2, 3, 100][rng.usize(..4)], &mut rng);
        for (lane, steps) in &Planner::default().steps_on_record(world.snapshot.clone()) {
            world.take_steps(lane, &steps[..rng.usize(..=steps.len())], &mut |world| guard.check(world));
        }
        (world.planner, world.snapshot.live) = (Planner::default(), Live::default());
    }
    CLAIMS.into_iter().for_each(|name| world.delete(name));
    world.wait_checking(8000, &mut |world| guard.check(world));
    assert!(world.snapshot.records.load_balancers.is_empty() && world.snapshot.inventory.holdings.is_empty());
    guard.served
}

#[test]
fn no_route_is_ever_served_without_its_protection() {
    let mut served = BTreeSet::new();
    for_each_seed(34..58, |seed| served.extend(run(seed)));
    let is_replay = std::env::var_os("BERTH_SEEDS").is_some();
    assert!(is_replay || (0..3).all(|kind| served.iter().any(|asked| asked[kind])), "some protection was never tried");
}
