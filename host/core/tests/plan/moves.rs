//! A move, from building the new side to removing the old.

use berth_core::model::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

/// `a` was public at the returned address, and now asks to be internal.
fn tightening(edit: Manifest) -> (World, String) {
    let mut world = World::new().serving([ingress("a").with(SCHEME, PUBLIC)]);
    let old = world.address("a");
    world.apply(edit);
    (world, old)
}

fn resolve(world: &mut World, name: &str, last_byte: u8) {
    world.snapshot.live.dns.insert(name.to_owned(), [format!("192.0.2.{last_byte}")].into());
}

#[test]
fn the_new_side_serves_before_the_address_changes_and_the_old_one_until_the_drain_ends() {
    let (mut world, old) = tightening(ingress("a"));
    world.wait_checking(299, &mut |world| assert!(world.serves("a") && world.serves_at("a", &old)));
    let new = world.address("a");
    assert_eq!(world.published("a").scheme, Scheme::Internal);
    assert!(world.events.iter().any(|event| event.message.contains(&format!("a.test: from {old} to {new}"))));
    assert!(world.condition("a", "Exposed").is_some() && world.placement("a").status.state == "Moving");

    world.wait(1);
    assert!(!world.serves_at("a", &old) && world.condition("a", "Exposed").is_none());
    world.rest();
    assert!(world.serves("a") && world.count() == 1);
}

#[test]
fn a_drain_of_zero_skips_the_overlap_and_the_dns_check() {
    let (mut world, old) = tightening(ingress("a").with(DRAIN, "0s"));
    world.snapshot.options.move_dns_check = true;
    world.run_checking(&mut |world| assert!(world.serves("a")));
    assert!(!world.serves_at("a", &old));
    world.rest();
}

#[test]
fn unhealthy_targets_hold_a_move_up_unless_the_old_ones_are_no_better() {
    let (mut world, old) = tightening(ingress("a"));
    let old_home = world.home("a");
    let new_home = world.plan().records.placements[&id("a")].spec.load_balancer.clone();
    world.sick.extend(new_home);
    world.rest();
    assert_eq!(world.address("a"), old);
    world.assert_says("a", "Moving", "no healthy targets yet for a/a:80");

    world.sick.insert(old_home);
    world.rest();
    assert!(world.address("a") != old && world.count() == 1);
}

#[test]
fn a_move_waits_for_a_route_that_is_new_with_it_and_for_old_targets_that_a_read_left_out() {
    let pending = Health { pending: 1, ..Health::default() };
    for (edit, is_pending) in [(ingress("a").to("a.test", "/new", "b"), "a/b:80"), (ingress("a"), "a/a:80")] {
        let mut world = World::new().with_services(&["a/b"]).serving([ingress("a").with(SCHEME, PUBLIC)]);
        let old = world.address("a");
        world.apply(edit);
        for _ in 0..10 {
            let plan = world.plan();
            world.carry_out(&plan, &mut |_| {});
            let groups = world.snapshot.inventory.holdings.values().flat_map(|has| &has.target_groups);
            let cold = groups.filter(|(_, group)| group.tags[tags::BACKEND] == is_pending);
            world.snapshot.live.targets.health.extend(cold.map(|(name, _)| (name.clone(), pending)));
        }
        assert_eq!(world.address("a"), old);
        world.rest();
        assert_ne!(world.address("a"), old);
    }
}

#[test]
fn the_old_side_stays_while_a_host_resolves_to_it_or_dns_is_silent() {
    let (mut world, old) = tightening(ingress("a"));
    world.snapshot.options.move_dns_check = true;
    assert_eq!(world.rest().needs.dns, ["a.test".to_owned(), old.clone()].into());
    assert!(world.serves_at("a", &old));

    resolve(&mut world, &old, 1);
    resolve(&mut world, "a.test", 1);
    world.rest();
    world.assert_says(
        "a",
        "WaitingForDNS",
        &format!("a.test still resolves to {old}; point it at {}", world.address("a")),
    );
    world.snapshot.live.dns.clear();
    world.assert_silent();

    resolve(&mut world, &old, 1);
    resolve(&mut world, "a.test", 2);
    // Other resolvers may still hold the old answer.
    world.wait(299);
    assert!(world.serves_at("a", &old) && world.condition("a", "WaitingForDNS").is_none());
    world.wait(1);
    assert!(!world.serves_at("a", &old));
    world.rest();
    assert!(world.count() == 1 && world.condition("a", "WaitingForDNS").is_none());
}

#[test]
fn dns_that_followed_within_the_drain_adds_no_wait() {
    let (mut world, old) = tightening(ingress("a"));
    world.snapshot.options.move_dns_check = true;
    world.wait(400);
    resolve(&mut world, &old, 1);
    resolve(&mut world, "a.test", 2);
    world.run();
    assert!(!world.serves_at("a", &old));
}

#[test]
fn the_old_side_gains_no_route_and_loses_those_that_are_dropped() {
    let mut world = World::new().serving([ingress("a").route("dropped.test", "/").with(SCHEME, PUBLIC)]);
    let old = world.address("a");
    world.apply(ingress("a").route("private.test", "/"));
    world.run_checking(&mut |world| assert_eq!(world.get(&old, None, "private.test", "/"), None));
    assert!(world.serves_at("a", &old) && world.get(&old, None, "dropped.test", "/").is_none());
    world.rest();
}

#[test]
fn one_that_tightens_beside_others_waits_ten_seconds_at_most_and_adds_nothing_there() {
    let mut world = World::under(together("split")).serving([ingress("a"), ingress("b")]);
    world.apply(ingress("a").route("private.test", "/").with(CIDRS, "10.0.0.0/8"));
    world.wait(9);
    assert!(world.writes.is_empty() && world.condition("a", "Exposed").is_some());
    world.wait(1);
    assert_eq!([world.ranges("a"), world.ranges("b")], ["10.0.0.0/8", setting::ANYWHERE]);
    world.rest();
}

#[test]
fn swapping_back_works_after_any_pass_of_a_move() {
    for passes in 1..8 {
        let mut world = World::under(together("split")).serving([ingress("a"), ingress("b")]);
        let address = world.address("a");
        let mut check = |world: &World| {
            assert!(["a", "b"].iter().all(|name| world.serves(name) && world.serves_at(name, &address)))
        };
        world.policy = per_ingress();
        for _ in 0..passes {
            let plan = world.plan();
            world.carry_out(&plan, &mut check);
        }
        world.policy = together("split");
        world.wait_checking(1000, &mut check);
        world.assert_silent();
        assert_eq!((world.address("a"), world.address("b"), world.count()), (address.clone(), address, 1));
    }
}

#[test]
fn deleting_it_in_mid_move_clears_both_sides() {
    let (mut world, _) = tightening(ingress("a"));
    world.run();
    world.delete("a");
    world.run();
    assert!(world.snapshot.cluster.ingresses.is_empty());
    assert!(world.load_balancers().all(|one| one.listeners.is_empty()));
    world.rest();
    world.assert_empty();
}

#[test]
fn an_old_address_is_withdrawn_though_the_record_already_has_the_new_one() {
    let (mut world, old) = tightening(ingress("a"));
    world.run();
    world.object("a").addresses = vec![old];
    world.apply(ingress("a").class(Some("nginx")));
    world.rest();
    world.assert_empty();
}

#[test]
fn a_route_that_waits_for_its_targets_goes_on_waiting_on_the_old_side() {
    let mut world = World::new().with_services(&["a/b"]).serving([ingress("a").with(SCHEME, PUBLIC)]);
    let old = world.address("a");
    let longer = || ingress("a").to("a.test", "/new", "b");
    for edit in [longer().with(SCHEME, PUBLIC), longer()] {
        world.apply(edit);
        for _ in 0..4 {
            let plan = world.plan();
            world.carry_out(&plan, &mut |world| {
                assert!(world.get(&old, None, "a.test", "/new") == Some(object_name("a")))
            });
            world.snapshot.live.targets.health.clear();
        }
    }
    world.rest();
    assert_eq!(world.get(&world.address("a"), None, "a.test", "/new"), Some(object_name("a/b")));
}
