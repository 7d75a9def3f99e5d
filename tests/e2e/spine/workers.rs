//! In `nodes` mode, which instances get the requests and how they are put in the target group.

use std::collections::BTreeSet;

use berth_simulator::{Health, HealthCheckType};
use berth_testbed::{Bed, Node, eventually, eventually_is};

use crate::support::*;

async fn until_targets_are(bed: &Bed, nodes: &[Node]) {
    let wanted: BTreeSet<_> = nodes.iter().map(|node| node.instance.id.clone()).collect();
    eventually(&format!("the targets are {wanted:?}"), || async {
        let targets: BTreeSet<_> = bed.aws.snapshot().targets.into_iter().map(|(_, id, _)| id).collect();
        if targets == wanted { Ok(()) } else { Err(targets) }
    })
    .await;
}

fn attached(bed: &Bed) -> Vec<String> {
    let groups = bed.aws.auto_scaling_groups().into_iter();
    groups.filter(|group| !group.target_groups.is_empty()).map(|group| group.name).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_group_with_the_clusters_tag_is_attached_and_no_other() {
    let bed = proxied_bed().await;
    bed.aws.add_auto_scaling_group("legacy", HealthCheckType::Ec2, &[("ClusterID", Bed::CLUSTER_ID)]);
    bed.aws.add_auto_scaling_group("other", HealthCheckType::Ec2, &[("kubernetes.io/cluster/other", "owned")]);
    bed.add_node_to(Some("legacy")).await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
    until_targets_are(&bed, &bed.nodes()).await;

    bed.aws.add_auto_scaling_group("later", HealthCheckType::Ec2, &[Bed::CLUSTER_TAG]);
    bed.add_node_to(Some("later")).await;
    until_targets_are(&bed, &bed.nodes()).await;
    // The node may be registered directly before its group has been read.
    let all = ["later", "legacy", Bed::AUTO_SCALING_GROUP];
    eventually("the new group is attached", || async { attached(&bed) == all }).await;

    delete(&bed.api, "shop/web").await;
    eventually("all are detached", || async { attached(&bed).is_empty() && bed.aws.target_groups().is_empty() }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_is_not_detached_because_the_controller_moved() {
    let bed = proxied_bed().await;
    let imds = bed.use_metadata().await;
    let mut hosts = Vec::new();
    for name in ["first", "second"] {
        bed.aws.add_auto_scaling_group(name, HealthCheckType::Ec2, &[]);
        hosts.push(bed.add_node_to(Some(name)).await.instance.id);
    }
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    imds.set_instance(&hosts[0]);
    bed.berth.start(&[]);
    until_proxied(&bed, "shop/web").await;
    assert_eq!(attached(&bed), ["first", Bed::AUTO_SCALING_GROUP]);

    bed.berth.kill();
    imds.set_instance(&hosts[1]);
    bed.berth.resume().await;
    until_targets_are(&bed, &bed.nodes()).await;
    bed.settle().await;
    assert_eq!(attached(&bed), ["first", Bed::AUTO_SCALING_GROUP, "second"]);
    assert!(bed.writes_after(0).iter().all(|action| !action.starts_with("De")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_with_elb_health_checks_has_its_instances_registered_directly() {
    let bed = proxied_bed().await;
    bed.aws.add_auto_scaling_group("fragile", HealthCheckType::Elb, &[Bed::CLUSTER_TAG]);
    let first = bed.add_node_to(Some("fragile")).await;
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    until_targets_are(&bed, &bed.nodes()).await;
    until_proxied(&bed, "shop/web").await;
    assert_eq!(attached(&bed), [Bed::AUTO_SCALING_GROUP]);
    bed.aws.force_health(&first.instance.id, PROXY_PORT, Some(Health::Unhealthy));
    assert_eq!(bed.aws.instances_due_for_replacement(), BTreeSet::new());

    bed.add_node_to(Some("fragile")).await;
    bed.remove_node(&first).await;
    until_targets_are(&bed, &bed.nodes()).await;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.resume()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_group_that_is_deleted_by_hand_is_detached_and_made_again() {
    let bed = proxied_bed().await;
    let at_first = bed.aws.snapshot();
    ingress("shop/web").zalando_certificate(&certificate(&bed)).apply(&bed).await;
    bed.berth.start(&[]);
    let listener = until_proxied(&bed, "shop/web").await.listeners.remove(0).arn;
    let old = bed.aws.target_groups().remove(0).arn;
    bed.settle().await;

    bed.berth.killer().freeze();
    bed.aws.by_hand("DeleteListener", &[("ListenerArn", &listener)]).unwrap();
    let deletes = || async { bed.aws.by_hand("DeleteTargetGroup", &[("TargetGroupArn", &old)]) };
    eventually("AWS lets the target group go", deletes).await;
    bed.berth.killer().thaw();
    until_proxied(&bed, "shop/web").await;
    let new = bed.aws.target_groups().remove(0).arn;
    eventually_is(async || Vec::from_iter(bed.aws.auto_scaling_groups().remove(0).target_groups), [new]).await;
    bed.assert_converged().await;

    delete(&bed.api, "shop/web").await;
    until_restored(&bed, &at_first).await;
}
