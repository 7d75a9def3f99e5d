//! Keeps ACM in step with the TLS Secrets that claims name. Each Secret has a lane of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Build, Standing};
use crate::imports::{Imports, Purpose, purposes};
use crate::model::{
    Arn, Change, ClaimId, Config, Import, Lane, Leaf, NOT_READ_YET, ObjectName, Setback, Snapshot, Step, certifies,
    may_be_presented,
};
use crate::text::some;

/// How one Secret stands.
#[derive(Default)]
struct Outlook<'a> {
    /// Its certificate, where that is in ACM or is to be.
    usable: Option<&'a Leaf>,
    trouble: Option<String>,
}

/// For a build that has its layouts.
pub fn plan(snapshot: &Snapshot, build: &mut Build) {
    let mut importer = Importer { snapshot, imports: Imports::new(snapshot), build };
    let mut outlooks = BTreeMap::new();
    for (secret, purpose) in purposes(snapshot) {
        let outlook = importer.renew(&secret, &purpose);
        outlooks.insert(secret, outlook);
    }
    importer.delete_unused(|secret| outlooks.contains_key(secret));
    let has_a_part = |config: &Arc<Config>| !config.tls_secrets.is_empty();
    let placements = snapshot.records.placements.iter();
    for (claim, placement) in placements.filter(|(_, one)| one.spec.current().is_some_and(has_a_part)) {
        let layout = placement.spec.load_balancer.as_ref().and_then(|at| build.layouts.get_mut(at));
        let standing = layout.and_then(|layout| Arc::make_mut(layout).members.get_mut(claim));
        if let Some((config, standing)) = placement.spec.current().zip(standing) {
            report(&outlooks, claim, config, standing);
        }
    }
}

struct Importer<'a, 'b> {
    snapshot: &'a Snapshot,
    imports: Imports<'a>,
    build: &'b mut Build,
}

impl<'a> Importer<'a, '_> {
    fn renew(&mut self, secret: &ObjectName, purpose: &Purpose) -> Outlook<'a> {
        let unusable = |trouble| Outlook { usable: None, trouble: Some(trouble) };
        let leaf = match self.snapshot.live.leaves.get(secret) {
            Some(Ok(leaf)) => leaf,
            Some(Err(problem)) => return unusable(problem.clone()),
            None => return Outlook::default(),
        };
        let current = self.imports.current(secret);
        if let Some(fault) = self.fault(leaf, current, purpose) {
            return unusable(format!("the certificate in Secret {secret} {fault}"));
        }
        let trouble = match self.snapshot.inventory.imports.get() {
            Ok(_) if current.is_some_and(|import| import.holds(leaf)) => None,
            Ok(_) => self.import(secret, leaf, current),
            Err(NOT_READ_YET) => None,
            Err(why) => Some(format!("Secret {secret} is not imported while what ACM holds is unknown: {why}")),
        };
        Outlook { usable: Some(leaf), trouble }
    }

    fn fault(&self, leaf: &Leaf, current: Option<&Import>, purpose: &Purpose) -> Option<String> {
        let now = self.snapshot.now;
        if leaf.expires <= now {
            return Some(format!("expired at {}", leaf.expires));
        }
        if leaf.not_before > now {
            return Some(format!("is not valid before {}", leaf.not_before));
        }
        let working = current.filter(|import| import.expires > now);
        let is_of_use = purpose.is_served_by(&leaf.names);
        let matters = |host: &str| !is_of_use || working.is_some_and(|import| certifies(&import.names, host));
        let lost: Vec<_> = purpose.hosts.iter().filter(|host| matters(host) && !certifies(&leaf.names, host)).collect();
        (!lost.is_empty()).then(|| format!("is not for {}", some(lost)))
    }

    /// ACM keeps an ARN only for a like certificate, such as one with the same type of key. It is left to judge that.
    fn import(&mut self, secret: &ObjectName, leaf: &Leaf, current: Option<&Import>) -> Option<String> {
        let change = |over: Option<&Arn>| Change::ImportCertificate {
            secret: secret.clone(),
            leaf: leaf.clone(),
            over: over.cloned(),
        };
        let Some(current) = current else { return self.attempt(secret, change(None), "a claim names it") };
        let in_place = change(Some(&current.arn));
        if self.setback(&in_place).is_some_and(|setback| setback.rejected) {
            self.attempt(secret, change(None), "ACM refuses it under the old ARN")
        } else if self.gains_a_host_of_others(leaf, current) {
            self.attempt(secret, change(None), "it is now for a host of another namespace too")
        } else {
            self.attempt(secret, in_place, "its certificate has changed")
        }
    }

    /// Under a new ARN it has to be fitted, which keeps it from the clients of that host.
    fn gains_a_host_of_others(&self, leaf: &Leaf, current: &Import) -> bool {
        let gained: BTreeSet<String> = leaf.names.difference(&current.names).cloned().collect();
        let placements = self.snapshot.records.placements.iter();
        let others = placements.filter(|(claim, _)| claim.namespace() != current.secret.namespace);
        let mut hosts = others.flat_map(|(_, placement)| placement.spec.configs()).flat_map(|config| &config.hosts);
        hosts.any(|host| may_be_presented(&gained, host))
    }

    fn delete_unused(&mut self, is_wanted: impl Fn(&ObjectName) -> bool) {
        let Snapshot { inventory, options, live, .. } = self.snapshot;
        if !inventory.holds_everything() {
            return;
        }
        let load_balancers = inventory.holdings.values().filter_map(|held| held.load_balancer.as_ref());
        let all_listeners: Vec<_> = load_balancers.flat_map(|one| one.listeners.values()).collect();
        let is_needed = |Import { arn, secret, .. }: &Import| {
            let is_current = || self.imports.current(secret).is_some_and(|current| current.arn == *arn);
            self.imports.recorded.contains(arn)
                || !options.watches(&secret.namespace)
                || (is_wanted(secret) && (is_current() || !live.leaves.contains_key(secret)))
                || all_listeners.iter().any(|listener| listener.presents(arn))
        };
        let unused: Vec<_> = self.imports.by_secret.values().flatten().copied().filter(|it| !is_needed(it)).collect();
        for import in unused {
            let delete = Change::DeleteCertificate { certificate: import.arn.clone() };
            let trouble = self.attempt(&import.secret, delete, "nothing is served with it");
            self.build.warnings.extend(trouble);
        }
    }

    /// Gives the step's last failure, if it has had one.
    fn attempt(&mut self, secret: &ObjectName, change: Change, reason: &str) -> Option<String> {
        let (lane, setback) = (Lane::Certificate(secret.clone()), self.setback(&change));
        let trouble = setback.map(|setback| format!("cannot {change}: {}", setback.error));
        if setback.is_none_or(|it| it.retry_at <= self.snapshot.now) && !self.snapshot.live.busy.contains(&lane) {
            let step = Step { change, reason: reason.to_owned(), blame: BTreeMap::new() };
            self.build.lanes.entry(lane).or_default().push(step);
        }
        trouble
    }

    fn setback(&self, change: &Change) -> Option<&'a Setback> {
        self.snapshot.live.setbacks.iter().find(|setback| setback.step.change == *change)
    }
}

/// A claim whose first certificate is on its way is not built yet, or DNS could lead to it ahead of HTTPS.
fn report(outlooks: &BTreeMap<ObjectName, Outlook>, claim: &ClaimId, config: &Config, standing: &mut Standing) {
    for secret in &config.tls_secrets {
        let name = ObjectName::new(claim.namespace(), &secret.name);
        let Some(Outlook { usable, trouble }) = outlooks.get(&name) else { continue };
        let fate = if config.awaits_certificate() { "HTTPS waits for it" } else { "the certificates in use stay" };
        standing.warnings.extend(trouble.iter().map(|trouble| format!("{trouble}; {fate}")));
        let lacks = |host: &&String| usable.is_some_and(|leaf| !certifies(&leaf.names, host));
        let left_out: Vec<_> = secret.hosts.iter().filter(lacks).collect();
        if !left_out.is_empty() {
            standing.warnings.push(format!("the certificate in Secret {name} is not for {}", some(left_out)));
        }
        let is_coming = usable.map_or(trouble.is_none(), |leaf| secret.is_served_by(&leaf.names));
        if is_coming && config.awaits_certificate() {
            standing.built = false;
            standing.waiting.get_or_insert_with(|| format!("Secret {name} is being imported"));
        }
    }
}
