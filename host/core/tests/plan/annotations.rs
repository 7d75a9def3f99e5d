//! What each annotation and each field of an Ingress comes to, and what is said of a bad one.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::world::World;

const ALB: &str = "alb.ingress.kubernetes.io/";

/// A key without a prefix gets that of the ALB controller.
fn annotated(pairs: &[(&str, &str)]) -> Manifest {
    pairs.iter().fold(ingress("a"), |manifest, (key, value)| match key.contains('/') {
        true => manifest.with(key, value),
        false => manifest.with(&format!("{ALB}{key}"), value),
    })
}

/// The configuration and the warnings, or why it is refused.
fn read(manifest: Manifest) -> Result<(Config, String), String> {
    let mut world = World::new();
    world.apply(manifest);
    let plan = world.plan();
    let remarks = plan.remarks.get(&id("a")).cloned().unwrap_or_default();
    match &remarks.problem {
        Some(problem) => Err(problem.message.clone()),
        None => {
            Ok((Config::clone(plan.records.placements[&id("a")].spec.current().unwrap()), remarks.warnings.join("; ")))
        }
    }
}

fn config(pairs: &[(&str, &str)]) -> Config {
    let (config, warnings) = read(annotated(pairs)).unwrap();
    assert_eq!(warnings, "");
    config
}

fn ports(manifest: Manifest) -> String {
    list(read(manifest).unwrap().0.ports)
}

#[test]
fn values_get_their_canonical_spelling() {
    let tls = "ELBSecurityPolicy-2016-08";
    for (key, value, name, canonical) in [
        ("scheme", PUBLIC, "scheme", PUBLIC),
        ("zalando.org/aws-load-balancer-scheme", "internal", "scheme", "internal"),
        ("inbound-cidrs", " 192.168.1.7/24,10.0.0.0/8, 10.0.0.0/8,", "inbound-cidrs", "10.0.0.0/8,192.168.1.0/24"),
        ("ssl-policy", tls, "ssl-policy", tls),
        ("zalando.org/aws-load-balancer-ssl-policy", tls, "ssl-policy", tls),
    ] {
        assert_eq!(config(&[(key, value)]).settings, [(name.to_owned(), canonical.to_owned())].into());
    }
    let both = config(&[("certificate-arn", "arn:2, arn:1"), ("zalando.org/aws-load-balancer-ssl-cert", "arn:1")]);
    assert_eq!(list(both.named_certificates), "arn:1, arn:2");
    assert_eq!(config(&[("group.name", "team.a-1")]).group.unwrap(), "team.a-1");
    assert_eq!(config(&[("group.order", "-1000")]).order, -1000);
    assert_eq!(config(&[("target-type", "ip")]).backend_settings.target_type, Some(TargetType::Ip));
    assert_eq!(config(&[(SHARE, "c, b")]).share_hosts_with, ["b", "c"]);
    assert_eq!(config(&[(DRAIN, "1m 30s")]).move_drain_seconds, Some(90));
    assert!(config(&[("zalando.org/aws-load-balancer-shared", "false")]).alone);
    assert!(config(&[("berth.dev/wildcard-hosts", "any-depth")]).deep_wildcards);
    assert!(config(&[(PIN, "True")]).pinned && !config(&[(PIN, "0")]).pinned);
}

#[test]
fn a_bad_value_is_refused_with_its_key_and_its_fault() {
    let long = "a".repeat(20_000);
    for (key, value, words) in [
        ("scheme", "Internal", "`internal` or `internet-facing`"),
        ("inbound-cidrs", "10.0.0.0/8,10.0.0.1", "\"10.0.0.1\" is not an address range"),
        ("inbound-cidrs", "::/0", "no IPv4 range"),
        ("inbound-cidrs", &long, "longer than"),
        ("ssl-policy", "modern", "ELB security policy"),
        ("certificate-arn", "arn:a b", "not a certificate's ARN"),
        ("listen-ports", "80", "it must be JSON"),
        ("listen-ports", r#"{"HTTP": 80}"#, "is not a list of protocols with ports"),
        ("listen-ports", r#"[{"HTTP": "80"}]"#, r#""80" is not a port, which is a bare number"#),
        ("listen-ports", "[]", "names no port"),
        ("listen-ports", r#"[{"HTTP": 65536}]"#, "not a port"),
        ("listen-ports", r#"[{"TCP": 80}]"#, "not one of"),
        ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 80}]"#, "two protocols"),
        ("group.name", "Team\nA", r#""Team\nA" must be"#),
        ("group.name", &long[..64], "up to 63"),
        ("group.order", "1001", "from -1000 to 1000"),
        ("target-type", "pod", "`instance` or `ip`"),
        (SHARE, "*", "not the name of a namespace"),
        ("berth.dev/wildcard-hosts", "all", "`one-label`"),
        (PIN, "yes", "`true` or `false`"),
        (DRAIN, "-5s", "a duration"),
        (DRAIN, "31d", "up to 30 days"),
        ("shield-advanced-protection", "true", "not safe to serve without it"),
        ("customer-owned-ipv4-pool", "ipv4pool-coip-1", "nothing on Outposts"),
        ("zalando.org/aws-waf-web-acl-id", "acl", "not safe to serve without it"),
    ] {
        let message = read(annotated(&[(key, value)])).unwrap_err();
        assert!(message.contains(key) && message.contains(words) && message.len() < 400, "{message}");
    }
}

#[test]
fn every_fault_is_named_at_once_and_two_families_must_agree() {
    let pairs = [("scheme", "internal"), ("zalando.org/aws-load-balancer-scheme", PUBLIC), ("group.order", "x")];
    let message = read(annotated(&pairs)).unwrap_err();
    assert!(message.contains("keep one") && message.contains("group.order"), "{message}");
}

#[test]
fn what_is_doubtful_misspelt_or_ignored_gets_a_warning() {
    for (key, value, words) in [
        ("schema", PUBLIC, "did you mean alb.ingress.kubernetes.io/scheme?"),
        ("Group.Name", "a", "did you mean alb.ingress.kubernetes.io/group.name?"),
        ("healthcheck-pth", "/", "did you mean alb.ingress.kubernetes.io/healthcheck-path?"),
        ("berth.dev/move-drian", "1s", "did you mean berth.dev/move-drain?"),
        ("zalando.org/aws-load-balancer-sslcert", "a", "did you mean zalando.org/aws-load-balancer-ssl-cert?"),
        ("action.closed", "{}", "did you mean alb.ingress.kubernetes.io/actions.closed?"),
        ("alb.ingres.kubernetes.io/scheme", PUBLIC, "did you mean alb.ingress.kubernetes.io/scheme?"),
        ("frontend-nlb-scheme", PUBLIC, "no Network Load Balancer"),
        ("berth.dev/nothing-like-it", "", "unknown annotation"),
        ("ipam-ipv4-pool-id", "ipam-pool-1", "not supported, and ignored"),
        ("inbound-cidrs", "10.0.0.0/8,::/0", "::/0 has no effect"),
        ("certificate-arn", "my-certificate", "does not look like an ARN"),
        ("zalando.org/aws-load-balancer-scheme", "private", "counts as \"internet-facing\""),
        ("zalando.org/aws-load-balancer-ssl-policy", "modern", "so it is ignored"),
    ] {
        let (_, warnings) = read(annotated(&[(key, value)])).unwrap();
        assert!(warnings.contains(words), "{key}: {warnings}");
    }
    let moot = [("auth-type", "none"), ("use-regex-path-match", "False"), ("example.com/anything", "x")];
    assert_eq!(config(&moot), config(&[]));
}

#[test]
fn listeners_follow_certificates_tls_and_the_annotation() {
    assert_eq!(ports(ingress("a")), "HTTP:80");
    assert_eq!(ports(ingress("a").with(CERTIFICATE, "arn:1").tls()), "HTTPS:443");
    let both = || annotated(&[("certificate-arn", "arn:1"), ("listen-ports", r#"[{"HTTPS": 8443}, {"HTTP": 80}]"#)]);
    assert_eq!(ports(both()), "HTTP:80, HTTPS:8443");
    assert_eq!(ports(both().with(&format!("{ALB}ssl-redirect"), "8443")), "HTTP:80, HTTPS:8443");
    assert!(read(annotated(&[("ssl-redirect", "443")])).unwrap_err().contains("no HTTPS port"));
}

#[test]
fn the_default_scheme_is_settled_when_a_claim_is_placed() {
    let zalando = |name| ingress(name).with("zalando.org/aws-load-balancer-shared", "true");
    let world = World::new().serving([ingress("a"), zalando("b")]).serving([zalando("a"), ingress("b")]);
    assert_eq!(["a", "b"].map(|name| world.published(name).scheme), [Scheme::Internal, Scheme::InternetFacing]);

    let mut world = World::new();
    world.snapshot.options.default_scheme = Some(Scheme::Internal);
    assert_eq!(world.serving([zalando("a")]).published("a").scheme, Scheme::Internal);
}

#[test]
fn an_internal_ingress_stays_so_when_its_last_annotation_of_zalandos_goes() {
    let internal = ingress("a").with("zalando.org/aws-load-balancer-scheme", "internal");
    let world = World::new().serving([internal]).serving([ingress("a")]);
    assert_eq!(world.published("a").scheme, Scheme::Internal);
}

#[test]
fn a_public_ingress_that_is_made_internal_reads_the_same_once_that_is_on_record() {
    let public = ingress("a").with("zalando.org/aws-load-balancer-shared", "true");
    let mut world = World::new().serving([public]);
    world.apply(ingress("a").alb("scheme", "internal"));
    world.rest();
    assert_eq!(world.placement("a").spec.current().unwrap().default_scheme, Scheme::Internal);
    assert_eq!(world.serving([ingress("a")]).published("a").scheme, Scheme::Internal);
}

#[test]
fn a_clash_of_two_annotations_names_both() {
    let both = ingress("a").alb("wafv2-acl-name", "x");
    let arn = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/y/a1b2c3d4-5678-90ab-cdef-0123456789ab";
    let message = read(both.with("zalando.org/aws-waf-web-acl-id", arn)).unwrap_err();
    assert!(message.contains("wafv2-acl-name says x") && message.contains("aws-waf-web-acl-id says arn"), "{message}");
}

#[test]
fn a_bad_spec_is_refused_with_its_field() {
    let with_path = |change: fn(&mut IngressPath)| {
        let mut manifest = ingress("a");
        change(&mut manifest.object.rules[0].paths[0]);
        manifest
    };
    for (manifest, words) in [
        (bare("a"), "nothing to serve"),
        (bare("a").route("a b", "/"), "not a DNS name"),
        (ingress("a").route("a.test", "api"), "spec.rules[1].http.paths[0]: the path \"api\" must start with /"),
        (with_path(|path| path.path_type = "prefix".to_owned()), "pathType"),
        (with_path(|path| path.backend = IngressBackend::Unusable("a resource".to_owned())), "paths[0]: a resource"),
        ((0..1001).fold(bare("a"), |all, n| all.route("a.test", &format!("/{n}"))), "split the Ingress"),
    ] {
        let message = read(manifest).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_routes_that_conditions_add_count_towards_the_limit() {
    let hosts = r#"[{"field": "host-header", "hostHeaderConfig": {"values": ["b.test"]}}]"#;
    let paths = |count| (0..count).fold(bare("a"), |all, n| all.route("a.test", &format!("/{n}")));
    let is_past_it =
        |count| read(paths(count).alb("conditions.a", hosts)).is_err_and(|it| it.contains("over 1000 routes"));
    assert_eq!([500, 501].map(is_past_it), [false, true]);
}

#[test]
fn order_case_and_a_trailing_slash_are_no_change() {
    let one = bare("a").route("a.test", "/x").route("a.test", "/y");
    assert_eq!(read(one), read(bare("a").route("A.test", "/y/").route("a.test", "/x")));
}

#[test]
fn a_bad_annotation_on_a_backend_names_the_service() {
    let mut world = World::new().serving([ingress("a")]);
    let service = Arc::make_mut(world.snapshot.cluster.services.get_mut(&object_name("a")).unwrap());
    service.annotations.insert(format!("{ALB}target-type"), "pod".to_owned());
    world.rest();
    world.assert_says("a", "Accepted", "Service a/a: alb.ingress.kubernetes.io/target-type");
    assert!(world.serves("a"));
}
