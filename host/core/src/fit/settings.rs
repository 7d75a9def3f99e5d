//! Works out the load-balancer-wide settings that several claims can live under.

use std::collections::{BTreeMap, BTreeSet};

use super::admit::Founding;
use super::bin::{Occupant, Occupants, Role};
use super::{Misfit, fixed};
use crate::annotations::table::{self, Merge};
pub(crate) use crate::exposure::widens;
use crate::model::attribute::Attribute;
pub(crate) use crate::model::setting::scheme;
use crate::model::{
    AddressType, ClaimId, Config, LoadBalancerSpec, LoadBalancerType, Overflow, Scheme, Settings, Snapshot, setting,
};
use crate::{claims, exposure};

/// What a claim would have on a load balancer of its own. It always holds the scheme.
pub(crate) fn own(snapshot: &Snapshot, config: &Config) -> Settings {
    effective(snapshot, config, &Settings::new())
}

pub(super) fn effective(snapshot: &Snapshot, config: &Config, overrides: &Settings) -> Settings {
    let mut settings = config.settings.clone();
    if exposure::states_sources(overrides) {
        settings.retain(|name, _| !is_source(name));
    }
    settings.extend(overrides.clone());
    settings.fill(setting::SCHEME, || config.default_scheme.to_string());
    without_defaults(snapshot, settings)
}

fn is_source(name: &str) -> bool {
    setting::SOURCES.contains(&name)
}

/// Settings that come to the same are then equal.
pub(super) fn without_defaults(snapshot: &Snapshot, mut settings: Settings) -> Settings {
    let all = settings.clone();
    settings.retain(|name, value| !is_default(snapshot, &all, name, value));
    settings
}

/// The most that a claim allows, where it inherits what it can from `home`.
pub(crate) fn asked(snapshot: &Snapshot, config: &Config, home: &Settings) -> Settings {
    let mut inherited = home.clone();
    let own_sources = exposure::states_sources(&config.settings);
    let inherits =
        |name: &str| (name != setting::SCHEME || config.group.is_some()) && !(own_sources && is_source(name));
    inherited.retain(|name, _| inherits(name) && !config.settings.contains_key(name));
    effective(snapshot, config, &inherited)
}

/// Whether stating this, beside the `others`, changes nothing.
fn is_default(snapshot: &Snapshot, others: &Settings, name: &str, value: &str) -> bool {
    match name {
        // "Anywhere" is no default where it would replace the operator's security groups or add to prefix lists.
        setting::INBOUND_CIDRS => {
            (value == "0.0.0.0/0,::/0" || (value == setting::ANYWHERE && !setting::is_dual_stack(others)))
                && snapshot.network.security_groups.is_empty()
                && ![setting::PREFIX_LISTS, setting::SECURITY_GROUPS].iter().any(|name| others.contains_key(*name))
        }
        setting::NO_SECURITY_GROUPS => value == "false",
        setting::PRIVATE_LINK_RULES => value == "on",
        setting::PATH_MTU | setting::SOURCE_NAT => value == "off",
        setting::MINIMUM_CAPACITY => value == "0",
        setting::MANAGE_BACKEND_RULES if !setting::has_security_groups(others) => value == "true",
        setting::MANAGE_BACKEND_RULES => value == "false" || !others.contains_key(setting::SECURITY_GROUPS),
        setting::IP_ADDRESS_TYPE => value == AddressType::Ipv4.as_str(),
        setting::SSL_POLICY => value == setting::DEFAULT_SSL_POLICY,
        _ => false,
    }
}

/// One setting: a row of the table, or an entry of a map.
struct Row<'a> {
    name: &'a str,
    merge: Merge,
    default: &'static str,
}

/// The settings that any of `all` holds.
fn rows<'a>(all: impl IntoIterator<Item = &'a Settings>) -> impl Iterator<Item = Row<'a>> {
    let names: BTreeSet<&String> = all.into_iter().flat_map(Settings::keys).collect();
    names.into_iter().filter_map(|name| {
        let row = table::row(name)?;
        Some(Row { name, merge: table::merge(name)?, default: if row.name == name { row.default } else { "unset" } })
    })
}

fn is_guarded(name: &str) -> bool {
    table::merge(name) == Some(Merge::Guarded)
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Resolved {
    pub settings: Settings,
    pub set_by: BTreeMap<String, ClaimId>,
}

pub(super) struct Resolver<'a> {
    pub snapshot: &'a Snapshot,
    pub spec: &'a LoadBalancerSpec,
    /// The overrides that were in force when the pass began.
    pub earlier_overrides: &'a Settings,
    /// Its guarded settings bind, though nobody lives on it yet: it replaces a load balancer that had them.
    pub inherited: bool,
    /// AWS has it, or may have.
    pub built: bool,
    pub occupants: &'a Occupants,
    /// The occupants that are new here or have a new configuration.
    pub arrivals: BTreeSet<&'a ClaimId>,
}

impl Resolver<'_> {
    pub fn resolve(&self) -> Result<Resolved, Misfit> {
        let load_balancer_type = self.load_balancer_type()?;
        let settings = match self.spec.overflow {
            _ if self.occupants.is_empty() => self.spec.settings.clone(),
            Overflow::Split => self.equal()?,
            Overflow::Refuse => self.merged()?,
        };
        if let Some(why) = fixed::obstacle(self.spec, self.built, load_balancer_type, &settings) {
            return Err(Misfit::Fixed { wanted: Founding { load_balancer_type, settings, replaces: true }, why });
        }
        if load_balancer_type == LoadBalancerType::Network {
            let check = |one: &Occupant| claims::check_network(&self.snapshot.network, &settings, &one.config);
            self.occupants.values().try_for_each(check).map_err(Misfit::Clash)?;
        }
        let set_by = self.rows().filter(|row| matches!(row.merge, Merge::Lasting | Merge::Guarded));
        let set_by = set_by.filter_map(|row| Some((row.name.to_owned(), self.source(row.name)?.clone()))).collect();
        Ok(Resolved { settings, set_by })
    }

    /// The type that all who stay ask for.
    fn load_balancer_type(&self) -> Result<LoadBalancerType, Misfit> {
        let (own, staying) =
            (self.spec.load_balancer_type, self.occupants.values().filter(|it| it.role != Role::Departing));
        let asked: BTreeSet<_> = staying.map(|occupant| occupant.config.load_balancer_type).collect();
        match asked.iter().find(|asked| **asked != own) {
            Some(other) if asked.len() > 1 => {
                Err(Misfit::Clash(format!("its type would be {other}, but is {own} there")))
            }
            other => Ok(*other.unwrap_or(&own)),
        }
    }

    /// Under `split` nothing is inherited: the settings change only when everyone asks for the same.
    fn equal(&self) -> Result<Settings, Misfit> {
        let mut unlike: Vec<_> = self.occupants.values().collect();
        unlike.dedup_by(|a, b| a.states_as(b));
        let mut all = unlike.into_iter().map(|occupant| self.effective(occupant));
        let first = all.next().unwrap_or_default();
        let is_possible = fixed::obstacle(self.spec, self.built, self.spec.load_balancer_type, &first).is_none();
        if all.all(|other| other == first) && (!self.arrivals.is_empty() || is_possible) {
            return Ok(first);
        }
        for &id in &self.arrivals {
            let wanted = self.effective(&self.occupants[id]);
            let differing = |row: &Row| wanted.get(row.name) != self.spec.settings.get(row.name);
            if let Some(row) = rows([&wanted, &self.spec.settings]).find(differing) {
                return Err(self.differs(&row, wanted.get(row.name), self.spec.settings.get(row.name), "the others"));
            }
        }
        Ok(self.spec.settings.clone())
    }

    /// A group's overrides change who can reach a claim only if it is a member, and never to admit more than it asks.
    fn effective(&self, occupant: &Occupant) -> Settings {
        let own = own(self.snapshot, &occupant.config);
        let mut settings = effective(self.snapshot, &occupant.config, &self.spec.overrides);
        if occupant.member && widens(self.snapshot, &own, &settings).is_none() {
            return settings;
        }
        let is_exposed = widens(self.snapshot, &own, &self.spec.settings).is_some();
        let kept = if is_exposed { &own } else { &self.spec.settings };
        settings.retain(|name, _| !is_guarded(name));
        settings.extend(kept.clone().into_iter().filter(|(name, _)| is_guarded(name)));
        settings
    }

    /// Under `refuse` members inherit what they leave unset.
    fn merged(&self) -> Result<Settings, Misfit> {
        let mut settings = Settings::new();
        for row in self.rows() {
            settings.extend(self.merge(&row)?.map(|value| (row.name.to_owned(), value)));
        }
        let mut settings = without_defaults(self.snapshot, settings);
        if !settings.contains_key(setting::SCHEME) {
            let senior = self.by_rank().next().map(|(_, occupant)| occupant.config.default_scheme);
            settings.insert(setting::SCHEME.to_owned(), senior.unwrap_or(self.spec.scheme).to_string());
        }
        self.check_exposure(&settings)?;
        self.check_sources(&settings)?;
        Ok(settings)
    }

    fn merge(&self, row: &Row) -> Result<Option<String>, Misfit> {
        let in_force = self.spec.settings.get(row.name);
        let mut stating: Vec<_> =
            self.by_rank().filter_map(|(id, one)| Some((id, one.config.settings.get(row.name)?))).collect();
        let by_default = |id: &ClaimId| self.occupants[id].config.defaulted.contains(row.name);
        match stating.iter().all(|(id, _)| by_default(id)) {
            true => stating.truncate(1),
            false => stating.retain(|(id, _)| !by_default(id)),
        }
        if let Some(imposed) = self.imposed(row.name) {
            let changes_access = row.merge == Merge::Guarded && !self.is_in_force(row, imposed);
            return match self.occupants.iter().find(|(_, occupant)| changes_access && !occupant.member) {
                Some((stranger, _)) => Err(self.differs(row, Some(imposed), in_force, stranger.as_str())),
                None => Ok(Some(imposed.clone())),
            };
        }
        if is_source(row.name) && setting::SOURCES.iter().any(|name| self.imposed(name).is_some()) {
            return Ok(None);
        }
        if let Some((other, theirs)) = stating.iter().find(|(id, _)| !self.arrivals.contains(*id)).or(stating.first())
            && let Some((_, ours)) = stating.iter().find(|(_, value)| value != theirs)
        {
            return Err(self.differs(row, Some(ours), Some(theirs), other.as_str()));
        }
        let stated = stating.first().map(|(_, value)| *value);
        // A port's mutual TLS concerns only those who listen there.
        let port = row.name.strip_prefix(setting::MUTUAL_TLS).and_then(|rest| rest.strip_prefix(':')?.parse().ok());
        let binds = |one: &Occupant| one.role != Role::Newcomer && port.is_none_or(|port| one.config.listens_on(port));
        let bound = self.inherited || self.occupants.values().any(binds);
        let lifted = !self.spec.overrides.contains_key(row.name)
            && self.earlier_overrides.get(row.name).is_some_and(|value| self.is_in_force(row, value));
        let is_held = row.merge == Merge::Guarded || (row.merge == Merge::Lasting && stated.is_none());
        if !is_held || !bound || lifted {
            return Ok(stated.cloned());
        }
        let is_incumbent = |id: &ClaimId| self.occupants.get(id).is_some_and(|one| one.role == Role::Incumbent);
        // A crash as a move begins can leave the load balancer's record without the member, who has not left.
        let had_it = |id: &&ClaimId| {
            let current = self.snapshot.records.placements.get(*id).and_then(|one| one.spec.current());
            current.is_some_and(|config| config.settings.contains_key(row.name))
        };
        let unrecorded = self.arrivals.iter().copied().filter(had_it).filter(|_| stated.is_none());
        let source = self.spec.set_by.get(row.name).into_iter().chain(unrecorded).find(|id| is_incumbent(id));
        let Some(stated) = stated else {
            // Only the member that set it can take it back, by dropping the annotation.
            return Ok(in_force.filter(|_| source.is_none()).cloned());
        };
        let senior = self.by_rank().map(|(id, _)| id).find(|id| is_incumbent(id));
        let senior = senior.or_else(|| self.found_senior().filter(|_| !self.would_widen(row, stated)));
        match self.is_in_force(row, stated) || stating.iter().any(|(id, _)| [source, senior].contains(&Some(*id))) {
            true => Ok(Some(stated.clone())),
            false => Err(self.differs(row, Some(stated), in_force, "the others")),
        }
    }

    /// The most senior of those that had lost their Placements. It may not be the one that made a setting.
    fn found_senior(&self) -> Option<&ClaimId> {
        self.by_rank().find(|(_, one)| one.role == Role::Found).map(|(id, _)| id)
    }

    fn would_widen(&self, row: &Row, value: &str) -> bool {
        let mut changed = self.spec.settings.clone();
        changed.insert(row.name.to_owned(), value.to_owned());
        widens(self.snapshot, &self.spec.settings, &changed).is_some()
    }

    /// The policy's value, unless it admits more than one of the occupants asks for.
    fn imposed(&self, name: &str) -> Option<&String> {
        let value = self.spec.overrides.get(name)?;
        let mut alone = self.spec.overrides.clone();
        alone.retain(|other, _| other == name || (is_source(name) && is_source(other)));
        let exposes = |Occupant { config, .. }: &Occupant| {
            widens(self.snapshot, &own(self.snapshot, config), &effective(self.snapshot, config, &alone)).is_some()
        };
        (!self.occupants.values().any(exposes)).then_some(value)
    }

    fn is_in_force(&self, row: &Row, value: &str) -> bool {
        let settings = &self.spec.settings;
        let is_unset = || {
            let default = Attribute::of_setting(row.name)
                .and_then(|it| it.on(self.spec.load_balancer_type).default(self.spec.scheme));
            default == Some(value) || is_default(self.snapshot, settings, row.name, value)
        };
        settings.get(row.name).map_or_else(is_unset, |own| own == value)
    }

    /// Ranges and prefix lists add up, so one member's must not be added to those that another states.
    fn check_sources(&self, settings: &Settings) -> Result<(), Misfit> {
        if exposure::mixes_sources(settings) {
            return Err(Misfit::Clash(
                "it would have both security-groups and source ranges or prefix lists".to_owned(),
            ));
        }
        let is_exposed = |own: &Settings| {
            let network = &self.snapshot.network;
            exposure::states_sources(own)
                && (exposure::admits_more(network, own, settings)
                    || exposure::opens_private_link(network, own, settings))
        };
        match self.by_rank().find(|(_, occupant)| is_exposed(&occupant.config.settings)) {
            Some((id, _)) => Err(Misfit::Clash(format!("it would admit sources that {id} does not state"))),
            None => Ok(()),
        }
    }

    /// A claim that would be internal alone becomes public only beside claims of the group that it named itself.
    fn check_exposure(&self, settings: &Settings) -> Result<(), Misfit> {
        if scheme(settings) == Scheme::Internal {
            return Ok(());
        }
        let turns_public = self.spec.scheme == Scheme::Internal;
        let staying = || self.occupants.iter().filter(|(_, occupant)| occupant.role != Role::Departing);
        let at_stake = staying().filter(|(id, _)| turns_public || self.arrivals.contains(*id));
        let groups: BTreeSet<_> = staying().filter(|(_, one)| one.member).map(|(_, one)| &one.config.group).collect();
        for (_, occupant) in at_stake.filter(|(_, one)| scheme(&own(self.snapshot, &one.config)) == Scheme::Internal) {
            if occupant.config.group.is_none() || groups.iter().any(|group| **group != occupant.config.group) {
                return Err(Misfit::Clash(
                    "it is internal, the load balancer is internet-facing, and only a group that a claim names \
                     itself can make it public"
                        .to_owned(),
                ));
            }
        }
        Ok(())
    }

    fn differs(&self, row: &Row, ours: Option<&String>, theirs: Option<&String>, who: &str) -> Misfit {
        let [ours, theirs] = [ours, theirs].map(|value| value.map_or(row.default, String::as_str));
        let is_of_services = row.name == setting::INBOUND_CIDRS && self.occupants.keys().all(ClaimId::is_service);
        let name = if is_of_services { "source ranges" } else { row.name };
        Misfit::Clash(format!("its {name} would be {ours}, but is {theirs} for {who}"))
    }

    fn source(&self, name: &str) -> Option<&ClaimId> {
        let states = |one: &Occupant| one.role != Role::Departing && one.config.settings.contains_key(name);
        let earlier = self.spec.set_by.get(name).filter(|id| self.occupants.get(*id).is_some_and(states));
        earlier.or_else(|| self.by_rank().find(|(_, occupant)| states(occupant)).map(|(id, _)| id))
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let stated = self.occupants.values().map(|occupant| &occupant.config.settings);
        rows(stated.chain([&self.spec.settings, &self.spec.overrides]))
    }

    fn by_rank(&self) -> impl Iterator<Item = (&ClaimId, &Occupant)> {
        super::bin::by_rank(self.occupants).into_iter()
    }
}
