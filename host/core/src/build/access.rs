//! Who can reach a load balancer. Access narrows before routes change and widens after, so that no route is ever
//! open to more than it asked for.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::shared;
use super::site::Site;
use crate::exposure::{self, Clients};
use crate::model::{
    Change, Listener, LoadBalancer, LoadBalancerType, Permission, Protocol, Quota, SecurityGroup, SecurityGroupId,
    SecurityGroupRef, Settings, Snapshot, Source, setting,
};
use crate::text::list;

/// The lowest port that a probe may listen on.
const SPARE_PORTS: u16 = 65_400;

/// The sources that the frontend group admits. Absent where given groups are used instead.
pub fn managed_sources(snapshot: &Snapshot, settings: &Settings) -> Option<Vec<Source>> {
    if let Clients::Sources(sources) = clients(snapshot, settings) { Some(sources) } else { None }
}

fn clients(snapshot: &Snapshot, settings: &Settings) -> Clients {
    match setting::has_security_groups(settings) {
        true => Clients::of(&snapshot.network, settings),
        false => Clients::Groups(BTreeSet::new()),
    }
}

/// What the frontend group is to admit for these listeners.
pub fn permissions(
    snapshot: &Snapshot,
    settings: &Settings,
    listeners: impl Iterator<Item = (u16, Protocol)>,
) -> BTreeSet<Permission> {
    let sources = managed_sources(snapshot, settings).unwrap_or_default();
    let mut all = BTreeSet::new();
    for (port, protocol) in listeners {
        for &transport in protocol.transports() {
            let permission = |source| Permission { source, from_port: port, to_port: port, transport };
            all.extend(sources.iter().cloned().map(permission));
        }
    }
    if setting::is_on(settings, setting::PATH_MTU) && !all.is_empty() {
        all.extend(sources.into_iter().map(Permission::path_mtu));
    }
    all
}

pub struct Access<'a> {
    site: &'a Site<'a>,
    clients: Clients,
    managed: bool,
    /// What the frontend group is to admit.
    permissions: BTreeSet<Permission>,
}

impl<'a> Access<'a> {
    pub fn new(site: &'a Site) -> Self {
        let (snapshot, settings) = (site.snapshot, &site.spec.settings);
        let live = site.snapshot.load_balancer(site.id);
        let is_foreign = |port| live.and_then(|live| live.listeners.get(port)).is_some_and(|listener| !listener.ours);
        let own = site.wanted.listeners.iter().filter(|(port, _)| !is_foreign(*port));
        let permissions = permissions(snapshot, settings, own.map(|(port, wanted)| (*port, wanted.spec.protocol)));
        let clients = clients(snapshot, settings);
        Self { site, managed: matches!(clients, Clients::Sources(_)), clients, permissions }
    }

    /// The groups that the load balancer is to have. Absent while one of them does not exist.
    pub fn groups(&self, draft: &Draft) -> Option<BTreeSet<SecurityGroupRef>> {
        let snapshot = self.site.snapshot;
        let mut groups: BTreeSet<_> = match &self.clients {
            Clients::Sources(_) => [self.frontend_ref(draft)?].into(),
            Clients::Groups(given) => given.iter().cloned().map(SecurityGroupRef::Id).collect(),
        };
        if self.site.needs_backend_group() {
            groups.insert(SecurityGroupRef::Id(shared::backend_group(snapshot)?.clone()));
        }
        Some(groups)
    }

    /// Whether exactly the right sources reach this port.
    pub fn is_built(&self, draft: &Draft, port: u16) -> bool {
        let here = |permission: &Permission| permission.port() == Some(port);
        self.groups(draft) == Some(attached(draft))
            && !(self.managed && (self.missing(draft).iter().any(here) || self.too_wide(draft).iter().any(here)))
    }

    /// Whether no client can reach this port, now or once the wanted settings are in force.
    pub fn hides(&self, draft: &Draft, port: u16) -> bool {
        let is_exempt = draft.load_balancer().is_some_and(|live| live.exempts_private_link)
            || setting::exempts_private_link(&self.site.spec.settings);
        let admits = |permission: &Permission| permission.covers(port);
        self.managed
            && !is_exempt
            && self.groups(draft) == Some(attached(draft))
            && !self.admitted(draft).iter().chain(&self.permissions).any(admits)
    }

    /// A port for a listener that no client can reach. Absent where there is none, or no room for a listener.
    pub fn spare_port(&self, draft: &Draft) -> Option<u16> {
        let live = draft.load_balancer()?;
        let room = draft.quotas.limit(Quota::Listeners.on(live.load_balancer_type));
        let mut free = (SPARE_PORTS..=u16::MAX).rev().filter(|port| !live.listeners.contains_key(port));
        free.find(|port| self.hides(draft, *port)).filter(|_| live.listeners.len() < room)
    }

    /// The steps that come before any route. False if new routes have to wait.
    pub fn narrow(&self, draft: &mut Draft) -> bool {
        let wants_groups = setting::has_security_groups(&self.site.spec.settings);
        let is_network = |live: &&LoadBalancer| live.load_balancer_type == LoadBalancerType::Network;
        if draft.load_balancer().filter(is_network).is_some_and(|live| live.security_groups.is_empty() == wants_groups)
        {
            draft.block("a Network Load Balancer has security groups for life, or none; delete it in AWS and Berth creates it again");
            return false;
        }
        if self.managed && !self.narrow_frontend(draft) {
            return false;
        }
        let Some(mut groups) = self.groups(draft) else { return false };
        if draft.load_balancer().is_none() {
            return true;
        }
        let backend = shared::backend_group(self.site.snapshot).cloned().map(SecurityGroupRef::Id);
        let is_backend = |group: &SecurityGroupRef| Some(group) == backend.as_ref();
        let mut present = attached(draft);
        present.retain(|group| !is_backend(group));
        if self.waits_for_widen(draft, &present) {
            groups.retain(is_backend);
            groups.extend(attached(draft));
        } else if self.is_ahead_of_a_member() && !groups.iter().filter(|group| !is_backend(group)).eq(&present) {
            return false;
        }
        self.attach(draft, groups)
    }

    /// Whether the wanted groups are likely to admit more than the `present` ones.
    fn waits_for_widen(&self, draft: &Draft, present: &BTreeSet<SecurityGroupRef>) -> bool {
        let settings = &self.site.spec.settings;
        match &self.clients {
            _ if present.is_empty() => false,
            Clients::Sources(_) => !frontend_is_attached(draft) && self.clients.are_anyone(settings),
            Clients::Groups(_) if frontend_is_attached(draft) => !settings.contains_key(setting::SECURITY_GROUPS),
            Clients::Groups(given) => {
                let stays = |group: &SecurityGroupRef| matches!(group, SecurityGroupRef::Id(id) if given.contains(id));
                given.len() > present.len() && present.iter().all(stays)
            }
        }
    }

    fn narrow_frontend(&self, draft: &mut Draft) -> bool {
        if frontend(draft).is_none() && !self.create_frontend(draft) {
            return false;
        }
        let in_force = frontend_is_attached(draft);
        let admitted = self.admitted(draft);
        let mut harmless = self.missing(draft);
        harmless.retain(|new| !in_force || admitted.iter().any(|old| includes(old, new)));
        self.grant(draft, harmless);

        let missing = self.missing(draft);
        let mut replaced = self.too_wide(draft);
        replaced.retain(|old| !in_force || !missing.iter().any(|new| includes(old, new)));
        self.revoke(draft, replaced, "these sources are no longer admitted");
        self.too_wide(draft).is_empty() && (in_force || missing.is_empty())
    }

    /// The steps that come after the routes. `unsettled` are the ports that still serve something unwanted.
    pub fn widen(&self, draft: &mut Draft, unsettled: &BTreeSet<u16>) {
        if draft.closed || self.is_ahead_of_a_member() {
            return;
        }
        if self.managed {
            let mut due = self.missing(draft);
            due.retain(|new| new.port().is_none_or(|port| !unsettled.contains(&port)));
            self.grant(draft, due);
        }
        if let Some(groups) = self.groups(draft).filter(|_| unsettled.is_empty()) {
            self.attach(draft, groups);
        }
    }

    /// The load balancer's record is stored before the Placements, so it may admit more than one of them states.
    fn is_ahead_of_a_member(&self) -> bool {
        let (network, settings) = (&self.site.snapshot.network, &self.site.spec.settings);
        let mut stated = self.site.configs().map(|config| &config.settings).filter(|own| exposure::states_sources(own));
        stated.any(|own| exposure::admits_more(network, own, settings))
    }

    /// Removes the permissions and the groups that nothing depends on any more.
    pub fn tidy(&self, draft: &mut Draft) {
        if self.managed {
            // One whose revocation got no answer may be gone, and replaces nothing until a read has shown it.
            let rules = frontend(draft).into_iter().flat_map(|(_, group)| &group.rules);
            let admitted: Vec<_> = rules.filter(|rule| rule.confirmed).map(|rule| rule.permission.clone()).collect();
            let mut spare = self.surplus(draft);
            spare.retain(|old| {
                let is_served = |(port, live): (u16, &Listener)| {
                    Some(port) == old.port() && live.spec.protocol.transports().contains(&old.transport)
                };
                let is_replaced = || admitted.iter().any(|new| self.permissions.contains(new) && includes(new, old));
                let is_wanted =
                    self.permissions.iter().any(|new| (new.port(), new.transport) == (old.port(), old.transport));
                if is_wanted && old.port().is_some() { is_replaced() } else { !draft.listeners().any(is_served) }
            });
            self.revoke(draft, spare, "nothing depends on these permissions");
        }
        let kept = frontend(draft).filter(|_| self.managed).map(|(id, _)| id);
        let own = draft.own_security_groups().map(|(id, _)| id);
        let spare: Vec<_> = own.filter(|id| Some(*id) != kept && !is_attached(draft, id)).cloned().collect();
        for group in spare {
            delete_group(draft, &group, "the load balancer no longer uses it");
        }
    }

    fn create_frontend(&self, draft: &mut Draft) -> bool {
        let Site { snapshot, id, spec, .. } = self.site;
        let create = Change::CreateSecurityGroup {
            name: snapshot.installation.resource_name(&spec.resource_prefix, &[id.as_str(), "frontend"]),
            description: "Admits clients to a load balancer of Berth".to_owned(),
            tags: self.site.tags([]),
        };
        draft.push(create, "it decides who can reach the load balancer")
    }

    fn frontend_ref(&self, draft: &Draft) -> Option<SecurityGroupRef> {
        frontend(draft).map(|(id, _)| reference(draft, id))
    }

    fn attach(&self, draft: &mut Draft, security_groups: BTreeSet<SecurityGroupRef>) -> bool {
        let blame = self.site.blame_setting(setting::SECURITY_GROUPS);
        security_groups == attached(draft)
            || draft.push_for(blame, Change::SetSecurityGroups { security_groups }, "its security groups differ")
    }

    /// Grants as many as the quota has room for.
    fn grant(&self, draft: &mut Draft, mut permissions: Vec<Permission>) {
        let Some((id, found)) = frontend(draft) else { return };
        let group = reference(draft, id);
        let mut room = [false, true].map(|ipv6| found.used(ipv6)..draft.quotas.limit(Quota::SecurityGroupRules));
        let asked = permissions.len();
        permissions.sort_by_key(|permission| permission.from_port);
        permissions.retain(|permission| room[usize::from(permission.source.is_ipv6())].next().is_some());
        if permissions.len() < asked {
            draft.full.insert(Quota::SecurityGroupRules);
        }
        if !permissions.is_empty() {
            let mut blame = self.site.blame_setting(setting::INBOUND_CIDRS);
            blame.extend(self.site.blame_setting(setting::PREFIX_LISTS));
            blame.extend(self.site.blame_setting(setting::PATH_MTU));
            for port in permissions.iter().filter_map(Permission::port).collect::<BTreeSet<_>>() {
                blame.extend(self.site.blame(|_, config| config.listens_on(port)));
            }
            draft.push_for(blame, Change::Grant { group, permissions }, "clients come from these sources");
        }
    }

    fn revoke(&self, draft: &mut Draft, permissions: Vec<Permission>, reason: &str) {
        if let Some((group, _)) = frontend(draft).filter(|_| !permissions.is_empty()) {
            draft.push(Change::Revoke { group: group.clone(), permissions }, reason);
        }
    }

    fn admitted(&self, draft: &Draft) -> BTreeSet<Permission> {
        frontend(draft).into_iter().flat_map(|(_, group)| &group.rules).map(|rule| rule.permission.clone()).collect()
    }

    fn missing(&self, draft: &Draft) -> Vec<Permission> {
        self.permissions.difference(&self.admitted(draft)).cloned().collect()
    }

    fn surplus(&self, draft: &Draft) -> Vec<Permission> {
        let ours = frontend(draft).into_iter().flat_map(|(_, group)| &group.rules).filter(|rule| rule.ours);
        ours.map(|rule| &rule.permission).filter(|old| !self.permissions.contains(old)).cloned().collect()
    }

    /// Our permissions that let an unwanted source reach a wanted listener.
    fn too_wide(&self, draft: &Draft) -> Vec<Permission> {
        let mut surplus = self.surplus(draft);
        surplus.retain(|old| {
            // A listener that changes its transport serves the old one until it does.
            let is_wanted = |new: &Permission| includes(&Permission { transport: old.transport, ..new.clone() }, old);
            old.port().is_some_and(|port| self.site.wanted.listeners.contains_key(&port))
                && !self.permissions.iter().filter(|new| new.port().is_some()).any(is_wanted)
        });
        surplus
    }
}

/// Deletes one of our groups, after our own rules that name it.
pub fn delete_group(draft: &mut Draft, id: &SecurityGroupId, reason: &str) {
    let source = Source::Group(id.clone());
    let mut revokes = Vec::new();
    let mut blockers = Vec::new();
    for (other, group) in draft.security_groups().filter(|(other, _)| *other != id) {
        let ours = group.rules.iter().filter(|rule| rule.ours && rule.permission.source == source);
        let permissions: Vec<_> = ours.map(|rule| rule.permission.clone()).collect();
        if !permissions.is_empty() {
            revokes.push(Change::Revoke { group: other.clone(), permissions });
        }
        if group.refers_to.contains(id) {
            blockers.push(format!("{other} ({})", group.name));
        }
    }
    let mut revoked = true;
    for revoke in revokes {
        revoked &= draft.push(revoke, reason);
    }
    if !blockers.is_empty() {
        draft.block(format!("security group {id} cannot be deleted until no rule in {} names it", list(blockers)));
    } else if revoked {
        draft.push(Change::DeleteSecurityGroup { group: id.clone() }, reason);
    }
}

fn frontend<'a>(draft: &'a Draft) -> Option<(&'a SecurityGroupId, &'a SecurityGroup)> {
    draft.own_security_groups().min_by_key(|(id, _)| !is_attached(draft, id))
}

fn frontend_is_attached(draft: &Draft) -> bool {
    frontend(draft).is_some_and(|(id, _)| is_attached(draft, id))
}

fn is_attached(draft: &Draft, id: &SecurityGroupId) -> bool {
    draft.load_balancer().is_some_and(|found| found.security_groups.contains(id))
}

fn attached(draft: &Draft) -> BTreeSet<SecurityGroupRef> {
    draft.load_balancer().into_iter().flat_map(|found| &found.security_groups).map(|id| reference(draft, id)).collect()
}

/// The draft's id for a group that an earlier step creates is made up, so steps name that group instead.
fn reference(draft: &Draft, id: &SecurityGroupId) -> SecurityGroupRef {
    let existed = draft.snapshot.inventory.security_groups.get().is_ok_and(|groups| groups.contains_key(id));
    let drafted = draft.inventory.security_groups.get().ok().and_then(|groups| groups.get(id)).filter(|_| !existed);
    drafted.map_or_else(|| SecurityGroupRef::Id(id.clone()), |group| SecurityGroupRef::New(group.name.clone()))
}

fn includes(wide: &Permission, narrow: &Permission) -> bool {
    wide.transport == narrow.transport
        && wide.source.includes(&narrow.source)
        && wide.from_port <= narrow.from_port
        && narrow.to_port <= wide.to_port
}
