//! Certificates from Secrets: imported once, renewed, replaced and deleted, and never lost on the way.

use std::sync::Arc;
use std::time::Duration;

use berth_core::forecast::{assume, forecast};
use berth_core::model::*;
use berth_core::text::list;
use serde_json::json;

use crate::balanced;
use crate::manifests::*;
use crate::policies::together;
use crate::world::{World, known};

const DAY: u64 = 24 * 3600;

impl World {
    pub fn importing(mut self) -> Self {
        self.snapshot.options.import_tls_secrets = true;
        self
    }

    /// Puts a new certificate for 90 days into a Secret.
    pub fn issue(&mut self, secret: &str, names: &[&str]) -> &mut Leaf {
        self.snapshot.now = self.snapshot.now + Duration::from_secs(1);
        let (now, names) = (self.snapshot.now, names.iter().map(ToString::to_string).collect());
        let leaf =
            Leaf { fingerprint: now.to_string(), names, not_before: now, expires: now + Duration::from_secs(90 * DAY) };
        let entry = self.snapshot.live.leaves.entry(object_name(secret)).insert_entry(Ok(leaf));
        entry.into_mut().as_mut().unwrap()
    }

    pub fn lack(&mut self, secret: &str) {
        self.snapshot.live.leaves.insert(object_name(secret), Err(format!("Secret {secret} does not exist")));
    }

    fn imports(&self) -> Vec<&str> {
        self.snapshot.inventory.imports.get().unwrap().iter().map(|import| import.arn.as_str()).collect()
    }

    fn presented(&self, name: &str) -> Vec<&str> {
        let Some(listener) = self.published(name).listeners.get(&443) else { return Vec::new() };
        let default = listener.spec.tls.iter().map(|tls| &tls.default_certificate);
        let mut all: Vec<_> = default.chain(&listener.certificates).map(Arn::as_str).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Comes to rest. After each write, the Ingress `a` has a certificate, and none of its own is deleted.
    fn rest_secure(&mut self) {
        self.wait_checking(1800, &mut |world| {
            let is_there = |arn: &&str| !arn.contains("imported-") || world.imports().contains(arn);
            let presented = world.presented("a");
            assert!(!presented.is_empty() && presented.iter().all(is_there), "{:#?}", world.writes);
        });
        self.assert_silent();
    }

    fn discoverable(&mut self, arn: &str, name: &str) {
        let expires = self.snapshot.now + Duration::from_secs(900 * DAY);
        let certificate = Certificate { arn: arn.into(), names: [name.to_owned()].into(), expires };
        known(&mut self.snapshot.inventory.certificates).push(certificate);
    }
}

/// The Ingress `a`, served with the Secret `a/tls`. Gives its ARN too.
fn secured() -> (World, String) {
    let mut world = World::new().importing();
    world.issue("a/tls", &["a.test"]);
    let world = world.serving([ingress("a").secret("tls")]);
    assert_eq!(world.presented("a"), world.imports());
    let arn = world.imports().concat();
    (world, arn)
}

#[test]
fn the_address_comes_before_the_secret_and_stays() {
    for (manifest, mode, ports) in [
        (ingress("a"), TargetMode::Auto, "80"),
        (ingress("a").with(PORTS, r#"[{"HTTPS": 443}]"#), TargetMode::Auto, ""),
        (ingress("a"), TargetMode::Nodes, ""),
    ] {
        let mut world = World::new().importing();
        world.snapshot.options.target_mode = mode;
        world.lack("a/tls");
        let mut world = world.serving([manifest.secret("tls")]);
        let address = world.address("a");
        assert_eq!(list(world.published("a").listeners.keys()), ports);
        world.assert_says("a", "Warned", "Secret a/tls does not exist; HTTPS waits for it");

        world.issue("a/tls", &["a.test"]);
        world.rest();
        assert_eq!((world.address("a"), world.imports().len()), (address, 1));
        assert_eq!((world.presented("a"), world.condition("a", "Warned")), (world.imports(), None));

        world.delete("a");
        assert!(world.rest().needs.tls_secrets.is_empty());
        world.assert_empty();
        assert!(world.imports().is_empty());
    }
}

#[test]
fn with_a_secret_at_hand_the_address_waits_for_https() {
    let mut world = World::new().importing();
    world.issue("a/tls", &["a.test"]);
    world.poison = Some("ImportCertificate");
    world.apply(ingress("a").secret("tls"));
    world.wait(60);
    assert_eq!(world.address("a"), "");
    world.assert_says("a", "Warned", "cannot import Secret a/tls into ACM: ValidationError");
    world.poison = None;
    world.wait_checking(3600, &mut |world| assert!(world.address("a").is_empty() || world.presented("a").len() == 1));
    assert!(world.serves("a"));
}

#[test]
fn a_renewal_keeps_the_arn_unless_acm_refuses_that() {
    let (mut world, arn) = secured();
    world.issue("a/tls", &["a.test"]);
    world.rest_secure();
    assert_eq!(list(&world.writes), format!("import Secret a/tls over {arn}"));

    world.poison = Some("over: Some");
    world.issue("a/tls", &["a.test"]);
    world.rest_secure();
    assert!(world.imports().len() == 1 && world.imports() != [&arn]);
    assert_eq!((world.presented("a"), world.condition("a", "Warned")), (world.imports(), None));
}

#[test]
fn a_bad_secret_is_reported_and_changes_nothing() {
    type Spoil = fn(&mut World);
    let faults: [(Spoil, &str); 4] = [
        (|world| world.lack("a/tls"), "does not exist"),
        (|world| world.issue("a/tls", &["a.test"]).expires = Time::from_seconds(5), "expired at 1970"),
        (|world| world.issue("a/tls", &["a.test"]).not_before = Time::from_seconds(1_050_000), "not valid before"),
        (|world| _ = world.issue("a/tls", &["*.a.test"]), "is not for a.test"),
    ];
    for (spoil, words) in faults {
        let (mut world, _) = secured();
        spoil(&mut world);
        world.rest();
        assert_eq!((&world.writes[..], world.verdict("a")), (&[][..], "Accepted"));
        world.assert_says("a", "Warned", words);
        assert_eq!(world.events.iter().filter(|event| event.warning).count(), 1);
    }
}

#[test]
fn a_new_host_is_routed_ahead_of_its_certificate_and_none_in_use_is_dropped() {
    let (mut world, arn) = secured();
    world.apply(ingress("a").route("b.test", "/").secret("tls"));
    world.rest_secure();
    assert!(world.reaches("a", "b.test", "/"));
    world.assert_says("a", "Warned", "is not for b.test");

    world.writes.clear();
    world.issue("a/tls", &["b.test"]);
    world.rest();
    world.assert_says("a", "Warned", "is not for a.test");
    world.issue("a/tls", &["*.test"]);
    world.rest();
    assert_eq!(list(&world.writes), format!("import Secret a/tls over {arn}"));
}

#[test]
fn named_beats_imported_beats_discovered_and_each_serves_until_the_next_is_there() {
    let mut world = World::new().importing();
    world.lack("a/tls");
    let mut world = world.serving([ingress("a").secret("tls").with(CERTIFICATE, "named")]);
    assert!(world.plan().needs.tls_secrets.is_empty());

    world.apply(ingress("a").secret("tls"));
    world.rest_secure();
    assert_eq!(world.presented("a"), ["named"]);
    world.discoverable("found", "a.test");
    world.rest_secure();
    assert_eq!(world.presented("a"), ["found"]);
    world.issue("a/tls", &["a.test"]);
    world.rest_secure();
    let first = world.imports().concat();
    assert_eq!(world.presented("a"), [&first]);

    world.lack("a/next");
    world.apply(ingress("a").secret("next"));
    world.rest_secure();
    assert_eq!(world.presented("a"), [&first]);
    world.issue("a/next", &["a.test"]);
    world.rest_secure();
    assert!(world.presented("a") == world.imports() && world.imports() != [&first]);

    world.wait(91 * DAY);
    assert!(world.presented("a").contains(&"found"));
}

#[test]
fn without_the_flag_no_secret_is_read() {
    let mut world = World::new().serving([ingress("a").secret("tls")]);
    assert_eq!((world.plan().needs.tls_secrets.len(), world.verdict("a")), (0, "WaitingForCertificate"));
}

#[test]
fn a_duplicate_goes_and_the_one_in_use_stays() {
    let (mut world, arn) = secured();
    let imports = known(&mut world.snapshot.inventory.imports);
    imports.insert(0, Import { arn: "arn:0".into(), ..imports[0].clone() });
    world.rest_secure();
    assert_eq!((list(&world.writes), world.imports()), ("delete certificate arn:0".to_owned(), vec![&*arn]));
}

#[test]
fn what_is_unknown_or_out_of_view_is_neither_imported_nor_deleted() {
    for listed in [Known::Unknown("Timeout".to_owned()), Known::Known(Arc::default())] {
        let (mut world, arn) = secured();
        world.snapshot.inventory.imports = listed;
        world.snapshot.live.leaves.clear();
        world.rest();
        assert_eq!((&world.writes[..], world.presented("a")), (&[][..], vec![&*arn]));
    }
    let hide: [fn(&mut Snapshot); 3] = [
        |snapshot| snapshot.inventory.region = Known::Unknown("Timeout".to_owned()),
        |snapshot| snapshot.options.namespaces = ["a".to_owned()].into(),
        |snapshot| {
            let unknown = Holdings { unknown: Some("Timeout".to_owned()), ..Holdings::default() };
            snapshot.inventory.holdings.insert("other".into(), Arc::new(unknown));
        },
    ];
    for hide in hide {
        let (mut world, _) = secured();
        let imports = known(&mut world.snapshot.inventory.imports);
        imports.push(Import { arn: "stray".into(), secret: object_name("b/tls"), ..imports[0].clone() });
        assert_eq!(world.plan().build.lanes.len(), 1);
        hide(&mut world.snapshot);
        assert!(world.plan().build.lanes.is_empty());
    }
}

#[test]
fn an_import_serves_its_own_namespace_only() {
    let mut world = World::under(together("split")).importing();
    world.issue("a/tls", &["a.test"]);
    world.discoverable("found", "b.test");
    let again = bare("a/again").route("a.test", "/again").secret("tls");
    let mut world = world.serving([ingress("a").secret("tls"), again, ingress("b").tls()]);
    assert_eq!((world.count(), world.imports().len()), (1, 1));
    let address = world.address("b");

    world.issue("a/tls", &["*.test"]);
    world.apply(ingress("c").secret("tls"));
    world.lack("c/tls");
    world.wait_checking(1800, &mut |world| {
        let imports = world.snapshot.inventory.imports.get().unwrap();
        let mut presented = imports.iter().filter(|import| world.presented("b").contains(&import.arn.as_str()));
        assert!(presented.all(|import| !certifies(&import.names, "b.test")));
    });
    assert_eq!((world.address("b"), world.presented("b")), (address, vec!["found"]));
    assert_eq!(world.presented("a"), world.imports());
    assert!(world.placement("c").spec.current().unwrap().awaits_certificate());
}

#[test]
fn an_import_does_not_reach_a_neighbour_by_its_arn() {
    for is_read in [true, false] {
        let mut world = World::under(together("split")).importing();
        world.issue("a/tls", &["a.test", "b.test"]);
        let mut world = world.serving([ingress("b").with(CERTIFICATE, "named")]).serving([ingress("a").secret("tls")]);
        let arn = world.imports().concat();
        if !is_read {
            world.snapshot.inventory.imports = Known::Unknown("Timeout".to_owned());
        }
        world.apply(bare("a/again").route("again.test", "/").with(CERTIFICATE, &format!("named,{arn}")));
        world.rest();
        assert_eq!(world.presented("b"), ["named"]);
        world.assert_says("a/again", "Accepted", "was imported from a Secret");
        world.put(balanced::service("a").with("ssl-cert", &arn));
        world.rest();
        world.assert_says(balanced::A, "Accepted", "was imported from a Secret");
    }
}

#[test]
fn a_forecast_shows_the_import_and_what_it_assumed() {
    let mut world = World::new().importing();
    world.apply(ingress("a").secret("tls"));
    assert!(assume(&mut world.snapshot).is_empty());
    let report = serde_json::to_value(forecast(&world.snapshot, &world.policy).report).unwrap();
    assert_eq!(report["assumptions"], json!(["the Secret a/tls holds a valid certificate for a.test, and its key"]));
    let arn = &report["loadBalancers"][0]["listeners"][1]["certificates"][0];
    assert_eq!(report["imports"], json!([{"secret": "a/tls", "arn": arn, "names": ["a.test"], "new": true}]));
    assert_eq!(report["warnings"], json!([]));

    let (mut world, _) = secured();
    world.snapshot.live.leaves.clear();
    let report = forecast(&world.snapshot, &world.policy).report;
    assert_eq!(report.assumptions, ["the Secret a/tls holds the certificate that ACM has of it"]);
    assert!(report.steps.is_empty() && !report.imports[0].new);
}

#[test]
fn an_ingress_that_names_too_many_secrets_is_refused() {
    let (mut world, mut manifest) = (World::new().importing(), ingress("a").tls());
    manifest.object.tls_secrets = (0..101).map(|n| (format!("tls-{n}"), Vec::new())).collect();
    world.apply(manifest);
    let plan = world.plan();
    assert!(plan.remarks[&id("a")].problem.as_ref().unwrap().message.contains("may name 100 Secrets"));
    assert!(plan.needs.tls_secrets.is_empty());
}
