//! Hosted zones, their records, and what names resolve to.

use aws_sdk_route53::operation::change_resource_record_sets::builders::ChangeResourceRecordSetsFluentBuilder;
use aws_sdk_route53::types::ChangeAction::{Create, Delete, Upsert};
use aws_sdk_route53::types::{
    AliasTarget, Change, ChangeAction, ChangeBatch, ChangeStatus, ResourceRecord, ResourceRecordSet, RrType,
};
use berth_simulator::{Family, Fault, LoadBalancer, NOT_SIMULATED, RecordSet, RecordType};

use crate::bed::*;
use crate::sockets::served;

const BAD_BATCH: &str = "InvalidChangeBatch";

fn dns(bed: &Bed) -> aws_sdk_route53::Client {
    aws_sdk_route53::Client::new(&bed.sdk)
}

fn plain(name: &str, kind: RrType, value: &str) -> ResourceRecordSet {
    let value = ResourceRecord::builder().value(value).build().unwrap();
    ResourceRecordSet::builder().name(name).r#type(kind).ttl(60).resource_records(value).build().unwrap()
}

fn text(name: &str, value: &str) -> ResourceRecordSet {
    plain(name, RrType::Txt, value)
}

fn alias_to(name: &str, dns_name: &str, zone: &str) -> ResourceRecordSet {
    let target = AliasTarget::builder().dns_name(dns_name).hosted_zone_id(zone).evaluate_target_health(true);
    ResourceRecordSet::builder().name(name).r#type(RrType::A).alias_target(target.build().unwrap()).build().unwrap()
}

fn alias(name: &str, lb: &LoadBalancer) -> ResourceRecordSet {
    alias_to(name, &lb.dns_name, &lb.hosted_zone)
}

fn change(
    bed: &Bed,
    zone: &str,
    changes: impl IntoIterator<Item = (ChangeAction, ResourceRecordSet)>,
) -> ChangeResourceRecordSetsFluentBuilder {
    let one = |(action, record)| Change::builder().action(action).resource_record_set(record).build().unwrap();
    let batch = ChangeBatch::builder().set_changes(Some(changes.into_iter().map(one).collect()));
    dns(bed).change_resource_record_sets().hosted_zone_id(zone).change_batch(batch.build().unwrap())
}

async fn balancer(bed: &Bed, name: &str) -> LoadBalancer {
    bed.sim.load_balancer(&bed.site(name).await.arn).unwrap()
}

#[tokio::test]
async fn zones_are_read_over_the_socket() {
    let (bed, _server) = served().await;
    let (public, private) =
        (bed.sim.add_hosted_zone("A.test."), bed.sim.add_private_hosted_zone("a.test", &bed.net.vpc));
    let reply = ok!(dns(&bed).get_hosted_zone().id(format!("/hostedzone/{public}")));
    let zone = reply.hosted_zone().unwrap();
    assert_eq!((zone.id(), zone.name()), (&*format!("/hostedzone/{public}"), "a.test."));
    assert_eq!(
        (zone.config().unwrap().private_zone(), reply.delegation_set().unwrap().name_servers().len()),
        (false, 2)
    );
    let reply = ok!(dns(&bed).get_hosted_zone().id(private));
    assert!(reply.hosted_zone().unwrap().config().unwrap().private_zone());
    assert_eq!(reply.vpcs()[0].vpc_id(), Some(&*bed.net.vpc));
    refused!(bed, "NoSuchHostedZone", dns(&bed).get_hosted_zone().id("Z0"));
    refused!(bed, NOT_SIMULATED, dns(&bed).delete_hosted_zone().id(public));

    let pages = dns(&bed).list_hosted_zones().max_items(1).into_paginator().send().try_collect().await.unwrap();
    assert_eq!(
        Vec::from_iter(pages.iter().map(|it| (it.hosted_zones().len(), it.is_truncated()))),
        [(1, true), (1, false)]
    );
}

#[tokio::test]
async fn records_are_listed_in_order_and_in_pages() {
    let bed = Bed::new().await;
    let (zone, lb) = (bed.sim.add_hosted_zone("a.test"), balancer(&bed, "Web").await);
    let names = ["x.b.a.test", "B.a.test.", "b-c.a.test", "*.a.test"];
    ok!(change(&bed, &zone, names.map(|name| (Create, alias(name, &lb)))));
    for id in ["two", "one"] {
        bed.sim.add_record(&zone, RecordSet::plain("b.a.test", RecordType::Txt, &["\"<&>\""]).weighted(id, 1));
    }
    let list = || dns(&bed).list_resource_record_sets().hosted_zone_id(&zone);
    let all = ok!(list()).resource_record_sets;
    let lines = all.iter().map(|it| format!("{} {}{}", it.name, it.r#type.as_str(), it.set_identifier().unwrap_or("")));
    let expected = "a.test. NS, a.test. SOA, \\052.a.test. A, b-c.a.test. A, b.a.test. A, \
        b.a.test. TXTone, b.a.test. TXTtwo, x.b.a.test. A";
    assert_eq!(Vec::from_iter(lines).join(", "), expected);
    assert_eq!(all[2], alias_to(r"\052.a.test.", &format!("{}.", lb.dns_name.to_lowercase()), &lb.hosted_zone));
    assert_eq!(all[5].resource_records()[0].value(), "\"<&>\"");
    assert_eq!(ok!(list().start_record_name("b.a.test").start_record_type(RrType::Mx)).resource_record_sets, all[5..]);
    refused!(bed, "InvalidInput", list().start_record_type(RrType::A));

    bed.sim.inject(Fault::small_pages("ListResourceRecordSets", 2));
    let mut pages = vec![ok!(list())];
    while let Some(last) = pages.last().filter(|page| page.is_truncated).cloned() {
        let next = list().set_start_record_name(last.next_record_name).set_start_record_type(last.next_record_type);
        pages.push(ok!(next.set_start_record_identifier(last.next_record_identifier)));
    }
    assert_eq!(pages.len(), 4);
    assert_eq!(Vec::from_iter(pages.into_iter().flat_map(|page| page.resource_record_sets)), all);
    ok!(change(&bed, &zone, [(Delete, all[2].clone())]));
    assert_eq!(bed.sim.record(&zone, "*.a.test", RecordType::A), None);
}

#[tokio::test]
async fn one_bad_change_refuses_its_batch() {
    let bed = Bed::new().await;
    let (zone, lb, other) = (bed.sim.add_hosted_zone("a.test"), balancer(&bed, "a").await, balancer(&bed, "b").await);
    let cname = |name| plain(name, RrType::Cname, "b.test");
    ok!(change(&bed, &zone, [(Create, alias("www.a.test", &lb)), (Create, cname("c.a.test"))]));
    bed.sim.add_record(&zone, RecordSet::alias("w.a.test", RecordType::A, &lb).weighted("theirs", 1));
    let good = (Create, text("t.a.test", r#""one" "t\"wo""#));
    for bad in [
        (Create, alias("WWW.a.test", &lb)),
        (Delete, alias("www.a.test", &other)),
        (Delete, alias_to("www.a.test", &format!("dualstack.{}", lb.dns_name), &lb.hosted_zone)),
        (Delete, alias("gone.a.test", &lb)),
        (Upsert, alias("w.a.test", &lb)),
        (Upsert, cname("www.a.test")),
        (Upsert, text("c.a.test", "\"x\"")),
        (Upsert, text("t.a.test", "\"again\"")),
        (Create, cname("a.test")),
        (Create, alias("xa.test", &lb)),
        (Create, alias_to("new.a.test", &lb.dns_name, "Z3F0SRJ5LGBH90")),
        (Create, alias_to("new.a.test", "gone-1.eu-central-1.elb.amazonaws.com", &lb.hosted_zone)),
        (Create, text("new.a.test", "bare")),
        (Create, text("new.a.test", &format!("\"{}\"", "x".repeat(256)))),
        (Create, plain("new.a.test", RrType::A, "host")),
    ] {
        refused!(bed, BAD_BATCH, change(&bed, &zone, [good.clone(), bad]));
    }
    let mut timed = alias("new.a.test", &lb);
    timed.ttl = Some(60);
    refused!(bed, "InvalidInput", change(&bed, &zone, [(Create, timed)]));
    refused!(bed, "InvalidInput", change(&bed, &zone, [(Create, alias(&format!("{}.a.test", "x".repeat(64)), &lb))]));
    refused!(bed, "InvalidInput", change(&bed, &zone, []));

    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&lb.arn));
    let swap = [good, (Delete, alias("www.a.test", &lb)), (Create, alias("www.a.test", &other))];
    let info = ok!(change(&bed, &zone, swap)).change_info.unwrap();
    assert_eq!(info.status, ChangeStatus::Pending);
    assert_eq!(ok!(dns(&bed).get_change().id(info.id)).change_info.unwrap().status, ChangeStatus::Insync);
    assert_eq!(bed.sim.lookup("www.a.test", Family::Ipv4), [other.dns_name]);
}

#[tokio::test]
async fn a_batch_and_a_zone_have_limits() {
    let bed = Bed::new().await;
    let zone = bed.sim.add_hosted_zone("a.test");
    let many = |action: ChangeAction, count, length| {
        let value = format!("\"{}\"", "x".repeat(length));
        change(&bed, &zone, (0..count).map(|n| (action.clone(), text(&format!("h{n}.a.test"), &value))))
    };
    refused!(bed, BAD_BATCH, many(Upsert, 501, 1));
    refused!(bed, BAD_BATCH, many(Upsert, 65, 248));
    ok!(many(Upsert, 64, 248));
    bed.sim.configure(|config| config.quotas.records_per_hosted_zone = 66);
    refused!(bed, BAD_BATCH, many(Upsert, 65, 1));
}

#[tokio::test(start_paused = true)]
async fn calls_are_throttled_logged_and_open_to_faults() {
    let bed = Bed::new().await;
    let zone = bed.sim.add_hosted_zone("a.test");
    bed.sim.configure(|config| config.throttling = true);
    for _ in 0..5 {
        ok!(dns(&bed).list_hosted_zones());
    }
    refused!(bed, "Throttling", dns(&bed).list_hosted_zones());
    wait(1).await;
    bed.sim.inject(Fault::lost_reply("ChangeResourceRecordSets").containing("t.a.test"));
    assert!(change(&bed, &zone, [(Create, text("t.a.test", "\"x\""))]).send().await.is_err());
    assert_eq!(bed.sim.records(&zone).len(), 1);
    assert_eq!(bed.sim.writes()[0].params["ChangeBatch.Changes.1.Action"], "CREATE");
    bed.sim.inject(Fault::empty_list("ListResourceRecordSets"));
    let reply = ok!(dns(&bed).list_resource_record_sets().hosted_zone_id(&zone).max_items(1));
    assert_eq!((reply.resource_record_sets().len(), reply.is_truncated(), reply.next_record_name()), (0, false, None));
}

#[tokio::test]
async fn a_name_leads_to_load_balancers() {
    let bed = Bed::new().await;
    let (sim, a, b) = (&bed.sim, balancer(&bed, "a").await, balancer(&bed, "b").await);
    let (zone, inner) = (sim.add_hosted_zone("a.test"), sim.add_hosted_zone("in.a.test"));
    for record in [
        RecordSet::alias("*.a.test", RecordType::A, &a),
        RecordSet::alias("*.a.test", RecordType::Aaaa, &a),
        RecordSet::alias("w.a.test", RecordType::A, &a).weighted("a", 0),
        RecordSet::alias("w.a.test", RecordType::A, &b).weighted("b", 1),
        RecordSet::plain("c.a.test", RecordType::Cname, &["w.a.test."]),
        RecordSet::plain("loop.a.test", RecordType::Cname, &["loop.a.test"]),
        RecordSet::plain("t.a.test", RecordType::Txt, &["\"x\""]),
    ] {
        sim.add_record(&zone, record);
    }
    sim.add_record(&inner, RecordSet::alias("x.in.a.test", RecordType::A, &b));
    for (host, expected) in [
        ("X.y.a.test.", Some(&a)),
        ("c.a.test", Some(&b)),
        ("x.in.a.test", Some(&b)),
        ("y.in.a.test", None),
        ("t.a.test", None),
        ("loop.a.test", None),
        ("a.test", None),
    ] {
        assert_eq!(sim.lookup(host, Family::Ipv4), Vec::from_iter(expected.map(|lb| &*lb.dns_name)), "{host}");
    }
    assert!(sim.lookup("x.a.test", Family::Ipv6).is_empty(), "it is not dual-stack");

    sim.add_record(
        &sim.add_private_hosted_zone("a.test", &bed.net.vpc),
        RecordSet::alias("x.a.test", RecordType::A, &b),
    );
    assert_eq!(sim.lookup("x.a.test", Family::Ipv4), [a.dns_name]);
    assert_eq!(sim.lookup_from(&bed.net.vpc, "x.a.test", Family::Ipv4), [b.dns_name]);
    assert!(sim.lookup_from(&bed.net.vpc, "y.a.test", Family::Ipv4).is_empty());
}
