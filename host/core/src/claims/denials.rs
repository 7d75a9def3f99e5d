//! Finds the routes that turn requests away only where rules are matched as they are written.

use std::cmp::Reverse;

use crate::model::{Destination, IngressPath, Route};
use crate::routing::{outranks, overlap};

/// Each is held against every route. More than this fit no load balancer by default.
const MOST_CHECKED: usize = 100;
const MOST_REPORTED: usize = 5;

/// When the AWS Load Balancer Controller would have a path matched: rule by rule, and within one the exact paths,
/// the prefixes from the longest down, and then the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    rule: usize,
    kind: u8,
    length: Reverse<usize>,
    position: usize,
}

impl Turn {
    pub fn of(rule: usize, position: usize, path: &IngressPath) -> Self {
        let (kind, length) = match path.path_type.as_str() {
            "Exact" => (0, 0),
            "Prefix" => (1, path.path.len()),
            _ => (2, 0),
        };
        Self { rule, kind, length: Reverse(length), position }
    }
}

/// A warning for each fixed error whose turn comes first, while Berth forwards some of its requests.
pub(super) fn overtaken(routes: &[Route], turns: &[Turn]) -> Vec<String> {
    let all = || routes.iter().zip(turns);
    let denials = all().filter_map(|(route, turn)| match &route.backend {
        Destination::Respond { respond } if respond.status >= 400 => Some((route, turn, respond.status)),
        _ => None,
    });
    let warnings = denials.take(MOST_CHECKED).filter_map(|(denial, turn, status)| {
        let mut later = all().filter(|(route, own)| *own > turn && route.backend.forwards()).map(|(route, _)| route);
        let winner = later.find(|route| outranks(route, denial) && overlap(route, denial))?;
        Some(format!(
            "{denial} does not answer {status} where {winner} matches too, as it would with the AWS Load Balancer \
             Controller: the more specific route wins; to put it first, give it an Ingress of its own in the same \
             group, with a lower group.order"
        ))
    });
    warnings.take(MOST_REPORTED).collect()
}
