//! Translation between the model and the SDK's types. What is written reads back equal, however AWS spells it.

pub(crate) mod actions;
pub(crate) mod conditions;
pub(crate) mod ec2;
pub(crate) mod elb;
mod gates;
pub(crate) mod route53;
