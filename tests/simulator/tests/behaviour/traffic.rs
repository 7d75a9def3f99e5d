//! Where requests go, without sockets.

use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use aws_sdk_elasticloadbalancingv2::types::{LoadBalancerSchemeEnum, TargetTypeEnum};
use berth_simulator::{Backend, CertificateSpec, Health, KeyType, Request, Unreachable};

use crate::bed::*;

#[tokio::test]
async fn requests_are_matched_as_an_alb_would() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let (api, wild, one) = (bed.service("api").await, bed.service("wild").await, bed.service("one").await);
    let create = |priority, path, group| bed.create_rule(&site.listener, priority, path, forward(group));
    ok!(create(20, "/*", &wild).conditions(hosts(&["*.a.test", "other.test"])));
    ok!(create(10, "/api/*", &api).conditions(hosts(&["Shop.a.test"])));
    ok!(create(30, "/v?", &one));
    for (host, path, expected) in [
        ("shop.a.test", "/api/x/y", "api"),
        ("SHOP.a.test:80", "/api/", "api"),
        ("shop.a.test", "/x/../%61pi/./y", "api"),
        ("shop.a.test", "/API/x", "wild"),
        ("shop.a.test", "/api", "wild"),
        ("shop.a.test", "/api%2Fx", "wild"),
        ("deep.er.a.test", "/v1", "wild"),
        ("other.test", "/", "wild"),
        ("a.test", "/", "404"),
        ("a.test", "/v1?x=/y", "one"),
        ("a.test", "/v10", "404"),
    ] {
        assert_eq!(bed.answer(site.get(host, path)).await, expected, "{host}{path}");
    }
}

#[tokio::test]
async fn a_redirect_keeps_the_parts_left_out() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    bed.rule(&site.listener, 1, "/*", redirect("HTTPS", "443")).await;
    let response = bed.sim.send(&site.get("a.test", "/x?y=1")).await.unwrap();
    assert_eq!(response.status, 301);
    assert_eq!(response.headers["location"], "https://a.test:443/x?y=1");
}

#[tokio::test]
async fn the_first_hop_needs_a_route_a_rule_and_a_listener() {
    let bed = Bed::new().await;
    let office = bed.sim.add_security_group(&bed.net.vpc, "office", &[]);
    bed.sim.allow(&office, 80..=81, "198.51.100.0/24");
    let site = bed.site_from(bed.create_lb("a").set_security_groups(Some(vec![office]))).await;
    let from_office = || site.get("a.test", "/").client(Ipv4Addr::new(198, 51, 100, 7));
    assert_eq!(bed.answer(from_office()).await, "404");
    assert_eq!(bed.sim.resolve(&site.get("a.test", "/")), Err(Unreachable::Blocked));
    assert_eq!(bed.sim.resolve(&from_office().port(82)), Err(Unreachable::Blocked));
    assert_eq!(bed.sim.resolve(&from_office().port(81)), Err(Unreachable::NoListener));
    assert_eq!(bed.sim.resolve(&Request::http("gone.test", "a.test", "/")), Err(Unreachable::NoSuchName));

    let inside = bed.site_from(bed.create_lb("b").scheme(LoadBalancerSchemeEnum::Internal)).await;
    assert!(inside.dns.starts_with("internal-b-"));
    assert_eq!(bed.answer(inside.get("a.test", "/")).await, "404");
    let from_outside = inside.get("a.test", "/").client(Ipv4Addr::new(198, 51, 100, 7));
    assert_eq!(bed.sim.resolve(&from_outside), Err(Unreachable::NoRoute));
}

#[tokio::test]
async fn the_second_hop_needs_a_rule_and_a_backend() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let group = bed.group_from(bed.create_group("g").target_type(TargetTypeEnum::Instance).port(30080)).await;
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "503");
    ok!(bed.register(&group, &bed.node.id));
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "504");
    bed.sim.allow(&bed.back, 30000..=32767, &bed.front);
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "502");
    bed.sim.set_backend(&bed.node.id, 30080, Backend::named("node"));
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "node");
}

#[tokio::test]
async fn a_pod_is_guarded_by_its_own_interface() {
    let bed = Bed::new().await;
    let (site, group) = (bed.site("a").await, bed.group("g").await);
    let closed = bed.sim.add_security_group(&bed.net.vpc, "closed", &[]);
    let pod = bed.sim.allocate_pod_address(&bed.sim.add_interface(&bed.node.id, &bed.node.subnet, &[&closed]));
    bed.sim.set_backend(pod, POD_PORT, Backend::named("p"));
    ok!(bed.register(&group, &pod.to_string()));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "504");
    bed.sim.allow(&closed, POD_PORT..=POD_PORT, "10.0.0.0/16");
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "p");
}

#[tokio::test]
async fn unhealthy_targets_serve_only_when_none_is_healthy() {
    let bed = Bed::new().await;
    let (site, group, a, b) = (bed.site("a").await, bed.group("g").await, bed.pod("a"), bed.pod("b"));
    ok!(bed.register(&group, &a).targets(target(&b)));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    let resolve = || bed.sim.resolve(&site.get("a.test", "/")).unwrap();
    bed.sim.force_health(&a, POD_PORT, Some(Health::Unhealthy));
    assert_eq!(resolve().backend(), Some("b"));
    bed.sim.force_health(&b, POD_PORT, Some(Health::Unhealthy));
    assert_eq!((resolve().outcomes.len(), resolve().is_served()), (2, true));
}

#[tokio::test]
async fn an_empty_group_keeps_its_share() {
    let bed = Bed::new().await;
    let (site, full, empty) = (bed.site("a").await, bed.service("full").await, bed.group("empty").await);
    bed.rule(&site.listener, 1, "/", weighted(&[(&full, 3), (&empty, 1)])).await;
    assert!(!bed.sim.resolve(&site.get("a.test", "/")).unwrap().is_served());
    let mut failed = 0;
    for _ in 0..400 {
        failed += usize::from(bed.answer(site.get("a.test", "/")).await == "503");
    }
    assert!((70..130).contains(&failed), "{failed} of 400");
}

#[tokio::test(start_paused = true)]
async fn the_certificate_is_chosen_by_name_and_checked() {
    let bed = Bed::new().await;
    let soon = SystemTime::now() + Duration::from_secs(3600);
    let default = bed.sim.add_certificate(CertificateSpec::new(["default.test"]).not_after(soon));
    let (site, wild, rsa) = (bed.site("a").await, bed.issue("*.a.test"), bed.issue("b.test"));
    let ecdsa = bed.sim.add_certificate(CertificateSpec::new(["b.test"]).key_type(KeyType::EcP256));
    let listener = bed.listener(bed.create_https(&site.arn, &default)).await;
    for arn in [&wild, &ecdsa, &rsa] {
        ok!(bed.add_certificate(&listener, arn));
    }
    let shown = |host| bed.sim.resolve(&Request::https(&site.dns, host, "/")).map(|found| found.certificate.unwrap());
    assert_eq!([shown("x.a.test"), shown("b.test"), shown("default.test")], [Ok(wild), Ok(ecdsa), Ok(default.clone())]);
    assert_eq!(shown("x.y.a.test"), Err(Unreachable::BadCertificate(default.clone())));
    assert_eq!(bed.sim.resolve(&site.get("b.test", "/").port(443)), Err(Unreachable::WrongProtocol));
    wait(7200).await;
    assert_eq!(shown("default.test"), Err(Unreachable::BadCertificate(default)));
}
