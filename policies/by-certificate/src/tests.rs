//! Each line of the policy, its names and when it deletes.

use berth_policy::testing::*;
use berth_policy::{Context, Policy};

use super::ByCertificate;

fn default() -> ByCertificate {
    policy("{}")
}

#[test]
fn the_first_line_that_fits_decides() {
    let answer = Cluster::new([
        ingress("a/grouped").in_group("shop").unshared().with_certificate("one"),
        ingress("a/unshared").unshared().with_certificate("one"),
        service("a/service").with_certificate("one"),
        ingress("a/named").with_certificate("two").with_certificate("one").with_discovered_certificate("three"),
        ingress("a/discovered").with_discovered_certificate("two"),
        ingress("a/plain"),
    ])
    .ask(&default());
    let groups: Vec<_> =
        answer.groups.iter().map(|group| (&*group.key, &*group.overflow, group.members.len())).collect();
    let expected = [
        ("group/shop", "refuse", 1),
        ("Ingress/a/unshared", "split", 1),
        ("Service/a/service", "split", 1),
        ("two", "split", 2),
        ("Ingress/a/plain", "split", 1),
    ];
    assert_eq!(groups, expected);
}

#[test]
fn an_ingress_follows_the_oldest_that_has_one_of_its_hosts() {
    let answer = Cluster::new([
        ingress("a/early").with_host("y"),
        ingress("a/oldest").with_host("y").with_certificate("one"),
        ingress("a/younger").with_host("x").with_certificate("two"),
        ingress("a/late").with_host("x").with_host("y").with_host("z").with_discovered_certificate("three"),
        ingress("a/chained").with_host("z"),
    ])
    .ask(&default());
    for claim in ["a/early", "a/late", "a/chained"] {
        assert_eq!(answer.key_of(claim), Some("one"), "{claim}");
    }
}

#[test]
fn following_into_a_named_group_keeps_its_one_dns_name() {
    let mut cluster =
        Cluster::new([ingress("a/follower").with_host("x"), ingress("a/leader").with_host("x").in_group("g")]);
    cluster.settle(&default());
    let [group] = &cluster.ask(&default()).groups[..] else { panic!("expected one group") };
    assert_eq!((&*group.key, &*group.overflow), ("group/g", "refuse"));
}

#[test]
fn nobody_follows_a_service_or_an_ingress_that_does_not_share() {
    let answer = Cluster::new([
        service("a/service").with_host("x"),
        ingress("a/unshared").with_host("x").unshared(),
        ingress("a/web").with_host("x"),
    ])
    .ask(&default());
    assert_eq!(answer.key_of("a/web"), Some("Ingress/a/web"));
}

#[test]
fn followers_leave_when_their_leader_stops_sharing() {
    let mut cluster = Cluster::new(["a/leader", "a/one", "a/two"].map(|name| ingress(name).with_host("x")));
    assert_eq!(cluster.settle(&default()).key_of("a/two"), Some("Ingress/a/leader"));
    cluster.add(ingress("a/leader").with_host("x").unshared());
    let answer = cluster.settle(&default());
    assert_eq!(answer.group_of("a/leader").unwrap().members, ["Ingress/a/leader"]);
    assert_eq!(answer.key_of("a/two"), Some("Ingress/a/one"));
}

#[test]
fn discovering_a_certificate_or_losing_a_leader_moves_nothing() {
    let mut cluster = Cluster::new([
        ingress("a/plain"),
        ingress("a/found").with_discovered_certificate("old"),
        ingress("a/leader").with_host("x").with_certificate("one"),
        ingress("a/follower").with_host("x"),
    ]);
    cluster.settle(&default());
    cluster.add(ingress("a/plain").with_discovered_certificate("new"));
    cluster.add(ingress("a/found").with_discovered_certificate("new"));
    cluster.remove("a/leader");
    cluster.settle(&default());
    let answer = cluster.ask(&default());
    let keys = ["a/plain", "a/found", "a/follower"].map(|claim| answer.key_of(claim).unwrap());
    assert_eq!(keys, ["Ingress/a/plain", "old", "one"]);
}

#[test]
fn a_key_from_another_line_or_policy_is_not_kept() {
    let mut cluster = Cluster::new([ingress("a/left").in_group("g")]);
    cluster.settle(&default());
    cluster.add(ingress("a/left"));
    cluster.add(ingress("a/inherited").with_discovered_certificate("one").placed("pack", ""));
    let answer = cluster.ask(&default());
    assert_eq!(answer.key_of("a/left"), Some("Ingress/a/left"));
    assert_eq!(answer.key_of("a/inherited"), Some("one"));
}

#[test]
fn the_longest_claim_id_gives_a_legal_key_and_note() {
    let answer = Cluster::new([ingress(&format!("{}/{}", "n".repeat(63), "x".repeat(253)))]).ask(&default());
    assert_eq!((answer.groups[0].key.len(), answer.notes[0].1.len()), (256, 256));
}

#[test]
fn every_mix_of_three_ingresses_is_stable() {
    let variant = |name: &str, index: usize| {
        let claim = ingress(name).with_host(["x", "y"][index % 2]);
        match index / 2 {
            0 => claim,
            1 => claim.with_host("x"),
            2 => claim.with_certificate(name),
            3 => claim.with_discovered_certificate(name),
            4 => claim.unshared(),
            _ => claim.in_group("g"),
        }
    };
    for mix in 0..12 * 12 * 12 {
        let claims = [variant("a/c", mix % 12), variant("a/a", mix / 12 % 12), variant("a/b", mix / 144)];
        Cluster::new(claims).assert_stable(&default());
    }
}

#[test]
fn names_are_the_cluster_id_and_a_hash_of_the_certificate() {
    let arn = "arn:aws:acm:eu-central-1:123456789012:certificate/f4bd7ed6-bf23-11e6-8db1-ef7ba1500c61";
    for (cluster_id, certificate, expected) in [
        ("playground", arn, "playground-7cf27d0"),
        ("test/with-invalid+chars", "bar", "test-with-invalid-chars-1f01f4d"),
        ("-apparently-valid-name", "bar", "apparently-valid-name-1f01f4d"),
        ("valid-----name", "bar", "valid-name-1f01f4d"),
        ("very long cluster id needs to be truncated", "bar", "id-needs-to-be-truncated-1f01f4d"),
        ("internal-tools", "bar", "tools-1f01f4d"),
        ("internal", "bar", "berth-1f01f4d"),
        ("", "bar", "berth-1f01f4d"),
    ] {
        let context = Context { cluster_id: cluster_id.into(), ..context() };
        let request = name_request(certificate).with_certificate("other").with_certificate(certificate);
        assert_eq!(default().name(&context, &request).unwrap(), expected);
    }
}

#[test]
fn the_key_is_hashed_for_a_named_group_and_a_claim_that_is_alone() {
    let name = |request| default().name(&context(), &request).unwrap();
    assert_eq!(name(name_request("replaced").with_certificate("bar")), "playground-1f01f4d");
    for key in ["group/shop", "Ingress/a/web"] {
        assert_eq!(
            name(name_request(key).with_member("Ingress/a/web").with_certificate("bar")),
            name(name_request(key))
        );
    }
}

#[test]
fn an_empty_load_balancer_stays_for_a_while() {
    let retire = |policy: ByCertificate, seconds| {
        let answer = policy.retire(&context(), &retire_request(load_balancer("key"), seconds)).unwrap();
        (answer.verdict, answer.ask_again_at)
    };
    assert_eq!(retire(default(), 299), ("keep".into(), Some(NOW + 1)));
    assert_eq!(retire(default(), 300), ("delete".into(), None));
    assert_eq!(retire(policy(r#"{"keepEmptySeconds": 0}"#), 0).0, "delete");
    assert_eq!(retire(policy(r#"{"keepEmptySeconds": 18446744073709551615}"#), 300).0, "keep");
}

#[test]
fn a_bad_setting_is_named() {
    assert_schema_fits::<ByCertificate>();
    assert!(rejection::<ByCertificate>(r#"{"keepEmptySeconds": "5m"}"#).starts_with("keepEmptySeconds: invalid type"));
}
