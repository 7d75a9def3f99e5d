//! The actions and transforms of a rule.

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types::{
    self as sdk, ActionTypeEnum, FixedResponseActionConfig, ForwardActionConfig, HostHeaderRewriteConfig,
    RedirectActionConfig, RewriteConfig, RuleTransform, TargetGroupStickinessConfig, TargetGroupTuple,
    TransformTypeEnum, UrlRewriteConfig,
};
use berth_core::model::{
    Action, Arn, Forward, Installation, Redirect, Response, Rewrite, STICKY_FLOWS, TargetGroup, TargetGroupName,
    Transforms,
};

use super::elb::number;
use super::gates;

type Groups = BTreeMap<TargetGroupName, TargetGroup>;

/// The error says why the action cannot be written.
pub(crate) fn write(action: &Action, groups: &Groups) -> Result<Vec<sdk::Action>, String> {
    let of = |kind| sdk::Action::builder().r#type(kind);
    let built = match action {
        Action::Forward(forward) => match lone_relay(forward, groups) {
            Some(group) => of(ActionTypeEnum::Forward).target_group_arn(group.arn.as_str()),
            None => of(ActionTypeEnum::Forward).forward_config(forward_config(forward, groups)?),
        },
        Action::Respond(Response { status, content_type, body }) => {
            let config = FixedResponseActionConfig::builder()
                .status_code(status.to_string())
                .content_type(content_type)
                .set_message_body(Some(body.clone()).filter(|body| !body.is_empty()));
            of(ActionTypeEnum::FixedResponse).fixed_response_config(config.build())
        }
        Action::Redirect(Redirect { status, protocol, host, port, path, query }) => {
            let config = RedirectActionConfig::builder().status_code(format!("HTTP_{status}").as_str().into());
            let config = config.protocol(protocol).host(host).port(port).path(path).query(query);
            of(ActionTypeEnum::Redirect).redirect_config(config.build())
        }
        Action::Gated(gate, last) => {
            let last = write(last, groups)?.into_iter().map(|mut last| {
                last.order = Some(2);
                last
            });
            return Ok([gates::write(gate).order(1).build()].into_iter().chain(last).collect());
        }
        Action::Other => return Err(format!("{action} cannot be written")),
    };
    Ok(vec![built.build()])
}

/// Not every region's Network Load Balancers take weights, so they get none where none is needed.
fn lone_relay<'a>(forward: &Forward, groups: &'a Groups) -> Option<&'a TargetGroup> {
    let name = forward.own.keys().next().filter(|_| forward.count() == 1 && forward.stickiness_seconds.is_none())?;
    groups.get(name).filter(|group| !group.spec.protocol.is_http())
}

fn forward_config(forward: &Forward, groups: &Groups) -> Result<ForwardActionConfig, String> {
    let tuple =
        |arn: &Arn, weight: u16| TargetGroupTuple::builder().target_group_arn(arn.as_str()).weight(weight.into());
    let mut config = ForwardActionConfig::builder();
    for (name, weight) in &forward.own {
        let group = groups.get(name).ok_or_else(|| format!("the target group {name} is not there"))?;
        config = config.target_groups(tuple(&group.arn, *weight).build());
    }
    for (arn, weight) in &forward.existing {
        config = config.target_groups(tuple(arn, *weight).build());
    }
    let stickiness = forward.stickiness_seconds.map(|seconds| {
        let duration = seconds.try_into().ok().filter(|_| seconds != STICKY_FLOWS);
        TargetGroupStickinessConfig::builder().enabled(true).set_duration_seconds(duration).build()
    });
    Ok(config.set_target_group_stickiness_config(stickiness).build())
}

/// Absent where it has none.
pub(crate) fn transforms(action: &Action) -> Option<Vec<RuleTransform>> {
    let Transforms { host, url } = &action.forwarding()?.transforms;
    let rewrites = |all: &[Rewrite]| {
        let each = |it: &Rewrite| RewriteConfig::builder().regex(&it.regex).replace(&it.replace).build();
        Some(all.iter().map(each).collect())
    };
    let mut all = Vec::new();
    if !host.is_empty() {
        let config = HostHeaderRewriteConfig::builder().set_rewrites(rewrites(host)).build();
        let transform = RuleTransform::builder().r#type(TransformTypeEnum::HostHeaderRewrite);
        all.push(transform.host_header_rewrite_config(config).build());
    }
    if !url.is_empty() {
        let config = UrlRewriteConfig::builder().set_rewrites(rewrites(url)).build();
        all.push(RuleTransform::builder().r#type(TransformTypeEnum::UrlRewrite).url_rewrite_config(config).build());
    }
    Some(all).filter(|all| !all.is_empty())
}

pub(crate) fn read(actions: &[sdk::Action], transforms: &[RuleTransform], installation: &Installation) -> Action {
    let mut in_order: Vec<_> = actions.iter().collect();
    in_order.sort_by_key(|action| action.order);
    let last = |action| last(action, transforms, installation);
    let known = match in_order[..] {
        [only] => last(only),
        [first, second] => gates::read(first).zip(last(second)).map(|(gate, last)| last.behind(gate)),
        _ => None,
    };
    known.unwrap_or(Action::Other)
}

fn last(action: &sdk::Action, transforms: &[RuleTransform], installation: &Installation) -> Option<Action> {
    match action.r#type()? {
        ActionTypeEnum::Forward => {
            Some(Forward { transforms: read_transforms(transforms)?, ..forward(action, installation)? }.into())
        }
        _ if !transforms.is_empty() => None,
        ActionTypeEnum::FixedResponse => response(action.fixed_response_config()?).map(Action::Respond),
        ActionTypeEnum::Redirect => redirect(action.redirect_config()?).map(Action::Redirect),
        _ => None,
    }
}

fn forward(action: &sdk::Action, installation: &Installation) -> Option<Forward> {
    let config = action.forward_config();
    let shares: Vec<(Option<&str>, u16)> = match config.map(|config| config.target_groups()).unwrap_or_default() {
        [] => vec![(action.target_group_arn(), 1)],
        all => all.iter().map(|group| (group.target_group_arn(), number(group.weight))).collect(),
    };
    let mut forward = Forward::default();
    for (arn, weight) in shares {
        let arn = Arn::from(arn?);
        match installation.may_have_named(arn.target_group_name()) {
            true => forward.own.insert(arn.target_group_name().into(), weight),
            false => forward.existing.insert(arn, weight),
        };
    }
    let sticky =
        config.and_then(|config| config.target_group_stickiness_config()).filter(|it| it.enabled == Some(true));
    forward.stickiness_seconds = sticky.map(|it| it.duration_seconds.unwrap_or_default().unsigned_abs());
    Some(forward)
}

fn read_transforms(shown: &[RuleTransform]) -> Option<Transforms> {
    let mut all = Transforms::default();
    for transform in shown {
        let (rewrites, shown) = match transform.r#type()? {
            TransformTypeEnum::HostHeaderRewrite => (&mut all.host, transform.host_header_rewrite_config()?.rewrites()),
            TransformTypeEnum::UrlRewrite => (&mut all.url, transform.url_rewrite_config()?.rewrites()),
            _ => return None,
        };
        for rewrite in shown {
            rewrites
                .push(Rewrite { regex: rewrite.regex.clone()?, replace: rewrite.replace.clone().unwrap_or_default() });
        }
    }
    Some(all)
}

fn response(config: &FixedResponseActionConfig) -> Option<Response> {
    Some(Response {
        status: config.status_code()?.parse().ok()?,
        content_type: config.content_type().unwrap_or(Response::TEXT).to_owned(),
        body: config.message_body.clone().unwrap_or_default(),
    })
}

fn redirect(config: &RedirectActionConfig) -> Option<Redirect> {
    let kept = Redirect::default();
    Some(Redirect {
        status: config.status_code()?.as_str().strip_prefix("HTTP_")?.parse().ok()?,
        protocol: config.protocol.clone().unwrap_or(kept.protocol),
        host: config.host.clone().unwrap_or(kept.host),
        port: config.port.clone().unwrap_or(kept.port),
        path: config.path.clone().unwrap_or(kept.path),
        query: config.query.clone().unwrap_or(kept.query),
    })
}
