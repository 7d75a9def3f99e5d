//! What AWS was last seen to hold, in the very shapes that the planner asks for, so that `==` finds a difference.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::attribute::Holder;
use super::mapping::Mappings;
use super::{
    Action, AddressType, Arn, Extras, Installation, InstanceId, IpFamily, LoadBalancerId, LoadBalancerType, Matcher,
    MutualTls, Pairs, Protocol, ProtocolVersion, Quotas, Scheme, SecurityGroup, SecurityGroupId, SubnetId,
    TargetGroupName, TargetType, Time, tags,
};

/// The reason for which something is unknown before its first read has either passed or failed.
pub const NOT_READ_YET: &str = "not read yet";

/// The result of a read. Unknown is never empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Known<T> {
    Known(T),
    /// Holds the reason.
    Unknown(String),
}

impl<T> Known<T> {
    pub fn get(&self) -> Result<&T, &str> {
        match self {
            Self::Known(value) => Ok(value),
            Self::Unknown(reason) => Err(reason),
        }
    }
}

impl<T> Default for Known<T> {
    fn default() -> Self {
        Self::Unknown(NOT_READ_YET.to_owned())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inventory {
    /// Only while this is known does a missing entry in `holdings` mean that there is nothing.
    pub region: Known<Arc<Region>>,
    pub holdings: BTreeMap<LoadBalancerId, Arc<Holdings>>,
    /// The holdings that were last read while another replica led. They only hint at what a plan would touch.
    #[serde(skip)]
    pub inherited: BTreeSet<LoadBalancerId>,
    #[serde(skip)]
    pub lapses: super::Lapses,
    /// The ARN, if any, for each name of someone else's target group that has been looked up.
    pub existing_target_groups: Arc<BTreeMap<TargetGroupName, Known<Option<Arn>>>>,
    /// Every security group in the VPC.
    pub security_groups: Known<Arc<BTreeMap<SecurityGroupId, SecurityGroup>>>,
    /// The issued certificates that discovery may choose from.
    pub certificates: Known<Arc<Vec<Certificate>>>,
    /// Those that we have imported, in the order of their ARNs. Discovery sees none of them.
    pub imports: Known<Arc<Vec<super::Import>>>,
    pub auto_scaling_groups: Known<Arc<AutoScalingGroups>>,
    pub extras: Extras,
    pub hosted_zones: Arc<super::HostedZones>,
    pub quotas: Quotas,
}

impl Inventory {
    /// The one source that nodes and pods admit. Of our security groups, only it belongs to no load balancer.
    pub fn backend_group(&self, installation: &Installation) -> Option<&SecurityGroupId> {
        let is_it = |tags: &Pairs| tags::is_ours(installation, tags) && !tags.contains_key(tags::LOAD_BALANCER);
        self.security_groups.get().ok()?.iter().find(|(_, group)| is_it(&group.tags)).map(|(id, _)| id)
    }

    /// How many the region is known to hold, ours and others'.
    pub(crate) fn target_groups(&self) -> usize {
        let ours: usize = self.holdings.values().map(|held| held.target_groups.len()).sum();
        ours + self.region.get().map_or(0, |region| region.target_groups)
    }

    /// How many of this type the region is known to hold, ours and others'.
    pub fn load_balancers(&self, load_balancer_type: LoadBalancerType) -> usize {
        let others = self.region.get().map_or(0, |region| match load_balancer_type {
            LoadBalancerType::Application => region.application_load_balancers,
            LoadBalancerType::Network => region.network_load_balancers,
        });
        let ours = self.holdings.values().filter_map(|held| held.load_balancer.as_ref());
        others + ours.filter(|found| found.load_balancer_type == load_balancer_type).count()
    }

    /// Whether `holdings` can be believed to show all that is ours, and all that it uses.
    pub fn holds_everything(&self) -> bool {
        self.region.get().is_ok() && self.inherited.is_empty() && self.holdings.values().all(|it| it.unknown.is_none())
    }

    /// Whether a first read is still under way. Reporting on that would only be noise after each restart.
    pub fn is_unread(&self, certificates: bool, auto_scaling_groups: bool) -> bool {
        let parts = [
            self.region.get().err(),
            self.security_groups.get().err(),
            self.certificates.get().err().filter(|_| certificates),
            self.auto_scaling_groups.get().err().filter(|_| auto_scaling_groups),
        ];
        parts.contains(&Some(NOT_READ_YET)) || self.awaits_holdings()
    }

    /// Whether the region is known, and the first read of some load balancer is still to come.
    pub fn awaits_holdings(&self) -> bool {
        self.region.get().is_ok() && self.holdings.values().any(|has| has.unknown.as_deref() == Some(NOT_READ_YET))
    }
}

/// What others have in the region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Region {
    /// The names of their load balancers of every type, in lower case.
    pub names: BTreeSet<String>,
    pub application_load_balancers: usize,
    pub network_load_balancers: usize,
    pub target_groups: usize,
    /// The names of those load balancers that another installation made under our cluster id and controller id.
    pub lookalikes: BTreeSet<String>,
    /// Those of their target groups that are named like ours, as is one that they have adopted from us.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub named_like_ours: BTreeSet<Arn>,
}

/// The ELB resources that carry our tag and one load balancer's id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Holdings {
    pub load_balancer: Option<LoadBalancer>,
    pub target_groups: BTreeMap<TargetGroupName, TargetGroup>,
    /// Why the rest cannot be planned on: it was never read whole, or a write's outcome is unknown.
    pub unknown: Option<String>,
}

impl Holdings {
    /// The Services that an action sends requests to, each with the number of its port.
    pub fn services(&self, action: &Action) -> impl Iterator<Item = (super::ObjectName, u16)> {
        let tags = action.receiving().filter_map(|name| self.target_groups.get(name)?.tags.get(tags::BACKEND));
        tags.filter_map(|tag| match super::Backend::from_tag(tag)? {
            super::Backend::Service(service, port) => Some((service, port)),
            super::Backend::Nodes => None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LoadBalancer {
    pub arn: Arn,
    pub name: String,
    /// In lower case.
    pub dns_name: String,
    #[serde(rename = "type")]
    pub load_balancer_type: LoadBalancerType,
    /// The zone of that name, which an alias record has to give.
    pub hosted_zone_id: super::ZoneId,
    pub scheme: Scheme,
    pub address_type: AddressType,
    pub state: LoadBalancerState,
    pub subnets: BTreeSet<SubnetId>,
    #[serde(skip_serializing_if = "Mappings::is_empty")]
    pub mappings: Mappings,
    pub security_groups: BTreeSet<SecurityGroupId>,
    /// Connections through PrivateLink go round its security groups.
    #[serde(skip_serializing_if = "super::is_default")]
    pub exempts_private_link: bool,
    /// It has an IPv6 prefix for source NAT in each subnet.
    #[serde(skip_serializing_if = "super::is_default")]
    pub source_nat: bool,
    pub deletion_protection: bool,
    pub tags: Pairs,
    pub listeners: BTreeMap<u16, Listener>,
}

impl LoadBalancer {
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        let listeners = self.listeners.values();
        listeners.flat_map(|it| it.rules.values().map(|rule| &rule.action).chain([&it.spec.default_action]))
    }

    pub fn presents(&self, certificate: &Arn) -> bool {
        self.listeners.values().any(|listener| listener.presents(certificate))
    }

    /// An action is read by the names of its target groups, so adopted ones pass for someone else's until this.
    pub fn recognise(&mut self, ours: &BTreeMap<TargetGroupName, TargetGroup>) {
        for listener in self.listeners.values_mut() {
            let actions = listener.rules.values_mut().map(|rule| &mut rule.action);
            for action in actions.chain([&mut listener.spec.default_action]) {
                let last = if let Action::Gated(_, last) = action { &mut **last } else { action };
                let Action::Forward(forward) = last else { continue };
                for (name, group) in ours {
                    forward.own.extend(forward.existing.remove(&group.arn).map(|weight| (name.clone(), weight)));
                }
            }
        }
    }

    /// Absent for a listener that is missing or someone else's.
    pub fn arn_of(&self, holder: Holder) -> Option<&Arn> {
        match holder {
            Holder::LoadBalancer => Some(&self.arn),
            Holder::Listener(port) => self.listeners.get(&port).filter(|it| it.ours).map(|it| &it.arn),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LoadBalancerState {
    #[default]
    Provisioning,
    /// Also `active_impaired`, which routes traffic.
    Active,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    pub arn: Arn,
    pub ours: bool,
    /// Known only if it is ours, and without the ownership tags.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub tags: Pairs,
    pub spec: ListenerSpec,
    /// The certificates added beside the default. It holds the default only if that was added too.
    pub certificates: BTreeSet<Arn>,
    /// By priority, without the default rule.
    pub rules: BTreeMap<u16, Rule>,
}

impl Listener {
    /// Its certificates, the default first. That one may stand twice.
    pub fn presented(&self) -> impl Iterator<Item = &Arn> {
        self.spec.tls.iter().map(|tls| &tls.default_certificate).chain(&self.certificates)
    }

    pub fn presents(&self, certificate: &Arn) -> bool {
        self.presented().any(|presented| presented == certificate)
    }

    /// It only gets targets checked, on a port that no client is admitted to.
    pub fn is_probe(&self) -> bool {
        self.ours && self.tags.contains_key(tags::PROBE)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerSpec {
    pub protocol: Protocol,
    /// Present exactly on HTTPS and TLS.
    pub tls: Option<Tls>,
    pub default_action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    pub policy: String,
    pub default_certificate: Arn,
    #[serde(default)]
    pub mutual: MutualTls,
    /// The ALPN policy of a TLS listener. Absent for `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpn: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub arn: Arn,
    pub ours: bool,
    /// As a listener's.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub tags: Pairs,
    /// Absent when it has a condition that Berth would not write.
    pub matcher: Option<Matcher>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetGroup {
    pub arn: Arn,
    pub spec: TargetGroupSpec,
    pub tags: Pairs,
    /// They are read only where Berth has set some. One that is missing here is unknown.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    pub attributes: Pairs,
}

impl TargetGroup {
    /// Whether an Auto Scaling group may have it: it is the proxy's, or was adopted with no backend of ours.
    pub fn may_be_attached(&self) -> bool {
        let is_proxy = |tag: &String| super::Backend::from_tag(tag) == Some(super::Backend::Nodes);
        self.spec.target_type == TargetType::Instance && self.tags.get(tags::BACKEND).is_none_or(is_proxy)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TargetGroupSpec {
    pub target_type: TargetType,
    pub port: u16,
    pub protocol: Protocol,
    pub protocol_version: ProtocolVersion,
    pub ip_family: IpFamily,
    pub health_check: HealthCheck,
}

/// Its JSON is digested into [`tags::SETTINGS`], so a new field has to be skipped where it has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HealthCheck {
    pub protocol: Protocol,
    /// `traffic-port` or a number.
    pub port: String,
    /// Empty for a TCP check, as are the codes.
    pub path: String,
    pub interval_seconds: u16,
    pub timeout_seconds: u16,
    pub healthy_threshold: u16,
    pub unhealthy_threshold: u16,
    /// gRPC's where the group speaks that, and otherwise HTTP's. Empty where AWS does not show them.
    pub success_codes: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub arn: Arn,
    /// Its domain name and every alternative name, in lower case.
    pub names: BTreeSet<String>,
    pub expires: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AutoScalingGroups {
    /// When the read began.
    pub read_at: Time,
    /// Every group in the region that is not being deleted, by name.
    pub groups: BTreeMap<String, AutoScalingGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AutoScalingGroup {
    /// It carries this cluster's tag, and its subnets are in this VPC.
    pub in_cluster: bool,
    /// It replaces instances that a target group finds unhealthy.
    pub elb_health_checks: bool,
    /// Each instance, and whether it is in service.
    pub instances: BTreeMap<InstanceId, bool>,
    pub target_groups: BTreeSet<Arn>,
}

impl AutoScalingGroup {
    /// AWS attaches no more target groups than this to one.
    const MOST_ATTACHMENTS: usize = 50;

    /// Whether it takes a target group, after `promised` others. With ELB health checks it would replace each node
    /// whose proxy is down.
    pub fn can_attach(&self, promised: usize) -> bool {
        !self.elb_health_checks && self.target_groups.len() + promised < Self::MOST_ATTACHMENTS
    }
}
