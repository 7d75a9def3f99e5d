//! Plausible input, to be changed with the `with_` methods or field by field.

use crate::answer::set;
use crate::{
    Claim, Context, Cost, Group, LoadBalancer, NameRequest, Namespace, Overflow, Placement, RetireRequest, Time,
};

/// The time in [`context`].
pub const NOW: Time = 1_800_000_000;

pub fn context() -> Context {
    Context {
        cluster_id: "playground".into(),
        region: "eu-central-1".into(),
        now: NOW,
        settings: "{}".into(),
        extra: Vec::new(),
    }
}

/// An internal Ingress, given as `namespace/name`.
#[track_caller]
pub fn ingress(name: &str) -> Claim {
    claim("Ingress", name, "application")
}

/// An internal Service, given as `namespace/name`.
#[track_caller]
pub fn service(name: &str) -> Claim {
    claim("Service", name, "network")
}

#[track_caller]
fn claim(kind: &str, full_name: &str, load_balancer_type: &str) -> Claim {
    let (namespace, name) = full_name.split_once('/').expect("a claim is given as namespace/name");
    Claim {
        id: format!("{kind}/{full_name}"),
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.into(),
        class: None,
        created: 0,
        labels: Vec::new(),
        annotations: Vec::new(),
        hosts: Vec::new(),
        named_certificates: Vec::new(),
        discovered_certificates: Vec::new(),
        load_balancer_type: load_balancer_type.into(),
        scheme: "internal".into(),
        ports: vec![80],
        requested_group: None,
        shares: true,
        compatibility: format!("{load_balancer_type}/internal"),
        cost: cost(1, 0, 1),
        state: "wanted".into(),
        placement: None,
        extra: Vec::new(),
    }
}

pub(super) fn cost(rules: u32, certificates: u32, target_groups: u32) -> Cost {
    Cost { rules, certificates, target_groups, extra: Vec::new() }
}

impl Claim {
    pub fn with_host(mut self, host: &str) -> Self {
        self.hosts.push(host.into());
        self
    }

    pub fn with_certificate(mut self, arn: &str) -> Self {
        self.named_certificates.push(arn.into());
        self.cost.certificates += 1;
        self
    }

    pub fn with_discovered_certificate(mut self, arn: &str) -> Self {
        self.discovered_certificates.push(arn.into());
        self.cost.certificates += 1;
        self
    }

    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        set(&mut self.labels, key, value);
        self
    }

    pub fn with_annotation(mut self, key: &str, value: &str) -> Self {
        set(&mut self.annotations, key, value);
        self
    }

    pub fn in_group(self, name: &str) -> Self {
        Self { requested_group: Some(name.into()), ..self }
    }

    pub fn unshared(self) -> Self {
        Self { shares: false, ..self }
    }

    pub fn internet_facing(self) -> Self {
        let compatibility = format!("{}/internet-facing", self.load_balancer_type);
        Self { scheme: "internet-facing".into(), compatibility, ..self }
    }

    /// As if an earlier answer had put it under `key`. Another policy's answer leaves an empty `note`.
    pub fn placed(self, key: &str, note: &str) -> Self {
        let load_balancer = load_balancer(key).id;
        Self {
            placement: Some(Placement { load_balancer, key: key.into(), note: note.into(), extra: Vec::new() }),
            ..self
        }
    }
}

pub fn namespace(name: &str) -> Namespace {
    Namespace { name: name.into(), labels: Vec::new(), annotations: Vec::new(), extra: Vec::new() }
}

impl Namespace {
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        set(&mut self.labels, key, value);
        self
    }

    pub fn with_annotation(mut self, key: &str, value: &str) -> Self {
        set(&mut self.annotations, key, value);
        self
    }
}

/// An internal application load balancer with no members.
pub fn load_balancer(key: &str) -> LoadBalancer {
    let name = crate::naming::by_key("playground", &name_request(key));
    LoadBalancer {
        id: name.clone(),
        name,
        key: key.into(),
        shard: 0,
        load_balancer_type: "application".into(),
        scheme: "internal".into(),
        created: 0,
        members: Vec::new(),
        tags: Vec::new(),
        extra: Vec::new(),
    }
}

/// The first attempt to name the first load balancer of a group.
pub fn name_request(key: &str) -> NameRequest {
    NameRequest {
        group: Group::new(key, Overflow::Split),
        certificates: Vec::new(),
        load_balancer_type: "application".into(),
        scheme: "internal".into(),
        shard: 0,
        attempt: 0,
        max_length: 32,
        extra: Vec::new(),
    }
}

impl NameRequest {
    pub fn with_certificate(mut self, arn: &str) -> Self {
        self.certificates.push(arn.into());
        self
    }

    pub fn requesting(mut self, name: &str) -> Self {
        self.extra.push(("requested-name".into(), name.into()));
        self
    }

    pub fn with_member(mut self, claim_id: &str) -> Self {
        self.group.members.push(claim_id.into());
        self
    }
}

/// For a load balancer that lost its last member this long before [`NOW`].
pub fn retire_request(load_balancer: LoadBalancer, empty_for_seconds: u64) -> RetireRequest {
    let empty_since = NOW.saturating_sub(empty_for_seconds);
    RetireRequest { load_balancer, empty_since, former_members: Vec::new(), extra: Vec::new() }
}
