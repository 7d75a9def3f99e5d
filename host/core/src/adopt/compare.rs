//! Sets what the controller would make of a load balancer against what it is now. What would let more in is
//! refused. What would serve less, or otherwise, is a change that the operator has to accept.

use std::collections::{BTreeMap, BTreeSet};

use super::rehearsal::End;
use super::{Findings, Takeover, requests};
use crate::model::{
    AddressType, Arn, Inventory, Listener, LoadBalancer, SecurityGroup, SecurityGroupId, Source, Transport,
};
use crate::text::{list, some};

pub(super) fn judge(takeover: &mut Takeover, end: &End) {
    let (Some(plan), Some((handed, built))) = (&end.plan, end.sides(&takeover.id)) else { return };
    let findings = &mut takeover.findings;
    let layout = plan.build.layouts.get(&takeover.id);
    for id in &takeover.members {
        let remarks = plan.remarks.get(id);
        if let Some(problem) = remarks.and_then(|remarks| remarks.problem.as_ref()) {
            findings.refusals.push(format!("{id} would be refused: {}", problem.message));
        } else if let Some(standing) = layout.and_then(|it| it.members.get(id)).filter(|standing| !standing.built) {
            let why = standing.waiting.as_ref().or(layout.and_then(|layout| layout.blocked.as_ref()));
            findings.refusals.push(format!("{id} could not be built there: {}", why.map_or("it is stuck", |it| it)));
        }
        let warnings = remarks.into_iter().flat_map(|remarks| &remarks.warnings);
        findings.notes.extend(warnings.map(|warning| format!("{id}: {warning}")));
    }
    let (Some(old), Some(new)) = (&handed.load_balancer, &built.load_balancer) else { return };
    addresses(old, new, findings);
    for (port, listener) in old.listeners.iter().filter(|(_, listener)| !listener.is_probe()) {
        match new.listeners.get(port) {
            Some(next) => tls(*port, listener, next, findings),
            None => findings.changes.push(format!("no member listens on port {port}, so its listener would go")),
        }
    }
    let added = new.listeners.keys().filter(|port| !old.listeners.contains_key(port));
    findings.changes.extend(added.map(|port| format!("it would listen on port {port} too; state listen-ports")));
    clients(&Fence::of(old, &end.handed), &Fence::of(new, &end.snapshot.inventory), findings);

    let known = takeover.parts.target_groups.iter();
    let known: BTreeMap<_, _> = known.filter_map(|(name, group)| Some((*name, group.backend.as_ref()?))).collect();
    let used = old.actions().flat_map(|action| action.receiving());
    let unknown: BTreeSet<_> = used.filter(|name| !known.contains_key(name)).collect();
    if !unknown.is_empty() {
        findings.notes.push(format!(
            "nothing tells which Service stands behind {}, so check that the members name the right ones",
            some(unknown)
        ));
    }
    requests::compare(handed, built, &known, findings);
}

fn addresses(old: &LoadBalancer, new: &LoadBalancer, findings: &mut Findings) {
    if (&old.subnets, &old.mappings) != (&new.subnets, &new.mappings) {
        findings.changes.push(format!("it would move from {} to {}", list(&old.subnets), list(&new.subnets)));
    }
    if old.address_type != new.address_type {
        findings.changes.push(format!("its IP address type would be {}, not {}", new.address_type, old.address_type));
    }
    if new.exempts_private_link && !old.exempts_private_link {
        findings.refusals.push("connections through PrivateLink would go round its security groups".to_owned());
    }
}

fn tls(port: u16, old: &Listener, new: &Listener, findings: &mut Findings) {
    let (from, to) = (old.spec.protocol, new.spec.protocol);
    if from != to {
        findings.changes.push(format!("port {port} would speak {to}, not {from}"));
    }
    let Some((before, after)) = old.spec.tls.as_ref().zip(new.spec.tls.as_ref()) else { return };
    if before.policy != after.policy {
        findings.changes.push(format!(
            "port {port} would have the TLS policy {}, not {}; to keep that, state it as ssl-policy",
            after.policy, before.policy
        ));
    }
    if before.alpn != after.alpn {
        findings.changes.push(format!("port {port} would have another ALPN policy"));
    }
    if after.mutual.admits_more_than(&before.mutual) {
        findings.refusals.push(format!("port {port} would admit clients that its mutual TLS now keeps out"));
    } else if after.mutual != before.mutual {
        findings.changes.push(format!("port {port} would ask more of clients' certificates"));
    }
    let had: BTreeSet<&Arn> = old.certificates.iter().chain([&before.default_certificate]).collect();
    for arn in had.into_iter().filter(|arn| !new.presents(arn)) {
        findings.changes.push(format!("port {port} would lose the certificate {arn}; to keep it, name it on a member"));
    }
}

/// A load balancer, and the security groups that it has.
struct Fence<'a> {
    live: &'a LoadBalancer,
    groups: BTreeMap<&'a SecurityGroupId, &'a SecurityGroup>,
}

impl<'a> Fence<'a> {
    fn of(live: &'a LoadBalancer, inventory: &'a Inventory) -> Self {
        let all = inventory.security_groups.get().into_iter().flat_map(|all| all.iter());
        Self { live, groups: all.filter(|(id, _)| live.security_groups.contains(*id)).collect() }
    }

    fn sources(&self, port: u16, transport: Transport) -> BTreeSet<&'a Source> {
        let all = self.groups.values().flat_map(|group| &group.rules).map(|rule| &rule.permission);
        let here = all.filter(|it| it.transport == transport && it.covers(port));
        here.map(|it| &it.source).filter(|it| !it.is_ipv6() || self.live.address_type != AddressType::Ipv4).collect()
    }

    /// Its groups with rules for all traffic, which the inventory only counts, that `other` lacks.
    fn unreadable_beyond(&self, other: &Self) -> Vec<&'a SecurityGroupId> {
        let own = self.groups.iter().filter(|(id, group)| group.other_rules > 0 && !other.groups.contains_key(*id));
        own.map(|(id, _)| *id).collect()
    }
}

fn clients(old: &Fence, new: &Fence, findings: &mut Findings) {
    const REMEDY: &str = "state its source ranges or its security-groups on a member";
    for id in new.unreadable_beyond(old).into_iter().chain(old.unreadable_beyond(new)) {
        findings
            .refusals
            .push(format!("{id} has rules for all traffic, so who is let in cannot be compared; {REMEDY}"));
    }
    let beyond = |wide: &BTreeSet<&Source>, narrow: &BTreeSet<&Source>| -> Vec<String> {
        wide.iter().filter(|it| !narrow.iter().any(|other| other.includes(it))).map(ToString::to_string).collect()
    };
    for (port, listener) in old.live.listeners.iter().filter(|(port, _)| new.live.listeners.contains_key(port)) {
        for transport in listener.spec.protocol.transports() {
            let (before, after) = (old.sources(*port, *transport), new.sources(*port, *transport));
            let (gained, lost) = (beyond(&after, &before), beyond(&before, &after));
            if !gained.is_empty() {
                findings.refusals.push(format!("port {port} would admit {}, and does not now; {REMEDY}", some(gained)));
            }
            if !lost.is_empty() {
                findings.changes.push(format!("port {port} would no longer admit {}; {REMEDY}", some(lost)));
            }
        }
    }
}
