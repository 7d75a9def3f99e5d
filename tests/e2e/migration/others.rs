//! Load balancers of another installation, of nobody's controller, and of a CloudFormation stack.

use std::sync::{Arc, Mutex};

use base64::prelude::*;
use berth_simulator::{CertificateSpec, Family, Outcome, RecordSet, RecordType, Request, Simulator};
use berth_testbed::json::{split_id, text};
use berth_testbed::{ApiServer, Bed, Berth, eventually};
use serde_json::{Value, json};

use crate::builder::{Builder, forward, respond};
use crate::ingress::Ingress;
use crate::scene::{BERTH, Scene, about, assert_says};

const HOST: &str = "shop.example.com";

/// As a backup would restore it.
async fn copy(from: &ApiServer, to: &ApiServer, kind: &str, id: &str) {
    let (mut object, (namespace, name)) = (from.get(kind, id).await.unwrap(), split_id(id));
    object["metadata"] = json!({"namespace": namespace, "name": name, "labels": object["metadata"]["labels"]});
    to.apply_json(&object).await;
}

#[tokio::test]
async fn a_rebuilt_cluster_takes_over_the_load_balancer_certificate_and_records_of_the_old_one() {
    let scene = Scene::new().await;
    let zone = scene.aws.add_hosted_zone("example.com");
    let flags = ["--route53-zone=example.com", "--import-tls-secrets", "--default-scheme=internet-facing"];
    scene.service("shop", "web", 80, 1).await;
    let pem = scene.aws.issue_pem(CertificateSpec::new([HOST]));
    let data =
        json!({"tls.crt": BASE64_STANDARD.encode(pem.full_chain()), "tls.key": BASE64_STANDARD.encode(&pem.key)});
    let metadata = json!({"namespace": "shop", "name": "tls"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": data});
    let mut web = Ingress::host("shop/web", HOST, "web");
    web.0["spec"]["tls"] = json!([{"hosts": [HOST], "secretName": "tls"}]);

    let old_cluster = ApiServer::lease().await;
    for kind in ["Service", "EndpointSlice"] {
        copy(&scene.api, &old_cluster, kind, "shop/web").await;
    }
    for api in [&old_cluster, &scene.api] {
        api.apply_json(&secret).await;
        api.apply_json(&web.0).await;
    }
    let old = Berth::new(BERTH);
    old.use_cluster(&old_cluster).await.use_aws(&scene.server.endpoint(), &scene.aws.config().region);
    old.set_default("--cluster-id", Bed::CLUSTER_ID).set_default("--vpc-id", &scene.network.vpc).start(&flags);
    let address = eventually("the host has a record", || async { scene.aws.lookup(HOST, Family::Ipv4).pop() }).await;
    let watch = scene.watch(vec![(Request::https(&address, HOST, "/"), &["shop/web"])]).await;
    old.stop().await;
    drop(old_cluster);
    // The new cluster has other pods, and the old ones answer for as long as they are targets.
    scene.scale("shop/web", 2).await;
    scene.scale("shop/web", 1).await;
    let before = scene.aws.snapshot();
    let old_id = before.load_balancers[0].tags["berth.dev/installation"].clone();

    scene.adopt(&flags, &["--apply"]).await.success();
    scene.berth.start(&flags);
    scene.converge(1).await;
    scene.assert_silent().await;
    watch.end();
    assert_eq!(scene.address("shop/web").await, address);
    let mut after = scene.aws.snapshot();
    assert_eq!(
        after.targets.iter().map(|it| &it.1).collect::<Vec<_>>(),
        [&scene.pods("shop/web")[0].address.to_string()]
    );
    let arns = |all: &[berth_simulator::Certificate]| all.iter().map(|it| it.arn.clone()).collect::<Vec<_>>();
    assert_eq!(arns(&after.imported_certificates), arns(&before.imported_certificates));
    assert!(after.load_balancers[0].tags.remove("berth.dev/adopted-from").unwrap().contains(&old_id));
    assert!(!format!("{after:?}").contains(&old_id), "{after:#?}");

    scene.api.delete("Ingress", "shop/web").await;
    eventually("nothing of either cluster is left", || async {
        let now = scene.aws.snapshot();
        let is_empty =
            now.load_balancers.is_empty() && now.target_groups.is_empty() && now.imported_certificates.is_empty();
        let has_records = scene.aws.record(&zone, HOST, RecordType::A).is_some();
        if is_empty && !has_records && !format!("{now:?}").contains("berth") { Ok(()) } else { Err(now) }
    })
    .await;
}

#[tokio::test]
async fn one_made_by_hand_is_taken_over_by_its_arn_once_the_manifest_keeps_strangers_out_too() {
    let scene = Scene::new().await;
    let (aws, none) = (Builder::new(&scene).await, Vec::new());
    let node_port = scene.node_port_service("shop", "web", 80, 1).await;
    let fence = aws.security_group("office", &none).await;
    aws.admit(&fence, "203.0.113.0/24", (80, 80), None).await;
    aws.admit(&scene.node_security_group, &fence, (node_port, node_port), None).await;
    let built = aws.load_balancer("by-hand", "application", &[&fence], &vec![("team", "shop".to_owned())]).await;
    let group = aws.target_group("by-hand", "HTTP", node_port, &[scene.nodes()[0].instance.id.clone()], &none).await;
    let attachment = [("AutoScalingGroupName", Bed::AUTO_SCALING_GROUP), ("TargetGroupARNs.member.1", &group)];
    scene.aws.by_hand("AttachLoadBalancerTargetGroups", &attachment).unwrap();
    let listener = aws.listener(&built, ("HTTP", 80), None, respond(404), &none).await;
    aws.rule(&listener, 1, (HOST, "/"), forward(&group), &none).await;
    let watch = scene.watch(vec![(Request::http(&built.dns_name, HOST, "/"), &["shop/web"])]).await;
    let web = Ingress::host("shop/web", HOST, "web").with("scheme", "internet-facing");
    web.apply(&scene).await;

    let named = [built.arn.as_str(), "--member=Ingress/shop/web"];
    assert_says(&about(&scene.refusal(&named[..1], &[]).await, &built.arn)["refusals"], &["--member"]);
    let report = scene.refusal(&named, &["--accept-changes"]).await;
    assert_says(&about(&report, &built.arn)["refusals"], &["port 80 would admit 0.0.0.0/0"]);

    web.with("inbound-cidrs", "203.0.113.0/24").apply(&scene).await;
    let stranger = Request::http(&built.dns_name, HOST, "/").client([198, 51, 100, 7]);
    scene.aws.observe(move |aws, call| assert!(aws.resolve(&stranger).is_err(), "open after {call}"));
    scene.adopt(&named, &["--apply"]).await.success();
    scene.berth.start(&[]);
    scene.converge(1).await;
    watch.end();
    assert_eq!(scene.address("shop/web").await, built.dns_name);
    assert_eq!(scene.aws.load_balancer(&built.arn).unwrap().tags["team"], "shop");
    assert!(scene.aws.auto_scaling_groups()[0].target_groups.is_empty());
    assert!(scene.aws.security_group(&fence).is_some_and(|group| group.tags.is_empty()), "it is not Berth's");
}

fn point(aws: &Simulator, zone: &str, address: &str) {
    if aws.record(zone, HOST, RecordType::Cname).is_some() {
        aws.remove_record(zone, HOST, RecordType::Cname);
    }
    aws.add_record(zone, RecordSet::plain(HOST, RecordType::Cname, &[address]));
}

#[tokio::test]
async fn a_stacks_load_balancer_is_refused_and_is_left_by_a_cut_over_and_returned_to() {
    const PROXY_PORT: u16 = 9999;
    let scene = Scene::new().await;
    let (aws, none) = (Builder::new(&scene).await, Vec::new());
    scene.run_proxy(PROXY_PORT);
    let certificate = scene.certificate(&[HOST]);
    let fence = scene.add_stack_security_group(PROXY_PORT);
    let tags = vec![("kubernetes:application", "kube-ingress-aws-controller".to_owned())];
    let built = aws.load_balancer("kube-ing-LB-1A2B3C4D", "application", &[&fence], &tags).await;
    scene.aws.give_to_stack(&built.arn, "kube-ingress-aws-controller-playground-1f0c");
    let nodes: Vec<_> = scene.nodes().into_iter().map(|node| node.instance.id).collect();
    let group = aws.target_group("kube-ing-TG-1A2B3C4D", "HTTP", PROXY_PORT, &nodes, &none).await;
    aws.listener(&built, ("HTTPS", 443), Some(&certificate), forward(&group), &none).await;
    let mut web = Ingress::host("shop/web", HOST, "web");
    web.0["spec"].as_object_mut().unwrap().remove("ingressClassName");
    web.apply(&scene).await;
    let status = json!({"loadBalancer": {"ingress": [{"hostname": built.dns_name}]}});
    scene.api.patch_status("Ingress", "shop/web", status.clone()).await;
    let zone = scene.aws.add_hosted_zone("example.com");
    point(&scene.aws, &zone, &built.dns_name);
    let old_side = scene.watch(vec![(Request::https(&built.dns_name, HOST, "/"), &[Bed::PROXY])]).await;
    let theirs = scene.aws.load_balancer(&built.arn);

    let flags = ["--preset=zalando", "--security-group", &fence];
    let report: Value = scene.refusal(&flags, &[]).await;
    assert_says(&about(&report, &built.arn)["refusals"], &["CloudFormation stack", "playground-1f0c", "beside it"]);

    let breaks = Arc::new(Mutex::new(Vec::new()));
    let seen = breaks.clone();
    let is_served = |aws: &Simulator, address: &str| {
        let by_proxy = |outcome: &Outcome| outcome.backend() == Some(Bed::PROXY);
        aws.resolve(&Request::https(address, HOST, "/")).is_ok_and(|it| it.outcomes.iter().all(by_proxy))
    };
    scene.aws.observe(move |aws, call| {
        let is_broken = aws.lookup(HOST, Family::Ipv4).iter().any(|address| !is_served(aws, address));
        seen.lock().unwrap().extend(is_broken.then(|| call.to_string()));
    });
    scene.berth.start(&flags);
    let new = eventually("the new load balancer is published, and has healthy targets", || async {
        scene.published("shop/web").await.filter(|address| *address != built.dns_name && is_served(&scene.aws, address))
    })
    .await;
    point(&scene.aws, &zone, &new);
    scene.settle().await;
    scene.assert_silent().await;

    // The way back: the old controller publishes its address again, and DNS follows.
    scene.berth.stop().await;
    let restored = scene.api.patch_status("Ingress", "shop/web", status).await;
    point(&scene.aws, &zone, text(&restored["status"]["loadBalancer"]["ingress"][0]["hostname"]));
    assert!(is_served(&scene.aws, &built.dns_name) && is_served(&scene.aws, &new));
    assert_eq!(scene.aws.load_balancer(&built.arn), theirs);
    assert_eq!(*breaks.lock().unwrap(), [""; 0]);
    old_side.end();
}
