//! Alias records in Route 53.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::forecast::{assume_unread, forecast};
use berth_core::model::*;

use crate::balanced::{B, Balanced, service};
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

const OPEN: &str = "ZPUBLIC";
const INSIDE: &str = "ZPRIVATE";
const ADDRESS_TYPE: &str = "alb.ingress.kubernetes.io/ip-address-type";

fn add_zone(world: &mut World, id: &str, name: &str, private: bool) {
    world.snapshot.options.route53_zones.insert(id.parse().unwrap());
    let all = Arc::make_mut(&mut world.snapshot.inventory.hosted_zones);
    all.found.insert(id.parse().unwrap(), Known::Known([id.into()].into()));
    all.zones.insert(id.into(), Arc::new(Zone { name: name.to_owned(), private, ..Zone::default() }));
}

/// With a public and a private zone `test`.
fn zoned(policy: Scripted) -> World {
    let mut world = World::under(policy);
    add_zone(&mut world, OPEN, "test", false);
    add_zone(&mut world, INSIDE, "test", true);
    world
}

fn zone<'a>(world: &'a mut World, id: &str) -> &'a mut Zone {
    Arc::make_mut(Arc::make_mut(&mut world.snapshot.inventory.hosted_zones).zones.get_mut(id).unwrap())
}

fn set_found(world: &mut World, id: &str, found: Known<BTreeSet<ZoneId>>) {
    Arc::make_mut(&mut world.snapshot.inventory.hosted_zones).found.insert(id.parse().unwrap(), found);
}

fn put(world: &mut World, name: &str, kind: RecordType, data: RecordData) {
    zone(world, INSIDE).insert(RecordSet { name: name.to_owned(), kind, data });
}

fn alias(to: &str) -> RecordData {
    RecordData::Alias { dns_name: to.to_owned(), hosted_zone_id: "ZELB".into(), evaluate_health: true }
}

/// `NAME TYPE` for each record.
fn listing(world: &World, id: &str) -> Vec<String> {
    let records = world.snapshot.inventory.hosted_zones.zones[id].records.iter();
    records.flat_map(|(name, sets)| sets.keys().map(move |kind| format!("{name} {kind}"))).collect()
}

fn target(world: &World, id: &str, host: &str) -> Option<String> {
    world.snapshot.inventory.hosted_zones.zones[id].get(host, RecordType::A)?.target().map(str::to_owned)
}

#[track_caller]
fn assert_leads(world: &World, id: &str, host: &str, claim: &str) {
    assert_eq!(target(world, id, host), Some(world.address(claim)), "{:#?}", world.placement(claim).status);
}

fn reason<'a>(world: &'a World, name: &str) -> &'a str {
    &world.condition(name, "DNSReady").unwrap().reason
}

fn calls(world: &World) -> Vec<&Vec<RecordEdit>> {
    let all = world.writes.iter();
    all.filter_map(|it| if let Change::ChangeRecords { edits, .. } = it { Some(edits) } else { None }).collect()
}

/// Some record leads to the host's Service, and none to a load balancer that does not serve it.
fn assert_reachable(world: &World, name: &str) {
    let targets: Vec<_> = [OPEN, INSIDE].iter().filter_map(|id| target(world, id, &format!("{name}.test"))).collect();
    assert!(!targets.is_empty() && targets.iter().all(|address| world.serves_at(name, address)), "{targets:?}");
}

fn assert_nothing_dangles(world: &World) {
    let zones = world.snapshot.inventory.hosted_zones.zones.values();
    for address in
        zones.flat_map(|zone| zone.records.values().flat_map(|sets| sets.values())).filter_map(RecordData::target)
    {
        assert!(world.at(address).is_some(), "a record leads to {address}, which is gone");
    }
}

#[test]
fn without_the_flag_there_is_no_record_no_read_and_no_condition() {
    let mut world = World::new();
    world.apply(ingress("a"));
    assert!(world.rest().needs.zones.is_empty());
    assert!(calls(&world).is_empty() && world.condition("a", "DNSReady").is_none());
}

#[test]
fn a_zone_is_given_by_id_or_by_domain() {
    let parsed = |text: &str| text.parse::<ZoneRef>().map(|it| (it.id().is_some(), it.to_string()));
    assert_eq!(parsed(" /hostedzone/Z0123"), Ok((true, "Z0123".to_owned())));
    assert_eq!(parsed("Example.COM."), Ok((false, "example.com".to_owned())));
    assert_eq!(parsed("internal"), Ok((false, "internal".to_owned())));
    for bad in ["", ".", "*.example.com", "a..b", "/hostedzone/", "a b", "é.com"] {
        assert!(parsed(bad).is_err(), "{bad}");
    }
}

#[test]
fn each_host_goes_to_the_most_specific_zone_of_its_scheme() {
    let mut world = zoned(per_ingress());
    add_zone(&mut world, "ZSUB", "sub.test", false);
    let hosts = ["sub.test", "*.sub.test", "x.y.sub.test", "nosub.test", "elsewhere.example"];
    world.apply(hosts.iter().fold(bare("a"), |it, host| it.route(host, "/")).with(SCHEME, PUBLIC));
    world.apply(bare("b").route("b.sub.test", "/").with(ADDRESS_TYPE, "dualstack"));
    world.apply(bare("c").route("c.example", "/"));
    world.rest();

    let marked = ["_berth-wildcard.sub.test TXT", "_berth.sub.test TXT", "_berth.x.y.sub.test TXT"];
    assert_eq!(listing(&world, "ZSUB"), [&["*.sub.test A"], &marked[..], &["sub.test A", "x.y.sub.test A"]].concat());
    assert_eq!(listing(&world, OPEN), ["_berth.nosub.test TXT", "nosub.test A"]);
    assert_eq!(listing(&world, INSIDE), ["_berth.b.sub.test TXT", "b.sub.test A", "b.sub.test AAAA"]);
    assert_leads(&world, "ZSUB", "*.sub.test", "a");
    let value =
        format!(r#""berth.dev/installation=uid/berth" "namespace=b" "types=A,AAAA" "target={}""#, world.address("b"));
    let marker = zone(&mut world, INSIDE).get("_berth.b.sub.test", RecordType::Txt).cloned();
    assert_eq!(marker, Some(RecordData::Text { value, ttl: 300 }));
    assert_eq!(["a", "b", "c"].map(|name| reason(&world, name)), ["RecordsInPlace", "RecordsInPlace", "NoZone"]);
    world.assert_says("a", "DNSReady", "names no public zone for elsewhere.example");
    assert!(world.events.iter().all(|event| !event.warning), "{:?}", world.events);

    world.apply(bare("b").route("b.sub.test", "/"));
    world.apply(bare("a").route("sub.test", "/").with(SCHEME, PUBLIC));
    world.rest();
    assert_eq!(listing(&world, INSIDE), ["_berth.b.sub.test TXT", "b.sub.test A"]);
    assert_eq!(listing(&world, "ZSUB"), ["_berth.sub.test TXT", "sub.test A"]);
    assert!(listing(&world, OPEN).is_empty());
}

#[test]
fn a_record_appears_only_once_its_host_is_served() {
    let mut world = zoned(per_ingress());
    world.apply(ingress("a"));
    world.run_checking(&mut |world| assert!(target(world, INSIDE, "a.test").is_none() || world.serves("a")));
    world.poison = Some("new.test");
    world.apply(ingress("a").route("new.test", "/"));
    world.run();
    assert_eq!(listing(&world, INSIDE), ["_berth.a.test TXT", "a.test A"]);
    assert!(world.snapshot.live.setbacks.iter().all(|setback| !matches!(setback.lane, Lane::Zone(_))));
}

#[test]
fn a_record_follows_a_move_and_a_change_of_scheme() {
    let mut world = zoned(together("split")).serving([ingress("a"), ingress("b")]);
    let mut check = |world: &World| ["a", "b"].iter().for_each(|name| assert_reachable(world, name));
    world.policy = per_ingress();
    world.wait_checking(1800, &mut check);
    assert_ne!(world.address("a"), world.address("b"));
    assert_leads(&world, INSIDE, "b.test", "b");

    world.apply(ingress("a").with(SCHEME, PUBLIC).with(DRAIN, "0s"));
    world.wait_checking(1800, &mut check);
    assert_leads(&world, OPEN, "a.test", "a");
    assert_eq!(listing(&world, INSIDE), ["_berth.b.test TXT", "b.test A"]);
    world.assert_silent();
}

#[test]
fn the_drain_does_not_start_while_route_53_fails() {
    let mut world = zoned(per_ingress()).serving([ingress("a")]);
    let old = world.address("a");
    world.poison = Some("ChangeRecords");
    world.apply(ingress("a").with(SCHEME, PUBLIC));
    world.wait_checking(3000, &mut |world| assert_reachable(world, "a"));
    assert!(world.address("a") != old && world.placement("a").spec.leaving[0].draining_since.is_none());
    world.assert_says("a", "Moving", &format!("no longer leads a.test to {old}"));
    world.assert_says("a", "DNSReady", "ValidationError");
    assert!(world.events.iter().any(|event| event.warning && event.reason == "RecordFailing"));

    world.poison = None;
    world.wait(600 + 299);
    assert!(world.serves_at("a", &old) && listing(&world, INSIDE).is_empty());
    world.rest();
    assert_eq!((world.count(), reason(&world, "a")), (1, "RecordsInPlace"));
}

#[test]
fn an_unreadable_zone_keeps_the_old_side_and_the_load_balancer_but_no_finalizer() {
    let mut world = zoned(per_ingress()).serving([ingress("a"), ingress("b")]);
    let old = world.address("a");
    world.apply(ingress("a").with(SCHEME, PUBLIC));
    world.wait(100);
    let since = world.placement("a").spec.leaving[0].draining_since.unwrap();
    set_found(&mut world, INSIDE, Known::default());
    world.assert_silent();

    set_found(&mut world, INSIDE, Known::Unknown("AccessDenied".to_owned()));
    world.delete("b");
    world.apply(ingress("c").with(SCHEME, PUBLIC));
    let plan = world.rest();
    assert!(world.serves_at("a", &old) && world.placement("a").spec.leaving[0].draining_since == Some(since));
    world.assert_says("a", "WaitingForDNS", "AccessDenied");
    world.assert_says("c", "DNSReady", "what the zone ZPRIVATE holds is unknown");
    assert!(!world.snapshot.cluster.ingresses.contains_key(&object_name("b")) && world.count() == 4);
    assert!(plan.troubles.concat().contains("AccessDenied"));

    set_found(&mut world, INSIDE, Known::Known([INSIDE.into()].into()));
    world.wait_checking(1800, &mut assert_nothing_dangles);
    assert!(world.count() == 2 && listing(&world, INSIDE).is_empty());
    assert_leads(&world, OPEN, "c.test", "c");
}

#[test]
fn a_record_goes_before_its_load_balancer() {
    let mut world = zoned(per_ingress()).serving([ingress("a")]);
    world.poison = Some("ChangeRecords");
    world.delete("a");
    let plan = world.wait_checking(1800, &mut assert_nothing_dangles);
    assert!(world.snapshot.cluster.ingresses.is_empty() && world.count() == 1);
    assert!(plan.build.layouts.values().all(|it| it.blocked.as_ref().unwrap().contains("a.test leads here")));
    assert!(plan.troubles.concat().contains("cannot remove a.test"));

    world.poison = None;
    world.wait_checking(3600, &mut assert_nothing_dangles);
    world.assert_empty();
    assert!(listing(&world, INSIDE).is_empty());
}

#[test]
fn what_is_someone_elses_stays_and_its_claim_is_told() {
    let mut world = zoned(together("split"));
    let value = r#""berth.dev/installation=other/berth" "namespace=d" "types=A" "target=x.example""#.to_owned();
    put(&mut world, "a.test", RecordType::A, alias("x.example"));
    put(&mut world, "b.test", RecordType::Cname, RecordData::Other);
    put(&mut world, "c.test", RecordType::Aaaa, RecordData::Other);
    put(&mut world, "_berth.d.test", RecordType::Txt, RecordData::Text { value, ttl: 300 });
    put(&mut world, "e.test", RecordType::Ns, RecordData::Other);
    put(&mut world, "test", RecordType::Ns, RecordData::Other);
    let before = zone(&mut world, INSIDE).clone();
    let names = ["a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| world.apply(ingress(name)));
    world.rest();
    let said = ["the A record of a.test", "CNAME record", "AAAA record", "as someone else's", "delegates e.test"];
    for (name, words) in names.iter().zip(said) {
        world.assert_says(name, "DNSReady", words);
        let told = world.events.iter().filter(|it| it.claim == id(name) && it.warning && it.reason == "RecordConflict");
        assert_eq!(told.count(), 1);
    }
    assert_leads(&world, INSIDE, "f.test", "f");

    names.iter().for_each(|name| world.delete(name));
    world.rest();
    world.assert_empty();
    assert_eq!(*zone(&mut world, INSIDE), before);
}

#[test]
fn a_deleted_record_comes_back_and_a_changed_one_is_no_longer_ours() {
    let mut world = zoned(per_ingress()).serving(["a", "b", "c", "d"].map(ingress));
    zone(&mut world, INSIDE).remove("a.test", RecordType::A);
    put(&mut world, "b.test", RecordType::A, alias("standby.example"));
    put(&mut world, "c.test", RecordType::Aaaa, RecordData::Other);
    zone(&mut world, INSIDE).remove("_berth.d.test", RecordType::Txt);
    world.rest();
    assert_leads(&world, INSIDE, "a.test", "a");
    assert_eq!(calls(&world).len(), 1);
    let reasons = ["a", "b", "c", "d"].map(|name| reason(&world, name));
    assert_eq!(reasons, ["RecordsInPlace", "RecordConflict", "RecordsInPlace", "RecordConflict"]);

    ["a", "b", "c", "d"].iter().for_each(|name| world.delete(name));
    world.rest();
    assert_eq!(listing(&world, INSIDE), ["b.test A", "c.test AAAA", "d.test A"]);
}

#[test]
fn a_record_is_taken_over_by_writing_its_marker() {
    let mut world = zoned(per_ingress());
    let value = r#""berth.dev/installation=uid/berth" "namespace=a" "types=A" "target=Old.example""#.to_owned();
    put(&mut world, "a.test", RecordType::A, alias("dualstack.old.example"));
    world.apply(ingress("a"));
    world.rest();
    put(&mut world, "_berth.a.test", RecordType::Txt, RecordData::Text { value, ttl: 60 });
    world.rest();
    assert_leads(&world, INSIDE, "a.test", "a");
    assert_eq!(calls(&world)[0][0].delete[0].data, alias("dualstack.old.example"));
}

#[test]
fn batches_keep_to_the_limits_and_one_bad_record_holds_up_no_other() {
    let mut world = zoned(per_ingress());
    world.snapshot.options.route53_zones.clear();
    for claim in 0..6 {
        let hosts = (0..50).map(|host| format!("h{claim}-{host}.test"));
        world.apply(hosts.fold(bare(&format!("c{claim}")), |it, host| it.route(&host, "/")));
    }
    world.apply(bare("long").route(&format!("{}.test", "x".repeat(64)), "/"));
    world.run();
    add_zone(&mut world, INSIDE, "test", true);
    let plan = world.plan();
    let steps = &plan.build.lanes[&Lane::Zone(INSIDE.into())];
    assert!((2..=3).contains(&steps.len()));
    for step in steps {
        let Change::ChangeRecords { edits, .. } = &step.change else { panic!("{step:?}") };
        let sets = || edits.iter().flat_map(|edit| &edit.create);
        let length = |set: &RecordSet| if let RecordData::Text { value, .. } = &set.data { value.len() } else { 0 };
        assert!(sets().map(length).sum::<usize>() <= 32_000);
    }

    world.poison = Some("h2-17.test");
    world.run();
    assert_eq!(listing(&world, INSIDE).len(), 2 * 299);
    assert!(calls(&world).len() <= 10);
    world.assert_says("c2", "DNSReady", "cannot point h2-17.test at");
    assert_eq!(reason(&world, "c1"), "RecordsInPlace");
    assert_eq!(world.events.iter().filter(|event| event.reason == "RecordFailing").count(), 1);
}

#[test]
fn a_zone_that_is_busy_or_in_doubt_gets_no_steps() {
    let mut world = zoned(per_ingress());
    zone(&mut world, INSIDE).doubt = Some("Throttling".to_owned());
    world.apply(ingress("a"));
    world.run();
    world.assert_says("a", "DNSReady", "Throttling");
    zone(&mut world, INSIDE).doubt = None;
    world.snapshot.live.busy.insert(Lane::Zone(INSIDE.into()));
    world.run();
    assert!(calls(&world).is_empty());
    world.snapshot.live.busy.clear();
    world.run();
    assert_leads(&world, INSIDE, "a.test", "a");
}

#[test]
fn a_host_of_two_claims_has_one_record_which_stays_with_the_first() {
    let (first, second) = (bare("shop/z").route("a.test", "/"), bare("shop/b").route("a.test", "/b"));
    let mut world = zoned(per_ingress()).serving([first]).serving([second.clone()]);
    assert_leads(&world, INSIDE, "a.test", "shop/z");
    world.assert_says("shop/b", "DNSReady", "that is Ingress/shop/z's");

    world.apply(bare("shop/open").route("a.test", "/").with(SCHEME, PUBLIC));
    world.delete("shop/z");
    world.wait_checking(1800, &mut |world| assert!(target(world, INSIDE, "a.test").is_some()));
    assert_leads(&world, INSIDE, "a.test", "shop/b");
    assert_leads(&world, OPEN, "a.test", "shop/open");
}

#[test]
fn a_claim_that_moves_away_from_a_shared_host_keeps_its_old_side_unless_its_scheme_changes() {
    let [a, b] = [("shop/a", "/"), ("shop/b", "/b")].map(|(name, path)| bare(name).route("a.test", path));
    let mut world = zoned(together("split")).serving([a, b.clone()]);
    let shared = world.address("shop/a");
    world.apply(b.clone().with(GROUP, "apart"));
    world.policy = keyed("two", |claim| (claim.requested_group.clone().unwrap_or("all".to_owned()), "split"));
    world.rest();
    assert_eq!(world.get(&shared, None, "a.test", "/b"), Some(object_name("shop/b")));
    world.assert_says("shop/b", "Moving", "which stays there for Ingress/shop/a");

    world.apply(b.with(SCHEME, PUBLIC));
    world.rest();
    assert!(world.placement("shop/b").spec.leaving.is_empty());
    assert_leads(&world, INSIDE, "a.test", "shop/a");
    assert_leads(&world, OPEN, "a.test", "shop/b");
}

#[test]
fn a_guest_does_not_keep_the_record_from_its_owner() {
    let owner = ingress("a").with(SHARE, "guest");
    let mut world = zoned(per_ingress()).serving([owner.clone().with(SCHEME, PUBLIC)]);
    world = world.serving([bare("guest").route("a.test", "/guest")]);
    assert_leads(&world, INSIDE, "a.test", "guest");
    world.apply(owner);
    world.rest();
    assert_leads(&world, INSIDE, "a.test", "a");
}

#[test]
fn records_stay_while_their_claims_are_out_of_view_or_have_lost_their_placements() {
    let mut world = zoned(per_ingress()).serving([ingress("a"), ingress("b")]);
    world.snapshot.records.placements.clear();
    world.rest();
    world.snapshot.records = Records::default();
    world.rest();
    world.snapshot.options.namespaces = ["b".to_owned()].into();
    world.snapshot.records.placements.remove(&id("a"));
    world.snapshot.cluster.ingresses.remove(&object_name("a"));
    world.rest();
    assert!(calls(&world).is_empty(), "{:?}", calls(&world));
}

#[test]
fn a_zone_that_is_dropped_from_the_flags_is_left_alone_and_tidied_when_it_is_back() {
    let mut world = zoned(per_ingress()).serving([ingress("a"), ingress("b")]);
    world.snapshot.options.route53_zones.remove(&INSIDE.parse().unwrap());
    world.delete("b");
    world.rest();
    assert!(calls(&world).is_empty() && world.count() == 1 && reason(&world, "a") == "NoZone");

    world.snapshot.options.route53_zones.insert(INSIDE.parse().unwrap());
    set_found(&mut world, OPEN, Known::Known(BTreeSet::new()));
    assert!(world.rest().troubles.concat().contains("--route53-zone ZPUBLIC: the account has no such hosted zone"));
    assert_eq!(listing(&world, INSIDE), ["_berth.a.test TXT", "a.test A"]);
}

#[test]
fn a_forecast_shows_the_records_and_makes_up_the_zones() {
    let mut world = World::new();
    world.snapshot.options.route53_zones.insert("test".parse().unwrap());
    world.apply(ingress("a").route("a.example", "/"));
    assert!(assume_unread(&mut world.snapshot).concat().contains("an empty public zone test"));
    let report = forecast(&world.snapshot, &world.policy).report;
    let expected = serde_json::json!([{
        "host": "a.test", "types": ["A"], "zone": "assumed-private-test", "private": true,
        "loadBalancer": report.load_balancers[0].name, "claims": ["Ingress/a/a"],
    }]);
    assert_eq!(serde_json::to_value(&report.dns_records).unwrap(), expected);
    assert_eq!(report.steps.last().unwrap().call, "ChangeRecords");
    assert_eq!(report.warnings[0].reason, "--route53-zone names no private zone for a.example");
}

#[test]
fn a_service_gets_the_hosts_of_its_annotation_but_not_those_of_another_namespace() {
    let mut world = zoned(per_ingress()).serving([ingress("a")]);
    world = world.balancing([naming("Proxy.test., a.test").with("scheme", PUBLIC)]);
    assert_leads(&world, OPEN, "proxy.test", B);
    assert_eq!(target(&world, OPEN, "a.test"), None);
    world.assert_says(B, "DNSReady", "the host a.test belongs to the namespace a");

    world.apply(ingress("a").with(SCHEME, PUBLIC));
    world.wait_checking(1800, &mut |world| assert_reachable(world, "a"));
    assert_leads(&world, OPEN, "a.test", "a");
    world.apply(ingress("a").with(SHARE, "b"));
    world.rest();
    assert_leads(&world, OPEN, "a.test", B);
}

fn naming(hosts: &str) -> Balanced {
    service(B).with("external-dns.alpha.kubernetes.io/hostname", hosts)
}

#[test]
fn an_older_claim_without_routes_does_not_get_a_host_that_has_no_record_yet() {
    let mut listing = ingress("c");
    let mut world = World::under(per_ingress()).balancing([service(B)]).serving([listing.clone()]);
    world.wait(60);
    listing.object.rules.push(IngressRule { host: Some("a.test".to_owned()), paths: Vec::new() });
    let mut world = world.serving([ingress("a")]).serving([listing]).balancing([naming("a.test")]);
    add_zone(&mut world, INSIDE, "test", true);
    world.rest();
    assert_leads(&world, INSIDE, "a.test", "a");
    [B, "c"].iter().for_each(|name| world.assert_says(name, "DNSReady", "belongs to the namespace a"));
}

#[test]
fn an_older_service_that_a_host_is_shared_with_stays_a_guest() {
    let mut world = zoned(per_ingress()).balancing([service(B).with("scheme", PUBLIC)]);
    world.wait(60);
    let owner = ingress("a").with(SHARE, "b");
    let mut world = world.serving([owner.clone()]).balancing([naming("a.test").with("scheme", PUBLIC)]);
    assert_leads(&world, INSIDE, "a.test", "a");
    assert_leads(&world, OPEN, "a.test", B);

    world.apply(owner.with(SCHEME, PUBLIC));
    world.rest();
    assert_leads(&world, OPEN, "a.test", "a");
}

#[test]
fn an_owner_without_a_record_can_take_back_its_leave() {
    let mut world = World::under(per_ingress());
    add_zone(&mut world, OPEN, "test", false);
    let mut world = world.serving([ingress("a").with(SHARE, "b")]).balancing([naming("a.test").with("scheme", PUBLIC)]);
    assert_leads(&world, OPEN, "a.test", B);
    world.apply(ingress("a"));
    world.rest();
    assert_eq!(target(&world, OPEN, "a.test"), None);
}

#[test]
fn a_service_keeps_its_host_from_a_later_ingress_and_from_the_guests_of_that() {
    let world = zoned(per_ingress()).balancing([naming("a.test").with("scheme", PUBLIC)]);
    let world = world.serving([ingress("a").with(SHARE, "guest")]).serving([bare("guest").route("a.test", "/guest")]);
    assert_leads(&world, OPEN, "a.test", B);
    assert_eq!(target(&world, INSIDE, "a.test"), None);
}

#[test]
fn no_record_goes_while_a_load_balancer_is_neither_recorded_nor_read() {
    let mut world = zoned(per_ingress()).serving([ingress("a")]);
    world.snapshot.records = Records::default();
    let unknown = Arc::new(Holdings { unknown: Some("Timeout".to_owned()), ..Holdings::default() });
    world.snapshot.inventory.holdings.values_mut().for_each(|held| *held = unknown.clone());
    assert_eq!(world.plan().build.lanes.get(&Lane::Zone(INSIDE.into())), None);
}
