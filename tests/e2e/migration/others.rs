//! Load balancers of another installation, and of nobody's controller.

use base64::prelude::*;
use berth_simulator::{CertificateSpec, Family, RecordType, Request};
use berth_testbed::json::split_id;
use berth_testbed::scene::Ingress;
use berth_testbed::{ApiServer, Bed, Berth, eventually};
use serde_json::json;

use crate::builder::{Builder, forward, respond};
use crate::scene::{BERTH, MigrationScene, about, assert_says, configure};

const HOST: &str = "shop.example.com";

/// As a backup would restore it.
async fn copy(from: &ApiServer, to: &ApiServer, kind: &str, id: &str) {
    let (mut object, (namespace, name)) = (from.get(kind, id).await.unwrap(), split_id(id));
    object["metadata"] = json!({"namespace": namespace, "name": name, "labels": object["metadata"]["labels"]});
    to.apply_json(&object).await;
}

/// A second cluster with the scene's Service `shop/web`, and its installation, which is not started.
async fn old_installation(scene: &MigrationScene) -> (ApiServer, Berth) {
    let (cluster, berth) = (ApiServer::lease().await, Berth::new(BERTH));
    for kind in ["Service", "EndpointSlice"] {
        copy(&scene.api, &cluster, kind, "shop/web").await;
    }
    berth.use_cluster(&cluster).await.use_aws(&scene.server.endpoint(), &scene.aws.config().region);
    configure(&berth, &scene.network.vpc);
    (cluster, berth)
}

#[tokio::test]
async fn a_rebuilt_cluster_takes_over_the_load_balancer_certificate_and_records_of_the_old_one() {
    let scene = MigrationScene::new().await;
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

    let (old_cluster, old) = old_installation(&scene).await;
    for api in [&old_cluster, &scene.api] {
        api.apply_json(&secret).await;
        api.apply_json(&web.0).await;
    }
    old.start(&flags);
    let address = eventually("the host has a record", || async { scene.aws.lookup(HOST, Family::Ipv4).pop() }).await;
    let watch = scene.watch_requests(vec![(Request::https(&address, HOST, "/"), &["shop/web"])]).await;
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
async fn the_old_cluster_can_take_its_load_balancer_back() {
    let scene = MigrationScene::new().await;
    scene.service("shop", "web", 80, 1).await;
    let (old_cluster, old) = old_installation(&scene).await;
    for api in [&old_cluster, &scene.api] {
        api.apply_json(&Ingress::host("shop/web", HOST, "web").with("scheme", "internet-facing").0).await;
    }
    old.start(&[]);
    let address = eventually("the old cluster shows an address", || async {
        let object = old_cluster.get("Ingress", "shop/web").await?;
        Some(object["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str()?.to_owned())
    })
    .await;
    let watch = scene.watch_requests(vec![(Request::http(&address, HOST, "/"), &["shop/web"])]).await;
    old.stop().await;
    let before = scene.aws.snapshot();

    scene.adopt(&[], &["--apply"]).await.success();
    scene.berth.start(&[]);
    scene.converge(1).await;
    scene.berth.stop().await;
    let new_id = scene.aws.load_balancers()[0].tags["berth.dev/installation"].clone();
    assert_ne!(new_id, before.load_balancers[0].tags["berth.dev/installation"]);

    old.command(&["adopt", "--apply"]).await.success();
    old.start(&[]);
    eventually("only the old cluster's own target group is left", || async {
        let groups = scene.aws.target_groups();
        if groups.iter().map(|it| &it.tags).eq([&before.target_groups[0].tags]) { Ok(()) } else { Err(groups) }
    })
    .await;
    scene.clean_up().await.success();
    watch.end();
    let mut after = scene.aws.snapshot();
    assert_eq!((after.load_balancers.len(), old_cluster.list("mlb").await.len()), (1, 1));
    assert!(after.load_balancers[0].tags.remove("berth.dev/adopted-from").unwrap().contains(&new_id));
    assert!(!format!("{after:?}").contains(&new_id), "{after:#?}");
    drop(old);
}

#[tokio::test]
async fn one_made_by_hand_is_taken_over_by_its_arn_once_the_manifest_keeps_strangers_out_too() {
    let scene = MigrationScene::new().await;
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
    let watch = scene.watch_requests(vec![(Request::http(&built.dns_name, HOST, "/"), &["shop/web"])]).await;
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

#[tokio::test]
async fn a_dry_run_stops_an_adoption_wherever_it_is_set() {
    let (berth, folder) = (Berth::new(BERTH), berth_testbed::scratch_folder());
    let config = folder.path().join("config.yaml");
    std::fs::write(&config, "dry-run: true").unwrap();
    for flags in [&["--dry-run"][..], &["--config", config.to_str().unwrap()]] {
        let output = berth.command(&[&["adopt", "--apply"], flags].concat()).await;
        assert!(output.status == Some(2) && output.stderr.contains("cannot go with dry-run"), "{output:?}");
    }
}
