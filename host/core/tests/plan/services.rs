//! Which Services are claims, and how they come and go.

use std::sync::Arc;

use berth_core::forecast::{assume, forecast};
use berth_core::model::*;
use berth_core::text::list;
use serde_json::json;

use crate::balanced::*;
use crate::manifests::*;
use crate::policies::by_certificate;
use crate::world::{World, known};

const CLOUD: &str = "service.kubernetes.io/load-balancer-cleanup";

#[test]
fn a_service_is_served_beside_an_ingress_of_its_name_and_leaves_nothing_behind() {
    let mut world = World::new().balancing([service(A).udp(&[53])]).serving([ingress("a")]);
    assert_eq!((world.listeners(A).as_str(), world.listeners("a").as_str()), ("UDP:53, TCP:80", "HTTP:80"));
    let found = world.published(A);
    assert_eq!((found.load_balancer_type, found.scheme), (LoadBalancerType::Network, Scheme::Internal));
    assert_eq!(world.front(A).finalizers, ["berth.dev/berth"]);

    world.front(A).deleting = true;
    world.run();
    assert!(world.snapshot.cluster.services.is_empty() && world.verdict("a") == "Accepted");
    world.delete("a");
    world.rest();
    world.assert_empty();
}

#[test]
fn what_is_not_claimed_is_listed_with_what_would_claim_it() {
    let typed = |kind| service(A).class(None).with("type", kind);
    let held = |it: Balanced| it.front(|front| front.finalizers = vec![CLOUD.to_owned()]);
    for (manifest, by_default, with_flag) in [
        (service(A), "", ""),
        (service(A).with("type", "nlb"), "", ""),
        (typed("external"), "--claim-annotated-services would", ""),
        (typed("nlb-ip"), "--claim-annotated-services would", ""),
        (typed("nlb"), "loadBalancerClass: berth.dev/nlb", "loadBalancerClass: berth.dev/nlb"),
        (typed("external").class(Some("a.io/b")), "--load-balancer-class a.io/b", "--load-balancer-class a.io/b"),
        (held(typed("external")), CLOUD, CLOUD),
        (held(service(A)), CLOUD, CLOUD),
    ] {
        for (flag, words) in [(false, by_default), (true, with_flag)] {
            let mut world = World::new();
            world.snapshot.options.claim_annotated_services = flag;
            world.put(manifest.clone());
            let why = world.run().unclaimed.remove(&id(A)).unwrap_or_default();
            assert!(why.contains(words) && why.is_empty() == words.is_empty(), "{why:?} for {words:?}");
            assert_eq!(world.count(), usize::from(words.is_empty()));
        }
    }
}

#[test]
fn only_its_own_edit_lets_a_service_go() {
    let annotated = || service(A).class(None).with("type", "external");
    let start = |manifest| {
        let mut world = World::new();
        world.snapshot.options.claim_annotated_services = true;
        world.balancing([manifest])
    };
    for (before, after) in [
        (service(A), service(A).class(Some("a.io/b"))),
        (service(A), service(A).class(None).spec(|spec| spec.service_type = "ClusterIP".to_owned())),
        (annotated(), annotated().with("type", "nlb")),
    ] {
        start(before).balancing([after]).assert_empty();
    }
    for manifest in [service(A), annotated()] {
        let mut world = start(manifest);
        world.front(A).finalizers.push(CLOUD.to_owned());
        world.rest();
        assert_eq!(world.verdict(A), "Accepted");
        world.snapshot.options.claim_annotated_services = false;
        world.snapshot.options.load_balancer_classes = ["a.io/b".to_owned()].into();
        world.rest();
        assert_eq!((world.verdict(A), world.listeners(A).as_str()), ("OutOfView", "TCP:80"));
    }
}

#[test]
fn the_type_nlb_is_public_unless_someone_says_otherwise() {
    let nlb = || service(A).with("type", "nlb");
    let scheme = |world: World, manifest| world.balancing([manifest]).published(A).scheme;
    assert_eq!(scheme(World::new(), nlb()), Scheme::InternetFacing);
    assert_eq!(scheme(World::new(), nlb().with("internal", "true")), Scheme::Internal);
    assert_eq!(scheme(World::new().balancing([service(A)]), nlb()), Scheme::Internal);
    let mut private = World::new();
    private.snapshot.options.default_scheme = Some(Scheme::Internal);
    assert_eq!(scheme(private, nlb()), Scheme::Internal);
}

#[test]
fn an_internal_service_that_drops_its_type_with_its_scheme_stays_internal() {
    let world = World::new().balancing([service(A).with("type", "nlb").with("internal", "true")]);
    let address = world.address(A);
    let world = world.balancing([service(A)]);
    assert_eq!((world.published(A).scheme, world.address(A)), (Scheme::Internal, address));
    let public = World::new().balancing([service(A).with("type", "nlb")]).balancing([service(A)]);
    assert_eq!(public.published(A).scheme, Scheme::InternetFacing);
}

#[test]
fn ports_that_the_given_groups_do_not_admit_are_named() {
    let start = |other_rules| {
        let mut world = World::new();
        let permission = Permission::tcp(Source::Range("0.0.0.0/0".parse().unwrap()), 443, 443);
        let rules = vec![SecurityGroupRule { permission, ours: false, confirmed: true }];
        let group = SecurityGroup { rules, other_rules, ..SecurityGroup::default() };
        known(&mut world.snapshot.inventory.security_groups).insert("sg-stack".into(), group);
        world.snapshot.network.security_groups = vec!["sg-stack".into()];
        world.snapshot.options.target_mode = TargetMode::Nodes;
        world.balancing([service(A).tcp(&[443, 5432]).udp(&[53]), service(B).tcp(&[443])])
    };
    let world = start(0);
    world.assert_says(A, "Warned", "no rule of sg-stack admits clients to UDP:53, TCP:5432;");
    assert_eq!((world.condition(B, "Warned"), start(1).condition(A, "Warned")), (None, None));
    let world = world.balancing([service(A).tcp(&[443, 5432]).ranges("0.0.0.0/0")]);
    assert_eq!(list(world.admitted(world.published(A), 5432)), "0.0.0.0/0");
    assert_eq!(world.condition(A, "Warned"), None);
}

#[test]
fn a_bad_edit_or_a_lost_record_changes_nothing() {
    let mut world = World::new().balancing([service(A).ranges("10.0.0.0/8")]);
    let address = world.address(A);
    world.put(service(A).with("healthcheck-interval", "1"));
    world.rest();
    world.assert_says(A, "Accepted", "Service a/a: service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval");
    world.put(service(A).ranges("10.0.0.0/8"));
    world.snapshot.records = Records::default();
    world.rest();
    assert_eq!((world.address(A), world.ranges(A).as_str(), &world.writes[..]), (address, "10.0.0.0/8", &[][..]));
}

#[test]
fn the_operator_speaks_to_each_kind_in_its_own_keys() {
    let mut world = World::new();
    let rules = json!({
        "defaults": {SCHEME: PUBLIC, format!("{NLB}healthcheck-interval"): "20", PIN: "true"},
        "classes": {"berth.dev/nlb": {"imposed": {
            "service.beta.kubernetes.io/load-balancer-source-ranges": "10.0.0.0/8",
            format!("{NLB}target-group-attributes"): "proxy_protocol_v2.enabled=true",
        }}},
    });
    world.snapshot.options.annotations = serde_json::from_value(rules).unwrap();
    berth_core::claims::check_rules(&world.snapshot.options.annotations).unwrap();
    let own = service(A).ranges("0.0.0.0/0").with("target-group-attributes.80", "proxy_protocol_v2.enabled=false");
    let mut world = world.balancing([own]).serving([ingress("b")]);
    assert_eq!([A, "b"].map(|name| world.published(name).scheme), [Scheme::Internal, Scheme::InternetFacing]);
    assert_eq!([A, "b"].map(|name| world.ranges(name)), ["10.0.0.0/8", "0.0.0.0/0"]);
    let config = world.placement(A).spec.current().unwrap();
    let settings = &config.relays[0].settings;
    assert!(config.pinned && settings.health_check.interval_seconds == Some(20));
    assert_eq!(settings.attributes["proxy_protocol_v2.enabled"], "true");
    assert_eq!(world.plan().troubles, [""; 0]);

    let misspelt = serde_json::from_value(json!({"imposed": {format!("{NLB}shceme"): "internal"}})).unwrap();
    assert!(berth_core::claims::check_rules(&misspelt).unwrap_err().contains(&format!("did you mean {NLB}scheme?")));
}

#[test]
fn a_forecast_needs_no_subnets_or_node_ports() {
    let mut world = World::new();
    let three = "eipalloc-00000001,eipalloc-00000002,eipalloc-00000003";
    world.put(service(A).with("type", "nlb").with(EIPS, three).front(|front| front.local = true));
    Arc::make_mut(world.snapshot.cluster.services.values_mut().next().unwrap()).ports[0].node_port = None;
    assume(&mut world.snapshot);
    let report = json!(forecast(&world.snapshot, &by_certificate()).report);
    let built = &report["loadBalancers"][0];
    assert_eq!((&built["type"], &built["members"]), (&json!("network"), &json!(["Service/a/a"])), "{report:#}");
    assert_eq!((&built["listeners"][0]["protocol"], &report["refused"]), (&json!("TCP"), &json!([])));
}

#[test]
fn an_ingress_has_a_network_load_balancer_only_in_nodes_mode_and_only_if_it_loses_no_protection() {
    const TYPE: &str = "zalando.org/aws-load-balancer-type";
    const ACL: &str = "arn:aws:wafv2:eu-central-1:111122223333:regional/webacl/a/1";
    const WAF: &str = "alb.ingress.kubernetes.io/wafv2-acl-arn";
    let typed = |kind| ingress("a").with(CERTIFICATE, "arn:1").with(TYPE, kind);
    World::new().serving([typed("nlb")]).assert_says("a", "Accepted", "--target-mode nodes");
    let proxied = |policy| {
        let mut world = World::under(policy);
        world.snapshot.options.target_mode = TargetMode::Nodes;
        world
    };
    proxied(by_certificate()).serving([typed("nlb").with(WAF, ACL)]).assert_says("a", "Accepted", "has no web-acl");
    let imposed = proxied(by_certificate().imposing(WAF, ACL)).serving([typed("nlb")]).balancing([service(B)]);
    assert_eq!([imposed.verdict("a"), imposed.verdict(B)], ["Conflict", "Accepted"]);
    imposed.assert_says(B, "Warned", "the policy imposes web-acl");

    for grouped in [false, true] {
        let mut world = proxied(by_certificate());
        for (kind, listeners) in [("alb", "HTTPS:443"), ("nlb", "TLS:443"), ("alb", "HTTPS:443")] {
            world = world.serving([if grouped { typed(kind).with(GROUP, "g") } else { typed(kind) }]);
            assert_eq!((world.listeners("a").as_str(), world.count()), (listeners, 1));
        }
    }
}
