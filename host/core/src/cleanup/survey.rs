//! What a region holds, in every VPC and whoever made it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Arn, LoadBalancer, Pairs, SecurityGroup, SecurityGroupId, Zone, ZoneId};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub region: String,
    pub load_balancers: BTreeMap<Arn, SurveyedLoadBalancer>,
    pub target_groups: BTreeMap<Arn, SurveyedTargetGroup>,
    pub security_groups: BTreeMap<SecurityGroupId, SurveyedSecurityGroup>,
    /// The target groups of each Auto Scaling group. Absent where they were not looked at.
    pub attachments: Option<BTreeMap<String, BTreeSet<Arn>>>,
    /// The imported ones.
    pub certificates: BTreeMap<Arn, SurveyedCertificate>,
    /// Those of the whole account, since Route 53 has no regions.
    pub zones: BTreeMap<ZoneId, Zone>,
    /// Why a part is missing. With any, nothing may be removed.
    pub unread: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SurveyedLoadBalancer {
    /// Without listeners. Its deletion protection is read only if it is the installation's.
    pub found: LoadBalancer,
    /// The listeners and rules that others have added to one of the installation's, in words.
    pub foreign_parts: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SurveyedTargetGroup {
    pub tags: Pairs,
    pub used_by: BTreeSet<Arn>,
}

#[derive(Clone, Debug, Default)]
pub struct SurveyedSecurityGroup {
    pub found: SecurityGroup,
    /// The account that owns it.
    pub owner: Option<String>,
    /// The description of each inbound rule that has one.
    pub descriptions: Vec<String>,
    /// The network interfaces that have it and are no load balancer's. Read only if it is the installation's.
    pub interfaces: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SurveyedCertificate {
    pub tags: Pairs,
    /// Read only if it is the installation's. ACM goes on naming a load balancer for a while after that has gone.
    pub used_by: BTreeSet<Arn>,
}

impl Survey {
    pub(super) fn load_balancers(&self) -> impl Iterator<Item = &LoadBalancer> {
        self.load_balancers.values().map(|one| &one.found)
    }

    pub(super) fn named(&self, dns_name: &str) -> Option<&LoadBalancer> {
        self.load_balancers().find(|one| one.dns_name.eq_ignore_ascii_case(dns_name))
    }

    /// Whether this is, or was, the DNS name of a load balancer in the region.
    pub(super) fn covers(&self, dns_name: &str) -> bool {
        let has = |label: &str| dns_name.split('.').skip(1).any(|own| own.eq_ignore_ascii_case(label));
        has("elb") && has(&self.region)
    }
}
