//! The handle: settings, faults, observers, the log, changes by hand, and views of the state.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::api;
use crate::calls::{Call, State};
use crate::config::Config;
use crate::error::{ApiError, Result};
use crate::faults::{Fault, FaultId};
use crate::model::*;
use crate::pattern::glob;
use crate::traffic::Authority;
use crate::world::World;

type Observer = Box<dyn FnMut(&Simulator, &Call) + Send>;

const OBSERVER_PANICKED: &str = "an observer of the simulator panicked: see the first panic";

/// One simulated account and region. Clones share it.
#[derive(Clone)]
pub struct Simulator(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Held from the start of a call until its observers return, so that they see that call's effect alone.
    observers: Mutex<Vec<Observer>>,
    authority: Authority,
}

impl std::fmt::Debug for Simulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulator").finish_non_exhaustive()
    }
}

impl Simulator {
    /// An empty account. For paused time, make it inside the runtime.
    pub fn new(config: Config) -> Self {
        let state = Mutex::new(State::new(config));
        Self(Arc::new(Shared { state, observers: Mutex::default(), authority: Authority::default() }))
    }

    pub(crate) fn state<T>(&self, f: impl FnOnce(&mut State) -> T) -> T {
        // A panic in a server task is otherwise lost, and the test would pass.
        assert!(!self.0.observers.is_poisoned(), "{OBSERVER_PANICKED}");
        let mut state = self.0.state.lock().expect("the simulator panicked earlier");
        state.world.advance();
        f(&mut state)
    }

    pub(crate) fn world<T>(&self, f: impl FnOnce(&mut World) -> T) -> T {
        self.state(|state| f(&mut state.world))
    }

    pub(crate) fn authority(&self) -> &Authority {
        &self.0.authority
    }

    /// Runs a call and its observers. `None` is a lost reply.
    pub(crate) fn call(&self, request: api::Request) -> Option<Result<Value>> {
        let mut observers = self.0.observers.lock().expect(OBSERVER_PANICKED);
        let (call, reply) = self.state(|state| state.call(request));
        observers.iter_mut().for_each(|observer| observer(self, &call));
        reply
    }

    pub fn config(&self) -> Config {
        self.world(|world| world.config.clone())
    }

    /// Changes quotas, delays, throttling or the ECR password from now on.
    pub fn configure(&self, change: impl FnOnce(&mut Config)) {
        self.world(|world| change(&mut world.config));
    }

    /// # Panics
    /// If the fault's action is none that the simulator has, since it could never strike.
    pub fn inject(&self, fault: Fault) -> FaultId {
        assert!(api::actions().any(|(_, name)| glob(&fault.action, name)), "no action matches {}", fault.action);
        self.state(|state| state.faults.inject(fault))
    }

    pub fn clear_fault(&self, id: FaultId) {
        self.state(|state| state.faults.clear(id));
    }

    /// Stops every fault. What is already hidden stays so until its time is up.
    pub fn clear_faults(&self) {
        self.state(|state| state.faults.clear_all());
    }

    /// How many calls the fault has hit.
    pub fn fault_hits(&self, id: FaultId) -> usize {
        self.state(|state| state.faults.hits(id))
    }

    /// Runs `observer` after every call, before the reply is sent and before any other call starts.
    ///
    /// It may use the handle it is given for anything but adding or clearing observers.
    /// If it panics, so does every later use of the simulator.
    pub fn observe(&self, observer: impl FnMut(&Simulator, &Call) + Send + 'static) {
        self.0.observers.lock().expect(OBSERVER_PANICKED).push(Box::new(observer));
    }

    pub fn clear_observers(&self) {
        self.0.observers.lock().expect(OBSERVER_PANICKED).clear();
    }

    /// The log, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.state(|state| state.log.clone())
    }

    /// The writes in the log, refused ones included.
    pub fn writes(&self) -> Vec<Call> {
        self.state(|state| state.log.iter().filter(|call| call.is_write).cloned().collect())
    }

    /// Returns the log and empties it.
    pub fn take_calls(&self) -> Vec<Call> {
        self.state(|state| std::mem::take(&mut state.log))
    }

    /// Makes a call as someone else would: validated, but free of the log, faults, throttling and observers.
    ///
    /// Parameters are named as in [`Call::params`]. The reply has the names on the wire, with lists as arrays.
    pub fn by_hand(&self, action: &str, params: &[(&str, &str)]) -> Result<Value, ApiError> {
        let found = api::actions().find(|(_, name)| *name == action);
        let (service, _) = found.ok_or_else(|| ApiError::not_simulated(format!("the action {action}")))?;
        let params = params.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.world(|world| {
            let hidden = std::mem::take(&mut world.hidden);
            let reply = api::run(world, service, action, params, None);
            world.hidden = hidden;
            reply
        })
    }

    /// Switches a load balancer's deletion protection, by hand.
    pub fn set_deletion_protection(&self, arn: &str, enabled: bool) -> Result<(), ApiError> {
        let params = [
            ("LoadBalancerArn", arn),
            ("Attributes.member.1.Key", "deletion_protection.enabled"),
            ("Attributes.member.1.Value", if enabled { "true" } else { "false" }),
        ];
        self.by_hand("ModifyLoadBalancerAttributes", &params).map(drop)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.world(|world| world.snapshot())
    }

    /// By name.
    pub fn load_balancers(&self) -> Vec<LoadBalancer> {
        let mut all: Vec<_> = self.world(|world| world.load_balancers.values().cloned().collect());
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// Finds one by name, ARN or DNS name.
    pub fn load_balancer(&self, key: &str) -> Option<LoadBalancer> {
        let is_it = |lb: &&LoadBalancer| lb.name == key || lb.arn == key || lb.dns_name.eq_ignore_ascii_case(key);
        self.world(|world| world.load_balancers.values().find(is_it).cloned())
    }

    /// Whether the load balancer with this ARN exists and is `active`.
    pub fn is_active(&self, arn: &str) -> bool {
        self.world(|world| world.load_balancers.get(arn).map(|lb| lb.state_at(world.now)))
            == Some(LoadBalancerState::Active)
    }

    /// What DNS answers for a name, in any case and with or without the last dot. Empty if no load balancer has it.
    pub fn addresses(&self, dns_name: &str) -> Vec<Ipv4Addr> {
        let name = dns_name.trim_end_matches('.');
        self.world(|world| world.load_balancer_named(name).map(|lb| lb.addresses.clone()).unwrap_or_default())
    }

    /// The load balancer that has this among its [`LoadBalancer::addresses`].
    pub fn load_balancer_at(&self, address: Ipv4Addr) -> Option<LoadBalancer> {
        self.world(|world| world.load_balancers.values().find(|lb| lb.addresses.contains(&address)).cloned())
    }

    pub fn target_groups(&self) -> Vec<TargetGroup> {
        self.world(|world| world.target_groups.values().cloned().collect())
    }

    /// Finds one by name or ARN.
    pub fn target_group(&self, key: &str) -> Option<TargetGroup> {
        self.world(|world| world.target_groups.values().find(|group| group.name == key || group.arn == key).cloned())
    }

    /// The targets of the group with this ARN, draining ones included.
    pub fn targets(&self, arn: &str) -> Vec<Target> {
        self.world(|world| world.target_groups.get(arn).map(|group| world.targets(group)).unwrap_or_default())
    }

    /// Each VPC's `default` group is among them.
    pub fn security_groups(&self) -> Vec<SecurityGroup> {
        self.world(|world| world.security_groups.values().cloned().collect())
    }

    /// Finds one by id or name.
    pub fn security_group(&self, key: &str) -> Option<SecurityGroup> {
        self.world(|world| world.security_groups.values().find(|group| group.id == key || group.name == key).cloned())
    }

    pub fn subnets(&self) -> Vec<Subnet> {
        self.world(|world| world.subnets.values().cloned().collect())
    }

    pub fn auto_scaling_groups(&self) -> Vec<AutoScalingGroup> {
        self.world(|world| world.auto_scaling_groups.values().cloned().collect())
    }

    pub fn certificates(&self) -> Vec<Certificate> {
        self.world(|world| world.certificates.values().cloned().collect())
    }

    pub fn certificate(&self, arn: &str) -> Option<Certificate> {
        self.world(|world| world.certificates.get(arn).cloned())
    }

    /// The instances that AWS would now replace: their Auto Scaling group goes by ELB health checks,
    /// and a target group attached to it finds them unhealthy.
    pub fn instances_due_for_replacement(&self) -> BTreeSet<String> {
        self.world(|world| {
            let mut due = BTreeSet::new();
            for group in world.auto_scaling_groups.values().filter(|g| g.health_check_type == HealthCheckType::Elb) {
                let attached = group.target_groups.iter().filter_map(|arn| world.target_groups.get(arn));
                let unhealthy = attached.flat_map(|tg| world.targets(tg)).filter(|t| t.health == Health::Unhealthy);
                due.extend(unhealthy.map(|target| target.id).filter(|id| group.instances.contains(id)));
            }
            due
        })
    }
}
