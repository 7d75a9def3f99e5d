//! Manifests that work with the other controllers, and that lean on what those do.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::routing::Request;
use serde_json::{Value, json};

use crate::manifests::*;
use crate::world::World;

const HTTPS: &str = r#"[{"HTTPS": 443}]"#;

fn answer(status: u16) -> Value {
    json!({"type": "fixed-response", "fixedResponseConfig": {"statusCode": status.to_string()}})
}

fn from(ranges: &[&str]) -> Value {
    json!({"field": "source-ip", "sourceIpConfig": {"values": ranges}})
}

/// A member with no host and no certificate.
fn borrower() -> Manifest {
    bare("b").route("", "/b").with(GROUP, "all").with(PORTS, HTTPS)
}

fn lender() -> Manifest {
    ingress("a").with(GROUP, "all").on_both()
}

#[test]
fn a_member_without_a_host_is_served_with_its_group_s_certificate() {
    let mut world = World::new().serving([borrower(), lender()]);
    assert_eq!(world.fetch("b", 443, "a.example", "/b"), "b/b");
    assert_eq!(world.address("b"), world.address("a"));

    world.delete("a");
    world.wait_checking(1800, &mut |world| assert_eq!(world.fetch("b", 443, "a.example", "/b"), "b/b"));
    world.assert_silent();
    world.edit(ingress("c").with(GROUP, "all").with(CERTIFICATE, "arn:2"));
    let listener = &world.published("b").listeners[&443];
    assert_eq!(listener.spec.tls.as_ref().unwrap().default_certificate.as_str(), "arn:2");
}

#[test]
fn one_member_may_redirect_a_whole_group_in_the_old_way() {
    let action =
        json!({"Type": "redirect", "RedirectConfig": {"Protocol": "HTTPS", "Port": "443", "StatusCode": "HTTP_301"}});
    let redirect = bare("b").to("", "~/*", "@ssl-redirect").alb("actions.ssl-redirect", action).alb("group.order", -1);
    let world = World::new().serving([redirect.with(GROUP, "all").with(PORTS, BOTH), lender()]);
    assert!(world.fetch("a", 80, "a.test", "/").starts_with("301"));
    assert_eq!(world.fetch("a", 443, "a.test", "/"), "a/a");
}

#[test]
fn a_member_is_refused_until_a_neighbour_gives_what_it_lacks() {
    let member = |name| ingress(name).with(GROUP, "all");
    let attributes = "load-balancer-attributes";
    for (lacking, words, giving) in [
        (borrower(), "no member has a certificate", lender()),
        (member("b").alb("ssl-redirect", 443), "no member listens on HTTPS:443", lender()),
        (
            member("b").alb(attributes, "access_logs.s3.enabled=true"),
            "needs access_logs.s3.bucket",
            member("a").alb(attributes, "access_logs.s3.bucket=logs"),
        ),
        (
            member("b").alb("ip-address-type", "dualstack-without-public-ipv4"),
            "needs the scheme internet-facing",
            member("a").with(SCHEME, PUBLIC),
        ),
        (member("b").with(CIDRS, "2001:db8::/32"), "no IPv4 range", member("a").alb("ip-address-type", "dualstack")),
    ] {
        let world = World::new().serving([lacking]);
        assert_eq!(world.count(), 0, "{words}");
        world.assert_says("b", "Accepted", words);
        let world = world.serving([giving]);
        assert_eq!((world.verdict("b"), world.address("b")), ("Accepted", world.address("a")), "{words}");
    }
}

#[test]
fn an_ingress_with_no_path_holds_its_group_s_settings() {
    let mut anchor = bare("b").with(GROUP, "all").with(SCHEME, PUBLIC).on_both();
    anchor.object.rules.push(IngressRule { host: Some("b.test".to_owned()), paths: Vec::new() });
    let world = World::new().serving([anchor]);
    assert_eq!(world.fetch("b", 443, "b.test", "/"), "404");
    world.assert_says("b", "Warned", "neither a path nor a defaultBackend");
    let mut world = world.serving([ingress("a").with(GROUP, "all")]);
    assert!(world.serves("a") && world.address("a") == world.address("b"));
    assert_eq!(world.published("a").scheme, Scheme::InternetFacing);

    ["a", "b"].into_iter().for_each(|name| world.delete(name));
    world.rest();
    world.assert_empty();
}

#[test]
fn an_annotation_that_no_backend_names_is_not_read() {
    for family in ["actions", "conditions", "transforms"] {
        let world = World::new().serving([ingress("a").alb(&format!("{family}.old"), "{")]);
        assert_eq!(world.verdict("a"), "Accepted");
        world.assert_says("a", "Warned", &format!("{family}.old\" has no effect"));
    }
}

#[test]
fn a_rule_with_no_path_has_all_five_values_for_its_conditions() {
    let methods = json!({"field": "http-request-method", "httpRequestMethodConfig": {"values": ["GET", "HEAD"]}});
    let conditions = json!([methods, from(&["10.0.0.0/24", "10.0.1.0/24"])]);
    let world = World::new().serving([bare("a").to("a.test", "~", "a").alb("conditions.a", conditions)]);
    let ask =
        |source: &str| world.tell("a", 80, &Request { source: source.parse().ok(), ..Request::get("a.test", "/x") });
    assert_eq!([ask("10.0.1.1"), ask("10.0.2.1")], ["a/a", "404"]);
}

#[test]
fn a_denial_that_stands_first_and_is_matched_later_gets_a_warning() {
    let warning = |paths: [(&str, &str); 2], conditions: Value| {
        let mut manifest = paths.iter().fold(bare("a"), |all, (path, backend)| all.to("a.test", path, backend));
        let second = manifest.object.rules.remove(1).paths;
        manifest.object.rules[0].paths.extend(second);
        let world = World::new().serving([manifest.alb("actions.no", answer(403)).alb("conditions.no", conditions)]);
        world.condition("a", "Warned").map(|it| it.message.clone()).unwrap_or_default()
    };
    for (paths, conditions) in [
        ([("~/*/env", "@no"), ("~/orders/*", "a")], json!([])),
        ([("~/*", "@no"), ("~/api/*", "a")], json!([from(&["192.0.2.0/24"])])),
        ([("~/api/*", "a"), ("/", "@no")], json!([])),
    ] {
        let said = warning(paths, conditions);
        assert!(said.contains("does not answer 403") && said.contains("group.order"), "{paths:?}: {said}");
    }
    for paths in [
        [("~/admin/*", "@no"), ("~/*", "a")],
        [("~/api/*", "a"), ("~/*", "@no")],
        [("~/a/*", "@no"), ("~/orders/*", "a")],
        [("/", "@no"), ("/api", "a")],
    ] {
        assert_eq!(warning(paths, json!([])), "", "{paths:?}");
    }
}

#[test]
fn an_empty_map_on_a_service_replaces_that_of_its_ingress() {
    let key = "alb.ingress.kubernetes.io/target-group-attributes";
    let mut world = World::new().serving([ingress("a").with(key, "stickiness.enabled=true")]);
    let service = Arc::make_mut(world.snapshot.cluster.services.get_mut(&object_name("a")).unwrap());
    service.annotations.insert(key.to_owned(), String::new());
    world.rest();
    assert_eq!(world.placement("a").spec.current().unwrap().settings_of("a").attributes, Pairs::new());
}

#[test]
fn zalando_s_type_falls_back_unless_it_is_nlb() {
    let typed = |kind| World::new().serving([ingress("a").with("zalando.org/aws-load-balancer-type", kind)]);
    assert!(typed("alb").condition("a", "Warned").is_none());
    let world = typed("application");
    assert!(world.serves("a"));
    world.assert_says("a", "Warned", "alb");
    typed("nlb").assert_says("a", "Accepted", "nodes");
}
