//! A load balancer for each tenant, under a company's rules, names and tags.

mod rules;

use std::collections::BTreeMap;

use berth_policy::{
    Answer, Claim, Context, DEFAULT_KEEP_EMPTY_SECONDS, Group, GroupRequest, Grouping, NameRequest, Overflow, Policy,
    Result, keys, naming,
};
use rules::Namespaces;
use serde::Deserialize;

const MAX_PREFIX_LENGTH: u32 = 15;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tenancy {
    tenant_label: Option<String>,
    public_namespaces: Option<Namespaces>,
    domains: BTreeMap<String, Namespaces>,
    groups: Option<BTreeMap<String, Namespaces>>,
    evict: bool,
    annotations: BTreeMap<String, String>,
    cost_tags: BTreeMap<String, String>,
    name_prefix: Option<String>,
    keep_empty_seconds: Option<u64>,
}

impl Policy for Tenancy {
    const SETTINGS_SCHEMA: &'static str = include_str!("../settings.schema.json");

    fn check(&self) -> Result<()> {
        if self.tenant_label.as_deref() == Some("") {
            return Err("tenantLabel: is empty; give the key of a namespace label, or leave it out".into());
        }
        if let Some(prefix) = self.name_prefix.as_ref().filter(|prefix| !is_prefix(prefix)) {
            return Err(format!(
                "namePrefix: {prefix:?} must be 1 to {MAX_PREFIX_LENGTH} of A-Za-z0-9 with single dashes between, \
                 and its first word cannot be internal or sg"
            ));
        }
        self.domains.keys().try_for_each(|domain| rules::check_domain(domain))
    }

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let public_groups = self.public_groups(request);
        let mut answer = Answer::new();
        for claim in &request.claims {
            match self.objection(claim, &public_groups) {
                Some(reason) if self.evict => answer.evict(claim, reason),
                Some(reason) => answer.refuse(claim, reason),
                None => match answer.grant_request(claim) {
                    Some(group) => self.dress(group, request, claim),
                    None => {
                        let tenant = keys::tenant(request, claim, self.tenant_label.as_deref());
                        self.dress(answer.join(claim, &tenant, Overflow::Split), request, claim);
                    }
                },
            }
        }
        Ok(answer.finish())
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        let (subject, requested) = (keys::subject(&request.group.key), naming::requested(request));
        let Some(prefix) = &self.name_prefix else {
            return Ok(
                requested.unwrap_or_else(|| naming::by_key(&format!("{}-{subject}", context.cluster_id), request))
            );
        };
        let kept = requested.filter(|name| name.starts_with(&format!("{prefix}-")));
        let subject = request.requested_name().unwrap_or(subject);
        Ok(kept.unwrap_or_else(|| naming::starting_with(&format!("{prefix}-{subject}"), request)))
    }

    fn keep_empty_seconds(&self) -> u64 {
        self.keep_empty_seconds.unwrap_or(DEFAULT_KEEP_EMPTY_SECONDS)
    }
}

impl Tenancy {
    /// Gives a group what the company wants on it, now that `claim` has joined.
    fn dress(&self, group: &mut Group, request: &GroupRequest, claim: &Claim) {
        group.resource_prefix.clone_from(&self.name_prefix);
        for (annotation, value) in &self.annotations {
            group.impose(annotation, value);
        }
        for (tag, label) in &self.cost_tags {
            let value = request.namespace_of(claim).and_then(|namespace| namespace.label(label)).unwrap_or("unknown");
            let disputed = group.tags.iter().any(|(key, other)| key == tag && other != value);
            group.tag(tag, if disputed { "shared" } else { value });
        }
    }
}

fn is_prefix(prefix: &str) -> bool {
    let start = format!("{prefix}-x");
    naming::is_legal(prefix, MAX_PREFIX_LENGTH)
        && naming::is_legal(&start, u32::MAX)
        && !start.contains("--")
        && !start.starts_with("sg-")
}

berth_policy::export!(Tenancy);

#[cfg(test)]
mod tests;
