//! Reads a policy document, and says whether it allows an access.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use super::access::{Access, RESOURCE_TAG};
use crate::pattern::glob;

/// A document of `Allow` statements. One that uses anything that is not modelled does not parse.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct IamPolicy {
    #[serde(rename = "Version")]
    _version: Version,
    statement: Vec<Statement>,
}

#[derive(Clone, Debug, Deserialize)]
enum Version {
    #[serde(rename = "2012-10-17")]
    Current,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Statement {
    #[serde(rename = "Sid")]
    _id: Option<String>,
    #[serde(rename = "Effect")]
    _effect: Effect,
    action: Texts,
    resource: Texts,
    #[serde(default)]
    condition: BTreeMap<Operator, BTreeMap<String, Texts>>,
}

#[derive(Clone, Debug, Deserialize)]
enum Effect {
    Allow,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    StringEquals,
    StringLike,
    #[serde(rename = "ForAllValues:StringEquals")]
    AllEqual,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    fn iter(&self) -> std::slice::Iter<'_, String> {
        match self {
            Self::One(text) => std::slice::from_ref(text).iter(),
            Self::Many(texts) => texts.iter(),
        }
    }
}

impl FromStr for IamPolicy {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

impl IamPolicy {
    /// Every action that a statement names.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.statement.iter().flat_map(|statement| statement.action.iter()).map(String::as_str)
    }

    pub(super) fn allows(&self, access: &Access) -> bool {
        self.statement.iter().any(|statement| statement.allows(access))
    }
}

impl Statement {
    fn allows(&self, access: &Access) -> bool {
        let action = access.action.to_ascii_lowercase();
        self.action.iter().any(|pattern| glob(&pattern.to_ascii_lowercase(), &action))
            && self.resource.iter().any(|pattern| glob(pattern, &access.resource))
            && (self.condition.iter())
                .all(|(operator, keys)| keys.iter().all(|(key, allowed)| operator.holds(access, key, allowed)))
    }
}

impl Operator {
    fn holds(self, access: &Access, key: &str, allowed: &Texts) -> bool {
        // The service is left to say that there is no such resource.
        if access.is_missing && key.starts_with(RESOURCE_TAG) {
            return true;
        }
        let given = access.context.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        let mut given = given.map(|(_, value)| value);
        match self {
            Self::StringEquals => given.any(|value| allowed.iter().any(|one| one == value)),
            Self::StringLike => given.any(|value| allowed.iter().any(|pattern| glob(pattern, value))),
            Self::AllEqual => given.all(|value| allowed.iter().any(|one| one == value)),
        }
    }
}
