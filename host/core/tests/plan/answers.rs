//! Which of a policy's answers count.

use berth_core::model::*;
use berth_core::policy::*;

use crate::manifests::*;
use crate::policies::*;
use crate::world::{World, known};

type Spoil<T> = fn(&mut T);

#[test]
fn a_fault_in_who_stands_where_voids_the_whole_answer() {
    let cases: [(Spoil<Grouping>, &str); 7] = [
        (|answer| drop(answer.groups.pop()), "left out Ingress/new/new"),
        (|answer| answer.groups[0].members.push("Ingress/x/y".into()), "unknown claim \"Ingress/x/y\""),
        (|answer| answer.groups[1].members.push("Ingress/a/a".into()), "answered twice for Ingress/a/a"),
        (|answer| answer.groups.iter_mut().for_each(|group| group.key = "k".into()), "two groups the key"),
        (|answer| answer.extra.push(pair("later", "")), "unknown output key \"later\""),
        (|answer| answer.notes.push(pair("Ingress/x/y", "")), "note on the unknown claim"),
        (|answer| answer.notes.push(pair("Ingress/a/a", "a\nb")), "control character"),
    ];
    for (spoil, words) in cases {
        let mut world = World::new().serving([ingress("a")]);
        world.policy = per_ingress().then("spoilt", move |_, answer| {
            spoil(answer);
            Ok(())
        });
        world.apply(ingress("new"));
        let failure = world.rest().policy_failure.unwrap();
        assert!(failure.contains(words), "{failure}");
        assert_eq!((world.verdict("new"), &world.writes[..]), ("WaitingForPolicy", &[][..]));
    }
}

#[test]
fn a_fault_in_one_group_voids_only_that_decision() {
    let cases: [(Spoil<RawGroup>, &str); 14] = [
        (|group| group.key.clear(), "gave a key that is empty"),
        (|group| group.key = "k".repeat(257), "over 256 bytes"),
        (|group| group.overflow = "spill".into(), "unknown overflow"),
        (|group| group.extra.push(pair("later", "")), "unknown output key"),
        (|group| group.resource_prefix = Some("sg-x".into()), "gave the prefix"),
        (|group| group.resource_prefix = Some("p".repeat(16)), "gave the prefix"),
        (|group| group.tags.push(pair("berth.dev/installation", "x")), "reserved tag"),
        (|group| group.tags.push(pair("AWS:x", "x")), "reserved tag"),
        (|group| group.tags.push(pair("team", "<a>")), "AWS does not allow"),
        (|group| group.tags = vec![pair("team", "a"); 2], "twice"),
        (|group| group.tags = (0..36).map(|n| pair(&n.to_string(), "")).collect(), "more than 35 tags"),
        (|group| group.annotations.push(pair(GROUP, "g")), "override that cannot be used"),
        (|group| group.annotations.push(pair(CIDRS, "all")), "not an address range"),
        (|group| group.annotations.push(pair("zalando.org/aws-load-balancer-scheme", "private")), "counts as"),
    ];
    for (spoil, words) in cases {
        let policy = per_ingress().each_group("spoilt", move |group| {
            if group.key == id("a").as_str() {
                spoil(group);
            }
        });
        let world = World::under(policy).serving([ingress("a"), ingress("b")]);
        world.assert_says("a", "Accepted", words);
        assert!(world.serves("b") && world.count() == 1);
    }
}

#[test]
fn a_refusal_keeps_what_is_served_and_a_void_verdict_lets_edits_through() {
    for (verdict, reason, is_edited) in [("!refuse", "RefusedByPolicy", false), ("!banish", "Accepted", true)] {
        let mut world = World::new().serving([ingress("a")]);
        world.policy = together(verdict);
        let world = world.serving([ingress("a").route("more.test", "/"), ingress("new")]);
        assert_eq!((world.verdict("a"), world.reaches("a", "more.test", "/")), (reason, is_edited));
        assert!(world.serves("a") && !world.serves("new"));
    }
}

#[test]
fn tags_and_the_prefix_reach_aws_and_a_dropped_tag_goes() {
    let tagging = per_ingress().each_group("tags", |group| {
        (group.tags, group.resource_prefix) = (vec![pair("team", "a")], Some("acme".into()));
    });
    let mut world = World::under(tagging).serving([ingress("a")]);
    assert_eq!(world.published("a").tags["team"], "a");
    let held = &world.snapshot.inventory.holdings[&world.home("a")];
    assert!(held.target_groups.keys().all(|name| name.as_str().starts_with("acme-")));

    world.policy = per_ingress();
    world.rest();
    assert!(world.serves("a") && !world.published("a").tags.contains_key("team"));
    assert!(world.snapshot.records.load_balancers[&world.home("a")].spec.dropped_tags.is_empty());
}

#[test]
fn an_override_may_narrow_access_in_place_and_may_be_lifted() {
    for overflow in ["split", "refuse"] {
        let mut world = World::under(together(overflow)).serving([ingress("a"), ingress("b")]);
        let address = world.address("a");
        world.apply(ingress("b").with(GROUP, "Unreadable"));
        for (policy, ranges) in
            [(together(overflow).imposing(CIDRS, "10.0.0.0/8"), "10.0.0.0/8"), (together(overflow), "0.0.0.0/0")]
        {
            world.policy = policy;
            world.rest();
            assert_eq!((world.ranges("a").as_str(), &world.address("a"), world.count()), (ranges, &address, 1));
        }
    }
}

#[test]
fn an_override_never_widens_access() {
    for overflow in ["split", "refuse"] {
        for (key, value) in [(CIDRS, "10.0.0.0/8"), (SCHEME, PUBLIC)] {
            let narrow = |name| ingress(name).with(CIDRS, "10.1.0.0/16");
            let mut world = World::under(together(overflow)).serving([narrow("a")]);
            world.policy = together(overflow).imposing(key, value);
            world.apply(narrow("new"));
            world.rest();
            assert_eq!([world.verdict("a"), world.verdict("new")], ["OverrideRejected"; 2]);
            assert_eq!(world.writes, []);
        }
    }
}

#[test]
fn an_illegal_or_taken_name_is_asked_for_again() {
    let mut world = World::new();
    let names = ["internal-a", "a_b", "-a", "Theirs", "x23456789012345678901234567890123", "good", "next"];
    world.policy.name = Box::new(move |_, request| Ok(names[request.attempt as usize].to_owned()));
    known(&mut world.snapshot.inventory.region).names.insert("theirs".to_owned());
    let world = world.serving([ingress("a")]).serving([ingress("b")]);
    assert_eq!(["a", "b"].map(|name| world.published(name).name.as_str()), ["good", "next"]);
}

#[test]
fn with_no_usable_name_only_that_group_waits() {
    let mut world = World::new();
    world.policy.name = Box::new(|_, request| match request.group.key.chars().last() {
        Some('a') => Ok(String::new()),
        Some('b') => Err(PolicyError::Returned("no".to_owned())),
        _ => Ok("fine".to_owned()),
    });
    let world = world.serving(["a", "b", "c"].map(ingress));
    world.assert_says("a", "Accepted", "no usable name in 10 attempts");
    world.assert_says("b", "Accepted", "returned an error");
    assert!(world.serves("c") && world.snapshot.records.load_balancers.len() == 1);
}

#[test]
fn a_name_that_is_taken_between_the_record_and_the_call_is_replaced() {
    let mut world = World::new();
    world.apply(ingress("a"));
    world.snapshot.records = world.plan().records;
    let lost = world.snapshot.records.load_balancers[&world.home("a")].spec.name.clone();
    known(&mut world.snapshot.inventory.region).names.insert(lost.clone());
    world.rest();
    assert_ne!(world.published("a").name, lost);
}

#[test]
fn a_note_goes_back_to_the_policy_that_left_it_and_to_no_other() {
    let noting = per_ingress().then("notes", |_, answer| {
        answer.notes.push(pair("Ingress/a/a", "remember"));
        Ok(())
    });
    let world = World::under(noting).serving([ingress("a")]);
    let note =
        |policy| berth_core::plan::group_request(&world.snapshot, policy).claims[0].placement.clone().unwrap().note;
    assert_eq!([note("per-ingress+notes"), note("another")], ["remember", ""]);
}

#[test]
fn claims_show_their_cost_and_whom_they_can_share_with() {
    let b = ingress("b").route("b.test", "/more").with(CERTIFICATE, "arn:1").with(CIDRS, setting::ANYWHERE);
    let world = World::new().serving([ingress("c").with(SCHEME, PUBLIC), b, ingress("a")]);
    let [c, b, a] = &berth_core::plan::group_request(&world.snapshot, "any").claims[..] else { panic!() };
    assert_eq!((&b.id, b.cost), (&id("b"), Cost { rules: 2, certificates: 1, target_groups: 1 }));
    assert!(a.compatibility == b.compatibility && a.compatibility != c.compatibility);
}
