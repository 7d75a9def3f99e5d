//! More targets than the quota allows.

use berth_core::model::{Quota, TargetType};

use crate::world::{NOTHING, World, writes};

fn limited(limit: usize) -> World {
    let mut world = World::new();
    world.wishes.quotas.0.insert(Quota::Targets, limit);
    world
}

/// Pods 1-9 are in one zone, 10-19 in the next, and so on.
fn add_zoned(world: &mut World, pods: impl IntoIterator<Item = u8>) {
    pods.into_iter().for_each(|pod| world.pod("web", pod).zone = Some(format!("zone-{}", pod / 10)));
}

fn registered_pods(world: &World) -> Vec<u8> {
    world.registered("web").iter().map(|target| target.split(['.', ':']).nth(3).unwrap().parse().unwrap()).collect()
}

fn per_zone(world: &World) -> [usize; 3] {
    [0, 1, 2].map(|zone| registered_pods(world).iter().filter(|pod| *pod / 10 == zone).count())
}

#[test]
fn a_stable_zone_balanced_subset_stays_current_and_the_shortfall_is_reported() {
    let mut world = limited(7);
    world.backend("web", 8080, []);
    add_zoned(&mut world, (1..=8).chain(10..=17).chain([20]));
    world.settle();
    assert_eq!(per_zone(&world), [3, 3, 1]);
    assert!(world.problem("web").starts_with("only 7 of 17 targets fit under the load balancer's quota of 7"));

    add_zoned(&mut world, [9, 18, 19]);
    assert_eq!(writes(world.wait(900)), NOTHING);
    world.restart();
    assert_eq!(writes(world.settle()), NOTHING);

    let first = registered_pods(&world)[0];
    world.delete_pod("web", first);
    let calls = world.settle();
    assert_eq!((calls.len(), &calls[0]), (2, &format!("deregister web 10.0.0.{first}:8080")));
    assert_eq!(per_zone(&world), [3, 3, 1]);
}

#[test]
fn a_zone_that_comes_late_gets_its_share() {
    let mut world = limited(6);
    world.backend("web", 8080, []);
    add_zoned(&mut world, 1..=8);
    world.settle();
    add_zoned(&mut world, (10..=14).chain(20..=24));
    world.settle();
    assert_eq!(per_zone(&world), [2, 2, 2]);
}

#[test]
fn groups_share_the_quota_fairly() {
    let mut world = limited(10);
    world.backend("web", 8080, 1..=20);
    world.settle();
    world.backend("api", 8080, 21..=40);
    world.backend("small", 8080, [41]);
    world.settle();
    assert_eq!(["web", "api", "small"].map(|group| world.registered(group).len()), [5, 4, 1]);
    assert_eq!(world.problem("small"), "");
    world.delete_group("api");
    world.settle();
    assert_eq!(world.registered("web").len(), 9);
}

#[test]
fn what_is_not_ours_to_remove_counts_against_the_quota() {
    let mut world = limited(5);
    world.options.namespaces.insert("shop".into());
    world.group("unwatched", "other/web:80", TargetType::Ip, 80);
    world.plant("unwatched", "10.0.1.1", 80);
    world.group("proxy", "nodes", TargetType::Instance, 9999);
    world.worker_group("workers", &["i-1", "i-2"]);
    world.backend("web", 8080, 1..=5);
    world.settle();
    assert_eq!(world.registered("web").len(), 2);
}

#[test]
fn a_quota_that_is_not_known_yet_removes_nothing() {
    let mut world = World::new();
    world.group("web", "shop/web:80", TargetType::Instance, 30080);
    for instance in (0..1010).map(|number| format!("i-{number}")) {
        world.node(&instance);
        world.plant("web", &instance, 30080);
    }
    assert_eq!(writes(world.settle()), NOTHING);
}
