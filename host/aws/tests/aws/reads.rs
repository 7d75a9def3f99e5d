//! Reads that fail, lie, lag or overlap a write never remove anything; true drift shows.

use std::time::Duration;

use berth_aws::{AwsSettings, Interests};
use berth_core::model::*;
use berth_simulator::{self as simulated, CertificateSpec, Config, Fault, HealthCheckType};

use crate::fixture::*;

const READS: [&str; 10] = [
    "DescribeLoadBalancers",
    "DescribeTargetGroups",
    "DescribeTags",
    "DescribeLoadBalancerAttributes",
    "DescribeListeners",
    "DescribeListenerCertificates",
    "DescribeRules",
    "DescribeSecurityGroups",
    "ListCertificates",
    "DescribeAutoScalingGroups",
];

/// With at least two of everything that comes in pages.
pub async fn furnished() -> Fixture {
    let f = Fixture::serving().await;
    f.simulator.add_foreign_load_balancer("Theirs", simulated::Scheme::Internal, &f.subnets, &[], &[]);
    let [default_certificate, certificate] = ["a.test", "b.test"].map(|name| {
        f.simulator.add_auto_scaling_group(name, HealthCheckType::Ec2, &[]);
        Arn::from(f.simulator.add_certificate(CertificateSpec::new([name])))
    });
    let tls = Some(Tls {
        policy: "ELBSecurityPolicy-2016-08".into(),
        default_certificate,
        mutual: Default::default(),
        alpn: None,
    });
    f.run(&[
        Change::CreateListener {
            port: 443,
            spec: ListenerSpec { protocol: Protocol::Https, tls, ..http(not_found()) },
            tags: Pairs::new(),
        },
        Change::AddCertificate { port: 443, certificate },
        create_group("spare", TargetType::Ip),
        create_security_group("a"),
    ])
    .await;
    pass(60).await;
    f.account.want(everything());
    f.account.read_all().await.unwrap();
    f
}

pub fn assert_same(mut actual: Inventory, expected: &Inventory, case: &str) {
    let groups = |inventory: &Inventory| inventory.auto_scaling_groups.get().unwrap().groups.clone();
    assert_eq!(groups(&actual), groups(expected), "{case}");
    actual.auto_scaling_groups = expected.auto_scaling_groups.clone();
    assert_eq!(actual, *expected, "{case}");
}

#[tokio::test(start_paused = true)]
async fn a_failing_or_empty_read_keeps_the_last_value() {
    let f = furnished().await;
    let before = f.account.inventory();
    for read in READS {
        for fault in [Fault::error(read, "InternalFailure"), Fault::empty_list(read), Fault::empty_list(read).times(1)]
        {
            let case = format!("{fault:?}");
            let fault = f.simulator.inject(fault);
            let _ = f.account.read_all().await;
            assert_ne!(f.simulator.fault_hits(fault), 0, "{case}");
            assert_same(f.account.inventory(), &before, &case);
            f.simulator.clear_fault(fault);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pages_are_followed_and_a_failing_second_one_fails_the_read() {
    let f = furnished().await;
    let before = f.account.inventory();
    f.simulator.inject(Fault::small_pages("*", 1));
    let fresh = f.restarted();
    fresh.want(everything());
    fresh.read_all().await.unwrap();
    assert_same(fresh.inventory(), &before, "small pages");

    for read in READS.into_iter().filter(|read| !read.ends_with("Tags") && !read.ends_with("Attributes")) {
        let token = if READS[..7].contains(&read) { "Marker=" } else { "NextToken=" };
        let fault = f.simulator.inject(Fault::error(read, "AccessDenied").containing(token));
        assert_eq!(f.account.read_all().await.unwrap_err().call, read);
        assert_same(f.account.inventory(), &before, read);
        f.simulator.clear_fault(fault);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_never_read_is_unknown_with_the_reason_until_a_retry_works() {
    let f = Fixture::serving().await;
    let lists = f.simulator.inject(Fault::error("DescribeTargetGroups", "AccessDenied"));
    let rules = f.simulator.inject(Fault::error("DescribeRules", "AccessDenied"));
    let account = f.restarted();
    watch(&account).await;
    assert!(account.inventory().region.get().unwrap_err().contains("DescribeTargetGroups: AccessDenied"));
    f.simulator.clear_fault(lists);
    pass(10).await;
    assert!(account.inventory().region.get().is_ok());
    assert!(account.inventory().holdings[&id()].unknown.as_ref().unwrap().contains("DescribeRules: AccessDenied"));
    f.simulator.clear_fault(rules);
    pass(30).await;
    assert_eq!(account.inventory().holdings, f.account.inventory().holdings);
}

#[tokio::test(start_paused = true)]
async fn a_recorded_load_balancer_that_the_first_lists_omit_is_asked_for() {
    let f = Fixture::serving().await;
    f.simulator.inject(Fault::empty_list("Describe*").containing("PageSize=400").times(4));
    let account = f.restarted();
    watch(&account).await;
    assert!(account.inventory().holdings.is_empty());
    account.want(Interests { load_balancer_arns: [(id(), f.load_balancer().arn)].into(), ..Interests::default() });
    assert!(account.inventory().holdings[&id()].unknown.is_some());
    pass(1).await;
    assert_eq!(account.inventory().holdings, f.account.inventory().holdings);
}

#[tokio::test(start_paused = true)]
async fn what_was_just_created_outlives_reads_that_miss_it() {
    let f = Fixture::serving().await;
    f.simulator.inject(Fault::late_visibility("Create*", Duration::from_secs(20)));
    let listener = Change::CreateListener { port: 81, spec: http(not_found()), tags: Pairs::new() };
    f.run(&[create_group("new", TargetType::Ip), create_rule(3), listener, create_security_group("a")]).await;
    let written = f.account.inventory();
    for _ in 0..4 {
        f.account.read_all().await.unwrap();
        assert_eq!(f.account.inventory(), written);
        pass(15).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_never_undoes_a_write_that_it_overlaps() {
    let f = Fixture::serving().await;
    f.simulator.configure(|config| config.delays.call = Duration::from_secs(1));
    for delay in 0..10 {
        let (old, new) = (2 + delay, 3 + delay);
        let moved = Change::SetPriorities { port: 80, moves: [(old, new)].into() };
        let write = async {
            tokio::time::sleep(Duration::from_millis(u64::from(delay) * 1000 + 300)).await;
            f.run(&[moved]).await;
        };
        tokio::join!(f.account.read_all(), write).0.unwrap();
        assert_eq!(f.priorities(), [1, new]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_just_deleted_does_not_come_back_with_an_earlier_list() {
    let f = Fixture::new().await;
    f.run(&[create_security_group("a"), create_group("web", TargetType::Ip)]).await;
    let deletes = [
        Change::DeleteSecurityGroup { group: security_group_named(&f.account, "a").0 },
        Change::DeleteTargetGroup { name: group("web") },
    ];
    pass(60).await;
    // Told that they are gone, while lists still show them.
    f.simulator.inject(Fault::error("DeleteSecurityGroup", "InvalidGroup.NotFound"));
    f.simulator.inject(Fault::error("DeleteTargetGroup", "TargetGroupNotFound"));
    f.run(&deletes).await;
    let written = f.account.inventory();
    f.account.read_all().await.unwrap();
    assert_eq!(f.account.inventory(), written);
    pass(60).await;
    f.account.read_all().await.unwrap();
    assert_eq!(f.holdings().target_groups.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn sweeps_are_silent_until_something_drifts() {
    let f = Fixture::serving().await;
    f.watch().await;
    let changes = f.account.changes();
    tokio::time::sleep(SWEEP * 2).await;
    assert!(!changes.has_changed().unwrap());

    let held = f.load_balancer();
    f.by_hand("DeleteRule", &[("RuleArn", held.listeners[&80].rules[&1].arn.as_str())]);
    tokio::time::sleep(SWEEP).await;
    assert!(changes.has_changed().unwrap());
    assert_eq!(f.priorities(), [2]);

    f.by_hand("DeleteLoadBalancer", &[("LoadBalancerArn", held.arn.as_str())]);
    f.by_hand("DeleteTargetGroup", &[("TargetGroupArn", f.holdings().target_groups[&group("web")].arn.as_str())]);
    tokio::time::sleep(SWEEP).await;
    assert!(f.account.inventory().holdings.is_empty());
}

#[tokio::test(start_paused = true)]
async fn others_tags_are_read_once_or_never() {
    let f = Fixture::new().await;
    for n in 0..25 {
        let name = format!("theirs-{n}");
        f.simulator.add_foreign_load_balancer(&name, simulated::Scheme::Internal, &f.subnets, &[], &[]);
        f.by_hand(
            "CreateTargetGroup",
            &[("Name", &name), ("Protocol", "HTTP"), ("Port", "80"), ("VpcId", &f.network.vpc_id)],
        );
    }
    for expected in [2, 0] {
        f.calls();
        f.account.read_all().await.unwrap();
        assert_eq!(f.calls().iter().filter(|call| *call == "DescribeTags").count(), expected);
        let region = f.account.inventory().region.get().unwrap().clone();
        assert_eq!((region.names.len(), region.application_load_balancers, region.target_groups), (25, 25, 25));
    }
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_vanishes_mid_sweep_does_not_fail_its_batch() {
    let f = Fixture::serving().await;
    let doomed = f.simulator.add_foreign_load_balancer("theirs", simulated::Scheme::Internal, &f.subnets, &[], &[]);
    f.simulator.observe(move |simulator, call| {
        if call.action == "DescribeLoadBalancers" {
            simulator.by_hand("DeleteLoadBalancer", &[("LoadBalancerArn", &doomed.arn)]).unwrap();
        }
    });
    f.assert_matches_aws().await;
    assert!(f.simulator.calls().iter().any(|call| call.error_code() == Some("LoadBalancerNotFound")));
}

#[tokio::test(start_paused = true)]
async fn a_new_load_balancer_is_polled_until_it_is_active() {
    let f = Fixture::with(Config::like_aws(), AwsSettings::default()).await;
    f.watch().await;
    f.run(&f.creates()).await;
    pass(140).await;
    assert_eq!(f.load_balancer().state, LoadBalancerState::Provisioning);
    pass(13).await;
    assert_eq!(f.load_balancer().state, LoadBalancerState::Active);
    f.calls();
    pass(60).await;
    assert_eq!(f.calls(), [""; 0], "the next sweep is not due yet");
}

#[tokio::test(start_paused = true)]
async fn quotas_are_read_but_not_needed() {
    let f = Fixture::new().await;
    f.simulator.configure(|config| config.quotas.rules_per_load_balancer = 3);
    f.account.read_all().await.unwrap();
    f.simulator.inject(Fault::error("DescribeAccountLimits", "AccessDenied"));
    for (account, limit) in [(f.account.clone(), 3), (f.restarted(), 100)] {
        account.read_all().await.unwrap();
        assert_eq!(account.inventory().quotas.limit(Quota::Rules), limit);
    }
}
