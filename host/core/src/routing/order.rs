//! Puts the routes of one listener in the order in which they are matched, with the guards that wildcards need.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::pattern::{self, EVERY_PATH};
use super::{Redirects, Request, is_ingress_host, limits};
use crate::model::{ClaimId, Config, Criterion, Matcher, PathType, Port, Protocol, Route};

/// One rule to be.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub claim: &'a ClaimId,
    pub config: &'a Config,
    /// Absent on a guard.
    pub route: Option<&'a Route>,
    host: Option<Cow<'a, str>>,
    /// See [`written_order`].
    written: (usize, usize),
    /// It is wider than its route, which asks for authentication and cannot be copied, so it must refuse.
    pub is_stopgap: bool,
}

pub(crate) struct Arrangement<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The routes left out because another asks for the very same requests.
    pub duplicates: Vec<Entry<'a>>,
}

/// Of two equal routes, the one whose member stands first is kept.
pub(crate) fn arrange<'a>(members: &[(&'a ClaimId, &'a Config)], port: u16) -> Arrangement<'a> {
    let mut all = Vec::new();
    let needs_rules = Redirects::on(port, members).of_all().is_none();
    for &(claim, config) in members.iter().filter(|(_, config)| needs_rules || config.challenge) {
        let Some(&listener) = config.ports.iter().find(|own| own.port == port) else { continue };
        let start = all.len();
        for (at, route) in config.routes.iter().enumerate().filter(|(_, route)| has_rule(route, listener)) {
            let written = written_order(route, &config.routes[..at]);
            all.push(Entry { claim, config, route: Some(route), host: own_host(route), written, is_stopgap: false });
        }
        all[start..].sort_by_key(Entry::rank);
    }
    let (mut entries, duplicates) = distinct(all);
    entries.sort_by_cached_key(Entry::rank);
    if entries.iter().any(|entry| entry.strict_domain().is_some()) {
        entries = distinct(guarded(entries)).0;
        // Routes that differ may come to the same stopgap.
        if entries.iter().any(|entry| entry.is_stopgap) {
            let mut seen = BTreeSet::new();
            entries.retain(|entry| seen.insert(entry.matcher()));
        }
    }
    Arrangement { entries, duplicates }
}

fn has_rule(route: &Route, listener: Port) -> bool {
    let loops = route.backend.redirect().is_some_and(|redirect| redirect.loops(listener, route.host.as_deref()));
    !loops && (listener.protocol == Protocol::Https || !route.https_only)
}

/// Nothing else tells which of two regular expressions is the more specific, or which of two conditions on one path.
/// This gives the place of its expression among those of its host, and its own among the routes on its path.
fn written_order(route: &Route, earlier: &[Route]) -> (usize, usize) {
    let is_regex = route.path_type == PathType::Regex;
    if !is_regex && route.conditions.is_empty() {
        return (0, 0);
    }
    let peers = || earlier.iter().filter(|other| (&other.host, other.path_type) == (&route.host, route.path_type));
    let of_regex = if is_regex { peers().take_while(|other| other.path != route.path).count() } else { 0 };
    (of_regex, peers().filter(|other| other.path == route.path).count())
}

/// How specific a route's path is. A regular expression counts as little as a path that takes everything.
pub(crate) fn specificity(route: &Route) -> usize {
    match route.path_type {
        PathType::Regex => 1,
        _ => route.path.bytes().filter(|&byte| byte != b'*').count().max(1),
    }
}

pub(crate) fn is_guard_host(host: &str) -> bool {
    host.starts_with("*.*.")
}

fn own_host(route: &Route) -> Option<Cow<'_, str>> {
    route.host.as_deref().map(Cow::Borrowed)
}

fn distinct(entries: Vec<Entry<'_>>) -> (Vec<Entry<'_>>, Vec<Entry<'_>>) {
    let mut seen = BTreeSet::new();
    entries.into_iter().partition(|entry| {
        let conditions = entry.route.map(|route| &route.conditions).filter(|all| !all.is_empty());
        let is_regex = entry.route.is_some_and(|route| route.path_type == PathType::Regex);
        seen.insert((entry.host.clone(), entry.route.map_or((EVERY_PATH, false), pattern::path), is_regex, conditions))
    })
}

/// Puts a guard before the first rule of each one-label wildcard. No deeper name gets past the guard, so whatever
/// would have served one later goes in front of it: moved if it serves nothing else, and otherwise copied. Where a
/// route with authentication cannot be copied, a stopgap keeps its requests from the open rules that follow.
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
        // A stopgap stands as late as it can, since it also takes requests that are not its route's.
        let (mut ahead, mut stopgaps) = (Vec::new(), Vec::<Entry>::new());
        for entry in std::mem::take(&mut rest) {
            let host = entry.host.as_deref().unwrap_or("*");
            if pattern::includes(&deeper, host) {
                if stopgaps.iter().filter_map(|stopgap| stopgap.route).any(|route| may_serve(route, host)) {
                    ahead.append(&mut stopgaps);
                }
                ahead.push(entry);
                continue;
            }
            if entry.strict_domain().is_none() && pattern::intersect(host, &deeper) {
                let copy = under_guard(entry.clone());
                if pattern::includes(host, &deeper) && copy.fits_a_rule() {
                    ahead.append(&mut stopgaps);
                    ahead.push(copy);
                } else if entry.route.is_some_and(|route| route.protection.is_some()) {
                    stopgaps.push(Entry { is_stopgap: true, ..copy });
                }
            }
            rest.push(entry);
        }
        ahead.append(&mut stopgaps);
        done.extend(guarded(ahead));
        done.push(guard);
    }
    done.extend(rest);
    done
}

impl<'a> Entry<'a> {
    pub fn matcher(&self) -> Matcher {
        match self.route {
            Some(route) if self.is_stopgap => self.widened(route),
            Some(route) => pattern::matcher(self.host.as_deref(), route),
            None => Matcher { hosts: self.host.iter().map(|host| host.to_string()).collect(), ..Matcher::default() },
        }
    }

    /// As much of the route's conditions as a rule under this host has room for.
    fn widened(&self, route: &Route) -> Matcher {
        let bare = Route { conditions: BTreeSet::new(), ..route.clone() };
        let mut matcher = pattern::matcher(self.host.as_deref(), &bare);
        if limits::check_size(&matcher).is_err() {
            matcher.paths = [EVERY_PATH.to_owned()].into();
        }
        for condition in route.conditions.iter().filter(|it| !is_host_regex(it)) {
            matcher.conditions.insert(condition.clone());
            if limits::check_size(&matcher).is_err() {
                matcher.conditions.remove(condition);
            }
        }
        matcher
    }

    /// Whether it is a route under its own host, and so neither a guard nor a copy.
    pub fn is_original(&self) -> bool {
        self.route.is_some_and(|route| own_host(route) == self.host)
    }

    /// A copy has one more value than its route, and a rule cannot have two conditions on the host.
    fn fits_a_rule(&self) -> bool {
        (self.is_stopgap || !self.route.is_some_and(has_host_regex)) && limits::check_size(&self.matcher()).is_ok()
    }

    /// The domain of a wildcard host that is to cover one label.
    fn strict_domain(&self) -> Option<&'a str> {
        let host = self.route?.host.as_deref().filter(|host| is_ingress_host(host))?;
        host.strip_prefix("*.").filter(|_| !self.config.deep_wildcards)
    }

    /// The lowest is matched first. Nothing in it comes from a claim's name.
    fn rank(&self) -> Option<impl Ord + use<'a>> {
        let route = self.route?;
        let breadth = match route.path_type {
            PathType::Prefix => 1,
            _ if route.path.contains('*') => 2,
            _ => 0,
        };
        let conditions = (Reverse(route.conditions.len()), self.written.1);
        Some((self.config.order, narrowness(route), self.written.0, conditions, breadth, route.key(), &route.backend))
    }
}

/// Whether `a` is matched before `b`, of the same claim, in whichever order they are written.
pub(crate) fn outranks(a: &Route, b: &Route) -> bool {
    let conditions = |route: &Route| if route.path_type == PathType::Regex { 0 } else { route.conditions.len() };
    (narrowness(a), Reverse(conditions(a))) < (narrowness(b), Reverse(conditions(b)))
}

/// Of its host and then its path. The lowest is matched first.
fn narrowness(route: &Route) -> impl Ord + use<> {
    let host = match route.host.as_deref() {
        Some(host) if host.contains(['*', '?']) => (2, Reverse(host.matches('.').count()), is_ingress_host(host)),
        Some(_) => (0, Reverse(0), false),
        None if has_host_regex(route) => (1, Reverse(0), false),
        None => (3, Reverse(0), false),
    };
    (host, route.path_type != PathType::Exact, Reverse(specificity(route)), route.path_type != PathType::Regex)
}

fn has_host_regex(route: &Route) -> bool {
    route.conditions.iter().any(is_host_regex)
}

fn is_host_regex(condition: &Criterion) -> bool {
    matches!(condition, Criterion::HostRegexes(_))
}

/// Whether the route may be for a name that fits this pattern.
fn may_serve(route: &Route, host: &str) -> bool {
    let mut regexes = route.conditions.iter().filter(|it| is_host_regex(it));
    route.host.as_deref().is_none_or(|own| pattern::intersect(own, host))
        && (host.contains(['*', '?']) || regexes.all(|regex| regex.holds_for(&Request::get(host, "/"))))
}
