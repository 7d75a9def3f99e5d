//! A standby that knows less than the leader did, when it takes over.

use berth_testbed::eventually;
use berth_testbed::scene::Ingress;
use berth_testbed::sites::*;
use serde_json::{Value, json};

use crate::pair::*;

const LAGGING: [&str; 3] = ["ingresses", "endpointslices", "loadbalancerpolicies"];

fn with_login(ingress: Ingress) -> Ingress {
    let at = |path| format!("https://id.example.com{path}");
    let provider = json!({"issuer": at(""), "authorizationEndpoint": at("/authorize"), "tokenEndpoint": at("/token"),
        "userInfoEndpoint": at("/me"), "secretName": "login"});
    let ingress = ingress.with("auth-type", "oidc");
    ingress.with("auth-idp-oidc", &provider.to_string())
}

async fn rotate(pair: &Pair, value: &str) {
    let data = json!({"clientID": "shop", "clientSecret": value});
    let metadata = json!({"namespace": "shop", "name": "login"});
    pair.api.apply_json(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})).await;
    eventually("the rule has the secret", || async {
        let listeners = pair.aws.load_balancers().into_iter().flat_map(|one| one.listeners);
        let mut logins = listeners.flat_map(|listener| listener.rules).filter_map(|rule| rule.authentication);
        logins.any(|login| login.client_secret() == Some(value))
    })
    .await;
}

/// Waits until the leader has left its successor nothing to do.
async fn until_all_is_recorded(pair: &Pair) {
    eventually("the records say what AWS holds", || async {
        let is_served = |one: &Value| one["spec"]["applying"].is_null() && one["status"]["state"] == "Serving";
        let listeners = pair.aws.load_balancers().into_iter().flat_map(|one| one.listeners);
        let rules: u64 = listeners.map(|listener| listener.rules.len() as u64).sum();
        let recorded: u64 = pair.api.list("mlb").await.iter().filter_map(|one| one["status"]["rules"].as_u64()).sum();
        recorded == rules && pair.api.list("Placement").await.iter().all(is_served)
    })
    .await;
    pair.settle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_that_missed_everything_repeats_and_undoes_nothing() {
    let pair = Pair::led_with(&["--lease-duration", "1h", "--secret-poll-interval", "500ms"]).await;
    pair.service("shop", "api", 80, 1).await;
    with_login(ingress("shop/admin").zalando_certificate(&pair.certificate)).apply(&pair).await;
    ingress("shop/old").zalando_certificate(&certificate(&pair)).apply(&pair).await;
    rotate(&pair, "one").await;
    until_routed(&pair, "shop/old", "/", "web").await;

    // Its records stay current, while these caches, its Secrets and its inventory stand still.
    for kind in LAGGING {
        pair.api.deny("watch", kind).await;
    }
    let seldom = ["--sweep-interval", "1h", "--secret-poll-interval", "1h", "--certificate-poll-interval", "1h"];
    pair.start_standby(&[&LONG_LEASE[..], &seldom].concat()).await;
    for kind in LAGGING {
        pair.api.deny("list", kind).await;
    }
    pair.berth.killer().freeze();

    let spec = json!({"source": "builtin:by-certificate", "settings": {"keepEmptySeconds": 1}});
    let (kind, metadata) = ("LoadBalancerPolicy", json!({"name": "next"}));
    pair.api
        .apply_json(&json!({"apiVersion": "berth.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}))
        .await;
    let tuned = pair.web().with("healthcheck-path", "/healthz");
    tuned.and("/api", "api").apply(&pair).await;
    ingress("shop/new").zalando_certificate(&certificate(&pair)).apply(&pair).await;
    pair.delete("shop/old").await;
    rotate(&pair, "two").await;
    until_routed(&pair, WEB, "/api", "api").await;
    until_routed(&pair, "shop/new", "/", "web").await;
    pair.scale("shop/api", 3).await;
    until_registered(&pair, "shop/api").await;
    eventually("the policy is in force, and the old load balancer is gone", || async {
        let is_active = pair.api.get(kind, "next").await.unwrap()["status"]["state"] == "Active";
        is_active && pair.api.list("mlb").await.len() == 2 && pair.aws.load_balancers().len() == 2
    })
    .await;
    until_all_is_recorded(&pair).await;
    pair.first.stop().await;

    let before = pair.writes().len();
    pair.berth.killer().thaw();
    pair.takeover().await;
    pair.berth.expect_logged("leading").await;
    pair.api.allow_all().await;
    eventually("it has loaded the new policy", || async { pair.berth.log().matches("is in force").count() > 1 }).await;
    eventually("it has read every target group", || async {
        let mut reads = pair.aws.calls();
        reads.retain(|call| call.caller == pair.berth.caller() && call.action == "DescribeTargetHealth");
        pair.aws.target_groups().iter().all(|group| reads.iter().any(|call| call.mentions(&group.arn)))
    })
    .await;
    pair.assert_silent().await;
    assert_eq!(pair.writes()[before..], []);

    pair.delete("shop/new").await;
    pair.assert_took_turns().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_leader_reads_what_it_is_about_to_touch_and_waits_for_nothing_else() {
    let pair = Pair::led_with(&LONG_LEASE).await;
    pair.service("blog", "web", 80, 1).await;
    ingress("blog/web").zalando_certificate(&certificate(&pair)).apply(&pair).await;
    until_routed(&pair, "blog/web", "/", "web").await;
    let (touched, bystander) = (load_balancer_of(&pair, WEB).await, load_balancer_of(&pair, "blog/web").await);
    until_all_is_recorded(&pair).await;

    // With these, the reads that nothing waits for would come long after the test.
    pair.start_standby(&["--lease-duration", "1h", "--sweep-interval", "1h", "--aws-poll-interval", "1h"]).await;
    pair.first.kill();
    let before = pair.aws.calls().len();
    pair.web().and("/new", "web").apply(&pair).await;
    pair.scale(WEB, 2).await;
    pair.api.patch("Lease", LEASE, json!({"spec": {"holderIdentity": null}})).await;

    eventually("the edit is served", || async { has_rule_for(&pair, "/new") }).await;
    until_registered(&pair, WEB).await;
    let mut calls = pair.aws.calls().split_off(before);
    calls.retain(|call| call.caller == pair.berth.caller());
    let others = [bystander.arn, pair.target_group("blog/web").arn];
    assert_eq!(calls.iter().find(|call| others.iter().any(|arn| call.mentions(arn))), None);
    let position = |action: &str, arn: &str| {
        calls
            .iter()
            .position(|call| call.action == action && call.mentions(arn))
            .unwrap_or_else(|| panic!("no {action}"))
    };
    let (listener, group) = (&touched.listeners[0].arn, &pair.target_group(WEB).arn);
    assert!(position("DescribeRules", listener) < position("CreateRule", listener));
    assert!(position("DescribeTargetHealth", group) < position("RegisterTargets", group));
    pair.assert_took_turns().await;
}
