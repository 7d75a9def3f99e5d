//! Services as claims: which are taken, how they share, and their Elastic IPs.

use berth_simulator::{Backend, Flow, Kind, Protocol, Scheme};
use berth_testbed::json::{id_of, split_id, text};
use berth_testbed::scene::Scene;
use berth_testbed::{Berth, eventually, eventually_is};
use serde_json::{Value, json};

use crate::BERTH;

pub const DB: &str = "Service/shop/db";
const CACHE: &str = "Service/shop/cache";
const PROXY: &str = include_str!("manifests/proxy.yaml");
const PLACEHOLDER: &str = "arn:aws:acm:us-west-2:XXXXXXXX:certificate/XXXXXX-XXXXXXX";

#[derive(Clone)]
pub struct Service(pub Value);

fn id(claim: &str) -> &str {
    claim.trim_start_matches("Service/")
}

impl Service {
    pub fn new(claim: &str, port: u16) -> Self {
        let (namespace, name) = split_id(id(claim));
        let ports = json!([{"name": "main", "port": port, "targetPort": 8080}]);
        Self(json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {"type": "LoadBalancer", "loadBalancerClass": "berth.dev/nlb", "selector": {"app": name}, "ports": ports},
        }))
    }

    /// A key without a prefix gets the usual one.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        let prefix = if key.contains('/') { "" } else { "service.beta.kubernetes.io/aws-load-balancer-" };
        self.0["metadata"]["annotations"][format!("{prefix}{key}")] = value.into();
        self
    }

    pub fn spec(mut self, field: &str, value: Value) -> Self {
        self.0["spec"][field] = value;
        self
    }

    fn classless(mut self) -> Self {
        self.0["spec"].as_object_mut().unwrap().remove("loadBalancerClass");
        self
    }

    /// With one pod.
    pub async fn apply(&self, scene: &Scene) {
        scene.api.apply_json(&self.0).await;
        scene.back(&id_of(&self.0), 1).await;
    }
}

pub fn answer(scene: &Scene, flow: &Flow) -> String {
    let resolution = scene.aws.resolve_flow(flow).ok();
    resolution.as_ref().and_then(|it| it.backend()).map(ToString::to_string).unwrap_or_default()
}

async fn expect_served(scene: &Scene, claim: &str, port: u16, backend: &str) {
    let read = async || answer(scene, &Flow::tcp(&scene.published(claim).await.unwrap_or_default(), port));
    eventually_is(read, backend).await;
}

async fn expect_event(scene: &Scene, claim: &str, reason: &str, words: &str) {
    eventually(&format!("{claim} has an Event {reason} that says {words}"), || async {
        let events = scene.api.events("Service", id(claim)).await;
        let is_it = |event: &Value| event["reason"] == reason && text(&event["message"]).contains(words);
        if events.iter().any(is_it) { Ok(()) } else { Err(scene.explain(claim).await) }
    })
    .await;
}

#[tokio::test]
async fn only_our_services_are_taken_and_each_is_let_go_by_its_own_edit() {
    let scene = Scene::start(&[]).await;
    let annotated = |claim| Service::new(claim, 6379).classless().with("type", "external");
    let mut held = annotated("shop/held");
    held.0["metadata"]["finalizers"] = json!(["service.kubernetes.io/load-balancer-cleanup"]);
    let other = Service::new("shop/other", 80).spec("loadBalancerClass", json!("example.com/lb"));
    for service in [Service::new(DB, 5432), annotated(CACHE), held, other, annotated("shop/cloud").with("type", "nlb")]
    {
        service.apply(&scene).await;
    }
    expect_served(&scene, DB, 5432, "shop/db").await;
    expect_event(&scene, DB, "Serving", "served at").await;
    let plan = scene.live(&["plan", "--live"]).await;
    for words in ["(network, internal,", "--claim-annotated-services would", "--load-balancer-class example.com/lb"] {
        assert!(plan.contains(words), "{plan}");
    }

    scene.berth.restart(&["--claim-annotated-services"]).await;
    expect_served(&scene, CACHE, 6379, "shop/cache").await;
    scene.assert_converged().await;
    assert_eq!((scene.aws.load_balancers().len(), scene.api.list("Placement").await.len()), (2, 2));

    annotated(CACHE).with("type", "nlb").apply(&scene).await;
    scene.api.patch("Service", id(DB), json!({"spec": {"type": "ClusterIP"}})).await;
    scene.assert_nothing_leaks().await;
    for claim in [DB, CACHE] {
        let finalizers = async || scene.api.get("Service", id(claim)).await.unwrap()["metadata"]["finalizers"].take();
        eventually_is(finalizers, Value::Null).await;
        assert_eq!(scene.published(claim).await, None);
    }
}

#[tokio::test]
async fn the_manifests_of_an_ingress_proxy_are_public_and_reach_only_nodes_with_a_pod() {
    let scene = Scene::start(&[]).await;
    scene.api.apply(&PROXY.replace(PLACEHOLDER, &scene.certificate(&["shop.example.com"]))).await;
    for (claim, secure) in [("Service/edge/passes", Protocol::Tcp), ("Service/edge/ends", Protocol::Tls)] {
        scene.back(id(claim), 1).await;
        let stored = scene.api.get("Service", id(claim)).await.unwrap();
        let checked = u16::try_from(stored["spec"]["healthCheckNodePort"].as_u64().unwrap()).unwrap();
        for node in scene.nodes() {
            let has_pod = node.name == scene.pods(id(claim))[0].node;
            scene.aws.set_backend(&node.instance.id, checked, Backend::kube_proxy(has_pod));
        }
        expect_served(&scene, claim, 80, &format!("{}:80", id(claim))).await;
        let found = scene.load_balancer(claim).await;
        assert_eq!((found.kind, found.scheme), (Kind::Network, Scheme::InternetFacing));
        assert_eq!(found.listeners.iter().map(|it| it.protocol).collect::<Vec<_>>(), [Protocol::Tcp, secure]);
        let crosses = async || scene.load_balancer(claim).await.attributes["load_balancing.cross_zone.enabled"].clone();
        eventually_is(crosses, "true").await;
        let flow = Flow::tls(&found.dns_name, 443, "shop.example.com");
        eventually_is(async || answer(&scene, &flow), format!("{}:443", id(claim))).await;
        for group in found.target_groups() {
            let health = async || scene.aws.targets(group).iter().filter(|it| it.reason.is_none()).count();
            eventually_is(health, 1_usize).await;
        }
    }
    expect_event(&scene, "Service/edge/ends", "Warning", "connection-idle-timeout").await;
    scene.assert_converged().await;
    scene.delete("Service/edge/passes").await;
    scene.delete("Service/edge/ends").await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn plan_shows_services_and_their_faults_without_a_cluster() {
    let berth = Berth::new(BERTH);
    let plan = async |output, input: &str| {
        berth.command_with_input(&["plan", "-f", "-", "--strict", "-o", output], input).await
    };
    let report: Value = serde_json::from_str(&plan("json", PROXY).await.success()).unwrap();
    for built in [0, 1].map(|index| &report["loadBalancers"][index]) {
        assert_eq!((text(&built["type"]), text(&built["scheme"])), ("network", "internet-facing"), "{report:#}");
    }
    let page = plan("text", PROXY).await.success();
    assert!(page.contains("TLS:443 with arn:") && page.contains("-> edge/ends:443"), "{page}");
    assert!(plan("mermaid", PROXY).await.success().contains("network, internet-facing"));

    let refused = plan("text", &PROXY.replace("ssl-ports: https", "ssl-ports: tls")).await;
    assert_eq!(refused.status, Some(1));
    assert!(refused.stdout.contains("Service/edge/ends: ssl-ports"), "{}", refused.stdout);
    let misspelt = plan("text", &PROXY.replace("externalTrafficPolicy: Local", "loadBalancerSourceRange: []")).await;
    assert!(misspelt.stderr.contains("did you mean loadBalancerSourceRanges?"), "{}", misspelt.stderr);
}

#[tokio::test]
async fn services_of_one_group_share_until_their_ports_clash() {
    let scene = Scene::start(&[]).await;
    let member = |claim, port| Service::new(claim, port).with("berth.dev/group", "data");
    member(DB, 5432).apply(&scene).await;
    expect_served(&scene, DB, 5432, "shop/db").await;
    member(CACHE, 5432).apply(&scene).await;
    expect_event(&scene, CACHE, "Conflict", "Service/shop/db already has port 5432").await;
    member(CACHE, 6379).apply(&scene).await;
    expect_served(&scene, CACHE, 6379, "shop/cache").await;
    assert_eq!(scene.address(CACHE).await, scene.address(DB).await);
    scene.assert_converged().await;

    scene.delete(DB).await;
    assert_eq!(scene.load_balancer(CACHE).await.listeners.len(), 1);
    expect_served(&scene, CACHE, 6379, "shop/cache").await;
    scene.delete(CACHE).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn an_elastic_ip_is_never_asked_for_twice() {
    let scene = Scene::start(&["--move-drain", "1s"]).await;
    let eips = [(); 4].map(|()| scene.aws.add_elastic_ip(&[]));
    let subnets = scene.network.public_subnets[..2].join(",");
    let fixed = |a: usize, b: usize| {
        let service = Service::new(DB, 5432).with("scheme", "internet-facing").with("subnets", &subnets);
        service.with("eip-allocations", &format!("{},{}", eips[a], eips[b]))
    };
    fixed(0, 1).apply(&scene).await;
    expect_served(&scene, DB, 5432, "shop/db").await;
    let first = scene.load_balancer(DB).await;
    assert_eq!(first.mappings[&scene.network.public_subnets[1]].allocation.as_ref(), Some(&eips[1]));

    let refused = async {
        fixed(0, 2).apply(&scene).await;
        expect_event(&scene, DB, "AddressInUse", &eips[0]).await;
    };
    assert_eq!(scene.writes_during(refused).await, [""; 0]);
    assert_eq!(answer(&scene, &Flow::tcp(&first.dns_name, 5432)), "shop/db");

    fixed(2, 3).apply(&scene).await;
    let held = async || eips.each_ref().map(|id| scene.aws.elastic_ip_holder(id).is_some());
    eventually_is(held, [false, false, true, true]).await;
    expect_served(&scene, DB, 5432, "shop/db").await;
    scene.assert_converged().await;
    scene.delete(DB).await;
    eventually_is(held, [false; 4]).await;
}
