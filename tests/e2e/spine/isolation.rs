//! One claim's fault stays its own.

use berth_sandbox::fixtures;
use berth_testbed::json::text;
use berth_testbed::{Bed, eventually};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_that_traps_the_policy_leaves_its_neighbours_alone() {
    let bed = proxied_bed().await;
    let shared = certificate(&bed);
    for id in ["shop/before", "shop/poison"] {
        ingress(id).zalando_certificate(&shared).apply(&bed).await;
    }
    let settings = r#"{"behaviour": "trap-on-claim", "claim": "poison"}"#;
    bed.berth.start(&["--policy", fixtures::MISBEHAVING, "--policy-settings", settings]);
    let said = until_claim_says(&bed.api, "shop/poison", "Accepted", "BreaksPolicy").await;
    assert_mentions(&said, &["Ingress shop/poison", "trapped"]);
    until_proxied(&bed, "shop/before").await;

    ingress("shop/after").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    let own = until_proxied(&bed, "shop/after").await;
    delete(&bed.api, "shop/after").await;
    eventually("its load balancer goes", || async { bed.aws.load_balancer(&own.arn).is_none() }).await;
    assert_eq!(bed.published("shop/poison").await, None);

    // A policy that traps on every claim there is counts as failing, so deletions wait.
    delete(&bed.api, "shop/before").await;
    until_load_balancer_says(&bed.api, &name_for(Bed::CLUSTER_ID, &shared), "Kept", "WaitingForPolicy").await;
    delete(&bed.api, "shop/poison").await;
    eventually("the last load balancer goes", || async { bed.aws.load_balancers().is_empty() }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreadable_claim_keeps_its_configuration_across_a_restart() {
    let bed = bed().await;
    bed.service("shop", "web", 80, 1).await;
    bed.service("shop", "api", 80, 1).await;
    let shared = certificate(&bed);
    let [broken, neighbour] = ["shop/broken", "shop/neighbour"].map(|id| ingress(id).zalando_certificate(&shared));
    broken.apply(&bed).await;
    neighbour.apply(&bed).await;
    bed.berth.start(&[]);
    until_routed(&bed, "shop/broken", "/", "web").await;
    bed.settle().await;
    let written = bed.aws.writes().len();

    let edited = broken.and("/api", "api");
    edited.clone().with(SCHEME, "sideways").apply(&bed).await;
    let said = until_claim_says(&bed.api, "shop/broken", "Accepted", "sideways").await;
    assert_mentions(&said, &["Ingress shop/broken", SCHEME, "the last accepted configuration stays"]);
    bed.settle().await;
    assert!(has_warning(&bed, "shop/broken", "sideways").await);
    bed.assert_silent_during(bed.berth.resume()).await;
    assert_eq!(bed.writes_after(written), [""; 0]);

    // What it keeps is still repaired.
    let rules = load_balancer_of(&bed, "shop/broken").await.listeners.remove(0).rules;
    let rule = rules.iter().find(|rule| rule.hosts == [host("shop/broken")]).unwrap();
    bed.aws.by_hand("DeleteRule", &[("RuleArn", &rule.arn)]).unwrap();
    until_routed(&bed, "shop/broken", "/api", "web").await;
    neighbour.and("/api", "api").apply(&bed).await;
    until_routed(&bed, "shop/neighbour", "/api", "api").await;
    assert!(!has_warning(&bed, "shop/neighbour", "").await);

    edited.apply(&bed).await;
    until_routed(&bed, "shop/broken", "/api", "api").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_that_does_not_exist_holds_up_no_other_and_leaks_nothing() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    let missing = "arn:aws:acm:eu-central-1:123456789012:certificate/00000000-0000-0000-0000-000000000000";
    ingress("shop/typo").zalando_certificate(missing).apply(&bed).await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
    eventually("the typo is reported", || has_warning(&bed, "shop/typo", "ertificate")).await;
    assert_eq!(bed.published("shop/typo").await, None);

    ingress("shop/typo").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    until_proxied(&bed, "shop/typo").await;
    delete(&bed.api, "shop/typo").await;
    delete(&bed.api, "shop/web").await;
    until_restored(&bed, &at_first).await;
}

async fn has_warning(bed: &Bed, id: &str, part: &str) -> bool {
    let events = bed.api.events("Ingress", id).await;
    events.iter().any(|event| event["type"] == "Warning" && text(&event["message"]).contains(part))
}
