//! Target groups, their targets and those targets' health.

use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::Health::*;
use berth_simulator::InstanceState;

use crate::bed::*;

#[tokio::test]
async fn a_target_group_has_defaults_and_a_checked_health_check() {
    let bed = Bed::new().await;
    let create = || bed.create_group("internal--g");
    refused!(bed, INVALID, create().health_check_interval_seconds(5).health_check_timeout_seconds(5));
    refused!(bed, INVALID, create().healthy_threshold_count(1));
    refused!(bed, INVALID, create().health_check_path("healthz"));
    refused!(bed, INVALID, create().matcher(Matcher::builder().http_code("200-500").build()));
    refused!(bed, INVALID, create().vpc_id("vpc-0"));

    let arn = bed.group_from(create()).await;
    assert_eq!(bed.group_from(create()).await, arn);
    refused!(bed, "DuplicateTargetGroupName", create().port(81));
    let group = ok!(bed.elb.modify_target_group().target_group_arn(&arn).health_check_path("/up"))
        .target_groups
        .unwrap()
        .remove(0);
    assert_eq!((group.health_check_path(), group.health_check_port()), (Some("/up"), Some("traffic-port")));
    assert_eq!((group.health_check_interval_seconds(), group.healthy_threshold_count()), (Some(30), Some(5)));
}

#[tokio::test]
async fn one_bad_target_fails_the_batch() {
    let bed = Bed::new().await;
    let by_address = bed.group("ip").await;
    let by_id = bed.group_from(bed.create_group("id").target_type(TargetTypeEnum::Instance)).await;
    let stopped = bed.sim.add_instance(&bed.net.private_subnets[1], &[], &[]);
    bed.sim.set_instance_state(&stopped.id, InstanceState::Stopped);
    refused!(bed, "InvalidTarget", bed.register(&by_address, &bed.pod("p")).targets(target("203.0.113.1")));
    refused!(bed, "InvalidTarget", bed.register(&by_id, &bed.node.id).targets(target(&stopped.id)));
    refused!(bed, INVALID, bed.register(&by_address, &bed.node.id));
}

#[tokio::test]
async fn a_target_is_an_id_and_a_port() {
    let bed = Bed::new().await;
    let (group, pod) = (bed.group("g").await, bed.pod("p"));
    ok!(bed.register(&group, &pod).targets(TargetDescription::builder().id(&pod).port(9090).build()));
    ok!(bed.elb.deregister_targets().target_group_arn(&group).targets(target(&pod)).targets(target("10.0.0.99")));
    assert_eq!(bed.sim.snapshot().targets, [(group, pod, 9090)]);
}

#[tokio::test(start_paused = true)]
async fn a_target_goes_from_unused_to_drained() {
    let bed = Bed::slow().await;
    let (site, group, pod) = (bed.site("a").await, bed.group("g").await, bed.pod("p"));
    ok!(bed.register(&group, &pod));
    wait(600).await;
    assert_eq!(bed.health(&group).await, [Unused]);
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    assert_eq!((bed.health(&group).await, bed.answer(site.get("a.test", "/")).await), (vec![Initial], "503".into()));
    wait(20).await;
    assert_eq!((bed.health(&group).await, bed.answer(site.get("a.test", "/")).await), (vec![Healthy], "p".into()));

    ok!(bed.elb.deregister_targets().target_group_arn(&group).targets(target(&pod)));
    wait(299).await;
    assert_eq!((bed.health(&group).await, bed.answer(site.get("a.test", "/")).await), (vec![Draining], "503".into()));
    wait(1).await;
    assert_eq!(bed.health(&group).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_group_at_weight_zero_is_in_use_and_warms_up() {
    let bed = Bed::slow().await;
    let (site, old, new) = (bed.site("a").await, bed.service("old").await, bed.service("new").await);
    let rule = bed.rule(&site.listener, 1, "/", weighted(&[(&old, 1), (&new, 0)])).await;
    wait(170).await;
    assert_eq!(bed.health(&new).await, [Healthy]);
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/")).unwrap().backend(), Some("old"));
    refused!(bed, "ResourceInUse", bed.elb.delete_target_group().target_group_arn(&new));
    ok!(bed.elb.modify_rule().rule_arn(&rule).actions(forward(&new)));
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "new");
    assert_eq!(bed.health(&old).await, [Unused]);
    ok!(bed.elb.modify_rule().rule_arn(&rule).actions(weighted(&[(&new, 0)])));
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "503");
}

#[tokio::test]
async fn health_follows_the_backend_the_check_port_and_the_zones() {
    let bed = Bed::new().await;
    let (site, group, pod) = (bed.site("a").await, bed.group("g").await, bed.pod("p"));
    ok!(bed.register(&group, &pod));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    let check_on = |port| bed.elb.modify_target_group().target_group_arn(&group).health_check_port(port);
    ok!(check_on("9090"));
    assert_eq!(bed.sim.targets(&group)[0].reason, Some("Target.Timeout"));
    ok!(check_on("traffic-port"));
    assert_eq!(bed.health(&group).await, [Healthy]);
    bed.sim.remove_backend(&pod, POD_PORT);
    assert_eq!(bed.health(&group).await, [Unhealthy]);
    ok!(bed.elb.set_subnets().load_balancer_arn(&site.arn).set_subnets(Some(bed.net.public_subnets[1..].to_vec())));
    assert_eq!(bed.health(&group).await, [Unused]);
}
