//! More Ingresses than one load balancer holds.

use std::time::Duration;

use berth_simulator::{Config, Request};
use berth_testbed::eventually_within;
use berth_testbed::json::{id_of, text};
use berth_testbed::scene::{Ingress, Scene};

const PATIENCE: Duration = Duration::from_secs(400);

/// Waits until each Ingress `namespace/name` serves `name.example.com` from the backend that `backend` gives its id.
async fn expect_all_served(scene: &Scene, backend: impl Fn(String) -> String) {
    let check = || async {
        // Listing hundreds of Ingresses without a pause would take the time that the controller needs.
        tokio::time::sleep(Duration::from_secs(1)).await;
        for ingress in scene.api.list("Ingress").await {
            let address = text(&ingress["status"]["loadBalancer"]["ingress"][0]["hostname"]);
            let host = format!("{}.example.com", text(&ingress["metadata"]["name"]));
            let outcome = scene.aws.resolve(&Request::https(address, &host, "/"));
            if !outcome.as_ref().is_ok_and(|it| it.backend() == Some(&backend(id_of(&ingress)))) {
                return Err((host, outcome));
            }
        }
        Ok(())
    };
    eventually_within(PATIENCE, "every Ingress is served", check).await.unwrap();
}

fn rule_counts(scene: &Scene) -> Vec<usize> {
    let mut counts: Vec<_> = scene.aws.load_balancers().iter().map(|one| one.listeners[0].rules.len()).collect();
    counts.sort_unstable();
    counts
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_hundred_and_fifty_ingresses_on_one_certificate_take_three_load_balancers() {
    let scene = Scene::unstarted(Config::quick()).await;
    let certificate = scene.certificate(&["*.example.com"]);
    let mut ingresses = Vec::new();
    for n in 0..250 {
        let (namespace, name) = (format!("team-{}", n % 10), format!("app-{n}"));
        scene.service(&namespace, &name, 80, 1).await;
        let ingress = Ingress::host(&format!("{namespace}/{name}"), &format!("{name}.example.com"), &name);
        ingresses.push(ingress.certificate(&certificate));
    }
    // Half are there at the start, and half arrive while those are being built.
    for (n, ingress) in ingresses.iter().enumerate() {
        if n == 125 {
            scene.berth.start(&[]);
        }
        ingress.apply(&scene).await;
    }
    expect_all_served(&scene, |id| id).await;
    scene.expect("team-9/app-249", &[("https://app-249.example.com/", "team-9/app-249")]).await;

    assert_eq!(rule_counts(&scene), [60, 95, 95]);
    assert_eq!(scene.aws.target_groups().len(), 250);
    scene.assert_no_quota_error();
    scene.assert_converged().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hundred_and_one_ingresses_for_one_service_port_take_one_target_group_on_each_load_balancer() {
    let scene = Scene::start(&[]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.service("shop", "web", 80, 2).await;
    for n in 0..101 {
        let ingress = Ingress::host(&format!("shop/h{n}"), &format!("h{n}.example.com"), ["web:80", "web:http"][n % 2]);
        ingress.certificate(&certificate).apply(&scene).await;
    }
    expect_all_served(&scene, |_| "shop/web".into()).await;

    assert_eq!(rule_counts(&scene), [6, 95]);
    assert!(scene.aws.load_balancers().iter().all(|one| one.target_groups().len() == 1));
    assert_eq!(scene.aws.target_groups().len(), 2);
    scene.assert_no_quota_error();
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}
