//! Which pods and nodes are registered, and readiness gates.

use std::collections::BTreeMap;

use berth_simulator::{Health, TargetType};
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Bed, Node, eventually};
use serde_json::json;

const URL: &str = "http://web.example.com/";

async fn serve(scene: &Scene, names: &[&str]) {
    let id = "shop/web";
    let rule = |ingress: Ingress, name: &&str| ingress.prefix(&format!("{name}.example.com"), "/", name);
    names.iter().fold(Ingress::new(id), rule).apply(scene).await;
    for name in names {
        scene.expect_backend(id, &format!("http://{name}.example.com/"), &format!("shop/{name}")).await;
    }
}

fn instances(nodes: &[Node]) -> Vec<String> {
    nodes.iter().map(|node| node.instance.id.clone()).collect()
}

async fn expect_all_pods(scene: &Scene, service: &str) {
    scene.expect_targets(service, scene.pods(service).iter().map(|pod| pod.address)).await;
}

#[tokio::test]
async fn auto_mode_takes_nodes_for_a_node_port_and_otherwise_pods() {
    let scene = Scene::start(&[]).await;
    scene.service("shop", "web", 80, 2).await;
    let node_port = scene.node_port_service("shop", "ported", 80, 1).await;
    serve(&scene, &["web", "ported"]).await;
    expect_all_pods(&scene, "shop/web").await;
    scene.expect_targets("shop/ported", instances(&scene.nodes())).await;
    for (service, port) in [("shop/web", Bed::POD_PORT), ("shop/ported", node_port)] {
        assert!(scene.aws.targets(&scene.target_group(service).arn).iter().all(|target| target.port == port));
    }

    scene.add_node().await;
    scene.remove_node(&scene.nodes()[0]).await;
    scene.expect_targets("shop/ported", instances(&scene.nodes())).await;
    scene.assert_converged().await;
}

#[tokio::test]
async fn ip_mode_takes_pods_in_spite_of_a_node_port() {
    let scene = Scene::start(&["--target-mode=ip"]).await;
    scene.node_port_service("shop", "web", 80, 2).await;
    serve(&scene, &["web"]).await;
    assert_eq!(scene.target_group("shop/web").target_type, TargetType::Ip);
    expect_all_pods(&scene, "shop/web").await;
}

#[tokio::test]
async fn instance_mode_gives_503_for_a_service_without_a_node_port() {
    let scene = Scene::start(&["--target-mode=instance"]).await;
    scene.node_port_service("shop", "web", 80, 1).await;
    scene.services("shop", &["inner"]).await;
    Ingress::host("shop/web", "web.example.com", "web")
        .prefix("web.example.com", "/inner", "inner")
        .apply(&scene)
        .await;
    scene.expect("shop/web", &[(URL, "shop/web"), ("http://web.example.com/inner", "503")]).await;
    scene.expect_warning("shop/web", &["inner", "NodePort"]).await;
    assert_eq!(scene.target_group("shop/web").target_type, TargetType::Instance);
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn nodes_mode_also_registers_workers_outside_any_auto_scaling_group() {
    let scene = Scene::start(&["--target-mode=nodes"]).await;
    scene.run_proxy(9999);
    let certificate = scene.certificate(&["web.example.com"]);
    let early = scene.add_node_to(None).await;
    Ingress::host("shop/web", "web.example.com", "web").certificate(&certificate).apply(&scene).await;
    scene.expect_backend("shop/web", "https://web.example.com/", Bed::PROXY).await;
    scene.expect_targets("nodes", instances(&scene.nodes())).await;

    let late = scene.add_node_to(None).await;
    scene.expect_targets("nodes", instances(&scene.nodes())).await;
    scene.remove_node(&early).await;
    scene.expect_targets("nodes", instances(&scene.nodes())).await;

    let label = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    scene.api.patch("Node", &late.name, label).await;
    scene.expect_targets("nodes", instances(&scene.nodes()[..3])).await;
    scene.assert_converged().await;
}

#[tokio::test]
async fn a_pod_change_costs_one_target_call_and_no_listener_or_rule() {
    let scene = Scene::start(&[]).await;
    scene.service("shop", "web", 80, 2).await;
    serve(&scene, &["web"]).await;
    let scale = async |count| {
        scene.scale("shop/web", count).await;
        expect_all_pods(&scene, "shop/web").await;
    };
    assert_eq!(scene.writes_during(scale(5)).await, ["RegisterTargets"]);
    assert_eq!(scene.writes_during(scale(2)).await, ["DeregisterTargets"]);

    let pods = scene.pods("shop/web");
    let writes = scene.writes_during(async {
        scene.set_pod_ready(&pods[0], false).await;
        scene.expect_targets("shop/web", [pods[1].address]).await;
    });
    assert_eq!(writes.await, ["DeregisterTargets"]);
}

#[tokio::test]
async fn a_gated_pod_is_registered_before_it_is_ready_and_let_through_once_healthy() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    serve(&scene, &["web"]).await;
    let usual = scene.aws.config().delays.health;
    scene.aws.force_health(scene.pods("shop/web")[0].address, Bed::POD_PORT, Some(Health::Healthy));
    scene.aws.configure(|config| config.delays.health = usual * 100_000);

    let pod = scene.add_gated_pod("shop/web").await;
    expect_all_pods(&scene, "shop/web").await;
    scene.aws.force_health(pod.address, Bed::POD_PORT, Some(Health::Unhealthy));
    scene.assert_converged().await;
    assert!(!scene.gate_is_open(&pod).await);

    let writes = scene.writes_during(async {
        scene.aws.force_health(pod.address, Bed::POD_PORT, Some(Health::Healthy));
        eventually("the gate opens", || scene.gate_is_open(&pod)).await;
        scene.set_pod_ready(&pod, true).await;
    });
    assert_eq!(writes.await, [""; 0]);
}

#[tokio::test]
async fn a_gated_pod_that_will_not_be_registered_is_let_through_at_once() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["unrouted"]).await;
    let alone = scene.add_gated_pod("shop/unrouted").await;
    eventually("the gate opens with no Ingress at all", || scene.gate_is_open(&alone)).await;

    scene.node_port_service("shop", "web", 80, 1).await;
    serve(&scene, &["web"]).await;
    let behind_nodes = scene.add_gated_pod("shop/web").await;
    eventually("the gate opens behind a node port", || scene.gate_is_open(&behind_nodes)).await;
    scene.assert_converged().await;
    scene.expect_targets("shop/web", instances(&scene.nodes())).await;
}

#[tokio::test]
async fn every_node_turns_unknown_at_once_and_only_a_deleted_pod_is_deregistered() {
    let scene = Scene::start(&[]).await;
    scene.service("shop", "web", 80, 3).await;
    scene.node_port_service("shop", "ported", 80, 1).await;
    serve(&scene, &["web", "ported"]).await;
    let urls = [(URL, &["shop/web"][..]), ("http://ported.example.com/", &["shop/ported"])];
    let watch = scene.watch("shop/web", &urls).await;

    let writes = scene.writes_during(async {
        for node in scene.nodes() {
            let conditions = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
            scene.api.patch_status("Node", &node.name, conditions).await;
        }
        // Kubernetes marks a node's pods unready some time after the node.
        scene.settle().await;
        for pod in scene.pods("shop/web") {
            scene.set_pod_ready(&pod, false).await;
        }
        scene.assert_converged().await;
        scene.assert_silent_during(scene.berth.resume()).await;
        scene.scale("shop/web", 2).await;
        expect_all_pods(&scene, "shop/web").await;
    });
    assert_eq!(writes.await, ["DeregisterTargets"]);
    watch.end();
}

#[tokio::test]
async fn a_node_that_is_tainted_for_removal_or_labelled_for_exclusion_is_deregistered() {
    let scene = Scene::start(&[]).await;
    scene.add_node().await;
    scene.node_port_service("shop", "web", 80, 1).await;
    serve(&scene, &["web"]).await;
    let watch = scene.watch("shop/web", &[(URL, &["shop/web"])]).await;
    let nodes = scene.nodes();
    scene.api.patch("Node", &nodes[3].name, json!({"spec": {"unschedulable": true}})).await;

    let taint = |key| json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
    let label = json!({"metadata": {"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": ""}}});
    let patches = [taint("karpenter.sh/disrupted"), taint("ToBeDeletedByClusterAutoscaler"), label];
    for (index, patch) in patches.into_iter().enumerate() {
        scene.api.patch("Node", &nodes[index].name, patch).await;
        scene.expect_targets("shop/web", instances(&nodes[index + 1..])).await;
    }
    scene.api.patch("Node", &nodes[1].name, json!({"spec": {"taints": null}})).await;
    scene.expect_targets("shop/web", [&nodes[1].instance.id, &nodes[3].instance.id]).await;
    scene.assert_converged().await;
    watch.end();
}

#[tokio::test]
async fn pods_outnumber_the_target_quota_and_a_stable_balanced_subset_stays_current() {
    let scene = Scene::with_quotas(&[], |quotas| quotas.targets_per_load_balancer = 6).await;
    scene.service("shop", "web", 80, 12).await;
    serve(&scene, &["web"]).await;
    let expect_two_live_pods_in_each_zone = async || {
        let check = || async {
            let (targets, mut by_node) = (scene.targets("shop/web"), BTreeMap::<_, usize>::new());
            for pod in scene.pods("shop/web").into_iter().filter(|pod| targets.contains(&pod.address.to_string())) {
                *by_node.entry(pod.node).or_default() += 1;
            }
            if by_node.values().eq(&[2, 2, 2]) { Ok(targets) } else { Err((by_node, targets)) }
        };
        eventually("each worker, and so each zone, has two targets", check).await
    };
    let before = expect_two_live_pods_in_each_zone().await;
    scene.expect_warning("shop/web", &["6", "12", "quota"]).await;

    let writes = scene.writes_during(async {
        scene.scale("shop/web", 15).await;
        scene.berth.resume().await;
    });
    assert_eq!(writes.await, [""; 0]);

    scene.scale("shop/web", 9).await;
    let after = expect_two_live_pods_in_each_zone().await;
    let mut survivors = scene.pods("shop/web").into_iter().map(|pod| pod.address.to_string());
    assert!(survivors.all(|address| after.contains(&address) || !before.contains(&address)));

    let left_out = scene.add_gated_pod("shop/web").await;
    eventually("a gated pod for which there is no room is let through", || scene.gate_is_open(&left_out)).await;
    scene.assert_converged().await;
    scene.assert_no_quota_error();
}
