//! A route that asks for authentication is never reachable without it.

use std::sync::Arc;

use berth_core::forecast::forecast;
use berth_core::model::*;
use berth_core::routing::Request;
use berth_core::text::list;
use serde_json::{Value, json};

use crate::manifests::*;
use crate::world::World;

const SECRET: &str = "s3cr3t-value";
const BY_COGNITO: &str = "a/a, after a login by Cognito at login";
const BY_OIDC: &str = "a/a, after a login by OIDC at https://id.test";

fn pool(domain: &str) -> Value {
    let arn = "arn:aws:cognito-idp:eu-central-1:123456789012:userpool/eu-central-1_x";
    json!({"userPoolARN": arn, "UserPoolClientId": "client", "userPoolDomain": domain})
}

fn provider(token_endpoint: &str) -> Value {
    json!({"issuer": "https://id.test", "authorizationEndpoint": "https://id.test/a", "tokenEndpoint": token_endpoint,
        "userInfoEndpoint": "https://id.test/u", "secretName": "login"})
}

impl Manifest {
    fn cognito(self) -> Self {
        self.alb("auth-type", "cognito").alb("auth-idp-cognito", pool("login"))
    }

    fn oidc(self) -> Self {
        self.alb("auth-type", "oidc").alb("auth-idp-oidc", provider("https://id.test/t"))
    }
}

impl World {
    fn with_secret(mut self, value: &str) -> Self {
        let name = object_name("a/login");
        self.snapshot.live.oidc_clients.insert(name.clone(), Ok(OidcClient::new(&name, "uid", "client", value)));
        self
    }

    fn annotate(&mut self, service: &str, from: Manifest) {
        let service = self.snapshot.cluster.services.get_mut(&object_name(service)).unwrap();
        Arc::make_mut(service).annotations = from.object.annotations;
    }

    fn home_page(&self) -> String {
        self.fetch("a", 443, "a.test", "/")
    }

    fn is_open(&self, port: u16, path: &str) -> bool {
        self.action("a", port, &Request::get("a.test", path)).is_some_and(Action::is_open)
    }

    /// Comes to rest, and holds every rule on every load balancer closed after this many writes.
    fn rest_closed_after(&mut self, writes: usize) {
        self.writes.clear();
        self.wait_checking(1800, &mut |world| {
            let listeners = world.load_balancers().flat_map(|one| one.listeners.values());
            let mut actions =
                listeners.flat_map(|one| one.rules.values().map(|rule| &rule.action).chain([&one.spec.default_action]));
            assert!(world.writes.len() < writes || !actions.any(Action::is_open), "open after {:#?}", world.writes);
        });
        assert!(self.writes.len() >= writes, "{:#?}", self.writes);
    }
}

#[test]
fn new_routes_are_closed_from_the_start_and_plain_http_redirects_or_refuses() {
    let mut world = World::new();
    let all = || secure("a").on_both().route("*.a.test", "/").default_backend().cognito();
    world.apply(all());
    world.rest_closed_after(0);
    for host in ["a.test", "x.a.test", "y.x.a.test", "other.test"] {
        assert_eq!([443, 80].map(|port| world.fetch("a", port, host, "/")), [BY_COGNITO, "403"]);
    }
    world.assert_says("a", "Warned", "port 80 is plain HTTP");
    world.apply(all().alb("ssl-redirect", 443));
    world.rest_closed_after(0);
    assert!(world.fetch("a", 80, "a.test", "/").starts_with("301") && world.condition("a", "Warned").is_none());
}

#[test]
fn the_first_write_closes_a_served_route_whatever_else_the_edit_does() {
    let other = |manifest: Manifest| manifest.with(CERTIFICATE, "arn:1");
    for edited in [
        secure("a"),
        other(bare("a").to("a.test", "/", "b")),
        other(bare("a").to("a.test", "/new", "b")),
        secure("a").with(PORTS, r#"[{"HTTPS": 8443}]"#),
        secure("a").with(CIDRS, "10.0.0.0/8"),
        secure("a").with(SCHEME, PUBLIC),
        secure("a").with(SCHEME, "unreadable"),
        secure("a").with(CERTIFICATE, "arn:poison"),
        secure("a").alb("auth-session-timeout", 0),
    ] {
        let mut world = World::new().with_services(&["a/b"]).serving([secure("a")]);
        world.poison = Some("poison");
        world.apply(edited.cognito());
        world.rest_closed_after(1);
    }
    let mut world = World::new().serving([secure("a")]);
    assert_eq!(world.edit(secure("a").cognito()), ["ModifyRule"]);
    assert_eq!(world.edit(secure("a")), ["ModifyRule"]);
    assert_eq!(world.home_page(), "a/a");
}

#[test]
fn a_new_route_waits_for_its_targets_behind_the_same_login() {
    for before in [secure("a"), secure("a").cognito()] {
        let mut world = World::new().with_services(&["a/b"]).serving([before]);
        world.apply(secure("a").to("a.test", "/new", "b").cognito());
        for _ in 0..5 {
            let plan = world.plan();
            world.carry_out(&plan, &mut |_| {});
            world.snapshot.live.targets.health.clear();
        }
        assert_eq!(world.fetch("a", 443, "a.test", "/new"), BY_COGNITO);
        world.run();
        assert_eq!(world.fetch("a", 443, "a.test", "/new"), BY_COGNITO.replace("a/a", "a/b"));
    }
}

#[test]
fn a_passing_failure_does_not_close_what_the_same_login_serves() {
    let mut world = World::new().serving([secure("a").cognito()]);
    world.apply(secure("a").to("a.test", "/new", "a").cognito());
    let (lane, steps) = world.plan().build.lanes.pop_first().unwrap();
    let (step, retry_at) = (steps[0].clone(), world.snapshot.now + std::time::Duration::from_secs(10));
    world.snapshot.live.setbacks.push(Setback { lane, step, error: "no reply".to_owned(), rejected: false, retry_at });
    world.wait_checking(60, &mut |world| assert_eq!(world.fetch("a", 443, "a.test", "/new"), BY_COGNITO));
    assert_eq!(world.writes.len(), 1);
}

#[test]
fn a_route_that_goes_as_a_login_comes_serves_those_who_log_in_throughout() {
    let mut world = World::new().with_services(&["a/b"]).serving([secure("a").to("a.test", "/old", "b")]);
    world.apply(secure("a").cognito());
    world.run_checking(&mut |world| assert_ne!(world.fetch("a", 443, "a.test", "/old"), "403"));
    assert_eq!(world.fetch("a", 443, "a.test", "/old"), BY_COGNITO);
}

#[test]
fn a_default_backend_is_closed_in_the_first_write_too() {
    let by_default = || bare("a").default_backend().with(CERTIFICATE, "arn:1");
    let mut world = World::new().serving([by_default()]);
    world.apply(by_default().cognito());
    world.rest_closed_after(1);
    assert_eq!(world.home_page(), BY_COGNITO);
}

#[test]
fn the_old_backend_keeps_its_gate_until_the_new_one_takes_over() {
    let to_b = || bare("a").to("a.test", "/", "b").with(CERTIFICATE, "arn:1");
    for edited in [to_b(), to_b().cognito().alb("auth-on-unauthenticated-request", "allow"), to_b().cognito()] {
        let mut world = World::new().with_services(&["a/b"]).serving([secure("a").cognito()]);
        world.apply(edited);
        world.run_checking(&mut |world| {
            let answer = world.home_page();
            assert!(!answer.contains("a/a") || answer.ends_with("after a login by Cognito at login"), "{answer}");
        });
        assert!(world.home_page().starts_with("a/b") && !world.home_page().contains("a/a"));
    }
}

#[test]
fn what_cannot_be_built_answers_403_and_does_not_fall_through() {
    let admin = || bare("a/admin").to("a.test", "/admin", "a").with(CERTIFICATE, "arn:1");
    let jwt = |claim: Value| json!({"jwksEndpoint": "https://id.test/k", "issuer": "me", "additionalClaims": [claim]});
    let claim = |name, format| jwt(json!({"name": name, "format": format, "values": ["a b"]}));
    for (manifest, kind, words) in [
        (admin().oidc(), "Warned", "Secret a/login has not been read"),
        (admin().cognito().alb("auth-idp-cognito", pool("poison")), "Warned", "ValidationError"),
        (admin().alb("auth-type", "OIDC"), "Accepted", "auth-type: \"OIDC\" must be"),
        (admin().alb("auth-type", "oidc"), "Accepted", "needs alb.ingress.kubernetes.io/auth-idp-oidc"),
        (admin().oidc().alb("auth-idp-oidc", provider("http://id.test")), "Accepted", "an https:// URL"),
        (admin().cognito().alb("auth-session-cookie", "a b"), "Accepted", "auth-session-cookie"),
        (admin().cognito().alb("jwt-validation", claim("sub", "string-array")), "Accepted", "keep one"),
        (admin().alb("jwt-validation", claim("exp", "single-string")), "Accepted", "other than exp"),
        (admin().alb("jwt-validation", claim("sub", "space-separated-values")), "Accepted", "no space"),
    ] {
        let mut world = World::new().serving([secure("a")]);
        world.poison = Some("poison");
        world.apply(manifest);
        world.run();
        assert_eq!(["/admin", "/"].map(|path| world.fetch("a", 443, "a.test", path)), ["403", "a/a"], "{words}");
        world.assert_says("a/admin", kind, words);
        world.wait_checking(8000, &mut |world| assert!(!world.is_open(443, "/admin")));
        world.edit(admin().cognito());
        assert_eq!(world.fetch("a", 443, "a.test", "/admin"), BY_COGNITO);
    }
}

#[test]
fn a_new_listener_s_open_default_waits_for_the_rules_that_protect() {
    let mut world = World::new().with_services(&["a/admin"]);
    world.annotate("a/admin", bare("a").cognito());
    world.apply(bare("a").to("a.test", "/admin", "admin").default_backend().with(CERTIFICATE, "arn:1"));
    world.run_checking(&mut |world| assert!(!world.is_open(443, "/admin")));
    assert!(world.is_open(443, "/"));
}

#[test]
fn a_bad_or_rejected_edit_leaves_the_authentication_that_works() {
    for domain in ["not a domain", "poison"] {
        let mut world = World::new().serving([secure("a").cognito()]);
        world.poison = Some("poison");
        world.apply(secure("a").cognito().alb("auth-idp-cognito", pool(domain)));
        world.run_checking(&mut |world| assert_eq!(world.home_page(), BY_COGNITO));
        assert_ne!(world.verdict("a"), "Accepted");
    }
}

#[test]
fn a_service_s_annotations_beat_the_ingress_s() {
    let two = || secure("a").to("a.test", "/b", "b");
    let mut world = World::new().with_services(&["a/b"]).serving([two().cognito()]);
    world.annotate("a/b", bare("a").alb("auth-type", "none"));
    world.rest();
    assert!(world.is_open(443, "/b") && !world.is_open(443, "/"));

    // The record is stale until the next pass, and is built from all the same.
    world.annotate("a/b", bare("a").cognito());
    let steps = berth_core::build::build(&world.snapshot).lanes.into_values().flatten();
    assert!(steps.map(|step| step.change.to_string()).any(|change| change.ends_with("answer 403")));
    world.edit(two());
    assert!(!world.is_open(443, "/b") && world.is_open(443, "/"));

    let share = |name| json!({"serviceName": name, "servicePort": 80, "weight": 1});
    let split = json!({"type": "forward", "forwardConfig": {"targetGroups": [share("a"), share("b")]}});
    world.edit(bare("a").to("a.test", "/", "@go").alb("actions.go", split).with(CERTIFICATE, "arn:1"));
    assert_eq!(world.home_page(), "403");
    world.assert_says("a", "Accepted", "ask for different authentication");
}

#[test]
fn a_secret_is_rotated_kept_when_it_goes_and_never_shown() {
    let mut world = World::new().with_secret(SECRET).serving([secure("a").oidc()]);
    assert_eq!(world.home_page(), BY_OIDC);
    assert_eq!(list(world.plan().needs.secrets), "a/login");

    let mut world = world.with_secret(&format!("{SECRET}-2"));
    let plan = world.plan();
    let report = forecast(&world.snapshot, &world.policy).report;
    let shown = format!("{plan:?} {:?} {} {}", world.snapshot, json!(world.snapshot), json!(report));
    assert!(!shown.contains(SECRET) && report.steps.is_empty());
    assert_eq!(world.edit(secure("a").oidc()), ["ModifyRule"]);

    world.snapshot.live.oidc_clients.clear();
    world.assert_silent();
    world.snapshot.live.oidc_clients.insert(object_name("a/login"), Err("it is gone".to_owned()));
    assert_eq!(world.edit(secure("a").oidc()), [""; 0]);
    world.assert_says("a", "Warned", "it is gone; its rules keep the secret");
    world.edit(secure("a").oidc().alb("auth-idp-oidc", provider("https://elsewhere.test/t")));
    assert_eq!(world.home_page(), "403");
}

#[test]
fn nodes_mode_refuses_it() {
    let mut world = World::new().with_services(&["b"]);
    world.snapshot.options.target_mode = TargetMode::Nodes;
    world.annotate("b", bare("b").cognito());
    let world = world.serving([secure("a").cognito(), secure("b"), secure("c").alb("jwt-validation", "{")]);
    ["a", "b", "c"].iter().for_each(|name| world.assert_says(name, "Accepted", "nodes mode cannot give"));
    assert_eq!(world.count(), 0);
}

#[test]
fn a_provider_without_a_type_gets_a_warning() {
    let world = World::new().serving([secure("a").alb("auth-idp-cognito", pool("login"))]);
    world.assert_says("a", "Warned", "no effect without auth-type");
}

#[test]
fn a_login_does_not_wait_for_a_web_acl_that_comes_with_it() {
    let web_acl = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/one/1";
    // Alone it is edited in place. Beside a neighbour it moves, and its old side is what serves.
    for neighbours in [vec![], vec![secure("b")]] {
        let mut world = World::new().serving([secure("a")]).serving(neighbours);
        let address = world.address("a");
        world.apply(secure("a").cognito().alb("wafv2-acl-arn", web_acl));
        world.wait(30);
        let mut rules = world.at(&address).unwrap().listeners[&443].rules.values();
        let own = rules
            .find(|rule| {
                rule.matcher.as_ref().is_some_and(|it| it.accepts(&berth_core::routing::Request::get("a.test", "/")))
            })
            .unwrap();
        assert!(own.action.gate().is_some() && world.address("a") == address, "{own:?}");
    }
}

#[test]
fn a_wildcard_s_guard_is_no_way_round_a_route_that_cannot_be_copied_before_it() {
    let hosts = |kind: &str, value: &str| json!([{"field": "host-header", "hostHeaderConfig": {kind: [value]}}]);
    let methods =
        json!([{"field": "http-request-method", "httpRequestMethodConfig": {"values": ["GET", "PUT", "POST"]}}]);
    for conditions in [methods, hosts("regexValues", r"^x\.y\."), hosts("values", "x.*")] {
        let admin = bare("a/admin").to("", "/admin", "a").alb("conditions.a", &conditions).alb("group.order", 1);
        let rest = bare("a/rest").to("", "/", "a").alb("group.order", 2);
        let all = [secure("a").route("*.a.test", "/"), admin.cognito(), rest];
        let world = World::new().serving(all.map(|one| one.with(CERTIFICATE, "arn:1").with(GROUP, "g")));
        let answers = [("x.y.test", "/admin"), ("x.y.a.test", "/admin"), ("x.y.a.test", "/"), ("x.a.test", "/")];
        let answers = answers.map(|(host, path)| world.fetch("a", 443, host, path));
        assert_eq!(answers, [BY_COGNITO, "403", "a/a", "a/a"], "{conditions}");
        world.assert_says("a/admin", "Warned", "cannot be repeated under *.*.a.test");
    }
}

#[test]
fn what_is_closed_at_a_guard_leaves_other_exact_hosts_alone() {
    let regex = json!([{"field": "host-header", "hostHeaderConfig": {"regexValues": [r"^admin\."]}}]);
    let admin = bare("a/admin").to("", "/", "a").alb("conditions.a", regex).alb("group.order", 1);
    let exact = |name, host, order| bare(name).to(host, "/", "a").alb("group.order", order);
    let (shop, rival) = (exact("a/shop", "shop.y.a.test", 2), exact("a/rival", "admin.y.a.test", 3));
    let all = [secure("a").route("*.a.test", "/"), admin.cognito(), shop, rival];
    let world = World::new().serving(all.map(|one| one.with(CERTIFICATE, "arn:1").with(GROUP, "g")));
    assert_eq!(["shop.y.a.test", "admin.y.a.test"].map(|host| world.fetch("a", 443, host, "/")), ["a/a", "403"]);
}

fn optional() -> Manifest {
    secure("a").cognito().alb("auth-on-unauthenticated-request", "allow")
}

#[test]
fn an_optional_login_is_closed_as_an_open_route_is() {
    let web_acl = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/one/1";
    let required = || secure("a").cognito();
    for (edited, answer) in [
        (required().with(SCHEME, "unreadable"), BY_COGNITO),
        (required().with(CERTIFICATE, "arn:poison"), BY_COGNITO),
        (required().alb("wafv2-acl-arn", web_acl), BY_COGNITO),
        (required().alb("auth-session-timeout", 0), "403"),
        (required().alb("auth-idp-cognito", pool("poison")), "403"),
        (optional().alb("jwt-validation", json!({"jwksEndpoint": "https://id.test/k", "issuer": "me"})), "403"),
        (optional().alb("auth-session-timeout", 0), "a/a, after an optional login by Cognito at login"),
    ] {
        let mut world = World::new().serving([optional()]);
        world.poison = Some("poison");
        world.apply(edited.clone());
        world.run();
        assert_eq!(world.home_page(), answer, "{:?}", edited.object.annotations);
    }
}

#[test]
fn an_optional_login_whose_path_changes_waits_for_a_web_acl_only_if_it_stays_optional() {
    let web_acl = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/one/1";
    let moved = || bare("a").to("a.test", "/new", "a").with(CERTIFICATE, "arn:1").alb("wafv2-acl-arn", web_acl);
    for (mode, answer) in [("deny", BY_COGNITO), ("allow", "a/a, after an optional login by Cognito at login")] {
        let mut world = World::new().serving([optional()]);
        world.apply(moved().cognito().alb("auth-on-unauthenticated-request", mode));
        world.run();
        assert_eq!(world.fetch("a", 443, "a.test", "/new"), answer);
    }
}

#[test]
fn the_old_side_of_a_move_opens_nothing_that_the_new_side_closes() {
    let moved = |manifest: Manifest| manifest.with(CERTIFICATE, "arn:1").with(SCHEME, PUBLIC);
    let to_b = || bare("a").to("a.test", "/", "b");
    let by_default = || bare("a").to("a.test", "/", "b").by_default();
    for (before, after) in
        [(secure("a"), to_b()), (bare("a").default_backend().with(CERTIFICATE, "arn:1"), by_default())]
    {
        let mut world = World::new().with_services(&["a/b", "a/admin"]).serving([before]);
        world.annotate("a/admin", bare("a").cognito());
        let old = world.address("a");
        world.apply(moved(after.to("a.test", "/admin", "admin")));
        world.wait_checking(1800, &mut |world| {
            assert_ne!(world.get(&old, None, "a.test", "/admin"), Some(object_name("a/b")));
        });
        assert_eq!(world.get(&world.address("a"), None, "a.test", "/"), Some(object_name("a/b")));
    }

    // The old side cannot follow to this backend, so its own keeps the login that it had.
    let mut world = World::new().with_services(&["a/b"]).serving([secure("a").cognito()]);
    let old = world.address("a");
    let web_acl = "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/one/1";
    world.apply(moved(to_b()).cognito().alb("auth-on-unauthenticated-request", "allow").alb("wafv2-acl-arn", web_acl));
    world.wait(30);
    let rules = &world.at(&old).unwrap().listeners[&443].rules;
    assert!(list(rules.values().map(|rule| &rule.action)).ends_with("after a login by Cognito at login"));
}
