//! The records of `wit/policy.wit`, which documents each field, and the trait that the sandbox implements.
//!
//! Answers keep the raw strings and lists that the policy gave. Nothing reads them before they are checked.

use std::sync::Arc;
use std::time::Duration;

use crate::model::{ClaimId, GroupKey, LoadBalancerId, LoadBalancerType, Pairs, PolicyStamp, Scheme, Time};

/// Keys and values as a policy gave them.
pub type RawPairs = Vec<(String, String)>;

/// A loaded policy, together with its settings.
pub trait Policy: Send + Sync {
    fn stamp(&self) -> &PolicyStamp;
    fn group(&self, context: &Context, request: &GroupRequest) -> Result<Grouping, PolicyError>;
    fn name(&self, context: &Context, request: &NameRequest) -> Result<String, PolicyError>;
    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement, PolicyError>;
}

/// Why a call gave no answer. Each message reads on from "the policy ".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PolicyError {
    #[error("returned an error: {0:?}")]
    Returned(String),
    #[error("trapped: {0}")]
    Trapped(String),
    #[error("ran out of fuel ({0} units)")]
    OutOfFuel(u64),
    #[error("asked for more than {0} bytes of memory")]
    OutOfMemory(usize),
    #[error("gave more than {0} bytes of output")]
    TooMuchOutput(usize),
    /// The only error that depends on the machine's load, so the same call may pass later.
    #[error("ran for longer than {0:?}")]
    TimedOut(Duration),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    pub cluster_id: String,
    pub region: String,
    pub now: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub rules: u32,
    pub certificates: u32,
    pub target_groups: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacementView {
    pub load_balancer: LoadBalancerId,
    pub key: GroupKey,
    pub note: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimView {
    /// Also gives the kind, the namespace and the name.
    pub id: ClaimId,
    pub class: Option<String>,
    pub created: Time,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub hosts: Vec<String>,
    pub named_certificates: Vec<String>,
    pub discovered_certificates: Vec<String>,
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    pub ports: Vec<u16>,
    pub requested_group: Option<String>,
    pub shares: bool,
    pub compatibility: String,
    pub cost: Cost,
    /// Its state is `unreadable`, not `wanted`.
    pub unreadable: bool,
    pub placement: Option<PlacementView>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamespaceView {
    pub name: String,
    pub labels: Pairs,
    pub annotations: Pairs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadBalancerView {
    pub id: LoadBalancerId,
    pub name: String,
    pub key: GroupKey,
    pub shard: u32,
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    pub created: Time,
    pub members: Vec<ClaimId>,
    pub tags: Pairs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuotasView {
    pub per_load_balancer: Cost,
    pub usable: Cost,
    pub load_balancers: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupRequest {
    pub claims: Vec<Arc<ClaimView>>,
    pub namespaces: Vec<NamespaceView>,
    pub load_balancers: Vec<LoadBalancerView>,
    pub quotas: QuotasView,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawGroup {
    pub key: String,
    pub members: Vec<String>,
    pub overflow: String,
    pub tags: RawPairs,
    pub resource_prefix: Option<String>,
    pub annotations: RawPairs,
    pub extra: RawPairs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawRefusal {
    pub claim: String,
    pub verdict: String,
    pub reason: String,
    pub extra: RawPairs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grouping {
    pub groups: Vec<RawGroup>,
    pub refusals: Vec<RawRefusal>,
    pub notes: RawPairs,
    pub ask_again_at: Option<Time>,
    pub extra: RawPairs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NameRequest {
    pub group: Arc<RawGroup>,
    pub certificates: Vec<String>,
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    pub shard: u32,
    pub attempt: u32,
    pub max_length: u32,
    /// The name that the members ask for. The policy finds it in `extra`, as `requested-name`.
    pub requested_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RetireRequest {
    pub load_balancer: LoadBalancerView,
    pub empty_since: Time,
    pub former_members: Vec<ClaimId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retirement {
    pub verdict: String,
    pub reason: String,
    pub ask_again_at: Option<Time>,
    pub extra: RawPairs,
}
