//! Which claims ask for a host's record, and whose load balancer gets it.

use std::collections::{BTreeMap, BTreeSet};

use super::held::Held;
use super::marker::Marker;
use crate::fit::{lets, routed_hosts};
use crate::model::{ClaimId, Config, LoadBalancerId, PlacementSpec, Scheme, Snapshot};

/// A claim that serves a host at the address that it has published.
pub(super) struct Asker<'a> {
    pub claim: &'a ClaimId,
    spec: &'a PlacementSpec,
    config: &'a Config,
    pub at: &'a LoadBalancerId,
    pub scheme: Scheme,
    address: Option<&'a str>,
    is_guest: bool,
    /// Its right to the host was ruled on when it was placed, or is the proxy's job.
    is_vetted: bool,
    /// The namespace in whose name it has the host.
    pub namespace: &'a str,
}

impl Asker<'_> {
    pub fn is_moving_to(&self, other: &Self) -> bool {
        self.at != other.at && self.spec.load_balancer.as_ref() == Some(other.at)
    }
}

pub(super) fn scheme(snapshot: &Snapshot, id: &LoadBalancerId) -> Option<Scheme> {
    let recorded = snapshot.records.load_balancers.get(id).map(|record| record.spec.scheme);
    recorded.or_else(|| Some(snapshot.load_balancer(id)?.scheme))
}

/// What is wholly built at the published address.
fn published(spec: &PlacementSpec) -> Option<(&LoadBalancerId, &Config)> {
    let at = spec.published.as_ref()?;
    let config = match spec.leaving.iter().find(|old| old.load_balancer == *at) {
        Some(old) => old.serving.as_deref(),
        None => spec.accepted.as_deref().filter(|_| spec.load_balancer.as_ref() == Some(at)),
    };
    Some((at, config?))
}

pub(super) fn by_host(snapshot: &Snapshot) -> BTreeMap<&str, Vec<Asker<'_>>> {
    let mut askers: BTreeMap<&str, Vec<Asker>> = BTreeMap::new();
    for (claim, placement) in &snapshot.records.placements {
        let spec = &placement.spec;
        let Some((at, config)) = published(spec) else { continue };
        let Some(scheme) = scheme(snapshot, at) else { continue };
        for host in &config.hosts {
            let is_guest = snapshot.options.host_ownership && spec.guest_hosts.contains(host);
            let is_vetted = config.proxied || routed_hosts(config).any(|own| own == host);
            let (address, namespace) = (snapshot.dns_name(at), claim.namespace());
            let asker = Asker { claim, spec, config, at, scheme, address, is_guest, is_vetted, namespace };
            askers.entry(host).or_default().push(asker);
        }
    }
    askers
}

/// Takes out the claims that ask for another namespace's host without leave, and gives each with the owner.
///
/// Claims with routes have had this ruled on when they were placed. A Service has none, and would otherwise draw the
/// traffic of any host that it names. `marked` are the namespaces in the host's markers.
pub(super) fn turn_away<'a>(askers: &mut Vec<Asker<'a>>, marked: &BTreeSet<String>) -> Vec<(&'a ClaimId, &'a ClaimId)> {
    let first =
        askers.iter().min_by_key(|it| (it.is_guest, !marked.contains(it.namespace), !it.is_vetted, it.spec.since));
    let Some(&Asker { claim: owner, is_vetted, .. }) = first else { return Vec::new() };
    let owners = askers.iter().filter(|it| it.claim.namespace() == owner.namespace());
    let owners: Vec<_> = owners.map(|it| (it.claim, it.config)).collect();
    let has_leave = |it: &Asker| it.config.proxied || owners.iter().any(|owner| lets(*owner, (it.claim, it.config)));
    // Guests are turned away with the claim that invited them.
    let guests_stay = askers.iter().all(|it| it.is_guest || !it.is_vetted || has_leave(it));
    let stays = |it: &Asker| has_leave(it) || (it.is_guest && guests_stay);
    let turned_away = askers.extract_if(.., |it| !stays(it)).map(|it| (it.claim, owner)).collect();
    // No Placement shows that these are guests, and a marker in their own name would make them owners.
    for guest in askers.iter_mut().filter(|it| it.namespace != owner.namespace() && !(is_vetted && it.is_vetted)) {
        (guest.is_guest, guest.namespace) = (true, owner.namespace());
    }
    turned_away
}

/// The claim that has the host, and the one whose load balancer the record leads to. A record stays where it is for as
/// long as an owner is served there, or a claim that is on its way to join the owner.
pub(super) fn choose<'b, 'a>(
    askers: &[&'b Asker<'a>],
    marker: Option<&Marker>,
) -> Option<(&'b Asker<'a>, &'b Asker<'a>)> {
    let is_there = |it: &Asker| marker.is_some_and(|marker| it.address == Some(&marker.target));
    let is_marked = |it: &Asker| marker.is_some_and(|marker| marker.namespace == it.namespace);
    let first = askers.iter().copied().min_by_key(|it| (it.is_guest, !is_there(it), !is_marked(it), it.spec.since))?;
    let follower = askers.iter().copied().find(|it| is_there(it) && it.is_moving_to(first));
    Some((first, follower.unwrap_or(first)))
}

/// Tells the records that may be in use, though no published configuration shows it.
pub(super) struct Unseen<'a> {
    snapshot: &'a Snapshot,
    /// The DNS names of the load balancers that may serve a claim without a record, or whose holdings are unknown.
    addresses: BTreeSet<&'a str>,
    /// One that cannot be read has no DNS name on record either, so any may be its own.
    is_blind: bool,
    /// The claims whose newest configuration is not yet published, by DNS name and namespace.
    arriving: BTreeMap<(&'a str, &'a str), Vec<&'a PlacementSpec>>,
}

impl<'a> Unseen<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let holdings = snapshot.inventory.holdings.iter();
        let is_lost = |id| snapshot.records.load_balancers.get(id).is_none_or(|it| !it.spec.unattributed.is_empty());
        let obscure = holdings.filter(|(id, has)| has.unknown.is_some() || is_lost(*id));
        let addresses = obscure.filter_map(|(id, _)| snapshot.dns_name(id)).collect();
        let is_blind = snapshot
            .inventory
            .holdings
            .iter()
            .any(|(id, has)| has.unknown.is_some() && snapshot.dns_name(id).is_none());
        let mut arriving: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (claim, placement) in &snapshot.records.placements {
            let spec = &placement.spec;
            let at =
                spec.load_balancer.as_ref().filter(|_| spec.applying.is_some() || spec.published != spec.load_balancer);
            let found_sides = spec.leaving.iter().filter(|old| spec.published.is_none() && old.serving.is_some());
            for address in
                at.into_iter().chain(found_sides.map(|old| &old.load_balancer)).filter_map(|at| snapshot.dns_name(at))
            {
                arriving.entry((address, claim.namespace())).or_default().push(spec);
            }
        }
        Self { snapshot, addresses, is_blind, arriving }
    }

    /// Whether the record must stay as it is: its claim is out of view, has lost its Placement, or is being built.
    pub fn needs(&self, held: &Held) -> bool {
        let Some(Marker { namespace, target, .. }) = &held.marker else { return false };
        let is_coming = |spec: &&PlacementSpec| {
            let is_there = published(spec).filter(|(at, _)| spec.load_balancer.as_ref() == Some(*at));
            let has_host = |config: &Config| config.hosts.contains(&held.host);
            spec.current().is_none_or(|config| has_host(config)) && !is_there.is_some_and(|(_, it)| has_host(it))
        };
        let arriving = self.arriving.get(&(target.as_str(), namespace.as_str()));
        !self.snapshot.options.watches(namespace) || arriving.is_some_and(|all| all.iter().any(is_coming))
    }

    /// Whether nobody can tell who is served where the record leads.
    pub fn is_obscure(&self, held: &Held) -> bool {
        self.is_blind || held.marker.as_ref().is_some_and(|marker| self.addresses.contains(marker.target.as_str()))
    }
}
