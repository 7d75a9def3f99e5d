//! One page of one list is wrongly empty or short. Each page of each list takes its turn, and nothing is ever lost.

use berth_aws::{Account, Hints, Interests};
use berth_core::model::*;
use berth_simulator::{Fault, HealthCheckType, RecordSet, RecordType, Routing};

use crate::fixture::*;
use crate::reads::{assert_same, furnished};

const RECORDS: &str = "ListResourceRecordSets";
const LISTS: [&str; 14] = [
    "DescribeLoadBalancers",
    "DescribeTargetGroups",
    "DescribeAccountLimits",
    "DescribeListeners",
    "DescribeListenerCertificates",
    "DescribeRules",
    "DescribeSecurityGroups",
    "DescribeSubnets",
    "DescribeTrustStores",
    "DescribeAutoScalingGroups",
    "ListCertificates",
    "ListWebACLs",
    "ListHostedZones",
    RECORDS,
];

fn interests() -> Interests {
    let lookups = Lookups { lists: Nameable::ALL.into(), ..Lookups::default() };
    Interests { lookups, zones: ["example.com".parse().unwrap()].into(), ..everything() }
}

/// Every list has several pages, and has been read.
async fn paged() -> Fixture {
    let f = furnished().await;
    let zone = f.simulator.add_hosted_zone("example.com");
    f.simulator.add_private_hosted_zone("example.com", &f.network.vpc_id);
    for (name, subnet) in ["a", "b", "c"].into_iter().zip(f.subnets.iter().cycle()) {
        f.simulator.add_record(&zone, RecordSet::plain(&format!("{name}.example.com"), RecordType::A, &["192.0.2.1"]));
        f.simulator.add_web_acl(name, &[]);
        f.simulator.add_trust_store(name);
        f.simulator.add_auto_scaling_group(name, HealthCheckType::Ec2, &[("kubernetes.io/cluster/shop", "owned")]);
        f.simulator.join_auto_scaling_group(name, &f.simulator.add_instance(subnet, &[], &[]).id);
    }
    f.simulator.inject(Fault::small_pages("*", 1));
    f.simulator.inject(Fault::small_pages(RECORDS, 2));
    f.simulator.inject(Fault::small_pages("DescribeAccountLimits", 8));
    f.account.want(interests());
    assert!(read(&f.account).await);
    f
}

async fn read(account: &Account) -> bool {
    let is_whole = account.read_all().await.is_ok();
    account.read_extras().await;
    is_whole
}

/// Runs `check` with a fault on the first call of the list, then on the second, until it makes no more.
async fn on_each_page(f: &Fixture, list: &str, check: impl AsyncFn(&str)) {
    for fault in [Fault::empty_list(list), Fault::short_page(list)] {
        for page in 0.. {
            let fault = fault.clone().skip(page).times(1);
            let (case, fault) = (format!("{fault:?}"), f.simulator.inject(fault));
            check(&case).await;
            f.simulator.clear_fault(fault);
            if f.simulator.fault_hits(fault) == 0 {
                assert!(page > 1, "{list} has too few pages");
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_page_makes_something_known_vanish() {
    let f = paged().await;
    let before = f.account.inventory();
    for list in LISTS {
        on_each_page(&f, list, async |case| {
            read(&f.account).await;
            assert_same(f.account.inventory(), &before, case);
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_page_hides_something_from_a_first_read() {
    let f = paged().await;
    let before = f.account.inventory();
    for list in LISTS {
        on_each_page(&f, list, async |case| {
            let account = f.restarted();
            account.want(interests());
            // A read that is seen to be partial fails, and is made again.
            assert!(read(&account).await || read(&account).await, "{case}");
            assert_same(account.inventory(), &before, case);
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_page_changes_the_network_that_is_discovered() {
    let f = Fixture::new().await;
    let vpc = f.simulator.add_vpc("10.9.0.0/16", &[]);
    let subnets = [("a", Routing::Public), ("b", Routing::Public), ("a", Routing::Private), ("b", Routing::Main)];
    for (number, (zone, routing)) in subnets.into_iter().enumerate() {
        f.simulator.add_subnet(&vpc, &format!("eu-central-1{zone}"), &format!("10.9.{number}.0/24"), routing, &[]);
    }
    let hints = Hints { cluster_id: Some("shop".into()), vpc_id: Some(vpc), ..Hints::default() };
    let whole = f.aws.discover(&hints).await.unwrap();
    f.simulator.inject(Fault::small_pages("*", 1));
    for list in ["DescribeVpcs", "DescribeSubnets", "DescribeRouteTables"] {
        let check = async |case: &str| assert_eq!(f.aws.discover(&hints).await.unwrap(), whole, "{case}");
        on_each_page(&f, list, check).await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_ours_outlasts_later_pages_that_stay_empty() {
    let f = paged().await;
    let ours = || {
        let Inventory { holdings, hosted_zones, certificates, .. } = f.account.inventory();
        (holdings, hosted_zones, certificates, security_group_named(&f.account, "a"))
    };
    let before = ours();
    for list in LISTS.into_iter().filter(|list| *list != "DescribeListenerCertificates") {
        let fault = f.simulator.inject(Fault::empty_list(list).skip(1));
        read(&f.account).await;
        assert_eq!(ours(), before, "{list}");
        f.simulator.clear_fault(fault);
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_truly_gone_goes_in_one_read() {
    let f = paged().await;
    let zones = || f.account.inventory().hosted_zones.zones.clone();
    let holder = || zones().into_iter().find(|(_, zone)| zone.records.contains_key("c.example.com"));
    f.simulator.remove_record(holder().unwrap().0.as_str(), "c.example.com", RecordType::A);
    assert!(read(&f.account).await && holder().is_none());
}
