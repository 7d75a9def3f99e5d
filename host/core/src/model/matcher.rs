//! The conditions of a listener rule.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SmallSet;
use crate::text::list;

/// A rule's conditions. Hosts and paths are ALB patterns, and an empty set of them is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Matcher {
    pub hosts: SmallSet<String>,
    pub paths: SmallSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub conditions: BTreeSet<Criterion>,
}

/// A condition other than host and path patterns. A request meets it by matching any one of its values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Criterion {
    HostRegexes(BTreeSet<String>),
    PathRegexes(BTreeSet<String>),
    Header {
        name: String,
        values: BTreeSet<String>,
    },
    HeaderRegexes {
        name: String,
        values: BTreeSet<String>,
    },
    Methods(BTreeSet<String>),
    Query(BTreeSet<QueryPair>),
    /// Address ranges, with host bits cleared.
    Sources(BTreeSet<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct QueryPair {
    /// Absent for any key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub value: String,
}

fn either(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(" or ")
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patterns = [("host", &self.hosts), ("path", &self.paths)].into_iter().filter(|(_, all)| !all.is_empty());
        let patterns = patterns.map(|(field, values)| format!("{field} {}", either(values)));
        f.write_str(&list(patterns.chain(self.conditions.iter().map(Criterion::to_string))))
    }
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostRegexes(values) => write!(f, "host matching {}", either(values)),
            Self::PathRegexes(values) => write!(f, "path matching {}", either(values)),
            Self::Header { name, values } => write!(f, "header {name} {}", either(values)),
            Self::HeaderRegexes { name, values } => write!(f, "header {name} matching {}", either(values)),
            Self::Methods(values) => write!(f, "method {}", either(values)),
            Self::Query(values) => write!(f, "query {}", either(values)),
            Self::Sources(values) => write!(f, "source {}", either(values)),
        }
    }
}

impl fmt::Display for QueryPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key.as_deref().unwrap_or("*"), self.value)
    }
}
