//! Which namespaces may be public, use a domain or join a group.

use std::collections::BTreeSet;

use berth_policy::{Claim, GroupRequest, Result, keys};
use serde::Deserialize;

use crate::Tenancy;

/// Names, each of which may end in `*`.
#[derive(Deserialize)]
pub struct Namespaces(Vec<String>);

impl Namespaces {
    fn admit(&self, claim: &Claim) -> bool {
        let name = &claim.namespace;
        self.0.iter().any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
    }
}

impl Tenancy {
    pub(crate) fn objection(&self, claim: &Claim, public_groups: &BTreeSet<String>) -> Option<String> {
        let namespace = &claim.namespace;
        let group = claim.requested_group.as_ref();
        if let Some((groups, name)) = self.groups.as_ref().zip(group)
            && !groups.get(name).is_some_and(|members| members.admit(claim))
        {
            return Some(format!("the setting groups does not let namespace {namespace} join the group {name}"));
        }
        let in_public_group = group.is_some_and(|name| public_groups.contains(&keys::named_group(name)));
        if (claim.is_internet_facing() || in_public_group)
            && self.public_namespaces.as_ref().is_some_and(|public| !public.admit(claim))
        {
            let what = if claim.is_internet_facing() { "be internet-facing" } else { "join an internet-facing group" };
            return Some(format!("the setting publicNamespaces does not let namespace {namespace} {what}"));
        }
        claim.hosts.iter().find_map(|host| {
            let domain = self.forbidden_domain(claim, &host.to_ascii_lowercase())?;
            Some(format!(
                "the setting domains does not let namespace {namespace} use {domain}, as its host {host} does"
            ))
        })
    }

    /// A member that states no scheme inherits its group's, so the claim alone does not show whether it is public.
    /// A newcomer cannot change a group's scheme, and so does not count against the members that are there.
    pub(crate) fn public_groups(&self, request: &GroupRequest) -> BTreeSet<String> {
        let existing: BTreeSet<&String> = request.load_balancers.iter().map(|balancer| &balancer.key).collect();
        let by_member = request.claims.iter().filter(|claim| claim.is_internet_facing()).filter_map(|claim| {
            let key = keys::named_group(claim.requested_group.as_ref()?);
            let has_a_say = !existing.contains(&key) || claim.placement.as_ref().is_some_and(|at| at.key == key);
            (has_a_say && self.objection(claim, &BTreeSet::new()).is_none()).then_some(key)
        });
        let public = request.load_balancers.iter().filter(|balancer| balancer.scheme == "internet-facing");
        public.map(|balancer| balancer.key.clone()).chain(by_member).collect()
    }

    /// The longest domain above the host decides. A wildcard also needs each domain that it would catch.
    fn forbidden_domain(&self, claim: &Claim, host: &str) -> Option<&String> {
        let above = self.domains.iter().filter(|(domain, _)| is_within(host, domain));
        let parent = host.strip_prefix("*.");
        let caught =
            self.domains.iter().filter(|(domain, _)| parent.is_some_and(|p| p != *domain && is_within(domain, p)));
        let mut needed = above.max_by_key(|(domain, _)| domain.len()).into_iter().chain(caught);
        needed.find(|(_, owners)| !owners.admit(claim)).map(|(domain, _)| domain)
    }
}

fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// A domain that no host can match would protect nothing, in silence.
pub fn check_domain(domain: &str) -> Result<()> {
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    match domain.split('.').all(is_label) {
        true => Ok(()),
        false => Err(format!("domains: {domain:?} must be a lower-case name such as example.com, with no wildcard")),
    }
}
