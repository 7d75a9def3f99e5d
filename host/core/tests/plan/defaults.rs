//! The operator's defaults and impositions, and IngressClassParams.

use std::sync::Arc;

use berth_core::claims::check_rules;
use berth_core::forecast::assume;
use berth_core::model::*;
use berth_core::text::list;
use serde_json::{Value, json};

use crate::manifests::*;
use crate::world::World;

const PATH: &str = "alb.ingress.kubernetes.io/healthcheck-path";
const ATTRIBUTES: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";
const TARGET_ATTRIBUTES: &str = "alb.ingress.kubernetes.io/target-group-attributes";
const GROUPS: &str = "alb.ingress.kubernetes.io/security-groups";
const AUTH_TYPE: &str = "alb.ingress.kubernetes.io/auth-type";
const JWT: &str = "alb.ingress.kubernetes.io/jwt-validation";
const TAGS: &str = "alb.ingress.kubernetes.io/tags";

fn configure(world: &mut World, rules: Value) {
    world.snapshot.options.annotations = serde_json::from_value(rules).unwrap();
}

fn under(rules: Value) -> World {
    let mut world = World::new();
    configure(&mut world, rules);
    world
}

/// Gives the class `berth` these parameters.
fn set_parameters(world: &mut World, spec: Value) {
    let cluster = &mut world.snapshot.cluster;
    let parameters = Some("IngressClassParams/p".to_owned());
    cluster.classes.insert("berth".to_owned(), IngressClass { parameters, ..IngressClass::default() });
    cluster.class_parameters.insert("p".to_owned(), ClassParameters { spec });
}

fn with_parameters(spec: Value) -> World {
    let mut world = World::new();
    set_parameters(&mut world, spec);
    world
}

fn config(world: &World) -> &Config {
    world.placement("a").spec.current().unwrap_or_else(|| panic!("{:#?}", world.placement("a").status))
}

fn annotate_service(world: &mut World, key: &str, value: &str) {
    let service = world.snapshot.cluster.services.get_mut(&object_name("a")).unwrap();
    Arc::make_mut(service).annotations.insert(key.to_owned(), value.to_owned());
}

#[test]
fn each_level_beats_those_below_it() {
    let mut world = World::new().serving([ingress("a")]);
    let mut rules = json!({});
    let expect = |world: &mut World, rules: &Value, path: &str| {
        configure(world, rules.clone());
        world.rest();
        assert_eq!(config(world).settings_of("a").health_check().path, path);
    };
    rules["defaults"][PATH] = "/default".into();
    expect(&mut world, &rules, "/default");
    rules["classes"]["berth"]["defaults"][PATH] = "/class-default".into();
    rules["classes"]["other"]["imposed"][PATH] = "/other".into();
    expect(&mut world, &rules, "/class-default");
    assert!(world.plan().troubles[0].contains(r#"the class "other", which is not Berth's"#));
    world.apply(ingress("a").with(PATH, "/ingress"));
    expect(&mut world, &rules, "/ingress");
    annotate_service(&mut world, PATH, "/service");
    expect(&mut world, &rules, "/service");
    assert!(world.condition("a", "Warned").is_none());
    rules["imposed"][PATH] = "/imposed".into();
    expect(&mut world, &rules, "/imposed");
    world.assert_says("a", "Warned", "Service a/a: what the operator imposes takes the place of its healthcheck-path");
    rules["classes"]["berth"]["imposed"][PATH] = "/class-imposed".into();
    expect(&mut world, &rules, "/class-imposed");
}

#[test]
fn maps_are_taken_key_by_key_and_the_two_families_count_as_one() {
    let mut world = under(json!({
        "defaults": {ATTRIBUTES: "idle_timeout.timeout_seconds=5,client_keep_alive.seconds=90",
            TARGET_ATTRIBUTES: "slow_start.duration_seconds=30"},
        "imposed": {ATTRIBUTES: "routing.http2.enabled=true", SCHEME: "internal", TAGS: "owner=platform"},
    }));
    let own = ingress("a").with(ATTRIBUTES, "idle_timeout.timeout_seconds=9");
    world.apply(
        own.with("zalando.org/aws-load-balancer-http2", "false").with("zalando.org/aws-load-balancer-scheme", PUBLIC),
    );
    annotate_service(&mut world, TARGET_ATTRIBUTES, "deregistration_delay.timeout_seconds=1");
    annotate_service(&mut world, TAGS, "owner=me,app=a");
    world.rest();
    assert_eq!(list(config(&world).settings.values()), "90, 9, true, internal, platform");
    assert_eq!(list(config(&world).settings_of("a").attributes.values()), "1, 30");
    assert_eq!(list(config(&world).service_tags["a"].keys()), "app");
}

#[test]
fn nothing_that_a_claim_states_goes_round_imposed_sources() {
    let lists = "alb.ingress.kubernetes.io/security-group-prefix-lists";
    let world = under(json!({"imposed": {CIDRS: "10.0.0.0/8"}}));
    let world = world.serving([ingress("a").with(lists, "pl-0a1b2c3d"), ingress("b").with(GROUPS, "sg-0a1b2c3d")]);
    assert_eq!(config(&world).settings, [("inbound-cidrs".to_owned(), "10.0.0.0/8".to_owned())].into());
    assert_eq!(world.verdict("b"), "Invalid");

    let world = under(json!({"defaults": {GROUPS: "sg-0a1b2c3d"}})).serving([ingress("a").with(CIDRS, "10.0.0.0/8")]);
    assert_eq!(world.ranges("a"), "10.0.0.0/8");
}

#[test]
fn in_a_named_group_a_default_gives_way_to_a_neighbour_unless_it_guards_access() {
    let member = |name| ingress(name).with(GROUP, "g");
    let idle = |seconds: u8| format!("idle_timeout.timeout_seconds={seconds}");
    let world = under(json!({"defaults": {ATTRIBUTES: idle(5), SCHEME: "internal", CIDRS: "10.0.0.0/8"}}));
    let world = world.serving([member("a"), member("b").with(ATTRIBUTES, &idle(9)).with(SCHEME, PUBLIC)]);
    let settings = |world: &World| list(world.snapshot.records.load_balancers[&world.home("a")].spec.settings.values());
    assert_eq!((settings(&world).as_str(), world.serves("b")), ("10.0.0.0/8, 9, internet-facing", true));

    let world = world.serving([member("b").with(SCHEME, PUBLIC), member("c").with(CIDRS, "0.0.0.0/0")]);
    assert_eq!((settings(&world).as_str(), world.verdict("c")), ("10.0.0.0/8, 5, internet-facing", "Conflict"));
}

#[test]
fn moves_that_the_operator_causes_draw_on_the_budget_even_beside_an_edit() {
    let mut world = World::new().serving([ingress("a"), ingress("b")]);
    world.snapshot.options.auto_approve_moves = 1;
    configure(&mut world, json!({"imposed": {SCHEME: PUBLIC}}));
    world.apply(ingress("a").with("example.com/note", "edited"));
    world.rest();
    assert_eq!(world.snapshot.records.ledger.waiting_plan.as_ref().unwrap().count, 2);
    assert!(world.writes.is_empty());
    world.approve();
    world.rest();
    assert_eq!(world.published("b").scheme, Scheme::InternetFacing);
}

#[test]
fn a_claim_that_changes_its_own_class_needs_no_budget() {
    let mut world = under(json!({"classes": {"public": {"imposed": {SCHEME: PUBLIC}}}}));
    world.snapshot.options.ingress_classes.insert("public".to_owned());
    world.snapshot.options.auto_approve_moves = 0;
    let world = world.serving([ingress("a")]).serving([ingress("a").class(Some("public"))]);
    assert_eq!(world.published("a").scheme, Scheme::InternetFacing);
}

#[test]
fn a_bad_file_is_named_with_its_place() {
    let jwt = json!({"jwksEndpoint": "https://id.test/k", "issuer": "me"}).to_string();
    for (rules, words) in [
        (json!({"defaults": {"scheme": "internal"}}), "did you mean alb.ingress.kubernetes.io/scheme?"),
        (json!({"imposed": {SCHEME: "public"}}), "imposed: alb.ingress.kubernetes.io/scheme"),
        (
            json!({"classes": {"x": {"defaults": {"alb.ingress.kubernetes.io/acm-pca-arn": "a"}}}}),
            r#"classes."x".defaults"#,
        ),
        (json!({"imposed": {GROUPS: "sg-0a1b2c3d", CIDRS: "10.0.0.0/8"}}), "cannot be held to"),
        (json!({"imposed": {AUTH_TYPE: "OIDC"}}), "imposed: alb.ingress.kubernetes.io/auth-type"),
        (json!({"imposed": {AUTH_TYPE: "oidc", JWT: jwt}}), "jwt-validation cannot stand beside auth-type"),
        (
            json!({"defaults": {AUTH_TYPE: "oidc"}, "classes": {"x": {"imposed": {JWT: jwt}}}}),
            r#"classes."x": jwt-validation cannot"#,
        ),
    ] {
        let message = check_rules(&serde_json::from_value(rules).unwrap()).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn every_field_of_the_parameters_is_its_annotation() {
    let acl = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/w/0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f";
    let header = "routing.http.response.server.enabled";
    let entry = |key, value| json!([{"key": key, "value": value}]);
    let listener = |port| json!({"protocol": "HTTPS", "port": port, "listenerAttributes": entry(header, "false")});
    let spec = json!({
        "group": {"name": "g"}, "loadBalancerName": "n", "scheme": PUBLIC, "ipAddressType": "dualstack",
        "targetType": "ip", "subnets": {"ids": ["subnet-0a1b2c3d", "subnet-1a1b2c3d"], "tags": null},
        "inboundCIDRs": ["10.0.0.0/8"], "PrefixListsIDs": ["pl-0a1b2c3d"], "certificateArn": ["arn:1"],
        "sslPolicy": "ELBSecurityPolicy-2016-08", "sslRedirectPort": "443", "tags": entry("team", "a b"),
        "loadBalancerAttributes": entry("idle_timeout.timeout_seconds", "9"),
        "listeners": [listener(443), listener(8443)], "wafv2AclArn": acl,
        "minimumLoadBalancerCapacity": {"capacityUnits": 100}, "ipamConfiguration": {"ipv4IPAMPoolId": "ipam-pool-1"},
        "newer": true,
    });
    let annotations = [
        ("group.name", "g"),
        ("load-balancer-name", "n"),
        ("scheme", PUBLIC),
        ("ip-address-type", "dualstack"),
        ("target-type", "ip"),
        ("subnets", "subnet-0a1b2c3d,subnet-1a1b2c3d"),
        ("inbound-cidrs", "10.0.0.0/8"),
        ("security-group-prefix-lists", "pl-0a1b2c3d"),
        ("certificate-arn", "arn:1"),
        ("ssl-policy", "ELBSecurityPolicy-2016-08"),
        ("ssl-redirect", "443"),
        ("tags", "team=a b"),
        ("load-balancer-attributes", "idle_timeout.timeout_seconds=9"),
        ("listener-attributes.HTTPS-443", &format!("{header}=false")),
        ("wafv2-acl-arn", acl),
    ];
    let annotated = annotations
        .iter()
        .fold(ingress("a"), |it, (key, value)| it.with(&format!("alb.ingress.kubernetes.io/{key}"), value));
    let [imposed, stated] =
        [(with_parameters(spec), ingress("a")), (World::new(), annotated)].map(|(mut world, manifest)| {
            world.apply(manifest);
            assume(&mut world.snapshot);
            world.snapshot.records = world.plan().records;
            world
        });
    assert_eq!(Config { class_parameters: None, ..config(&imposed).clone() }, *config(&stated));
    for words in ["minimum-load-balancer-capacity", "ipam-ipv4-pool-id", r#"unknown, and ignored: "newer""#] {
        imposed.assert_says("a", "Warned", words);
    }
}

#[test]
fn subnets_are_chosen_by_their_tags() {
    let mut world = with_parameters(json!({"subnets": {"tags": {"tier": ["edge", "dmz"], "live": ["*"]}}}));
    let subnet = |(id, tags): (&str, &[(&str, &str)])| {
        let tags = tags.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
        (id.into(), VpcSubnet { zone: id[..1].to_owned(), has_ipv6: false, tags, ..VpcSubnet::default() })
    };
    let (edge, live) = (("tier", "edge"), ("live", ""));
    let all: [(&str, &[_]); 6] = [
        ("a1", &[edge, live]),
        ("a2", &[edge, live, ("kubernetes.io/cluster/playground", "shared")]),
        ("b1", &[("tier", "dmz"), live]),
        ("b2", &[edge, live]),
        ("c1", &[edge]),
        ("d1", &[edge, live, ("kubernetes.io/cluster/other", "owned")]),
    ];
    world.snapshot.inventory.extras.subnets = Known::Known(Arc::new(all.map(subnet).into()));
    assert_eq!(list(&world.serving([ingress("a")]).published("a").subnets), "a2, b1");
}

#[test]
fn the_namespace_selector_binds_however_the_class_is_named() {
    let expressions = json!([{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["d"]}]);
    let mut world =
        with_parameters(json!({"namespaceSelector": {"matchLabels": {"k": "v"}, "matchExpressions": expressions}}));
    world.snapshot.cluster.classes.get_mut("berth").unwrap().is_default = true;
    for (name, value) in [("a", "v"), ("b", "w"), ("c", "w"), ("d", "v")] {
        let namespace = Namespace { labels: [("k".to_owned(), value.to_owned())].into(), ..Namespace::default() };
        world.snapshot.cluster.namespaces.insert(name.to_owned(), Arc::new(namespace));
    }
    let by_annotation = ingress("b").class(None).with("kubernetes.io/ingress.class", "berth");
    let world = world.serving([ingress("a"), by_annotation, ingress("c").class(None), ingress("d"), ingress("e")]);
    let refused = "NamespaceNotAllowed";
    let verdicts = ["a", "b", "c", "d", "e"].map(|name| world.verdict(name));
    assert_eq!((verdicts, world.count()), (["Accepted", refused, refused, refused, "WaitingForNamespace"], 1));
}

#[test]
fn parameters_that_are_missing_unknown_or_bad_change_nothing() {
    type Fault = fn(&mut Cluster);
    let faults: [(Fault, &str); 4] = [
        (|cluster| cluster.class_parameters.clear(), "it does not exist"),
        (|it| (it.class_parameters, it.class_parameters_unknown) = ([].into(), Some("HTTP 403".into())), "HTTP 403"),
        (|cluster| cluster.classes.clear(), "its IngressClass is gone"),
        (
            |it| it.class_parameters.values_mut().for_each(|one| one.spec["inboundCIDRs"] = 5.into()),
            "spec: inboundCIDRs",
        ),
    ];
    for (fault, words) in faults {
        let mut world = with_parameters(json!({"inboundCIDRs": ["10.0.0.0/8"]})).serving([ingress("a")]);
        fault(&mut world.snapshot.cluster);
        world.rest();
        world.assert_says("a", "Accepted", words);
        assert_eq!((world.ranges("a").as_str(), &world.writes[..]), ("10.0.0.0/8", &[][..]));
    }
}

#[test]
fn the_file_beats_the_parameters_and_a_plan_says_what_it_cannot_see() {
    let mut world = under(json!({"imposed": {SCHEME: "internal"}}));
    set_parameters(&mut world, json!({"scheme": PUBLIC}));
    let mut world = world.serving([ingress("a")]);
    assert_eq!(world.published("a").scheme, Scheme::Internal);
    world.snapshot.cluster.class_parameters.clear();
    assert_eq!(assume(&mut world.snapshot), ["the IngressClassParams p exists and says nothing"]);
}

#[test]
fn imposed_authentication_beats_the_ingress_and_the_service() {
    let pool = json!({
        "userPoolARN": "arn:aws:cognito-idp:eu-central-1:123456789012:userpool/eu-central-1_a",
        "userPoolClientID": "client",
        "userPoolDomain": "login",
    });
    let rules =
        json!({"imposed": {AUTH_TYPE: "cognito", "alb.ingress.kubernetes.io/auth-idp-cognito": pool.to_string()}});
    let mut world = under(rules.clone());
    world.apply(ingress("a").with(CERTIFICATE, "arn:1").with(AUTH_TYPE, "misspelt"));
    annotate_service(&mut world, AUTH_TYPE, "none");
    world.rest();
    assert!(matches!(config(&world).routes[0].protection, Some(Protection::Cognito(_))));

    // Nor does an edit that cannot be read keep a route open.
    let mut world = World::new().serving([ingress("a").with(CERTIFICATE, "arn:1")]);
    world.apply(ingress("a").with(CERTIFICATE, "arn:1").with(SCHEME, "unreadable"));
    configure(&mut world, rules);
    world.rest();
    let mut rules = world.published("a").listeners[&443].rules.values().peekable();
    assert!(rules.peek().is_some() && rules.all(|rule| !rule.action.is_open()));
}

#[test]
fn a_default_action_is_there_for_those_who_name_it() {
    let action = json!({"type": "fixed-response", "fixedResponseConfig": {"statusCode": "418"}}).to_string();
    let mut world = under(json!({"defaults": {"alb.ingress.kubernetes.io/actions.closed": action}}));
    world = world.serving([ingress("a")]);
    assert!(world.condition("a", "Warned").is_none());

    let mut manifest = ingress("a");
    let to = ServiceRef { service: "closed".to_owned(), port: "use-annotation".to_owned() };
    manifest.object.default_backend = Some(IngressBackend::Service(to));
    let world = world.serving([manifest]);
    assert!(matches!(config(&world).default_backend, Some(Destination::Respond { .. })));
}
