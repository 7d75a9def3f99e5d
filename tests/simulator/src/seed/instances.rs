//! Instances, their pods' addresses, and Auto Scaling groups.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use super::{existing, owned};
use crate::model::*;
use crate::simulator::Simulator;
use crate::world::World;

fn attach_interface(world: &mut World, instance: &str, subnet: &str, groups: &[&str]) -> Interface {
    let vpc = existing(&mut world.subnets, subnet).vpc.clone();
    let mut groups: BTreeSet<_> = groups.iter().map(|id| existing(&mut world.security_groups, id).id.clone()).collect();
    if groups.is_empty() {
        groups.insert(world.vpcs[&vpc].default_security_group.clone());
    }
    let owner = InterfaceOwner::Instance { id: instance.into(), device_index: world.interfaces_of(instance).count() };
    world.add_interface(subnet, owner, groups).unwrap_or_else(|| panic!("{subnet} is full"))
}

pub(super) fn pod_interface<'a>(world: &'a mut World, holder: &str) -> &'a mut Interface {
    let id = world.instances.get(holder).map_or(holder, |instance| &instance.primary_interface);
    existing(&mut world.interfaces, id)
}

impl Simulator {
    /// Adds a running instance with one interface, on the subnet's lowest free address.
    pub fn add_instance(&self, subnet: &str, security_groups: &[&str], tags: &[(&str, &str)]) -> Instance {
        self.world(|world| {
            let id = world.new_id("i");
            let interface = attach_interface(world, &id, subnet, security_groups);
            let dashed = interface.address.to_string().replace('.', "-");
            let instance = Instance {
                id: id.clone(),
                state: InstanceState::Running,
                vpc: world.subnets[subnet].vpc.clone(),
                subnet: subnet.into(),
                zone: world.subnets[subnet].zone.clone(),
                address: interface.address,
                private_dns_name: format!("ip-{dashed}.{}.compute.internal", world.config.region),
                primary_interface: interface.id,
                tags: owned(tags),
            };
            world.instances.insert(id, instance.clone());
            instance
        })
    }

    /// A terminated instance loses its interfaces, and leaves its Auto Scaling group and that group's target groups.
    pub fn set_instance_state(&self, instance: &str, state: InstanceState) {
        self.world(|world| {
            existing(&mut world.instances, instance).state = state;
            if state != InstanceState::Terminated {
                return;
            }
            let interfaces: Vec<_> = world.interfaces_of(instance).map(|interface| interface.id.clone()).collect();
            world.interfaces.retain(|id, _| !interfaces.contains(id));
            let mut attached = Vec::new();
            for group in world.auto_scaling_groups.values_mut() {
                if group.instances.remove(instance) {
                    attached.extend(group.target_groups.iter().cloned());
                }
            }
            for arn in attached {
                if let Some(group) = world.target_groups.get(&arn) {
                    world.deregister(&arn, &(instance.into(), group.port));
                }
            }
        });
    }

    /// Attaches a further interface to an instance, and returns the interface's id.
    pub fn add_interface(&self, instance: &str, subnet: &str, security_groups: &[&str]) -> String {
        self.world(|world| {
            existing(&mut world.instances, instance);
            attach_interface(world, instance, subnet, security_groups).id
        })
    }

    /// Gives a secondary address to an interface, taking it from any that has it.
    /// `holder` is the id of an interface, or of an instance for its primary one.
    pub fn add_pod_address(&self, holder: &str, address: Ipv4Addr) {
        self.remove_pod_address(address);
        self.world(|world| pod_interface(world, holder).pod_addresses.insert(address));
    }

    /// Like [`Simulator::add_pod_address`], with the lowest free address of the interface's subnet.
    pub fn allocate_pod_address(&self, holder: &str) -> Ipv4Addr {
        self.allocate_pod_addresses(holder, 1)[0]
    }

    pub fn allocate_pod_addresses(&self, holder: &str, count: usize) -> Vec<Ipv4Addr> {
        self.world(|world| {
            let subnet = pod_interface(world, holder).subnet.clone();
            let addresses: Vec<_> = world.free_addresses(&world.subnets[&subnet]).take(count).collect();
            assert_eq!(addresses.len(), count, "{subnet} is full");
            pod_interface(world, holder).pod_addresses.extend(&addresses);
            addresses
        })
    }

    fn remove_pod_address(&self, address: Ipv4Addr) {
        self.world(|world| {
            for interface in world.interfaces.values_mut() {
                interface.pod_addresses.remove(&address);
            }
        });
    }

    /// Adds a group with no instances.
    pub fn add_auto_scaling_group(&self, name: &str, health_check_type: HealthCheckType, tags: &[(&str, &str)]) {
        let group = AutoScalingGroup {
            name: name.into(),
            health_check_type,
            instances: BTreeSet::new(),
            target_groups: BTreeSet::new(),
            tags: owned(tags),
        };
        self.world(|world| world.auto_scaling_groups.insert(name.into(), group));
    }

    /// As on a scale-out, the instance gets the tag `aws:autoscaling:groupName` and joins the attached target groups.
    pub fn join_auto_scaling_group(&self, name: &str, instance: &str) {
        self.world(|world| {
            existing(&mut world.instances, instance).tags.insert("aws:autoscaling:groupName".into(), name.into());
            let group = existing(&mut world.auto_scaling_groups, name);
            group.instances.insert(instance.into());
            for arn in group.target_groups.clone() {
                if let Some(group) = world.target_groups.get(&arn) {
                    world.register(&arn, (instance.into(), group.port));
                }
            }
        });
    }
}
