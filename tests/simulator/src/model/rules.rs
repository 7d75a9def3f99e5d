//! Rules: their conditions, transforms and routing actions.

use std::collections::BTreeMap;

use ipnet::IpNet;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub arn: String,
    pub priority: u32,
    /// Wildcard values of the `host-header` condition; empty if there are none.
    pub hosts: Vec<String>,
    /// Wildcard values of the `path-pattern` condition; empty if there are none.
    pub paths: Vec<String>,
    /// Every other condition.
    pub conditions: Vec<Condition>,
    pub transforms: Transforms,
    /// What comes before `action`.
    pub authentication: Option<Authentication>,
    pub action: Action,
    pub tags: Tags,
}

/// It holds if any of its values matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    HostRegex(Vec<String>),
    PathRegex(Vec<String>),
    Header {
        name: String,
        values: Vec<String>,
    },
    HeaderRegex {
        name: String,
        values: Vec<String>,
    },
    Method(Vec<String>),
    /// Keys, which are optional, and values.
    Query(Vec<(Option<String>, String)>),
    SourceIp(Vec<IpNet>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transforms {
    pub host: Option<Rewrite>,
    pub url: Option<Rewrite>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    pub regex: String,
    pub replace: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// `weights` is keyed by target group ARN. A Network Load Balancer's stickiness has no duration, and shows as 0.
    Forward {
        weights: BTreeMap<String, u32>,
        stickiness_seconds: Option<u32>,
    },
    FixedResponse {
        status: u16,
        content_type: Option<String>,
        body: Option<String>,
    },
    Redirect(Redirect),
}

impl Action {
    /// The ARNs of the target groups it names, at any weight.
    pub fn target_groups(&self) -> impl Iterator<Item = &str> {
        let weights = match self {
            Self::Forward { weights, .. } => Some(weights),
            _ => None,
        };
        weights.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }
}

/// Parts that were left out hold their placeholder, such as `#{host}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub status: u16,
    pub protocol: String,
    pub host: String,
    pub port: String,
    pub path: String,
    pub query: String,
}
