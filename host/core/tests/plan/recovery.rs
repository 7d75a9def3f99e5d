//! Lost records are made again, and nothing in AWS is deleted or replaced for it.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::plan::Planner;
use berth_core::text::list;

use crate::losses::*;
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

#[test]
fn lost_records_come_back_without_a_write_to_aws() {
    for (number, estate) in ESTATES.iter().enumerate() {
        for loss in LOSSES {
            let mut world = estate();
            let (before, cluster) = (world.essentials(), world.snapshot.cluster.clone());
            assert!(world.snapshot.records.placements.values().all(|one| one.status.state == "Serving"), "{before}");
            world.lose(loss);
            world.run_checking(&mut |world| assert_eq!(world.snapshot.cluster, cluster));
            assert_eq!(world.rest().troubles, [""; 0]);
            world.assert_restored(&before, number);
        }
    }
}

#[test]
fn storing_them_again_may_stop_anywhere() {
    for (number, estate) in ESTATES.iter().enumerate() {
        for (loss, writes) in LOSSES.into_iter().flat_map(|loss| (0..6).map(move |writes| (loss, writes))) {
            let mut world = estate();
            world.lose(loss);
            let (new, stored) = (world.plan().records, &mut world.snapshot.records);
            let rest = usize::saturating_sub(writes, new.load_balancers.len());
            stored.ledger = new.ledger;
            stored.load_balancers.extend(new.load_balancers.into_iter().take(writes));
            stored.placements.extend(new.placements.into_iter().take(rest));
            assert_eq!(
                Planner::default().steps_on_record(world.snapshot.clone()),
                [].into(),
                "estate {number}, after {writes} writes"
            );
            assert_eq!(world.rest().troubles, [""; 0]);
            assert_eq!(world.writes, [], "estate {number}, after {writes} writes");
        }
    }
}

#[test]
fn they_come_back_while_the_policy_is_failing() {
    for (number, estate) in ESTATES.iter().enumerate() {
        for loss in LOSSES {
            let mut world = estate();
            let before = world.essentials();
            let policy = std::mem::replace(&mut world.policy, broken());
            world.lose(loss);
            world.rest();
            world.policy = policy;
            world.rest();
            world.assert_restored(&before, number);
        }
    }
}

#[test]
fn nothing_is_placed_anew_while_aws_cannot_show_whose_address_it_has() {
    let mut world = World::new().serving([secure("a"), secure("b")]);
    let (before, home) = (world.essentials(), world.home("a"));
    let unread = Holdings { unknown: Some("Throttling".to_owned()), ..Holdings::default() };
    let holdings = world.snapshot.inventory.holdings.insert(home.clone(), Arc::new(unread)).unwrap();
    world.apply(secure("newcomer"));
    let cluster = world.snapshot.cluster.clone();
    world.lose(ALL);
    assert!(world.rest().troubles.concat().contains("cannot be placed until AWS shows whose address each has"));
    assert!(world.snapshot.records.load_balancers.is_empty() && world.snapshot.cluster == cluster);

    world.snapshot.inventory.holdings.insert(home, holdings);
    world.delete("newcomer");
    world.rest();
    assert_eq!((world.essentials(), &world.writes[..]), (before, &[][..]));
}

#[test]
fn another_policy_moves_nobody_without_approval() {
    for loss in [ALL, PLACEMENTS, LOAD_BALANCERS] {
        let mut world = World::under(together("split")).serving([ingress("a"), ingress("b")]);
        let address = world.address("a");
        world.lose(loss);
        world.policy = per_ingress();
        world.rest();
        let waiting = world.snapshot.records.ledger.waiting_plan.clone().unwrap();
        assert!(waiting.reason.contains("has lost a record") && waiting.count == 1, "{waiting:?}");
        assert!(world.writes.iter().all(|write| matches!(write, Change::AddTags { .. })), "{:?}", world.writes);
        assert_eq!([world.address("a"), world.address("b")], [address.clone(), address.clone()]);

        world.approve();
        world.wait_checking(299, &mut |world| {
            assert!(["a", "b"].iter().all(|name| world.serves(name) && world.serves_at(name, &address)))
        });
        assert_eq!(world.rest().troubles, [""; 0]);
        assert!(world.count() == 2 && world.serves_at("a", &address) != world.serves_at("b", &address));
    }
}

#[test]
fn a_policy_that_evicts_takes_nothing_down_without_approval() {
    let mut world = World::new().serving([ingress("a")]);
    world.lose(ALL);
    world.policy = together("!evict");
    world.rest();
    assert!(world.writes.is_empty() && world.serves("a"), "{:?}", world.writes);
    world.approve();
    world.rest();
    assert_eq!((world.address("a").as_str(), world.count()), ("", 0));
}

#[test]
fn an_adopted_load_balancer_is_still_not_regrouped_without_approval() {
    let mut world = World::under(together("split")).serving([ingress("a"), ingress("b")]);
    let home = world.home("a");
    let holdings = Arc::make_mut(world.snapshot.inventory.holdings.get_mut(&home).unwrap());
    holdings.load_balancer.as_mut().unwrap().tags.insert(tags::ADOPTED_FROM.to_owned(), "another".to_owned());
    world.lose(ALL);
    world.rest();
    world.policy = per_ingress();
    world.rest();
    assert!(world.count() == 1 && world.snapshot.records.ledger.waiting_plan.is_some());
}

#[test]
fn an_edit_that_came_meanwhile_is_served_in_place() {
    for loss in LOSSES {
        let mut world = World::new().serving([secure("a").route("a.test", "/old"), secure("b")]);
        let address = world.address("a");
        world.lose(loss);
        world.apply(secure("a").route("new.test", "/"));
        world.wait_checking(1800, &mut |world| assert!(world.serves_at("a", &address) && world.serves("b")));
        assert_eq!(world.rest().troubles, [""; 0]);
        let rules = world.published("a").listeners[&443].rules.len();
        assert!(world.address("a") == address && world.reaches("a", "new.test", "/") && rules == 3);
    }
}

#[test]
fn an_edit_that_came_meanwhile_and_that_aws_rejects_takes_no_route_down() {
    let mut world = World::new().serving([secure("a"), secure("b")]);
    world.lose(ALL);
    world.poison = Some("new.test");
    world.apply(secure("a").route("new.test", "/"));
    world.wait_checking(1800, &mut |world| assert!(world.serves("a") && world.serves("b")));
    assert_eq!(world.verdict("a"), "RejectedByAWS");
    world.poison = None;
    world.wait(3600);
    assert!(world.rest().troubles.is_empty() && world.reaches("a", "new.test", "/"));
}

#[test]
fn a_neighbour_that_stays_does_not_widen_access_to_the_old_side_of_one_that_leaves() {
    let mut world = World::new().serving([member("a"), member("b").with(CIDRS, NARROW)]);
    let old = world.address("b");
    world.lose(PLACEMENTS);
    world.policy = per_ingress();
    let mut check = |world: &World| {
        assert!(!world.serves_at("b", &old) || list(world.admitted(world.at(&old).unwrap(), 80)) == NARROW)
    };
    world.wait_checking(1800, &mut check);
    world.approve();
    world.wait_checking(1800, &mut check);
    assert_eq!([world.ranges("a"), world.ranges("b")], [setting::ANYWHERE, NARROW]);
}

#[test]
fn a_named_group_may_narrow_its_access_meanwhile_but_not_widen_it() {
    for (asked, given) in [("10.1.0.0/16", "10.1.0.0/16"), ("10.0.0.0/7", NARROW)] {
        let mut world = World::new().serving([member("a").with(CIDRS, NARROW), member("b")]);
        world.lose(ALL);
        let world = world.serving([member("a").with(CIDRS, asked)]);
        assert!(world.serves("a") && world.serves("b"));
        assert_eq!((world.ranges("a").as_str(), world.verdict("a") == "Accepted"), (given, asked == given));
    }
}

#[test]
fn a_load_balancer_that_was_not_made_yet_waits_for_the_policy_to_name_it_again() {
    let mut world = World::new();
    world.apply(ingress("a"));
    world.snapshot.records = world.plan().records;
    world.lose(LOAD_BALANCERS);
    world.policy = broken();
    world.rest();
    assert_eq!(world.count(), 0);
    world.policy = by_certificate();
    world.rest();
    assert!(world.serves("a") && world.published("a").name.starts_with("lb-"));
}

#[test]
fn a_host_stays_with_its_owner_when_the_records_are_lost() {
    for loss in LOSSES {
        let world = World::under(together("split")).serving([ingress("guest"), ingress("c")]);
        let mut world = world
            .serving([ingress("a").with(SHARE, "guest")])
            .serving([ingress("guest").route("a.test", "/guest"), ingress("c").route("a.test", "/c")]);
        world.lose(loss);
        world.rest();
        assert_eq!(["a", "guest", "c"].map(|name| world.verdict(name)), ["Accepted", "Accepted", "HostTaken"]);
        assert!(world.writes.is_empty() && world.serves("c"), "{:?}", world.writes);
    }
}

#[test]
fn a_lost_record_loosens_nothing() {
    for loss in LOSSES {
        let mut world = World::new().serving([member("a").with(CIDRS, NARROW), member("b")]);
        world.delete("a");
        let mut world = world.serving([]);
        world.lose(loss);
        for policy in [broken(), by_certificate()] {
            world.policy = policy;
            world.rest();
            assert!(world.serves("b") && world.ranges("b") == NARROW);
        }
    }
}
