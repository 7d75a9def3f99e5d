//! What an ALB rule can express.

use super::pattern;
use crate::model::{PathType, Route};

const MAX_LENGTH: usize = 128;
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

/// Says why an ALB cannot match this route.
pub fn check_route(route: &Route) -> Result<(), String> {
    route.host.as_deref().map_or(Ok(()), check_host)?;
    let path = &route.path;
    let (value, with_children) = pattern::path(route);
    let longest = if with_children { MAX_LENGTH - "/*".len() } else { MAX_LENGTH };
    let wildcards = path.matches(['*', '?']).count();
    // Any route but one for an exact host may have to be repeated under a guard's host.
    let exact_host = route.host.as_ref().is_some_and(|host| !host.starts_with('*'));
    let most_wildcards = if exact_host { MAX_WILDCARDS } else { MAX_WILDCARDS - GUARD_COST };
    let is_pattern = route.path_type == PathType::Pattern;

    let problem = if !(path.starts_with('/') || is_pattern && path.is_empty()) {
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
