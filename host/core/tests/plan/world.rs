//! A cluster, an AWS account and a clock, which take the planner's writes pass by pass.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_core::build::apply;
use berth_core::forecast::{assume_extras, edit_objects, offline};
use berth_core::model::*;
use berth_core::plan::{Plan, Planner};
use berth_core::text::list;
use ipnet::{IpNet, Ipv4Net};

use crate::manifests::{Manifest, id, object_name};
use crate::policies::{Scripted, by_certificate};

pub const HEALTHY: Health = Health { healthy: 2, pending: 0, unhealthy: 0 };

pub struct World {
    pub snapshot: Snapshot,
    pub planner: Planner,
    pub policy: Scripted,
    /// The load balancers whose targets fail their health checks.
    pub sick: BTreeSet<LoadBalancerId>,
    /// AWS rejects each step whose debug form holds this.
    pub poison: Option<&'static str>,
    pub events: Vec<Event>,
    pub writes: Vec<Change>,
}

pub fn known<T: Clone>(value: &mut Known<Arc<T>>) -> &mut T {
    let Known::Known(value) = value else { panic!("unknown") };
    Arc::make_mut(value)
}

impl World {
    pub fn new() -> Self {
        Self::under(by_certificate())
    }

    pub fn under(policy: Scripted) -> Self {
        let installation = Installation {
            cluster_uid: "uid".to_owned(),
            controller_id: "berth".to_owned(),
            cluster_id: "playground".to_owned(),
            region: "eu-central-1".to_owned(),
        };
        let options = Options { move_dns_check: false, ..Options::default() };
        let snapshot = offline(Time::from_seconds(1_000_000), installation, options, Cluster::default());
        let (planner, sick, poison, events, writes) = Default::default();
        Self { snapshot, planner, policy, sick, poison, events, writes }
    }

    /// Applies the manifests and comes to rest. Forgets the Events and the writes up to then.
    pub fn serving(mut self, manifests: impl IntoIterator<Item = Manifest>) -> Self {
        manifests.into_iter().for_each(|manifest| self.apply(manifest));
        self.rest();
        self.events.clear();
        self.writes.clear();
        self
    }

    /// Makes or edits the Ingress, and makes its Service. A second passes.
    pub fn apply(&mut self, Manifest { name, mut object }: Manifest) {
        self.snapshot.now = self.snapshot.now + Duration::from_secs(1);
        let port = ServicePort { port: 80, target_port: "8080".to_owned(), ..ServicePort::default() };
        let cluster = &mut self.snapshot.cluster;
        cluster.services.entry(name.clone()).or_insert(Arc::new(Service { ports: vec![port], ..Service::default() }));
        object.created = self.snapshot.now;
        if let Some(old) = cluster.ingresses.get(&name) {
            let Ingress { created, deleting, finalizers, addresses, .. } = (**old).clone();
            object = Ingress { created, deleting, finalizers, addresses, ..object };
        }
        cluster.ingresses.insert(name, Arc::new(object));
    }

    pub fn delete(&mut self, name: &str) {
        let (name, ingresses) = (object_name(name), &mut self.snapshot.cluster.ingresses);
        match ingresses.get_mut(&name) {
            Some(object) if !object.finalizers.is_empty() => Arc::make_mut(object).deleting = true,
            _ => drop(ingresses.remove(&name)),
        }
    }

    pub fn object(&mut self, name: &str) -> &mut Ingress {
        Arc::make_mut(self.snapshot.cluster.ingresses.get_mut(&object_name(name)).unwrap())
    }

    pub fn limit(&mut self, quota: Quota, limit: usize) {
        self.snapshot.options.quotas.0.insert(quota, limit);
    }

    pub fn approve(&mut self) {
        let waiting = self.snapshot.records.ledger.waiting_plan.as_ref().expect("no plan waits");
        self.snapshot.approved_plans.insert(waiting.id.clone());
    }

    pub fn plan(&mut self) -> Plan {
        self.planner.plan(&self.snapshot, Ok(&self.policy))
    }

    /// Carries out a whole plan. False if that changed nothing.
    pub fn carry_out(&mut self, plan: &Plan, after_each: &mut dyn FnMut(&Self)) -> bool {
        let mut changed = self.snapshot.records != plan.records;
        self.snapshot.live.setbacks.retain(|old| old.retry_at > self.snapshot.now);
        self.snapshot.records = plan.records.clone();
        self.events.extend(plan.events.iter().cloned());
        changed |= edit_objects(&mut self.snapshot, plan);
        after_each(self);
        for (lane, steps) in &plan.build.lanes {
            changed = true;
            self.take_steps(lane, steps, after_each);
        }
        changed |= assume_extras(&mut self.snapshot, &plan.needs.lookups);
        self.report_health(plan) || changed
    }

    pub fn take_steps(&mut self, lane: &Lane, steps: &[Step], after_each: &mut dyn FnMut(&Self)) {
        for step in steps {
            let Snapshot { inventory, installation, live, now, .. } = &mut self.snapshot;
            live.setbacks.retain(|old| (&old.lane, &old.step.change) != (lane, &step.change));
            if self.poison.is_some_and(|poison| format!("{:?}", step.change).contains(poison)) {
                let (lane, step, error) = (lane.clone(), step.clone(), "ValidationError".to_owned());
                let retry_at = *now + Duration::from_secs(3600);
                return live.setbacks.push(Setback { lane, step, error, rejected: true, retry_at });
            }
            apply(inventory, installation, lane, &step.change);
            self.writes.push(step.change.clone());
            after_each(self);
        }
    }

    fn report_health(&mut self, plan: &Plan) -> bool {
        let holdings = &self.snapshot.inventory.holdings;
        let health = |name: &TargetGroupName| {
            let (at, _) = holdings.iter().find(|(_, has)| has.target_groups.contains_key(name))?;
            Some((
                name.clone(),
                if self.sick.contains(at) { Health { unhealthy: 2, ..Health::default() } } else { HEALTHY },
            ))
        };
        let report = plan.needs.health.iter().filter_map(health).collect();
        let (targets, lapses) = (&mut self.snapshot.live.targets, self.snapshot.inventory.lapses.clone());
        let last = targets.clone();
        (targets.health, targets.lapses) = (report, lapses);
        targets.is_news_after(&last)
    }

    /// Runs passes while the clock stands still, up to one that changes nothing, and gives that one.
    pub fn run(&mut self) -> Plan {
        self.run_checking(&mut |_| {})
    }

    pub fn run_checking(&mut self, after_each: &mut dyn FnMut(&Self)) -> Plan {
        for _ in 0..60 {
            let plan = self.plan();
            if !self.carry_out(&plan, after_each) {
                return plan;
            }
        }
        let plan = self.plan();
        panic!("no end of passes: {:#?}\n{:#?}\n{:#?}", plan.build.lanes, self.snapshot.records, plan.records);
    }

    /// Lets time pass, and plans only when a plan has asked to be woken.
    pub fn wait(&mut self, seconds: u64) -> Plan {
        self.wait_checking(seconds, &mut |_| {})
    }

    pub fn wait_checking(&mut self, seconds: u64, after_each: &mut dyn FnMut(&Self)) -> Plan {
        let end = self.snapshot.now + Duration::from_secs(seconds);
        loop {
            let plan = self.run_checking(after_each);
            self.snapshot.now = plan.wake_at.map_or(end, |time| time.min(end));
            if plan.wake_at.is_none_or(|time| time > end) {
                return plan;
            }
        }
    }

    /// Waits out settling, draining and retiring. Then nothing is left to do, not after a restart either.
    pub fn rest(&mut self) -> Plan {
        let plan = self.wait(1800);
        self.assert_silent();
        plan
    }

    pub fn assert_silent(&mut self) {
        let plan = Planner::default().plan(&self.snapshot, Ok(&self.policy));
        assert_eq!(plan.records, self.snapshot.records, "a restart changes the records");
        assert!(plan.events.is_empty(), "a restart gives {:?}", plan.events);
        assert!(!self.carry_out(&plan, &mut |_| {}), "a restart writes: {:?} {:?}", plan.build.lanes, plan.objects);
    }

    pub fn placement(&self, name: &str) -> &Placement {
        &self.snapshot.records.placements[&id(name)]
    }

    pub fn home(&self, name: &str) -> LoadBalancerId {
        self.placement(name).spec.load_balancer.clone().unwrap_or_else(|| panic!("{:#?}", self.placement(name)))
    }

    pub fn condition(&self, name: &str, kind: &str) -> Option<&Condition> {
        self.placement(name).status.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// `Accepted`, or why it is not.
    pub fn verdict(&self, name: &str) -> &str {
        &self.condition(name, "Accepted").unwrap().reason
    }

    #[track_caller]
    pub fn assert_says(&self, name: &str, kind: &str, words: &str) {
        let said = self.condition(name, kind).is_some_and(|condition| condition.message.contains(words));
        assert!(said, "{kind} of {name} does not say {words:?}: {:#?}", self.placement(name).status);
    }

    pub fn load_balancers(&self) -> impl Iterator<Item = &LoadBalancer> {
        self.snapshot.inventory.holdings.values().filter_map(|has| has.load_balancer.as_ref())
    }

    pub fn count(&self) -> usize {
        self.load_balancers().count()
    }

    /// What the Ingress's status shows, or nothing.
    pub fn address(&self, name: &str) -> String {
        self.snapshot.cluster.head(&id(name)).map(|one| one.addresses.concat()).unwrap_or_default()
    }

    pub fn at(&self, address: &str) -> Option<&LoadBalancer> {
        self.load_balancers().find(|one| one.dns_name == address)
    }

    /// The load balancer whose address the Ingress shows.
    pub fn published(&self, name: &str) -> &LoadBalancer {
        self.at(&self.address(name)).unwrap_or_else(|| panic!("{:#?}", self.placement(name)))
    }

    /// The ranges that its security groups admit to a port.
    pub fn admitted(&self, load_balancer: &LoadBalancer, port: u16) -> Vec<Ipv4Net> {
        let groups = self.snapshot.inventory.security_groups.get().unwrap();
        let rules = load_balancer.security_groups.iter().filter_map(|id| groups.get(id)).flat_map(|one| &one.rules);
        let ranges = rules.filter_map(|rule| match rule.permission.source {
            Source::Range(IpNet::V4(range)) if rule.permission.from_port == port => Some(range),
            _ => None,
        });
        ranges.collect()
    }

    /// Who can reach the Ingress on port 80, at the address that it shows.
    pub fn ranges(&self, name: &str) -> String {
        list(self.admitted(self.published(name), 80))
    }

    /// The Service that answers a request, on any port or on the given one.
    pub fn get(&self, address: &str, port: Option<u16>, host: &str, path: &str) -> Option<ObjectName> {
        let mut listeners = self.at(address)?.listeners.iter().filter(|(own, _)| port.is_none_or(|port| port == **own));
        listeners.find_map(|(_, listener)| {
            let rule = listener.rules.values().find(|rule| {
                rule.matcher.as_ref().is_some_and(|it| it.accepts(&berth_core::routing::Request::get(host, path)))
            });
            let name = rule.map_or(&listener.spec.default_action, |rule| &rule.action).serving()?;
            let group = self.snapshot.inventory.holdings.values().find_map(|has| has.target_groups.get(name))?;
            Some(object_name(group.tags[tags::BACKEND].trim_end_matches(":80")))
        })
    }

    /// Whether the Ingress's own Service answers at the address that it shows.
    pub fn reaches(&self, name: &str, host: &str, path: &str) -> bool {
        self.get(&self.address(name), None, host, path) == Some(object_name(name))
    }

    /// Whether the route of [`crate::manifests::ingress`] works there.
    pub fn serves_at(&self, name: &str, address: &str) -> bool {
        let name = object_name(name);
        self.get(address, None, &format!("{}.test", name.name), "/") == Some(name)
    }

    pub fn serves(&self, name: &str) -> bool {
        self.serves_at(name, &self.address(name))
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        let Snapshot { records, inventory, cluster, .. } = &self.snapshot;
        assert!(records.placements.is_empty() && records.load_balancers.is_empty(), "{records:#?}");
        assert!(inventory.holdings.is_empty() && inventory.security_groups.get().unwrap().is_empty(), "{inventory:#?}");
        assert!(cluster.heads().all(|(_, one)| one.finalizers.is_empty() && one.addresses.is_empty()));
    }
}
