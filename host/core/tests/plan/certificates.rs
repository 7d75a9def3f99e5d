//! Finding a certificate by host.

use std::sync::Arc;
use std::time::Duration;

use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::world::{World, known};

const DAY: u64 = 24 * 3600;

fn issue(world: &mut World, arn: &str, name: &str, days: u64) {
    let expires = world.snapshot.now + Duration::from_secs(days * DAY);
    let certificate = Certificate { arn: arn.into(), names: [name.to_owned()].into(), expires };
    known(&mut world.snapshot.inventory.certificates).push(certificate);
}

fn presented(world: &World) -> &str {
    world.published("a").listeners[&443].spec.tls.as_ref().unwrap().default_certificate.as_str()
}

fn with_certificates(certificates: &[(&str, &str, u64)]) -> World {
    let mut world = World::new();
    certificates.iter().for_each(|(arn, name, days)| issue(&mut world, arn, name, *days));
    world.serving([ingress("a").tls()])
}

#[test]
fn the_choice_does_not_depend_on_the_order_of_the_list() {
    for (best, other) in [
        (("exact", "a.test", 30), ("wildcard", "*.test", 300)),
        (("lasting", "*.test", 30), ("ending", "a.test", 2)),
        (("longer", "a.test", 60), ("a-shorter", "a.test", 30)),
        (("first", "a.test", 30), ("second", "a.test", 30)),
        (("valid", "*.test", 1), ("expired", "a.test", 0)),
    ] {
        assert_eq!(presented(&with_certificates(&[best, other])), best.0);
        assert_eq!(presented(&with_certificates(&[other, best])), best.0);
    }
}

#[test]
fn a_working_choice_stays_until_it_nears_expiry() {
    let mut world = with_certificates(&[("old", "*.test", 30)]);
    let address = world.address("a");
    issue(&mut world, "new", "a.test", 300);
    world.rest();
    assert!(world.writes.is_empty());
    world.wait(24 * DAY);
    world.rest();
    assert_eq!((presented(&world), world.address("a")), ("new", address));
}

#[test]
fn a_list_that_fails_or_comes_back_empty_removes_nothing() {
    for listed in [Known::Unknown("AccessDenied".to_owned()), Known::Known(Arc::default())] {
        let mut world = with_certificates(&[("old", "a.test", 30)]);
        world.snapshot.inventory.certificates = listed;
        world.rest();
        assert_eq!((world.verdict("a"), &world.writes[..]), ("Accepted", &[][..]));
    }
}

#[test]
fn a_host_waits_for_its_certificate_and_a_wildcard_covers_one_label() {
    let mut world = World::new();
    issue(&mut world, "shallow", "*.test", 30);
    world.apply(bare("a").route("deep.a.test", "/").tls());
    assert_eq!(world.rest().needs.certificates_for, ["deep.a.test".to_owned()].into());
    assert_eq!((world.placement("a").status.state.as_str(), world.count()), ("Pending", 0));
    assert!(world.events.iter().any(|event| event.warning && event.reason == "WaitingForCertificate"));

    issue(&mut world, "deep", "*.a.test", 30);
    world.rest();
    assert_eq!(presented(&world), "deep");
    assert_eq!(list(world.published("a").listeners.keys()), "80, 443");
}

#[test]
fn a_host_outside_spec_tls_needs_none() {
    let mut world = with_certificates(&[("only", "a.test", 30)]);
    world.apply(ingress("a").tls().route("plain.test", "/"));
    world.rest();
    assert!(world.reaches("a", "plain.test", "/"));
}
