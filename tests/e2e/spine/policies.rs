//! A policy that goes wrong says how, and changes nothing in AWS.

use berth_sandbox::fixtures;
use berth_testbed::{Bed, eventually, scratch_folder};
use serde_json::{Value, json};

use crate::support::*;

async fn misbehave(bed: &Bed, settings: Value) {
    bed.berth.restart(&["--policy", fixtures::MISBEHAVING, "--policy-settings", &settings.to_string()]).await;
}

/// A policy, its settings, and what the Installation is to say of it. No two in a row may say the same.
type Broken<'a> = (&'a str, Value, &'a str);

/// Under each policy in turn, a newcomer and an empty load balancer wait, while an edit and a removal go through.
async fn the_records_stand_in(policies: &[Broken<'_>]) {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    bed.service("shop", "api", 80, 1).await;
    let shared = certificate(&bed);
    let mut edited = ingress("shop/edited").zalando_certificate(&shared).and("/api", "api");
    edited.apply(&bed).await;
    ingress("shop/lone").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    let spares: Vec<_> = (0..policies.len()).map(|index| format!("shop/spare-{index}")).collect();
    for id in &spares {
        ingress(id).zalando_certificate(&shared).apply(&bed).await;
    }
    bed.berth.start(&["--policy-settings", "{}"]);
    for id in spares.iter().map(String::as_str).chain(["shop/edited", "shop/lone"]) {
        until_routed(&bed, id, "/", "web").await;
    }
    let empty = load_balancer_of(&bed, "shop/lone").await.name;
    delete(&bed.api, "shop/lone").await;
    bed.settle().await;
    bed.berth.stop().await;
    let names = load_balancer_names(&bed);
    ingress("shop/new").zalando_certificate(&certificate(&bed)).apply(&bed).await;

    for (index, (policy, settings, complaint)) in policies.iter().enumerate() {
        let written = bed.aws.writes().len();
        bed.berth.restart(&["--policy", policy, "--policy-settings", &settings.to_string()]).await;
        until_installation_says(&bed.api, "PolicyWorks", complaint).await;
        until_claim_says(&bed.api, "shop/new", "Accepted", complaint).await;
        bed.berth.expect_logged(complaint).await;
        until_load_balancer_says(&bed.api, &empty, "Kept", "WaitingForPolicy").await;
        assert_eq!(bed.writes_after(written), [""; 0], "{complaint}");

        let path = format!("/v{index}");
        edited = edited.and(&path, "api");
        edited.apply(&bed).await;
        delete(&bed.api, &spares[index]).await;
        until_routed(&bed, "shop/edited", &path, "api").await;
        let mut writes = bed.writes_after(written);
        writes.retain(|action| !action.contains("Rule"));
        assert_eq!((writes, load_balancer_names(&bed)), (vec![], names.clone()), "{complaint}");
    }

    bed.berth.restart(&[]).await;
    until_routed(&bed, "shop/new", "/", "web").await;
    eventually("the empty load balancer goes", || async { bed.aws.load_balancer(&empty).is_none() }).await;
}

fn behaving<'a>(behaviour: &str, complaint: &'a str) -> Broken<'a> {
    (fixtures::MISBEHAVING, json!({"behaviour": behaviour}), complaint)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_breaks_a_limit_holds_up_only_what_needs_it() {
    the_records_stand_in(&[
        // On a busy machine the clock may run out before the fuel.
        behaving("loop", "\"misbehaving\" ran "),
        behaving("allocate", "bytes of memory"),
        behaving("recurse", "stack"),
        behaving("huge-output", "bytes of output"),
        behaving("trap", "trapped"),
    ])
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_answers_nonsense_holds_up_only_what_needs_it() {
    the_records_stand_in(&[
        behaving("error", "told to fail"),
        behaving("unknown-member", "unknown claim \"Ingress/no/such\""),
        behaving("doubled-member", "answered twice for Ingress/shop/"),
        behaving("leave-out", "left out Ingress/shop/"),
    ])
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_cannot_be_loaded_holds_up_only_what_needs_it() {
    let folder = scratch_folder();
    let wasi = wat::parse_str(r#"(component (import "wasi:sockets/tcp@0.2.0" (instance)))"#).unwrap();
    let missing = folder.path().join("missing.wasm");
    the_records_stand_in(&[
        (&write(folder.path(), "wasi.wasm", wasi), json!({}), "imports \"wasi:sockets/tcp@0.2.0\""),
        (missing.to_str().unwrap(), json!({}), "missing.wasm"),
        (&write(folder.path(), "page.wasm", "<html>"), json!({}), "is not WebAssembly"),
        ("builtin:by-certificate", json!({"keepEmptySecond": 0}), "keepEmptySecond"),
    ])
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_decision_that_cannot_be_used_is_reported_on_its_claim() {
    let bed = proxied_bed().await;
    ingress("shop/old").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    let old = until_proxied(&bed, "shop/old").await;
    bed.settle().await;
    bed.berth.stop().await;
    let written = bed.aws.writes().len();
    let own = certificate(&bed);
    ingress("shop/new").zalando_certificate(&own).apply(&bed).await;

    for (settings, complaint) in [
        (json!({"behaviour": "illegal-name"}), "no usable name"),
        (json!({"behaviour": "trap", "onlyIn": "name"}), "asked for a name, the policy trapped"),
        (json!({"behaviour": "unknown-verdict", "claim": "new"}), "unknown verdict \"banish\""),
        (json!({"behaviour": "unknown-extra", "claim": "new"}), "unknown output key \"from-the-future\""),
        (json!({"behaviour": "refuse-all"}), "told to refuse"),
    ] {
        misbehave(&bed, settings).await;
        until_claim_says(&bed.api, "shop/new", "Accepted", complaint).await;
        assert_eq!(until_proxied(&bed, "shop/old").await, old);
    }
    bed.settle().await;
    assert_eq!(bed.writes_after(written), [""; 0]);

    misbehave(&bed, json!({"behaviour": "illegal-first-name"})).await;
    assert_ne!(until_proxied(&bed, "shop/new").await.name, name_for(Bed::CLUSTER_ID, &own));
}

#[tokio::test(flavor = "multi_thread")]
async fn anything_but_a_clear_delete_keeps_a_load_balancer() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    misbehave(&bed, json!({"behaviour": "none", "keepEmptySeconds": 3600})).await;
    let name = until_proxied(&bed, "shop/web").await.name;
    delete(&bed.api, "shop/web").await;

    for (behaviour, complaint) in
        [("trap", "trapped"), ("unknown-verdict", "\"destroy\""), ("unknown-extra", "\"from-the-future\"")]
    {
        misbehave(&bed, json!({"behaviour": behaviour, "onlyIn": "retire"})).await;
        until_load_balancer_says(&bed.api, &name, "Kept", complaint).await;
        assert!(bed.aws.load_balancer(&name).is_some(), "{behaviour}");
    }
    misbehave(&bed, json!({"behaviour": "none"})).await;
    until_restored(&bed, &at_first).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_can_neither_flood_the_log_nor_forge_a_line() {
    let bed = proxied_bed().await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    misbehave(&bed, json!({"behaviour": "flood-log"})).await;
    until_proxied(&bed, "shop/web").await;
    misbehave(&bed, json!({"behaviour": "log-for-ever"})).await;
    until_installation_says(&bed.api, "PolicyWorks", "PolicyFailed").await;

    let log = bed.berth.log();
    assert!(log.contains("forged line") && !log.contains('\u{1b}'));
    assert!(log.lines().filter(|line| line.contains("forged line")).all(|line| line.contains("flood")));
    assert!(log.len() < 1 << 20, "the log has {} bytes", log.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_core_module_and_the_second_built_in_policy_work() {
    let bed = proxied_bed().await;
    let (at_first, shared) = (bed.aws.snapshot(), certificate(&bed));
    for (policy, load_balancers) in [(fixtures::BY_LABEL_CORE, 1), ("builtin:per-ingress", 2)] {
        bed.berth.restart(&["--policy", policy]).await;
        for id in ["shop/a", "shop/b"] {
            ingress(id).zalando_certificate(&shared).label("team", "red").apply(&bed).await;
            assert_eq!(until_proxied(&bed, id).await.name == "red-lb", load_balancers == 1);
        }
        assert_eq!(load_balancer_names(&bed).len(), load_balancers);
        delete(&bed.api, "shop/a").await;
        delete(&bed.api, "shop/b").await;
        until_restored(&bed, &at_first).await;
    }
}
