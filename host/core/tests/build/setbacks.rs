//! A step that failed holds up only what depends on it.

use std::time::Duration;

use berth_core::model::*;

use crate::world::*;

impl World {
    /// The first planned step with this call has failed, and is not to be tried for a minute.
    pub fn fail(&mut self, call: &str) {
        let step = self.steps().into_iter().find(|step| calls(std::slice::from_ref(&step.change)) == [call]).unwrap();
        let (lane, retry_at) = (Lane::LoadBalancer(LB.into()), self.snapshot.now + Duration::from_secs(60));
        self.snapshot.live.setbacks.push(Setback { lane, step, error: "Refused".to_owned(), rejected: true, retry_at });
    }
}

#[test]
fn a_failing_claim_keeps_what_it_had_and_its_neighbours_carry_on() {
    let site = |host, certificate| secure(config(&[(host, "/", "web")]), &[certificate]);
    let mut world = World::serving([("a", site("a.io", "x")), ("b", site("b.io", "y"))]);
    world.put("b", secure(config(&[("new.io", "/", "web")]), &["bad"]));
    world.fail("AddCertificate");
    world.put("a", secure(config(&[("a.io", "/v2", "web")]), &["x"]));
    world.converge();
    assert_eq!(world.get(443, "b.io", "/"), "b/web");
    assert!(world.listener(443).certificates.contains("y"));
    assert!(world.standing("a").built && world.layout().blocked.is_none());
    assert!(world.standing("b").waiting.unwrap().contains("Refused"));

    world.snapshot.now = world.snapshot.now + Duration::from_secs(60);
    world.converge();
    assert!(world.standing("b").built);
    assert_eq!(world.get(443, "b.io", "/"), "404");
}

#[test]
fn a_failing_target_group_holds_back_its_rule_and_those_behind_it() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    world.put("b", config(&[("h.io", "/api", "api")]));
    world.fail("CreateTargetGroup");
    world.put("c", config(&[("h.io", "/", "web")]));
    world.put("d", config(&[("d.io", "/", "web")]));
    world.converge();
    assert_eq!([world.get(80, "h.io", "/api"), world.get(80, "d.io", "/")], ["404", "d/web"]);
    assert!(world.standing("c").waiting.unwrap().contains("Ingress/b/b"));
}

#[test]
fn failing_tags_stop_nothing() {
    let mut world = World::serving([("a", config(&[("a.io", "/", "web")]))]);
    world.record().tags.insert("team".to_owned(), "blue".to_owned());
    world.fail("AddTags");
    assert_eq!(calls(&world.converge()), ["AddTags", "AddTags"]);
    assert!(world.standing("a").built && world.layout().troubles[0].contains("Refused"));
}

#[test]
fn a_failing_load_balancer_stops_all_that_follows() {
    let mut world = World::new();
    world.put("a", config(&[("a.io", "/", "web")]));
    world.pass(usize::MAX, |_, _| {});
    world.fail("CreateLoadBalancer");
    assert!(world.converge().is_empty() && world.layout().blocked.unwrap().contains("Refused"));
}
