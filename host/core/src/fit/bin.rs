//! One load balancer while claims are being fitted, and the test of whether it can take some more.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::neighbours::Neighbours;
use super::settings::{self, Resolved, Resolver};
use super::{Misfit, lacks, neighbours};
use crate::build;
use crate::model::{ClaimId, Config, LoadBalancerSpec, Quota, Settings, Snapshot, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Incumbent,
    /// It has moved on, and is still served here.
    Departing,
    /// It had lost its Placement, and takes nothing here from another.
    Found,
    /// It arrives in this pass.
    Newcomer,
}

#[derive(Clone, Debug)]
pub(super) struct Occupant {
    pub config: Arc<Config>,
    pub role: Role,
    /// When it came here, and when its object was made.
    pub age: (Time, Time),
    /// It belongs to the group that has this load balancer.
    pub member: bool,
    /// What a newcomer is serving where it comes from.
    pub elsewhere: Option<Arc<Config>>,
}

impl Occupant {
    /// Whether the two come to the same load-balancer-wide settings.
    pub fn states_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.config, &other.config);
        (self.member, ours.default_scheme, &ours.settings) == (other.member, theirs.default_scheme, &theirs.settings)
    }
}

pub(super) type Occupants = BTreeMap<ClaimId, Occupant>;
pub(super) type Usage = BTreeMap<Quota, usize>;

/// The most senior first.
pub(super) fn by_rank(occupants: &Occupants) -> Vec<(&ClaimId, &Occupant)> {
    let mut ranked: Vec<_> = occupants.iter().collect();
    ranked.sort_by_key(|(_, occupant)| (occupant.role, occupant.age));
    ranked
}

#[derive(Clone, Debug)]
pub(super) struct Bin {
    pub spec: LoadBalancerSpec,
    pub occupants: Occupants,
    /// The index of the group that has it.
    pub group: Option<usize>,
    /// It was founded in this pass.
    pub fresh: bool,
    /// AWS has it, or may have.
    pub built: bool,
    /// Its deletion may be under way.
    pub closed: bool,
    pub earlier_overrides: Settings,
    /// See [`Resolver::inherited`].
    pub inherited: bool,
    usage: Option<Usage>,
    /// Those of its occupants.
    hosts: OnceCell<BTreeSet<String>>,
}

/// What a load balancer would be with some arrivals. [`Bin::take`] makes it so.
pub(super) struct Admission {
    pub occupants: Occupants,
    pub resolved: Resolved,
    pub usage: Usage,
    pub warnings: Vec<(ClaimId, String)>,
}

impl Bin {
    pub fn new(spec: LoadBalancerSpec) -> Self {
        let earlier_overrides = spec.overrides.clone();
        let occupants = Occupants::new();
        Self {
            spec,
            occupants,
            group: None,
            fresh: false,
            built: true,
            closed: false,
            earlier_overrides,
            inherited: false,
            usage: None,
            hosts: OnceCell::new(),
        }
    }

    pub fn usage(&mut self, snapshot: &Snapshot) -> &Usage {
        self.usage.get_or_insert_with(|| usage(snapshot, &self.spec.settings, &self.occupants))
    }

    pub fn has_a_host_of(&self, config: &Config) -> bool {
        let all = || self.occupants.values().flat_map(|occupant| &occupant.config.hosts).cloned().collect();
        config.hosts.iter().any(|host| self.hosts.get_or_init(all).contains(host))
    }

    pub fn resolve(
        &self,
        snapshot: &Snapshot,
        occupants: &Occupants,
        arrivals: &[ClaimId],
    ) -> Result<Resolved, Misfit> {
        let (spec, earlier_overrides, inherited) = (&self.spec, &self.earlier_overrides, self.inherited);
        let arrivals = arrivals.iter().collect();
        Resolver { snapshot, spec, earlier_overrides, inherited, built: self.built, occupants, arrivals }.resolve()
    }

    pub fn admit(&mut self, snapshot: &Snapshot, arrivals: &Occupants) -> Result<Admission, Misfit> {
        let room = self.room(snapshot, arrivals);
        self.check_rules_first(snapshot, arrivals, &room)?;
        let ids: Vec<ClaimId> = arrivals.keys().cloned().collect();
        let mut occupants = self.occupants.clone();
        occupants.extend(arrivals.clone());
        let warnings = neighbours::yield_routes(&self.occupants, &mut occupants, &ids)?;
        let is_changed = |id: &&ClaimId| self.occupants.get(*id).is_none_or(|old| old.config != occupants[*id].config);
        let changed: Vec<&ClaimId> = ids.iter().filter(is_changed).collect();
        let neighbours = Neighbours::of(self.spec.overflow, &occupants);
        for id in &changed {
            if let Some(error) = rejection(snapshot, id, &occupants[*id].config) {
                return Err(Misfit::Rejected(error.to_owned()));
            }
            neighbours.check(id)?;
        }
        let resolved = self.resolve(snapshot, &occupants, &ids)?;
        self.check_strangers(snapshot, arrivals, &resolved)?;
        let offered = lacks::offered(&occupants);
        for id in changed {
            lacks::check(snapshot, &occupants[id].config, &offered, &resolved.settings).map_err(Misfit::Clash)?;
        }

        let usage = usage(snapshot, &resolved.settings, &occupants);
        let before = self.usage(snapshot);
        // What does not grow always fits, so edits and removals work when it is full.
        let grown = usage.iter().filter(|(quota, needs)| **needs > before.get(quota).copied().unwrap_or(0));
        match grown.map(|(quota, needs)| (*quota, *needs, room(*quota))).find(|(_, needs, room)| needs > room) {
            Some((quota, needs, room)) => Err(Misfit::quota(snapshot, quota, needs, room)),
            None => Ok(Admission { occupants, resolved, usage, warnings }),
        }
    }

    pub fn take(&mut self, admission: Admission) {
        (self.occupants, self.hosts) = (admission.occupants, OnceCell::new());
        self.usage = Some(admission.usage);
        self.apply(admission.resolved);
    }

    pub fn apply(&mut self, resolved: Resolved) {
        self.spec.settings = resolved.settings;
        self.spec.set_by = resolved.set_by;
    }

    /// The reserve is for those who are here: their edits, and the Ingresses that share a host with them. A claim
    /// that is alone may use it too.
    fn room(&self, snapshot: &Snapshot, arrivals: &Occupants) -> impl Fn(Quota) -> usize + use<> {
        let is_outsider = |(id, one): (&ClaimId, &Occupant)| {
            one.role == Role::Newcomer && !self.occupants.contains_key(id) && !self.has_a_host_of(&one.config)
        };
        let alone = self.occupants.is_empty() && arrivals.len() == 1;
        let leave_reserve = !alone && arrivals.iter().any(is_outsider);
        let quotas = snapshot.quotas();
        move |quota| if leave_reserve { quotas.for_newcomers(quota) } else { quotas.for_edits(quota) }
    }

    /// Spares the whole test where a load balancer is plainly full. Routes to hosts that are new here all add rules,
    /// unless a redirect spares some.
    fn check_rules_first(
        &mut self,
        snapshot: &Snapshot,
        arrivals: &Occupants,
        room: impl Fn(Quota) -> usize,
    ) -> Result<(), Misfit> {
        let mut added = BTreeSet::new();
        let has_redirect = self.occupants.values().any(|one| one.config.ssl_redirect.is_some());
        for (id, Occupant { config, .. }) in arrivals {
            let may_redirect = config.ssl_redirect.is_some()
                || config.routes.iter().any(|route| route.backend.redirect().is_some())
                || (config.group.is_some() && has_redirect);
            if may_redirect || self.occupants.contains_key(id) || self.has_a_host_of(config) {
                return Ok(());
            }
            for route in config.routes.iter().filter(|route| route.host.is_some()) {
                added.extend(config.ports.iter().map(|port| (route.key(), port.port)));
            }
        }
        let needs = self.usage(snapshot).get(&Quota::Rules).copied().unwrap_or(0) + added.len();
        match !added.is_empty() && needs > room(Quota::Rules) {
            true => Err(Misfit::quota(snapshot, Quota::Rules, needs, room(Quota::Rules))),
            false => Ok(()),
        }
    }

    /// A claim that waits to leave may be edited here, but changes no setting and gets no more exposed than it asks.
    fn check_strangers(&self, snapshot: &Snapshot, arrivals: &Occupants, resolved: &Resolved) -> Result<(), Misfit> {
        for (id, occupant) in arrivals.iter().filter(|(_, occupant)| !occupant.member) {
            let own = settings::own(snapshot, &occupant.config);
            let is_exposed = settings::widens(snapshot, &own, &self.spec.settings).is_some();
            // What it inherited from a group holds only while it names that group.
            let as_before = self.occupants.get(id).is_some_and(|old| {
                settings::own(snapshot, &old.config) == own
                    && (old.config.group == occupant.config.group || !is_exposed)
            });
            if !(as_before || own == self.spec.settings) || resolved.settings != self.spec.settings {
                return Err(Misfit::Clash("its settings are not those of the load balancer that it is on".to_owned()));
            }
        }
        Ok(())
    }
}

fn usage(snapshot: &Snapshot, settings: &Settings, occupants: &Occupants) -> Usage {
    let members: Vec<_> = occupants.iter().map(|(id, occupant)| (id, &*occupant.config)).collect();
    build::usage(snapshot, settings, &members)
}

/// AWS's error, while it stands against this very configuration.
pub(crate) fn rejection<'a>(snapshot: &'a Snapshot, id: &ClaimId, config: &Config) -> Option<&'a str> {
    let mut standing = snapshot.live.setbacks.iter().filter(|one| one.rejected && one.retry_at > snapshot.now);
    let found = standing.find(|setback| setback.step.blame.get(id).is_some_and(|digest| *digest == config.digest()));
    found.map(|setback| setback.error.as_str())
}
