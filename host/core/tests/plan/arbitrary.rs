//! Arbitrary annotations and answers of a policy: nothing panics, a fault names its object, and neighbours carry on.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use berth_core::annotations::table::{self, Annotation};
use berth_core::model::*;
use berth_core::policy::{Grouping, RawGroup, RawPairs, RawRefusal, Retirement};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::balanced::{A, service};
use crate::manifests::*;
use crate::policies::per_ingress;
use crate::seeds::for_each_seed;
use crate::world::World;

const ARN: &str = "arn:aws:acm:eu-central-1:123456789012:certificate/0";
const BOTH_PORTS: &str = r#"[{"HTTP":80},{"HTTPS":443}]"#;

#[rustfmt::skip]
const ODD: &[&str] = &[
    "", " ", ",", "=", ":", "/", "\\", "\"", "*", "?", "#{", "${", "$9", "(", "[", "{", "-", ".", "\n", "\0", "\u{1b}[2J",
    "é", "İ", "\u{202e}", "\u{feff}", "🦀", "-1", "0", "1", "65535", "65536", "2147483648", "18446744073709551615",
    "1e999", "NaN", "null", "[]", "{}", "18446744073709551615s", "::/0", "0.0.0.0/33", "arn:", "arn:aws:::::",
];

/// Values that some key accepts. Changing one a little gets further into a parser than noise does.
const GOOD: &[&str] = &[
    "30",
    "443",
    "5m",
    "web",
    "/healthz",
    "200-299,404",
    "10.0.0.0/8, 2001:db8::/32",
    "10.0.1.5,10.0.2.5",
    "2001:db8::5,2001:db8::6",
    "2001:db8:0:1:a::/80,auto_assigned",
    "team=red,cost=a\\,b",
    "subnet-0123456789abcdef0,subnet-0123456789abcdef1",
    "sg-0123456789abcdef0",
    "pl-0123456789abcdef0",
    "eipalloc-0123456789abcdef0,eipalloc-0123456789abcdef1",
    "ELBSecurityPolicy-TLS13-1-2-2021-06",
    ARN,
    "arn:aws:wafv2:eu-central-1:123456789012:regional/webacl/shop/0",
    "idle_timeout.timeout_seconds=120,routing.http2.enabled=false",
    "load_balancing.cross_zone.enabled=true",
    "stickiness.enabled=true,deregistration_delay.timeout_seconds=30",
    "routing.http.response.server.enabled=false",
    "tcp.idle_timeout.seconds=400",
    "CapacityUnits=3000",
    BOTH_PORTS,
    r#"[{"port":443,"mode":"verify","trustStore":"clients","ignoreClientCertificateExpiry":true}]"#,
    r#"[{"port":443,"mode":"passthrough"}]"#,
    r#"{"type":"fixed-response","fixedResponseConfig":{"contentType":"text/plain","statusCode":"503","messageBody":"x"}}"#,
    r##"{"type":"redirect","redirectConfig":{"host":"#{host}","path":"/#{path}","port":"443","protocol":"HTTPS","query":"k=v","statusCode":"HTTP_301"}}"##,
    r#"{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"a","servicePort":80,"weight":20},{"targetGroupName":"old","weight":1}],"targetGroupStickinessConfig":{"enabled":true,"durationSeconds":200}}}"#,
    r#"{"type":"forward","forwardConfig":{"baseServiceWeight":1,"targetGroups":[{"serviceName":"b","servicePort":80,"weight":2}]}}"#,
    r#"[{"field":"host-header","hostHeaderConfig":{"values":["*.b.test"]}},{"field":"source-ip","sourceIpConfig":{"values":["10.0.0.0/8"]}}]"#,
    r#"[{"field":"http-header","httpHeaderConfig":{"httpHeaderName":"X","regexValues":["^a+$"]}},{"field":"query-string","queryStringConfig":{"values":[{"key":"k","value":"v"}]}}]"#,
    r#"[{"field":"path-pattern","pathPatternConfig":{"values":["/a/*"]}},{"field":"http-request-method","httpRequestMethodConfig":{"values":["GET"]}}]"#,
    r#"[{"type":"url-rewrite","urlRewriteConfig":{"rewrites":[{"regex":"^/api/(.+)$","replace":"/$1"}]}}]"#,
    r#"{"userPoolARN":"arn:aws:cognito-idp:eu-central-1:123456789012:userpool/a","userPoolClientID":"c","userPoolDomain":"d"}"#,
    r#"{"issuer":"https://a.test","authorizationEndpoint":"https://a.test/a","tokenEndpoint":"https://a.test/t","userInfoEndpoint":"https://a.test/u","secretName":"s"}"#,
    r#"{"jwksEndpoint":"https://a.test/k","issuer":"https://a.test","additionalClaims":[{"name":"n","format":"single-string","values":["v"]}]}"#,
];

/// What may follow the dot of a family's key.
const MEMBERS: &[&str] = &["a", "a", "a", "HTTP-80", "HTTPS-443", "TCP-80", "80", "", "é", "TCP-99999", "a:b"];

fn with_dice(test: impl Fn(&mut Rng)) {
    for_each_seed(0..4, |seed| test(&mut Rng::with_seed(seed)));
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn garble(rng: &mut Rng, text: &str) -> String {
    let at = text.floor_char_boundary(rng.usize(..=text.len()));
    let end = text.floor_char_boundary(rng.usize(at..=text.len().min(at + 8)));
    match rng.u8(..8) {
        0 => pick(rng, ODD).to_owned(),
        1 => text[..at].to_owned(),
        2 => (0..rng.usize(..40)).map(|_| rng.char(..)).collect(),
        3 => format!("{}{}{}", &text[..at], pick(rng, ODD).repeat(1 << rng.u8(..15)), &text[at..]),
        4 => vec![text; rng.usize(2..70)].join(","),
        _ => format!("{}{}{}", &text[..at], pick(rng, ODD), &text[end..]),
    }
}

/// Changes one part, and leaves it JSON.
fn garble_json(rng: &mut Rng, value: &mut Value) {
    let inner = match value {
        _ if rng.u8(..8) == 0 => None,
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::Object(fields) => rng.choice(fields.values_mut()),
        _ => None,
    };
    if let Some(inner) = inner {
        return garble_json(rng, inner);
    }
    *value = match (value.take(), rng.u8(..3)) {
        (Value::String(text), 1..) => garble(rng, &text).into(),
        (Value::Array(items), 1..) => items.iter().cycle().take(rng.usize(..70)).cloned().collect(),
        _ => serde_json::from_str(pick(rng, ODD)).unwrap_or(json!(true)),
    };
}

fn garbled(rng: &mut Rng, good: &str) -> String {
    match serde_json::from_str::<Value>(good).ok().filter(|_| good.starts_with(['[', '{']) && rng.u8(..4) > 0) {
        Some(mut value) => {
            garble_json(rng, &mut value);
            value.to_string()
        }
        None => garble(rng, good),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Ingress,
    Backend,
    Service,
}

/// One that serves `Ingress b`, and has only that on record.
fn served() -> Snapshot {
    World::new().serving([ingress("b")]).snapshot
}

/// Gives the claim `a` these annotations. Tells whether they were accepted.
fn try_out(start: &Snapshot, place: Place, annotations: &Pairs, builds: bool) -> bool {
    let mut world = World { snapshot: start.clone(), ..World::new() };
    let mut manifest = ingress("a").with(CERTIFICATE, ARN).with(PORTS, BOTH_PORTS);
    if annotations.keys().any(|key| key.ends_with("/actions.a")) {
        let backend = IngressBackend::Service(ServiceRef { service: "a".into(), port: "use-annotation".into() });
        manifest.object.rules[0].paths[0].backend = backend;
    }
    match place {
        Place::Ingress => {
            manifest.object.annotations.extend(annotations.clone());
            world.apply(manifest);
        }
        Place::Backend => {
            world.apply(manifest);
            let backend = world.snapshot.cluster.services.get_mut(&object_name("a")).unwrap();
            std::sync::Arc::make_mut(backend).annotations = annotations.clone();
        }
        Place::Service => world.put(service("a").front(|front| front.annotations = annotations.clone())),
    }
    let (name, label) = if place == Place::Service { (A, "Service a/a: ") } else { ("a", "Ingress a/a: ") };
    let check = AssertUnwindSafe(|| {
        let plan = world.plan();
        world.carry_out(&plan, &mut |_| {});
        let is_accepted = world.verdict(name) == "Accepted";
        if is_accepted && builds {
            world.run();
        }
        let said = &world.condition(name, "Accepted").unwrap().message;
        assert!(world.verdict(name) == "Accepted" || said.starts_with(label), "{said}");
        assert!(!plan.events.iter().any(|event| event.message.contains(char::is_control)), "{:?}", plan.events);
        let stored: Placement = serde_json::from_value(json!(world.placement(name))).unwrap();
        assert_eq!(&stored, world.placement(name), "its record does not read back");
        assert!(world.serves("b") && world.verdict("b") == "Accepted");
        is_accepted
    });
    catch_unwind(check).unwrap_or_else(|_| panic!("on {place:?}: {:.2000}", format!("{annotations:?}")))
}

/// Each key, with the values of [`GOOD`] and of its own description that its syntax takes.
fn keys(rows: impl Iterator<Item = &'static Annotation>) -> Vec<(&'static str, Vec<String>)> {
    let keys = rows.flat_map(|row| row.keys.iter().map(move |(key, syntax)| (row, key, syntax)));
    let each = keys.map(|(row, key, syntax)| {
        let words = format!("{} {} {}", syntax.describe(), row.default, row.about);
        let quoted = words.split('`').skip(1).step_by(2).chain([row.default, "5", "true"]);
        let good: Vec<_> = quoted.chain(GOOD.iter().copied()).filter(|text| syntax.read(text).is_ok()).collect();
        assert!(!good.is_empty(), "add a value that {key} accepts");
        (*key, good.into_iter().map(str::to_owned).collect())
    });
    each.collect()
}

fn annotation(rng: &mut Rng, (key, good): &(&str, Vec<String>), is_garbled: bool) -> (String, String) {
    let member = if key.ends_with('.') { pick(rng, MEMBERS) } else { "" };
    let good = &good[rng.usize(..good.len())];
    (format!("{key}{member}"), if is_garbled { garbled(rng, good) } else { good.clone() })
}

fn try_every_key(place: Place, keys: &[(&str, Vec<String>)]) {
    let (start, outcomes) = (served(), Mutex::new(BTreeSet::new()));
    with_dice(|rng| {
        for key in keys {
            for round in 0..3 {
                let others = (0..round).map(|_| {
                    let other = &keys[rng.usize(..keys.len())];
                    annotation(rng, other, false)
                });
                let mut annotations: Pairs = others.collect();
                annotations.extend([annotation(rng, key, round != 1)]);
                let is_accepted = try_out(&start, place, &annotations, rng.u8(..4) == 0);
                outcomes.lock().unwrap().insert(is_accepted);
            }
        }
    });
    assert_eq!(outcomes.into_inner().unwrap().len(), 2, "some are to be accepted, and some refused");
}

#[test]
fn every_syntax_takes_any_text() {
    let keys = keys(table::rows());
    let syntaxes: Vec<_> = table::rows().flat_map(|row| row.keys).map(|(_, syntax)| syntax).collect();
    with_dice(|rng| {
        for (key, syntax) in keys.iter().zip(&syntaxes) {
            for _ in 0..40 {
                let (key, text) = annotation(rng, key, true);
                assert!(catch_unwind(|| syntax.read(&text).is_ok()).is_ok(), "{key}: {text:.2000}");
            }
        }
    });
}

#[test]
fn any_annotation_of_an_ingress_is_served_or_refused_by_name() {
    try_every_key(Place::Ingress, &keys(table::of_ingresses()));
}

#[test]
fn any_annotation_of_a_backend_is_served_or_refused_by_name() {
    try_every_key(Place::Backend, &keys(table::of_ingresses().filter(|row| row.scope == table::Scope::Backend)));
}

#[test]
fn any_annotation_of_a_service_is_served_or_refused_by_name() {
    try_every_key(Place::Service, &keys(table::of_services()));
}

/// Usually the text as it is.
fn seldom_garbled(rng: &mut Rng, text: &str) -> String {
    if rng.u8(..12) == 0 { garble(rng, text) } else { text.to_owned() }
}

fn seldom_pairs(rng: &mut Rng, key: &str) -> RawPairs {
    let count = if rng.u8(..16) == 0 { 1 << rng.u8(..7) } else { 0 };
    (0..count).map(|_| (seldom_garbled(rng, key), garble(rng, "value"))).collect()
}

fn any_time(rng: &mut Rng) -> Option<Time> {
    (rng.u8(..8) == 0).then(|| Time::from_seconds(u64::MAX >> rng.u8(..64)))
}

/// Evicts nobody, so that all are to be served whatever else it says.
fn any_answer(rng: &mut Rng, claims: &[String], overrides: &[(&str, Vec<String>)]) -> Grouping {
    let notes = seldom_pairs(rng, &claims[0]);
    let mut answer =
        Grouping { notes, ask_again_at: any_time(rng), extra: seldom_pairs(rng, "x"), ..Grouping::default() };
    // Now and then one is left out, or named twice.
    let named: Vec<_> =
        claims.iter().flat_map(|claim| vec![claim; *[0, 2].get(rng.usize(..40)).unwrap_or(&1)]).collect();
    for claim in named {
        let claim = seldom_garbled(rng, claim);
        if rng.u8(..6) == 0 {
            let (verdict, reason) = (seldom_garbled(rng, "refuse"), garble(rng, "no"));
            answer.refusals.push(RawRefusal { claim, verdict, reason, extra: seldom_pairs(rng, "x") });
        } else if let Some(group) = answer.groups.last_mut().filter(|_| rng.bool()) {
            group.members.push(claim);
        } else {
            let (overflow, imposed) = (pick(rng, &["split", "refuse"]), &overrides[rng.usize(..overrides.len())]);
            let is_garbled = rng.bool();
            answer.groups.push(RawGroup {
                key: seldom_garbled(rng, &claim),
                members: vec![claim],
                overflow: seldom_garbled(rng, overflow),
                tags: seldom_pairs(rng, "team"),
                resource_prefix: rng.bool().then(|| seldom_garbled(rng, "shop")),
                annotations: rng.bool().then(|| annotation(rng, imposed, is_garbled)).into_iter().collect(),
                extra: seldom_pairs(rng, "x"),
            });
        }
    }
    answer
}

#[test]
fn any_answer_of_a_policy_is_followed_or_set_aside_with_a_reason() {
    let mut start = World::under(per_ingress()).serving([ingress("a"), ingress("b"), ingress("empty")]);
    start.delete("empty");
    start.run();
    start.apply(ingress("new"));
    let claims = ["a", "b", "new"].map(|name| id(name).to_string());
    let (overrides, outcomes) = (keys(table::settings()), Mutex::new(BTreeSet::new()));
    with_dice(|rng| {
        for _ in 0..50 {
            let (answer, name) = (any_answer(rng, &claims, &overrides), seldom_garbled(rng, "lb"));
            let verdict = pick(rng, &["keep", "delete"]);
            let retirement = Retirement {
                verdict: seldom_garbled(rng, verdict),
                reason: garble(rng, "why"),
                ask_again_at: any_time(rng),
                extra: seldom_pairs(rng, "x"),
            };
            let shown = format!("{answer:?} {name:?} {retirement:?}");
            let mut world = World { snapshot: start.snapshot.clone(), ..World::under(per_ingress()) };
            world.policy.group = Box::new(move |_, _| Ok(answer.clone()));
            world.policy.name = Box::new(move |_, request| Ok(format!("{name}{}", request.attempt)));
            world.policy.retire = Box::new(move |_, _| Ok(retirement.clone()));

            let plan =
                world.run_checking(&mut |world| assert!(world.serves("a") && world.serves("b"), "{shown:.3000}"));
            let failure = plan.policy_failure.unwrap_or_default();
            assert!(failure.is_empty() || failure.starts_with("the policy \"per-ingress\" "), "{failure}");
            assert!(failure.len() < 4096 && !failure.contains(char::is_control), "{failure:?}");
            let said = world.condition("new", "Accepted").unwrap();
            assert!(said.reason == "Accepted" || said.message.starts_with("Ingress new/new: "), "{said:?}");
            let mut names = world.load_balancers().map(|one| berth_core::policy::check_name(&one.name));
            assert!(names.all(|name| name.is_ok()), "{shown:.3000}");
            outcomes.lock().unwrap().insert(said.reason.clone());
        }
    });
    let outcomes = outcomes.into_inner().unwrap();
    assert!(
        ["Accepted", "RefusedByPolicy", "WaitingForPolicy"].iter().all(|it| outcomes.contains(*it)),
        "{outcomes:?}"
    );
}
