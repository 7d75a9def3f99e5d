//! What can be told of conditions other than host and path patterns.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use regex_lite::{Regex, RegexBuilder};

use super::pattern::fits;
use crate::model::{Criterion, QueryPair};

/// Bounds the work that one expression can cause, far above what 1,024 characters have use for.
const LARGEST_PROGRAM: usize = 1 << 20;

/// What a rule can see of a request.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    /// Without the question mark.
    pub query: &'a str,
    pub headers: &'a [(String, String)],
    /// Where it is unknown, no condition on the source holds.
    pub source: Option<IpAddr>,
}

impl<'a> Request<'a> {
    pub fn get(host: &'a str, path: &'a str) -> Self {
        Self { method: "GET", host, path, query: "", headers: &[], source: None }
    }
}

/// The syntax lacks what an ALB's lacks: lookaround, backreferences and Unicode classes.
pub(super) fn compile(regex: &str, any_case: bool) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(regex).case_insensitive(any_case).size_limit(LARGEST_PROGRAM).build()
}

impl Criterion {
    pub fn holds_for(&self, request: &Request) -> bool {
        let finds = |regexes: &BTreeSet<String>, text: &str, any_case: bool| {
            regexes.iter().any(|regex| compile(regex, any_case).is_ok_and(|regex| regex.is_match(text)))
        };
        let is_like = |pattern: &str, text: &str| fits(&pattern.to_ascii_lowercase(), &text.to_ascii_lowercase());
        let has_header = |name: &str, test: &dyn Fn(&str) -> bool| {
            request.headers.iter().any(|(own, value)| own.eq_ignore_ascii_case(name) && test(value))
        };
        match self {
            Self::HostRegexes(values) => finds(values, request.host, true),
            Self::PathRegexes(values) => finds(values, request.path, false),
            Self::Header { name, values } => has_header(name, &|text| values.iter().any(|it| is_like(it, text))),
            Self::HeaderRegexes { name, values } => has_header(name, &|text| finds(values, text, true)),
            Self::Methods(values) => values.contains(request.method),
            Self::Query(pairs) => request.query.split('&').filter(|item| !item.is_empty()).any(|item| {
                let (key, value) = item.split_once('=').unwrap_or((item, ""));
                pairs.iter().any(|it| it.key.as_ref().is_none_or(|own| is_like(own, key)) && is_like(&it.value, value))
            }),
            Self::Sources(ranges) => {
                let mut ranges = ranges.iter().filter_map(|range| range.parse::<IpNet>().ok());
                request.source.is_some_and(|source| ranges.any(|range| range.contains(&source)))
            }
        }
    }

    /// Whether no request can meet both. It may err towards false: a header or a query key can come twice.
    pub(super) fn excludes(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Methods(ours), Self::Methods(theirs)) if ours.is_disjoint(theirs))
    }

    /// Whether every request that meets `other` meets this. It may err towards false.
    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::HostRegexes(ours), Self::HostRegexes(theirs))
            | (Self::PathRegexes(ours), Self::PathRegexes(theirs))
            | (Self::Methods(ours), Self::Methods(theirs))
            | (Self::Sources(ours), Self::Sources(theirs)) => ours.is_superset(theirs),
            (Self::Header { name, values }, Self::Header { name: other, values: theirs })
            | (Self::HeaderRegexes { name, values }, Self::HeaderRegexes { name: other, values: theirs }) => {
                name.eq_ignore_ascii_case(other) && values.is_superset(theirs)
            }
            (Self::Query(ours), Self::Query(theirs)) => ours.is_superset(theirs),
            _ => false,
        }
    }

    /// How many values it has.
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::HostRegexes(values) | Self::PathRegexes(values) | Self::Methods(values) => values.len(),
            Self::Header { values, .. } | Self::HeaderRegexes { values, .. } | Self::Sources(values) => values.len(),
            Self::Query(pairs) => pairs.len(),
        }
    }

    pub(super) fn wildcards(&self) -> usize {
        let count = |text: &String| text.matches(['*', '?']).count();
        match self {
            Self::Header { values, .. } => values.iter().map(count).sum(),
            Self::Query(pairs) => pairs.iter().flat_map(|it| it.key.iter().chain([&it.value])).map(count).sum(),
            _ => 0,
        }
    }

    /// Conditions of at most `size` values each, one of which holds whenever this does.
    pub(crate) fn pieces(&self, size: usize) -> Vec<Self> {
        fn cut<T: Clone + Ord>(
            all: &BTreeSet<T>,
            size: usize,
            of: impl Fn(BTreeSet<T>) -> Criterion,
        ) -> Vec<Criterion> {
            let all: Vec<T> = all.iter().cloned().collect();
            all.chunks(size).map(|piece| of(piece.iter().cloned().collect())).collect()
        }
        match self {
            Self::HostRegexes(all) => cut(all, size, Self::HostRegexes),
            Self::PathRegexes(all) => cut(all, size, Self::PathRegexes),
            Self::Header { name, values } => cut(values, size, |values| Self::Header { name: name.clone(), values }),
            Self::HeaderRegexes { name, values } => {
                cut(values, size, |values| Self::HeaderRegexes { name: name.clone(), values })
            }
            Self::Methods(all) => cut(all, size, Self::Methods),
            Self::Query(all) => cut::<QueryPair>(all, size, Self::Query),
            Self::Sources(all) => cut(all, size, Self::Sources),
        }
    }
}
