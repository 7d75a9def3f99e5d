//! One lane's steps so far, and the inventory as they would leave it. Every step passes the checks here.

use std::collections::{BTreeMap, BTreeSet};

use super::site::Blame;
use super::{Build, apply};
use crate::model::{
    Action, Arn, Change, ClaimId, Forward, Gate, Health, Holdings, Inventory, Lane, Listener, ListenerSpec,
    LoadBalancer, Quota, Quotas, SecurityGroup, SecurityGroupId, Snapshot, Step, TargetGroup, TargetGroupName, tags,
};

/// What this pass's lanes take of the limits that they share. They run side by side, so none may count on room that
/// another frees.
#[derive(Default)]
pub struct Spent {
    region: BTreeMap<Quota, usize>,
    pub attachments: BTreeMap<String, usize>,
}

pub struct Draft<'a> {
    pub snapshot: &'a Snapshot,
    pub spent: &'a mut Spent,
    pub quotas: Quotas,
    pub inventory: Inventory,
    /// Why it may hold routes that no record shows. While it does, nothing is removed.
    pub unseen: Option<String>,
    /// See [`crate::model::LoadBalancerSpec::unattributed`].
    pub unattributed: BTreeSet<Arn>,
    /// What is to protect new routes is not ready for them.
    pub closed: bool,
    /// The target groups that no action may begin to name yet.
    pub unready: BTreeSet<TargetGroupName>,
    /// The target groups that are to become sticky, once the actions that name them are.
    pub sticky: BTreeSet<TargetGroupName>,
    pub blocked: Option<String>,
    pub troubles: Vec<String>,
    pub watch_health: BTreeSet<TargetGroupName>,
    /// The quotas that held a step back.
    pub full: BTreeSet<Quota>,
    /// The claims with a failing step. They may yet return to their accepted configuration.
    pub failing: BTreeSet<ClaimId>,
    /// The claims whose rules wait for a neighbour's, and for which.
    pub queued: BTreeMap<ClaimId, String>,
    waiting: BTreeMap<ClaimId, String>,
    lane: Lane,
    steps: Vec<Step>,
}

impl<'a> Draft<'a> {
    pub fn new(snapshot: &'a Snapshot, lane: Lane, spent: &'a mut Spent) -> Self {
        Self {
            snapshot,
            spent,
            quotas: snapshot.quotas(),
            inventory: snapshot.inventory.clone(),
            unseen: None,
            unattributed: BTreeSet::new(),
            closed: false,
            unready: BTreeSet::new(),
            sticky: BTreeSet::new(),
            blocked: None,
            troubles: Vec::new(),
            watch_health: BTreeSet::new(),
            full: BTreeSet::new(),
            failing: BTreeSet::new(),
            queued: BTreeMap::new(),
            waiting: BTreeMap::new(),
            lane,
            steps: Vec::new(),
        }
    }

    /// Adds a step that no new configuration asks for. False if it has to wait.
    pub fn push(&mut self, change: Change, reason: impl Into<String>) -> bool {
        self.push_for(Blame::new(), change, reason)
    }

    /// Adds a step that nothing depends on. Its failure is reported until it passes, and holds up nothing.
    pub fn attempt(&mut self, change: Change, reason: &str) {
        let live = &self.snapshot.live;
        let failed = live.setbacks.iter().find(|it| it.lane == self.lane && it.step.change == change);
        if let Some(setback) = failed {
            self.report(format!("cannot {change}: {}", setback.error));
        }
        if failed.is_none_or(|setback| setback.retry_at <= self.snapshot.now) {
            self.push(change, reason);
        }
    }

    pub fn report(&mut self, trouble: String) {
        if !self.troubles.contains(&trouble) {
            self.troubles.push(trouble);
        }
    }

    pub fn push_for(&mut self, blame: Blame, change: Change, reason: impl Into<String>) -> bool {
        if !self.permits(&change) || self.is_set_back(&change, &blame) {
            return false;
        }
        if let Some(quota) = self.exceeded(&change).or_else(|| self.spend_in_region(&change).err()) {
            self.full.insert(quota);
            return false;
        }
        apply(&mut self.inventory, &self.snapshot.installation, &self.lane, &change);
        self.steps.push(Step { change, reason: reason.into(), blame });
        true
    }

    fn permits(&mut self, change: &Change) -> bool {
        let exist = |action: &Action| action.target_groups().all(|name| self.is_usable(name));
        match change {
            Change::ModifyRule { port, priority, matcher, action } if self.closed => {
                let live = self.listener(*port).and_then(|listener| listener.rules.get(priority));
                live.is_some_and(|live| live.matcher.as_ref() == Some(matcher) && only_shuts(&live.action, action))
            }
            Change::CreateRule { action, .. } | Change::ModifyRule { action, .. } => !self.closed && exist(action),
            Change::CreateListener { port, spec, .. } | Change::ModifyListener { port, spec } => {
                let forwards = spec.default_action.is_of_use();
                let live = self.listener(*port).map(|listener| &listener.spec);
                let shuts = |live: &ListenerSpec| {
                    live.tls == spec.tls && only_shuts(&live.default_action, &spec.default_action)
                };
                (!(self.closed && forwards) || live.is_some_and(shuts)) && exist(&spec.default_action)
            }
            Change::DeleteSecurityGroup { .. }
            | Change::Revoke { .. }
            | Change::DeleteLoadBalancer
            | Change::DeleteTargetGroup { .. }
            | Change::Detach { .. }
            | Change::DeleteListener { .. }
            | Change::RemoveCertificate { .. }
            | Change::DeleteRule { .. } => self.may_remove(),
            _ => true,
        }
    }

    /// Says why not, in `blocked`.
    pub fn may_remove(&mut self) -> bool {
        let Some(why) = &self.unseen else { return true };
        self.block(format!("nothing is removed while {why}"));
        false
    }

    fn is_set_back(&mut self, change: &Change, blame: &Blame) -> bool {
        let (live, now) = (&self.snapshot.live, self.snapshot.now);
        let own = live.setbacks.iter().filter(|it| it.step.change == *change);
        let alike = live.streaks.iter().filter(|it| it.step.change.is_same_call(change));
        let found = own.chain(alike).find(|it| it.lane == self.lane && now < it.retry_at);
        let Some(setback) = found else { return false };
        let message = format!("cannot {change}: {}", setback.error);
        for claim in blame.keys() {
            self.failing.insert(claim.clone());
            self.waiting.insert(claim.clone(), message.clone());
        }
        if blame.is_empty() || matches!(change, Change::CreateLoadBalancer { .. } | Change::CreateListener { .. }) {
            self.block(message);
        }
        true
    }

    /// The quota that the change goes over, or further over. Trying it costs a copy of the holdings, so that is done
    /// only near a limit.
    fn exceeded(&self, change: &Change) -> Option<Quota> {
        let now = self.load_balancer()?;
        let all = Quota::ON_A_LOAD_BALANCER.map(|quota| quota.on(now.load_balancer_type));
        let action = match change {
            Change::CreateRule { action, .. } | Change::ModifyRule { action, .. } => Some(action),
            Change::CreateListener { spec, .. } | Change::ModifyListener { spec, .. } => Some(&spec.default_action),
            _ => None,
        };
        let at_most = |quota| match quota {
            Quota::TargetGroups => {
                now.actions().chain(action).filter_map(Action::forwarding).flat_map(Forward::shares).count()
            }
            _ => taken(now, quota) + 1,
        };
        if all.iter().all(|&quota| at_most(quota) <= self.quotas.limit(quota)) {
            return None;
        }
        let mut next = self.inventory.clone();
        apply(&mut next, &self.snapshot.installation, &self.lane, change);
        let after = holdings(&next, &self.lane)?.load_balancer.as_ref()?;
        all.into_iter().find(|&quota| taken(after, quota) > self.quotas.limit(quota).max(taken(now, quota)))
    }

    fn spend_in_region(&mut self, change: &Change) -> Result<(), Quota> {
        let inventory = &self.snapshot.inventory;
        if inventory.region.get().is_err() {
            return Ok(());
        }
        let (quota, held) = match change {
            Change::CreateLoadBalancer { load_balancer_type: kind, .. } => {
                (Quota::LoadBalancers.on(*kind), inventory.load_balancers(*kind))
            }
            Change::CreateTargetGroup { .. } => (Quota::RegionTargetGroups, inventory.target_groups()),
            _ => return Ok(()),
        };
        let spent = self.spent.region.entry(quota).or_default();
        if held + *spent >= self.quotas.limit(quota) {
            return Err(quota);
        }
        *spent += 1;
        Ok(())
    }

    pub fn has_room_for_a_rule(&self) -> bool {
        self.load_balancer().is_some_and(|now| taken(now, Quota::Rules) < self.quotas.limit(Quota::Rules))
    }

    /// Drops the steps, and says what waits.
    pub fn withhold(&mut self, why: &str) {
        self.watch_health.clear();
        if let Some(first) = std::mem::take(&mut self.steps).first() {
            self.blocked = Some(format!("{why}; then Berth will {}", first.change));
        }
    }

    /// Whether no claim accounts for the listener on this port.
    pub fn keeps_listener(&self, port: u16) -> bool {
        self.listener(port).is_some_and(|live| self.unattributed.contains(&live.arn))
    }

    /// The first reason stays.
    pub fn block(&mut self, reason: impl Into<String>) {
        self.blocked.get_or_insert(reason.into());
    }

    pub fn wait(&mut self, claim: &ClaimId, reason: String) {
        self.waiting.entry(claim.clone()).or_insert(reason);
    }

    /// A quota is named only when no step is left that might make room.
    pub fn waiting(&self, claim: &ClaimId, built: bool) -> Option<String> {
        let quota = self.full.first().filter(|_| !built && self.is_idle());
        let room = |quota: &Quota| format!("there is no room under the quota {quota} ({})", self.quotas.limit(*quota));
        let kept = (!built && self.is_idle() && !self.unattributed.is_empty())
            .then(|| format!("what is in spec.unattributed of ManagedLoadBalancer {} may be in its way", self.lane));
        self.waiting.get(claim).cloned().or(quota.map(room)).or_else(|| self.queued.get(claim).cloned()).or(kept)
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the next pass may get further: there are steps, or health checks that have no verdict yet.
    pub fn is_under_way(&self) -> bool {
        let undecided = |name| self.is_in_use(name) && self.health(name).is_none_or(|health| health.pending > 0);
        !self.is_idle() || self.watch_health.iter().any(undecided)
    }

    pub fn is_busy(&self) -> bool {
        self.snapshot.live.busy.contains(&self.lane)
    }

    /// A busy lane gets no steps. It still asks for health, or each of its runs would discard the readings.
    pub fn hand_to(self, build: &mut Build) {
        let has_steps = !self.is_idle() && !self.is_busy();
        build.watch_health.extend(self.watch_health);
        if has_steps {
            build.lanes.insert(self.lane, self.steps);
        }
    }

    pub fn load_balancer(&self) -> Option<&LoadBalancer> {
        holdings(&self.inventory, &self.lane)?.load_balancer.as_ref()
    }

    pub fn listeners(&self) -> impl Iterator<Item = (u16, &Listener)> {
        self.load_balancer().into_iter().flat_map(|found| &found.listeners).map(|(port, listener)| (*port, listener))
    }

    /// The listener on this port, if it is ours.
    pub fn listener(&self, port: u16) -> Option<&Listener> {
        self.load_balancer()?.listeners.get(&port).filter(|listener| listener.ours)
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.load_balancer().into_iter().flat_map(LoadBalancer::actions)
    }

    /// Whether an action names it, which is when AWS checks its targets' health.
    pub fn is_in_use(&self, name: &TargetGroupName) -> bool {
        self.actions().flat_map(Action::target_groups).any(|used| used == name)
    }

    /// As last read, unless a step so far makes AWS forget that.
    pub fn health(&self, name: &TargetGroupName) -> Option<Health> {
        self.snapshot.live.targets.health_of(name, &self.inventory)
    }

    /// Whether an action may name it.
    pub fn is_usable(&self, name: &TargetGroupName) -> bool {
        self.target_group(name).is_some() && !self.unready.contains(name)
    }

    pub fn target_groups(&self) -> impl Iterator<Item = (&TargetGroupName, &TargetGroup)> {
        holdings(&self.inventory, &self.lane).into_iter().flat_map(|held| &held.target_groups)
    }

    pub fn target_group(&self, name: &TargetGroupName) -> Option<&TargetGroup> {
        holdings(&self.inventory, &self.lane)?.target_groups.get(name)
    }

    pub fn security_groups(&self) -> impl Iterator<Item = (&SecurityGroupId, &SecurityGroup)> {
        self.inventory.security_groups.get().into_iter().flat_map(|groups| groups.iter())
    }

    /// The security groups that were made for this lane.
    pub fn own_security_groups(&self) -> impl Iterator<Item = (&SecurityGroupId, &SecurityGroup)> {
        let installation = self.snapshot.installation.id();
        self.security_groups().filter(move |(_, group)| {
            let lane = || group.tags.get(tags::LOAD_BALANCER).map(|id| Lane::LoadBalancer(id.as_str().into()));
            group.tags.get(tags::INSTALLATION) == Some(&installation) && lane().unwrap_or(Lane::Shared) == self.lane
        })
    }

    pub fn holds_nothing(&self) -> bool {
        self.load_balancer().is_none() && self.target_groups().count() + self.own_security_groups().count() == 0
    }
}

/// Whether an open action merely gets authentication, or gives way to an error. That waits for no other protection.
fn only_shuts(live: &Action, next: &Action) -> bool {
    let is_open = live.is_open() || live.gate().is_some_and(Gate::is_optional);
    let gates_it = next.gate().is_some_and(|gate| gate.closes(live.gate())) && next.last() == live.last();
    is_open && (!next.is_of_use() || gates_it)
}

fn holdings<'a>(inventory: &'a Inventory, lane: &Lane) -> Option<&'a Holdings> {
    let Lane::LoadBalancer(id) = lane else { return None };
    inventory.holdings.get(id).map(AsRef::as_ref)
}

pub(crate) fn taken(load_balancer: &LoadBalancer, quota: Quota) -> usize {
    let listeners = load_balancer.listeners.values();
    match quota {
        Quota::Rules => listeners.map(|listener| listener.rules.len()).sum(),
        Quota::TargetGroups => {
            let shares = load_balancer.actions().filter_map(Action::forwarding).flat_map(Forward::shares);
            shares.map(|(name, _)| name).collect::<BTreeSet<_>>().len()
        }
        // AWS may count a default that was added to the list too.
        Quota::Certificates | Quota::NetworkCertificates => listeners.map(|listener| listener.certificates.len()).sum(),
        Quota::Listeners | Quota::NetworkListeners => listeners.len(),
        _ => 0,
    }
}
