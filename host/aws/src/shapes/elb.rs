//! Load balancers and target groups.

use aws_sdk_elasticloadbalancingv2::types::{self as sdk, LoadBalancerStateEnum, Tag};
use berth_core::model::{
    Arn, HealthCheck, LoadBalancer, LoadBalancerState, Pairs, ProtocolVersion, TargetGroup, TargetGroupName,
    TargetGroupSpec,
};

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
        scheme: shown.scheme().and_then(|scheme| scheme.as_str().parse().ok()).unwrap_or_default(),
        state: match shown.state().and_then(|state| state.code()) {
            Some(LoadBalancerStateEnum::Active | LoadBalancerStateEnum::ActiveImpaired) => LoadBalancerState::Active,
            Some(LoadBalancerStateEnum::Failed) => LoadBalancerState::Failed,
            _ => LoadBalancerState::Provisioning,
        },
        subnets: shown.availability_zones().iter().filter_map(|zone| Some(zone.subnet_id()?.into())).collect(),
        security_groups: shown.security_groups().iter().map(|id| id.as_str().into()).collect(),
        ..LoadBalancer::default()
    })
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
    let health_check = HealthCheck {
        protocol: word(shown.health_check_protocol().map(|protocol| protocol.as_str())),
        port: shown.health_check_port().unwrap_or("traffic-port").to_owned(),
        path: shown.health_check_path().unwrap_or_default().to_owned(),
        interval_seconds: number(shown.health_check_interval_seconds),
        timeout_seconds: number(shown.health_check_timeout_seconds),
        healthy_threshold: number(shown.healthy_threshold_count),
        unhealthy_threshold: number(shown.unhealthy_threshold_count),
        success_codes: codes.unwrap_or_default().to_owned(),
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
