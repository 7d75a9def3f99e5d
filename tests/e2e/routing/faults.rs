//! One Ingress's fault stays its own, and what cannot be seen is not removed.

use berth_testbed::eventually;
use berth_testbed::json::id_of;
use berth_testbed::scene::{Ingress, Scene, condition_messages};
use serde_json::json;

const NO_SUCH_CERTIFICATE: &str =
    "arn:aws:acm:eu-central-1:123456789012:certificate/00000000-0000-4000-8000-000000000000";

/// `a` and `b` share a load balancer until `b` is given `spoilt`, whose warning has `word`.
async fn only_the_spoilt_neighbour_suffers(spoilt: impl Fn(Ingress, &str) -> Ingress, word: &str) {
    let scene = Scene::start(&[]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("a", &["web", "api"]).await;
    scene.services("b", &["web"]).await;
    let [a, b] = ["a", "b"].map(|name| {
        let host = format!("{name}.example.com");
        Ingress::host(&format!("{name}/web"), &host, "web").with("listen-ports", r#"[{"HTTPS": 443}]"#)
    });
    a.apply(&scene).await;
    b.apply(&scene).await;
    let watch = scene.watch("b/web", &[("https://b.example.com/", &["b/web"])]).await;
    assert_eq!(scene.address("a/web").await, scene.address("b/web").await);

    // The edit also drops the route that is being served.
    let edit = Ingress::host("b/web", "new.example.com", "web").with("listen-ports", r#"[{"HTTPS": 443}]"#);
    spoilt(edit, &certificate).apply(&scene).await;
    scene.expect_warning("b/web", &[word, "last accepted configuration"]).await;
    scene.berth.resume().await;

    a.prefix("a.example.com", "/api", "api").apply(&scene).await;
    scene.expect("a/web", &[("https://a.example.com/api", "a/api")]).await;
    assert_eq!(scene.warnings("a/web").await, [""; 0]);
    scene.delete("a/web").await;
    scene.expect("b/web", &[("https://a.example.com/", "404")]).await;

    b.prefix("mended.example.com", "/", "web").apply(&scene).await;
    scene.expect("b/web", &[("https://mended.example.com/", "b/web"), ("https://new.example.com/", "404")]).await;
    scene.assert_converged().await;
    watch.end();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_neighbour_gets_a_host_with_no_certificate() {
    only_the_spoilt_neighbour_suffers(|b, _| b.prefix("uncovered.example", "/", "web"), "uncovered.example").await;
}

#[tokio::test]
async fn a_neighbour_gets_a_value_that_only_aws_rejects() {
    let spoilt = |b: Ingress, certificate: &str| b.certificate(&format!("{certificate},{NO_SUCH_CERTIFICATE}"));
    only_the_spoilt_neighbour_suffers(spoilt, "CertificateNotFound").await;
}

#[tokio::test]
async fn a_live_ingress_gets_an_illegal_group_name_or_its_class_vanishes_and_aws_is_left_alone() {
    let scene = Scene::start(&[]).await;
    let class = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": "public"},
        "spec": {"controller": "berth.dev/berth"},
    });
    scene.api.apply_json(&class).await;
    scene.services("shop", &["web"]).await;
    let ingress = Ingress::host("shop/web", "shop.example.com", "web").class("public");
    ingress.apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    let address = scene.address("shop/web").await;

    let writes = scene.writes_during(async {
        ingress.clone().group("Not A Name!").apply(&scene).await;
        scene.expect_warning("shop/web", &["group.name", "last accepted configuration"]).await;
        scene.settle().await;
        scene.assert_silent_during(scene.berth.resume()).await;
        ingress.apply(&scene).await;
        scene.expect_state("shop/web", "Serving").await;

        scene.api.delete("IngressClass", "public").await;
        scene.expect_state("shop/web", "Stale").await;
        scene.assert_converged().await;
        assert_eq!(scene.published("shop/web").await, Some(address));
        scene.api.apply_json(&class).await;
        scene.expect_state("shop/web", "Serving").await;
    });
    assert_eq!(writes.await, [""; 0]);
}

#[tokio::test]
async fn listing_ingresses_is_forbidden_and_nothing_is_removed() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let ingress = Ingress::host("shop/web", "shop.example.com", "web");
    ingress.apply(&scene).await;
    let watch = scene.watch("shop/web", &[("http://shop.example.com/", &["shop/web"])]).await;
    scene.settle().await;

    scene.api.deny("list", "ingresses").await;
    scene.api.deny("watch", "ingresses").await;
    let restart = async {
        scene.berth.resume().await;
        scene.berth.expect_logged("forbidden").await;
    };
    scene.assert_silent_during(restart).await;

    scene.api.allow_all().await;
    ingress.prefix("new.example.com", "/", "web").apply(&scene).await;
    scene.expect("shop/web", &[("http://new.example.com/", "shop/web")]).await;
    watch.end();
}

#[tokio::test]
async fn a_foreign_security_group_refers_to_ours_and_the_namespace_is_deleted() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    Ingress::host("shop/web", "shop.example.com", "web").apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    let groups = scene.load_balancer("shop/web").await.security_groups;
    let is_its_own = |id: &&String| scene.aws.security_group(id).unwrap().tags.contains_key("berth.dev/load-balancer");
    let ours = groups.iter().find(is_its_own).unwrap();
    let foreign = scene.aws.add_security_group(&scene.network.vpc, "database", &[]);
    scene.aws.allow(&foreign, 5432..=5432, ours);

    // No controller manager runs here, so this does what it would do to a namespace.
    scene.api.delete("Namespace", "shop").await;
    scene.api.delete("Placement", &id_of(&scene.placement("shop/web").await.unwrap())).await;
    scene.api.delete("Service", "shop/web").await;
    scene.delete("shop/web").await;
    assert!(scene.aws.load_balancers().iter().flat_map(|one| &one.listeners).all(|one| one.rules.is_empty()));
    eventually("the namespace is empty", || async { scene.api.list("Placement").await.is_empty() }).await;
    eventually("the record names the blocker", || async {
        let messages: String = scene.api.list("ManagedLoadBalancer").await.iter().map(condition_messages).collect();
        if messages.contains(&foreign) { Ok(()) } else { Err(messages) }
    })
    .await;
    assert_eq!(scene.aws.load_balancers(), []);
    assert_eq!(scene.aws.security_group(&foreign).unwrap().rules.len(), 1);

    scene.berth.stop().await;
    scene.aws.by_hand("DeleteSecurityGroup", &[("GroupId", &foreign)]).unwrap();
    scene.berth.resume().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn the_only_ingress_is_deleted_and_applied_again_and_gets_its_load_balancer_back() {
    let scene = Scene::start(&["--policy-settings={}"]).await;
    let certificate = scene.certificate(&["secure.example.com"]);
    scene.services("shop", &["web"]).await;
    let all = [
        ("shop/plain", "http://plain.example.com/", Ingress::host("shop/plain", "plain.example.com", "web")),
        (
            "shop/secure",
            "https://secure.example.com/",
            Ingress::host("shop/secure", "secure.example.com", "web").certificate(&certificate),
        ),
    ];
    let apply_all = async || {
        let mut addresses = Vec::new();
        for (id, url, ingress) in &all {
            ingress.apply(&scene).await;
            scene.expect_backend(id, url, "shop/web").await;
            addresses.push(scene.address(id).await);
        }
        addresses
    };
    let before = apply_all().await;
    for ((id, url, _), address) in all.iter().zip(&before) {
        scene.delete(id).await;
        assert!(!scene.get_from(address, url).await.is_ok_and(|answer| answer.backend.is_some()));
    }
    scene.assert_converged().await;

    assert_eq!(apply_all().await, before);
    scene.assert_converged().await;
    assert_eq!(scene.aws.load_balancers().len(), 2);
}
