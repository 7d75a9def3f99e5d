//! Has the targets admit a load balancer by our backend security group, before the old controller's goes.

use std::collections::{BTreeMap, BTreeSet};

use super::origin::Origin;
use super::rehearsal::End;
use super::{AwsWrite, Report, Survey, Takeover};
use crate::build;
use crate::model::{
    IpFamily, Lane, LoadBalancer, MAX_SECURITY_GROUPS, ObjectName, Permission, Quota, SecurityGroup, SecurityGroupId,
    SecurityGroupRef, Snapshot, Source, Target, TargetGroup, TargetGroupName, Transport, tags, target_attribute,
};
use crate::targets::{self, Clients};
use crate::text::some;

type Groups = BTreeMap<SecurityGroupId, SecurityGroup>;

#[derive(Default)]
pub(super) struct Backends {
    /// Opens the new way to the targets.
    pub make: Vec<AwsWrite>,
    /// Leaves the old one.
    pub switch: Vec<AwsWrite>,
    /// Removes what the old controller has no load balancer left for. The controller need not wait for it.
    pub tidy: Vec<AwsWrite>,
}

/// The TargetGroupBindings that stay.
pub(super) fn other_bindings<'a>(survey: &'a Survey, takeovers: &[&mut Takeover]) -> Vec<&'a ObjectName> {
    let taken: BTreeSet<&str> =
        takeovers.iter().flat_map(|it| it.parts.target_groups.keys()).map(|it| it.as_str()).collect();
    let left = survey.rivals.bindings.iter().filter(|(_, it)| !taken.contains(it.target_group.target_group_name()));
    left.map(|(name, _)| name).collect()
}

impl Backends {
    pub fn plan(
        snapshot: &Snapshot,
        survey: &Survey,
        takeovers: &mut [&mut Takeover],
        end: &End,
        report: &mut Report,
    ) -> Self {
        let Ok(groups) = snapshot.inventory.security_groups.get() else { return Self::default() };
        let all = survey.load_balancers.iter().map(|listed| &listed.load_balancer);
        let others = all.filter(|other| takeovers.iter().all(|it| it.live.arn != other.arn)).collect();
        let has_bindings = !other_bindings(survey, takeovers).is_empty();
        let mut planner = Planner { snapshot, survey, groups, others, has_bindings, writes: Self::default() };

        let backend = end.snapshot.inventory.backend_group(&snapshot.installation);
        let mut senders = Vec::new();
        for takeover in takeovers.iter_mut() {
            let Some(built) = end.sides(&takeover.id).and_then(|(_, built)| built.load_balancer.as_ref()) else {
                continue;
            };
            planner.keep_others_reachable(takeover, built);
            if takeover.live.security_groups.is_empty() {
                planner.take_ranges(takeover, end);
            } else if backend.is_some_and(|backend| built.security_groups.contains(backend)) {
                senders.push(&mut **takeover);
            } else {
                planner.keep_senders(takeover, built);
            }
        }
        if !senders.is_empty() {
            let backend = planner.admit(&senders, report);
            senders.into_iter().for_each(|takeover| planner.attach(takeover, &backend));
        }
        planner.tidy(takeovers, report);
        // Load balancers that share their nodes share the rules there.
        for write in std::mem::take(&mut planner.writes.switch) {
            if !planner.writes.switch.contains(&write) {
                planner.writes.switch.push(write);
            }
        }
        planner.writes
    }
}

struct Planner<'a> {
    snapshot: &'a Snapshot,
    survey: &'a Survey,
    groups: &'a Groups,
    /// The load balancers that are not being taken over.
    others: Vec<&'a LoadBalancer>,
    has_bindings: bool,
    writes: Backends,
}

/// A port of the targets of one group that stand behind one security group.
struct Door<'a> {
    group: &'a TargetGroup,
    guard: &'a SecurityGroupId,
    port: u16,
}

impl<'a> Planner<'a> {
    fn doors<'t>(&self, takeover: &Takeover<'t>) -> Vec<Door<'t>>
    where
        'a: 't,
    {
        let cluster_tag = targets::cluster_tag(&self.snapshot.installation);
        let mut doors = Vec::new();
        for (name, group) in &takeover.parts.target_groups {
            let held = self.survey.targets.get(*name).into_iter().flat_map(BTreeMap::keys);
            let places: BTreeSet<_> = held
                .filter_map(|it| {
                    Some((targets::guard(self.survey.interfaces.get(&it.id)?, self.groups, &cluster_tag)?, it.port))
                })
                .collect();
            doors.extend(places.into_iter().map(|(guard, port)| Door { group: group.live, guard, port }));
        }
        doors
    }

    fn admits(&self, guard: &SecurityGroupId, source: &Source, transport: Transport, port: u16) -> bool {
        let mut rules = self.groups.get(guard).into_iter().flat_map(|group| &group.rules).map(|rule| &rule.permission);
        rules.any(|it| it.source.includes(source) && it.transport == transport && it.covers(port))
    }

    /// The rules in one group that the old controller wrote.
    fn theirs(&self, origin: &Origin, id: &SecurityGroupId, keep: impl Fn(&Source) -> bool) -> Vec<Permission> {
        let rules = self.groups.get(id).into_iter().flat_map(|group| &group.rules).map(|rule| rule.permission.clone());
        let description = |rule: &Permission| self.survey.descriptions.get(&(id.clone(), rule.clone()));
        rules
            .filter(|it| keep(&it.source) && origin.has_written(&self.snapshot.installation, description(it)))
            .collect()
    }

    fn revokes(&self, origin: &Origin, sender: &SecurityGroupId) -> Vec<AwsWrite> {
        let source = Source::Group(sender.clone());
        let all = self.groups.keys().map(|id| (id, self.theirs(origin, id, |own| *own == source)));
        all.filter(|(_, rules)| !rules.is_empty()).map(|(id, rules)| AwsWrite::Revoke(id.clone(), rules)).collect()
    }

    fn is_in_others_use(&self, id: &SecurityGroupId) -> bool {
        self.others.iter().any(|other| other.security_groups.contains(id))
    }

    /// One span of ports for each group and transport, so that many load balancers fill no quota. Target sync then
    /// narrows it.
    fn admit(&mut self, takeovers: &[&mut Takeover], report: &mut Report) -> SecurityGroupRef {
        let existing = self.snapshot.inventory.backend_group(&self.snapshot.installation);
        let mut lacking: BTreeMap<SecurityGroupId, BTreeMap<Transport, BTreeSet<u16>>> = BTreeMap::new();
        for Door { group, guard, port } in takeovers.iter().flat_map(|takeover| self.doors(takeover)) {
            let checked = (Transport::Tcp, group.spec.health_check.port.parse().unwrap_or(port));
            for (transport, port) in group.spec.protocol.transports().iter().map(|it| (*it, port)).chain([checked]) {
                if existing.is_none_or(|id| !self.admits(guard, &Source::Group(id.clone()), transport, port)) {
                    lacking.entry(guard.clone()).or_default().entry(transport).or_default().insert(port);
                }
            }
        }
        let (name, create) = build::new_backend_group(&self.snapshot.installation);
        self.writes.make.extend(existing.is_none().then_some(AwsWrite::Own(Lane::Shared, create.into())));
        let backend = existing.map_or(SecurityGroupRef::New(name), |id| SecurityGroupRef::Id(id.clone()));
        let limit = self.snapshot.quotas().limit(Quota::SecurityGroupRules);
        for (guard, spans) in lacking {
            if self.groups.get(&guard).is_some_and(|group| group.used(false) + spans.len() > limit) {
                report.refusals.push(format!("{guard} has no room under its quota of {limit} rules; remove a rule"));
            }
            let spans =
                spans.into_iter().filter_map(|(transport, ports)| Some((transport, *ports.first()?..=*ports.last()?)));
            self.writes.make.push(AwsWrite::Admit(guard, backend.clone(), spans.collect()));
        }
        backend
    }

    fn attach(&mut self, takeover: &mut Takeover, backend: &SecurityGroupRef) {
        let Takeover { origin, live, findings, .. } = takeover;
        let is_old = |id: &SecurityGroupId| self.groups.get(id).is_some_and(|it| origin.is_backend_group(&it.tags));
        let with_ours = |keep: &dyn Fn(&SecurityGroupId) -> bool| -> BTreeSet<SecurityGroupRef> {
            let kept = live.security_groups.iter().filter(|id| keep(id)).cloned().map(SecurityGroupRef::Id);
            kept.chain([backend.clone()]).collect()
        };
        let (both, last) = (with_ours(&|_| true), with_ours(&|id| !is_old(id)));
        if last.len() > MAX_SECURITY_GROUPS {
            findings
                .refusals
                .push(format!("it has {MAX_SECURITY_GROUPS} security groups, and needs room for one more"));
        }
        if last != both {
            self.writes.switch.push(AwsWrite::SetSecurityGroups(live.arn.clone(), last));
        }
        if (live.security_groups.len() + 1..=MAX_SECURITY_GROUPS).contains(&both.len()) {
            self.writes.make.push(AwsWrite::SetSecurityGroups(live.arn.clone(), both));
        }
        // Without a backend group, the old controller admitted the load balancer's own.
        for id in live.security_groups.iter().filter(|id| !is_old(id)) {
            if !self.is_in_others_use(id) {
                let revokes = self.revokes(origin, id);
                self.writes.switch.extend(revokes);
            }
        }
    }

    /// Berth would write no rule for these targets, so those that admit the load balancer have to go on doing so.
    fn keep_senders(&self, takeover: &mut Takeover, built: &LoadBalancer) {
        for id in takeover.live.security_groups.difference(&built.security_groups) {
            if self.groups.values().any(|group| group.refers_to.contains(id)) {
                takeover.findings.refusals.push(format!(
                    "it would lose {id}, by which its targets may admit it; name that in security-groups, or set \
                     manage-backend-security-group-rules"
                ));
            }
        }
    }

    /// Nor does it write one for the targets of others' groups, and the old controller's rules go.
    fn keep_others_reachable(&self, takeover: &mut Takeover, built: &LoadBalancer) {
        let (origin, live) = (&takeover.origin, takeover.live);
        let vpc: Vec<_> = self.snapshot.network.vpc_cidrs.iter().map(|range| Source::Range((*range).into())).collect();
        let is_cut_off = |target: &Target| {
            let (mut had, mut keeps) = (false, false);
            for guard in self.survey.interfaces.get(&target.id).into_iter().flatten() {
                let theirs = self.theirs(origin, guard, |_| true);
                let rules = self.groups.get(guard).into_iter().flat_map(|it| &it.rules).map(|rule| &rule.permission);
                for rule in rules.filter(|rule| rule.covers(target.port)) {
                    match &rule.source {
                        Source::Group(id) if live.security_groups.contains(id) => {
                            had = true;
                            keeps |= built.security_groups.contains(id) && !theirs.contains(rule);
                        }
                        source => keeps |= vpc.iter().any(|range| source.includes(range)),
                    }
                }
            }
            had && !keeps
        };
        let used = built.actions().flat_map(|action| action.existing_target_groups());
        for name in used.map(|arn| TargetGroupName::from(arn.target_group_name())).collect::<BTreeSet<_>>() {
            if self.survey.targets.get(&name).into_iter().flat_map(BTreeMap::keys).any(&is_cut_off) {
                takeover.findings.refusals.push(format!(
                    "the targets of {name}, which is not taken over, would no longer admit it; give them a rule of \
                     your own for a security group that it keeps"
                ));
            }
        }
    }

    /// Without security groups of its own, the rules of its targets decide who is let in.
    fn take_ranges(&mut self, takeover: &mut Takeover, end: &End) {
        let Some(Clients::Ranges(ranges)) = targets::ungrouped(&end.snapshot).remove(&takeover.id) else { return };
        let doors = self.doors(takeover);
        let mut gained = BTreeSet::new();
        for Door { group: TargetGroup { spec, attributes, .. }, guard, port } in &doors {
            let is_open = self.groups.get(*guard).is_some_and(|group| group.other_rules > 0);
            if is_open || !target_attribute::preserves_clients(attributes, spec.protocol, spec.target_type) {
                continue;
            }
            let sources = ranges.iter().map(|range| Source::Range(*range));
            let sources = sources.filter(|source| source.is_ipv6() == (spec.ip_family == IpFamily::V6));
            let is_admitted =
                |it: &Source| spec.protocol.transports().iter().all(|by| self.admits(guard, it, *by, *port));
            gained.extend(sources.filter(|source| !is_admitted(source)));
        }
        if !gained.is_empty() {
            let gained = some(gained);
            takeover
                .findings
                .refusals
                .push(format!("its targets would admit {gained}, and do not now; state its source ranges"));
        }
        let is_rival =
            |other: &&LoadBalancer| other.security_groups.is_empty() && takeover.origin.has_made(&other.tags);
        let is_shared = self.has_bindings || self.others.iter().any(is_rival);
        for guard in doors.iter().map(|door| door.guard).collect::<BTreeSet<_>>() {
            let rules = self.theirs(&takeover.origin, guard, |source| matches!(source, Source::Range(_)));
            match (rules.is_empty(), is_shared) {
                (true, _) => {}
                (false, false) => self.writes.switch.push(AwsWrite::TakeRules(guard.clone(), rules)),
                (false, true) => takeover.findings.notes.push(format!(
                    "the old controller's rules in {guard} may serve others too, so they stay and admit {}",
                    some(rules)
                )),
            }
        }
    }

    /// It also goes by the load balancers that earlier runs adopted, since those may have ended before this.
    fn tidy(&mut self, takeovers: &[&mut Takeover], report: &mut Report) {
        let installation = &self.snapshot.installation;
        let adopted = self.others.iter().filter(|other| tags::is_ours(installation, &other.tags));
        let earlier = adopted.map(|other| Origin::of(installation, &other.tags));
        let origins: BTreeSet<Origin> = earlier.chain(takeovers.iter().map(|it| it.origin.clone())).collect();
        for (id, group) in self.groups {
            let Some(origin) = origins.iter().find(|origin| origin.is_backend_group(&group.tags)) else { continue };
            if self.is_in_others_use(id) || !origin.signs_of_life(self.snapshot, &self.survey.rivals).is_empty() {
                continue;
            }
            let revokes = self.revokes(origin, id);
            self.writes.tidy.extend(revokes);
            let source = Source::Group(id.clone());
            let holds_it = |(other, found): &(&SecurityGroupId, &SecurityGroup)| {
                let naming = found.rules.iter().filter(|rule| rule.permission.source == source).count();
                let theirs = self.theirs(origin, other, |own| *own == source).len();
                *other != id && found.refers_to.contains(id) && (theirs == 0 || naming > theirs)
            };
            let holders: Vec<_> = self.groups.iter().filter(holds_it).map(|(other, _)| other).collect();
            match holders.is_empty() {
                true => self.writes.tidy.push(AwsWrite::DeleteSecurityGroup(id.clone())),
                false => report.warnings.push(format!(
                    "the old backend security group {id} stays until no rule in {} names it; then run this again",
                    some(holders)
                )),
            }
        }
    }
}
