//! Berth touches only what is its own, and deletes a load balancer only on evidence.

use berth_aws::{Account, AccountSettings};
use berth_core::model::*;
use berth_simulator::{self as simulated, Fault};

use crate::fixture::*;

/// Another installation with the same cluster id.
async fn neighbour(f: &Fixture) -> Account {
    let installation = Installation { cluster_uid: "other".into(), ..installation() };
    let account = Account::new(f.aws.clone(), installation, f.network.clone(), AccountSettings::default());
    account.read_all().await.unwrap();
    account
}

#[tokio::test(start_paused = true)]
async fn a_foreign_namesake_is_never_taken() {
    for hidden_at_first in [false, true] {
        let f = Fixture::new().await;
        f.simulator.add_foreign_load_balancer("front", simulated::Scheme::InternetFacing, &f.subnets, &[], &[]);
        if hidden_at_first {
            f.simulator.inject(Fault::error("DescribeLoadBalancers", "LoadBalancerNotFound").times(1));
        }
        let failure = f.fail(&f.creates()[0]).await;
        assert_eq!((&*failure.code, failure.rejected), ("NameTaken", false));
        assert_eq!(f.simulator.writes().len(), usize::from(hidden_at_first));
        let inventory = f.account.inventory();
        assert!(inventory.holdings.is_empty() && inventory.region.get().unwrap().names.contains("front"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_answer_does_not_make_a_name_free() {
    let f = Fixture::serving().await;
    f.simulator.inject(Fault::empty_list("DescribeLoadBalancers"));
    assert_eq!(f.fail(&f.creates()[0]).await.code, "IncompleteReply");
    assert_eq!(f.simulator.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn another_installations_resources_are_counted_but_not_held() {
    let f = Fixture::new().await;
    let other = neighbour(&f).await;
    for change in &f.creates()[..2] {
        other.execute(&lane(), change).await.unwrap();
    }
    assert_eq!(f.fail(&create_group("web", TargetType::Ip)).await.code, "NotOurs");
    f.account.read_all().await.unwrap();
    let (inventory, names) = (f.account.inventory(), ["front".to_owned()]);
    let region = Region {
        names: names.clone().into(),
        lookalikes: names.into(),
        application_load_balancers: 1,
        network_load_balancers: 0,
        target_groups: 1,
        named_like_ours: [f.simulator.target_groups()[0].arn.as_str().into()].into(),
    };
    assert_eq!((&**inventory.region.get().unwrap(), inventory.holdings.len()), (&region, 0));
}

#[tokio::test(start_paused = true)]
async fn others_listeners_rules_and_grants_are_left_alone() {
    let f = Fixture::serving().await;
    let listener = f.load_balancer().listeners[&80].clone();
    for arn in [&listener.arn, &listener.rules[&1].arn] {
        f.by_hand("RemoveTags", &[("ResourceArns.member.1", arn.as_str()), ("TagKeys.member.1", tags::INSTALLATION)]);
    }
    let nodes = f.simulator.add_security_group(&f.network.vpc_id, "nodes", &[]);
    f.simulator.allow(&nodes, 80..=80, "10.0.0.0/8");
    let account = f.restarted();
    account.read_all().await.unwrap();
    for change in [
        Change::DeleteListener { port: 80 },
        Change::ModifyListener { port: 80, spec: http(Action::forward(&group("web"))) },
        Change::DeleteRule { port: 80, priority: 1 },
        Change::SetPriorities { port: 80, moves: [(1, 5)].into() },
        Change::Revoke { group: nodes.as_str().into(), permissions: vec![from_range("10.0.0.0/8", 80)] },
        Change::AddTags { resource: Tagged::SecurityGroup(nodes.as_str().into()), tags: pairs(&[("a", "b")]) },
        Change::DeleteSecurityGroup { group: nodes.as_str().into() },
    ] {
        assert_eq!(account.execute(&lane(), &change).await.unwrap_err().code, "NotOurs", "{change}");
    }
    assert_eq!(f.simulator.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn deleting_a_load_balancer_takes_a_fresh_read() {
    let f = Fixture::serving().await;
    let arn = f.load_balancer().arn;
    f.run(&[Change::DeleteListener { port: 80 }]).await;

    f.simulator.set_deletion_protection(arn.as_str(), true).unwrap();
    assert_eq!(f.fail(&Change::DeleteLoadBalancer).await.code, "DeletionProtection");
    assert!(f.load_balancer().deletion_protection);
    f.simulator.set_deletion_protection(arn.as_str(), false).unwrap();

    for read in ["DescribeLoadBalancers", "DescribeTags", "DescribeLoadBalancerAttributes"] {
        let fault = f.simulator.inject(Fault::empty_list(read));
        assert_eq!(f.fail(&Change::DeleteLoadBalancer).await.code, "IncompleteReply");
        f.simulator.clear_fault(fault);
    }

    let other = f.restarted();
    other.read_all().await.unwrap();
    other.execute(&lane(), &f.creates()[2]).await.unwrap();
    assert!(f.fail(&Change::DeleteLoadBalancer).await.message.contains("still has listeners"));
    other.execute(&lane(), &Change::DeleteListener { port: 80 }).await.unwrap();

    f.by_hand("RemoveTags", &[("ResourceArns.member.1", arn.as_str()), ("TagKeys.member.1", tags::INSTALLATION)]);
    assert_eq!(f.fail(&Change::DeleteLoadBalancer).await.code, "NotOurs");
    assert!(!f.calls().contains(&"DeleteLoadBalancer".to_owned()));
}
