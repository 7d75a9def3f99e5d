//! ACM, Auto Scaling, security groups and ECR.

use berth_aws::{Account, AccountSettings, Interests, ecr_region};
use berth_core::model::*;
use berth_simulator::{CertificateSpec, CertificateStatus, Fault, HealthCheckType, KeyOrigin, KeyType, Routing};

use crate::fixture::*;

fn name_counts(account: &Account) -> Vec<usize> {
    let mut counts: Vec<_> = account.inventory().certificates.get().unwrap().iter().map(|it| it.names.len()).collect();
    counts.sort_unstable();
    counts
}

#[tokio::test(start_paused = true)]
async fn a_service_is_read_only_while_it_is_wanted() {
    let f = Fixture::new().await;
    f.watch().await;
    let count = || {
        let calls = f.calls();
        ["ListCertificates", "DescribeAutoScalingGroups"]
            .map(|action| calls.iter().filter(|call| *call == action).count())
    };
    pass(1000).await;
    assert_eq!(count(), [0, 0]);
    f.account.want(everything());
    pass(1).await;
    assert_eq!(count(), [2, 2], "a first list is confirmed");
    pass(120).await;
    assert_eq!(count(), [0, 2]);
    f.account.want(Interests { awaiting_certificate: true, ..Interests::default() });
    pass(61).await;
    assert_eq!(count(), [3, 0]);
}

#[tokio::test(start_paused = true)]
async fn every_issued_certificate_is_found_with_all_its_names() {
    let f = Fixture::new().await;
    let add = |spec| f.simulator.add_certificate(spec);
    let named = |count: usize| CertificateSpec::new((0..count).map(|n| format!("Host{n}.test")));
    let first = add(named(1).key_type(KeyType::EcP256));
    add(named(2).key_type(KeyType::Rsa4096).origin(KeyOrigin::Acme));
    add(named(3).status(CertificateStatus::PendingValidation));
    add(named(120));
    f.account.want(everything());
    for describes in [1, 0] {
        f.account.read_all().await.unwrap();
        assert_eq!(name_counts(&f.account), [1, 2, 120]);
        assert_eq!(f.calls().iter().filter(|call| *call == "DescribeCertificate").count(), describes);
    }
    assert!(f.account.inventory().certificates.get().unwrap().iter().all(|it| it.names.contains("host0.test")));

    f.simulator.remove_certificate(&first).unwrap();
    f.simulator.inject(Fault::empty_list("ListCertificates"));
    f.account.read_all().await.unwrap();
    assert_eq!(name_counts(&f.account), [2, 120]);
}

#[tokio::test(start_paused = true)]
async fn certificates_can_be_limited_by_tag() {
    let f = Fixture::new().await;
    f.simulator.add_certificate(CertificateSpec::new(["a.test"]).tag("for", "shop"));
    f.simulator.add_certificate(CertificateSpec::new(["a.test", "b.test"]).tag("for", "others"));
    let settings = AccountSettings { certificate_tags: pairs(&[("for", "shop")]), ..AccountSettings::default() };
    let account = Account::new(f.aws.clone(), installation(), f.network.clone(), settings);
    account.want(everything());
    account.read_all().await.unwrap();
    assert_eq!(name_counts(&account), [1]);

    pass(3600).await;
    f.simulator.inject(Fault::error("ListTagsForCertificate", "AccessDeniedException"));
    account.read_all().await.unwrap_err();
    assert_eq!(name_counts(&account), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_auto_scaling_group_is_the_clusters_by_tag_and_vpc() {
    let f = Fixture::new().await;
    let far = f.simulator.add_vpc("10.9.0.0/16", &[]);
    let far = f.simulator.add_subnet(&far, "eu-central-1a", "10.9.0.0/24", Routing::Main, &[]);
    let own = [("kubernetes.io/cluster/shop", "owned")];
    for (name, check, tags, subnet) in [
        ("far", HealthCheckType::Ec2, &own[..], &far),
        ("own", HealthCheckType::Elb, &own, &f.subnets[0]),
        ("untagged", HealthCheckType::Ec2, &[], &f.subnets[0]),
    ] {
        f.simulator.add_auto_scaling_group(name, check, tags);
        f.simulator.join_auto_scaling_group(name, &f.simulator.add_instance(subnet, &[], &[]).id);
    }
    f.account.want(everything());
    f.account.read_all().await.unwrap();
    let groups = f.account.inventory().auto_scaling_groups.get().unwrap().groups.clone();
    let shown: Vec<_> = groups.values().map(|it| (it.in_cluster, it.elb_health_checks, it.instances.len())).collect();
    assert_eq!(shown, [(false, false, 1), (true, true, 1), (false, false, 1)]);
}

#[tokio::test(start_paused = true)]
async fn only_others_rules_count_as_references() {
    let f = Fixture::new().await;
    let [ours, theirs, nodes] =
        ["a", "b", "nodes"].map(|name| f.simulator.add_security_group(&f.network.vpc_id, name, &[]));
    f.simulator.allow(&nodes, 22..=22, &theirs);
    let permissions = vec![Permission::tcp(Source::Group(ours.into()), 80, 90)];
    f.account
        .execute(&Lane::Shared, &Change::Grant { group: SecurityGroupRef::Id(nodes.into()), permissions })
        .await
        .unwrap();
    f.account.read_all().await.unwrap();
    let (_, nodes) = security_group_named(&f.account, "nodes");
    assert_eq!(nodes.refers_to, [theirs.into()].into());
    assert!(nodes.rules.len() == 2 && nodes.rules.iter().all(|rule| rule.ours == (rule.permission.from_port == 80)));
    assert_eq!(security_group_named(&f.account, "default").1.other_rules, 1);
}

#[tokio::test(start_paused = true)]
async fn ecr_credentials_are_given_for_ecr_hosts_only() {
    let f = Fixture::new().await;
    let credentials = f.aws.ecr_credentials("123456789012.dkr.ecr.us-west-2.amazonaws.com").await.unwrap();
    assert_eq!(credentials, ("AWS".to_owned(), f.simulator.config().ecr_password));
    f.calls();
    for host in
        ["", "registry.test", "123456789012.dkr.ecr.us-west-2.amazonaws.com.test", "1.dkr.ecr.us-west-2.amazonaws.com"]
    {
        assert!(ecr_region(host).is_none() && f.aws.ecr_credentials(host).await.unwrap_err().rejected, "{host}");
    }
    assert_eq!(f.calls(), [""; 0]);
}
