//! Where load balancers go: what discovery found, or the flags gave.

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::{Known, Scheme, SecurityGroupId, SubnetId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    pub vpc_id: String,
    pub vpc_cidrs: Vec<Ipv4Net>,
    /// One per zone. Where unknown, the reason says what was looked for and which flag to set.
    pub public_subnets: Known<Vec<SubnetId>>,
    pub internal_subnets: Known<Vec<SubnetId>>,
    /// Where there is none, Berth manages one for each load balancer.
    pub security_groups: Vec<SecurityGroupId>,
    /// The Auto Scaling group of the instance that the controller runs on.
    pub own_auto_scaling_group: Option<String>,
}

impl Network {
    pub fn subnets(&self, scheme: Scheme) -> &Known<Vec<SubnetId>> {
        match scheme {
            Scheme::Internal => &self.internal_subnets,
            Scheme::InternetFacing => &self.public_subnets,
        }
    }
}
