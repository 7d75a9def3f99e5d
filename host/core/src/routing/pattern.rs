//! ALB's patterns, in which `*` is any run of characters and `?` is any one.

use super::{Request, limits};
use crate::model::{Criterion, Matcher, PathType, Route, SmallSet};

pub(super) const EVERY_PATH: &str = "/*";

/// Whether some request could match both routes. A wildcard host is taken to cover any number of labels.
pub fn overlap(a: &Route, b: &Route) -> bool {
    matcher(a.host.as_deref(), a).overlaps(&matcher(b.host.as_deref(), b))
}

/// Whether `wide` matches every request that `narrow` does. It may err towards false.
pub(crate) fn covers(wide: &Route, narrow: &Route) -> bool {
    matcher(wide.host.as_deref(), wide).covers(&matcher(narrow.host.as_deref(), narrow))
}

/// The conditions for a route's path on this host.
pub(super) fn matcher(host: Option<&str>, route: &Route) -> Matcher {
    let mut conditions = route.conditions.clone();
    let paths = match path(route) {
        (regex, _) if route.path_type == PathType::Regex => {
            conditions.insert(Criterion::PathRegexes([regex.to_owned()].into()));
            SmallSet::new()
        }
        (prefix, true) => [prefix.to_owned(), format!("{prefix}/*")].into(),
        (pattern, false) => [pattern.to_owned()].into(),
    };
    let mut matcher = Matcher { hosts: host.map(str::to_ascii_lowercase).into_iter().collect(), paths, conditions };
    // The pattern that stands for an empty path gives its place up to conditions that need it.
    if route.path.is_empty() && !route.conditions.is_empty() && limits::check_size(&matcher).is_err() {
        matcher.paths = SmallSet::new();
    }
    matcher
}

/// A route's path as a pattern, and whether all that lies below it matches too.
pub(super) fn path(route: &Route) -> (&str, bool) {
    match (route.path_type, route.path.trim_end_matches('/')) {
        (PathType::Prefix, "") => (EVERY_PATH, false),
        (PathType::Prefix, prefix) => (prefix, true),
        (PathType::Pattern, _) if route.path.is_empty() => (EVERY_PATH, false),
        _ => (&route.path, false),
    }
}

impl Matcher {
    pub fn accepts(&self, request: &Request) -> bool {
        self.may_accept(request) && self.conditions.iter().all(|condition| condition.holds_for(request))
    }

    /// Whether its host and path patterns match.
    pub fn may_accept(&self, request: &Request) -> bool {
        let any = |all: &SmallSet<String>, text: &str| all.is_empty() || all.iter().any(|pattern| fits(pattern, text));
        any(&self.hosts, &request.host.to_ascii_lowercase()) && any(&self.paths, request.path)
    }

    /// Whether some request matches both. It errs towards true: a regular expression may match anything.
    pub fn overlaps(&self, other: &Self) -> bool {
        let any = |ours: &SmallSet<String>, theirs: &SmallSet<String>| {
            ours.is_empty() || theirs.is_empty() || ours.iter().any(|a| theirs.iter().any(|b| intersect(a, b)))
        };
        any(&self.hosts, &other.hosts)
            && any(&self.paths, &other.paths)
            && !self.conditions.iter().any(|ours| other.conditions.iter().any(|theirs| ours.excludes(theirs)))
    }

    /// Whether this matches every request that `other` does. It may err towards false.
    pub fn covers(&self, other: &Self) -> bool {
        let all = |ours: &SmallSet<String>, theirs: &SmallSet<String>, everything: &str| {
            let covered = |narrow: &str| ours.iter().any(|wide| includes(wide, narrow));
            ours.is_empty() || if theirs.is_empty() { covered(everything) } else { theirs.iter().all(|it| covered(it)) }
        };
        all(&self.hosts, &other.hosts, "*")
            && all(&self.paths, &other.paths, EVERY_PATH)
            && self.conditions.iter().all(|ours| other.conditions.iter().any(|theirs| ours.includes(theirs)))
    }
}

pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    glob(pattern, text, |p, t| p == b'?' || p == t)
}

/// Whether `wide` matches all that the pattern `narrow` does.
pub(super) fn includes(wide: &str, narrow: &str) -> bool {
    glob(wide, narrow, |w, n| w == n || (w == b'?' && n != b'*'))
}

/// Whether some text matches both patterns.
pub(crate) fn intersect(a: &str, b: &str) -> bool {
    let agree = |a: u8, b: u8| a == b || a == b'?' || b == b'?';
    // Where both have a star, the stars absorb each other's middles, so only the two ends can disagree.
    let fixed = |(a, b): &(u8, u8)| *a != b'*' && *b != b'*';
    if a.bytes().zip(b.bytes()).take_while(fixed).any(|(a, b)| !agree(a, b)) {
        return false;
    }
    match (a.contains('*'), b.contains('*')) {
        (true, true) => a.bytes().rev().zip(b.bytes().rev()).take_while(fixed).all(|(a, b)| agree(a, b)),
        (true, false) => glob(a, b, agree),
        (false, _) => glob(b, a, agree),
    }
}

/// Matches `text` against a pattern's stars, and leaves every other character to `agree`.
fn glob(pattern: &str, text: &str, agree: impl Fn(u8, u8) -> bool) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t) = (0, 0);
    let mut last_star = None;
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(&wanted), _) if agree(wanted, text[t]) => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, absorbed))) => {
                (p, t) = (after_star, absorbed + 1);
                last_star = Some((p, t));
            }
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&rest| rest == b'*')
}
