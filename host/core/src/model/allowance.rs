//! The operator's leave to forward to target groups that Berth did not make.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Arn;
use crate::routing::fits;

/// One `--allow-target-group`, written `[NAMESPACE=]NAME`. Both parts may hold `*`, and an ARN stands for its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Allowance {
    namespace: String,
    /// In lower case, since AWS tells no names apart by case.
    name: String,
}

impl Allowance {
    pub fn allows(&self, namespace: &str, name: &str) -> bool {
        fits(&self.namespace, namespace) && fits(&self.name, &name.to_ascii_lowercase())
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, group) = text.split_once('=').unwrap_or(("*", text));
        let name = Arn::from(group).target_group_name().to_ascii_lowercase();
        let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-*".contains(c);
        match [namespace, &name].iter().all(|part| (1..=63).contains(&part.len()) && part.chars().all(is_legal)) {
            true => Ok(Self { namespace: namespace.to_owned(), name }),
            false => Err("it must be a target group's name or ARN, with or without NAMESPACE= in front".to_owned()),
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.namespace, self.name)
    }
}

impl From<Allowance> for String {
    fn from(allowance: Allowance) -> Self {
        allowance.to_string()
    }
}

impl TryFrom<String> for Allowance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
