//! Which Ingresses are claims, and what ends a claim.

use berth_testbed::json::id_of;
use berth_testbed::{Bed, eventually};
use serde_json::json;

use crate::support::*;

async fn class(bed: &Bed, name: &str, controller: &str, is_default: bool) {
    let annotations = json!({"ingressclass.kubernetes.io/is-default-class": is_default.to_string()});
    let class = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"controller": controller},
    });
    bed.api.apply_json(&class).await;
}

/// Waits until exactly these are served, and checks that the rest are as their authors left them.
async fn assert_claimed(bed: &Bed, claimed: &[&str]) {
    for id in claimed {
        until_proxied(bed, id).await;
    }
    bed.settle().await;
    for other in bed.api.list("Ingress").await.iter().filter(|one| !claimed.contains(&id_of(one).as_str())) {
        assert!(other["metadata"]["finalizers"].is_null(), "{other}");
        assert_eq!((bed.published(&id_of(other)).await, bed.placement(&id_of(other)).await), (None, None));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_ingress_is_claimed_by_flag_by_ingress_class_or_by_default() {
    let bed = proxied_bed().await;
    let shared = certificate(&bed);
    let new = |id| ingress(id).zalando_certificate(&shared);
    class(&bed, "edge", "berth.dev/berth", false).await;
    class(&bed, "sibling", "berth.dev/other", false).await;
    for one in [
        new("shop/flagged").class("public"),
        new("shop/annotated").classless().with("kubernetes.io/ingress.class", "private"),
        new("shop/by-object").class("edge"),
        new("shop/classless").classless(),
        new("shop/nginx").class("nginx"),
        new("shop/sibling").class("sibling"),
        new("shop/unflagged"),
    ] {
        one.apply(&bed).await;
    }
    bed.berth.omit_default("--preset");
    bed.berth.start(&["--target-mode=nodes", "--ingress-class=public", "--ingress-class=private"]);
    assert_claimed(&bed, &["shop/flagged", "shop/annotated", "shop/by-object"]).await;

    class(&bed, "edge", "berth.dev/berth", true).await;
    until_proxied(&bed, "shop/classless").await;

    new("shop/flagged").class("nginx").apply(&bed).await;
    eventually("it is released", || async { bed.placement("shop/flagged").await.is_none() }).await;
    assert_claimed(&bed, &["shop/annotated", "shop/by-object", "shop/classless"]).await;

    let served = bed.aws.snapshot();
    bed.api.delete("IngressClass", "edge").await;
    for id in ["shop/by-object", "shop/classless"] {
        until_claim_says(&bed.api, id, "Accepted", "the last accepted configuration stays").await;
        until_proxied(&bed, id).await;
    }
    assert_eq!(bed.aws.snapshot(), served);
}

#[tokio::test(flavor = "multi_thread")]
async fn narrowing_the_namespaces_removes_nothing() {
    let bed = bed().await;
    let (at_first, shared) = (bed.aws.snapshot(), certificate(&bed));
    let served = ["shop/web", "blog/shared", "blog/alone"];
    bed.service("shop", "web", 80, 1).await;
    bed.service("blog", "web", 80, 1).await;
    for (id, certificate) in served.into_iter().zip([&shared, &shared, &certificate(&bed)]) {
        ingress(id).zalando_certificate(certificate).apply(&bed).await;
    }
    ingress("wiki/web").zalando_certificate(&shared).apply(&bed).await;
    bed.berth.start(&["--namespace", "shop", "--namespace", "blog"]);
    for id in served {
        until_routed(&bed, id, "/", "web").await;
    }
    bed.settle().await;
    assert_eq!(bed.placement("wiki/web").await, None);
    bed.api.delete("Ingress", "wiki/web").await;

    let written = bed.aws.writes().len();
    bed.berth.restart(&["--namespace", "shop"]).await;
    bed.berth.expect_ready().await;
    bed.let_it_sweep(2).await;
    assert_eq!(bed.writes_after(written), [""; 0]);

    // Nor does it when the last Ingress in view goes.
    bed.api.delete("Ingress", "shop/web").await;
    bed.settle().await;
    bed.let_it_sweep(1).await;
    for id in ["blog/shared", "blog/alone"] {
        let answer = bed.get(id, &https(id, "/")).await.unwrap();
        assert_eq!(answer.backend.as_deref(), Some("blog/web"));
    }

    bed.berth.restart(&[]).await;
    delete(&bed.api, "blog/shared").await;
    delete(&bed.api, "blog/alone").await;
    until_restored(&bed, &at_first).await;
}
