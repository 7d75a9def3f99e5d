//! The embedded policies, and what crosses the boundary in each direction.

use std::sync::Arc;

use std::sync::LazyLock;

use berth_core::model::Time;
use berth_core::policy::{PlacementView, Policy, RetireRequest};
use berth_sandbox::{Compiled, DEFAULT_BUILTIN, SettingsError, builtin, builtin_names};

use crate::support::*;

static DEFAULT: LazyLock<Compiled> = LazyLock::new(|| SANDBOX.compile(builtin(DEFAULT_BUILTIN).unwrap()).unwrap());

#[test]
fn each_builtin_answers_for_ten_thousand_claims_well_within_the_limits() {
    let request = request(10_000);
    for name in builtin_names() {
        let compiled = SANDBOX.compile(builtin(name).unwrap()).unwrap();
        assert_eq!(compiled.description().name, name);
        assert!(compiled.description().settings_schema["properties"]["keepEmptySeconds"].is_object());
        let policy = compiled.configure("").unwrap();
        let answer = policy.group(&context(), &request).unwrap();
        assert_eq!(answer.groups.iter().map(|group| group.members.len()).sum::<usize>(), 10_000);
        let usage = policy.take_usage();
        assert!(usage.peak_fuel_share < 0.1 && usage.peak_memory < 32 << 20, "{name}: {usage:?}");
    }
    assert_eq!(builtin("misbehaving"), None);
}

#[test]
fn the_default_groups_names_and_retires() {
    let policy = DEFAULT.configure(r#"{"keepEmptySeconds": 60}"#).unwrap();
    let mut request = request(4);
    Arc::make_mut(&mut request.claims[1]).requested_group = Some("shop".into());
    Arc::make_mut(&mut request.claims[2]).shares = false;
    Arc::make_mut(&mut request.claims[3]).named_certificates.clear();
    Arc::make_mut(&mut request.claims[3]).placement =
        Some(PlacementView { load_balancer: "lb".into(), key: "old".into(), note: "old".into() });
    let answer = policy.group(&context(), &request).unwrap();
    let keys: Vec<_> = answer.groups.iter().map(|group| group.key.as_str()).collect();
    assert_eq!(keys, ["certificate-0", "group/shop", "Ingress/default/web-2", "old"]);
    assert_eq!(answer.notes, [("Ingress/default/web-3".into(), "old".into())]);

    assert_eq!(policy.name(&context(), &name_request("bar")).unwrap(), "playground-1f01f4d");

    let retire = |seconds| {
        let request = RetireRequest { empty_since: Time::from_seconds(seconds), ..Default::default() };
        let answer = policy.retire(&context(), &request).unwrap();
        (answer.verdict, answer.ask_again_at)
    };
    assert_eq!(retire(941), ("keep".into(), Some(Time::from_seconds(1_001))));
    assert_eq!(retire(940), ("delete".into(), None));
    assert_eq!(policy.take_usage().calls, 4);
}

#[test]
fn the_same_call_gives_the_same_answer_for_the_same_fuel() {
    let policy = DEFAULT.configure("{}").unwrap();
    let call = || (policy.group(&context(), &request(50)).unwrap(), policy.take_usage().fuel);
    let first = call();
    assert!(first.1 > 0);
    assert_eq!(call(), first);
}

#[test]
fn bad_settings_are_explained() {
    let SettingsError::Rejected(reason) = DEFAULT.configure(r#"{"keepEmpty": 1}"#).unwrap_err() else { panic!() };
    assert!(reason.contains("unknown field `keepEmpty`, expected `keepEmptySeconds`"), "{reason}");
    for settings in ["[]", "7", "{", "{} {}"] {
        assert!(matches!(DEFAULT.configure(settings), Err(SettingsError::NotAnObject(_))), "{settings}");
    }
}

#[test]
fn the_stamp_follows_the_settings_but_not_their_spelling() {
    let stamp = |settings| MISBEHAVING.configure(settings).unwrap().stamp().clone();
    let plain = stamp(r#"{"behaviour":"none","claim":"a"}"#);
    assert_eq!((&*plain.name, &*plain.digest), ("misbehaving", MISBEHAVING.digest()));
    assert_eq!(plain, stamp(r#" { "claim": "a", "behaviour": "none" } "#));
    assert_ne!(plain, stamp(r#"{"behaviour":"none","claim":"b"}"#));
}
