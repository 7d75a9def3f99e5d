//! Which instances are registered directly in `nodes` mode.

use berth_core::model::{Known, TargetType};

use crate::fixtures::pairs;
use crate::world::{NOTHING, POLL, World, writes};

fn proxied() -> World {
    let mut world = World::new();
    world.group("proxy", "nodes", TargetType::Instance, 9999);
    world
}

fn attached(instances: &[&str]) -> World {
    let mut world = proxied();
    world.worker_group("workers", instances).target_groups.insert("proxy".into());
    instances.iter().for_each(|instance| world.plant("proxy", instance, 9999));
    world
}

fn read_auto_scaling_groups(world: &mut World) {
    world.wait(1);
    world.auto_scaling().read_at = world.now;
}

#[test]
fn instances_of_a_group_that_will_be_attached_are_pending_and_left_to_it() {
    let mut world = proxied();
    world.worker_group("workers", &["i-1", "i-2"]).instances.insert("i-3".into(), false);
    world.node("i-1");
    world.wishes.watch_health.insert("proxy".into());
    assert_eq!(writes(world.settle()), NOTHING);
    assert_eq!(world.health("proxy"), Some((0, 2, 0)));
    world.plant("proxy", "i-1", 9999);
    world.wait(POLL);
    assert_eq!(world.health("proxy"), Some((1, 1, 0)));
}

#[test]
fn instances_of_a_group_that_cannot_be_attached_are_registered() {
    let mut world = proxied();
    world.worker_group("checked", &["i-1"]).elb_health_checks = true;
    world.worker_group("checked", &[]).instances.insert("i-2".into(), false);
    world.worker_group("full", &["i-3"]).target_groups =
        (0..50).map(|number| format!("other-{number}").into()).collect();
    assert_eq!(writes(world.settle()), ["register proxy i-1:9999, i-3:9999"]);
    world.worker_group("checked", &[]).instances.insert("i-1".into(), false);
    assert_eq!(world.settle(), ["deregister proxy i-1:9999"]);
}

#[test]
fn only_workers_outside_every_auto_scaling_group_are_registered_as_nodes() {
    let mut world = attached(&["i-1"]);
    world.worker_group("etcd", &["i-2"]);
    world.wishes.worker_groups = Some(["workers".to_owned()].into());
    for node in ["i-1", "i-2", "i-3"] {
        world.node(node);
    }
    world.node("i-4").labels = pairs("node-role.kubernetes.io/control-plane", "");
    world.node("i-5").labels = pairs("node-role.kubernetes.io/master", "");
    assert_eq!(writes(world.settle()), ["register proxy i-3:9999"]);
    read_auto_scaling_groups(&mut world);
    world.node("i-3").taints.push("karpenter.sh/disrupted".into());
    assert_eq!(world.settle(), ["deregister proxy i-3:9999"]);
}

#[test]
fn what_an_attached_group_manages_is_never_deregistered() {
    let mut world = attached(&["i-1", "i-2"]);
    world.node("i-1").taints.push("ToBeDeletedByClusterAutoscaler".into());
    world.worker_group("workers", &[]).instances.insert("i-2".into(), false);
    world.wishes.worker_groups = Some([].into());
    read_auto_scaling_groups(&mut world);
    assert_eq!(writes(world.wait(900)), NOTHING);
}

#[test]
fn an_unknown_instance_goes_only_after_a_later_read_of_the_groups() {
    let mut world = attached(&["i-1"]);
    world.plant("proxy", "i-launched", 9999);
    world.node("i-launched").ready = Some(false);
    world.plant("proxy", "i-stray", 9999);
    world.wishes.watch_health.insert("proxy".into());
    assert_eq!(writes(world.wait(60)), NOTHING);

    world.worker_group("workers", &["i-launched"]);
    world.auto_scaling().read_at = world.now;
    assert_eq!(writes(world.settle()), ["deregister proxy i-stray:9999"]);
}

#[test]
fn a_scale_in_writes_nothing() {
    let mut world = attached(&["i-1", "i-2"]);
    read_auto_scaling_groups(&mut world);
    world.worker_group("workers", &[]).instances.remove("i-2");
    world.targets.get_mut("proxy").unwrap().pop_last();
    assert_eq!(world.settle(), ["read proxy"]);
}

#[test]
fn instances_that_a_detachment_deregisters_are_registered_again() {
    let mut world = attached(&["i-1"]);
    world.settle();
    world.worker_group("workers", &[]).elb_health_checks = true;
    world.worker_group("workers", &[]).target_groups.clear();
    assert_eq!(writes(world.wait(20)), NOTHING);
    world.targets.clear();
    assert_eq!(writes(world.wait(POLL)), ["register proxy i-1:9999"]);
}

#[test]
fn nothing_is_written_while_the_groups_are_unknown() {
    let changes: [fn(&mut World); 2] =
        [|world| world.wishes.worker_groups = None, |world| world.inventory.auto_scaling_groups = Known::default()];
    for change in changes {
        let mut world = attached(&["i-1"]);
        world.plant("proxy", "i-stray", 9999);
        world.node("i-2");
        change(&mut world);
        assert_eq!(writes(world.wait(900)), NOTHING);
    }
}
