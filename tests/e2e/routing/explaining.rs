//! `berth route` and the warnings of `berth plan`, held against what real requests get.

use berth_testbed::Berth;
use berth_testbed::json::text;
use berth_testbed::scene::{Ingress, Scene};
use serde_json::Value;

use crate::BERTH;

fn ingresses() -> [Ingress; 2] {
    let web = Ingress::host("shop/web", "shop.example.com", "web")
        .path("shop.example.com", "Exact", "/login", "api")
        .prefix("*.example.com", "/", "web")
        .prefix("", "/status", "api");
    let api = Ingress::new("shop/api").prefix("shop.example.com", "/api", "api");
    [web, api.prefix("shop.example.com", "/gone", "missing")].map(|ingress| ingress.group("shop"))
}

fn manifests(ingresses: &[Ingress]) -> String {
    ingresses.iter().map(|ingress| format!("---\n{}\n", ingress.0)).collect()
}

#[tokio::test]
async fn route_agrees_with_real_requests() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "api"]).await;
    for ingress in ingresses() {
        ingress.apply(&scene).await;
    }
    scene
        .expect("shop/api", &[("http://shop.example.com/api", "shop/api"), ("http://a.example.com/", "shop/web")])
        .await;
    scene.settle().await;
    let name = scene.load_balancer("shop/web").await.name;
    let snapshot =
        scene.berth.command(&["snapshot", "--cluster-id", "playground", "--vpc-id", &scene.network.vpc]).await;
    let folder = berth_testbed::scratch_folder();
    let file = folder.path().join("snapshot.json");
    std::fs::write(&file, snapshot.success()).unwrap();

    for (url, expected) in [
        ("http://shop.example.com/api/items?page=2", "shop/api:80"),
        ("http://SHOP.example.com/apix", "shop/web:80"),
        ("http://shop.example.com/%61pi", "shop/api:80"),
        ("http://shop.example.com/api/../login", "shop/api:80"),
        ("http://shop.example.com/api%2Fitems", "shop/web:80"),
        ("http://shop.example.com/gone", "503"),
        ("http://a.example.com/status", "shop/web:80"),
        ("http://a.b.example.com/status", "shop/api:80"),
        ("http://a.b.example.com/", "404"),
    ] {
        let output = scene.berth.command(&["route", url, "--snapshot", file.to_str().unwrap(), "-o", "json"]).await;
        let answer = &serde_json::from_str::<Value>(&output.success()).unwrap()["answers"][0];
        let real = scene.get("shop/web", url).await.unwrap();
        assert_eq!(answer["served"], real.backend.is_some(), "{url}");
        let real = real.backend.map_or(real.status.to_string(), |backend| format!("{backend}:80"));
        assert_eq!((text(&answer["to"]), real.as_str()), (expected, expected), "{url}");
        assert_eq!(answer["loadBalancer"], name);
    }
}

#[tokio::test]
async fn route_explains_a_request_from_manifests_alone() {
    let berth = Berth::new(BERTH);
    let route = async |url| berth.command_with_input(&["route", url, "-f", "-"], manifests(&ingresses())).await;
    for (url, lines) in [
        ("http://shop.example.com/api/items", &["/api or /api/*", "Ingress/shop/api", "Service shop/api:80"][..]),
        ("http://a.b.example.com/", &["with 404", "covers one label"]),
        ("https://shop.example.com/", &["nobody", "no HTTPS listener on port 443"]),
    ] {
        let output = route(url).await.success();
        assert!(lines.iter().all(|line| output.contains(line)), "{url}:\n{output}");
    }
    let output = route("shop.example.com/api").await;
    assert_eq!(output.status, Some(2));
    assert!(output.stderr.contains("is not a URL"), "{}", output.stderr);
}

#[tokio::test]
async fn plan_warns_of_a_rule_that_can_never_match() {
    let berth = Berth::new(BERTH);
    let plan = async |all: &[Ingress]| berth.command_with_input(&["plan", "-f", "-"], manifests(all)).await.success();
    assert!(!plan(&ingresses()).await.contains("never match"));

    let [web, api] = ingresses();
    let output = plan(&[web.with("group.order", "-1"), api]).await;
    let warnings: Vec<_> = output.lines().filter(|line| line.contains("can never match")).collect();
    assert_eq!(warnings.len(), 2, "{output}");
    assert!(warnings.iter().all(|line| line.trim().starts_with("Ingress/shop/api") && line.contains("shop/web")));
}
