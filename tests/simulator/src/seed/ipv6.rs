//! IPv6 blocks and addresses, all within 2001:db8::/32, which is kept for documentation.

use std::net::Ipv6Addr;

use ipnet::Ipv6Net;

use super::existing;
use super::instances::pod_interface;
use crate::simulator::Simulator;
use crate::world::World;

/// A new address in the subnet of the holder's interface.
fn address_for(world: &mut World, holder: &str) -> Ipv6Addr {
    let subnet = pod_interface(world, holder).subnet.clone();
    world.new_ipv6_address(&subnet).unwrap_or_else(|| panic!("{subnet} has no IPv6 block"))
}

impl Simulator {
    /// Gives a subnet a /64, and its VPC a /56, unless they have one.
    pub fn add_ipv6_block(&self, subnet: &str) -> Ipv6Net {
        self.world(|world| {
            let vpc = existing(&mut world.subnets, subnet).vpc.clone();
            let number = world.vpcs.values().filter(|vpc| vpc.ipv6_cidr.is_some()).count() as u16 + 1;
            let fresh = Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 0xdb8, number, 0x100, 0, 0, 0, 0), 56);
            let range = *existing(&mut world.vpcs, &vpc).ipv6_cidr.get_or_insert(fresh);
            let is_free = |block: &Ipv6Net| world.subnets.values().all(|other| other.ipv6_cidr != Some(*block));
            let block = range.subnets(64).into_iter().flatten().find(is_free);
            let block = block.unwrap_or_else(|| panic!("{vpc} has no IPv6 block left"));
            *existing(&mut world.subnets, subnet).ipv6_cidr.get_or_insert(block)
        })
    }

    /// Gives an instance the address that it needs to join an IPv6 target group by id.
    pub fn assign_primary_ipv6_address(&self, instance: &str) -> Ipv6Addr {
        self.world(|world| {
            let address = address_for(world, instance);
            *pod_interface(world, instance).primary_ipv6_address.get_or_insert(address)
        })
    }

    /// Gives an interface one more address, which EC2 lists. `holder` is as in [`Simulator::add_pod_address`].
    pub fn allocate_pod_ipv6_address(&self, holder: &str) -> Ipv6Addr {
        self.world(|world| {
            let address = address_for(world, holder);
            pod_interface(world, holder).pod_ipv6_addresses.insert(address);
            address
        })
    }

    /// An address in a /80 that is delegated to the interface, as Amazon's VPC CNI gives to pods.
    /// EC2 lists the prefix alone, so no filter by address finds the interface.
    pub fn allocate_pod_ipv6_from_prefix(&self, holder: &str) -> Ipv6Addr {
        self.world(|world| {
            let fresh = address_for(world, holder).to_bits();
            let serial = fresh & 0xffff;
            let prefix = Ipv6Net::new_assert(Ipv6Addr::from_bits(fresh | (serial << 48)), 80).trunc();
            let prefix = pod_interface(world, holder).ipv6_prefix.get_or_insert(prefix);
            Ipv6Addr::from_bits(prefix.network().to_bits() | serial)
        })
    }
}
