//! Network Load Balancers through the API.

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::operation::create_listener::builders::CreateListenerFluentBuilder;
use aws_sdk_elasticloadbalancingv2::operation::create_load_balancer::builders::CreateLoadBalancerFluentBuilder;
use aws_sdk_elasticloadbalancingv2::types::ProtocolEnum::{Http, Tcp, TcpUdp, Tls, Udp};
use aws_sdk_elasticloadbalancingv2::types::builders::SubnetMappingBuilder;
use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::{CertificateSpec, KeyType};

use crate::bed::*;

impl Bed {
    pub fn create_nlb(&self, name: &str) -> CreateLoadBalancerFluentBuilder {
        self.create_lb(name).r#type(LoadBalancerTypeEnum::Network)
    }

    /// Its ARN and DNS name.
    pub async fn nlb(&self, call: CreateLoadBalancerFluentBuilder) -> (String, String) {
        let lb = ok!(call).load_balancers.unwrap().remove(0);
        (lb.load_balancer_arn.unwrap(), lb.dns_name.unwrap())
    }

    pub async fn group_of(&self, name: &str, protocol: ProtocolEnum) -> String {
        self.group_from(self.create_group(name).protocol(protocol)).await
    }

    pub fn listen(&self, lb: &str, port: i32, protocol: ProtocolEnum, action: Action) -> CreateListenerFluentBuilder {
        let certificates = (protocol == Tls).then(|| vec![certificate(&self.issue("a.test"))]);
        let call = self.elb.create_listener().load_balancer_arn(lb).port(port).protocol(protocol);
        call.default_actions(action).set_certificates(certificates)
    }
}

fn mapping(subnet: &str) -> SubnetMappingBuilder {
    SubnetMapping::builder().subnet_id(subnet)
}

fn mapped(bed: &Bed, name: &str, mapping: SubnetMappingBuilder) -> CreateLoadBalancerFluentBuilder {
    bed.create_nlb(name).set_subnets(None).subnet_mappings(mapping.build())
}

#[tokio::test]
async fn it_has_names_attributes_and_quotas_of_its_own() {
    let bed = Bed::new().await;
    let lb = ok!(bed.create_nlb("a").scheme(LoadBalancerSchemeEnum::Internal)).load_balancers.unwrap().remove(0);
    let arn = lb.load_balancer_arn().unwrap();
    let id = arn.split_once(":loadbalancer/net/a/").unwrap().1;
    assert_eq!(lb.dns_name().unwrap(), format!("a-{id}.elb.eu-central-1.amazonaws.com"));
    assert_eq!((lb.r#type().unwrap().as_str(), lb.canonical_hosted_zone_id()), ("network", Some("Z3F0SRJ5LGBH90")));
    refused!(bed, "DuplicateLoadBalancerName", bed.create_lb("a").scheme(LoadBalancerSchemeEnum::Internal));
    refused!(bed, BAD_CONFIGURATION, bed.create_nlb("b").ip_address_type(IpAddressType::DualstackWithoutPublicIpv4));
    let associate = aws_sdk_wafv2::Client::new(&bed.sdk).associate_web_acl().resource_arn(arn);
    refused!(bed, "WAFInvalidParameterException", associate.web_acl_arn(bed.sim.add_web_acl("acl", &[])));

    let set = |key, value| {
        let attribute = LoadBalancerAttribute::builder().key(key).value(value).build();
        bed.elb.modify_load_balancer_attributes().load_balancer_arn(arn).attributes(attribute)
    };
    assert_eq!(bed.sim.load_balancer("a").unwrap().attributes["load_balancing.cross_zone.enabled"], "false");
    ok!(set("load_balancing.cross_zone.enabled", "true"));
    refused!(bed, INVALID, set("idle_timeout.timeout_seconds", "60"));
    ok!(set("secondary_ips.auto_assigned.per_subnet", "2"));
    refused!(bed, BAD_CONFIGURATION, set("secondary_ips.auto_assigned.per_subnet", "1"));

    bed.sim.configure(|config| {
        let quotas = &mut config.quotas;
        (quotas.load_balancers, quotas.network_load_balancers) = (1, 1);
        (quotas.listeners_per_network_load_balancer, quotas.targets_per_zone) = (1, 1);
    });
    refused!(bed, "TooManyLoadBalancers", bed.create_nlb("b"));
    ok!(bed.create_lb("b"));
    let group = bed.group_of("g", Tcp).await;
    ok!(bed.listen(arn, 80, Tcp, forward(&group)));
    refused!(bed, "TooManyListeners", bed.listen(arn, 81, Tcp, forward(&group)));
    ok!(bed.register(&group, "10.0.64.9"));
    refused!(bed, "TooManyTargets", bed.register(&group, "10.0.128.9"));
    ok!(set("load_balancing.cross_zone.enabled", "false"));
    ok!(bed.register(&group, "10.0.128.9"));
}

#[tokio::test]
async fn security_groups_cannot_be_added_later() {
    let bed = Bed::new().await;
    let ((bare, _), (guarded, _)) =
        (bed.nlb(bed.create_nlb("a").set_security_groups(None)).await, bed.nlb(bed.create_nlb("b")).await);
    let set = |arn| bed.elb.set_security_groups().load_balancer_arn(arn).security_groups(&bed.back);
    refused!(bed, BAD_CONFIGURATION, set(&bare));
    ok!(set(&guarded).enforce_security_group_inbound_rules_on_private_link_traffic("off".into()));
    ok!(set(&guarded));
    let read = async |name| ok!(bed.elb.describe_load_balancers().names(name)).load_balancers.unwrap().remove(0);
    assert_eq!(read("a").await.security_groups, None);
    assert_eq!(read("b").await.enforce_security_group_inbound_rules_on_private_link_traffic(), Some("off"));
}

#[tokio::test(start_paused = true)]
async fn an_elastic_ip_is_on_one_load_balancer_at_a_time() {
    let bed = Bed::slow().await;
    let (ip, subnets) = (bed.sim.add_elastic_ip(&[]), &bed.net.public_subnets);
    let with = |name, id: &str| mapped(&bed, name, mapping(&subnets[0]).allocation_id(id));
    refused!(bed, "AllocationIdNotFound", with("a", "eipalloc-0"));
    refused!(bed, BAD_CONFIGURATION, with("a", &ip).scheme(LoadBalancerSchemeEnum::Internal));
    refused!(bed, BAD_CONFIGURATION, with("a", &ip).set_type(None).subnet_mappings(mapping(&subnets[1]).build()));
    let (arn, dns) = bed.nlb(with("a", &ip)).await;
    let (again, address) = (ok!(with("a", &ip)), bed.sim.elastic_ip(&ip).address);
    let shown = &again.load_balancers()[0].availability_zones()[0].load_balancer_addresses()[0];
    assert_eq!((shown.allocation_id(), shown.ip_address()), (Some(&*ip), Some(&*address.to_string())));
    assert_eq!((bed.sim.addresses(&dns), bed.sim.elastic_ip_holder(&ip)), (vec![address], Some(arn.clone())));
    refused!(bed, "ResourceInUse", with("b", &ip));

    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    let associated = async || ok!(ec2.describe_addresses().allocation_ids(&ip)).addresses()[0].association_id.is_some();
    refused!(bed, "InvalidAllocationID.NotFound", ec2.describe_addresses().allocation_ids("eipalloc-0"));
    ok!(bed.elb.delete_load_balancer().load_balancer_arn(arn));
    assert!(associated().await);
    refused!(bed, "ResourceInUse", with("b", &ip));
    wait(60).await;
    assert!(!associated().await);
    ok!(with("b", &ip));
}

#[tokio::test]
async fn zones_come_and_go_but_their_addresses_are_fixed() {
    let bed = Bed::new().await;
    let (public, private) = (&bed.net.public_subnets, &bed.net.private_subnets);
    let at = |address| mapping(&private[0]).private_ipv4_address(address);
    let internal = |name, mapping| mapped(&bed, name, mapping).scheme(LoadBalancerSchemeEnum::Internal);
    refused!(bed, BAD_CONFIGURATION, mapped(&bed, "a", at("10.0.64.9")));
    refused!(bed, INVALID, internal("a", at("10.0.0.9")));
    let (arn, _) = bed.nlb(internal("a", at("10.0.64.9"))).await;
    refused!(bed, "ResourceInUse", internal("b", at("10.0.64.9")));

    let set = |mappings: &[SubnetMappingBuilder]| {
        let mappings = mappings.iter().map(|mapping| mapping.clone().build()).collect();
        bed.elb.set_subnets().load_balancer_arn(&arn).set_subnet_mappings(Some(mappings))
    };
    refused!(bed, BAD_CONFIGURATION, set(&[at("10.0.64.10")]));
    refused!(bed, BAD_CONFIGURATION, set(&[mapping(&private[0]), mapping(&private[1])]));
    refused!(bed, INVALID, set(&[mapping(&public[0])]));
    ok!(set(&[at("10.0.64.9"), mapping(&private[1])]));
    ok!(set(&[mapping(&private[1])]));
    ok!(set(&[at("10.0.64.10"), mapping(&private[1])]));
    ok!(internal("b", at("10.0.64.9")));
}

#[tokio::test]
async fn udp_over_ipv6_needs_source_nat_and_ipv6_targets() {
    let bed = Bed::new().await;
    let subnet = &bed.net.public_subnets[0];
    let address = format!("{}99", bed.sim.add_ipv6_block(subnet).network());
    let create = || mapped(&bed, "a", mapping(subnet).ipv6_address(&address));
    refused!(bed, BAD_CONFIGURATION, create());
    refused!(bed, BAD_CONFIGURATION, bed.create_nlb("a").enable_prefix_for_ipv6_source_nat("on".into()));
    let (arn, _) = bed.nlb(create().ip_address_type(IpAddressType::Dualstack)).await;
    let six = bed.group_from(bed.create_group("six").protocol(Udp).ip_address_type("ipv6".into())).await;
    refused!(bed, BAD_CONFIGURATION, bed.listen(&arn, 53, Udp, forward(&six)));

    let switch = |value: &str| {
        bed.elb.set_subnets().load_balancer_arn(&arn).subnets(subnet).enable_prefix_for_ipv6_source_nat(value.into())
    };
    let zone = ok!(switch("on")).availability_zones.unwrap().remove(0);
    assert!(zone.source_nat_ipv6_prefixes()[0].ends_with("/80"));
    assert_eq!(zone.load_balancer_addresses()[0].ipv6_address(), Some(&*address));
    let four = bed.group_of("four", Udp).await;
    refused!(bed, BAD_CONFIGURATION, bed.listen(&arn, 53, Udp, forward(&four)));
    ok!(bed.listen(&arn, 53, Udp, forward(&six)));
    refused!(bed, BAD_CONFIGURATION, switch("off"));
}

#[tokio::test]
async fn a_listener_forwards_only_to_groups_that_suit_it() {
    let bed = Bed::new().await;
    let ((arn, _), site) = (bed.nlb(bed.create_nlb("a")).await, bed.site("b").await);
    let suits = [(Tcp, [Tcp, TcpUdp]), (Tls, [Tcp, Tls]), (Udp, [Udp, TcpUdp]), (TcpUdp, [TcpUdp, TcpUdp])];
    let mut groups = Vec::new();
    for (n, protocol) in [Tcp, Tls, Udp, TcpUdp, Http].into_iter().enumerate() {
        let group = bed.group_of(&format!("g{n}"), protocol.clone()).await;
        for (own, allowed) in &suits {
            let call = bed.listen(&arn, 1, own.clone(), forward(&group));
            if allowed.contains(&protocol) {
                ok!(bed.elb.delete_listener().listener_arn(bed.listener(call).await));
            } else {
                refused!(bed, "IncompatibleProtocols", call);
            }
        }
        groups.push(group);
    }
    refused!(bed, "IncompatibleProtocols", bed.create_rule(&site.listener, 1, "/", forward(&groups[0])));
    refused!(bed, INVALID, bed.listen(&site.arn, 1, Tcp, forward(&groups[0])));
    refused!(bed, INVALID, bed.listen(&arn, 1, Http, forward(&groups[4])));
    refused!(bed, BAD_ACTION, bed.listen(&arn, 1, Tcp, fixed("404")));
    refused!(bed, "IncompatibleProtocols", bed.listen(&arn, 1, Tls, weighted(&[(&groups[0], 1), (&groups[1], 0)])));
    let listener = bed.listener(bed.listen(&arn, 1, Tcp, weighted(&[(&groups[0], 1), (&groups[3], 0)]))).await;
    refused!(bed, "DuplicateListener", bed.listen(&arn, 1, Udp, forward(&groups[2])));
    refused!(bed, BAD_CONFIGURATION, bed.create_rule(&listener, 1, "/", forward(&groups[0])));
    assert_eq!(ok!(bed.elb.describe_rules().listener_arn(&listener)).rules().len(), 1);
}

#[tokio::test]
async fn what_a_listener_has_follows_its_protocol() {
    let bed = Bed::new().await;
    let ((arn, _), group) = (bed.nlb(bed.create_nlb("a")).await, bed.group_of("g", Tcp).await);
    let create = |protocol| bed.listen(&arn, 443, protocol, forward(&group));
    refused!(bed, INVALID, create(Tcp).alpn_policy("HTTP2Only"));
    refused!(bed, INVALID, create(Tls).set_certificates(None));
    refused!(bed, "ALPNPolicyNotFound", create(Tls).alpn_policy("h2"));
    let listener = bed.listener(create(Tls).alpn_policy("HTTP2Only")).await;
    let large = bed.sim.add_certificate(CertificateSpec::new(["b.test"]).key_type(KeyType::Rsa4096));
    refused!(bed, "UnsupportedCertificate", bed.add_certificate(&listener, &large));
    ok!(bed.add_certificate(&listener, &bed.issue("b.test")));

    let modify = || bed.elb.modify_listener().listener_arn(&listener);
    let idle = ListenerAttribute::builder().key("tcp.idle_timeout.seconds").value("600").build();
    let set_idle = || bed.elb.modify_listener_attributes().listener_arn(&listener).attributes(idle.clone());
    refused!(bed, INVALID, set_idle());
    assert_eq!(ok!(modify().port(444)).listeners()[0].alpn_policy(), ["HTTP2Only"]);
    let plain = ok!(modify().protocol(Tcp)).listeners.unwrap().remove(0);
    assert_eq!((plain.alpn_policy, plain.ssl_policy, plain.certificates), (None, None, None));
    assert_eq!(ok!(set_idle()).attributes(), std::slice::from_ref(&idle));
    refused!(bed, INVALID, modify().protocol(Tls).certificates(certificate(&bed.issue("a.test"))));
}

#[tokio::test]
async fn a_health_check_has_a_path_only_over_http() {
    let bed = Bed::new().await;
    let create = || bed.create_group("g").protocol(Udp);
    let codes = |text| Matcher::builder().http_code(text).build();
    for call in [
        create().protocol_version("HTTP1"),
        create().health_check_protocol(Udp),
        create().health_check_path("/"),
        create().matcher(codes("200")),
        create().health_check_interval_seconds(9),
        create().protocol(Http).health_check_protocol(Tcp),
    ] {
        refused!(bed, INVALID, call);
    }
    let group = ok!(create().health_check_interval_seconds(10)).target_groups.unwrap().remove(0);
    assert_eq!((group.health_check_protocol(), group.health_check_timeout_seconds()), (Some(&Tcp), Some(10)));
    assert_eq!((group.protocol_version(), group.health_check_path(), group.matcher()), (None, None, None));
    let modify = || bed.elb.modify_target_group().target_group_arn(group.target_group_arn().unwrap());
    let http = ok!(modify().health_check_protocol(Http)).target_groups.unwrap().remove(0);
    assert_eq!((http.health_check_path(), http.matcher()), (Some("/"), Some(&codes("200-399"))));
    ok!(modify().matcher(codes("200-599")));
    assert_eq!(ok!(modify().health_check_protocol(Tcp)).target_groups(), std::slice::from_ref(&group));
}

#[tokio::test]
async fn the_attributes_of_a_group_follow_its_protocol_and_target_type() {
    const PRESERVES: &str = "preserve_client_ip.enabled";
    let bed = Bed::new().await;
    let nodes = bed.group_from(bed.create_group("nodes").protocol(Tcp).target_type(TargetTypeEnum::Instance)).await;
    let (tls, udp) = (bed.group_of("tls", Tls).await, bed.group_of("udp", TcpUdp).await);
    for (arn, expected) in [(&nodes, ["true", "false"]), (&tls, ["false", "false"]), (&udp, ["true", "true"])] {
        let reply = ok!(bed.elb.describe_target_group_attributes().target_group_arn(arn));
        let all: BTreeMap<_, _> =
            reply.attributes().iter().map(|it| (it.key().unwrap(), it.value().unwrap())).collect();
        assert_eq!([all[PRESERVES], all["deregistration_delay.connection_termination.enabled"]], expected);
    }
    let draining = ("target_health_state.unhealthy.draining_interval_seconds", "30");
    refused!(bed, BAD_CONFIGURATION, bed.tune_group(&udp, &[(PRESERVES, "false")]));
    refused!(bed, BAD_CONFIGURATION, bed.tune_group(&tls, &[("stickiness.enabled", "true")]));
    refused!(bed, BAD_CONFIGURATION, bed.tune_group(&nodes, &[draining]));
    refused!(bed, INVALID, bed.tune_group(&nodes, &[("slow_start.duration_seconds", "30")]));
    ok!(bed.tune_group(&nodes, &[draining, ("target_health_state.unhealthy.connection_termination.enabled", "false")]));
}

#[tokio::test(start_paused = true)]
async fn reserved_capacity_shrinks_twice_a_day_and_excludes_tls() {
    let bed = Bed::new().await;
    let ((arn, _), group) = (bed.nlb(bed.create_nlb("a")).await, bed.group_of("g", Tcp).await);
    let modify = || bed.elb.modify_capacity_reservation().load_balancer_arn(&arn);
    let units = |count| MinimumLoadBalancerCapacity::builder().capacity_units(count).build();
    refused!(bed, INVALID, modify());
    for count in [11_000, 10_000, 9000] {
        ok!(modify().minimum_load_balancer_capacity(units(count)));
    }
    let reply = ok!(bed.elb.describe_capacity_reservation().load_balancer_arn(&arn));
    assert_eq!((reply.minimum_load_balancer_capacity, reply.decrease_requests_remaining), (Some(units(9000)), Some(0)));
    refused!(bed, BAD_CONFIGURATION, bed.listen(&arn, 443, Tls, forward(&group)));
    refused!(bed, "CapacityDecreaseRequestLimitExceeded", modify().reset_capacity_reservation(true));
    wait(24 * 3600).await;
    ok!(modify().reset_capacity_reservation(true));
    ok!(bed.listen(&arn, 443, Tls, forward(&group)));
}
