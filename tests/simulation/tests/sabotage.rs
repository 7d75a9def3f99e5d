//! Breaks each promise on purpose, to show that the checks would notice.
//!
//! Either the controller gets flags or objects that the checks do not know of, or AWS changes as if it had written.

use berth_simulator::Fault;
use serde_json::{Value, json};

use crate::checks::{Ownership, Promise, Violation};
use crate::claims::{Place, Route, SLOTS, Slot, Spec};
use crate::clock::{minutes, simulate};
use crate::ending;
use crate::setting::Setting;
use crate::world::World;

const FIRST: Slot = SLOTS[0];
const SECOND: Slot = SLOTS[1];

fn guarded() -> Spec {
    let routes = [(Route::Root, 0), (Route::Api, 1)].into();
    Spec { routes, ports: [443].into(), sources: [Place::Vpc].into(), login: true, ..Spec::plain(FIRST) }
}

fn with_flag(name: &'static str, value: &'static str) -> Setting {
    Setting { extra_flags: vec![(name, value)], ..Setting::default() }
}

/// Once two Ingresses are served, does the harm and lets the run end.
#[track_caller]
fn assert_caught(promise: Promise, cause: &str, setting: Setting, harm: impl FnOnce(&mut World)) {
    let Violation { promise: broken, message } = simulate(0, async {
        let mut world = World::new(setting);
        world.apply(FIRST, &guarded());
        world.apply(SECOND, &Spec::plain(SECOND));
        ending::converges(&mut world).await.unwrap();
        world.wait(minutes(3)).await.unwrap();
        // The harm shows after the writes that this causes.
        world.add_or_remove_node();
        harm(&mut world);
        let ending = async {
            world.wait(minutes(6)).await?;
            ending::comes_to_rest(&mut world).await?;
            ending::leaves_nothing(&mut world).await
        };
        ending.await.expect_err("nothing was noticed")
    });
    assert!(broken == promise && message.contains(cause), "{broken:?}: {message}");
}

/// Changes the first Ingress as the controller sees it, and not as the checks do.
fn tamper(world: &World, change: impl FnOnce(&mut Value)) {
    let mut ingress = Value::clone(&world.api.get(&FIRST.key()).unwrap());
    change(&mut ingress);
    world.api.apply("ingresses", &ingress);
}

fn drop_annotation(world: &World, key: &str) {
    let key = format!("alb.ingress.kubernetes.io/{key}");
    tamper(world, |ingress| drop(ingress["metadata"]["annotations"].as_object_mut().unwrap().remove(&key).unwrap()));
}

#[test]
fn promise_1_deleting_a_strangers_target_group_is_caught() {
    assert_caught(Promise::OnlyWhatIsOurs, "berth-stranger", Setting::default(), |world| {
        let stranger = world.aws.target_group("berth-stranger").unwrap().arn;
        world.aws.by_hand("DeleteTargetGroup", &[("TargetGroupArn", &stranger)]).unwrap();
    });
}

#[test]
fn promise_2_taking_a_claim_that_is_out_of_view_for_deleted_is_caught() {
    assert_caught(Promise::MakeBeforeBreak, "shop/front", Setting::default(), |world| world.api.delete(&FIRST.key()));
}

#[test]
fn promise_3_dropping_the_routes_of_an_unreadable_claim_is_caught() {
    assert_caught(Promise::MakeBeforeBreak, "shop/cart", Setting::default(), |world| {
        world.make_unreadable(SECOND, &Spec::plain(SECOND));
        let listener = world.aws.load_balancers().iter().find_map(|one| one.listener(80).cloned()).unwrap();
        world.aws.by_hand("DeleteRule", &[("RuleArn", &listener.rules[0].arn)]).unwrap();
    });
}

#[test]
fn promise_4_a_drain_that_is_cut_short_is_caught() {
    assert_caught(Promise::MakeBeforeBreak, "shop/front", with_flag("move-drain", "30s"), |world| {
        world.apply(FIRST, &Spec { public: false, ..guarded() });
    });
}

#[test]
fn promise_5_a_deletion_beyond_the_budget_is_caught() {
    let setting = Setting { deletions_per_hour: 1, ..with_flag("max-deletions-per-hour", "2") };
    assert_caught(Promise::DeletionTakesEvidence, "budget", setting, |_| {});
}

#[test]
fn promise_5_a_deletion_that_the_policy_has_not_allowed_is_caught() {
    let setting = Setting { keep_empty: minutes(10), ..with_flag("policy-settings", r#"{"keepEmptySeconds": 60}"#) };
    assert_caught(Promise::DeletionTakesEvidence, "policy's word", setting, |_| {});
}

#[test]
fn promise_6_a_lost_login_or_source_range_is_caught() {
    for (key, visit) in [("auth-type", "signed_in: false"), ("inbound-cidrs", "from: Office")] {
        assert_caught(Promise::AccessNeverWidens, visit, Setting::default(), |world| drop_annotation(world, key));
    }
}

#[test]
fn promise_6_a_route_that_comes_before_its_web_acl_is_caught() {
    assert_caught(Promise::AccessNeverWidens, "shop/admin", with_flag("waf-delay", "0s"), |world| {
        world.aws.configure(|account| account.delays.waf_spreading = minutes(5));
        world.apply(SLOTS[4], &Spec { web_acl: true, ..Spec::plain(SLOTS[4]) });
    });
}

#[test]
fn promise_7_a_resource_that_is_left_behind_is_caught() {
    assert_caught(Promise::LeaksNothing, "is left:", Setting::default(), |world| {
        world.aws.inject(Fault::error("DeleteSecurityGroup", "AccessDenied"));
    });
}

#[test]
fn promise_7_what_aws_holds_counts_as_left_whatever_the_records_say() {
    simulate(0, async {
        let mut world = World::new(Setting::default());
        assert_eq!(Ownership::new(world.aws.snapshot()).remains(), None);
        world.apply(SECOND, &Spec::plain(SECOND));
        ending::converges(&mut world).await.unwrap();
        assert!(Ownership::new(world.aws.snapshot()).remains().is_some());
    });
}

#[test]
fn promise_7_a_resource_that_is_made_without_its_tags_is_caught() {
    assert_caught(Promise::OnlyWhatIsOurs, "others' resources differ", Setting::default(), |world| {
        world.aws.add_security_group(&world.aws.load_balancers()[0].vpc, "untagged", &[]);
    });
}

#[test]
fn promise_8_a_controller_that_keeps_writing_is_caught() {
    assert_caught(Promise::Silent, "shop/front", Setting::default(), |world| {
        let api = world.api.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(minutes(4)).await;
                let mut ingress = Value::clone(&api.get(&FIRST.key()).unwrap());
                ingress["status"] = json!({});
                api.apply("ingresses", &ingress);
            }
        });
    });
}
