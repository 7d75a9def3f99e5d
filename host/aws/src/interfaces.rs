//! Finds the security groups that guard a target.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_ec2::types::{Filter, GroupIdentifier, NetworkInterface};
use berth_core::model::{SecurityGroupId, TargetId};
use ipnet::{Ipv4Net, Ipv6Net};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::Result;
use crate::shapes::ec2::filter;

/// An address can pass to another interface, and an interface can change its groups.
const ANSWERS_LAST: Duration = Duration::from_secs(300);
/// EC2 takes 200 filter values in all, and one names the VPC.
const BATCH: usize = 199;
/// EC2 delegates addresses to an interface sixteen at a time.
const SHORTEST_PREFIX: u8 = 28;

type Groups = Arc<BTreeSet<SecurityGroupId>>;

#[derive(Default)]
pub(crate) struct Interfaces {
    known: HashMap<TargetId, (Groups, Instant)>,
    /// The delegated IPv6 prefixes, which hold too many addresses to list.
    prefixes: HashMap<Ipv6Net, (Groups, Instant)>,
    /// What was looked for in vain: when, and how long to wait before looking again.
    missing: HashMap<TargetId, (Instant, Duration)>,
}

impl Interfaces {
    fn get(&self, target: &TargetId) -> Option<&Groups> {
        let delegated = || {
            let TargetId::Address(IpAddr::V6(address)) = target else { return None };
            self.prefixes.iter().find(|(prefix, _)| prefix.contains(address)).map(|(_, found)| found)
        };
        self.known.get(target).or_else(delegated).map(|(groups, _)| groups)
    }

    fn is_due(&self, target: &TargetId) -> bool {
        self.get(target).is_none() && self.missing.get(target).is_none_or(|(at, wait)| at.elapsed() >= *wait)
    }

    fn learn(&mut self, targets: impl IntoIterator<Item = TargetId>, groups: &[GroupIdentifier]) -> Groups {
        let groups: Groups = Arc::new(groups.iter().filter_map(|group| Some(group.group_id()?.into())).collect());
        self.known.extend(targets.into_iter().map(|target| (target, (groups.clone(), Instant::now()))));
        groups
    }

    /// Spare addresses are learnt too, so that the next pod on the node needs no read.
    fn learn_addresses(&mut self, interface: &NetworkInterface) {
        let own = interface.private_ip_addresses().iter().filter_map(|address| address.private_ip_address());
        let own = own.chain(interface.ipv6_addresses().iter().filter_map(|address| address.ipv6_address()));
        let own = own.chain(interface.private_ip_address()).filter_map(|address| address.parse().ok());
        let prefixes = interface.ipv4_prefixes().iter().filter_map(|it| it.ipv4_prefix()?.parse::<Ipv4Net>().ok());
        let delegated = prefixes
            .filter(|prefix| prefix.prefix_len() >= SHORTEST_PREFIX)
            .flat_map(|prefix| prefix.network()..=prefix.broadcast())
            .map(IpAddr::V4);
        let groups = self.learn(own.chain(delegated).map(TargetId::Address), interface.groups());
        let prefixes = interface.ipv6_prefixes().iter().filter_map(|it| it.ipv6_prefix()?.parse::<Ipv6Net>().ok());
        self.prefixes.extend(prefixes.map(|prefix| (prefix, (groups.clone(), Instant::now()))));
    }
}

impl Account {
    /// The groups of each instance's primary interface, or of the interface that holds the address.
    /// A target that EC2 does not show in the VPC is left out; asking again later may find it.
    pub async fn security_groups_of(
        &self,
        targets: &[TargetId],
    ) -> Result<BTreeMap<TargetId, BTreeSet<SecurityGroupId>>> {
        let cache = &mut *self.shared.interfaces.lock().await;
        cache.known.retain(|_, (_, read)| read.elapsed() < ANSWERS_LAST);
        cache.prefixes.retain(|_, (_, read)| read.elapsed() < ANSWERS_LAST);
        cache.missing.retain(|_, (read, _)| read.elapsed() < ANSWERS_LAST * 2);
        let mut due: BTreeSet<_> = targets.iter().filter(|target| cache.is_due(target)).collect();
        due.retain(|target| !matches!(target, TargetId::Address(address) if !self.is_in_vpc(*address)));
        let (addresses, instances): (Vec<_>, Vec<_>) =
            due.iter().copied().partition(|it| matches!(it, TargetId::Address(_)));

        for batch in instances.chunks(BATCH) {
            self.read_instances(batch, cache).await?;
        }
        // IPv6 pods get their addresses from prefixes.
        let filterable: Vec<_> = addresses.iter().filter(|it| matches!(it, TargetId::Address(IpAddr::V4(_)))).collect();
        for batch in filterable.chunks(BATCH) {
            let unknown: Vec<_> = batch.iter().filter(|address| cache.get(address).is_none()).collect();
            if !unknown.is_empty() {
                self.read_interfaces(Some(filter("addresses.private-ip-address", unknown)), cache).await?;
            }
        }
        // The filter does not look into delegated prefixes.
        if addresses.iter().any(|address| cache.get(address).is_none()) {
            self.read_interfaces(None, cache).await?;
        }

        due.retain(|target| cache.get(target).is_none());
        for target in due {
            let wait = cache.missing.get(target).map_or(self.shared.settings.poll_interval, |(_, wait)| *wait * 2);
            cache.missing.insert(target.clone(), (Instant::now(), wait.min(ANSWERS_LAST)));
        }
        let answer = |target: &TargetId| Some((target.clone(), BTreeSet::clone(cache.get(target)?)));
        Ok(targets.iter().filter_map(answer).collect())
    }

    /// An IPv6 target is taken to be: Berth supports no other.
    pub(crate) fn is_in_vpc(&self, address: IpAddr) -> bool {
        let IpAddr::V4(address) = address else { return true };
        self.shared.network.vpc_cidrs.iter().any(|cidr| cidr.contains(&address))
    }

    async fn read_instances(&self, ids: &[&TargetId], cache: &mut Interfaces) -> Result<()> {
        let request = self.aws.sdk.ec2.describe_instances().filters(filter("instance-id", ids));
        let reservations = self.aws.list(request).await?;
        let instances = reservations.iter().flat_map(|reservation| reservation.instances());
        for instance in instances.filter(|instance| instance.vpc_id() == Some(&self.shared.network.vpc_id)) {
            let primary = instance.network_interfaces().iter().find(|interface| {
                interface
                    .attachment()
                    .is_some_and(|it| it.device_index == Some(0) && it.network_card_index.unwrap_or(0) == 0)
            });
            let groups = primary.map_or(instance.security_groups(), |primary| primary.groups());
            cache.learn(instance.instance_id().map(|id| TargetId::Instance(id.into())), groups);
        }
        Ok(())
    }

    async fn read_interfaces(&self, only: Option<Filter>, cache: &mut Interfaces) -> Result<()> {
        let filters = [filter("vpc-id", [&self.shared.network.vpc_id])].into_iter().chain(only).collect();
        let request = self.aws.sdk.ec2.describe_network_interfaces().set_filters(Some(filters)).max_results(1000);
        self.aws.list(request).await?.iter().for_each(|interface| cache.learn_addresses(interface));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::{Ipv4PrefixSpecification, Ipv6PrefixSpecification};

    use super::*;

    #[test]
    fn every_address_of_a_delegated_prefix_is_learnt() {
        let prefix = Ipv4PrefixSpecification::builder().ipv4_prefix("10.0.1.16/28").build();
        let mut cache = Interfaces::default();
        cache.learn_addresses(&NetworkInterface::builder().ipv4_prefixes(prefix).build());
        let known = [15, 16, 31, 32].map(|last| !cache.is_due(&TargetId::Address([10, 0, 1, last].into())));
        assert_eq!(known, [false, true, true, false]);

        let prefix = Ipv6PrefixSpecification::builder().ipv6_prefix("2001:db8:0:1:a::/80").build();
        cache.learn_addresses(&NetworkInterface::builder().ipv6_prefixes(prefix).build());
        let is_known = |address: &str| !cache.is_due(&TargetId::Address(address.parse().unwrap()));
        assert_eq!(["2001:db8:0:1:a::7", "2001:db8:0:1:b::7"].map(is_known), [true, false]);
    }
}
