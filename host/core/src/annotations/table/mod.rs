//! Every annotation that Berth acts on, described once. Parsing, fit and the reference page follow from here.

pub mod authentication;
pub mod backends;
pub mod listeners;
pub mod load_balancer;
pub mod rules;
pub mod services;
pub mod sharing;

use super::Syntax;
use crate::model::{attribute, setting};

pub struct Annotation {
    /// What the code, the records and messages call it.
    pub name: &'static str,
    /// Each key that sets it, with the syntax that the key's owner gives it. A key that ends in a dot starts a family.
    pub keys: &'static [(&'static str, Syntax)],
    /// For the reference page. Where it depends on nothing else it is also the canonical value.
    pub default: &'static str,
    pub scope: Scope,
    pub merge: Merge,
    pub about: &'static str,
}

impl Annotation {
    /// A bad value of it closes the routes concerned, and leaves the claim readable.
    pub(crate) fn closes_routes(&self) -> bool {
        authentication::ROWS.iter().any(|row| row.name == self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It holds for everything on the load balancer, and a policy may override it.
    LoadBalancer,
    Claim,
    /// It may also stand on a backend's Service, which then wins.
    Backend,
}

/// What happens when several claims share a load balancer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Each claim keeps its own.
    Own,
    /// The load balancer gets those of all its members.
    Union,
    /// Members must not state different values.
    Agree,
    /// As `Agree`, and it stays when the member that set it leaves.
    Lasting,
    /// As `Agree`, and it bounds access: no newcomer changes it, and it stays when the member that set it leaves.
    Guarded,
}

/// The rows of an Ingress, under their headings on the reference page.
pub const SECTIONS: &[(&str, &[Annotation])] = &[
    ("The load balancer", load_balancer::ROWS),
    ("Listeners", listeners::ROWS),
    ("Backends", backends::ROWS),
    ("Rules", rules::ROWS),
    ("Authentication", authentication::ROWS),
    ("Sharing and moves", sharing::ROWS),
];

/// Likewise, those of a Service that is a claim.
pub const SERVICE_SECTIONS: &[(&str, &[Annotation])] = &[
    ("A Service's load balancer", services::LOAD_BALANCER),
    ("A Service's listeners", services::LISTENERS),
    ("A Service's targets", services::BACKENDS),
];

/// The rows of an Ingress that a Service has too.
const COMMON: [&str; 2] = [sharing::PIN, sharing::MOVE_DRAIN];

pub fn rows() -> impl Iterator<Item = &'static Annotation> {
    SECTIONS.iter().chain(SERVICE_SECTIONS).flat_map(|(_, rows)| *rows)
}

pub fn of_ingresses() -> impl Iterator<Item = &'static Annotation> {
    SECTIONS.iter().flat_map(|(_, rows)| *rows)
}

pub fn of_services() -> impl Iterator<Item = &'static Annotation> {
    let common = of_ingresses().filter(|row| COMMON.contains(&row.name));
    SERVICE_SECTIONS.iter().flat_map(|(_, rows)| *rows).chain(common)
}

/// The row of a value. A family's members and a map's entries are values of their own, called `row:member`,
/// `row:key` or `row:member:key`, so that each merges on its own.
pub fn row(name: &str) -> Option<&'static Annotation> {
    let name = name.split_once(':').map_or(name, |(row, _)| row);
    rows().find(|row| row.name == name)
}

/// How a value merges. A few attributes are more than the rest of their map.
pub fn merge(name: &str) -> Option<Merge> {
    match name.split_once(':') {
        Some((setting::ATTRIBUTES, attribute::DELETION_PROTECTION)) => Some(Merge::Lasting),
        Some((setting::ATTRIBUTES, attribute::DENY_GATEWAY | attribute::FAIL_OPEN)) => Some(Merge::Guarded),
        _ => row(name).map(|row| row.merge),
    }
}

/// The annotations whose value holds for a whole load balancer.
pub fn settings() -> impl Iterator<Item = &'static Annotation> {
    rows().filter(|annotation| annotation.scope == Scope::LoadBalancer)
}
