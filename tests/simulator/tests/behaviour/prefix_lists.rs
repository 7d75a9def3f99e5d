//! Managed prefix lists in security groups.

use aws_sdk_ec2::types::{IpPermission, PrefixListId};
use berth_simulator::Unreachable;

use crate::bed::*;

#[tokio::test]
async fn a_list_costs_its_maximum_size_in_its_own_family_and_admits_its_entries() {
    let bed = Bed::new().await;
    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    let office = bed.sim.add_prefix_list("office", 40, &["198.51.100.0/24"]);
    let remote = bed.sim.add_prefix_list("remote", 60, &["2001:db8:ffff::/48"]);
    let edge = bed.sim.add_aws_prefix_list("com.amazonaws.global.cloudfront.origin-facing", 55, &["192.0.2.0/24"]);
    let describe = |id: &str| ec2.describe_managed_prefix_lists().prefix_list_ids(id);
    let list = ok!(describe(&remote)).prefix_lists.unwrap().remove(0);
    assert_eq!((list.address_family(), list.max_entries()), (Some("IPv6"), Some(60)));
    assert_eq!(ok!(describe(&edge)).prefix_lists()[0].max_entries(), None);
    refused!(bed, "InvalidPrefixListID.NotFound", describe("pl-0"));

    let group = bed.sim.add_security_group(&bed.net.vpc, "listed", &[]);
    let permission = |id: &str| {
        let list = PrefixListId::builder().prefix_list_id(id).build();
        IpPermission::builder().ip_protocol("tcp").from_port(80).to_port(80).prefix_list_ids(list).build()
    };
    let allow = |id| ec2.authorize_security_group_ingress().group_id(&group).ip_permissions(permission(id));
    refused!(bed, "InvalidPrefixListID.NotFound", allow("pl-0"));
    assert_eq!(ok!(allow(&office)).security_group_rules()[0].prefix_list_id(), Some(&*office));
    let read = ok!(ec2.describe_security_groups().group_ids(&group));
    assert_eq!(read.security_groups()[0].ip_permissions(), [permission(&office)]);
    ok!(allow(&remote));
    refused!(bed, "RulesPerSecurityGroupLimitExceeded", allow(&edge));

    let site = bed.site_from(bed.create_lb("a").set_security_groups(Some(vec![group.clone()]))).await;
    let from_office = site.get("a.test", "/").client([198, 51, 100, 7]);
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/")), Err(Unreachable::Blocked));
    assert_eq!(bed.answer(from_office.clone()).await, "404");
    ok!(ec2.revoke_security_group_ingress().group_id(&group).ip_permissions(permission(&office)));
    assert_eq!(bed.sim.resolve(&from_office), Err(Unreachable::Blocked));
}
