//! Alias records in the simulator's Route 53.

use std::sync::{Arc, Mutex};

use berth_simulator::{Call, Config, Family, Fault, RecordSet, RecordType, Request};
use berth_testbed::json::items;
use berth_testbed::scene::{Ingress, Watch};
use berth_testbed::{Bed, eventually};
use serde_json::{Value, json};

use crate::{BERTH, DELETE_AT_ONCE};

pub const CHANGE: &str = "ChangeResourceRecordSets";
pub const LIST: &str = "ListResourceRecordSets";
pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
const GROUP: &str = "alb.ingress.kubernetes.io/group.name";

/// An internet-facing one in `shop`, which sends these hosts to the Service `web`.
pub fn ingress(name: &str, hosts: &[&str]) -> Value {
    let bare = Ingress::new(&format!("shop/{name}")).with(SCHEME, "internet-facing");
    hosts.iter().fold(bare, |all, host| all.prefix(host, "/", "web")).0
}

/// With the public zone `example.com`, whose id is given too. Nothing is started.
async fn bed() -> (Bed, String) {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.berth.set_default("--policy-settings", DELETE_AT_ONCE).set_default("--move-settle", "0s");
    bed.service("shop", "web", 80, 1).await;
    let zone = bed.aws.add_hosted_zone("example.com");
    (bed, zone)
}

async fn annotate(bed: &Bed, id: &str, annotations: Value) {
    bed.api.patch("Ingress", id, json!({"metadata": {"annotations": annotations}})).await;
}

async fn until_leads(bed: &Bed, host: &str, id: &str) {
    eventually(&format!("{host} leads to {id}"), || async {
        bed.published(id).await.is_some_and(|address| bed.aws.lookup(host, Family::Ipv4) == [address])
    })
    .await;
}

async fn until_nothing_is_left(bed: &Bed) {
    eventually("no record of a load balancer is left", || async { bed.api.list("mlb").await.is_empty() }).await;
    bed.settle().await;
}

fn is_route53(call: &Call) -> bool {
    call.action.contains("HostedZone") || call.action.contains("RecordSets")
}

#[tokio::test]
async fn by_default_route_53_is_left_to_external_dns() {
    let (bed, _) = bed().await;
    bed.api.apply_json(&ingress("a", &["a.example.com"])).await;
    bed.berth.start(&[]);
    bed.expect_backend("shop/a", "http://a.example.com/", "shop/web").await;
    let status = bed.api.get("Ingress", "shop/a").await.unwrap()["status"].take();
    let name = bed.aws.load_balancers()[0].dns_name.to_ascii_lowercase();
    assert_eq!(status, json!({"loadBalancer": {"ingress": [{"hostname": name}]}}));
    bed.settle().await;
    assert!(!bed.aws.calls().iter().any(is_route53));
}

#[tokio::test]
async fn a_record_follows_a_move_through_an_outage_a_lost_reply_and_a_crash() {
    let (bed, zone) = bed().await;
    bed.api.apply_json(&ingress("a", &["a.example.com"])).await;
    bed.api.apply_json(&ingress("b", &["b.example.com"])).await;
    annotate(&bed, "shop/a", json!({GROUP: "one"})).await;
    annotate(&bed, "shop/b", json!({GROUP: "one"})).await;
    bed.berth.start(&["--route53-zone", &zone, "--move-drain", "0s"]);
    until_leads(&bed, "b.example.com", "shop/b").await;
    bed.expect_backend("shop/b", "http://b.example.com/", "shop/web").await;
    let old = bed.address("shop/b").await;

    let watch = Watch::of(&bed.aws, |aws| {
        let serves = |to: &String| aws.resolve(&Request::http(to, "b.example.com", "/")).is_ok_and(|it| it.is_served());
        let answers = aws.lookup("b.example.com", Family::Ipv4);
        Vec::from_iter((!answers.iter().any(serves)).then(|| format!("it leads to {answers:?}")))
    });
    let outage = bed.aws.inject(Fault::error(CHANGE, "AccessDenied"));
    annotate(&bed, "shop/b", json!({GROUP: "two"})).await;
    assert!(bed.expect_reason("shop/b", "Moving", "WaitingForRecords").await.contains(&old));
    assert!(bed.expect_reason("shop/b", "DNSReady", "RecordFailing").await.contains("AccessDenied"));

    bed.berth.kill();
    let blind = bed.aws.inject(Fault::error(LIST, "AccessDenied"));
    bed.berth.resume().await;
    eventually("the zone is reported", || async { bed.explain("shop/a").await.concat().contains("is unknown") }).await;
    bed.settle().await;
    assert_eq!(bed.aws.lookup("b.example.com", Family::Ipv4), [old.as_str()]);

    let lost = bed.aws.inject(Fault::lost_reply(CHANGE).times(1));
    [outage, blind].into_iter().for_each(|fault| bed.aws.clear_fault(fault));
    until_leads(&bed, "b.example.com", "shop/b").await;
    eventually("the old side goes", || async {
        items(&bed.placement("shop/b").await.unwrap()["spec"]["leaving"]).is_empty()
    })
    .await;
    bed.expect_reason("shop/b", "DNSReady", "RecordsInPlace").await;
    assert!(bed.address("shop/b").await != old && bed.aws.fault_hits(lost) == 1);
    watch.end();
    assert_eq!(bed.aws.records(&zone).len(), 4);
    bed.settle().await;
    bed.assert_silent_during(bed.berth.resume()).await;
}

#[tokio::test]
async fn foreign_records_are_untouched_and_deleting_everything_leaves_aws_as_it_was() {
    let (bed, zone) = bed().await;
    let private = bed.aws.add_private_hosted_zone("example.com", &bed.network.vpc);
    let plain = RecordSet::plain;
    bed.aws.add_record(&zone, plain("example.com", RecordType::Txt, &["\"v=spf1 -all\""]));
    bed.aws.add_record(&zone, plain("taken.example.com", RecordType::Cname, &["elsewhere.example.net"]));
    for name in ["blue", "green", "red"] {
        bed.aws.add_record(&zone, plain("split.example.com", RecordType::A, &["192.0.2.1"]).weighted(name, 1));
    }
    let before = bed.aws.snapshot();
    bed.aws.inject(Fault::small_pages(LIST, 2));
    let denied = bed.aws.inject(Fault::error(CHANGE, "AccessDenied").containing("denied.example.com"));
    let hosts = ["example.com", "*.apps.example.com", "taken.example.com", "split.example.com", "denied.example.com"];
    bed.api.apply_json(&ingress("a", &hosts)).await;
    bed.api.apply_json(&ingress("inside", &["inside.example.com"])).await;
    annotate(&bed, "shop/inside", json!({SCHEME: "internal"})).await;
    bed.berth.start(&["--route53-zone", "example.com"]);

    until_leads(&bed, "example.com", "shop/a").await;
    until_leads(&bed, "any.apps.example.com", "shop/a").await;
    bed.expect_reason("shop/inside", "DNSReady", "RecordsInPlace").await;
    assert!(bed.aws.lookup("inside.example.com", Family::Ipv4).is_empty() && bed.aws.records(&private).len() == 2);
    let said = bed.expect_reason("shop/a", "DNSReady", "RecordConflict").await;
    assert!(said.contains("CNAME record of taken.example.com") && said.contains("A record of split.example.com"));
    eventually("an Event tells of it", || async {
        let events = bed.api.events("Ingress", "shop/a").await;
        events.iter().any(|event| event["reason"] == "RecordConflict" && event["type"] == "Warning")
    })
    .await;

    bed.aws.clear_fault(denied);
    bed.aws.remove_record(&zone, "*.apps.example.com", RecordType::A);
    until_leads(&bed, "denied.example.com", "shop/a").await;
    until_leads(&bed, "any.apps.example.com", "shop/a").await;
    bed.assert_converged().await;
    // A sweep may be under way, so each can fall on any page of either zone.
    let faults =
        [Fault::empty_list("ListHostedZones"), Fault::empty_list(LIST).skip(2), Fault::short_page(LIST).skip(3)];
    bed.assert_silent_during(async {
        for fault in faults {
            let fault = bed.aws.inject(fault.times(1));
            eventually("the fault strikes", || async { bed.aws.fault_hits(fault) == 1 }).await;
            bed.settle().await;
        }
    })
    .await;
    bed.aws.clear_faults();

    let saved = tempfile::NamedTempFile::new().unwrap();
    let path = saved.path().to_str().unwrap();
    bed.live(&["snapshot", "-o", path, "--route53-zone", "example.com"]).await;
    assert!(!std::fs::read_to_string(path).unwrap().contains("spf1"));
    let plan = bed.berth.command(&["plan", "--snapshot", path]).await.success();
    for part in ["*.apps.example.com (A) -> ", &format!("in the private zone {private}"), "is not Berth's", " 0 steps"]
    {
        assert!(plan.contains(part), "{part:?} is not in:\n{plan}");
    }

    let dangling = Arc::new(Mutex::new(false));
    let (seen, watched) = (dangling.clone(), zone.clone());
    bed.aws.observe(move |aws, _| {
        let has_record = aws.record(&watched, "example.com", RecordType::A).is_some();
        *seen.lock().unwrap() |= has_record && aws.lookup("example.com", Family::Ipv4).is_empty();
    });
    bed.aws.inject(Fault::error(CHANGE, "InternalFailure").times(3));
    bed.api.delete("Ingress", "shop/a").await;
    bed.api.delete("Ingress", "shop/inside").await;
    until_nothing_is_left(&bed).await;
    let is_restored = || async { Some(bed.aws.snapshot()).filter(|now| *now != before).map_or(Ok(()), Err) };
    eventually("AWS is as it was", is_restored).await;
    assert!(!*dangling.lock().unwrap());
}

#[tokio::test]
async fn a_record_that_someone_changed_since_the_last_read_is_neither_overwritten_nor_deleted() {
    let (bed, zone) = bed().await;
    bed.api.apply_json(&ingress("a", &["a.example.com", "b.example.com"])).await;
    bed.berth.start(&["--route53-zone", &zone, "--sweep-interval", "1h"]);
    until_leads(&bed, "a.example.com", "shop/a").await;
    bed.settle().await;
    let actions: Vec<_> = bed.aws.calls().into_iter().filter(is_route53).map(|call| call.action).collect();
    assert_eq!(actions, ["GetHostedZone", LIST, CHANGE]);

    let theirs = |host| RecordSet::plain(host, RecordType::A, &["192.0.2.7"]);
    bed.aws.add_record(&zone, theirs("c.example.com"));
    bed.api.apply_json(&ingress("a", &["a.example.com", "b.example.com", "c.example.com", "d.example.com"])).await;
    until_leads(&bed, "d.example.com", "shop/a").await;
    assert!(bed.expect_reason("shop/a", "DNSReady", "RecordConflict").await.contains("c.example.com"));

    bed.aws.add_record(&zone, theirs("a.example.com"));
    bed.api.delete("Ingress", "shop/a").await;
    until_nothing_is_left(&bed).await;
    assert_eq!(bed.aws.records(&zone), ["a.example.com", "c.example.com"].map(theirs));
}

#[tokio::test]
async fn an_aaaa_record_comes_and_goes_with_dual_stack() {
    const ADDRESS_TYPE: &str = "alb.ingress.kubernetes.io/ip-address-type";
    let (bed, zone) = bed().await;
    for subnet in &bed.network.public_subnets {
        bed.aws.add_ipv6_block(subnet);
    }
    bed.api.apply_json(&ingress("a", &["a.example.com"])).await;
    annotate(&bed, "shop/a", json!({ADDRESS_TYPE: "dualstack"})).await;
    bed.berth.start(&["--route53-zone", &zone]);
    until_leads(&bed, "a.example.com", "shop/a").await;
    let address = bed.address("shop/a").await;
    let leads = |family| bed.aws.lookup("a.example.com", family) == [address.as_str()];
    eventually("the host resolves over IPv6", || async { leads(Family::Ipv6) }).await;

    annotate(&bed, "shop/a", json!({ADDRESS_TYPE: null})).await;
    let is_gone = || bed.aws.record(&zone, "a.example.com", RecordType::Aaaa).is_none();
    eventually("the AAAA record goes", || async { is_gone() }).await;
    bed.assert_converged().await;
    assert!(leads(Family::Ipv4));
}
