//! Puts the routes of one listener in the order in which they are matched, with the guards that wildcards need.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::pattern::{self, EVERY_PATH};
use crate::model::{ClaimId, Config, Matcher, PathType, Route};

/// One rule to be.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub claim: &'a ClaimId,
    pub config: &'a Config,
    /// Absent on a guard.
    pub route: Option<&'a Route>,
    host: Option<Cow<'a, str>>,
}

pub(crate) struct Arrangement<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The routes left out because another asks for the very same requests.
    pub duplicates: Vec<Entry<'a>>,
}

/// Of two equal routes, the one whose member stands first is kept.
pub(crate) fn arrange<'a>(members: &[(&'a ClaimId, &'a Config)], port: u16) -> Arrangement<'a> {
    let mut all = Vec::new();
    for &(claim, config) in members.iter().filter(|(_, config)| config.listens_on(port)) {
        let start = all.len();
        let entry = |route: &'a Route| Entry { claim, config, route: Some(route), host: own_host(route) };
        all.extend(config.routes.iter().map(entry));
        all[start..].sort_by_key(Entry::rank);
    }
    let (mut entries, duplicates) = distinct(all);
    entries.sort_by_cached_key(Entry::rank);
    if entries.iter().any(|entry| entry.strict_domain().is_some()) {
        entries = distinct(guarded(entries)).0;
    }
    Arrangement { entries, duplicates }
}

/// How specific a path is.
pub(crate) fn literal_length(path: &str) -> usize {
    path.bytes().filter(|&byte| byte != b'*').count()
}

pub(crate) fn is_guard_host(host: &str) -> bool {
    host.starts_with("*.*.")
}

fn own_host(route: &Route) -> Option<Cow<'_, str>> {
    route.host.as_deref().map(Cow::Borrowed)
}

fn distinct(entries: Vec<Entry<'_>>) -> (Vec<Entry<'_>>, Vec<Entry<'_>>) {
    let mut seen = BTreeSet::new();
    entries
        .into_iter()
        .partition(|entry| seen.insert((entry.host.clone(), entry.route.map_or((EVERY_PATH, false), pattern::path))))
}

/// Puts a guard before the first rule of each one-label wildcard. No deeper name gets past the guard, so whatever
/// would have served one later goes in front of it: moved if it serves nothing else, and otherwise copied.
fn guarded(mut rest: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let mut done = Vec::new();
    let mut domains = BTreeSet::new();
    while let Some((at, domain)) = rest.iter().enumerate().find_map(|(at, entry)| {
        entry.strict_domain().filter(|domain| !domains.contains(domain)).map(|domain| (at, domain))
    }) {
        domains.insert(domain);
        done.extend(rest.drain(..at));
        let deeper = format!("*.*.{domain}");
        let under_guard = |entry| Entry { host: Some(deeper.clone().into()), ..entry };
        let guard = Entry { route: None, ..under_guard(rest[0].clone()) };
        let mut ahead = Vec::new();
        for entry in std::mem::take(&mut rest) {
            let host = entry.host.as_deref().unwrap_or("*");
            if pattern::includes(&deeper, host) {
                ahead.push(entry);
                continue;
            }
            if entry.strict_domain().is_none() && pattern::includes(host, &deeper) {
                ahead.push(under_guard(entry.clone()));
            }
            rest.push(entry);
        }
        done.extend(guarded(ahead));
        done.push(guard);
    }
    done.extend(rest);
    done
}

impl<'a> Entry<'a> {
    pub fn matcher(&self) -> Matcher {
        match self.route {
            Some(route) => pattern::matcher(self.host.as_deref(), route),
            None => Matcher { hosts: self.host.iter().map(|host| host.to_string()).collect(), paths: BTreeSet::new() },
        }
    }

    /// Whether it is a route under its own host, and so neither a guard nor a copy.
    pub fn is_original(&self) -> bool {
        self.route.is_some_and(|route| own_host(route) == self.host)
    }

    /// The domain of a wildcard host that is to cover one label.
    fn strict_domain(&self) -> Option<&'a str> {
        self.route?.host.as_deref()?.strip_prefix("*.").filter(|_| !self.config.deep_wildcards)
    }

    /// The lowest is matched first. Nothing in it comes from a claim's name.
    fn rank(&self) -> Option<impl Ord + use<'a>> {
        let route = self.route?;
        let host = match route.host.as_deref() {
            Some(host) if host.starts_with('*') => (1, Reverse(host.matches('.').count())),
            Some(_) => (0, Reverse(0)),
            None => (2, Reverse(0)),
        };
        let breadth = match route.path_type {
            PathType::Prefix => 1,
            _ if route.path.contains('*') => 2,
            _ => 0,
        };
        let path = (route.path_type != PathType::Exact, Reverse(literal_length(&route.path)), breadth);
        Some((self.config.order, host, path, route.key(), &route.backend))
    }
}
