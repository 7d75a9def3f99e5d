//! Each check on generated clusters catches a policy that breaks its promise.

use berth_sandbox::fixtures::MISBEHAVING;
use berth_testbed::{Output, assert_mentions};
use serde_json::json;

use crate::support::*;

async fn check(behaviours: &[&str], flags: &[&str]) -> Output {
    let settings: Vec<_> = behaviours.iter().map(|one| format!("--settings={}", json!({"behaviour": one}))).collect();
    let settings: Vec<_> = settings.iter().map(String::as_str).collect();
    policy(&[&["test", MISBEHAVING, "--rounds", "10"], &settings[..], flags].concat()).await
}

fn failed_checks(printed: &str) -> Vec<&str> {
    printed.lines().filter_map(|line| Some(line.strip_prefix("  FAIL  ")?.split_once(':')?.0)).collect()
}

#[tokio::test]
async fn a_sound_policy_passes_them_all() {
    assert_mentions(check(&["none"], &[]).await.success(), &["5 passed, 0 failed"]);
}

#[tokio::test]
async fn each_fault_fails_the_check_that_is_for_it() {
    let faults = [
        ("leave-out", &["answers"][..], "the policy left out Ingress/"),
        ("doubled-member", &["answers"], "the policy answered twice for Ingress/"),
        ("trap", &["answers"], "told to trap"),
        ("illegal-first-name", &["names"], "\"internal-not a name!\" is not 1 to 32 of A-Za-z0-9-"),
        ("one-name", &["names"], "mix `shard` and `attempt` into the name"),
        ("follow-order", &["order"], "with the claims in reverse, Ingress/"),
        ("follow-count", &["newcomer"], "to the group \"many\""),
        ("change-mind", &["stable"], "asked again, before Ingress/"),
    ];
    let printed = exited(1, check(&faults.map(|(behaviour, ..)| behaviour), &[]).await);
    let results: Vec<_> = printed.split(" with the settings ").skip(1).collect();
    assert_eq!(results.len(), faults.len(), "{printed}");
    for (result, (_, checks, cause)) in results.into_iter().zip(faults) {
        assert_eq!(failed_checks(result), checks, "{result}");
        assert_mentions(result, &[cause]);
    }
}

#[tokio::test]
async fn a_counter_example_is_small_repeatable_and_can_be_pasted_into_a_case() {
    let printed = exited(1, check(&["follow-count"], &[]).await);
    assert_eq!(printed, exited(1, check(&["follow-count"], &[]).await));

    let (_, after) = printed.split_once("and cut down to:\n").unwrap();
    let example: Vec<_> = after.lines().map_while(|line| line.strip_prefix("        ")).collect();
    assert_eq!(example.iter().filter(|line| line.starts_with("    - ")).count(), 3, "{printed}");
    let case = format!(
        "cases:\n- name: pasted\n  settings: {{behaviour: follow-count}}\n  expect: {{groups: {{}}}}\n{}\n",
        example.join("\n")
    );
    assert_mentions(exited(1, run_cases(MISBEHAVING, &case).await), &["+ many:"]);
}

#[tokio::test]
async fn a_check_that_is_skipped_or_never_reached_does_not_count_as_passed() {
    assert_mentions(check(&["follow-count"], &["--skip", "newcomer"]).await.success(), &["4 passed, 0 failed"]);
    let printed = check(&["refuse-all"], &[]).await.success();
    assert_mentions(&printed, &["  --    stable: "]);
    assert_mentions(&printed, &["2 passed, 0 failed"]);
}
