//! What the controller shows in Kubernetes: status, finalizers, records and Events.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_simulator::{Fault, LoadBalancerState};
use berth_testbed::json::{items, text};
use berth_testbed::{Bed, deploy, eventually};
use serde_json::json;

use crate::support::*;

/// The rows that `kubectl get` prints, with single spaces between the columns.
fn kubectl_get(bed: &Bed, arguments: &[&str]) -> Vec<String> {
    let rows = deploy::client("kubectl", Some(&bed.api.kubeconfig()), &[&["get"], arguments].concat()).unwrap();
    rows.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_address_is_published_only_once_the_load_balancer_is_active() {
    let bed = proxied_bed().await;
    bed.aws.configure(|config| config.delays.provisioning = Duration::from_secs(3600));
    // With no sweep, only the watch can bring the Ingress and only polling the new state.
    bed.berth.start(&["--sweep-interval", "1h"]);
    bed.berth.expect_ready().await;
    let shared = certificate(&bed);
    for id in ["shop/a", "shop/b"] {
        ingress(id).zalando_certificate(&shared).apply(&bed).await;
    }
    let name = name_for(Bed::CLUSTER_ID, &shared);
    until_load_balancer_says(&bed.api, &name, "Ready", "Provisioning").await;
    bed.settle().await;
    assert_eq!(bed.published("shop/a").await, None);

    let made = bed.aws.load_balancer(&name).unwrap();
    bed.aws.force_state(&made.arn, Some(LoadBalancerState::Active));
    assert_eq!(bed.address("shop/a").await, made.dns_name);
    bed.settle().await;
    let rows = kubectl_get(&bed, &["mlb"]);
    assert_eq!((rows.len(), &*rows[0]), (2, "NAME AWS NAME TYPE SCHEME DNS NAME MEMBERS RULES STATE AGE MESSAGE"));
    assert_mentions(&rows[1], &[&format!("{name} application internet-facing {} 2 0 Active", made.dns_name)]);
    let rows = kubectl_get(&bed, &["placements", "--namespace", "shop"]);
    assert_mentions(&rows[1], &["Ingress/shop/a", &format!("{} Serving", made.dns_name)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_finalizer_goes_once_the_routes_have_and_others_stay() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    let shared = certificate(&bed);
    let mut held = ingress("shop/held").zalando_certificate(&shared);
    held.0["metadata"]["finalizers"] = json!(["example.com/backup"]);
    held.apply(&bed).await;
    ingress("shop/other").zalando_certificate(&shared).apply(&bed).await;
    bed.berth.start(&[]);
    until_routed(&bed, "shop/held", "/", "web").await;
    let address = bed.address("shop/held").await;
    let finalizers = async || bed.api.get("Ingress", "shop/held").await.unwrap()["metadata"]["finalizers"].take();
    assert_eq!(finalizers().await, json!(["example.com/backup", "berth.dev/berth"]));

    let fault = bed.aws.inject(Fault::error("DeleteRule", "ServiceUnavailable"));
    bed.api.delete("Ingress", "shop/held").await;
    eventually("the removal fails for a while", || async { bed.aws.fault_hits(fault) >= 3 }).await;
    assert_eq!(items(&finalizers().await).len(), 2);

    bed.aws.clear_faults();
    eventually("only Berth's finalizer goes", || async { finalizers().await == json!(["example.com/backup"]) }).await;
    assert_eq!(bed.get_from(&address, &https("shop/held", "/")).await.unwrap().status, 404);
    eventually("its record goes", || async { bed.placement("shop/held").await.is_none() }).await;
    assert_eq!(bed.published("shop/held").await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_tell_each_thing_once() {
    let bed = proxied_bed().await;
    let shared = certificate(&bed);
    let misspelt = ingress("shop/misspelt").zalando_certificate(&shared).with("alb.ingress.kubernetes.io/schem", "x");
    misspelt.apply(&bed).await;
    ingress("shop/refused").zalando_certificate(&shared).with(SCHEME, "sideways").apply(&bed).await;
    bed.berth.start(&[]);
    let address = until_proxied(&bed, "shop/misspelt").await.dns_name;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.resume()).await;

    for (id, expected) in [
        ("shop/misspelt", vec![("Normal", address.as_str()), ("Warning", SCHEME)]),
        ("shop/refused", vec![("Warning", "sideways")]),
    ] {
        let events = bed.api.events("Ingress", id).await;
        for (kind, part) in expected {
            let matching = events.iter().filter(|one| one["type"] == kind && text(&one["message"]).contains(part));
            assert_eq!(matching.count(), 1, "{part} in {events:#?}");
        }
        let messages: BTreeSet<_> = events.iter().map(|one| text(&one["message"])).collect();
        assert!(messages.len() == events.len() && events.iter().all(|one| one["series"].is_null()), "{events:#?}");
    }
    bed.berth.stop().await;
    // It has nothing in AWS, so it does not need the controller in order to go.
    delete(&bed.api, "shop/refused").await;
}
