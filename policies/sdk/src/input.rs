//! Reads what the host hands to a policy.

use crate::{Claim, GroupRequest, LoadBalancer, NameRequest, Namespace, Pairs};

impl Claim {
    pub fn label(&self, key: &str) -> Option<&str> {
        value(&self.labels, key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        value(&self.annotations, key)
    }

    pub fn is_ingress(&self) -> bool {
        self.kind == "Ingress"
    }

    pub fn is_internet_facing(&self) -> bool {
        self.scheme == "internet-facing"
    }

    /// What this policy noted on the claim when it was placed.
    pub fn note(&self) -> Option<&str> {
        self.placement.as_ref().map(|placement| placement.note.as_str()).filter(|note| !note.is_empty())
    }
}

impl Namespace {
    pub fn label(&self, key: &str) -> Option<&str> {
        value(&self.labels, key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        value(&self.annotations, key)
    }
}

impl LoadBalancer {
    pub fn tag(&self, key: &str) -> Option<&str> {
        value(&self.tags, key)
    }
}

impl NameRequest {
    /// The name that the members ask for with `load-balancer-name`.
    pub fn requested_name(&self) -> Option<&str> {
        value(&self.extra, "requested-name")
    }
}

impl GroupRequest {
    pub fn namespace_of(&self, claim: &Claim) -> Option<&Namespace> {
        let index = self.namespaces.binary_search_by(|namespace| namespace.name.cmp(&claim.namespace)).ok()?;
        self.namespaces.get(index)
    }
}

fn value<'a>(pairs: &'a Pairs, key: &str) -> Option<&'a str> {
    pairs.iter().find(|(candidate, _)| candidate == key).map(|(_, value)| value.as_str())
}
