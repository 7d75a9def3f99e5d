//! moto and its proxy.

use berth_testbed::elb::error::ProvideErrorMetadata;
use berth_testbed::elb::types::{Action, ActionTypeEnum, Certificate, ProtocolEnum};
use berth_testbed::{Moto, ec2, elb};

#[tokio::test]
async fn the_proxy_logs_calls_and_tells_the_writes() {
    let moto = Moto::start().await;
    let config = moto.sdk_config().await;
    let (elb, ec2, acm) = (elb::Client::new(&config), ec2::Client::new(&config), aws_sdk_acm::Client::new(&config));
    ec2.create_vpc().cidr_block("10.9.0.0/16").send().await.unwrap();
    let refused = ec2.delete_vpc().vpc_id("vpc-missing").send().await.unwrap_err();
    assert_eq!(refused.code(), Some("InvalidVpcID.NotFound"));
    elb.describe_load_balancers().send().await.unwrap();
    acm.list_certificates().send().await.unwrap();

    let actions: Vec<_> = moto.calls().into_iter().map(|call| call.action).collect();
    assert_eq!(actions, ["CreateVpc", "DeleteVpc", "DescribeLoadBalancers", "ListCertificates"]);
    assert_eq!(moto.writes().iter().map(|call| call.status).collect::<Vec<_>>(), [200, 400]);
}

#[tokio::test]
async fn the_cluster_can_be_discovered_and_the_picture_shows_changes() {
    let moto = Moto::start().await;
    let cluster = moto.add_cluster("playground").await;
    let found = moto.ec2.describe_instances().instance_ids(&cluster.instances[0]).send().await.unwrap();
    let instance = &found.reservations()[0].instances()[0];
    let tag = |key| instance.tags().iter().find(|tag| tag.key() == Some(key)).and_then(|tag| tag.value());
    assert_eq!(instance.vpc_id(), Some(&*cluster.vpc));
    assert_eq!(tag("ClusterID"), Some("playground"));
    assert_eq!(tag("aws:cloudformation:stack-name"), Some("playground-stack"));
    assert_eq!(tag("aws:autoscaling:groupName"), Some(&*cluster.auto_scaling_group));
    let certificate = Certificate::builder().certificate_arn(moto.add_certificate(&["shop.example.com"]).await).build();
    let before = moto.picture().await;

    let create = moto.elb.create_load_balancer().name("web").set_subnets(Some(cluster.public_subnets));
    let load_balancer = create.send().await.unwrap().load_balancers()[0].load_balancer_arn.clone().unwrap();
    let create = moto.elb.create_target_group().name("web").protocol(ProtocolEnum::Http).port(9999).vpc_id(cluster.vpc);
    let group = create.send().await.unwrap().target_groups()[0].target_group_arn.clone().unwrap();
    let forward = Action::builder().r#type(ActionTypeEnum::Forward).target_group_arn(&group).build();
    let create = moto.elb.create_listener().load_balancer_arn(&load_balancer).protocol(ProtocolEnum::Https).port(443);
    create.certificates(certificate).default_actions(forward).send().await.unwrap();
    let attach = moto.autoscaling.attach_load_balancer_target_groups().target_group_arns(&group);
    attach.auto_scaling_group_name(&cluster.auto_scaling_group).send().await.unwrap();

    let during = moto.picture().await;
    assert_eq!(during.load_balancers[0].listeners[0].0.port(), Some(443));
    assert_eq!(during.target_groups[0].targets.len(), 3);
    assert!(during.attachments[&cluster.auto_scaling_group].contains(&group));
    assert_eq!(moto.picture().await, during);

    let detach = moto.autoscaling.detach_load_balancer_target_groups().target_group_arns(&group);
    detach.auto_scaling_group_name(&cluster.auto_scaling_group).send().await.unwrap();
    moto.elb.delete_load_balancer().load_balancer_arn(load_balancer).send().await.unwrap();
    moto.elb.delete_target_group().target_group_arn(group).send().await.unwrap();
    assert_eq!(moto.picture().await, before);
}
