//! Load balancers: creation, states, addresses, attributes, tags and deletion.

use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::{LoadBalancerState, NOT_SIMULATED, Routing, Unreachable};

use crate::bed::*;

#[tokio::test]
async fn names_subnets_and_security_groups_are_checked() {
    let bed = Bed::new().await;
    for name in ["-a", "a-", "a_b", "internal-a", &"a".repeat(33)] {
        refused!(bed, INVALID, bed.create_lb(name));
    }
    let (public, vpc) = (&bed.net.public_subnets, &bed.net.vpc);
    let first = || bed.create_lb("a").set_subnets(Some(vec![public[0].clone()]));
    let tiny = bed.sim.add_subnet(vpc, "eu-central-1b", "10.0.48.0/28", Routing::Public, &[]);
    refused!(bed, INVALID, first());
    refused!(bed, "InvalidConfigurationRequest", first().subnets(&bed.net.private_subnets[0]));
    refused!(bed, "SubnetNotFound", first().subnets("subnet-0"));
    refused!(bed, "InvalidSubnet", first().subnets(tiny));
    refused!(bed, "InvalidSecurityGroup", bed.create_lb("a").security_groups("sg-0"));
    ok!(bed.create_lb(&"a".repeat(32)));
}

#[tokio::test]
async fn what_is_not_modelled_is_refused() {
    let bed = Bed::new().await;
    refused!(bed, NOT_SIMULATED, bed.create_lb("a").r#type(LoadBalancerTypeEnum::Gateway));
    refused!(bed, NOT_SIMULATED, bed.create_lb("a").customer_owned_ipv4_pool("ipv4pool-coip-1"));
    refused!(bed, NOT_SIMULATED, bed.elb.describe_ssl_policies());
}

#[tokio::test]
async fn a_repeated_create_returns_the_existing_one_whoever_made_it() {
    let bed = Bed::new().await;
    let scheme = berth_simulator::Scheme::InternetFacing;
    let theirs = bed.sim.add_foreign_load_balancer("a", scheme, &bed.net.public_subnets, &[&bed.front], &[("by", "x")]);
    let reply = ok!(bed.create_lb("a").tags(tag("by", "me")));
    assert_eq!(reply.load_balancers()[0].load_balancer_arn(), Some(theirs.arn.as_str()));
    assert_eq!(bed.sim.load_balancers(), [theirs]);
    refused!(bed, "DuplicateLoadBalancerName", bed.create_lb("a").scheme(LoadBalancerSchemeEnum::Internal));
}

async fn state(bed: &Bed) -> String {
    ok!(bed.elb.describe_load_balancers()).load_balancers()[0].state().unwrap().code().unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn a_load_balancer_serves_only_while_active() {
    let bed = Bed::slow().await;
    let site = bed.site("a").await;
    wait(149).await;
    assert_eq!(state(&bed).await, "provisioning");
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/")), Err(Unreachable::Provisioning));
    wait(1).await;
    assert_eq!(state(&bed).await, "active");
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "404");

    bed.sim.force_state(&site.arn, Some(LoadBalancerState::Failed));
    assert_eq!(state(&bed).await, "failed");
    assert!(!bed.sim.is_active(&site.arn));
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/")), Err(Unreachable::Failed));
}

#[tokio::test]
async fn addresses_stay_put_and_a_successor_gets_new_ones() {
    let bed = Bed::new().await;
    let old = bed.site("a").await;
    let addresses = bed.sim.addresses(&old.dns);
    assert_eq!(bed.sim.load_balancer_at(addresses[0]).unwrap().arn, old.arn);
    let two = bed.net.public_subnets[..2].to_vec();
    assert_eq!(
        ok!(bed.elb.set_subnets().load_balancer_arn(&old.arn).set_subnets(Some(two))).availability_zones().len(),
        2
    );
    assert_eq!(bed.sim.addresses(&format!("{}.", old.dns.to_uppercase())), addresses);

    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&old.arn));
    let new = bed.site("a").await;
    assert!(bed.sim.addresses(&old.dns).is_empty());
    assert_eq!(bed.sim.addresses(&new.dns).iter().filter(|address| !addresses.contains(address)).count(), 2);
}

#[tokio::test]
async fn one_missing_arn_fails_a_whole_batch() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let gone = format!("{}0", site.arn);
    let describe = bed.elb.describe_load_balancers();
    refused!(bed, "LoadBalancerNotFound", describe.clone().load_balancer_arns(&site.arn).load_balancer_arns(&gone));
    refused!(bed, "LoadBalancerNotFound", describe.names("a").names("b"));
    refused!(bed, "LoadBalancerNotFound", bed.elb.describe_tags().resource_arns(&site.arn).resource_arns(&gone));
    refused!(bed, INVALID, bed.elb.describe_tags().set_resource_arns(Some(vec![site.arn.clone(); 21])));
}

#[tokio::test]
async fn tags_are_checked_merged_and_removed() {
    let bed = Bed::new().await;
    let site = bed.site_from(bed.create_lb("a").tags(tag("a", "1")).tags(tag("b", "2"))).await;
    let add = || bed.elb.add_tags().resource_arns(&site.arn);
    for bad in [tag("k", "a,b"), tag("k", "*"), tag("aws:k", ""), tag(&"k".repeat(129), ""), tag("k", &"v".repeat(257))]
    {
        refused!(bed, INVALID, add().tags(bad));
    }
    refused!(bed, "DuplicateTagKeys", add().tags(tag("k", "1")).tags(tag("k", "2")));
    refused!(bed, "TooManyTags", add().set_tags(Some((0..49).map(|n| tag(&n.to_string(), "")).collect())));
    ok!(add().tags(tag("a", "é _.:/=+-@")));
    ok!(bed.elb.remove_tags().resource_arns(&site.arn).tag_keys("b"));
    let reply = ok!(bed.elb.describe_tags().resource_arns(&site.arn));
    assert_eq!(reply.tag_descriptions()[0].tags(), [tag("a", "é _.:/=+-@")]);
}

#[tokio::test]
async fn attributes_have_defaults_and_deletion_protection_holds() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let attribute = |key: &str, value: &str| LoadBalancerAttribute::builder().key(key).value(value).build();
    let set = |key, value| {
        bed.elb.modify_load_balancer_attributes().load_balancer_arn(&site.arn).attributes(attribute(key, value))
    };
    let reply = ok!(bed.elb.describe_load_balancer_attributes().load_balancer_arn(&site.arn));
    assert!(reply.attributes().contains(&attribute("idle_timeout.timeout_seconds", "60")));
    refused!(bed, INVALID, set("idle_timeout.timeout_seconds", "4001"));
    refused!(bed, INVALID, set("no.such.key", "1"));
    refused!(bed, INVALID, set("access_logs.s3.enabled", "true"));

    ok!(set("deletion_protection.enabled", "true"));
    refused!(bed, "OperationNotPermitted", bed.elb.delete_load_balancer().load_balancer_arn(&site.arn));
    bed.sim.set_deletion_protection(&site.arn, false).unwrap();
    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&site.arn));
    assert!(bed.sim.load_balancers().is_empty());
}

#[tokio::test(start_paused = true)]
async fn deletion_goes_in_order_and_dependencies_linger() {
    let bed = Bed::slow().await;
    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    let before = bed.sim.snapshot();
    let own =
        ok!(ec2.create_security_group().vpc_id(&bed.net.vpc).group_name("own").description("d")).group_id.unwrap();
    let (site, group) = (bed.site("a").await, bed.group("g").await);
    ok!(bed.elb.set_security_groups().load_balancer_arn(&site.arn).security_groups(&own));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    let delete_group = || bed.elb.delete_target_group().target_group_arn(&group);
    wait(600).await;
    refused!(bed, "ResourceInUse", delete_group());

    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&site.arn));
    refused!(bed, "ResourceInUse", delete_group());
    wait(5).await;
    ok!(delete_group());
    refused!(bed, "DependencyViolation", ec2.delete_security_group().group_id(&own));
    wait(55).await;
    ok!(ec2.delete_security_group().group_id(&own));
    assert_eq!(bed.sim.snapshot(), before);

    ok!(bed.elb.delete_load_balancer().load_balancer_arn(&site.arn));
    ok!(delete_group());
    refused!(bed, "ListenerNotFound", bed.elb.delete_listener().listener_arn(&site.listener));
}
