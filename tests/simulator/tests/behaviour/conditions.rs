//! Conditions on headers, methods, queries and sources, and regular expressions.

use std::net::Ipv4Addr;

use aws_sdk_elasticloadbalancingv2::types::*;

use crate::bed::*;

fn header(name: &str, values: &[&str]) -> RuleCondition {
    let config = HttpHeaderConditionConfig::builder().http_header_name(name).set_values(owned(values)).build();
    RuleCondition::builder().field("http-header").http_header_config(config).build()
}

fn method(name: &str) -> RuleCondition {
    let config = HttpRequestMethodConditionConfig::builder().values(name).build();
    RuleCondition::builder().field("http-request-method").http_request_method_config(config).build()
}

fn query(key: Option<&str>, value: &str) -> RuleCondition {
    let pair = QueryStringKeyValuePair::builder().set_key(key.map(Into::into)).value(value).build();
    let config = QueryStringConditionConfig::builder().values(pair).build();
    RuleCondition::builder().field("query-string").query_string_config(config).build()
}

fn source(range: &str) -> RuleCondition {
    let config = SourceIpConditionConfig::builder().values(range).build();
    RuleCondition::builder().field("source-ip").source_ip_config(config).build()
}

fn path_regex(regex: &str) -> RuleCondition {
    let config = PathPatternConditionConfig::builder().regex_values(regex).build();
    RuleCondition::builder().field("path-pattern").path_pattern_config(config).build()
}

#[tokio::test]
async fn every_kind_is_checked_and_counted() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let create = |conditions| bed.create_rule(&site.listener, 1, "/", fixed("200")).set_conditions(Some(conditions));
    let mut mixed = path_regex("^/a");
    mixed.values = owned(&["/b"]);
    for conditions in [
        vec![header("Host", &["a"])],
        vec![header("x y", &["a"])],
        vec![header("x", &[])],
        vec![method("get")],
        vec![method("GET"), method("PUT")],
        vec![query(Some("a"), "")],
        vec![source("10.0.0.1")],
        vec![path_regex("^/(?!a)")],
        vec![path_regex("^/a"), paths(&["/b"])],
        vec![mixed],
        vec![header("a", &["1", "2", "3"]), header("b", &["1", "2"]), method("GET")],
        vec![header("a", &["*a*b*"]), query(Some("*"), "*a*")],
    ] {
        refused!(bed, INVALID, create(conditions));
    }
    let sent = vec![header("a", &["1"]), header("b", &["2"]), method("GET"), query(None, "x"), source("::/0")];
    let read = ok!(create(sent.clone())).rules.unwrap().remove(0).conditions.unwrap();
    assert_eq!(read.into_iter().rev().collect::<Vec<_>>(), sent);
}

#[tokio::test]
async fn every_kind_acts_on_requests() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let host_regex = RuleCondition::builder().field("host-header").regex_values(r"^v\d\.a\.test$").build();
    let rules = [
        vec![header("X-Canary", &["y*"]), method("POST")],
        vec![query(Some("v"), r"2\*")],
        vec![source("198.51.100.0/24")],
        vec![path_regex(r"^/users/\d+$")],
        vec![host_regex],
    ];
    for (priority, conditions) in (1..).zip(rules) {
        let create = bed.create_rule(&site.listener, priority, "/", fixed(&format!("20{priority}")));
        ok!(create.set_conditions(Some(conditions)));
    }
    let get = |path| site.get("a.test", path);
    for (request, expected) in [
        (get("/").header("x-canary", "YES").method("POST"), "201"),
        (get("/").header("x-canary", "yes"), "404"),
        (get("/?a=1&V=2*"), "202"),
        (get("/?v=22"), "404"),
        (get("/").client(Ipv4Addr::new(198, 51, 100, 7)), "203"),
        (get("/").header("x-forwarded-for", "198.51.100.7"), "404"),
        (get("/users/42?x"), "204"),
        (get("/users/me"), "404"),
        (site.get("V1.a.test", "/"), "205"),
    ] {
        assert_eq!(bed.answer(request.clone()).await, expected, "{request:?}");
    }
    let rules = ok!(bed.elb.describe_rules().listener_arn(&site.listener)).rules.unwrap();
    let read = &rules[3].conditions()[0];
    assert_eq!(read.regex_values(), [r"^/users/\d+$"]);
    assert_eq!(read.path_pattern_config().unwrap().regex_values(), read.regex_values());
}
