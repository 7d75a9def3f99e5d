//! The default policy: Ingresses that have one certificate share a load balancer.

use std::collections::{BTreeMap, BTreeSet};

use berth_policy::{
    Answer, Claim, Context, DEFAULT_KEEP_EMPTY_SECONDS, GroupRequest, Grouping, Overflow, Policy, Result, Time, keys,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ByCertificate {
    keep_empty_seconds: Option<u64>,
}

impl Policy for ByCertificate {
    const SETTINGS_SCHEMA: &'static str = include_str!("../settings.schema.json");

    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let unshared: BTreeSet<String> =
            request.claims.iter().filter(|claim| !claim.shares).map(|claim| keys::alone(&claim.id)).collect();
        let mut answer = Answer::new();
        let may_follow = |claim: &&Claim| claim.named_certificates.is_empty() && claim.requested_group.is_none();
        let mut leaders = Leaders::of(request.claims.iter().filter(may_follow));
        let mut undecided = BTreeMap::new();

        for claim in &request.claims {
            if let Some(group) = answer.grant_request(claim) {
                leaders.offer(claim, &group.key);
            } else if let Some(certificate) = claim.named_certificates.first() {
                leaders.offer(claim, &answer.join(claim, certificate, Overflow::Split).key);
            } else if let Some(key) = claim.note().filter(|key| !unshared.contains(*key)) {
                join_for_good(&mut answer, &mut leaders, claim, key);
            } else {
                undecided.insert(age(claim), claim);
            }
        }

        // These go last and oldest first, so that whoever one of them could follow has a key by then.
        for claim in undecided.into_values() {
            let key = leaders.key_for(claim).or(claim.discovered_certificates.first()).unwrap_or(&claim.id);
            let key = keys::shortened(key);
            join_for_good(&mut answer, &mut leaders, claim, &key);
        }
        Ok(answer.finish())
    }

    fn keep_empty_seconds(&self) -> u64 {
        self.keep_empty_seconds.unwrap_or(DEFAULT_KEEP_EMPTY_SECONDS)
    }
}

/// The note keeps the claim under this key when certificates are discovered or the Ingress it followed goes.
fn join_for_good<'a>(answer: &mut Answer, leaders: &mut Leaders<'a>, claim: &'a Claim, key: &str) {
    let overflow = if keys::is_named_group(key) { Overflow::Refuse } else { Overflow::Split };
    answer.join(claim, key, overflow);
    answer.note(claim, key);
    leaders.offer(claim, key);
}

type Age<'a> = (Time, &'a str);

fn age(claim: &Claim) -> Age<'_> {
    (claim.created, &claim.id)
}

/// For each host that someone may ask about, the oldest Ingress that has it and shares, with its key.
struct Leaders<'a>(BTreeMap<&'a str, Option<(Age<'a>, String)>>);

impl<'a> Leaders<'a> {
    fn of(followers: impl Iterator<Item = &'a Claim>) -> Self {
        let mut hosts = BTreeMap::new();
        hosts.extend(followers.flat_map(|claim| &claim.hosts).map(|host| (host.as_str(), None)));
        Self(hosts)
    }

    fn offer(&mut self, claim: &'a Claim, key: &str) {
        if !claim.is_ingress() || !claim.shares {
            return;
        }
        for host in &claim.hosts {
            if let Some(leader) = self.0.get_mut(host.as_str())
                && leader.as_ref().is_none_or(|(leader, _)| age(claim) < *leader)
            {
                *leader = Some((age(claim), key.to_owned()));
            }
        }
    }

    fn key_for(&self, claim: &Claim) -> Option<&String> {
        claim.hosts.iter().filter_map(|host| self.0.get(host.as_str())?.as_ref()).min().map(|(_, key)| key)
    }
}

berth_policy::export!(ByCertificate);

#[cfg(test)]
mod tests;
