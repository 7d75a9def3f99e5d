//! Other installations and other controllers in the same cluster.

use berth_simulator::Scheme;
use berth_testbed::json::items;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Bed, Berth, eventually};
use serde_json::json;

use crate::BERTH;

/// A second installation, called `other`, with the same cluster id and VPC.
async fn start_other(scene: &Scene) -> Berth {
    let other = Berth::new(BERTH);
    other.use_cluster(&scene.api).await.use_aws(&scene.server.endpoint(), &scene.aws.config().region);
    other.set_default("--cluster-id", Bed::CLUSTER_ID).set_default("--vpc-id", &scene.network.vpc);
    other.start(&["--controller-id=other", "--ingress-class=other", r#"--policy-settings={"keepEmptySeconds": 0}"#]);
    other
}

#[tokio::test]
async fn two_installations_serve_side_by_side_and_hand_an_ingress_over() {
    let scene = Scene::start(&[]).await;
    let _other = start_other(&scene).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    let named = |name: &str| Ingress::site(name, "web").certificate(&certificate);
    // The policy gives both the same name for their load balancer.
    named("ours").apply(&scene).await;
    named("theirs").class("other").apply(&scene).await;
    scene.expect("shop/ours", &[("https://ours.example.com/", "shop/web")]).await;
    let watch = scene.watch("shop/theirs", &[("https://theirs.example.com/", &["shop/web"])]).await;
    scene.assert_converged().await;
    let theirs = scene.address("shop/theirs").await;
    assert_ne!(scene.address("shop/ours").await, theirs);

    named("ours").class("other").apply(&scene).await;
    eventually("the first installation has tidied up", || async { scene.aws.load_balancers().len() == 1 }).await;
    scene.expect("shop/ours", &[("https://ours.example.com/", "shop/web")]).await;
    scene.assert_converged().await;
    let handed = scene.api.get("Ingress", "shop/ours").await.unwrap();
    assert_eq!(handed["metadata"]["finalizers"], json!(["berth.dev/other"]));
    assert_eq!(scene.address("shop/ours").await, theirs);
    watch.end();
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn another_controllers_ingress_and_load_balancer_are_left_alone() {
    let scene = Scene::start(&[]).await;
    let tags = [("kubernetes:application", "kube-ingress-aws-controller"), ("ClusterID", Bed::CLUSTER_ID)];
    let foreign =
        scene.aws.add_foreign_load_balancer("old", Scheme::Internal, &scene.network.private_subnets, &[], &tags);
    scene.services("shop", &["web"]).await;
    Ingress::host("shop/nginx", "shop.example.com", "web").class("nginx").apply(&scene).await;
    let status = json!({"loadBalancer": {"ingress": [{"hostname": foreign.dns_name}]}});
    let nginx = scene.api.patch_status("Ingress", "shop/nginx", status).await;
    let mut classless = Ingress::host("shop/classless", "classless.example.com", "web");
    classless.0["spec"].as_object_mut().unwrap().remove("ingressClassName");
    let classless = scene.api.apply_json(&classless.0).await;

    Ingress::host("shop/web", "shop.example.com", "web").apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    scene.delete("shop/web").await;
    eventually("only the foreign one is left", || async { scene.aws.load_balancers() == [foreign.clone()] }).await;
    scene.assert_converged().await;
    for (id, before) in [("shop/nginx", nginx), ("shop/classless", classless)] {
        assert_eq!(scene.api.get("Ingress", id).await, Some(before));
        assert!(scene.api.events("Ingress", id).await.is_empty());
    }
}

#[tokio::test]
async fn an_ingress_that_changes_to_another_class_is_released() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let member = |name: &str| Ingress::site(name, "web").group("all");
    for name in ["stays", "goes", "taken"] {
        member(name).apply(&scene).await;
        scene.expect_backend(&format!("shop/{name}"), &format!("http://{name}.example.com/"), "shop/web").await;
    }
    let watch = scene.watch("shop/stays", &[("http://stays.example.com/", &["shop/web"])]).await;

    // The new controller of `taken` has written its own address by the time that Berth looks.
    scene.berth.stop().await;
    member("taken").class("nginx").apply(&scene).await;
    let status = json!({"loadBalancer": {"ingress": [{"hostname": "nginx.example"}]}});
    scene.api.patch_status("Ingress", "shop/taken", status).await;
    scene.berth.resume().await;
    member("goes").class("nginx").apply(&scene).await;

    for (id, address) in [("shop/goes", None), ("shop/taken", Some("nginx.example"))] {
        eventually(&format!("{id} is released"), || async {
            let object = scene.api.get("Ingress", id).await.unwrap();
            items(&object["metadata"]["finalizers"]).is_empty() && scene.placement(id).await.is_none()
        })
        .await;
        assert_eq!(scene.published(id).await.as_deref(), address);
    }
    scene.expect("shop/stays", &[("http://goes.example.com/", "404"), ("http://taken.example.com/", "404")]).await;
    scene.assert_converged().await;
    watch.end();
}
