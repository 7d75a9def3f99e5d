//! Which target group serves each identity.
//!
//! Groups that differ only in what can change in place are told apart by their tag [`tags::SETTINGS`], not by their
//! name. So one can follow all its users to new settings, while a user that changes alone gets another.

use std::collections::BTreeMap;

use super::WantedTargetGroup;
use super::backends::{Fixed, Identity};
use super::site::Member;
use crate::model::{Backend, Config, LoadBalancerId, Snapshot, TargetGroup, TargetGroupName, tags};

pub struct Names<'a> {
    snapshot: &'a Snapshot,
    id: &'a LoadBalancerId,
    prefix: &'a str,
    given: BTreeMap<Identity, TargetGroupName>,
    /// The target groups that exist, each with its backend.
    live: Vec<(&'a TargetGroupName, &'a TargetGroup, Option<Backend>)>,
}

/// What one member needs, by its accepted configuration and by the one that is to be served.
#[derive(Default)]
struct Need {
    before: Option<Identity>,
    after: Option<Identity>,
}

impl<'a> Names<'a> {
    pub fn new(snapshot: &'a Snapshot, id: &'a LoadBalancerId, prefix: &'a str, members: &[Member]) -> Self {
        let mut needs: BTreeMap<Fixed, BTreeMap<(usize, u16), Box<Need>>> = BTreeMap::new();
        for (rank, member) in members.iter().enumerate() {
            let namespace = member.claim.namespace();
            for (relay, identity) in identities(snapshot, namespace, member.accepted) {
                let need = needs.entry(identity.fixed.clone()).or_default().entry((rank, relay)).or_default();
                need.before = Some(identity);
            }
            for (relay, identity) in identities(snapshot, namespace, member.config) {
                let need = needs.entry(identity.fixed.clone()).or_default().entry((rank, relay)).or_default();
                need.after = Some(identity);
            }
        }
        let held = snapshot.inventory.holdings.get(id).into_iter().flat_map(|held| &held.target_groups);
        let live = held.map(|(name, live)| (name, live, Backend::of(&live.tags))).collect();
        let mut names = Self { snapshot, id, prefix, given: BTreeMap::new(), live };
        for (fixed, needs) in needs {
            names.share_out(&fixed, &needs.into_values().collect::<Vec<_>>());
        }
        names
    }

    pub fn name(&self, identity: &Identity) -> TargetGroupName {
        self.given.get(identity).cloned().unwrap_or_else(|| self.derive(self.prefix, &identity.fixed, 0).into())
    }

    pub fn target_group(&self, identity: &Identity) -> WantedTargetGroup {
        let held = self.snapshot.inventory.holdings.get(self.id);
        identity.target_group(held.and_then(|held| held.target_groups.get(&self.name(identity))))
    }

    fn share_out(&mut self, fixed: &Fixed, needs: &[Box<Need>]) {
        // One that exists keeps its name, whatever prefix it was given.
        let suffix = self.derive("", fixed, 0);
        let existing = self.live.iter().filter(|(name, live, backend)| {
            name.as_str().ends_with(&suffix) || fixed.describes(live, backend.as_ref())
        });
        let existing: Vec<_> =
            existing.map(|&(name, live, _)| (name, live.tags.get(tags::SETTINGS).map_or("", String::as_str))).collect();
        let mut free = existing.clone();
        let wanted = || needs.iter().filter_map(|need| need.after.as_ref());

        for identity in wanted() {
            let found = free.iter().position(|(_, variant)| *variant == identity.variant);
            if let Some(position) = found.filter(|_| !self.given.contains_key(identity)) {
                self.given.insert(identity.clone(), free.remove(position).0.clone());
            }
        }
        for identity in wanted() {
            if self.given.contains_key(identity) {
                continue;
            }
            let users = |position: &usize| {
                let variant = free[*position].1;
                needs.iter().filter(move |need| need.before.as_ref().is_some_and(|old| old.variant == variant))
            };
            let follows = |position: &usize| users(position).all(|need| need.after.as_ref() == Some(identity));
            let name = match (0..free.len()).filter(follows).max_by_key(|position| users(position).count()) {
                Some(position) => free.remove(position).0.clone(),
                None => self.unused(fixed),
            };
            self.given.insert(identity.clone(), name);
        }
        for Need { before, after } in needs.iter().map(Box::as_ref) {
            let Some(before) = before.as_ref().filter(|before| !self.given.contains_key(*before)) else { continue };
            let tagged = existing.iter().find(|(_, variant)| *variant == before.variant).map(|(name, _)| *name);
            // With no such tag left, the group is already on its way to the new settings.
            let name = tagged.or_else(|| self.given.get(after.as_ref()?)).cloned();
            self.given.extend(name.map(|name| (before.clone(), name)));
        }
    }

    fn unused(&self, fixed: &Fixed) -> TargetGroupName {
        let is_free = |serial: &u32| {
            let suffix = self.derive("", fixed, *serial);
            !self
                .live
                .iter()
                .map(|(name, ..)| *name)
                .chain(self.given.values())
                .any(|name| name.as_str().ends_with(&suffix))
        };
        self.derive(self.prefix, fixed, (0..).find(is_free).unwrap_or_default()).into()
    }

    fn derive(&self, prefix: &str, fixed: &Fixed, serial: u32) -> String {
        let mut fields = fixed.fields();
        fields.extend((serial > 0).then(|| serial.to_string()));
        let fields: Vec<&str> = [self.id.as_str()].into_iter().chain(fields.iter().map(String::as_str)).collect();
        self.snapshot.installation.resource_name(prefix, &fields)
    }
}

/// Each with its relay's port, since two relays may ask different things of one backend.
fn identities(snapshot: &Snapshot, namespace: &str, config: Option<&Config>) -> Vec<(u16, Identity)> {
    let Some(config) = config else { return Vec::new() };
    let services = config.backends_with_settings().filter_map(|(relay, to, settings)| {
        Some((relay, Identity::of_service(snapshot, namespace, config, to, settings).ok()?))
    });
    services.chain(config.proxied.then(|| (0, Identity::of_nodes(snapshot, config)))).collect()
}
