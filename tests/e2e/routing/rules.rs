//! Hosts, paths, their order, and edits to them.

use berth_simulator::{Scheme, TargetType, Unreachable};
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};
use serde_json::json;

#[tokio::test]
async fn an_ingress_with_no_annotations_is_served_and_leaves_nothing_behind() {
    let scene = Scene::start(&[]).await;
    scene.service("shop", "web", 80, 2).await;
    Ingress::host("shop/web", "shop.example.com", "web").apply(&scene).await;
    let answers = [("http://shop.example.com/cart?item=1", "shop/web"), ("http://other.example.com/", "404")];
    scene.expect("shop/web", &answers).await;

    let load_balancer = scene.load_balancer("shop/web").await;
    assert_eq!(load_balancer.scheme, Scheme::Internal);
    assert_eq!(load_balancer.listeners.iter().map(|listener| listener.port).collect::<Vec<_>>(), [80]);
    scene.expect_state("shop/web", "Serving").await;
    scene.assert_converged().await;
    assert_eq!(scene.warnings("shop/web").await, [""; 0]);
    assert!(scene.aws.writes().iter().all(|call| call.error_code().is_none()));
    scene.assert_silent_during(scene.berth.resume()).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn each_path_type_matches_as_kubernetes_defines_it() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["exact", "short", "long", "pattern", "rest"]).await;
    let ingress = Ingress::new("shop/web")
        .prefix("a.example.com", "/api", "short")
        .prefix("a.example.com", "/api/v2/", "long")
        .path("a.example.com", "Exact", "/api", "exact")
        .path("a.example.com", "Exact", "/docs/", "exact")
        .path("a.example.com", "ImplementationSpecific", "/img/*.pn?", "pattern")
        .path("b.example.com", "ImplementationSpecific", "", "rest");
    ingress.apply(&scene).await;
    let answers = [
        ("http://a.example.com/api", "shop/exact"),
        ("http://a.example.com/api/", "shop/short"),
        ("http://a.example.com/api/v1/items", "shop/short"),
        ("http://a.example.com/api/v2", "shop/long"),
        ("http://a.example.com/api/v2/items", "shop/long"),
        ("http://a.example.com/api/v22", "shop/short"),
        ("http://a.example.com/docs/", "shop/exact"),
        ("http://a.example.com/img/cats/tom.png", "shop/pattern"),
        ("http://b.example.com/anything/at/all", "shop/rest"),
        ("http://a.example.com/apix", "404"),
        ("http://a.example.com/API", "404"),
        ("http://a.example.com/docs", "404"),
        ("http://a.example.com/docs/more", "404"),
        ("http://a.example.com/img/tom.jpg", "404"),
    ];
    scene.expect("shop/web", &answers).await;
    scene.assert_converged().await;
    scene.expect("shop/web", &answers).await;
}

#[tokio::test]
async fn an_exact_host_beats_a_wildcard_which_beats_no_host_and_the_default_backend() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["exact", "wild", "any", "fallback"]).await;
    let ingress = Ingress::new("shop/web")
        .prefix("", "/status", "any")
        .prefix("*.example.com", "/", "wild")
        .prefix("www.example.com", "/", "exact")
        .prefix("api.eu.example.com", "/v1", "exact")
        .default_backend("fallback");
    ingress.apply(&scene).await;
    let answers = [
        ("http://www.example.com/status", "shop/exact"),
        ("http://a.example.com/status", "shop/wild"),
        ("http://elsewhere.example/status", "shop/any"),
        ("http://elsewhere.example/", "shop/fallback"),
        ("http://example.com/", "shop/fallback"),
        ("http://api.eu.example.com/v1", "shop/exact"),
        ("http://api.eu.example.com/v2", "shop/fallback"),
        ("http://a.b.example.com/", "shop/fallback"),
        ("http://a.b.example.com/status", "shop/any"),
    ];
    scene.expect("shop/web", &answers).await;
    scene.assert_converged().await;
    scene.expect("shop/web", &answers).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_wildcard_covers_one_label_unless_any_depth_is_asked_for() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let ingress = Ingress::host("shop/web", "*.example.com", "web");
    ingress.apply(&scene).await;
    let watch = scene.watch("shop/web", &[("http://a.example.com/", &["shop/web"])]).await;
    scene.expect("shop/web", &[("http://a.b.example.com/", "404"), ("http://example.com/", "404")]).await;

    ingress.clone().with("berth.dev/wildcard-hosts", "any-depth").apply(&scene).await;
    scene.expect("shop/web", &[("http://a.b.example.com/", "shop/web"), ("http://example.com/", "404")]).await;
    assert_eq!(scene.listener("shop/web", 80).await.rules.len(), 1);

    ingress.apply(&scene).await;
    scene.expect("shop/web", &[("http://a.b.example.com/", "404")]).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn ports_are_found_by_name_and_by_number() {
    let scene = Scene::start(&[]).await;
    scene.service_with_ports("shop", "web", &[("site", 80, json!(8080)), ("admin", 81, json!("named"))]).await;
    let ingress = Ingress::new("shop/web")
        .prefix("shop.example.com", "/by-name", "web:admin")
        .prefix("shop.example.com", "/by-number", "web:81")
        .prefix("shop.example.com", "/no-such-port", "web:metrics")
        .default_backend("web:site");
    ingress.apply(&scene).await;
    let answers = [
        ("http://shop.example.com/by-name", "shop/web:81"),
        ("http://shop.example.com/by-number", "shop/web:81"),
        ("http://shop.example.com/", "shop/web:80"),
        ("http://shop.example.com/no-such-port", "503"),
    ];
    scene.expect("shop/web", &answers).await;
    scene.expect_warning("shop/web", &["metrics"]).await;
    scene.assert_converged().await;
    assert_eq!(scene.aws.target_groups().len(), 2);
}

#[tokio::test]
async fn a_lower_group_order_beats_a_more_specific_rule() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "api"]).await;
    let web = Ingress::host("shop/web", "shop.example.com", "web").group("shop");
    web.apply(&scene).await;
    Ingress::new("shop/api").prefix("shop.example.com", "/api", "api").group("shop").apply(&scene).await;
    let urls =
        [("http://shop.example.com/api", &["shop/api", "shop/web"][..]), ("http://shop.example.com/", &["shop/web"])];
    let watch = scene.watch("shop/api", &urls).await;

    web.clone().with("group.order", "-1").apply(&scene).await;
    scene.expect("shop/api", &[("http://shop.example.com/api", "shop/web")]).await;
    scene.expect_warning("shop/api", &["can never match", "shop/web"]).await;

    web.with("group.order", "5").apply(&scene).await;
    scene.expect("shop/api", &[("http://shop.example.com/api", "shop/api")]).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn a_missing_service_gives_503_on_its_own_routes_until_it_appears() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    Ingress::host("shop/web", "shop.example.com", "web").prefix("shop.example.com", "/api", "api").apply(&scene).await;
    let watch = scene.watch("shop/web", &[("http://shop.example.com/", &["shop/web"])]).await;
    scene.expect("shop/web", &[("http://shop.example.com/api", "503")]).await;
    scene.expect_warning("shop/web", &["Service", "api"]).await;
    scene.assert_converged().await;

    scene.services("shop", &["api"]).await;
    scene.expect("shop/web", &[("http://shop.example.com/api", "shop/api")]).await;

    scene.api.delete("Service", "shop/api").await;
    scene.expect("shop/web", &[("http://shop.example.com/api", "503")]).await;
    eventually("its target group is gone", || async { scene.aws.target_groups().len() == 1 }).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn listeners_follow_the_certificate_the_tls_section_and_listen_ports() {
    let scene = Scene::start(&[]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    let ports = async |id| Vec::from_iter(scene.load_balancer(id).await.listeners.iter().map(|one| one.port));

    let named = Ingress::host("shop/named", "named.example.com", "web").certificate(&certificate);
    named.apply(&scene).await;
    Ingress::host("shop/tls", "tls.example.com", "web").tls(&["tls.example.com"]).group("tls").apply(&scene).await;
    scene
        .expect("shop/tls", &[("http://tls.example.com/", "shop/web"), ("https://tls.example.com/", "shop/web")])
        .await;
    scene.expect("shop/named", &[("https://named.example.com/", "shop/web")]).await;
    assert_eq!((ports("shop/named").await, ports("shop/tls").await), (vec![443], vec![80, 443]));

    let stated = Ingress::host("shop/stated", "stated.example.com", "web").certificate(&certificate);
    stated.clone().with("listen-ports", r#"[{"HTTP": 8080}, {"HTTPS": 8443}]"#).apply(&scene).await;
    let answers = [
        ("http://stated.example.com:8080/", "shop/web"),
        ("https://stated.example.com:8443/", "shop/web"),
        ("https://stated.example.com/", "404"),
        ("http://named.example.com:8080/", "404"),
    ];
    scene.expect("shop/stated", &answers).await;

    let watch = scene.watch("shop/named", &[("https://named.example.com/", &["shop/web"])]).await;
    stated.apply(&scene).await;
    scene.expect("shop/stated", &[("https://stated.example.com/", "shop/web")]).await;
    eventually("the unused listeners are gone", || async { ports("shop/stated").await == [443] }).await;
    scene.assert_converged().await;
    let closed = scene.request("shop/stated", "http://stated.example.com:8080/").await;
    assert_eq!(scene.aws.resolve(&closed), Err(Unreachable::Blocked));
    watch.end();
}

#[tokio::test]
async fn renaming_the_ingress_that_has_the_root_path_leaves_the_longer_path_with_its_owner() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "api"]).await;
    let root = |id| Ingress::host(id, "shop.example.com", "web");
    root("shop/a").apply(&scene).await;
    Ingress::new("shop/b").prefix("shop.example.com", "/api", "api").apply(&scene).await;
    let urls = [("http://shop.example.com/api", &["shop/api"][..]), ("http://shop.example.com/", &["shop/web"])];
    let watch = scene.watch("shop/b", &urls).await;

    root("shop/z").apply(&scene).await;
    scene.expect_warning("shop/z", &["shop/a", "had it first"]).await;
    scene.delete("shop/a").await;
    scene
        .expect("shop/z", &[("http://shop.example.com/", "shop/web"), ("http://shop.example.com/api", "shop/api")])
        .await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn deleting_the_first_of_thirty_hosts_writes_no_other_rule() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let numbered = |n| Ingress::host(&format!("shop/h{n:02}"), &format!("h{n:02}.example.com"), "web").group("all");
    for n in 0..30 {
        numbered(n).apply(&scene).await;
    }
    for n in 0..30 {
        scene.expect_backend(&format!("shop/h{n:02}"), &format!("http://h{n:02}.example.com/"), "shop/web").await;
    }
    assert_eq!(scene.writes_during(scene.delete("shop/h00")).await, ["DeleteRule"]);
    scene.expect("shop/h01", &[("http://h00.example.com/", "404")]).await;

    let added = scene.writes_during(async {
        numbered(0).apply(&scene).await;
        scene.expect("shop/h00", &[("http://h00.example.com/", "shop/web")]).await;
    });
    assert_eq!(added.await, ["CreateRule"]);
}

#[tokio::test]
async fn a_backend_changes_to_another_service_and_from_instance_to_ip_without_a_gap() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["old"]).await;
    scene.node_port_service("shop", "new", 80, 2).await;
    let to = |backend| Ingress::host("shop/web", "shop.example.com", backend).default_backend(backend);
    to("old").apply(&scene).await;
    let either = &["shop/old", "shop/new"][..];
    let watch = scene.watch("shop/web", &[("http://shop.example.com/", either), ("http://any.example/", either)]).await;
    let expect_only = async |kind| {
        let types = || scene.aws.target_groups().iter().map(|group| group.target_type).collect::<Vec<_>>();
        eventually("only the new target group is left", || async { types() == [kind] }).await;
        scene
            .expect("shop/web", &[("http://shop.example.com/", "shop/new"), ("http://any.example/", "shop/new")])
            .await;
    };

    to("new").apply(&scene).await;
    expect_only(TargetType::Instance).await;
    to("new").with("target-type", "ip").apply(&scene).await;
    expect_only(TargetType::Ip).await;
    scene.assert_converged().await;
    watch.end();
    scene.assert_nothing_leaks().await;
}
