//! Writes that are refused, lost, cut short or slow to show.

use std::time::Duration;

use berth_aws::AwsSettings;
use berth_core::model::*;
use berth_simulator::{CertificateSpec, Config, Fault, HealthCheckType};

use crate::fixture::*;

const CREATES: [&str; 4] = ["CreateLoadBalancer", "CreateTargetGroup", "CreateListener", "CreateRule"];

#[tokio::test(start_paused = true)]
async fn a_new_backend_takes_one_read_and_a_changed_path_none() {
    let f = Fixture::serving().await;
    f.watch().await;
    let modify = Change::ModifyRule { port: 80, priority: 1, matcher: matcher(&[], &["/x"]), action: not_found() };
    f.run(&[create_group("api", TargetType::Ip), create_rule(3), modify]).await;
    pass(100).await;
    assert_eq!(f.calls(), ["CreateTargetGroup", "DescribeTags", "CreateRule", "ModifyRule"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_not_repeated_and_a_read_finds_what_was_made() {
    let f = Fixture::new().await;
    f.watch().await;
    for (action, change) in CREATES.into_iter().zip(f.creates()) {
        f.simulator.inject(Fault::lost_reply(action).times(1));
        assert!(!f.fail(&change).await.rejected);
        assert!(f.holdings().unknown.is_some(), "{action}");
        pass(1).await;
        assert_eq!(f.calls().iter().filter(|call| *call == action).count(), 1);
        f.assert_matches_aws().await;
    }
    assert_eq!(f.priorities(), [1]);
}

#[tokio::test(start_paused = true)]
async fn what_a_lost_reply_made_is_found_even_if_it_shows_late() {
    let f = Fixture::new().await;
    f.watch().await;
    f.simulator.inject(Fault::lost_reply("Create*"));
    f.simulator.inject(Fault::late_visibility("Create*", Duration::from_secs(15)));
    for change in &f.creates()[..2] {
        f.fail(change).await;
    }
    pass(20).await;
    assert!(f.holdings().load_balancer.is_some() && f.holdings().target_groups.len() == 1);
}

#[tokio::test(start_paused = true)]
async fn lost_replies_from_ec2_and_auto_scaling_are_read_again() {
    let f = Fixture::new().await;
    f.simulator.add_auto_scaling_group("workers", HealthCheckType::Ec2, &[]);
    f.account.want(everything());
    f.run(&[create_group("nodes", TargetType::Instance)]).await;
    f.watch().await;
    f.simulator.inject(Fault::lost_reply("*").writes_only());
    let grant =
        Change::Grant { group: SecurityGroupRef::New("a".into()), permissions: vec![from_range("0.0.0.0/0", 80)] };
    for change in [
        create_security_group("a"),
        grant,
        Change::Attach { name: group("nodes"), auto_scaling_group: "workers".into() },
    ] {
        assert_eq!(f.fail(&change).await.code, "NoReply");
        pass(3).await;
    }
    assert!(security_group_named(&f.account, "a").1.rules[0].ours);
    assert_eq!(f.account.inventory().auto_scaling_groups.get().unwrap().groups["workers"].target_groups.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn writes_wait_for_what_was_just_created() {
    let f = Fixture::new().await;
    f.simulator.add_auto_scaling_group("workers", HealthCheckType::Ec2, &[]);
    f.simulator.inject(Fault::late_for_writes_too("Create*", Duration::from_secs(5)));
    let guarded = create_load_balancer(&f.network, "front", &[SecurityGroupRef::New("a".into())]);
    f.run(&[create_security_group("a"), guarded]).await;
    f.run(&f.creates()[1..]).await;
    let attach = Change::Attach { name: group("nodes"), auto_scaling_group: "workers".into() };
    f.run(&[Change::DeleteRule { port: 80, priority: 2 }, create_group("nodes", TargetType::Instance), attach]).await;
    pass(6).await;
    f.account.read_all().await.unwrap();
    f.assert_matches_aws().await;
    assert_eq!(f.priorities(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_target_group_that_was_taken_for_deleted_is_detached_only_once_it_is() {
    let f = Fixture::new().await;
    f.simulator.add_auto_scaling_group("workers", HealthCheckType::Ec2, &[]);
    let attach = Change::Attach { name: group("nodes"), auto_scaling_group: "workers".into() };
    f.run(&[create_group("nodes", TargetType::Instance), attach]).await;
    let arn = f.holdings().target_groups[&group("nodes")].arn.clone();
    let detach = Change::DetachDeleted { target_group: arn.clone(), auto_scaling_group: "workers".into() };
    let attached = || f.simulator.auto_scaling_groups()[0].target_groups.len();
    pass(600).await;
    assert!(f.account.execute(&Lane::Shared, &detach).await.is_err());
    assert_eq!(attached(), 1);
    assert!(f.account.inventory().region.get().unwrap().named_like_ours.contains(&arn));

    f.by_hand("DeleteTargetGroup", &[("TargetGroupArn", arn.as_str())]);
    f.account.execute(&Lane::Shared, &detach).await.unwrap();
    assert_eq!(attached(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_grant_is_unconfirmed_until_a_read_shows_it() {
    let f = Fixture::new().await;
    let nodes = f.simulator.add_security_group(&f.network.vpc_id, "nodes", &[]);
    f.watch().await;
    f.simulator.inject(Fault::late_visibility("AuthorizeSecurityGroupIngress", Duration::from_secs(10)));
    let permissions = vec![from_range("10.0.0.0/8", 80)];
    f.run(&[Change::Grant { group: SecurityGroupRef::Id(nodes.into()), permissions }]).await;
    let confirmed = || security_group_named(&f.account, "nodes").1.rules[0].confirmed;
    pass(9).await;
    assert!(!confirmed());
    pass(4).await;
    assert!(confirmed());
    f.calls();
    pass(100).await;
    assert_eq!(f.calls(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_view_is_read_again() {
    let f = Fixture::serving().await;
    f.watch().await;
    let other = f.restarted();
    other.read_all().await.unwrap();
    other.execute(&lane(), &create_rule(3)).await.unwrap();
    let failure = f.fail(&create_rule(3)).await;
    assert_eq!((failure.call, &*failure.code, failure.rejected), ("CreateRule", "PriorityInUse", false));
    assert!(f.holdings().unknown.is_some());
    pass(1).await;
    assert_eq!((f.priorities(), &f.holdings().unknown), (vec![1, 2, 3], &None));
}

#[tokio::test(start_paused = true)]
async fn only_a_refusal_of_what_was_asked_is_a_rejection() {
    let f = Fixture::serving().await;
    let cases = [
        ("ValidationError", true, false),
        ("TooManyRules", true, false),
        ("CertificateNotFound", true, false),
        ("AccessDenied", false, false),
        ("ResourceInUse", false, false),
        ("Throttling", false, false),
        ("InternalFailure", false, true),
    ];
    for (code, rejected, unknown) in cases {
        f.simulator.clear_faults();
        f.simulator.inject(Fault::error("CreateRule", code));
        let failure = f.fail(&create_rule(3)).await;
        assert_eq!(failure.to_string(), format!("CreateRule: {code}: injected by the simulator"));
        assert_eq!((failure.rejected, f.holdings().unknown.is_some()), (rejected, unknown), "{code}");
        assert_eq!(f.calls().len() > 1, code == "Throttling");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_or_is_dropped_leaves_the_holdings_unknown() {
    let f = Fixture::with(Config::instant(), AwsSettings::default()).await;
    f.build().await;
    for patience in [1, 100] {
        f.simulator.configure(|config| config.delays.call = Duration::from_secs(1000));
        let result = tokio::time::timeout(Duration::from_secs(patience), f.fail(&create_rule(3))).await;
        assert_eq!(result.ok().map(|failure| failure.code), (patience > 30).then(|| "Timeout".to_owned()));
        assert!(f.holdings().unknown.is_some());
        f.simulator.configure(|config| config.delays.call = Duration::ZERO);
        f.account.read_all().await.unwrap();
        assert_eq!(f.holdings().unknown, None);
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_what_is_gone_succeeds() {
    let f = Fixture::serving().await;
    f.simulator.add_auto_scaling_group("workers", HealthCheckType::Ec2, &[]);
    let permissions = vec![from_range("10.0.0.0/8", 80), from_range("10.0.0.0/8", 443)];
    let grant = Change::Grant { group: SecurityGroupRef::New("a".into()), permissions: permissions.clone() };
    let attach = Change::Attach { name: group("nodes"), auto_scaling_group: "workers".into() };
    f.run(&[create_security_group("a"), grant, create_group("nodes", TargetType::Instance), attach]).await;
    let (guard, _) = security_group_named(&f.account, "a");
    let other = f.restarted();
    other.read_all().await.unwrap();

    let revoke =
        |permissions: &[Permission]| Change::Revoke { group: guard.clone(), permissions: permissions.to_vec() };
    other.execute(&lane(), &revoke(&permissions[..1])).await.unwrap();
    f.run(&[revoke(&permissions)]).await;
    assert!(f.simulator.security_group("a").unwrap().rules.is_empty());
    for change in [
        Change::DeleteRule { port: 80, priority: 1 },
        Change::DeleteListener { port: 80 },
        Change::DeleteLoadBalancer,
        Change::Detach { name: group("nodes"), auto_scaling_group: "workers".into() },
        Change::DeleteTargetGroup { name: group("nodes") },
        Change::DeleteTargetGroup { name: group("web") },
        Change::DeleteSecurityGroup { group: guard.clone() },
    ] {
        other.execute(&lane(), &change).await.unwrap();
        f.run(&[change]).await;
    }
    assert!(f.account.inventory().holdings.is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_the_changed_fields_of_a_listener_are_sent() {
    let f = Fixture::serving().await;
    let default_certificate = f.simulator.add_certificate(CertificateSpec::new(["a.test"])).into();
    let tls = Some(Tls {
        policy: "ELBSecurityPolicy-2016-08".into(),
        default_certificate,
        mutual: Default::default(),
        alpn: None,
    });
    let spec = ListenerSpec { protocol: Protocol::Https, tls, default_action: not_found() };
    f.run(&[Change::CreateListener { port: 443, spec: spec.clone(), tags: Pairs::new() }]).await;
    f.calls();
    let spec = ListenerSpec { default_action: Action::forward(&group("web")), ..spec };
    f.run(&[Change::ModifyListener { port: 443, spec }]).await;
    let [call] = &f.simulator.take_calls()[..] else { panic!("more than one call") };
    assert!(call.params.keys().all(|name| name == "ListenerArn" || name.starts_with("DefaultActions")), "{call}");
}

#[tokio::test(start_paused = true)]
async fn a_denial_reads_the_same_each_time() {
    let f = Fixture::serving().await;
    f.watch().await;
    let said = "You are not authorized to perform this operation. Encoded authorization failure message: x7Kq";
    f.simulator.inject(Fault::error_saying("CreateSecurityGroup", "UnauthorizedOperation", said));
    let create = Change::CreateSecurityGroup { name: "other".into(), description: "other".into(), tags: Pairs::new() };
    assert_eq!(f.fail(&create).await.message, "You are not authorized to perform this operation.");
}
