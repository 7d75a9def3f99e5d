//! WAF and mutual TLS: no route is reachable without what it asks for.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::plan::Planner;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::{by_certificate, together};
use crate::world::World;

const ARN: &str = "alb.ingress.kubernetes.io/wafv2-acl-arn";
const NAME: &str = "alb.ingress.kubernetes.io/wafv2-acl-name";
const MUTUAL: &str = "alb.ingress.kubernetes.io/mutual-authentication";
const ONE: &str = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/one/1";
const TWO: &str = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/two/2";
const STORE: &str = "arn:aws:elasticloadbalancing:eu-central-1:123456789012:truststore/staff/1";
const VERIFY: &str = r#"[{"port": 443, "mode": "verify", "trustStore": "staff"}]"#;

fn furnished(mut world: World) -> World {
    let named = |all: &[(&str, &str)]| {
        Known::Known(Arc::new(all.iter().map(|(name, arn)| ((*name).to_owned(), Arn::from(*arn))).collect()))
    };
    world.snapshot.inventory.extras.web_acls = named(&[("one", ONE), ("two", TWO)]);
    world.snapshot.inventory.extras.trust_stores = named(&[("staff", STORE)]);
    world
}

fn world() -> World {
    furnished(World::new())
}

fn web_acl<'a>(world: &'a World, load_balancer: &LoadBalancer) -> Option<&'a str> {
    world.snapshot.inventory.extras.association_of(&load_balancer.arn).ok()?.web_acl.as_ref().map(Arn::as_str)
}

fn hold(world: &mut World, association: Known<Association>) {
    let arn = world.live("a").arn.clone();
    Arc::make_mut(&mut world.snapshot.inventory.extras.associations).insert(arn, association);
}

fn shown(web_acl: Option<&str>, confirmed: bool) -> Known<Association> {
    Known::Known(Association { web_acl: web_acl.map(Arn::from), confirmed })
}

fn secret(name: &str) -> Manifest {
    ingress(name).route("secret.test", "/")
}

fn serving_secret(world: &World) -> impl Iterator<Item = &LoadBalancer> {
    world.load_balancers().filter(|one| world.get(&one.dns_name, None, "secret.test", "/").is_some())
}

/// Comes to rest, and after every write holds `secret.test` to a web ACL that has been there for a minute.
fn rest_inspected(world: &mut World) {
    let has = world.load_balancers().filter(|one| web_acl(world, one).is_some());
    let mut since: std::collections::BTreeMap<_, _> = has.map(|one| (one.arn.clone(), Time::default())).collect();
    world.wait_checking(1800, &mut |world| {
        for one in world.load_balancers() {
            match web_acl(world, one) {
                Some(_) => drop(since.entry(one.arn.clone()).or_insert(world.snapshot.now)),
                None => drop(since.remove(&one.arn)),
            }
        }
        for one in serving_secret(world) {
            let spread = since.get(&one.arn).is_some_and(|time| world.snapshot.now.since(*time).as_secs() >= 60);
            assert!(spread, "uninspected after {:#?}", world.writes);
        }
    });
    world.assert_silent();
}

fn mutual(world: &World, port: u16) -> String {
    world.published("a").listeners[&port].spec.tls.as_ref().unwrap().mutual.to_string()
}

#[test]
fn what_cannot_protect_is_refused() {
    for (key, value, words) in [
        (ARN, "one", "not the ARN of a WAFv2 web ACL"),
        (ARN, "arn:aws:wafv2:us-east-1:123456789012:global/webacl/one/1", "is for CloudFront"),
        (NAME, "three", "the region has no web ACL \"three\""),
        ("zalando.org/aws-waf-web-acl-id", "0a1b2c3d-classic", "WAF Classic is not supported"),
        (MUTUAL, r#"[{"port": 443, "mode": "verify"}]"#, "needs a trustStore"),
        (MUTUAL, r#"[{"port": 443, "mode": "off", "trustStore": "staff"}]"#, "only verify"),
        (MUTUAL, r#"[{"port": 443, "mode": "Verify"}]"#, "unknown variant"),
        (MUTUAL, r#"[{"port": 433, "mode": "verify", "trustStore": "staff"}]"#, "no HTTPS listener on port 433"),
        (MUTUAL, r#"[{"PORT": 443, "Mode": "verify", "truststore": "none"}]"#, "no trust store \"none\""),
    ] {
        let mut world = world();
        world.assert_refuses(secure("a").with(key, value), words);
        assert_eq!(world.count(), 0);
    }
    let mut world = world();
    world.snapshot.options.target_mode = TargetMode::Nodes;
    world.assert_refuses(secure("a").with(MUTUAL, VERIFY), "in nodes mode");
}

#[test]
fn routes_follow_the_web_acl_and_it_follows_them_out() {
    let mut world = world();
    for (manifest, wanted, is_served) in [
        (secret("a").with(ARN, ONE), Some(ONE), true),
        (secret("a").with(ARN, ONE).with(NAME, "two"), Some(TWO), true),
        (ingress("a"), None, false),
        (secret("a").with("zalando.org/aws-waf-web-acl-id", ONE).with(SCHEME, "internal"), Some(ONE), true),
    ] {
        world.apply(manifest);
        rest_inspected(&mut world);
        assert_eq!((web_acl(&world, world.published("a")), world.count()), (wanted, 1));
        assert_eq!(world.reaches("a", "secret.test", "/"), is_served);
        assert_eq!(world.record("a").resets.len(), usize::from(wanted.is_some()));
    }
}

#[test]
fn the_wait_starts_with_the_read_back_and_lasts_across_a_restart() {
    let mut world = world().serving([ingress("a")]);
    hold(&mut world, shown(Some(ONE), false));
    world.apply(secret("a").with(ARN, ONE));
    world.wait(600);
    world.assert_says("a", "Ready", "--waf-delay");
    hold(&mut world, shown(Some(ONE), true));
    world.wait(40);
    world.planner = Planner::default();
    hold(&mut world, Known::default());
    world.run();
    hold(&mut world, shown(Some(ONE), true));
    world.wait(19);
    assert_eq!((serving_secret(&world).count(), world.serves("a")), (0, true));
    world.wait(2);
    assert_eq!(serving_secret(&world).count(), 1);
}

#[test]
fn a_web_acl_that_someone_took_away_comes_back_and_must_spread_again() {
    let mut world = world().serving([ingress("a").with(ARN, ONE)]);
    hold(&mut world, shown(None, true));
    world.apply(secret("a").with(ARN, ONE));
    rest_inspected(&mut world);
    assert_eq!(serving_secret(&world).count(), 1);
}

#[test]
fn without_the_permission_no_route_is_written_until_the_annotation_goes() {
    let mut world = world().serving([ingress("a")]);
    hold(&mut world, Known::Unknown("AccessDenied".to_owned()));
    let world = world.serving([secret("a").with(ARN, ONE)]);
    world.assert_says("a", "Ready", "AccessDenied");
    assert_eq!(serving_secret(&world).count(), 0);
    assert_eq!(serving_secret(&world.serving([secret("a")])).count(), 1);
}

#[test]
fn a_rejected_edit_never_costs_the_web_acl() {
    let mut world = world().serving([secret("a").with(ARN, ONE)]);
    for (poison, edit) in [(TWO, secret("a").with(ARN, TWO)), ("bad.test", secret("a").route("bad.test", "/"))] {
        world.poison = Some(poison);
        world.apply(edit);
        rest_inspected(&mut world);
        assert_eq!((world.verdict("a"), web_acl(&world, world.published("a"))), ("RejectedByAWS", Some(ONE)));
    }
}

#[test]
fn someone_elses_web_acl_stays_unless_an_annotation_says_none() {
    let mut world = world().serving([ingress("a").with(ARN, ONE)]);
    hold(&mut world, shown(Some(TWO), true));
    assert_eq!(world.edit(ingress("a")), [""; 0]);
    assert_eq!(world.edit(ingress("a").with(ARN, "none")), ["DisassociateWebAcl"]);
}

#[test]
fn a_move_takes_no_route_out_from_behind_its_web_acl() {
    let both = [secure("a"), secure("b")];
    let mut world = world().serving(both);
    world.apply(secret("a").with(CERTIFICATE, "arn:1").with(ARN, ONE));
    rest_inspected(&mut world);
    assert!(world.reaches("a", "secret.test", "/") && world.home("a") != world.home("b"));
    world.apply(secret("a").with(CERTIFICATE, "arn:1").with(ARN, ONE).with(SCHEME, PUBLIC));
    rest_inspected(&mut world);
    assert!(world.reaches("a", "secret.test", "/") && world.published("a").scheme == Scheme::InternetFacing);
}

#[test]
fn the_old_side_of_a_move_does_not_follow_to_a_backend_that_asks_for_a_web_acl() {
    let mut world = world().serving([secure("a"), secure("b"), ingress("a/vault")]);
    let old = world.address("a");
    let mut guarded = secure("a").with(ARN, ONE);
    guarded.object.rules[0].paths[0].backend = ingress("a/vault").object.rules[0].paths[0].backend.clone();
    world.apply(guarded);
    world.wait_checking(1800, &mut |world| {
        assert_ne!(world.get(&old, None, "a.test", "/"), Some(object_name("a/vault")))
    });
    assert_eq!(world.get(&world.address("a"), None, "a.test", "/"), Some(object_name("a/vault")));
}

#[test]
fn a_policy_can_impose_a_web_acl_but_not_take_one_away() {
    let mut world = furnished(World::under(together("split").imposing(NAME, "one")));
    world.apply(secret("a"));
    rest_inspected(&mut world);
    assert!(world.reaches("a", "secret.test", "/"));
    world.assert_refuses(ingress("b").with(ARN, TWO), "would widen");

    world.policy = together("split").imposing(NAME, "three");
    world.assert_refuses(ingress("c"), "no web ACL \"three\"");
    assert_eq!(web_acl(&world, world.published("a")), Some(ONE));
    furnished(World::under(by_certificate().imposing(ARN, "none"))).assert_refuses(secret("a").with(ARN, ONE), "widen");
}

#[test]
fn a_groups_protection_is_guarded() {
    let member = |name| secure(name).with(GROUP, "g");
    let mut world = world().serving([member("a").with(NAME, "one").with(MUTUAL, VERIFY)]);
    for (key, value) in [
        (ARN, "none"),
        (MUTUAL, r#"[{"port": 443, "mode": "off"}]"#),
        ("alb.ingress.kubernetes.io/load-balancer-attributes", "waf.fail_open.enabled=true"),
    ] {
        world.assert_refuses(member("b").with(key, value), "does not fit");
    }
    let own_port = member("c").with(PORTS, r#"[{"HTTPS": 8443}]"#).with(MUTUAL, &VERIFY.replace("443", "8443"));
    let mut world = world.serving([member("b"), own_port]);
    assert!(world.serves("c"));
    world.delete("a");
    world.rest();
    let left = world.published("b");
    assert_eq!(web_acl(&world, left), Some(ONE));
    assert_eq!(left.listeners[&443].spec.tls.as_ref().unwrap().mutual.mode, MutualMode::Verify);
}

#[test]
fn mutual_tls_comes_before_routes_and_goes_after_them() {
    let verified = || secret("a").with(CERTIFICATE, "arn:1").with(MUTUAL, VERIFY);
    let mut world = world();
    assert!(!world.edit(verified()).contains(&"ModifyListener".to_owned()));
    assert_eq!(mutual(&world, 443), format!("verify {STORE}"));
    assert_eq!(world.edit(secure("a")), ["DeleteRule", "ModifyListener"]);
    assert_eq!((mutual(&world, 443).as_str(), world.record("a").resets.len()), ("off", 0));
    assert_eq!(world.edit(verified()), ["ModifyListener", "CreateRule"]);
    let calls = world.edit(secure("a").with(PORTS, r#"[{"HTTP": 443}]"#));
    assert_eq!(calls[..2], ["DeleteRule", "ModifyListener"]);
}

#[test]
fn mutual_tls_that_someone_else_set_stays() {
    let mut world = world().serving([secure("a")]);
    world.live("a").listeners.get_mut(&443).unwrap().spec.tls.as_mut().unwrap().mutual.mode = MutualMode::Passthrough;
    assert_eq!(world.edit(secure("a").with(SSL_POLICY, "ELBSecurityPolicy-2016-08")), ["ModifyListener"]);
    assert_eq!(mutual(&world, 443), "passthrough");
}

#[test]
fn verified_routes_are_on_no_other_listener_by_accident() {
    let ports = r#"[{"HTTP": 80}, {"HTTPS": 443}, {"HTTPS": 8443}, {"HTTPS": 9443}]"#;
    let stated = VERIFY.replace("}]", r#"}, {"port": 9443, "mode": "off"}]"#);
    let world = world().serving([secure("a").with(PORTS, ports).with(MUTUAL, &stated)]);
    assert_eq!(list(world.published("a").listeners.keys()), "443, 9443");
    world.assert_says("a", "Warned", "not served on HTTP:80, HTTPS:8443");

    let world = world.serving([secure("a").with(PORTS, ports).with(MUTUAL, &stated).alb("ssl-redirect", "443")]);
    let plain = &world.published("a").listeners[&80];
    let mut actions = plain.rules.values().map(|rule| &rule.action).chain([&plain.spec.default_action]);
    assert!(actions.clone().any(|action| action.upgrades_to() == Some(443)));
    assert!(actions.all(|action| action.serving().is_none()));
}

#[test]
fn the_old_side_of_a_move_does_not_follow_to_a_backend_that_asks_for_fewer_clients() {
    let public = |manifest: Manifest| manifest.with(CERTIFICATE, "arn:1").with(SCHEME, PUBLIC);
    let to_vault = || bare("a").to("a.test", "/", "vault").with(CERTIFICATE, "arn:1");
    for (before, after, follows) in [
        (public(ingress("a")), to_vault(), false),
        (public(ingress("a")), public(to_vault()).with(CIDRS, "10.0.0.0/8"), false),
        (secure("a"), public(to_vault()), true),
    ] {
        let mut world = world().with_services(&["a/vault"]).serving([before, public(ingress("b"))]);
        let old = world.address("a");
        world.apply(after);
        world.wait(30);
        assert_ne!(world.address("a"), old);
        let backend = object_name(if follows { "a/vault" } else { "a" });
        assert_eq!(world.get(&old, None, "a.test", "/"), Some(backend));
        world.rest();
    }
}

#[test]
fn a_backend_keeps_its_protection_until_the_one_that_asks_for_less_takes_over() {
    let fails_open = |world: &World, one: &LoadBalancer| {
        let held = world.snapshot.inventory.extras.attributes_of(&one.arn);
        held.is_ok_and(|held| held.get("waf.fail_open.enabled").is_some_and(|value| value == "true"))
    };
    let guarded = |manifest: Manifest| manifest.with(CERTIFICATE, "arn:1").with(ARN, ONE).with(MUTUAL, VERIFY);
    let to_b = || guarded(bare("a").to("a.test", "/", "b"));
    for edited in [
        to_b().with(ARN, "none"),
        to_b().with(MUTUAL, "[]"),
        to_b().with(MUTUAL, "[]").with(PORTS, r#"[{"HTTP": 443}]"#),
        to_b().with(MUTUAL, &VERIFY.replace('}', r#", "ignoreClientCertificateExpiry": true}"#)),
        to_b().alb("load-balancer-attributes", "waf.fail_open.enabled=true"),
    ] {
        let mut world = world().with_services(&["a/b"]).serving([guarded(ingress("a"))]);
        let is_kept = |world: &World| {
            let one = world.published("a");
            let mutual = one.listeners[&443].spec.tls.as_ref().map(|tls| tls.mutual.to_string());
            mutual == Some(format!("verify {STORE}")) && web_acl(world, one) == Some(ONE) && !fails_open(world, one)
        };
        world.apply(edited.clone());
        world.wait_checking(1800, &mut |world| {
            assert!(is_kept(world) || !world.serves("a"), "{:?}: {}", edited.object.annotations, list(&world.writes));
        });
        assert!(!is_kept(&world) && world.verdict("a") == "Accepted", "{:?}", edited.object.annotations);
        assert_eq!(world.fetch("a", 443, "a.test", "/"), "a/b");
    }
}
