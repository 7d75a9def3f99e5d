//! The main uses on moto, so that they do not rest on the simulator alone.

use std::collections::{BTreeMap, BTreeSet};

use berth_sandbox::fixtures;
use berth_testbed::elb::types::{Action, Listener, Rule};
use berth_testbed::json::text;
use berth_testbed::{
    ApiServer, Berth, Imds, Moto, MotoCluster, MotoLoadBalancer, MotoTargetGroup, Picture, eventually,
};
use serde_json::json;

use crate::support::*;

const CLUSTER: &str = "playground";

/// A controller that finds everything through instance metadata.
struct MotoBed {
    berth: Berth,
    api: ApiServer,
    moto: Moto,
    cluster: MotoCluster,
    at_first: Picture,
    imds: Imds,
}

impl MotoBed {
    async fn new() -> Self {
        let (api, moto) = tokio::join!(ApiServer::lease(), Moto::start());
        let cluster = moto.add_cluster(CLUSTER).await;
        let imds = Imds::start(&cluster.instances[0], Moto::REGION).await;
        let berth = Berth::new(BERTH);
        berth.use_cluster(&api).await.use_aws(&moto.endpoint(), Moto::REGION).use_metadata(&imds);
        berth.set_default("--aws-poll-interval", "500ms").set_default("--sweep-interval", "4s");
        Self { at_first: moto.picture().await, berth, api, moto, cluster, imds }
    }

    async fn certificate(&self) -> String {
        self.moto.add_certificate(&["*.example.com"]).await
    }

    async fn until_served(&self, id: &str) -> String {
        until_claim_says(&self.api, id, "Ready", "Serving").await;
        eventually(&format!("Ingress {id} has an address"), || async {
            let object = self.api.get("Ingress", id).await?;
            object["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str().map(str::to_owned)
        })
        .await
    }

    async fn until<T: PartialEq + std::fmt::Debug>(&self, expected: T, view: impl Fn(&Picture) -> T) -> Picture {
        eventually(&format!("moto shows {expected:?}"), || async {
            let picture = self.moto.picture().await;
            let seen = view(&picture);
            if seen == expected { Ok(picture) } else { Err(seen) }
        })
        .await
    }

    /// Each sweep lists the region's load balancers, and so marks the controller's progress.
    async fn let_it_sweep(&self, times: usize) {
        let is_sweep = |action: &str, body: &str| action == "DescribeLoadBalancers" && !body.contains("member");
        let sweeps = || self.moto.calls().iter().filter(|call| is_sweep(&call.action, &call.body)).count();
        let before = sweeps();
        eventually("the controller sweeps", || async { sweeps() >= before + times }).await;
    }

    async fn assert_restart_writes_nothing(&self) {
        self.let_it_sweep(2).await;
        self.berth.stop().await;
        let before = (self.moto.writes().len(), self.api.controller_writes().len());
        self.berth.resume().await;
        self.berth.expect_ready().await;
        self.let_it_sweep(2).await;
        assert_eq!(self.moto.writes()[before.0..], []);
        assert_eq!(self.api.controller_writes()[before.1..], []);
    }

    async fn until_restored(&self) {
        eventually("no record is left", || async { leftovers(&self.api).await.pop().map_or(Ok(()), Err) }).await;
        self.until(self.at_first.clone(), Picture::clone).await;
    }

    /// Makes a Node of each worker, and gives their addresses.
    async fn add_nodes(&self) -> Vec<String> {
        let found = self.moto.ec2.describe_instances().send().await.unwrap();
        let mut addresses = Vec::new();
        for instance in found.reservations().iter().flat_map(|reservation| reservation.instances()) {
            let (id, address) = (instance.instance_id().unwrap(), instance.private_ip_address().unwrap());
            let zone = instance.placement().and_then(|placement| placement.availability_zone()).unwrap();
            let spec = json!({"providerID": format!("aws:///{zone}/{id}")});
            self.api
                .apply_json(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": id}, "spec": spec}))
                .await;
            let status = json!({
                "addresses": [{"type": "InternalIP", "address": address}],
                "conditions": [{"type": "Ready", "status": "True"}],
            });
            self.api.patch_status("Node", id, status).await;
            addresses.push(address.to_owned());
        }
        addresses
    }

    /// A Service in `shop` with these endpoints. Gives its node port, if its type has one.
    async fn service(&self, name: &str, kind: &str, addresses: &[String]) -> Option<i32> {
        let endpoints = addresses.iter().map(|address| json!({"addresses": [address], "conditions": {"ready": true}}));
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": "shop", "name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": [{"name": "http", "port": 8080}],
            "endpoints": endpoints.collect::<Vec<_>>(),
        });
        self.api.apply_json(&slice).await;
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": "shop", "name": name},
            "spec": {"type": kind, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]},
        });
        serde_json::from_value(self.api.apply_json(&service).await["spec"]["ports"][0]["nodePort"].take()).unwrap()
    }
}

fn names(picture: &Picture) -> Vec<String> {
    picture.load_balancers.iter().map(|one| one.name.clone()).collect()
}

fn at<'a>(picture: &'a Picture, dns_name: &str) -> &'a MotoLoadBalancer {
    picture.load_balancers.iter().find(|one| one.description.dns_name() == Some(dns_name)).unwrap()
}

/// The target groups that get requests, in whichever of its two forms the action names them.
fn forwards<'a>(picture: &'a Picture, actions: &[Action]) -> Vec<&'a MotoTargetGroup> {
    let weighted = actions.iter().filter_map(Action::forward_config).flat_map(|config| config.target_groups());
    let weighted = weighted.filter(|one| one.weight() != Some(0)).filter_map(|one| one.target_group_arn());
    let arns: BTreeSet<_> = weighted.chain(actions.iter().filter_map(Action::target_group_arn)).collect();
    picture.target_groups.iter().filter(|group| arns.contains(group.description.target_group_arn().unwrap())).collect()
}

fn only_listener(load_balancer: &MotoLoadBalancer) -> (&Listener, Vec<&Rule>) {
    let [(listener, rules)] = &load_balancer.listeners[..] else { panic!("{:?}", load_balancer.listeners) };
    assert_eq!((listener.protocol().unwrap().as_str(), listener.port()), ("HTTPS", Some(443)));
    (listener, rules.iter().filter(|rule| rule.is_default() != Some(true)).collect())
}

async fn assert_fronts_the_workers(bed: &MotoBed, picture: &Picture, dns_name: &str, certificate: &str) {
    let load_balancer = at(picture, dns_name);
    assert_eq!(load_balancer.name, name_for(CLUSTER, certificate));
    let description = &load_balancer.description;
    assert_eq!(description.r#type().unwrap().as_str(), "application");
    assert_eq!(description.scheme().unwrap().as_str(), "internet-facing");
    assert_eq!(description.security_groups(), [bed.cluster.security_group.as_str()]);
    let subnets: BTreeSet<_> = description.availability_zones().iter().filter_map(|zone| zone.subnet_id()).collect();
    assert_eq!(subnets, bed.cluster.public_subnets.iter().map(String::as_str).collect());

    let system = bed.api.get("Namespace", "kube-system").await.unwrap();
    assert_mentions(&load_balancer.tags["berth.dev/installation"], &[text(&system["metadata"]["uid"]), "berth"]);
    assert_eq!(load_balancer.tags["kubernetes:application"], "kube-ingress-aws-controller");
    assert_eq!(load_balancer.tags["ClusterID"], CLUSTER);

    let (listener, rules) = only_listener(load_balancer);
    assert_eq!(
        listener.certificates().iter().map(|one| one.certificate_arn()).collect::<Vec<_>>(),
        [Some(certificate)]
    );
    assert!(rules.is_empty(), "{rules:?}");

    let [group] = forwards(picture, listener.default_actions())[..] else { panic!("{listener:?}") };
    assert_eq!(group.tags["berth.dev/installation"], load_balancer.tags["berth.dev/installation"]);
    assert_eq!(group.description.port(), Some(9999));
    assert_eq!(group.description.health_check_path(), Some("/kube-system/healthz"));
    assert!(
        picture.attachments[&bed.cluster.auto_scaling_group].contains(group.description.target_group_arn().unwrap())
    );
    let targets: BTreeSet<_> = group.targets.iter().map(|(id, _)| id).collect();
    assert_eq!(targets, bed.cluster.instances.iter().collect());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_certificate_gets_a_load_balancer_and_another_policy_decides_otherwise() {
    let bed = MotoBed::new().await;
    let (first, second) = (bed.certificate().await, bed.certificate().await);
    let claims = [("shop/web", &first, "red"), ("blog/web", &first, "blue"), ("shop/admin", &second, "red")];
    let apply_all = async || {
        for (id, certificate, team) in claims {
            bed.api.apply_json(&ingress(id).classless().zalando_certificate(certificate).label("team", team).0).await;
        }
    };
    let delete_all = async || {
        for (id, ..) in claims {
            delete(&bed.api, id).await;
        }
    };
    let addresses = async || futures::future::join_all(claims.map(|(id, ..)| bed.until_served(id))).await;

    bed.berth.start(&["--preset", "zalando", "--policy-settings", DELETE_AT_ONCE]);
    apply_all().await;
    let served_at = addresses().await;
    let picture = bed.moto.picture().await;
    assert_eq!((picture.load_balancers.len(), picture.target_groups.len()), (2, 2));
    for (address, (_, certificate, _)) in served_at.iter().zip(claims) {
        assert_fronts_the_workers(&bed, &picture, address, certificate).await;
    }
    assert_eq!(picture.security_groups, bed.at_first.security_groups);
    assert_eq!(bed.imds.requests()[0], "PUT /latest/api/token");
    bed.assert_restart_writes_nothing().await;
    delete_all().await;
    bed.until_restored().await;

    // This one groups by team, names after the team, and keeps what is empty.
    bed.berth.restart(&["--preset", "zalando", "--policy", fixtures::BY_LABEL]).await;
    apply_all().await;
    let served_at = addresses().await;
    let picture = bed.moto.picture().await;
    assert_eq!(names(&picture), ["blue-lb", "red-lb"]);
    for (address, (.., team)) in served_at.iter().zip(claims) {
        assert_eq!(at(&picture, address).name, format!("{team}-lb"));
        assert_eq!(at(&picture, address).tags["team"], team);
    }
    delete_all().await;
    for name in ["blue-lb", "red-lb"] {
        until_load_balancer_says(&bed.api, name, "Kept", "a team keeps its DNS name").await;
    }
    bed.let_it_sweep(1).await;
    assert_eq!(names(&bed.moto.picture().await), ["blue-lb", "red-lb"]);
}

/// The backend of each rule, by its first host and its shortest path.
fn routes(picture: &Picture) -> BTreeMap<String, String> {
    let rules = picture.load_balancers.iter().flat_map(|one| &one.listeners).flat_map(|(_, rules)| rules);
    let route = |rule: &Rule| {
        let conditions = || rule.conditions().iter();
        let host = conditions().find_map(|one| one.host_header_config()?.values().first())?;
        let path = conditions().filter_map(|one| one.path_pattern_config()).flat_map(|one| one.values()).min()?;
        let backends = forwards(picture, rule.actions()).into_iter().map(|group| &*group.tags["berth.dev/backend"]);
        Some((format!("{host}{path}"), backends.collect::<Vec<_>>().join(" and ")))
    };
    rules.filter_map(route).collect()
}

fn targets(picture: &Picture) -> BTreeMap<String, BTreeSet<(String, Option<i32>)>> {
    picture.target_groups.iter().map(|group| (group.tags["berth.dev/backend"].clone(), group.targets.clone())).collect()
}

fn table<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

async fn certificates(moto: &Moto, listener: &Listener) -> BTreeSet<String> {
    let request = moto.elb.describe_listener_certificates().set_listener_arn(listener.listener_arn.clone());
    request.send().await.unwrap().certificates().iter().filter_map(|one| one.certificate_arn.clone()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn routes_to_pods_and_node_ports_are_made_edited_and_removed() {
    let bed = MotoBed::new().await;
    // moto finds an interface by its primary address only, so these pods are on the host network.
    let pods = bed.add_nodes().await;
    bed.service("web", "ClusterIP", &pods[..2]).await;
    let node_port = bed.service("api", "NodePort", &pods[..1]).await;
    let on = |ids: &[String], port| ids.iter().map(|id| (id.clone(), port)).collect::<BTreeSet<_>>();
    let (first, second) = (bed.certificate().await, bed.certificate().await);
    let grouped = |id| ingress(id).with("alb.ingress.kubernetes.io/group.name", "shop");

    bed.berth.start(&["--policy-settings", DELETE_AT_ONCE]);
    bed.api.apply_json(&grouped("shop/a").zalando_certificate(&first).and("/api", "api").0).await;
    let address = bed.until_served("shop/a").await;
    bed.until(table([("shop-a.example.com/*", "shop/web:80"), ("shop-a.example.com/api", "shop/api:80")]), routes)
        .await;
    let instances = ("shop/api:80".to_owned(), on(&bed.cluster.instances, node_port));
    let expected = |pods| BTreeMap::from([instances.clone(), ("shop/web:80".to_owned(), on(pods, Some(8080)))]);
    bed.until(expected(&pods[..2]), targets).await;
    let admitted = |picture: &Picture| {
        let nodes =
            picture.security_groups.iter().filter(|one| one.group_id() == Some(&bed.cluster.node_security_group));
        let ranges: Vec<_> =
            nodes.flat_map(|one| one.ip_permissions()).map(|one| one.from_port..=one.to_port).collect();
        [Some(8080), node_port].map(|port| ranges.iter().any(|range| range.contains(&port)))
    };
    bed.until([true, true], admitted).await;

    bed.service("web", "ClusterIP", &pods[1..]).await;
    bed.api.apply_json(&grouped("shop/a").zalando_certificate(&first).and("/v2", "api").0).await;
    bed.api.apply_json(&grouped("shop/b").zalando_certificate(&second).0).await;
    assert_eq!(bed.until_served("shop/b").await, address);
    bed.until(expected(&pods[1..]), targets).await;
    let of_a = [("shop-a.example.com/*", "shop/web:80"), ("shop-a.example.com/v2", "shop/api:80")];
    let picture = bed.until(table([of_a[0], of_a[1], ("shop-b.example.com/*", "shop/web:80")]), routes).await;
    let (listener, _) = only_listener(at(&picture, &address));
    assert_eq!(certificates(&bed.moto, listener).await, BTreeSet::from([first.clone(), second]));
    bed.assert_restart_writes_nothing().await;

    delete(&bed.api, "shop/b").await;
    assert_eq!(routes(&bed.moto.picture().await), table(of_a));
    let is_alone = || async { certificates(&bed.moto, listener).await == BTreeSet::from([first.clone()]) };
    eventually("the second certificate is off the listener", is_alone).await;
    delete(&bed.api, "shop/a").await;
    bed.until_restored().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_of_the_load_balancer_are_set_and_undone() {
    let bed = MotoBed::new().await;
    bed.service("web", "NodePort", &[]).await;
    let subnets = bed.cluster.private_subnets[..2].join(",");
    let stated = [
        ("load-balancer-attributes", "idle_timeout.timeout_seconds=5"),
        ("listener-attributes.HTTP-80", "routing.http.response.server.enabled=false"),
        ("tags", "team=red"),
        ("subnets", &subnets),
    ];
    let shown = |picture: &Picture| {
        let one = picture.load_balancers.first()?;
        let idle = one.attributes.get("idle_timeout.timeout_seconds")?.clone();
        Some((idle, one.tags.contains_key("team"), one.description.availability_zones().len()))
    };
    bed.berth.start(&["--policy-settings", DELETE_AT_ONCE]);
    let annotate = |all: Ingress, (key, value)| all.with(key, value);
    bed.api.apply_json(&stated.into_iter().fold(ingress("shop/a"), annotate).0).await;
    bed.until_served("shop/a").await;
    bed.until(Some(("5".to_owned(), true, 2)), shown).await;
    bed.assert_restart_writes_nothing().await;

    bed.api.apply_json(&ingress("shop/a").0).await;
    bed.until(Some(("60".to_owned(), false, 3)), shown).await;
    bed.assert_restart_writes_nothing().await;
    assert_eq!(bed.moto.writes().iter().filter(|call| call.action == "ModifyListenerAttributes").count(), 2);
}
