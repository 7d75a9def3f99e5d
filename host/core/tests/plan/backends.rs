//! The annotations about backends: what is refused, who shares a target group, and what changes in place.

use std::sync::Arc;

use berth_core::model::*;

use crate::manifests::*;
use crate::world::World;

const ALB: &str = "alb.ingress.kubernetes.io/";
const ATTRIBUTES: &str = "target-group-attributes";
const PATH: &str = "healthcheck-path";
const DELAY: &str = "deregistration_delay.timeout_seconds";

type Annotations<'a> = &'a [(&'a str, &'a str)];

fn prefixed(pairs: Annotations) -> Pairs {
    pairs.iter().map(|(key, value)| (format!("{ALB}{key}"), (*value).to_owned())).collect()
}

/// `shop/NAME` sends `NAME.test` to the Service `shop/a`, on one load balancer with the others.
fn user(name: &str, pairs: Annotations) -> Manifest {
    let mut manifest = bare("shop/a").route(&format!("{name}.test"), "/").with(CERTIFICATE, "arn:1");
    manifest.name.name = name.into();
    manifest.object.annotations.extend(prefixed(pairs));
    manifest
}

fn service(world: &mut World) -> &mut Service {
    Arc::make_mut(world.snapshot.cluster.services.get_mut(&object_name("shop/a")).unwrap())
}

fn groups(world: &World) -> Vec<&TargetGroup> {
    world.snapshot.inventory.holdings.values().flat_map(|held| held.target_groups.values()).collect()
}

fn serving<'a>(world: &'a World, name: &str) -> Option<&'a TargetGroup> {
    let held = world.snapshot.inventory.holdings.values().next()?;
    let mut rules = held.load_balancer.as_ref()?.listeners.get(&443)?.rules.values();
    let rule = rules.find(|rule| rule.matcher.as_ref().is_some_and(|it| it.hosts.contains(&format!("{name}.test"))))?;
    held.target_groups.get(rule.action.serving()?)
}

fn path(world: &World, name: &str) -> String {
    serving(world, name).unwrap().spec.health_check.path.clone()
}

/// Comes to rest, and gives the calls that it took.
fn calls(world: &mut World) -> Vec<String> {
    world.rest();
    let call = |change: Change| serde_json::to_value(change).unwrap()["call"].as_str().unwrap().to_owned();
    world.writes.drain(..).map(call).collect()
}

#[test]
fn what_aws_would_reject_is_refused() {
    let attributes = |text| vec![(ATTRIBUTES, text)];
    let long = format!("{}=a", "a".repeat(255));
    for (pairs, words) in [
        (vec![("backend-protocol", "https")], "`HTTP` or `HTTPS`"),
        (vec![("target-node-labels", "a b=c")], "is not a label"),
        (vec![("target-node-labels", long.as_str())], "more than 255"),
        (vec![("healthcheck-port", "0")], "a port from 1 to 65535"),
        (vec![("healthcheck-port", "admin")], "healthcheck-port (admin) is no TCP port"),
        (vec![(PATH, "healthz")], "must start with /"),
        (vec![("healthcheck-interval-seconds", "4")], "from 5 to 300"),
        (vec![("healthcheck-timeout-seconds", "20")], "(20) must be below healthcheck-interval-seconds (15)"),
        (vec![("healthy-threshold-count", "1")], "from 2 to 10"),
        (vec![("success-codes", "399-200")], "such as 200,302"),
        (vec![("success-codes", "200-500")], "from 200 to 499"),
        (vec![("success-codes", "200"), ("backend-protocol-version", "GRPC")], "from 0 to 99"),
        (vec![("backend-protocol-version", "HTTP2"), ("listen-ports", r#"[{"HTTP": 80}]"#)], "needs an HTTPS listener"),
        (attributes("stickiness.enable=true"), "did you mean stickiness.enabled?"),
        (attributes("proxy_protocol_v2.enabled=true"), "have no attribute"),
        (attributes("slow_start.duration_seconds=10"), "0 or a whole number from 30 to 900"),
        (
            attributes("slow_start.duration_seconds=30,load_balancing.algorithm.type=weighted_random"),
            "does not go with",
        ),
        (attributes("load_balancing.algorithm.anomaly_mitigation=on"), "does not go with"),
        (attributes("stickiness.enabled=true,load_balancing.algorithm.type=weighted_random"), "does not go with"),
        (attributes("stickiness.enabled=true,load_balancing.cross_zone.enabled=false"), "does not go with"),
        (attributes("stickiness.enabled=true,stickiness.type=app_cookie"), "needs stickiness.app_cookie.cookie_name"),
        (attributes("stickiness.app_cookie.cookie_name=AWSALBX"), "does not start with AWSALB"),
    ] {
        let world = World::new().serving([user("a", &pairs)]);
        world.assert_says("shop/a", "Accepted", words);
        assert_eq!(world.count(), 0);
    }
}

#[test]
fn the_service_wins_row_by_row_and_a_bad_one_keeps_what_was_accepted() {
    let own = [(PATH, "/ingress"), ("success-codes", "200, 302"), (ATTRIBUTES, "slow_start.duration_seconds=30")];
    let mut world = World::new().serving([user("a", &own)]);
    service(&mut world).annotations = prefixed(&[(PATH, "/service"), (ATTRIBUTES, &format!("{DELAY}=05"))]);
    world.rest();
    let group = serving(&world, "a").unwrap().clone();
    assert_eq!((&*group.spec.health_check.path, &*group.spec.health_check.success_codes), ("/service", "200,302"));
    assert_eq!((&*group.attributes[DELAY], &*group.attributes["slow_start.duration_seconds"]), ("5", "0"));

    world.writes.clear();
    service(&mut world).annotations = prefixed(&[("healthcheck-timeout-seconds", "60")]);
    assert_eq!(calls(&mut world), [""; 0]);
    world.assert_says("shop/a", "Accepted", "for Service shop/a, healthcheck-timeout-seconds (60)");
}

#[test]
fn a_service_that_appears_with_a_bad_annotation_gets_no_requests() {
    let mut world = World::new().serving([user("a", &[])]);
    let mut object = service(&mut world).clone();
    world.snapshot.cluster.services.clear();
    world.rest();
    object.annotations = prefixed(&[("backend-protocol", "https")]);
    world.snapshot.cluster.services.insert(object_name("shop/a"), Arc::new(object));
    world.rest();
    assert!(serving(&world, "a").is_none());
    service(&mut world).annotations = prefixed(&[("backend-protocol", "HTTPS")]);
    world.rest();
    assert_eq!(serving(&world, "a").unwrap().spec.health_check.protocol, Protocol::Https);
}

#[test]
fn users_that_change_together_keep_their_group_and_one_that_changes_alone_leaves_it() {
    let mut world = World::new().serving([user("a", &[]), user("b", &[(PATH, "/")])]);
    let first = groups(&world)[0].arn.clone();
    assert_eq!(groups(&world).len(), 1);

    ["a", "b"].into_iter().for_each(|name| world.apply(user(name, &[(PATH, "/1")])));
    assert_eq!(calls(&mut world), ["AddTags", "SetHealthCheck"]);

    world.apply(user("a", &[(PATH, "/2")]));
    world.run_checking(&mut |world| assert_eq!(path(world, "b"), "/1"));
    assert_eq!(calls(&mut world), ["CreateTargetGroup", "ModifyRule", "ModifyRule"]);
    assert_eq!((path(&world, "a"), &serving(&world, "b").unwrap().arn), ("/2".to_owned(), &first));

    world.apply(user("a", &[(PATH, "/3")]));
    world.apply(user("b", &[(PATH, "/4")]));
    assert_eq!(calls(&mut world), ["AddTags", "SetHealthCheck", "AddTags", "SetHealthCheck"]);
    assert_eq!(["a", "b"].map(|name| path(&world, name)), ["/3", "/4"]);

    world.apply(user("b", &[(PATH, "/3")]));
    assert_eq!(calls(&mut world), ["ModifyRule", "ModifyRule", "DeleteTargetGroup"]);
}

#[test]
fn users_that_part_ways_never_get_each_others_settings() {
    let mut world = World::new().serving([user("a", &[]), user("b", &[])]);
    world.apply(user("a", &[(PATH, "/a")]));
    world.apply(user("b", &[(PATH, "/b")]));
    world.run_checking(&mut |world| assert!(path(world, "a") != "/b" && path(world, "b") != "/a"));
    assert_eq!((["a", "b"].map(|name| path(&world, name)), groups(&world).len()), (["/a", "/b"].map(String::from), 2));
}

#[test]
fn a_new_group_takes_no_request_without_its_attributes() {
    for default_backend in [false, true] {
        let mut manifest = user("a", &[(ATTRIBUTES, &format!("{DELAY}=5"))]);
        manifest.object.default_backend = default_backend.then(|| manifest.object.rules[0].paths[0].backend.clone());
        let mut world = World::new();
        world.apply(manifest);
        let plan = world.plan();
        world.carry_out(&plan, &mut |_| {});
        let plan = world.plan();
        let (lane, steps) = plan.build.lanes.iter().next().unwrap();
        let at = steps.iter().position(|step| matches!(step.change, Change::SetTargetGroupAttributes { .. })).unwrap();
        world.take_steps(lane, &steps[..at], &mut |_| {});
        let (lane, step, error) = (lane.clone(), steps[at].clone(), "AccessDenied".to_owned());
        let retry_at = world.snapshot.now + std::time::Duration::from_secs(60);
        world.snapshot.live.setbacks.push(Setback { lane, step, error, rejected: false, retry_at });
        world.run();
        let address = world.load_balancers().next().unwrap().dns_name.clone();
        assert_eq!(world.get(&address, None, "a.test", "/"), None);
        world.assert_says("shop/a", "Ready", "AccessDenied");
        world.rest();
        assert_eq!(serving(&world, "a").unwrap().attributes[DELAY], "5");
    }
}

#[test]
fn an_attribute_is_reset_wherever_a_crash_falls_and_others_are_left_alone() {
    for taken in 0..=2 {
        let mut world = World::new().serving([user("a", &[])]);
        let held = Arc::make_mut(world.snapshot.inventory.holdings.values_mut().next().unwrap());
        let by_hand = ("stickiness.enabled".to_owned(), "true".to_owned());
        held.target_groups.values_mut().for_each(|group| group.attributes.extend([by_hand.clone()]));
        let before = groups(&world)[0].clone();

        world.apply(user("a", &[(ATTRIBUTES, &format!("{DELAY}=5"))]));
        let plan = world.plan();
        world.snapshot.records = plan.records.clone();
        let (lane, steps) = plan.build.lanes.iter().next().unwrap();
        world.take_steps(lane, &steps[..taken], &mut |_| {});
        world.apply(user("a", &[]));
        world.rest();
        let mut after = groups(&world)[0].clone();
        assert_eq!(after.attributes.remove(DELAY).as_deref(), (taken > 0).then_some("300"));
        assert_eq!(after, before);
    }
}

#[test]
fn a_health_check_that_aws_rejects_is_taken_back() {
    let mut world = World::new().serving([user("a", &[(PATH, "/good")])]);
    let before = groups(&world)[0].clone();
    world.poison = Some("/bad");
    world.apply(user("a", &[(PATH, "/bad")]));
    world.run();
    assert_eq!((world.verdict("shop/a"), groups(&world)), ("RejectedByAWS", vec![&before]));
}

#[test]
fn a_named_port_is_the_pods_or_the_nodes() {
    let mut world = World::new().serving([user("a", &[])]);
    let admin = ServicePort { name: "admin".into(), port: 81, target_port: "9090".into(), node_port: Some(30081) };
    service(&mut world).ports[0].node_port = Some(30080);
    service(&mut world).ports.push(admin);
    for (target_type, port) in [("instance", "30081"), ("ip", "9090")] {
        world = world.serving([user("a", &[("healthcheck-port", "admin"), ("target-type", target_type)])]);
        assert_eq!(serving(&world, "a").unwrap().spec.health_check.port, port);
    }
    service(&mut world).ports[1].target_port = "named".into();
    assert_eq!(calls(&mut world), [""; 0]);
    world.assert_says("shop/a", "Accepted", "has a named targetPort");
}

#[test]
fn node_labels_replace_the_group() {
    let mut world = World::new().serving([user("a", &[("target-node-labels", "pool=edge")])]);
    world.assert_says("shop/a", "Warned", "whose targets are pods");
    service(&mut world).ports[0].node_port = Some(30080);
    world = world.serving([]);
    world.apply(user("a", &[("target-node-labels", "pool=core, spot=")]));
    assert_eq!(calls(&mut world), ["CreateTargetGroup", "ModifyRule", "ModifyRule", "DeleteTargetGroup"]);
    assert_eq!(groups(&world)[0].tags[tags::NODE_LABELS], "pool=core spot=");
}

#[test]
fn grpc_has_defaults_of_its_own_and_no_plain_listener() {
    let ports = ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
    let world = World::new().serving([user("a", &[("backend-protocol-version", "GRPC"), ports])]);
    let check = &serving(&world, "a").unwrap().spec.health_check;
    assert_eq!((&*check.path, &*check.success_codes), ("/AWS.ALB/healthcheck", "12"));
    assert_eq!(world.get(&world.address("shop/a"), Some(80), "a.test", "/"), None);
    world.assert_says("shop/a", "Warned", "an HTTP listener cannot carry");
}

#[test]
fn nodes_mode_says_what_has_no_effect_and_refuses_another_protocol() {
    let mut world = World::new();
    world.snapshot.options.target_mode = TargetMode::Nodes;
    world.apply(user("a", &[(PATH, "/ready"), (ATTRIBUTES, "stickiness.enabled=true")]));
    service(&mut world).annotations = prefixed(&[("success-codes", "204")]);
    let world = world.serving([user("b", &[("backend-protocol", "HTTPS")])]);
    world.assert_says("shop/a", "Warned", "goes to the proxy: healthcheck-path, target-group-attributes");
    world.assert_says("shop/a", "Warned", "Service shop/a: no effect in nodes mode");
    world.assert_says("shop/b", "Accepted", "in plain HTTP/1.1");
    assert_eq!(groups(&world)[0].spec.health_check.path, "/kube-system/healthz");
}

/// Each rule's action, as AWS holds it.
fn forwards(world: &World) -> Vec<&Forward> {
    let rules = world.load_balancers().flat_map(|it| it.listeners.values()).flat_map(|it| it.rules.values());
    rules.filter_map(|rule| rule.action.forwarding()).collect()
}

#[test]
fn a_group_of_another_kind_is_checked_by_a_rule_of_its_own_if_there_is_room() {
    let by_probe = ["CreateTargetGroup", "CreateRule", "ModifyRule", "DeleteRule", "DeleteTargetGroup"];
    let by_weight = ["CreateTargetGroup", "ModifyRule", "ModifyRule", "DeleteTargetGroup"];
    for (rules, wanted) in [(2, &by_probe[..]), (1, &by_weight[..])] {
        let mut world = World::new();
        world.limit(Quota::Rules, rules);
        let mut world = world.serving([user("a", &[])]);
        world.apply(user("a", &[("backend-protocol", "HTTPS")]));
        world.run_checking(&mut |world| assert!(serving(world, "a").is_some()));
        assert_eq!(calls(&mut world), wanted);
        assert_eq!(serving(&world, "a").unwrap().spec.protocol, Protocol::Https);
    }
}

#[test]
fn a_probe_goes_with_the_edit_that_caused_it() {
    let mut world = World::new().serving([user("a", &[])]);
    world.apply(user("a", &[("backend-protocol", "HTTPS")]));
    let plan = world.plan();
    world.carry_out(&plan, &mut |_| {});
    assert_eq!(forwards(&world).len(), 2);
    let world = world.serving([user("a", &[])]);
    assert_eq!((forwards(&world).len(), groups(&world).len()), (1, 1));
}

#[test]
fn a_sticky_group_is_staged_in_a_sticky_action() {
    let mut world = World::new().serving([user("a", &[]), user("b", &[])]);
    world.apply(user("a", &[(ATTRIBUTES, "stickiness.enabled=true")]));
    let mut seen = Vec::new();
    world.run_checking(&mut |world| {
        seen.extend(forwards(world).iter().filter(|it| it.count() > 1).map(|it| it.stickiness_seconds));
    });
    seen.dedup();
    assert_eq!(seen, [Some(1)]);
    assert!(forwards(&world).iter().all(|it| it.stickiness_seconds.is_none()));
}

#[test]
fn an_ipv6_service_needs_a_dual_stack_load_balancer() {
    let mut world = World::new();
    world.apply(user("a", &[]));
    service(&mut world).ip_family = IpFamily::V6;
    world.rest();
    world.assert_says("shop/a", "Warned", "is IPv6 only");
    let world = world.serving([user("a", &[("ip-address-type", "dualstack")])]);
    assert_eq!(serving(&world, "a").unwrap().spec.ip_family, IpFamily::V6);
}

#[test]
fn a_service_is_not_taken_for_missing_while_its_watch_is_broken() {
    let mut world = World::new().serving([ingress("a")]);
    world.snapshot.cluster.may_lack_services = true;
    world.apply(ingress("a").to("a.test", "/new", "unseen"));
    world.run();
    assert_eq!((world.verdict("a"), &*world.fetch("a", 80, "a.test", "/new")), ("WaitingForServices", "a/a"));
    world.snapshot.cluster.may_lack_services = false;
    world.run();
    assert!(world.fetch("a", 80, "a.test", "/new").starts_with("503"));
}
