//! What the controller finds out at start, the flags that replace each part, and what it says when it fails.

use std::collections::BTreeSet;

use berth_simulator::{Fault, HealthCheckType, Routing};
use berth_testbed::{Bed, eventually};

use crate::support::*;

fn set(ids: &[String]) -> BTreeSet<String> {
    ids.iter().cloned().collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_instances_tags_lead_to_the_cluster_the_security_group_and_the_subnets() {
    let bed = bed().await;
    bed.run_proxy(PROXY_PORT);
    let role = ("aws:cloudformation:logical-id", "IngressLoadBalancerSecurityGroup");
    bed.aws.add_security_group(&bed.network.vpc, "another-stacks", &[role, ("Name", "another-stack")]);
    let of_stack = bed.add_stack_security_group(PROXY_PORT);
    let imds = bed.use_metadata().await;
    let (public, private) = (certificate(&bed), certificate(&bed));
    ingress("shop/public").classless().zalando_certificate(&public).apply(&bed).await;
    let internal = ingress("shop/private").classless().with("zalando.org/aws-load-balancer-scheme", "internal");
    internal.zalando_certificate(&private).apply(&bed).await;
    bed.berth.start(&["--preset", "zalando"]);
    let made = until_proxied(&bed, "shop/public").await;
    assert_eq!(made.name, name_for(Bed::CLUSTER_ID, &public));
    assert_eq!((made.subnets, made.security_groups), (set(&bed.network.public_subnets), set(&[of_stack])));
    assert_eq!(load_balancer_of(&bed, "shop/private").await.subnets, set(&bed.network.private_subnets));

    // An instance with Kubernetes' tag alone, and a security group that has the instance's own name.
    let of_instance = bed.aws.add_security_group(&bed.network.vpc, "named", &[role, ("Name", "master")]);
    let tags = [Bed::CLUSTER_TAG, ("Name", "master")];
    imds.set_instance(&bed.aws.add_instance(&bed.network.private_subnets[0], &[], &tags).id);
    bed.berth.resume().await;
    let third = certificate(&bed);
    ingress("shop/third").zalando_certificate(&third).apply(&bed).await;
    let made = load_balancer_of(&bed, "shop/third").await;
    assert_eq!((made.name, made.security_groups), (name_for(Bed::CLUSTER_ID, &third), set(&[of_instance])));
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_replace_what_would_be_discovered() {
    let bed = bed().await;
    bed.run_proxy(8080);
    bed.add_stack_security_group(PROXY_PORT);
    let imds = bed.use_metadata().await;
    let group = bed.aws.add_security_group(&bed.network.vpc, "mine", &[]);
    bed.aws.allow(&group, 443..=443, "0.0.0.0/0");
    bed.aws.allow(&bed.node_security_group, 8080..=8080, &group);
    bed.aws.add_auto_scaling_group("edge", HealthCheckType::Ec2, &[]);
    let edge = bed.add_node_to(Some("edge")).await;
    let (own, subnets) = (certificate(&bed), &bed.network.public_subnets[..2]);
    ingress("shop/web").zalando_certificate(&own).apply(&bed).await;

    bed.berth.env("AWS_REGION", bed.aws.config().region);
    let flags = format!(
        "--preset zalando --cluster-id prod --vpc-id {} --subnet {} --subnet {} --security-group {group} \
         --auto-scaling-group edge --node-port 8080 --node-health-check-path /ping",
        bed.network.vpc, subnets[0], subnets[1]
    );
    bed.berth.start(&flags.split(' ').collect::<Vec<_>>());
    let made = until_proxied(&bed, "shop/web").await;
    assert_eq!((&made.name, &*made.tags["ClusterID"]), (&name_for("prod", &own), "prod"));
    assert_eq!((made.subnets, made.security_groups), (set(subnets), set(&[group])));
    let [targets] = &bed.aws.target_groups()[..] else { panic!("there is not one target group") };
    assert_eq!((targets.port, &*targets.health_check.path), (8080, "/ping"));
    assert_eq!(bed.aws.snapshot().targets, [(targets.arn.clone(), edge.instance.id, 8080)]);
    assert_eq!(imds.requests(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn subnets_without_role_tags_are_told_apart_by_their_route_tables() {
    let bed = bed().await;
    let vpc = bed.aws.add_vpc("10.1.0.0/16", &[]);
    let subnet = |zone: &str, number: u8, routing| {
        bed.aws.add_subnet(&vpc, &format!("eu-central-1{zone}"), &format!("10.1.{number}.0/24"), routing, &[])
    };
    let twins = [subnet("a", 0, Routing::Public), subnet("a", 1, Routing::Public)];
    let public = [twins.into_iter().min().unwrap(), subnet("b", 2, Routing::Public)];
    let lone = subnet("a", 3, Routing::Private);
    bed.service("shop", "web", 80, 0).await;
    ingress("shop/public").with(SCHEME, "internet-facing").apply(&bed).await;
    ingress("shop/private").with(SCHEME, "internal").apply(&bed).await;
    bed.berth.start(&["--vpc-id", &vpc]);
    assert_eq!(load_balancer_of(&bed, "shop/public").await.subnets, set(&public));
    let said = eventually("the lack of subnets is reported", || async {
        Some(bed.explain("shop/private").await.join("\n")).filter(|said| said.contains("--subnet"))
    });
    assert_mentions(&said.await, &["kubernetes.io/role/internal-elb", &lone]);

    let private = [lone, subnet("c", 4, Routing::Main)];
    bed.berth.resume().await;
    assert_eq!(load_balancer_of(&bed, "shop/private").await.subnets, set(&private));
}

async fn assert_fails(bed: &Bed, flags: &[&str], parts: &[&str]) {
    let logged = bed.berth.log().len();
    bed.berth.start(&[&["--preset", "zalando"], flags].concat());
    assert_eq!(bed.berth.exit().await.code(), Some(1), "{flags:?}");
    assert_mentions(&bed.berth.log()[logged..], parts);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_discovery_says_what_was_looked_for_and_which_flag_to_set() {
    let bed = bed().await;
    assert_fails(&bed, &["--vpc-id", "vpc-0123"], &["vpc-0123", "--vpc-id"]).await;
    assert_fails(&bed, &["--subnet", "subnet-0123"], &["--subnet subnet-0123"]).await;
    assert_fails(&bed, &["--subnet", &bed.network.public_subnets[0]], &["--subnet", "2 or more zones"]).await;
    assert_fails(&bed, &["--security-group", "sg-0123"], &["sg-0123", "--security-group"]).await;
    bed.berth.omit_default("--vpc-id");
    assert_fails(&bed, &[], &["instance metadata", "--cluster-id and --vpc-id"]).await;

    let imds = bed.use_metadata().await;
    bed.aws.inject(Fault::error("DescribeInstances", "UnauthorizedOperation"));
    assert_fails(&bed, &[], &["UnauthorizedOperation", "ec2:DescribeInstances", "--cluster-id"]).await;
    bed.aws.clear_faults();
    imds.set_instance(&bed.aws.add_instance(&bed.network.private_subnets[0], &[], &[]).id);
    assert_fails(&bed, &[], &["ClusterID", "kubernetes.io/cluster/<id>", "--cluster-id"]).await;
    assert_eq!((bed.aws.writes(), bed.api.controller_writes()), (vec![], vec![]));

    // The flag that the message names is enough.
    bed.berth.start(&["--preset", "zalando", "--cluster-id", "prod"]);
    bed.berth.expect_ready().await;
}
