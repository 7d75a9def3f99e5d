//! What target sync asks for.

use std::net::Ipv4Addr;

use berth_aws::AwsSettings;
use berth_core::model::*;
use berth_simulator::{Config, Fault};

use crate::fixture::*;

pub fn pod(address: &str) -> Target {
    Target { id: TargetId::Address(address.parse().unwrap()), port: 9090 }
}

pub fn web(f: &Fixture) -> Arn {
    f.holdings().target_groups[&group("web")].arn.clone()
}

#[tokio::test(start_paused = true)]
async fn targets_go_in_batches_of_200() {
    let f = Fixture::serving().await;
    let pods: Vec<_> = (0..450).map(|n| pod(&format!("10.0.{}.{}", 65 + n / 200, 1 + n % 200))).collect();
    assert_eq!(f.account.register(&web(&f), &pods).await.unwrap(), []);
    assert_eq!(f.calls(), ["RegisterTargets"; 3]);
    assert!(f.account.targets(&web(&f)).await.unwrap().keys().eq(&pods));
}

#[tokio::test(start_paused = true)]
async fn a_bad_target_is_returned_and_the_rest_pass_through_their_states() {
    let f = Fixture::with(Config::like_aws(), AwsSettings::default()).await;
    f.build().await;
    let (inside, bad, outside) = (pod("10.0.64.9"), pod("203.0.113.1"), pod("100.64.0.1"));
    let refused = f.account.register(&web(&f), &[inside.clone(), bad.clone(), outside.clone()]).await.unwrap();
    assert_eq!(Vec::from_iter(refused.iter().map(|(target, why)| (target, &*why.code))), [(&bad, "InvalidTarget")]);
    f.account.deregister(&web(&f), std::slice::from_ref(&outside)).await.unwrap();
    let states = f.account.targets(&web(&f)).await.unwrap();
    assert_eq!(states, [(inside, TargetState::Initial), (outside, TargetState::Draining)].into());
}

#[tokio::test(start_paused = true)]
async fn registration_is_repeated_after_a_lost_reply() {
    let f = Fixture::serving().await;
    f.simulator.inject(Fault::lost_reply("RegisterTargets").times(1));
    assert_eq!(f.account.register(&web(&f), &[pod("10.0.64.9")]).await.unwrap(), []);
    assert_eq!(f.calls(), ["RegisterTargets"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_target_group_that_is_gone_leaves_the_inventory_soon() {
    let f = Fixture::new().await;
    f.run(&[create_group("web", TargetType::Ip)]).await;
    f.watch().await;
    let arn = web(&f);
    f.by_hand("DeleteTargetGroup", &[("TargetGroupArn", arn.as_str())]);
    assert!(f.account.register(&arn, &[pod("10.0.64.9")]).await.unwrap_err().is_not_found());
    f.account.deregister(&arn, &[pod("10.0.64.9")]).await.unwrap();
    pass(3).await;
    assert!(f.holdings().target_groups.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_targets_groups_are_those_of_its_own_interface() {
    let f = Fixture::new().await;
    let [nodes, pods] = ["nodes", "pods"].map(|name| f.simulator.add_security_group(&f.network.vpc_id, name, &[]));
    let node = f.simulator.add_instance(&f.subnets[0], &[&nodes], &[]);
    let second = f.simulator.add_interface(&node.id, &f.subnets[0], &[&pods]);
    let [a, b, spare] =
        [&node.id, &second, &second].map(|it| TargetId::Address(f.simulator.allocate_pod_address(it).into()));
    let instance = TargetId::Instance(node.id.as_str().into());
    let outside = TargetId::Address(Ipv4Addr::new(100, 64, 0, 1).into());
    let asked = [instance.clone(), a.clone(), b.clone(), outside, TargetId::Instance("i-0gone".into())];
    let entry = |target, group: &str| (target, [group.into()].into());
    let expected = [entry(instance, &nodes), entry(a, &nodes), entry(b, &pods)];
    assert_eq!(f.account.security_groups_of(&asked).await.unwrap(), expected.into());

    f.calls();
    assert_eq!(f.account.security_groups_of(std::slice::from_ref(&spare)).await.unwrap(), [entry(spare, &pods)].into());
    assert_eq!(f.calls(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_address_that_the_filter_misses_is_found_and_an_absent_one_is_not_hunted() {
    let f = Fixture::new().await;
    let node = f.simulator.add_instance(&f.subnets[0], &[], &[]);
    let late = Ipv4Addr::new(10, 0, 1, 1);
    let asked = [TargetId::Address(f.simulator.allocate_pod_address(&node.id).into()), TargetId::Address(late.into())];
    f.simulator.inject(Fault::empty_list("DescribeNetworkInterfaces").containing("addresses.private-ip-address"));
    f.calls();
    for _ in 0..3 {
        assert_eq!(f.account.security_groups_of(&asked).await.unwrap().len(), 1);
    }
    assert_eq!(f.calls().len(), 2);
    f.simulator.add_pod_address(&node.id, late);
    pass(3).await;
    assert_eq!(f.account.security_groups_of(&asked).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_futures_of_aws_and_account_are_send() {
    let Fixture { account, aws, .. } = Fixture::new().await;
    let task = tokio::spawn(async move {
        aws.discover(&berth_aws::Hints::default()).await.unwrap_err();
        account.read_all().await?;
        account.execute(&lane(), &create_group("web", TargetType::Ip)).await?;
        let arn = account.inventory().holdings[&id()].target_groups[&group("web")].arn.clone();
        let pods = [pod("10.0.64.8"), pod("10.0.64.9")];
        account.security_groups_of(&[pods[0].id.clone()]).await?;
        account.register(&arn, &pods).await?;
        account.deregister(&arn, &pods[1..]).await?;
        account.targets(&arn).await
    });
    assert_eq!(task.await.unwrap().unwrap(), [(pod("10.0.64.8"), TargetState::Unused)].into());
}
