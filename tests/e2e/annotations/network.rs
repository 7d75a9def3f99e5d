//! Subnets, IP address types, security groups and sources.

use std::collections::BTreeSet;
use std::net::IpAddr;

use berth_simulator::{Request, Routing};
use berth_testbed::scene::Scene;

use crate::support::{WEB, only, web};

/// Those of these clients that the backend answers.
fn served(scene: &Scene, clients: &[&str]) -> String {
    let Some(dns_name) = only(scene, |it| Some(it.dns_name.clone())) else { return String::new() };
    let is_served = |client: &&str| {
        let request = Request::http(&dns_name, "shop.example.com", "/").client(client.parse::<IpAddr>().unwrap());
        scene.aws.resolve(&request).is_ok_and(|resolution| resolution.is_served())
    };
    clients.iter().copied().filter(is_served).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn the_address_type_ranges_and_prefix_lists_decide_who_is_served() {
    let scene = Scene::start(&["--default-scheme", "internet-facing"]).await;
    scene.services("shop", &["web"]).await;
    let office = scene.aws.add_prefix_list("office", 2, &["192.0.2.0/24"]);
    let partner = scene.aws.add_prefix_list("partner", 2, &["198.51.100.0/24"]);
    let read = || served(&scene, &["192.0.2.1", "198.51.100.1", "2001:db8:a::1", "2001:db8:b::1"]);
    let typed = |kind| web().with("ip-address-type", kind);
    let lists = "security-group-prefix-lists";
    for (ingress, wanted) in [
        (typed("dualstack").with("inbound-cidrs", "2001:db8:a::/48").with(lists, &office), "192.0.2.1 2001:db8:a::1"),
        (
            typed("dualstack").with("inbound-cidrs", "2001:db8:b::/48").with(lists, &partner),
            "198.51.100.1 2001:db8:b::1",
        ),
        (typed("dualstack-without-public-ipv4"), "2001:db8:a::1 2001:db8:b::1"),
        (web(), "192.0.2.1 198.51.100.1"),
    ] {
        scene.edit(&ingress, read, wanted).await;
    }
    web().with(lists, "pl-00000000000000000").apply(&scene).await;
    scene.expect_warning(WEB, &["AWS rejects it", "pl-00000000000000000"]).await;
    assert_eq!(read(), "192.0.2.1 198.51.100.1");
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn named_security_groups_replace_the_managed_one_and_stay_untouched() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let [office, vpn] = [("office", "10.1.0.0/16"), ("vpn", "10.2.0.0/16")].map(|(name, range)| {
        let id = scene.aws.add_security_group(&scene.network.vpc, name, &[("Name", name)]);
        scene.aws.allow(&id, 80..=80, range);
        id
    });
    scene.aws.allow(&scene.node_security_group, 0..=u16::MAX, &vpn);
    let before = [&office, &vpn].map(|id| scene.aws.security_group(id));
    let read = || {
        let attached = only(&scene, |it| Some(it.security_groups.len())).unwrap_or_default();
        format!("{} by {attached}", served(&scene, &["10.1.0.1", "10.2.0.1"]))
    };
    let managed = web().with("security-groups", "office").with("manage-backend-security-group-rules", "true");
    scene.edit(&managed, read, "10.1.0.1 by 2").await;
    let zalando = web().with("zalando.org/aws-load-balancer-security-group", &vpn);
    scene.edit(&zalando, read, "10.2.0.1 by 1").await;
    scene.assert_silent_during(scene.berth.restart(&[])).await;
    scene.edit(&web(), read, "10.1.0.1 10.2.0.1 by 2").await;
    assert_eq!([&office, &vpn].map(|id| scene.aws.security_group(id)), before);

    let own = scene.load_balancer(WEB).await.security_groups.pop_first().unwrap();
    web().with("security-groups", &own).apply(&scene).await;
    scene.expect_warning(WEB, &[&own, "managed by Berth"]).await;
}

#[tokio::test]
async fn subnets_change_in_place_and_go_back_to_the_discovered_ones() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let discovered: BTreeSet<_> = scene.network.private_subnets.iter().cloned().collect();
    let two: Vec<_> = scene.network.private_subnets[..2].to_vec();
    let read = || only(&scene, |it| Some(it.subnets.clone())).unwrap_or_default();
    scene.edit(&web().with("subnets", &two.join(", ")), read, BTreeSet::from_iter(two)).await;
    scene.assert_silent_during(scene.berth.restart(&[])).await;

    let named = web().with("subnets", "edge");
    named.apply(&scene).await;
    scene.expect_warning(WEB, &["the VPC has no subnet \"edge\"", "last accepted"]).await;
    let edge = [("a", "10.0.48.0/24"), ("b", "10.0.49.0/24")].map(|(zone, range)| {
        let zone = format!("{}{zone}", scene.aws.config().region);
        scene.aws.add_subnet(&scene.network.vpc, &zone, range, Routing::Private, &[("Name", "edge")])
    });
    scene.edit(&named, read, BTreeSet::from(edge)).await;
    scene.edit(&web(), read, discovered).await;
    scene.expect_backend(WEB, "http://shop.example.com/", WEB).await;
}
