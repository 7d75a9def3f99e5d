//! Load balancers, target groups, conditions and actions.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancingv2::types::{
    self as sdk, ActionTypeEnum, FixedResponseActionConfig, ForwardActionConfig, HostHeaderConditionConfig,
    LoadBalancerStateEnum, PathPatternConditionConfig, RuleCondition, Tag, TargetGroupTuple,
};
use berth_core::model::{
    Action, Arn, HealthCheck, LoadBalancer, LoadBalancerState, Matcher, Pairs, ProtocolVersion, TargetGroup,
    TargetGroupName, TargetGroupSpec,
};

const HOST: &str = "host-header";
const PATH: &str = "path-pattern";
const TEXT: &str = "text/plain";

pub(crate) fn pairs(tags: &[Tag]) -> Pairs {
    tags.iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))).collect()
}

pub(crate) fn tags(pairs: &Pairs) -> Option<Vec<Tag>> {
    Some(pairs.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

pub(crate) fn certificate(arn: &Arn) -> sdk::Certificate {
    sdk::Certificate::builder().certificate_arn(arn.as_str()).build()
}

fn number(value: Option<i32>) -> u16 {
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

pub(crate) fn conditions(matcher: &Matcher) -> Option<Vec<RuleCondition>> {
    let values = |values: &BTreeSet<String>| Some(values.iter().cloned().collect());
    let mut conditions = Vec::new();
    if !matcher.hosts.is_empty() {
        let config = HostHeaderConditionConfig::builder().set_values(values(&matcher.hosts)).build();
        conditions.push(RuleCondition::builder().field(HOST).host_header_config(config).build());
    }
    if !matcher.paths.is_empty() {
        let config = PathPatternConditionConfig::builder().set_values(values(&matcher.paths)).build();
        conditions.push(RuleCondition::builder().field(PATH).path_pattern_config(config).build());
    }
    Some(conditions)
}

/// Values may stand in the condition itself, in its config, or in both. One with none has regular expressions.
pub(crate) fn matcher(conditions: &[RuleCondition]) -> Option<Matcher> {
    let mut matcher = Matcher::default();
    for condition in conditions {
        let (values, configured) = match condition.field()? {
            HOST => (&mut matcher.hosts, condition.host_header_config().map(|config| config.values())),
            PATH => (&mut matcher.paths, condition.path_pattern_config().map(|config| config.values())),
            _ => return None,
        };
        let repeated = !values.is_empty();
        values.extend(configured.unwrap_or_default().iter().chain(condition.values()).cloned());
        if repeated || values.is_empty() {
            return None;
        }
    }
    Some(matcher)
}

/// The error says why the action cannot be written.
pub(crate) fn actions(
    action: &Action,
    groups: &BTreeMap<TargetGroupName, TargetGroup>,
) -> Result<Vec<sdk::Action>, String> {
    let built = match action {
        Action::Forward(weights) => {
            let mut config = ForwardActionConfig::builder();
            for (name, weight) in weights {
                let group = groups.get(name).ok_or_else(|| format!("the target group {name} is not there"))?;
                let tuple = TargetGroupTuple::builder().target_group_arn(group.arn.as_str()).weight((*weight).into());
                config = config.target_groups(tuple.build());
            }
            sdk::Action::builder().r#type(ActionTypeEnum::Forward).forward_config(config.build())
        }
        Action::Respond { status, body } => {
            let config = FixedResponseActionConfig::builder()
                .status_code(status.to_string())
                .content_type(TEXT)
                .set_message_body(Some(body.clone()).filter(|body| !body.is_empty()));
            sdk::Action::builder().r#type(ActionTypeEnum::FixedResponse).fixed_response_config(config.build())
        }
        Action::Other => return Err(format!("{action} cannot be written")),
    };
    Ok(vec![built.build()])
}

pub(crate) fn action(actions: &[sdk::Action]) -> Action {
    let [only] = actions else { return Action::Other };
    let known = match only.r#type() {
        Some(ActionTypeEnum::Forward) => forward(only),
        Some(ActionTypeEnum::FixedResponse) => only.fixed_response_config().and_then(response),
        _ => None,
    };
    known.unwrap_or(Action::Other)
}

fn forward(action: &sdk::Action) -> Option<Action> {
    let config = action.forward_config();
    if config.and_then(|config| config.target_group_stickiness_config()?.enabled()) == Some(true) {
        return None;
    }
    // The ARN ends in `targetgroup/NAME/ID`.
    let name = |arn: Option<&str>| Some(TargetGroupName::from(arn?.split('/').nth(1)?));
    Some(match config.map(|config| config.target_groups()).unwrap_or_default() {
        [] => Action::forward(&name(action.target_group_arn())?),
        [lone] => Action::forward(&name(lone.target_group_arn())?),
        several => {
            let weights = several.iter().map(|group| Some((name(group.target_group_arn())?, number(group.weight))));
            Action::Forward(weights.collect::<Option<_>>()?)
        }
    })
}

fn response(config: &FixedResponseActionConfig) -> Option<Action> {
    let (status, body) = (config.status_code()?.parse().ok()?, config.message_body.clone().unwrap_or_default());
    (config.content_type()? == TEXT).then_some(Action::Respond { status, body })
}
