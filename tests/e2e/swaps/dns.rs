//! The old side of a move stays while DNS still leads to it.

use berth_testbed::{Dns, assert_mentions, eventually};
use serde_json::json;

use crate::scene::*;

/// The Ingresses share a load balancer, whose DNS name is given too.
async fn with_resolver(ids: &[&str], flags: &[&str]) -> (SwapScene, Dns, String) {
    let dns = Dns::start().await;
    let address = dns.address().to_string();
    let own = ["--move-dns-resolver", &address, "--move-drain", "0s", "--aws-poll-interval", "100ms"];
    let (scene, _) = SwapScene::serving(ids, &[&own, flags].concat()).await;
    let old = scene.address(ids[0]).await;
    (scene, dns, old)
}

/// Gives the new address.
async fn move_away(scene: &SwapScene, id: &str, old: &str) -> String {
    scene.annotate(id, json!({SCHEME: "internal"})).await;
    eventually("the address changes", || async { scene.published(id).await.filter(|new| new != old) }).await
}

async fn expect_gone_from(scene: &SwapScene, id: &str, old: &str) {
    eventually(&format!("{id} has left its old side"), || async { !scene.is_served_at(id, old).await }).await;
}

async fn expect_more_rounds(dns: &Dns, name: &str) {
    let asked = || dns.asked().iter().filter(|asked| *asked == name).count();
    let before = asked();
    eventually("it is looked up a few more times", || async { asked() > before + 9 }).await;
}

#[tokio::test]
async fn a_hand_made_cname_that_nobody_updates_keeps_the_old_side_serving() {
    // DNS does not keep the capital letter of the load balancer's name.
    let settings = r#"{"namePrefix": "Acme", "keepEmptySeconds": 0}"#;
    let flags = ["--policy", "builtin:tenancy", "--policy-settings", settings];
    let (scene, dns, old) = with_resolver(&["shop/a"], &flags).await;
    assert_mentions(&scene.aws.load_balancers()[0].name, &["Acme"]);
    let host = host("shop/a");
    dns.set_cname(&host, &old);
    let new = move_away(&scene, "shop/a", &old).await;
    assert_mentions(scene.expect_reason("shop/a", "WaitingForDNS", "StillResolves").await, &[&host, &old, &new]);
    scene.settle().await;
    let events = scene.api.events("Ingress", "shop/a").await;
    assert!(events.iter().any(|event| event["reason"] == "WaitingForDNS" && event["type"] == "Warning"));

    scene.assert_silent_during(scene.berth.resume()).await;
    dns.set_a(&old, &scene.aws.addresses(&old));
    dns.set_cname("edge.example.com", &old);
    dns.set_cname(&host, "edge.example.com");
    expect_more_rounds(&dns, &host).await;
    assert!(scene.is_served_at("shop/a", &old).await);

    dns.set_a(&new, &scene.aws.addresses(&new));
    dns.set_cname("edge.example.com", &new);
    scene.expect_grouped(alone).await;
}

#[tokio::test]
async fn address_records_and_a_failing_resolver_hold_only_their_own_claims() {
    let ids = ["shop/a-alias", "shop/a-failing", "shop/a-hasty", "shop/a-unknown"];
    let [alias, failing, hasty, unknown] = ids;
    let (scene, dns, old) = with_resolver(&ids, &[]).await;
    let addresses = scene.aws.addresses(&old);
    dns.set_a(&old, &addresses);
    dns.set_a(&host(alias), &addresses[..1]);
    dns.set_failing(&host(failing));
    dns.set_cname(&host(hasty), &old);
    scene.annotate(hasty, json!({DRAIN: "0s"})).await;
    for id in ids {
        move_away(&scene, id, &old).await;
    }
    expect_gone_from(&scene, hasty, &old).await;
    expect_gone_from(&scene, unknown, &old).await;
    scene.expect_reason(alias, "WaitingForDNS", "StillResolves").await;
    scene.expect_reason(failing, "WaitingForDNS", "NoAnswer").await;
    expect_more_rounds(&dns, &host(alias)).await;
    assert!(scene.is_served_at(alias, &old).await && scene.is_served_at(failing, &old).await);

    let new = scene.aws.addresses(&scene.address(alias).await);
    dns.set_a(&host(alias), &new);
    expect_gone_from(&scene, alias, &old).await;
    assert!(scene.is_served_at(failing, &old).await);
    dns.set_a(&host(failing), &new);
    scene.expect_grouped(together).await;
}

#[tokio::test]
async fn a_host_that_leads_to_the_old_side_only_by_ipv6_keeps_it_serving() {
    let id = "shop/a-alias";
    let (scene, dns, old) = with_resolver(&[id], &[]).await;
    let address = |last| [std::net::Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, last)];
    dns.set_a(&old, &address(1));
    dns.set_a(&host(id), &address(1));
    move_away(&scene, id, &old).await;
    scene.expect_reason(id, "WaitingForDNS", "StillResolves").await;
    assert!(scene.is_served_at(id, &old).await);
    dns.set_a(&host(id), &address(2));
    expect_gone_from(&scene, id, &old).await;
}
