//! Looking ahead, as `berth plan` and a shadow policy do.

use std::time::Duration;

use berth_core::forecast::{assume, forecast};
use berth_core::policy::{PolicyError, Retirement};
use serde_json::json;

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

#[test]
fn from_manifests_alone_it_says_what_is_built_refused_and_assumed() {
    let mut world = World::new();
    for manifest in [ingress("shop").tls(), ingress("typo").with(SCHEME, "public"), ingress("other").class(None)] {
        world.apply(manifest);
    }
    world.snapshot.cluster.services.clear();
    let assumed = assume(&mut world.snapshot);
    assert_eq!(
        assumed,
        ["ACM has a certificate for shop.test alone", "the Service shop/shop exists and has the port 80"]
    );

    let report = serde_json::to_value(forecast(&world.snapshot, &world.policy).report).unwrap();
    let built = &report["loadBalancers"][0];
    assert_eq!((&built["members"], &built["scheme"]), (&json!(["Ingress/shop/shop"]), &json!("internal")));
    assert_eq!(built["listeners"][1]["rules"][0]["to"], "shop/shop:80");
    assert_eq!(report["refused"][0]["claim"], "Ingress/typo/typo");
    assert_eq!(report["unclaimed"][0]["claim"], "Ingress/other/other");
    assert!(report["steps"].as_array().unwrap().iter().any(|step| step["call"] == "CreateLoadBalancer"));
}

#[test]
fn it_shows_what_another_policy_would_move_delete_and_call_otherwise() {
    let mut world = World::new().serving(["a", "b", "c"].map(ingress));
    assert!(forecast(&world.snapshot, &world.policy).report.steps.is_empty());
    world.snapshot.options.auto_approve_moves = 1;
    let report = forecast(&world.snapshot, &together("split")).report;
    let preview = report.preview();
    assert_eq!([preview.load_balancers_before, preview.load_balancers_after], [3, 1]);
    assert_eq!([preview.creates, preview.moves, preview.deletes], [0, 2, 2]);
    assert!(report.load_balancers[0].policy_name.is_some() && report.needs_approval.is_some());
    assert_eq!(report.moves[0].new_dns_name, report.load_balancers[0].dns_name);
}

#[test]
fn it_ends_under_a_policy_that_never_rests_and_blames_no_other() {
    let mut world = World::new().serving([ingress("a"), ingress("b")]);
    world.delete("b");
    let mut patient = per_ingress();
    patient.retire = Box::new(|context, _| {
        let ask_again_at = Some(context.now + Duration::from_secs(600));
        Ok(Retirement { verdict: "keep".to_owned(), ask_again_at, ..Retirement::default() })
    });
    assert!(forecast(&world.snapshot, &patient).report.warnings.is_empty());

    patient.group = keyed("restless", |claim| {
        let is_left = claim.placement.as_ref().is_some_and(|now| now.key.as_str() == "left");
        (if is_left { "right" } else { "left" }.to_owned(), "split")
    })
    .group;
    assert!(forecast(&world.snapshot, &patient).report.warnings[0].reason.contains("keeps changing its mind"));
}

#[test]
fn it_gives_an_id_to_approve_only_for_the_plan_that_is_waiting() {
    let mut world = World::new().serving(["a", "b"].map(ingress));
    world.snapshot.options.auto_approve_moves = 0;
    world.policy = together("split");
    let report = forecast(&world.snapshot, &world.policy).report;
    assert!(report.preview().needs_approval);
    assert_eq!(report.needs_approval.unwrap().id, None);

    world.rest();
    let foreseen = forecast(&world.snapshot, &world.policy).report.needs_approval.unwrap();
    assert_eq!(foreseen.id.unwrap(), world.snapshot.records.ledger.waiting_plan.unwrap().id);
}

#[test]
fn it_says_when_a_policy_would_fail_its_trial() {
    let world = World::new().serving(["a", "b"].map(ingress));
    let fragile = per_ingress().then("fragile", |request, _| match request.claims.iter().any(|it| it.id == id("b")) {
        true => Err(PolicyError::Trapped("unreachable".to_owned())),
        false => Ok(()),
    });
    let error = forecast(&world.snapshot, &fragile).report.policy_error.unwrap();
    assert!(error.contains("would fail its trial") && error.contains("Ingress/b/b"), "{error}");
}
