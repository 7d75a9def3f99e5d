//! Listeners and their certificates.

use berth_core::model::*;

use crate::world::*;

fn site(host: &str, certificate: &str) -> Config {
    secure(config(&[(host, "/", "web")]), &[certificate])
}

fn default_certificate(world: &mut World) -> String {
    world.listener(443).spec.tls.as_ref().unwrap().default_certificate.to_string()
}

#[test]
fn the_default_certificate_stays_while_it_is_wanted() {
    let mut world = World::serving([("a", site("a.io", "x")), ("b", site("b.io", "y"))]);
    world.put("a", secure(config(&[("a.io", "/", "web")]), &["w", "x"]));
    assert_eq!(calls(&world.converge()), ["AddCertificate"]);
    assert_eq!(default_certificate(&mut world), "x");
}

#[test]
fn the_next_default_is_added_before_it_takes_over() {
    let mut world = World::serving([("a", site("a.io", "x"))]);
    world.put("a", site("a.io", "y"));
    assert_eq!(calls(&world.converge()), ["AddCertificate", "ModifyListener"]);
    world.put("a", site("a.io", "z"));
    assert_eq!(calls(&world.converge()), ["AddCertificate", "ModifyListener", "RemoveCertificate"]);
    assert_eq!(default_certificate(&mut world), "z");
}

#[test]
fn a_new_policy_is_set_and_a_wiped_list_is_restored() {
    let mut world = World::serving([("a", site("a.io", "x")), ("b", site("b.io", "y"))]);
    world.record().settings.insert(setting::SSL_POLICY.to_owned(), "stricter".to_owned());
    assert_eq!(calls(&world.converge()), ["ModifyListener"]);
    world.listener(443).certificates.clear();
    assert!(world.standing("a").built && !world.standing("b").built);
    assert_eq!(calls(&world.converge()), ["AddCertificate"]);
}

#[test]
fn a_new_port_serves_before_the_old_one_goes() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    world.put("a", site("a.io", "x"));
    assert_eq!(calls(&world.converge()), ["CreateListener", "CreateRule", "Grant", "DeleteListener", "Revoke"]);
}

#[test]
fn someone_elses_listener_is_left_alone() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    let theirs = Listener { ours: false, rules: Default::default(), ..world.listener(80).clone() };
    world.load_balancer().listeners.insert(443, theirs.clone());
    world.put("b", site("b.io", "x"));
    assert_eq!(calls(&world.converge()), ["CreateTargetGroup"]);
    assert_eq!(*world.listener(443), theirs);
    assert!(world.layout().blocked.unwrap().contains("443") && !world.standing("b").built && world.standing("a").built);
}
