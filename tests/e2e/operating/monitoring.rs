//! The alerts, the dashboard and the reference, held against promtool and a running controller.

use std::collections::BTreeSet;

use berth_testbed::json::{items, text};
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{documents, scratch_folder};
use serde_json::{Value, json};

use crate::scrape::Scrape;
use crate::tools::{promtool, read};

const ALERTS: &str = "deploy/monitoring/alerts.yaml";
const ALERT_TESTS: &str = "tests/e2e/operating/alerts.test.yaml";
const PAGE: &str = "docs/operating.md";
/// Prometheus adds these.
const TARGET_LABELS: [&str; 2] = ["job", "namespace"];

fn alerts() -> Vec<Value> {
    items(&documents(&read(ALERTS)).unwrap()[0]["groups"][0]["rules"]).to_vec()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "5m")).collect()
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Each metric in a text, followed by each `label=value` that it is selected by.
fn selectors(text: &str) -> Vec<String> {
    let selector = |(start, _)| {
        let rest: &str = &text[start..];
        let (name, rest) = rest.split_at(rest.find(|it| !is_in_a_name(it)).unwrap_or(rest.len()));
        let inside = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).map_or("", |(inside, _)| inside);
        let pairs = inside.split(", ").filter_map(|pair| pair.split_once("=\""));
        let pairs = pairs.filter(|(label, _)| !TARGET_LABELS.contains(label));
        name.to_owned()
            + &String::from_iter(pairs.map(|(label, value)| format!(" {label}={}", value.trim_matches('"'))))
    };
    text.match_indices("berth_").map(selector).collect()
}

/// The labels in a query's `by (...)` clauses.
fn grouping(query: &str) -> impl Iterator<Item = &str> {
    let labels = query.split(" by (").skip(1).flat_map(|rest| rest.split(')').next().unwrap().split(", "));
    labels.filter(|label| !TARGET_LABELS.contains(label))
}

#[test]
fn promtool_accepts_the_alerts_and_each_is_tested_and_explained() {
    promtool(&["check", "rules", "--lint-fatal", ALERTS], "");
    promtool(&["test", "rules", ALERT_TESTS], "");
    let names: BTreeSet<_> = alerts().iter().map(|rule| text(&rule["alert"]).to_owned()).collect();
    let tests = documents(&read(ALERT_TESTS)).unwrap();
    let cases = items(&tests[0]["tests"]).iter().flat_map(|test| items(&test["alert_rule_test"]));
    let (firing, quiet): (Vec<_>, Vec<_>) = cases.partition(|case| case["exp_alerts"].is_array());
    for cases in [firing, quiet] {
        assert_eq!(cases.iter().map(|case| text(&case["alertname"]).to_owned()).collect::<BTreeSet<_>>(), names);
    }
    let page = read(PAGE);
    let rows =
        page.lines().filter_map(|line| Some(format!("Berth{}", line.strip_prefix("| `Berth")?.split_once('`')?.0)));
    assert_eq!(rows.collect::<BTreeSet<_>>(), names);
}

#[test]
fn promtool_parses_every_query_of_the_dashboard() {
    let rules = dashboard_queries().into_iter().enumerate();
    let rules: Vec<_> =
        rules.map(|(index, query)| json!({"record": format!("query:{index}"), "expr": query})).collect();
    let folder = scratch_folder();
    let file = folder.path().join("rules.yaml");
    std::fs::write(&file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string()).unwrap();
    let said = promtool(&["check", "rules", file.to_str().unwrap()], "");
    assert!(rules.len() > 20 && said.contains(&format!("{} rules found", rules.len())), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_is_named_anywhere_is_in_a_running_controllers_output() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    Ingress::host("shop/storefront", "shop.example.com", "web").apply(&scene).await;
    let scrape = Scrape::showing(&scene.berth, &[("berth_claims state=Serving", 1.0)]).await;
    promtool(&["check", "metrics"], &scrape.0);
    assert!(!scrape.0.contains("shop") && !scrape.0.contains("storefront"), "a label names a claim:\n{}", scrape.0);

    let of_alerts = alerts().into_iter().map(|rule| text(&rule["expr"]).to_owned());
    for query in of_alerts.chain(dashboard_queries()) {
        let selectors = selectors(&query);
        assert!(!selectors.is_empty(), "{query}");
        for selector in selectors {
            scrape.sum(&selector);
            let name = selector.split(' ').next().unwrap();
            let series = scrape.0.lines().find(|line| line.starts_with(name)).unwrap();
            assert!(grouping(&query).all(|label| series.contains(&format!("{label}=\""))), "{query}: {series}");
        }
    }

    let page = read(PAGE);
    let rows = page.lines().filter(|line| line.starts_with("| `berth_")).map(|line| {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        (cells[1], cells[2])
    });
    assert_eq!(rows.collect::<BTreeSet<_>>(), scrape.families());
    for name in selectors(&page) {
        assert!(scrape.families().iter().any(|(family, _)| *family == name), "{name}");
    }
}
