//! Schemes, security groups, and who can reach what.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use berth_simulator::{Fault, Request, Scheme, Source, Unreachable};
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene, Watch};
use serde_json::json;

const OFFICE: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 7);
const STRANGER: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 99);

/// The source group and the ports of each rule that Berth has added for the workers.
fn grants(scene: &Scene) -> Vec<(String, (u16, u16))> {
    let rules = scene.aws.security_group(&scene.node_security_group).unwrap().rules;
    let grants = rules.into_iter().filter_map(|rule| match rule.source {
        Source::Group(id) if id == scene.node_security_group => None,
        Source::Group(id) => Some((id, rule.ports.unwrap())),
        Source::Cidr(range) => panic!("the workers were opened to {range}"),
        Source::PrefixList(id) => panic!("the workers were opened to {id}"),
    });
    grants.collect()
}

/// From now on, no call may leave this host open to a stranger on any load balancer.
fn keep_from_strangers(scene: &Scene, host: &'static str) {
    scene.aws.observe(move |aws, call| {
        for load_balancer in aws.load_balancers() {
            let outcome = aws.resolve(&Request::https(&load_balancer.dns_name, host, "/").client(STRANGER));
            assert!(!outcome.is_ok_and(|it| it.rule.is_some()), "a stranger reaches {host} after {call}");
        }
    });
}

#[tokio::test]
async fn only_an_internet_facing_load_balancer_is_reached_from_outside_and_all_use_one_backend_group() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let public = |name: &str| Ingress::site(name, "web").with("scheme", "internet-facing");
    public("one").apply(&scene).await;
    public("two").apply(&scene).await;
    Ingress::host("shop/inner", "inner.example.com", "web").apply(&scene).await;
    let network = &scene.network;
    for (name, scheme, subnets, from_outside) in [
        ("one", Scheme::InternetFacing, &network.public_subnets, Ok(true)),
        ("two", Scheme::InternetFacing, &network.public_subnets, Ok(true)),
        ("inner", Scheme::Internal, &network.private_subnets, Err(Unreachable::NoRoute)),
    ] {
        let (id, url) = (format!("shop/{name}"), format!("http://{name}.example.com/"));
        scene.expect_backend(&id, &url, "shop/web").await;
        let load_balancer = scene.load_balancer(&id).await;
        assert_eq!((load_balancer.scheme, load_balancer.subnets), (scheme, subnets.iter().cloned().collect()));
        let outcome = scene.aws.resolve(&scene.request(&id, &url).await.client(STRANGER));
        assert_eq!(outcome.map(|it| it.is_served()), from_outside);
    }
    scene.assert_converged().await;

    let [(backend, ports)] = &grants(&scene)[..] else { panic!("{:?}", grants(&scene)) };
    assert_eq!(*ports, (8080, 8080));
    assert_eq!(scene.aws.security_group(backend).unwrap().rules, []);
    let all = scene.aws.load_balancers();
    assert!(all.iter().all(|one| one.security_groups.len() == 2 && one.security_groups.contains(backend)));
    assert_eq!(all.iter().flat_map(|one| &one.security_groups).collect::<BTreeSet<_>>().len(), 4);
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_given_security_group_is_used_untouched_until_an_ingress_states_its_own_ranges() {
    let scene = Scene::unstarted(berth_simulator::Config::quick()).await;
    let given = scene.aws.add_security_group(&scene.network.vpc, "given", &[]);
    scene.aws.allow(&given, 80..=80, "0.0.0.0/0");
    let before = scene.aws.security_group(&given);
    scene.berth.start(&["--security-group", &given, "--default-scheme=internet-facing"]);
    scene.services("shop", &["web"]).await;
    let ingress = Ingress::host("shop/web", "shop.example.com", "web");
    ingress.apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    let groups = [given.clone(), grants(&scene).remove(0).0].into();
    assert_eq!(scene.load_balancer("shop/web").await.security_groups, groups);

    let request = scene.request("shop/web", "http://shop.example.com/").await;
    let watch = Watch::start(&scene.aws, [(request.clone().client(OFFICE), &["shop/web"][..])]);
    ingress.clone().with("inbound-cidrs", "198.51.100.0/24").apply(&scene).await;
    eventually("others are blocked", || async { scene.aws.resolve(&request) == Err(Unreachable::Blocked) }).await;
    scene.assert_converged().await;
    ingress.apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/", "shop/web")]).await;
    scene.assert_converged().await;
    assert_eq!(scene.load_balancer("shop/web").await.security_groups, groups);
    assert_eq!(scene.aws.security_group(&given), before);
    watch.end();
}

#[tokio::test]
async fn inbound_cidrs_block_other_clients_and_sharing_a_certificate_never_widens_them() {
    let scene = Scene::start(&["--default-scheme=internet-facing"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    keep_from_strangers(&scene, "admin.example.com");
    keep_from_strangers(&scene, "inner.example.com");
    let named = |name: &str| Ingress::site(name, "web").certificate(&certificate);
    named("www").apply(&scene).await;
    scene.expect("shop/www", &[("https://www.example.com/", "shop/web")]).await;
    named("admin").with("inbound-cidrs", "198.51.100.0/24").apply(&scene).await;
    named("inner").with("scheme", "internal").apply(&scene).await;
    scene.expect("shop/inner", &[("https://inner.example.com/", "shop/web")]).await;

    let admin = scene.request("shop/admin", "https://admin.example.com/").await;
    let from = |client| scene.aws.resolve(&admin.clone().client(client)).map(|it| it.is_served());
    eventually("the office is served", || async { from(OFFICE) == Ok(true) }).await;
    assert_eq!(from(STRANGER), Err(Unreachable::Blocked));
    assert_eq!(scene.aws.load_balancers().len(), 3);

    // It narrows its access in the very edit that adds a host, so that host must never be on the open side.
    keep_from_strangers(&scene, "secret.example.com");
    named("www").prefix("secret.example.com", "/", "web").with("inbound-cidrs", "192.0.2.0/24").apply(&scene).await;
    eventually("the new host is served to its own range", || async {
        let request = scene.request("shop/www", "https://secret.example.com/").await;
        scene.aws.resolve(&request.client(Ipv4Addr::new(192, 0, 2, 1))).is_ok_and(|it| it.is_served())
    })
    .await;
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_named_group_is_not_opened_by_a_newcomer_or_by_the_member_that_closed_it_leaving() {
    let scene = Scene::start(&["--default-scheme=internet-facing"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.services("shop", &["web"]).await;
    keep_from_strangers(&scene, "heir.example.com");
    let member = |name: &str| {
        let ingress = Ingress::site(name, "web");
        ingress.certificate(&certificate).group("office")
    };
    member("founder").with("inbound-cidrs", "198.51.100.0/24").apply(&scene).await;
    scene.expect_state("shop/founder", "Serving").await;
    member("heir").apply(&scene).await;
    member("open").with("inbound-cidrs", "0.0.0.0/0").apply(&scene).await;
    scene.expect_warning("shop/open", &["inbound-cidrs", "198.51.100.0/24"]).await;
    let heir = scene.request("shop/heir", "https://heir.example.com/").await.client(OFFICE);
    eventually("the heir is served", || async { scene.aws.resolve(&heir).is_ok_and(|it| it.is_served()) }).await;

    scene.delete("shop/founder").await;
    scene.assert_converged().await;
    scene.expect_state("shop/open", "Refused").await;
    assert_eq!(scene.aws.resolve(&heir).unwrap().backend(), Some("shop/web"));
}

#[tokio::test]
async fn a_backend_on_a_new_port_is_added_and_removed_while_security_group_reads_lag() {
    const LAG: Duration = Duration::from_secs(2);
    let scene = Scene::start(&[]).await;
    let names = ["p1", "p2", "p3", "p4", "p5", "p6"];
    for (name, port) in names.iter().zip(8001..) {
        scene.service_with_ports("shop", name, &[("http", 80, json!(port))]).await;
    }
    let with = |count: usize| {
        let rule = |ingress: Ingress, name: &&str| ingress.prefix("shop.example.com", &format!("/{name}"), name);
        names[..count].iter().fold(Ingress::new("shop/web"), rule)
    };
    let expect_grants = async |wanted: &[(u16, u16)]| {
        let check = || async {
            let found: BTreeSet<_> = grants(&scene).into_iter().map(|(_, ports)| ports).collect();
            if found.iter().eq(wanted) { Ok(()) } else { Err(found) }
        };
        eventually("the workers admit just the ports in use", check).await;
    };
    let singly = [(8001, 8001), (8002, 8002), (8003, 8003), (8004, 8004), (8005, 8005)];
    with(5).apply(&scene).await;
    expect_grants(&singly).await;
    let urls = [("http://shop.example.com/p1", &["shop/p1"][..]), ("http://shop.example.com/p5", &["shop/p5"])];
    let watch = scene.watch("shop/web", &urls).await;
    scene.settle().await;
    let earlier = scene.aws.writes().len();

    scene.aws.inject(Fault::late_visibility("AuthorizeSecurityGroupIngress", LAG));
    with(6).apply(&scene).await;
    scene.expect("shop/web", &[("http://shop.example.com/p6", "shop/p6")]).await;
    expect_grants(&[(8001, 8006)]).await;
    with(5).apply(&scene).await;
    expect_grants(&singly).await;
    scene.assert_converged().await;
    watch.end();

    let mut granted = Duration::ZERO;
    for call in scene.aws.writes().iter().skip(earlier).filter(|call| call.error_code().is_none()) {
        match call.action.as_str() {
            "AuthorizeSecurityGroupIngress" => granted = call.time,
            "RevokeSecurityGroupIngress" => assert!(call.time >= granted + LAG, "before a read could confirm: {call}"),
            _ => {}
        }
    }
}
