//! Random changes, failures and restarts, with the promises checked after every call.

use std::collections::BTreeSet;

use berth_core::model::{Quota, TargetState};

use crate::world::{NOTHING, World, writes};

const LIMIT: usize = 12;

fn disturb(world: &mut World, rng: &mut fastrand::Rng) {
    let number = rng.u8(0..8);
    let (service, pod) = (format!("s{number}"), number * 10 + rng.u8(1..5));
    match rng.u8(0..16) {
        0..=6 => world.backend(&service, 8000 + u16::from(number) * 10 + rng.u16(0..2), [pod]),
        7 | 8 => world.delete_pod(&service, pod),
        9 => world.delete_group(&service),
        10 => world.finish_draining(),
        11 | 12 => world.confirm_rules(),
        13 => world.failing = rng.choose_multiple(["register", "deregister", "grant", "revoke", "locate"], 1),
        14 => (world.failing, world.loses_replies) = (Vec::new(), rng.bool()),
        _ => world.restart(),
    }
}

/// The ports that targets are registered or draining on, split by whether a confirmed rule admits them.
fn ports(world: &mut World) -> (BTreeSet<u16>, BTreeSet<u16>) {
    let rules = world.security_group("sg-nodes").rules.clone();
    let permissions = || rules.iter().filter(|rule| rule.confirmed).map(|rule| &rule.permission);
    let used = world.targets.values().flat_map(|held| held.keys()).map(|target| target.port);
    used.partition(|port| permissions().any(|rule| (rule.from_port..=rule.to_port).contains(port)))
}

fn held(world: &World) -> usize {
    world.targets.values().flat_map(|held| held.values()).filter(|state| **state != TargetState::Draining).count()
}

#[test]
fn no_call_closes_a_port_in_use_or_passes_the_quota_and_all_ends_quiet() {
    for seed in 0..16 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut world = World::new();
        world.add_backend_security_group();
        world.wishes.quotas.0.insert(Quota::Targets, LIMIT);
        for _ in 0..150 {
            disturb(&mut world, &mut rng);
            world.now = world.now + std::time::Duration::from_secs(rng.u64(0..90));
            let mut tasks = world.pass();
            rng.shuffle(&mut tasks);
            for task in tasks {
                let (open, _) = ports(&mut world);
                let call = world.carry_out(task);
                assert!(ports(&mut world).1.is_disjoint(&open), "seed {seed}: {call} closed a port in use");
                assert!(held(&world) <= LIMIT, "seed {seed}: {call} passed the quota");
            }
        }

        world.failing.clear();
        for _ in 0..4 {
            world.wait(60);
            world.finish_draining();
            world.confirm_rules();
        }
        for _ in 0..2 {
            world.wait(4000);
            world.confirm_rules();
        }
        world.settle();
        let groups: Vec<_> = world.holdings().target_groups.keys().cloned().collect();
        let pods: usize = groups.iter().map(|group| world.slice(group.as_str(), "a").endpoints.len()).sum();
        assert_eq!(held(&world), pods.min(LIMIT), "seed {seed}");
        assert_eq!(ports(&mut world).1, BTreeSet::new(), "seed {seed}");
        world.restart();
        assert_eq!(writes(world.wait(4000)), NOTHING, "seed {seed}");
    }
}
