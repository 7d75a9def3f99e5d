//! The simulated services. Each action is a function from its parameters to a reply, named as on the wire.
//!
//! An action that writes checks everything first, so a refused call changes nothing.

mod acm;
mod autoscaling;
mod ec2;
mod ecr;
mod elb;
mod input;
mod route53;
mod waf;
pub(crate) mod wire;

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) use self::autoscaling::unusable_target_group;
pub(crate) use self::elb::unknown_security_group;
use self::input::{Form, Input};
pub(crate) use self::waf::unavailable_to_waf;
use crate::error::{ApiError, Result};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Service {
    /// Elastic Load Balancing, version 2.
    Elb,
    Ec2,
    Acm,
    AutoScaling,
    Ecr,
    /// WAF, version 2.
    Waf,
    Route53,
}

/// A decoded call.
pub(crate) struct Request {
    pub service: Service,
    pub action: String,
    pub params: BTreeMap<String, String>,
    pub caller: String,
    pub region: String,
}

type Actions = &'static [(&'static str, fn(&mut World, &Input) -> Result<Value>)];

impl Service {
    const ALL: [Self; 7] = [Self::Elb, Self::Ec2, Self::Acm, Self::AutoScaling, Self::Ecr, Self::Waf, Self::Route53];

    fn actions(self) -> Actions {
        match self {
            Self::Elb => elb::ACTIONS,
            Self::Ec2 => ec2::ACTIONS,
            Self::Acm => acm::ACTIONS,
            Self::AutoScaling => autoscaling::ACTIONS,
            Self::Ecr => ecr::ACTIONS,
            Self::Waf => waf::ACTIONS,
            Self::Route53 => route53::ACTIONS,
        }
    }
}

pub(crate) fn actions() -> impl Iterator<Item = (Service, &'static str)> {
    Service::ALL.into_iter().flat_map(|service| service.actions().iter().map(move |(name, _)| (service, *name)))
}

pub(crate) fn run(
    world: &mut World,
    service: Service,
    action: &str,
    params: BTreeMap<String, String>,
    page_cap: Option<usize>,
) -> Result<Value> {
    let found = service.actions().iter().find(|(name, _)| *name == action);
    let (_, handler) = found.ok_or_else(|| ApiError::not_simulated(format!("the action {action} of {service:?}")))?;
    let form = Form::new(service, params, page_cap);
    let reply = handler(world, &form.input())?;
    form.input().finish()?;
    Ok(reply)
}

/// Makes a reply say that there is nothing, and no further page.
pub(crate) fn empty_lists(reply: &mut Value) {
    for (name, value) in reply.as_object_mut().into_iter().flatten() {
        match value {
            Value::Array(items) => items.clear(),
            _ if name == "IsTruncated" => *value = false.into(),
            _ if name.starts_with("Next") || name == "nextToken" => *value = Value::Null,
            _ => {}
        }
    }
}

pub(crate) fn shorten_lists(reply: &mut Value) {
    for items in reply.as_object_mut().into_iter().flatten().filter_map(|(_, value)| value.as_array_mut()) {
        items.pop();
    }
}
