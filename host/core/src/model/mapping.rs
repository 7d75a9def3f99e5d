//! The addresses that a Network Load Balancer has in each of its subnets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::setting::{self, ELASTIC_IPS, IPV6_ADDRESSES, PRIVATE_ADDRESSES, SOURCE_NAT_PREFIXES};
use super::{Settings, SubnetId};

/// The settings that hold one value for each subnet.
pub const SETTINGS: [&str; 4] = [ELASTIC_IPS, PRIVATE_ADDRESSES, IPV6_ADDRESSES, SOURCE_NAT_PREFIXES];

/// What is absent is AWS's to choose.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mapping {
    pub elastic_ip: Option<String>,
    pub private_address: Option<String>,
    pub ipv6_address: Option<String>,
    pub source_nat_prefix: Option<String>,
}

/// Only the subnets of which something is stated or known.
pub type Mappings = BTreeMap<SubnetId, Mapping>;

impl Mapping {
    /// In the order of [`SETTINGS`].
    pub fn values(&self) -> [Option<&str>; 4] {
        [&self.elastic_ip, &self.private_address, &self.ipv6_address, &self.source_nat_prefix].map(Option::as_deref)
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.values().into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

/// The value of one of [`SETTINGS`]: `subnet=value` for each subnet, sorted and joined by commas.
pub fn spell<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let items: BTreeSet<_> = pairs.into_iter().map(|(subnet, value)| format!("{subnet}={value}")).collect();
    items.into_iter().collect::<Vec<_>>().join(",")
}

fn pairs<'a>(settings: &'a Settings, name: &str) -> BTreeMap<&'a str, &'a str> {
    setting::items(settings, name).filter_map(|item| item.split_once('=')).collect()
}

pub fn stated(settings: &Settings) -> Mappings {
    let all = SETTINGS.map(|name| pairs(settings, name));
    let mapping = |subnet: &str| {
        let [elastic_ip, private_address, ipv6_address, source_nat_prefix] =
            all.each_ref().map(|values| values.get(subnet).map(ToString::to_string));
        Mapping { elastic_ip, private_address, ipv6_address, source_nat_prefix }
    };
    all.iter().flat_map(BTreeMap::keys).map(|subnet| (SubnetId::from(*subnet), mapping(subnet))).collect()
}

/// The Elastic IPs, addresses and prefixes that it names. Each can be on one load balancer at a time.
pub fn exclusive(settings: &Settings) -> BTreeSet<&str> {
    let all = SETTINGS.into_iter().flat_map(|name| pairs(settings, name).into_values());
    all.filter(|value| *value != setting::ANY_PREFIX).collect()
}

/// The first setting by which a Network Load Balancer with the `old` ones cannot take on the `new`. It can gain and
/// lose subnets, but keeps its addresses in those that stay, and either has security groups for life or has none.
pub fn needs_replacement(old: &Settings, new: &Settings) -> Option<&'static str> {
    let may_have = |settings: &Settings, subnet: &str| {
        !settings.contains_key(setting::SUBNETS) || setting::items(settings, setting::SUBNETS).any(|it| it == subnet)
    };
    let differs = |name: &&str| {
        let (before, after) = (pairs(old, name), pairs(new, name));
        let mut staying = before.keys().chain(after.keys()).filter(|it| may_have(old, it) && may_have(new, it));
        staying.any(|subnet| before.get(subnet) != after.get(subnet))
    };
    let groups = setting::has_security_groups(old) != setting::has_security_groups(new);
    groups.then_some(setting::NO_SECURITY_GROUPS).or_else(|| SETTINGS.into_iter().find(differs))
}

/// Whether it would both lose a subnet and gain one. A Network Load Balancer cannot change a zone's subnet in place.
pub fn trades_subnets(old: &Settings, new: &Settings) -> bool {
    let [old, new] = [old, new].map(|settings| setting::items(settings, setting::SUBNETS).collect::<BTreeSet<_>>());
    !old.is_subset(&new) && !new.is_subset(&old)
}
