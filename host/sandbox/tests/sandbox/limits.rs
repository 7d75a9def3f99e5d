//! Each limit, against a policy that runs into it.

use std::fs;
use std::thread;
use std::time::Duration;

use berth_core::policy::{Grouping, Policy, PolicyError, RetireRequest};
use berth_sandbox::Limits;

use crate::support::*;

fn group(behaviour: &str) -> Result<Grouping, PolicyError> {
    behaving(&MISBEHAVING, behaviour).group(&context(), &request(2))
}

fn logged(behaviour: &str) -> String {
    let (file, _guard) = capture_log();
    group(behaviour).ok();
    fs::read_to_string(file).unwrap()
}

#[test]
fn a_loop_runs_out_of_fuel_that_grows_with_the_input() {
    let policy = behaving(&MISBEHAVING, "loop");
    let fuel = |request| match policy.group(&context(), &request) {
        Err(PolicyError::OutOfFuel(fuel)) => fuel,
        other => panic!("{other:?}"),
    };
    let mut wordy = request(1);
    std::sync::Arc::make_mut(&mut wordy.claims[0]).annotations.insert("key".into(), "x".repeat(10_000));
    let least = fuel(request(1));
    assert!(fuel(request(11)) > least + 10_000_000);
    assert!(fuel(wordy) > least + 10_000_000);
    assert_eq!(policy.take_usage().peak_fuel_share, 1.0);
    assert!(matches!(policy.name(&context(), &name_request("key")), Err(PolicyError::OutOfFuel(_))));
    assert!(matches!(policy.retire(&context(), &RetireRequest::default()), Err(PolicyError::OutOfFuel(_))));
}

#[test]
fn with_endless_fuel_a_loop_runs_out_of_time_and_spares_other_calls() {
    // The sound calls have the same limit, and must keep it on a busy machine.
    let time = Duration::from_secs(6);
    let compiled = misbehaving_within(Limits { base_fuel: u64::MAX / 2, time, ..Limits::default() });
    let (looping, sound) = (behaving(&compiled, "loop"), behaving(&compiled, "none"));
    thread::scope(|scope| {
        let stuck = scope.spawn(|| looping.group(&context(), &request(1)));
        while !stuck.is_finished() {
            sound.group(&context(), &request(100)).unwrap();
        }
        assert_eq!(stuck.join().unwrap(), Err(PolicyError::TimedOut(time)));
    });
}

#[test]
fn allocating_without_end_runs_out_of_memory() {
    assert_eq!(group("allocate"), Err(PolicyError::OutOfMemory(Limits::default().memory_bytes)));
}

#[test]
fn endless_recursion_traps_even_when_the_caller_has_a_small_stack() {
    let policy = behaving(&MISBEHAVING, "recurse");
    let caller = thread::Builder::new().stack_size(128 << 10).spawn(move || policy.group(&context(), &request(1)));
    assert_eq!(caller.unwrap().join().unwrap(), Err(PolicyError::Trapped("call stack exhausted".into())));
}

#[test]
fn huge_output_is_not_read() {
    assert!(matches!(group("huge-output"), Err(PolicyError::TooMuchOutput(_))));
}

#[test]
fn an_error_comes_through() {
    assert_eq!(group("error"), Err(PolicyError::Returned("told to fail".into())));
}

#[test]
fn a_panic_is_explained_and_leaves_the_policy_usable() {
    let policy = MISBEHAVING.configure(r#"{"behaviour": "trap-on-claim", "claim": "web-2"}"#).unwrap();
    let Err(PolicyError::Trapped(cause)) = policy.group(&context(), &request(3)) else { panic!() };
    assert!(cause.contains("misbehaving/src/lib.rs") && cause.contains("trap on Ingress/default/web-2"), "{cause}");
    assert_eq!(policy.group(&context(), &request(2)).unwrap().groups.len(), 2);
}

#[test]
fn the_log_is_bounded_and_escaped() {
    let log = logged("flood-log");
    assert_eq!(log.lines().filter(|line| line.contains("berth::policy")).count(), Limits::default().log_lines + 1);
    assert!(log.contains(r"flood\n\u{1b}[2Jforged line") && log.contains("dropped 9900 more lines"), "{log}");

    assert!(logged("trap").contains("told to trap"));

    assert!(logged("log-for-ever").len() < 128 << 10);
    assert!(matches!(group("log-for-ever"), Err(PolicyError::OutOfFuel(_))));
}

#[test]
fn nonsense_reaches_the_planner_as_it_was_given() {
    let members = |behaviour| group(behaviour).unwrap().groups.into_iter().flat_map(|group| group.members).count();
    assert_eq!(["none", "leave-out", "doubled-member", "unknown-member"].map(members), [2, 1, 3, 3]);
    let verdict = |behaviour| group(behaviour).unwrap().refusals[0].verdict.clone();
    assert_eq!(["refuse-all", "evict-all", "unknown-verdict"].map(verdict), ["refuse", "evict", "banish"]);
    assert_eq!(group("unknown-extra").unwrap().groups[0].extra.len(), 1);
    assert_eq!(group("change-mind").unwrap().groups[0].key, "together");

    let name = |behaviour, attempt| {
        let mut request = name_request("key");
        request.attempt = attempt;
        behaving(&MISBEHAVING, behaviour).name(&context(), &request).unwrap()
    };
    assert_eq!(name("illegal-first-name", 0), name("illegal-name", 1));
    assert!(name("illegal-first-name", 1).starts_with("playground-"));
}
