//! A quota is full: a newcomer goes elsewhere or is refused, while edits and removals still work.

use std::net::Ipv4Addr;

use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene, Watch};
use serde_json::json;

async fn serve(scene: &Scene, ingress: Ingress, name: &str, backend: &str) -> String {
    ingress.apply(scene).await;
    let id = format!("shop/{name}");
    scene.expect_backend(&id, &format!("https://{name}.example.com/"), &format!("shop/{backend}")).await;
    scene.address(&id).await
}

#[tokio::test]
async fn the_rule_quota_is_full_and_a_newcomer_goes_to_a_sibling() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.rules_per_load_balancer = 3).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web", "next"]).await;
    let shared = |name, backend| Ingress::site(name, backend).certificate(&certificate);
    let first = serve(&scene, shared("a", "web"), "a", "web").await;
    for name in ["b", "c"] {
        assert_eq!(serve(&scene, shared(name, "web"), name, "web").await, first);
    }
    let urls = [("https://a.example.com/", &["shop/web", "shop/next"][..]), ("https://b.example.com/x", &["shop/web"])];
    let watch = scene.watch("shop/a", &urls).await;
    assert_ne!(serve(&scene, shared("d", "web"), "d", "web").await, first);

    assert_eq!(serve(&scene, shared("a", "next"), "a", "next").await, first);
    Ingress::new("shop/b").prefix("b.example.com", "/x", "web").certificate(&certificate).apply(&scene).await;
    Ingress::host("shop/c", "renamed.example.com", "web").certificate(&certificate).apply(&scene).await;
    scene.expect("shop/a", &[("https://b.example.com/", "404"), ("https://renamed.example.com/", "shop/web")]).await;

    scene.delete("shop/c").await;
    assert_eq!(serve(&scene, shared("e", "web"), "e", "web").await, first);
    scene.assert_converged().await;
    assert_ne!(scene.address("shop/d").await, first);
    watch.end();
    scene.assert_no_quota_error();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn the_rule_quota_is_full_and_a_named_group_refuses_a_newcomer_until_there_is_room() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.rules_per_load_balancer = 3).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    let member = |name| Ingress::site(name, "web").certificate(&certificate).group("all");
    for name in ["a", "b", "c"] {
        serve(&scene, member(name), name, "web").await;
    }
    let watch = scene.watch("shop/a", &[("https://a.example.com/", &["shop/web"])]).await;
    member("d").apply(&scene).await;
    scene.expect_warning("shop/d", &["rules", "3"]).await;
    member("a").prefix("more.example.com", "/", "web").apply(&scene).await;
    scene.expect_warning("shop/a", &["rules", "last accepted configuration"]).await;
    scene.assert_converged().await;

    scene.delete("shop/b").await;
    scene.expect("shop/a", &[("https://more.example.com/", "shop/web")]).await;
    scene.delete("shop/c").await;
    scene.expect("shop/d", &[("https://d.example.com/", "shop/web")]).await;
    assert_eq!(scene.aws.load_balancers().len(), 1);
    watch.end();
    scene.assert_no_quota_error();
}

#[tokio::test]
async fn the_target_group_quota_is_full() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.target_groups_per_load_balancer = 3).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["a", "b", "c", "a2", "b2"]).await;
    let shared = |name, backend| Ingress::site(name, backend).certificate(&certificate);
    let first = serve(&scene, shared("a", "a"), "a", "a").await;
    assert_eq!(serve(&scene, shared("b", "b"), "b", "b").await, first);
    let urls =
        [("https://a.example.com/", &["shop/a", "shop/a2"][..]), ("https://b.example.com/", &["shop/b", "shop/b2"])];
    let watch = scene.watch("shop/a", &urls).await;
    assert_ne!(serve(&scene, shared("c", "c"), "c", "c").await, first);

    // Both need the one spare place.
    shared("a", "a2").apply(&scene).await;
    assert_eq!(serve(&scene, shared("b", "b2"), "b", "b2").await, first);
    scene.expect("shop/b", &[("https://a.example.com/", "shop/a2")]).await;
    scene.assert_converged().await;
    watch.end();
    scene.assert_no_quota_error();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn the_certificate_quota_is_full() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.certificates_per_load_balancer = 2).await;
    scene.services("shop", &["web"]).await;
    let issue = |name: &str| scene.certificate(&[&format!("{name}.example.com")]);
    let member = |name, certificate: &str| Ingress::site(name, "web").certificate(certificate).group("all");
    let old = [issue("a"), issue("b")];
    serve(&scene, member("a", &old[0]), "a", "web").await;
    serve(&scene, member("b", &old[1]), "b", "web").await;
    member("c", &issue("c")).apply(&scene).await;
    scene.expect_warning("shop/c", &["certificates", "2"]).await;

    let urls = [("https://a.example.com/", &["shop/web"][..]), ("https://b.example.com/", &["shop/web"])];
    let watch = scene.watch("shop/a", &urls).await;
    member("a", &issue("a")).apply(&scene).await;
    member("b", &issue("b")).apply(&scene).await;
    for arn in &old {
        eventually("the replaced certificate is free", || async { scene.aws.remove_certificate(arn) }).await;
    }
    watch.end();

    scene.delete("shop/a").await;
    scene.expect("shop/c", &[("https://c.example.com/", "shop/web"), ("https://b.example.com/", "shop/web")]).await;
    scene.assert_converged().await;
    scene.assert_no_quota_error();
}

#[tokio::test]
async fn the_quota_of_the_load_balancers_security_group_is_full() {
    let flags = ["--quota=security-group-rules=3", "--default-scheme=internet-facing"];
    let scene = Scene::with_quotas(&flags, |quotas| quotas.rules_per_security_group = 3).await;
    scene.services("shop", &["web"]).await;
    let from = |ranges| Ingress::site("a", "web").group("all").with("inbound-cidrs", ranges);
    from("203.0.113.0/24,192.0.2.0/24").apply(&scene).await;
    let watch = scene.watch("shop/a", &[("http://a.example.com/", &["shop/web"])]).await;
    let request = scene.request("shop/a", "http://a.example.com/").await;
    let admits = |client: [u8; 4]| scene.aws.resolve(&request.clone().client(Ipv4Addr::from(client))).is_ok();

    Ingress::site("b", "web").group("all").with("listen-ports", r#"[{"HTTP": 8080}]"#).apply(&scene).await;
    scene.expect_warning("shop/b", &["security-group-rules", "3"]).await;

    // The client of the watch is in both the old range and the one that replaces it.
    from("203.0.113.0/25,198.51.100.0/24").apply(&scene).await;
    eventually("both ranges are replaced", || async {
        admits([198, 51, 100, 1]) && !admits([192, 0, 2, 1]) && !admits([203, 0, 113, 200])
    })
    .await;

    from("203.0.113.0/25").apply(&scene).await;
    scene.expect("shop/b", &[("http://b.example.com:8080/", "shop/web")]).await;
    scene.assert_converged().await;
    watch.end();
    scene.assert_no_quota_error();
}

#[tokio::test]
async fn the_quota_of_the_workers_security_group_is_nearly_full() {
    let flags = ["--quota=security-group-rules=4"];
    let scene = Scene::with_quotas(&flags, |quotas| quotas.rules_per_security_group = 4).await;
    let (mut ingress, mut watches) = (Ingress::new("shop/web"), Vec::new());
    const BACKENDS: [&str; 5] = ["shop/p1", "shop/p2", "shop/p3", "shop/p4", "shop/p5"];
    for (backend, port) in BACKENDS.chunks(1).zip(8001..) {
        let name = backend[0].trim_start_matches("shop/");
        scene.service_with_ports("shop", name, &[("http", 80, json!(port))]).await;
        ingress = ingress.prefix("shop.example.com", &format!("/{name}"), name);
        ingress.apply(&scene).await;
        watches.push(scene.watch("shop/web", &[(&format!("http://shop.example.com/{name}"), backend)]).await);
    }
    scene.assert_converged().await;
    watches.into_iter().for_each(Watch::end);
    scene.assert_no_quota_error();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn the_regions_quota_of_load_balancers_is_full_and_a_newcomer_waits() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.load_balancers = 1).await;
    scene.services("shop", &["web"]).await;
    Ingress::site("a", "web").apply(&scene).await;
    scene.expect("shop/a", &[("http://a.example.com/", "shop/web")]).await;
    Ingress::site("b", "web").apply(&scene).await;
    scene.expect_warning("shop/b", &["load-balancers", "(1)"]).await;
    scene.assert_converged().await;

    scene.delete("shop/a").await;
    scene.expect("shop/b", &[("http://b.example.com/", "shop/web")]).await;
    scene.assert_no_quota_error();
}
