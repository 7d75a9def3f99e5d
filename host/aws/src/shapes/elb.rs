//! Load balancers and target groups.

use aws_sdk_elasticloadbalancingv2::types::{self as sdk, LoadBalancerStateEnum, Tag};
use berth_core::model::mapping::Mapping;
use berth_core::model::{
    Arn, HealthCheck, LoadBalancer, LoadBalancerState, MutualMode, MutualTls, Pairs, Protocol, ProtocolVersion,
    SubnetId, TargetGroup, TargetGroupName, TargetGroupSpec, Zones,
};

pub(crate) const NO_ALPN: &str = "None";

pub(crate) fn pairs(tags: &[Tag]) -> Pairs {
    tags.iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))).collect()
}

pub(crate) fn tags(pairs: &Pairs) -> Option<Vec<Tag>> {
    Some(pairs.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

pub(crate) fn certificate(arn: &Arn) -> sdk::Certificate {
    sdk::Certificate::builder().certificate_arn(arn.as_str()).build()
}

pub(super) fn number(value: Option<i32>) -> u16 {
    value.and_then(|value| value.try_into().ok()).unwrap_or_default()
}

/// Without what takes further calls: tags, protection and listeners.
pub(crate) fn load_balancer(shown: &sdk::LoadBalancer) -> Option<LoadBalancer> {
    Some(LoadBalancer {
        arn: shown.load_balancer_arn()?.into(),
        name: shown.load_balancer_name()?.to_owned(),
        dns_name: shown.dns_name().unwrap_or_default().to_ascii_lowercase(),
        hosted_zone_id: shown.canonical_hosted_zone_id().unwrap_or_default().into(),
        load_balancer_type: shown.r#type().and_then(|it| it.as_str().parse().ok()).unwrap_or_default(),
        scheme: shown.scheme().and_then(|scheme| scheme.as_str().parse().ok()).unwrap_or_default(),
        address_type: shown.ip_address_type().and_then(|it| it.as_str().parse().ok()).unwrap_or_default(),
        state: match shown.state().and_then(|state| state.code()) {
            Some(LoadBalancerStateEnum::Active | LoadBalancerStateEnum::ActiveImpaired) => LoadBalancerState::Active,
            Some(LoadBalancerStateEnum::Failed) => LoadBalancerState::Failed,
            _ => LoadBalancerState::Provisioning,
        },
        subnets: shown.availability_zones().iter().filter_map(|zone| Some(zone.subnet_id()?.into())).collect(),
        security_groups: shown.security_groups().iter().map(|id| id.as_str().into()).collect(),
        mappings: shown.availability_zones().iter().filter_map(mapping).collect(),
        exempts_private_link: shown.enforce_security_group_inbound_rules_on_private_link_traffic() == Some("off"),
        source_nat: shown.enable_prefix_for_ipv6_source_nat().is_some_and(|it| it.as_str() == "on"),
        ..LoadBalancer::default()
    })
}

fn mapping(zone: &sdk::AvailabilityZone) -> Option<(SubnetId, Mapping)> {
    let addresses = || zone.load_balancer_addresses().iter();
    let mapping = Mapping {
        elastic_ip: addresses().find_map(|it| it.allocation_id.clone()),
        private_address: addresses().find_map(|it| it.private_ipv4_address.clone()),
        ipv6_address: addresses().find_map(|it| it.ipv6_address.clone()),
        source_nat_prefix: zone.source_nat_ipv6_prefixes().first().cloned(),
    };
    Some((zone.subnet_id()?.into(), mapping)).filter(|(_, mapping)| *mapping != Mapping::default())
}

/// AWS takes either bare subnets or mappings.
pub(crate) fn subnets(zones: &Zones) -> (Option<Vec<String>>, Option<Vec<sdk::SubnetMapping>>) {
    if zones.mappings.is_empty() {
        return (Some(zones.subnets.iter().map(SubnetId::to_string).collect()), None);
    }
    let each = |subnet: &SubnetId| {
        let mapping = zones.mappings.get(subnet).cloned().unwrap_or_default();
        (sdk::SubnetMapping::builder().subnet_id(subnet.as_str()))
            .set_allocation_id(mapping.elastic_ip)
            .set_private_ipv4_address(mapping.private_address)
            .set_ipv6_address(mapping.ipv6_address)
            .set_source_nat_ipv6_prefix(mapping.source_nat_prefix)
            .build()
    };
    (None, Some(zones.subnets.iter().map(each).collect()))
}

pub(crate) fn switch<T: From<&'static str>>(on: bool) -> T {
    if on { "on" } else { "off" }.into()
}

pub(crate) fn mutual_authentication(mutual: &MutualTls) -> sdk::MutualAuthenticationAttributes {
    let attributes = sdk::MutualAuthenticationAttributes::builder().mode(mutual.mode.as_str());
    let Some(trust_store) = &mutual.trust_store else { return attributes.build() };
    attributes
        .trust_store_arn(trust_store)
        .ignore_client_certificate_expiry(mutual.ignore_expiry)
        .advertise_trust_store_ca_names(if mutual.advertise_ca_names { "on" } else { "off" }.into())
        .build()
}

pub(crate) fn mutual_tls(listener: &sdk::Listener) -> MutualTls {
    let Some(shown) = listener.mutual_authentication() else { return MutualTls::default() };
    match shown.mode().and_then(|mode| mode.parse().ok()).unwrap_or_default() {
        MutualMode::Verify => MutualTls {
            mode: MutualMode::Verify,
            trust_store: shown.trust_store_arn.clone(),
            ignore_expiry: shown.ignore_client_certificate_expiry == Some(true),
            advertise_ca_names: shown.advertise_trust_store_ca_names().is_some_and(|it| it.as_str() == "on"),
        },
        mode => MutualTls { mode, ..MutualTls::default() },
    }
}

/// Without its tags and attributes. There is none for a target type that Berth does not make.
pub(crate) fn target_group(shown: &sdk::TargetGroup) -> Option<(TargetGroupName, TargetGroup)> {
    fn word<T: std::str::FromStr + Default>(shown: Option<&str>) -> T {
        shown.and_then(|word| word.parse().ok()).unwrap_or_default()
    }
    let protocol_version = word(shown.protocol_version());
    let codes = shown.matcher().and_then(|matcher| match protocol_version {
        ProtocolVersion::Grpc => matcher.grpc_code(),
        ProtocolVersion::Http1 | ProtocolVersion::Http2 => matcher.http_code(),
    });
    let protocol: Protocol = word(shown.health_check_protocol().map(|protocol| protocol.as_str()));
    let of_http = |text: Option<&str>| text.filter(|_| protocol.is_http()).unwrap_or_default().to_owned();
    let health_check = HealthCheck {
        protocol,
        port: shown.health_check_port().unwrap_or("traffic-port").to_owned(),
        path: of_http(shown.health_check_path()),
        interval_seconds: number(shown.health_check_interval_seconds),
        timeout_seconds: number(shown.health_check_timeout_seconds),
        healthy_threshold: number(shown.healthy_threshold_count),
        unhealthy_threshold: number(shown.unhealthy_threshold_count),
        success_codes: of_http(codes),
    };
    let spec = TargetGroupSpec {
        target_type: shown.target_type()?.as_str().parse().ok()?,
        port: number(shown.port),
        protocol: word(shown.protocol().map(|protocol| protocol.as_str())),
        protocol_version,
        ip_family: word(shown.ip_address_type().map(|family| family.as_str())),
        health_check,
    };
    let (tags, attributes) = Default::default();
    let group = TargetGroup { arn: shown.target_group_arn()?.into(), spec, tags, attributes };
    Some((shown.target_group_name()?.into(), group))
}
