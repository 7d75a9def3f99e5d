//! What `berth policy test` makes of cases that pass, cases that fail, and files that are wrong.

use std::fs;

use berth_sandbox::fixtures::MISBEHAVING;
use berth_testbed::{Bed, assert_mentions, scratch_folder};

use crate::support::*;

const BY_NAMESPACE: &str = "builtin:by-namespace";

#[tokio::test]
async fn a_failing_case_shows_a_diff_and_the_others_still_run() {
    let cases = "
cases:
  - name: wrong group
    ingresses: [{name: shop/web}, {name: shop/api}, {name: blog/web}]
    expect:
      groups: {namespace/shop: [shop/web, shop/api, blog/web]}
  - name: right group
    ingresses: [{name: shop/web}]
    expect:
      groups: {namespace/shop: [shop/web]}
";
    let printed = exited(1, run_cases(BY_NAMESPACE, cases).await);
    let expected = "
  FAIL  wrong group
        groups (- expected, + found):
          - namespace/shop: blog/web
          + namespace/blog: blog/web
            namespace/shop: shop/api
            namespace/shop: shop/web
  ok    right group

1 passed, 1 failed.
Fuel: ";
    assert_mentions(&printed, &[expected]);
    assert_mentions(&printed, &[" of 256.0 MiB.\n"]);
}

#[tokio::test]
async fn every_kind_of_expectation_can_fail() {
    let wrong = [
        ("loadBalancers: {shop: [shop/web]}", "+ cluster-shop-a8abb63:"),
        ("loadBalancerCount: 7", "- 7\n          + 1\n"),
        ("tags: {namespace/shop: {team: red}}", "- team: red"),
        ("tags: {namespace/blog: {}}", "no load balancer belongs to the group namespace/blog"),
        ("refused: {shop/web: too public}", "- shop/web: too public"),
        ("evicted: {shop/web: too old}", "- shop/web: too old"),
        ("retire: [{after: 1m, verdict: delete}]", "+ cluster-shop-a8abb63: keep"),
        ("retire: [{after: 1h, verdict: keep}]", "+ cluster-shop-a8abb63: delete"),
        ("retire: [{after: 1h, verdict: delete, group: other}]", "there is no such load balancer"),
        ("settingsError: label", "the policy accepts these settings"),
    ];
    let cases = wrong.iter().enumerate().map(|(number, (expect, _))| {
        format!("- {{name: case {number}, ingresses: [{{name: shop/web}}], expect: {{{expect}}}}}\n")
    });
    let printed = exited(1, run_cases(BY_NAMESPACE, &format!("cases:\n{}", cases.collect::<String>())).await);
    assert_mentions(&printed, &[&format!("0 passed, {} failed", wrong.len())]);
    for (result, (_, part)) in printed.split("  FAIL  ").skip(1).zip(wrong) {
        assert_mentions(result, &[part]);
    }
}

#[tokio::test]
async fn the_limits_of_the_controller_apply() {
    let cases = "
cases:
  - {name: a, settings: {behaviour: loop}, ingresses: &one [{name: shop/web}], expect: &served {loadBalancerCount: 1}}
  - {name: b, settings: {behaviour: allocate}, ingresses: *one, expect: *served}
  - {name: c, settings: {behaviour: keep-and-forget, keepEmptySeconds: 1}, ingresses: *one,
     expect: {retire: [{after: 1h, verdict: delete}]}}
";
    let printed = exited(1, run_cases(MISBEHAVING, cases).await);
    assert_mentions(&printed, &["0 passed, 3 failed"]);
    for (result, part) in printed.split("  FAIL  ").skip(1).zip(["fuel", "memory", "no time to be asked again"]) {
        assert_mentions(result, &[part]);
    }
}

#[tokio::test]
async fn a_bad_file_exits_with_2_and_names_the_file_and_the_field() {
    let case = |fields: &str| format!("cases: [{{name: one, {fields}}}]");
    let expecting = |expect: &str| case(&format!("ingresses: [{{name: shop/web}}], expect: {{{expect}}}"));
    let with = |input: &str| case(&format!("{input}, expect: {{refused: {{}}}}"));
    for (file, part) in [
        (String::new(), "it has no case"),
        ("cases: [".to_owned(), "line 1"),
        ("- name: one".to_owned(), "cases stand under `cases:`"),
        (expecting("gruops: {}"), "case \"one\": expect.gruops: unknown field"),
        (expecting(""), "case \"one\": expect: it expects nothing"),
        (expecting("groups: null"), "expect.groups: it has no value"),
        (expecting("groups: {key: [web]}"), "expect.groups.key[0]: \"web\" is not NAMESPACE/NAME"),
        (expecting("retire: [{after: 300, verdict: keep}]"), "expect.retire[0].after: 300 is not a duration"),
        (expecting("settingsError: x, refused: {}"), "expect.settingsError: nothing else"),
        (with("settings: {}"), "it has nothing to plan"),
        (with("ingresses: [{name: web}]"), "ingresses: the name \"web\" is not NAMESPACE/NAME"),
        (with("ingresses: [{name: a/b, labels: {x: 1}}]"), "ingresses[0].labels.x: invalid type"),
        (with("ingresses: [{name: a/b}], options: {quotas: {rulez: 1}}"), "options.quotas"),
        (with("manifests: missing.yaml"), "missing.yaml"),
        (with("snapshot: missing.json"), "snapshot: "),
    ] {
        let printed = exited(2, run_cases(BY_NAMESPACE, &file).await);
        assert_mentions(&printed, &["cases.yaml: "]);
        assert_mentions(&printed, &[part]);
    }
    assert_mentions(exited(2, policy(&["test", BY_NAMESPACE, "no-such.yaml"]).await), &["no-such.yaml: "]);
    assert_mentions(exited(2, policy(&["test", "no-such.wasm"]).await), &["no-such.wasm: "]);
    assert_mentions(exited(2, policy(&["test", BY_NAMESPACE, "--rounds", "0"]).await), &["nothing to test"]);
}

#[tokio::test]
async fn a_case_starts_from_manifests_or_from_a_snapshot_beside_it() {
    let bed = Bed::start(BERTH, &[]).await;
    let plain = fs::read_to_string(repository().join("deploy/examples/plain.yaml")).unwrap();
    bed.api.apply(&plain).await;
    bed.address("default/hello").await;
    let name = bed.api.list("ManagedLoadBalancer").await[0]["spec"]["name"].clone();

    let folder = scratch_folder();
    let file = |name| folder.path().join(name);
    fs::write(file("today.json"), bed.live(&["snapshot"]).await).unwrap();
    fs::write(file("plain.yaml"), plain).unwrap();
    let cases = format!(
        "
cases:
  - name: from nothing
    manifests: plain.yaml
    expect:
      groups: {{namespace/default: [default/hello]}}
  - name: the load balancer of today keeps its name, and takes a newcomer
    snapshot: today.json
    ingresses: [{{name: default/new}}]
    expect:
      loadBalancers: {{{name}: [default/hello, default/new]}}
"
    );
    fs::write(file("cases.yaml"), cases).unwrap();
    let printed = policy(&["test", BY_NAMESPACE, text(&file("cases.yaml")), "--rounds", "0"]).await.success();
    assert_mentions(&printed, &["2 passed, 0 failed"]);
}
