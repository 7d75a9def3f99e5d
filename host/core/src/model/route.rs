//! A route: which requests a claim asks for, and what is to become of them.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arn, Criterion, PathType, Protection, Redirect, Response, ServiceRef, Transforms, is_default};
use crate::text::list;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// A name, a wildcard such as `*.example.com`, or any other ALB pattern.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// A prefix has no trailing slash, unless it is `/`.
    pub path: String,
    pub path_type: PathType,
    /// What else a request has to meet.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub conditions: BTreeSet<Criterion>,
    pub backend: Destination,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transforms: Transforms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Protection")]
    pub protection: Option<Protection>,
    /// An earlier route of its claim redirects all its requests to HTTPS, so it has no rule on plain HTTP.
    #[serde(default, skip_serializing_if = "is_default")]
    pub https_only: bool,
}

/// Equal for routes that ask for the same requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RouteKey<'a> {
    host: Option<&'a str>,
    path_type: PathType,
    path: &'a str,
    conditions: &'a BTreeSet<Criterion>,
    /// A redirect to HTTPS leaves the same path on HTTPS to another route.
    upgrades: bool,
}

impl Route {
    pub fn new(host: Option<String>, path_type: PathType, path: &str, backend: impl Into<Destination>) -> Self {
        let (conditions, transforms, protection, https_only) = Default::default();
        Self {
            host,
            path: path.to_owned(),
            path_type,
            conditions,
            backend: backend.into(),
            transforms,
            protection,
            https_only,
        }
    }

    pub fn key(&self) -> RouteKey<'_> {
        RouteKey {
            host: self.host.as_deref(),
            path_type: self.path_type,
            path: &self.path,
            conditions: &self.conditions,
            upgrades: self.backend.upgrades(),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.path_type == PathType::Regex && self.host.is_some() { " " } else { "" };
        write!(f, "{}{gap}{} ({})", self.host.as_deref().unwrap_or_default(), self.path, self.path_type)?;
        if !self.conditions.is_empty() {
            write!(f, " with {}", list(&self.conditions))?;
        }
        Ok(())
    }
}

/// What answers a request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Destination {
    Service(ServiceRef),
    Split { split: Split },
    Respond { respond: Response },
    Redirect { redirect: Redirect },
}

/// Requests shared out by weight.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Split {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Share<ServiceRef>>,
    /// Target groups that someone else made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target_groups: Vec<Share<Arn>>,
    /// How long a client stays with the share that it first got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stickiness_seconds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Share<T> {
    pub to: T,
    pub weight: u16,
}

impl From<ServiceRef> for Destination {
    fn from(service: ServiceRef) -> Self {
        Self::Service(service)
    }
}

impl Destination {
    /// Those with weight 0 too.
    pub fn services(&self) -> impl Iterator<Item = &ServiceRef> {
        let lone = if let Self::Service(service) = self { Some(service) } else { None };
        lone.into_iter().chain(self.split().into_iter().flat_map(|split| &split.services).map(|share| &share.to))
    }

    pub fn existing_target_groups(&self) -> impl Iterator<Item = &Arn> {
        self.split().into_iter().flat_map(|split| &split.target_groups).map(|share| &share.to)
    }

    pub fn forwards(&self) -> bool {
        matches!(self, Self::Service(_) | Self::Split { .. })
    }

    pub fn redirect(&self) -> Option<&Redirect> {
        if let Self::Redirect { redirect } = self { Some(redirect) } else { None }
    }

    /// See [`Redirect::upgrades`].
    pub fn upgrades(&self) -> bool {
        self.redirect().is_some_and(Redirect::upgrades)
    }

    fn split(&self) -> Option<&Split> {
        if let Self::Split { split } = self { Some(split) } else { None }
    }
}
