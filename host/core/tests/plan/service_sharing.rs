//! Several Services on one load balancer, changes that take a new one, and addresses that only one can have.

use berth_core::model::*;
use berth_core::text::list;

use crate::balanced::*;
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

const C: &str = "Service:c";
const NAMED: &str = "berth.dev/group";

fn with_eips(name: &str, numbers: &[u8]) -> Balanced {
    service(name).with("scheme", PUBLIC).with(EIPS, &list(numbers.iter().map(|n| format!("eipalloc-0000000{n}"))))
}

/// The last digit of each Elastic IP at the address that it shows.
fn eips(world: &World, name: &str) -> String {
    world.published(name).mappings.values().filter_map(|it| it.elastic_ip.as_ref()?.chars().last()).collect()
}

#[test]
fn services_share_while_their_ports_differ_and_never_with_an_ingress() {
    let manifests = || [service(A), service(B).tcp(&[81]), service(C).tcp(&[]).udp(&[80])];
    let world = World::under(together("split")).balancing(manifests()).serving([ingress("d")]);
    assert_eq!([A, B, C, "d"].map(|it| world.listeners(it)), ["TCP:80, TCP:81", "TCP:80, TCP:81", "UDP:80", "HTTP:80"]);

    let world = World::under(together("refuse")).balancing(manifests()).serving([ingress("d")]);
    world.assert_says(C, "Accepted", "Service/a/a already has port 80");
    world.assert_says("d", "Accepted", "its type would be application, but is network there");
    let world = world.balancing([service(A).tcp(&[80, 81])]);
    world.assert_says(A, "Accepted", "Service/b/b already has port 81");
    let world = world.balancing([service(A).tcp(&[82])]);
    assert_eq!((world.listeners(C).as_str(), world.count()), ("UDP:80, TCP:81, TCP:82", 1));
}

#[test]
fn sharing_never_widens_source_ranges() {
    let (narrow, open) = (|| service(A).ranges("10.0.0.0/8"), || service(B).tcp(&[81]));
    let world = World::under(together("split")).balancing([narrow(), open()]);
    assert_eq!((world.ranges(A).as_str(), world.count()), ("10.0.0.0/8", 2));

    let named =
        |all: [Balanced; 2]| all.into_iter().fold(World::new(), |world, it| world.balancing([it.with(NAMED, "g")]));
    named([open(), narrow()]).assert_says(A, "Accepted", "its source ranges would be 10.0.0.0/8, but is anywhere");
    let exempt = open().ranges("10.0.0.0/8").with("inbound-sg-rules-on-private-link-traffic", "off");
    named([exempt, narrow()]).assert_says(A, "Accepted", "sources that Service/a/a does not state");
    let to_pods = open().with("nlb-target-type", "ip");
    named([narrow().with("disable-nlb-sg", "true"), to_pods]).assert_says(B, "Accepted", "preserve_client_ip");

    let mut world = named([narrow(), open()]);
    world.front(A).deleting = true;
    world.rest();
    assert_eq!(list(world.admitted(world.published(B), 81)), "10.0.0.0/8");
}

#[test]
fn a_policy_overrides_by_either_kind_of_key_and_never_widens() {
    let under = |key, value, manifest| World::under(by_certificate().imposing(key, value)).balancing([manifest]);
    for key in [CIDRS, "service.beta.kubernetes.io/load-balancer-source-ranges"] {
        assert_eq!(under(key, "10.1.0.0/16", service(A)).ranges(A), "10.1.0.0/16");
        assert_eq!(under(key, "10.0.0.0/7", service(A).ranges("10.0.0.0/8")).verdict(A), "OverrideRejected");
    }
    let bare = "service.beta.kubernetes.io/aws-load-balancer-disable-nlb-sg";
    assert_eq!(under(bare, "true", service(A).ranges("10.0.0.0/8")).verdict(A), "OverrideRejected");
    assert!(!under(bare, "true", service(A)).serving([ingress("b")]).published("b").security_groups.is_empty());
    let fixed = under("service.beta.kubernetes.io/aws-load-balancer-eip-allocations", "eipalloc-00000001", service(A));
    assert_eq!(fixed.verdict(A), "WaitingForPolicy");
}

#[test]
fn each_type_has_its_own_quotas() {
    let mut world = World::under(together("split"));
    [Quota::LoadBalancers, Quota::NetworkLoadBalancers].into_iter().for_each(|quota| world.limit(quota, 1));
    world.limit(Quota::NetworkListeners, 2);
    let world = world.serving([ingress("d")]).balancing([service(A), service(B).tcp(&[81]), service(C).tcp(&[82])]);
    assert_eq!([A, B, "d"].map(|name| world.verdict(name)), ["Accepted"; 3]);
    world.assert_says(C, "Accepted", "network-load-balancers (1)");
}

#[test]
fn what_cannot_change_in_place_is_a_move_at_once() {
    let public = || service(A).with("scheme", PUBLIC);
    for grouped in [false, true] {
        let dress = |it: Balanced| if grouped { it.with(NAMED, "g") } else { it };
        let mut world = World::new().with_subnets().balancing([dress(service(A))]);
        let bare = public().with("disable-nlb-sg", "true");
        for (next, wanted) in [(public(), ""), (with_eips(A, &[1, 2]), "12"), (with_eips(A, &[3, 4]), "34"), (bare, "")]
        {
            let old = world.address(A);
            world.put(dress(next));
            world.run();
            assert!(world.address(A) != old && world.at(&old).unwrap().listeners.contains_key(&80), "{wanted}");
            world.rest();
            assert_eq!((eips(&world, A).as_str(), world.count(), world.verdict(A)), (wanted, 1, "Accepted"));
        }
    }
}

#[test]
fn a_change_that_needs_an_address_twice_is_refused_and_the_old_one_serves() {
    for grouped in [false, true] {
        let dress = |it: Balanced| if grouped { it.with(NAMED, "g") } else { it };
        let mut world = World::new().with_subnets().balancing([dress(with_eips(A, &[1, 2]))]);
        let address = world.address(A);
        for edit in [with_eips(A, &[1, 3]), with_eips(A, &[2, 1]), with_eips(A, &[1, 2]).with("disable-nlb-sg", "true")]
        {
            world.put(dress(edit));
            world.rest();
            assert_eq!(
                (world.verdict(A), world.address(A), &world.writes[..]),
                ("AddressInUse", address.clone(), &[][..])
            );
            world.assert_says(A, "Accepted", "eipalloc-00000001");
        }
        let three = with_eips(A, &[1, 2, 3]).with("subnets", "subnet-assumed-public-a,subnet-assumed-public-b,c");
        let world = world.balancing([dress(three)]);
        assert_eq!((world.address(A), eips(&world, A).as_str()), (address, "312"));
    }
}

#[test]
fn an_address_passes_to_another_service_once_its_load_balancer_is_gone() {
    let mut world = World::new().with_subnets().balancing([with_eips(A, &[1, 2]), with_eips(B, &[2, 3])]);
    world.assert_says(
        B,
        "Accepted",
        "eipalloc-00000002 can be on only one load balancer at a time, and that of Service/a/a",
    );
    world.front(A).deleting = true;
    world.wait_checking(1800, &mut |world| assert!(world.count() <= 1));
    assert_eq!(eips(&world, B), "23");
}

#[test]
fn a_new_policy_keeps_a_load_balancer_that_has_addresses() {
    let mut world = World::new().with_subnets().balancing([with_eips(A, &[1, 2]), with_eips(B, &[3, 4]).tcp(&[81])]);
    for policy in [together("split"), together("refuse"), by_certificate()] {
        world.policy = policy;
        world.rest();
        assert_eq!([A, B].map(|name| eips(&world, name)), ["12", "34"]);
    }
    assert_eq!(world.writes.iter().filter(|it| it.to_string().contains("create")).count(), 0);
}

#[test]
fn an_address_that_aws_rejects_can_be_mended() {
    let mut world = World::new().with_subnets();
    world.poison = Some("eipalloc-00000009");
    world.put(with_eips(A, &[1, 9]));
    world.run();
    assert_eq!(world.count(), 0);
    assert_eq!(eips(&world.balancing([with_eips(A, &[1, 2])]), A), "12");
}
