//! What an ALB rule can express.

use super::{criteria, pattern};
use crate::model::{Criterion, Matcher, PathType, Route};
use crate::text::quote;

pub(crate) const MAX_LENGTH: usize = 128;
/// In all the conditions of a rule, and in one.
pub(crate) const MAX_VALUES: usize = 5;
pub(crate) const MAX_VALUES_OF_ONE: usize = 3;
const MAX_WILDCARDS: usize = 5;
/// A guard's host, `*.*.domain`, has two wildcards and is two characters longer than the host that it guards.
const GUARD_COST: usize = 2;
const PATH_PUNCTUATION: &str = "_-.$/~\"'@:+&*?";

/// Says why an ALB cannot match this host.
pub fn check_host(host: &str) -> Result<(), String> {
    let name = host.strip_prefix("*.").unwrap_or(host);
    let longest = if name == host { MAX_LENGTH } else { MAX_LENGTH - GUARD_COST };
    let problem = if name.contains('*') {
        "may have a wildcard only as its whole first label, as in *.example.com".to_owned()
    } else if let Some(bad) = name.chars().find(|c| !c.is_ascii_alphanumeric() && !"-.".contains(*c)) {
        format!("contains {bad:?}; an ALB matches only letters, digits, hyphens and dots")
    } else if host.len() > longest {
        format!("has {} characters; an ALB matches at most {longest}", host.len())
    } else if name.split('.').any(str::is_empty) {
        "has an empty label; remove the extra dot".to_owned()
    } else if !host.rsplit_once('.').is_some_and(|(_, last)| last.chars().all(|c| c.is_ascii_alphabetic())) {
        "cannot be matched by an ALB, which needs a dot and only letters after the last one".to_owned()
    } else {
        return Ok(());
    };
    Err(format!("host {host:?} {problem}"))
}

/// Whether an Ingress could have it as a rule's host. Conditions allow other patterns too.
pub(crate) fn is_ingress_host(host: &str) -> bool {
    !host.strip_prefix("*.").unwrap_or(host).contains(['*', '?'])
}

pub(crate) fn check_host_pattern(host: &str) -> Result<(), String> {
    if is_ingress_host(host) {
        return check_host(host);
    }
    let is_wild = |c: char| "*?".contains(c);
    let last = host.rsplit_once('.').map(|(_, last)| last).filter(|last| !last.is_empty());
    let is_legal = host.len() <= MAX_LENGTH
        && host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c) || is_wild(c))
        && last.is_some_and(|last| last.chars().all(|c| c.is_ascii_alphabetic() || is_wild(c)));
    match is_legal {
        true => Ok(()),
        false => Err(format!("host {} must be of A-Za-z0-9-.*?, with a dot and no digit after the last", quote(host))),
    }
}

pub(crate) fn check_regex(regex: &str, longest: usize) -> Result<(), String> {
    let problem = match (1..=longest).contains(&regex.len()) && !regex.contains(char::is_control) {
        true => criteria::compile(regex, false).err().map(|error| format!("is not one that an ALB takes: {error}")),
        false => Some(format!("must have 1 to {longest} printable characters")),
    };
    problem.map_or(Ok(()), |problem| Err(format!("the regular expression {} {problem}", quote(regex))))
}

/// Says why an ALB cannot match this route.
pub fn check_route(route: &Route) -> Result<(), String> {
    route.host.as_deref().map_or(Ok(()), check_host_pattern)?;
    if route.path_type != PathType::Regex {
        check_path(route)?;
    }
    check_size(&pattern::matcher(route.host.as_deref(), route))
}

pub(super) fn check_size(matcher: &Matcher) -> Result<(), String> {
    let patterns = || matcher.hosts.iter().chain(&matcher.paths);
    let values = patterns().count() + matcher.conditions.iter().map(Criterion::count).sum::<usize>();
    let wildcards = patterns().flat_map(|pattern| pattern.matches(['*', '?'])).count()
        + matcher.conditions.iter().map(Criterion::wildcards).sum::<usize>();
    match (values > MAX_VALUES, wildcards > MAX_WILDCARDS) {
        (true, _) => Err(format!("its rule has {values} values, and an ALB allows {MAX_VALUES}: {matcher}")),
        (_, true) => Err(format!("its rule has {wildcards} wildcards, and an ALB allows {MAX_WILDCARDS}: {matcher}")),
        _ => Ok(()),
    }
}

fn check_path(route: &Route) -> Result<(), String> {
    let path = &route.path;
    let (value, with_children) = pattern::path(route);
    let longest = if with_children { MAX_LENGTH - "/*".len() } else { MAX_LENGTH };
    let wildcards = path.matches(['*', '?']).count();
    // Any route but one for an exact host may have to be repeated under a guard's host.
    let exact_host = route.host.as_ref().is_some_and(|host| !host.starts_with('*'));
    let most_wildcards = if exact_host { MAX_WILDCARDS } else { MAX_WILDCARDS - GUARD_COST };
    let is_pattern = route.path_type == PathType::Pattern;

    let problem = if !(path.starts_with('/') || is_pattern && (path.is_empty() || path.starts_with(['*', '?']))) {
        "must start with /".to_owned()
    } else if let Some(bad) = path.chars().find(|c| !c.is_ascii_alphanumeric() && !PATH_PUNCTUATION.contains(*c)) {
        format!("contains {bad:?}; an ALB matches only letters, digits and {PATH_PUNCTUATION}")
    } else if wildcards > 0 && !is_pattern {
        format!(
            "is {}, but an ALB reads * and ? as wildcards; remove them, or use pathType ImplementationSpecific",
            route.path_type
        )
    } else if value.len() > longest {
        format!("has {} characters; an ALB matches at most {longest} here", value.len())
    } else if wildcards > most_wildcards {
        format!("has {wildcards} wildcards; an ALB rule has room for {most_wildcards} here")
    } else {
        return Ok(());
    };
    Err(format!("path {path:?} {problem}"))
}
