//! The parts of the inventory that are read only while an annotation calls for them, and then each on its own, so
//! that a missing permission stops nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arn, Known, NOT_READ_YET, Pairs, SubnetId};

/// A kind of resource that an annotation can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nameable {
    Subnet,
    SecurityGroup,
    WebAcl,
    TrustStore,
}

impl Nameable {
    pub const ALL: [Self; 4] = [Self::Subnet, Self::SecurityGroup, Self::WebAcl, Self::TrustStore];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Subnet => "subnet",
            Self::SecurityGroup => "security group",
            Self::WebAcl => "web ACL",
            Self::TrustStore => "trust store",
        }
    }
}

/// Which extras the planner wants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lookups {
    pub lists: BTreeSet<Nameable>,
    /// The lists that lack something which an annotation names.
    pub awaited: BTreeSet<Nameable>,
    /// The load balancers and listeners whose attributes matter.
    pub attributes: BTreeSet<Arn>,
    /// The load balancers whose web ACL matters.
    pub associations: BTreeSet<Arn>,
    /// The load balancers whose reserved capacity matters.
    pub capacities: BTreeSet<Arn>,
}

pub type ByName = BTreeMap<String, Arn>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Extras {
    /// Every subnet in the VPC.
    pub subnets: Known<Arc<BTreeMap<SubnetId, VpcSubnet>>>,
    pub web_acls: Known<Arc<ByName>>,
    pub trust_stores: Known<Arc<ByName>>,
    /// By the ARN of a load balancer or listener. One that is absent has not been read yet.
    pub attributes: Arc<BTreeMap<Arn, Known<Pairs>>>,
    /// By the ARN of a load balancer, likewise.
    pub associations: Arc<BTreeMap<Arn, Known<Association>>>,
    /// The capacity units that each load balancer has reserved, likewise.
    pub capacities: Arc<BTreeMap<Arn, Known<u32>>>,
    /// The kinds that a forecast cannot look up, so that it takes their names on trust.
    #[serde(skip)]
    pub assumed: BTreeSet<Nameable>,
}

impl Extras {
    /// Whether the first read of this list has neither passed nor failed.
    pub fn is_unread(&self, kind: Nameable) -> bool {
        let why = match kind {
            Nameable::Subnet => self.subnets.get().err(),
            Nameable::SecurityGroup => None,
            Nameable::WebAcl => self.web_acls.get().err(),
            Nameable::TrustStore => self.trust_stores.get().err(),
        };
        why == Some(NOT_READ_YET)
    }

    pub fn attributes_of(&self, holder: &Arn) -> Result<&Pairs, &str> {
        self.attributes.get(holder).map_or(Err(NOT_READ_YET), Known::get)
    }

    pub fn capacity_of(&self, load_balancer: &Arn) -> Result<u32, &str> {
        self.capacities.get(load_balancer).map_or(Err(NOT_READ_YET), Known::get).copied()
    }

    pub fn association_of(&self, load_balancer: &Arn) -> Result<&Association, &str> {
        self.associations.get(load_balancer).map_or(Err(NOT_READ_YET), Known::get)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct VpcSubnet {
    pub zone: String,
    pub has_ipv6: bool,
    /// Of both IP families.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<ipnet::IpNet>,
    pub tags: Pairs,
}

/// Which web ACL a load balancer has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Association {
    pub web_acl: Option<Arn>,
    /// A read has shown it. What we have only just written is not confirmed.
    pub confirmed: bool,
}
