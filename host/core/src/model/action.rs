//! What a listener rule does with a request.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arn, Gate, OidcClient, Port, SmallMap, TargetGroupName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Forward(Forward),
    Respond(Response),
    Redirect(Redirect),
    /// One of the above, for the requests that pass a gate.
    Gated(Box<Gate>, Box<Action>),
    /// Read from AWS, and nothing that Berth would write.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Forward {
    /// The weights of Berth's own target groups.
    pub own: SmallMap<TargetGroupName, u16>,
    /// The weights of those that someone else made. Berth knows nothing of their targets.
    #[serde(skip_serializing_if = "SmallMap::is_empty")]
    pub existing: SmallMap<Arn, u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stickiness_seconds: Option<u32>,
    /// AWS keeps these beside a rule's actions. A default action has none.
    #[serde(skip_serializing_if = "super::is_default")]
    pub transforms: Transforms,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: u16,
    pub content_type: String,
    /// It may be empty.
    pub body: String,
}

/// Every part is spelt out, as AWS reads it back. One that is kept holds its keyword, such as `#{host}`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Redirect {
    pub status: u16,
    pub protocol: String,
    pub host: String,
    pub port: String,
    pub path: String,
    pub query: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Transforms {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host: Vec<Rewrite>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub url: Vec<Rewrite>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rewrite {
    pub regex: String,
    pub replace: String,
}

impl Action {
    pub fn forward(to: &TargetGroupName) -> Self {
        Self::weighted([(to.clone(), 1)])
    }

    pub fn weighted(weights: impl IntoIterator<Item = (TargetGroupName, u16)>) -> Self {
        Forward { own: weights.into_iter().collect(), ..Forward::default() }.into()
    }

    pub fn respond(status: u16, body: &str) -> Self {
        Self::Respond(Response::text(status, body))
    }

    pub fn behind(self, gate: Gate) -> Self {
        Self::Gated(Box::new(gate), Box::new(self))
    }

    pub fn gate(&self) -> Option<&Gate> {
        if let Self::Gated(gate, _) = self { Some(gate) } else { None }
    }

    pub fn oidc_client(&self) -> Option<&OidcClient> {
        self.gate()?.client()
    }

    /// What comes after its gate, if it has one.
    pub fn last(&self) -> &Self {
        if let Self::Gated(_, last) = self { last } else { self }
    }

    /// Whether anyone gets from it something of use, other than being sent to HTTPS.
    pub fn is_open(&self) -> bool {
        self.gate().is_none() && self.is_of_use() && !matches!(self, Self::Redirect(redirect) if redirect.upgrades())
    }

    pub fn forwarding(&self) -> Option<&Forward> {
        if let Self::Forward(forward) = self.last() { Some(forward) } else { None }
    }

    /// Every target group of Berth's that it names, with traffic or without.
    pub fn target_groups(&self) -> impl Iterator<Item = &TargetGroupName> {
        self.weights().map(|(name, _)| name)
    }

    pub fn existing_target_groups(&self) -> impl Iterator<Item = &Arn> {
        self.forwarding().into_iter().flat_map(|forward| forward.existing.keys())
    }

    /// The target groups of Berth's that get traffic.
    pub fn receiving(&self) -> impl Iterator<Item = &TargetGroupName> {
        self.weights().filter(|(_, weight)| **weight > 0).map(|(name, _)| name)
    }

    /// Of those, the one that gets the most.
    pub fn serving(&self) -> Option<&TargetGroupName> {
        self.weights().filter(|(_, weight)| **weight > 0).max_by_key(|(_, weight)| **weight).map(|(name, _)| name)
    }

    /// Whether it sends requests to a target group that `other` sends none to.
    pub fn serves_beyond(&self, other: Option<&Self>) -> bool {
        let (Some(ours), theirs) = (self.forwarding(), other.and_then(Self::forwarding)) else { return false };
        exceeds(&ours.own, theirs.map(|it| &it.own)) || exceeds(&ours.existing, theirs.map(|it| &it.existing))
    }

    /// Whether a client gets something from it other than an error.
    pub fn is_of_use(&self) -> bool {
        match self {
            Self::Forward(_) | Self::Redirect(_) => true,
            Self::Respond(response) => response.status < 400,
            Self::Gated(_, last) => last.is_of_use(),
            Self::Other => false,
        }
    }

    /// The port on which it has clients repeat their request over HTTPS.
    pub fn upgrades_to(&self) -> Option<u16> {
        let Self::Redirect(redirect) = self else { return None };
        redirect.port.parse().ok().filter(|_| redirect.upgrades())
    }

    fn weights(&self) -> impl Iterator<Item = (&TargetGroupName, &u16)> {
        self.forwarding().into_iter().flat_map(|forward| &forward.own)
    }
}

fn exceeds<K: Ord>(ours: &SmallMap<K, u16>, theirs: Option<&SmallMap<K, u16>>) -> bool {
    let is_theirs = |key| theirs.and_then(|theirs| theirs.get(key)).is_some_and(|weight| *weight > 0);
    ours.iter().any(|(key, weight)| *weight > 0 && !is_theirs(key))
}

impl Forward {
    pub const MOST_TARGET_GROUPS: usize = 5;
    pub const HIGHEST_WEIGHT: u16 = 999;

    pub fn count(&self) -> usize {
        self.own.len() + self.existing.len()
    }

    /// In words.
    pub fn stickiness(&self) -> Option<String> {
        self.stickiness_seconds.map(|seconds| match seconds {
            super::STICKY_FLOWS => "sticky".to_owned(),
            seconds => format!("sticky for {seconds} s"),
        })
    }

    /// Each target group's name and weight.
    pub fn shares(&self) -> impl Iterator<Item = (&str, u16)> {
        let existing = self.existing.iter().map(|(arn, weight)| (arn.target_group_name(), *weight));
        self.own.iter().map(|(name, weight)| (name.as_str(), *weight)).chain(existing)
    }
}

/// A lone target group gets weight 1, as AWS reads it back.
impl From<Forward> for Action {
    fn from(mut forward: Forward) -> Self {
        if forward.count() == 1 {
            forward.own.values_mut().chain(forward.existing.values_mut()).for_each(|weight| *weight = 1);
        }
        Self::Forward(forward)
    }
}

impl Response {
    pub const TEXT: &str = "text/plain";

    pub fn text(status: u16, body: &str) -> Self {
        Self { status, content_type: Self::TEXT.to_owned(), body: body.to_owned() }
    }
}

/// A permanent one that keeps every part.
impl Default for Redirect {
    fn default() -> Self {
        let [protocol, host, port, path, query] =
            ["#{protocol}", "#{host}", "#{port}", "/#{path}", "#{query}"].map(str::to_owned);
        Self { status: 301, protocol, host, port, path, query }
    }
}

impl Redirect {
    pub fn to_https(port: u16) -> Self {
        Self { protocol: "HTTPS".to_owned(), port: port.to_string(), ..Self::default() }
    }

    /// Whether it only has the client repeat its request over HTTPS.
    pub fn upgrades(&self) -> bool {
        self.protocol == "HTTPS" && self.host == "#{host}" && self.path == "/#{path}"
    }

    /// Whether it sends the requests for `host` that come in on this listener back to where they are.
    pub fn loops(&self, listener: Port, host: Option<&str>) -> bool {
        ["#{protocol}", listener.protocol.as_str()].contains(&self.protocol.as_str())
            && (self.port == "#{port}" || self.port.parse() == Ok(listener.port))
            && (self.host == "#{host}" || host.is_some_and(|host| host.eq_ignore_ascii_case(&self.host)))
            && self.path == "/#{path}"
    }
}

impl fmt::Display for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, protocol, host, port, path, query } = self;
        let mark = if query.is_empty() { "" } else { "?" };
        write!(f, "{status} to {}://{host}:{port}{path}{mark}{query}", protocol.to_ascii_lowercase())
    }
}

impl fmt::Display for Transforms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.host.iter().map(|it| ("host", it)).chain(self.url.iter().map(|it| ("URL", it)));
        f.write_str(&crate::text::list(
            all.map(|(part, it)| format!("{part} {} rewritten to {}", it.regex, it.replace)),
        ))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward(forward) => {
                let each = |(name, weight): (&str, u16)| match forward.count() {
                    1 => name.to_owned(),
                    _ => format!("{name} (weight {weight})"),
                };
                write!(f, "forward to {}", forward.shares().map(each).collect::<Vec<_>>().join(" and "))?;
                if let Some(stickiness) = forward.stickiness() {
                    write!(f, ", {stickiness}")?;
                }
                if forward.transforms != Transforms::default() {
                    write!(f, ", {}", forward.transforms)?;
                }
                Ok(())
            }
            Self::Respond(response) => write!(f, "answer {}", response.status),
            Self::Redirect(redirect) => write!(f, "answer {redirect}"),
            Self::Gated(gate, last) => write!(f, "{last}, after {gate}"),
            Self::Other => f.write_str("an action that Berth did not write"),
        }
    }
}
