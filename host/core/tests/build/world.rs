//! Records to edit, and an inventory that takes each step after checking that AWS would.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_core::build::{Build, Layout, Standing, apply, build};
use berth_core::model::*;

pub const LB: &str = "lb-1";
pub const HTTP: Port = Port { port: 80, protocol: Protocol::Http };
pub const HTTPS: Port = Port { port: 443, protocol: Protocol::Https };

pub struct World {
    pub snapshot: Snapshot,
    /// The Services whose targets fail their health checks.
    pub sick: BTreeSet<&'static str>,
}

/// Each claim has a namespace of its own, of the same name.
pub fn claim(name: &str) -> ClaimId {
    ClaimId::ingress(&ObjectName::new(name, name))
}

pub fn backend(service: &str) -> Destination {
    ServiceRef { service: service.to_owned(), port: "80".to_owned() }.into()
}

/// A path that starts with `=` is Exact, and one with `~` is ImplementationSpecific.
pub fn route(host: &str, path: &str, service: &str) -> Route {
    let (path_type, path) = match path.split_at(1) {
        ("=", rest) => (PathType::Exact, rest),
        ("~", rest) => (PathType::Pattern, rest),
        _ => (PathType::Prefix, path),
    };
    let host = Some(host.to_owned()).filter(|host| !host.is_empty());
    Route::new(host, path_type, path, backend(service))
}

pub fn config(routes: &[(&str, &str, &str)]) -> Config {
    let routes = routes.iter().map(|(host, path, service)| route(host, path, service)).collect();
    Config { ports: vec![HTTP], routes, ..Config::default() }
}

pub fn secure(config: Config, certificates: &[&str]) -> Config {
    Config { ports: vec![HTTPS], named_certificates: certificates.iter().map(|&arn| arn.into()).collect(), ..config }
}

/// The name of each change's call.
pub fn calls(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| serde_json::to_value(change).unwrap()["call"].as_str().unwrap().to_owned()).collect()
}

pub fn known<T: Clone>(value: &mut Known<Arc<T>>) -> &mut T {
    let Known::Known(value) = value else { panic!("unknown") };
    Arc::make_mut(value)
}

impl World {
    pub fn new() -> Self {
        let subnets = Known::Known(vec!["subnet-a".into(), "subnet-b".into()]);
        let mut snapshot = Snapshot {
            now: Time::from_seconds(1000),
            installation: Installation {
                cluster_uid: "uid".to_owned(),
                controller_id: "berth".to_owned(),
                cluster_id: "playground".to_owned(),
                region: "eu-central-1".to_owned(),
            },
            options: Options::default(),
            network: Network {
                vpc_id: "vpc-1".to_owned(),
                vpc_cidrs: Vec::new(),
                public_subnets: subnets.clone(),
                internal_subnets: subnets,
                security_groups: Vec::new(),
                own_auto_scaling_group: None,
            },
            cluster: Cluster::default(),
            records: Records::default(),
            inventory: Inventory {
                region: Known::Known(Arc::default()),
                security_groups: Known::Known(Arc::default()),
                auto_scaling_groups: Known::Known(Arc::default()),
                ..Inventory::default()
            },
            approved_plans: BTreeSet::new(),
            live: Live::default(),
        };
        let (key, name, resource_prefix) = ("web, *".into(), "web-1".to_owned(), "k8s".to_owned());
        let spec = LoadBalancerSpec { key, name, resource_prefix, ..LoadBalancerSpec::default() };
        snapshot.records.load_balancers.insert(LB.into(), Arc::new(LoadBalancerRecord { spec, ..Default::default() }));
        Self { snapshot, sick: BTreeSet::new() }
    }

    /// A world in which these claims are being served.
    pub fn serving<const N: usize>(claims: [(&str, Config); N]) -> Self {
        let mut world = Self::new();
        for (name, config) in claims {
            world.put(name, config);
        }
        world.converge();
        world
    }

    /// Adds or edits a claim, and makes the Services that it names.
    pub fn put(&mut self, name: &str, config: Config) {
        for to in config.backends() {
            let port =
                ServicePort { name: "web".to_owned(), port: 80, target_port: "8080".to_owned(), node_port: None };
            let service = Arc::new(Service { ports: vec![port], ..Service::default() });
            self.snapshot.cluster.services.entry(ObjectName::new(name, &to.service)).or_insert(service);
        }
        self.snapshot.now = self.snapshot.now + Duration::from_secs(1);
        let now = self.snapshot.now;
        let spec = self.placement(name);
        (spec.load_balancer, spec.applying) = (Some(LB.into()), Some(Arc::new(config)));
        spec.since.get_or_insert(now);
        spec.leaving.clear();
    }

    pub fn remove(&mut self, name: &str) {
        let leaving = vec![Departure::new(LB.into())];
        *self.placement(name) = PlacementSpec { leaving, ..PlacementSpec::default() };
    }

    pub fn placement(&mut self, name: &str) -> &mut PlacementSpec {
        &mut Arc::make_mut(self.snapshot.records.placements.entry(claim(name)).or_default()).spec
    }

    pub fn service(&mut self, namespace: &str, name: &str) -> &mut Service {
        Arc::make_mut(self.snapshot.cluster.services.get_mut(&ObjectName::new(namespace, name)).unwrap())
    }

    pub fn record(&mut self) -> &mut LoadBalancerSpec {
        &mut Arc::make_mut(self.snapshot.records.load_balancers.get_mut(LB).unwrap()).spec
    }

    pub fn holdings(&mut self) -> &mut Holdings {
        Arc::make_mut(self.snapshot.inventory.holdings.get_mut(LB).unwrap())
    }

    pub fn load_balancer(&mut self) -> &mut LoadBalancer {
        self.holdings().load_balancer.as_mut().unwrap()
    }

    pub fn listener(&mut self, port: u16) -> &mut Listener {
        self.load_balancer().listeners.get_mut(&port).unwrap()
    }

    pub fn limit(&mut self, quota: Quota, limit: usize) {
        self.snapshot.options.quotas.0.insert(quota, limit);
    }

    /// The inventory, without what it counts of the past.
    pub fn held(&self) -> Inventory {
        Inventory { lapses: Lapses::default(), ..self.snapshot.inventory.clone() }
    }

    pub fn layout(&self) -> Layout {
        Layout::clone(&build(&self.snapshot).layouts[LB])
    }

    pub fn standing(&self, name: &str) -> Standing {
        self.layout().members.remove(&claim(name)).unwrap()
    }

    /// The next steps of the load balancer's lane.
    pub fn steps(&self) -> Vec<Step> {
        build(&self.snapshot).lanes.remove(&Lane::LoadBalancer(LB.into())).unwrap_or_default()
    }

    /// The Service that this request reaches in the inventory, as `namespace/name`, or the status that it gets.
    pub fn get(&self, port: u16, host: &str, path: &str) -> String {
        let Some(action) = self.action(port, host, path) else { return "refused".to_owned() };
        match action {
            Action::Respond(response) => response.status.to_string(),
            action => self.service_of(action.serving().unwrap()),
        }
    }

    pub fn action(&self, port: u16, host: &str, path: &str) -> Option<&Action> {
        let (_, listener) = self.listeners().find(|(own, _)| **own == port)?;
        let rule = listener.rules.values().find(|rule| {
            rule.matcher.as_ref().is_some_and(|it| it.accepts(&berth_core::routing::Request::get(host, path)))
        });
        Some(rule.map_or(&listener.spec.default_action, |rule| &rule.action))
    }

    fn service_of(&self, name: &TargetGroupName) -> String {
        self.snapshot.inventory.holdings[LB].target_groups[name].tags[tags::BACKEND].replace(":80", "")
    }

    fn listeners(&self) -> impl Iterator<Item = (&u16, &Listener)> {
        let holdings = self.snapshot.inventory.holdings.get(LB);
        holdings.and_then(|held| held.load_balancer.as_ref()).into_iter().flat_map(|found| &found.listeners)
    }

    fn in_use(&self) -> BTreeSet<&TargetGroupName> {
        let actions = self.listeners().flat_map(|(_, listener)| {
            listener.rules.values().map(|rule| &rule.action).chain([&listener.spec.default_action])
        });
        actions.flat_map(Action::target_groups).collect()
    }

    /// Runs until the plan is empty, and returns every change.
    pub fn converge(&mut self) -> Vec<Change> {
        self.converge_checking(|_, _| {})
    }

    pub fn converge_checking(&mut self, mut after_each: impl FnMut(&Self, &Change)) -> Vec<Change> {
        let mut changes = Vec::new();
        for _ in 0..200 {
            let moved = self.pass(usize::MAX, |world, change| {
                after_each(world, change);
                changes.push(change.clone());
            });
            if !moved {
                return changes;
            }
        }
        panic!("the plan never becomes empty: {:#?}", self.steps());
    }

    /// Plans once and takes up to `most` steps of each lane. False if that changed nothing.
    pub fn pass(&mut self, most: usize, mut after_each: impl FnMut(&Self, &Change)) -> bool {
        let plan = build(&self.snapshot);
        let before = (self.snapshot.records.clone(), self.snapshot.live.clone());
        self.promote(&plan);
        self.report_health(&plan);
        for (lane, steps) in &plan.lanes {
            for step in steps.iter().take(most) {
                self.take(lane, &step.change);
                after_each(self, &step.change);
            }
        }
        !plan.lanes.is_empty() || before != (self.snapshot.records.clone(), self.snapshot.live.clone())
    }

    /// As AWS would, with its checks.
    pub fn take(&mut self, lane: &Lane, change: &Change) {
        self.check(change);
        let Snapshot { inventory, installation, .. } = &mut self.snapshot;
        apply(inventory, installation, lane, change);
        self.check_quotas(change);
    }

    fn promote(&mut self, plan: &Build) {
        for (claim, _) in plan.layouts.values().flat_map(|layout| &layout.members).filter(|(_, it)| it.built) {
            let spec = self.placement(claim.namespace());
            spec.accepted = spec.applying.take().or(spec.accepted.take());
            spec.leaving.retain(|old| old.serving.is_some());
        }
    }

    /// Only a target group that an action names has its targets checked.
    fn report_health(&mut self, plan: &Build) {
        let in_use = self.in_use();
        let health = |name: &TargetGroupName| match in_use.contains(name) {
            false => Health { pending: 2, ..Health::default() },
            true if self.sick.contains(self.service_of(name).as_str()) => Health { unhealthy: 2, ..Health::default() },
            true => Health { healthy: 2, ..Health::default() },
        };
        self.snapshot.live.targets.health = plan.watch_health.iter().map(|name| (name.clone(), health(name))).collect();
        self.snapshot.live.targets.lapses = self.snapshot.inventory.lapses.clone();
    }

    fn check(&self, change: &Change) {
        let rules = |port: &u16| &self.listeners().find(|(own, _)| *own == port).expect("no such listener").1.rules;
        let free = |port, priority: &u16| (1..=50_000).contains(priority) && !rules(port).contains_key(priority);
        let held = || &self.snapshot.inventory.holdings[LB];
        let exist = |action: &Action| action.target_groups().all(|name| held().target_groups.contains_key(name));
        let can_relay = |spec: &ListenerSpec| {
            let groups = spec.default_action.target_groups().map(|name| &held().target_groups[name].spec);
            let kinds: BTreeSet<_> = groups.map(|it| (it.protocol, it.ip_family)).collect();
            let fits = |own| own == spec.protocol || (own, spec.protocol) == (Protocol::Tcp, Protocol::Tls);
            kinds.len() == 1 && kinds.iter().all(|(own, _)| fits(*own))
        };
        let accepted = match change {
            Change::CreateRule { port, priority, action, .. } => free(port, priority) && exist(action),
            Change::ModifyRule { port, priority, action, .. } => rules(port)[priority].ours && exist(action),
            Change::DeleteRule { port, priority } => rules(port)[priority].ours,
            Change::SetPriorities { port, moves } => {
                let distinct = moves.values().collect::<BTreeSet<_>>().len() == moves.len();
                distinct && moves.iter().all(|(from, to)| rules(port)[from].ours && free(port, to))
            }
            Change::CreateListener { spec, .. } | Change::ModifyListener { spec, .. } => {
                exist(&spec.default_action) && (spec.protocol.is_http() || can_relay(spec))
            }
            Change::DeleteListener { port } => rules(port).values().all(|rule| rule.ours),
            Change::DeleteTargetGroup { name } => !self.in_use().contains(name),
            Change::DeleteLoadBalancer => self.listeners().count() == 0,
            _ => true,
        };
        assert!(accepted, "AWS would refuse to {change}");
    }

    fn check_quotas(&self, change: &Change) {
        let groups = self.snapshot.inventory.security_groups.get().unwrap().values();
        for (quota, used) in [
            (Quota::Rules, self.listeners().map(|(_, listener)| listener.rules.len()).sum()),
            (Quota::TargetGroups, self.in_use().len()),
            (Quota::Certificates, self.listeners().map(|(_, listener)| listener.certificates.len()).sum()),
            (Quota::Listeners, self.listeners().count()),
            (Quota::SecurityGroupRules, groups.map(|group| group.rules.len()).max().unwrap_or(0)),
        ] {
            assert!(used <= self.snapshot.quotas().limit(quota), "{quota} is exceeded by: {change}");
        }
    }
}
