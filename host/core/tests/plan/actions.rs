//! Actions, conditions, transforms, regular expressions and redirects to HTTPS, from annotation to rule.

use std::sync::Arc;

use berth_core::forecast::{assume, forecast};
use berth_core::model::*;
use berth_core::routing::Request;
use serde_json::{Value, json};

use crate::manifests::*;
use crate::world::World;

const LEGACY: &str = "arn:aws:elasticloadbalancing:eu-central-1:123456789012:targetgroup/legacy/0123456789abcdef";
const TO_HTTPS: &str =
    r#"{"Type": "redirect", "RedirectConfig": {"Protocol": "HTTPS", "Port": "443", "StatusCode": "HTTP_301"}}"#;

fn split(shares: &[(&str, u16)]) -> Value {
    let share = |(name, weight): &(&str, u16)| json!({"serviceName": name, "servicePort": 80, "weight": weight});
    json!({"type": "forward", "forwardConfig": {"targetGroups": shares.iter().map(share).collect::<Vec<_>>()}})
}

fn acting(action: impl ToString) -> Manifest {
    bare("a").to("a.test", "/", "@go").alb("actions.go", action)
}

fn header(value: &str) -> Value {
    json!([{"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-Track", "values": [value]}}])
}

fn hosts(kind: &str, value: &str) -> Value {
    json!([{"field": "host-header", "hostHeaderConfig": {kind: [value]}}])
}

#[test]
fn responses_and_redirects_answer_for_paths_and_by_default() {
    let page =
        json!({"type": "fixed-response", "fixedResponseConfig": {"statusCode": "200", "contentType": "text/html"}});
    let away = json!({"type": "redirect", "redirectConfig": {"statusCode": "HTTP_302", "host": "b.test", "query": ""}});
    let manifest =
        acting(page).to("a.test", "/lost", "@lost").to("", "/", "@away").by_default().alb("actions.away", away);
    let world = World::new().serving([manifest]);
    assert_eq!(world.fetch("a", 80, "a.test", "/"), "200");
    assert_eq!(world.fetch("a", 80, "x.test", "/"), "302 to #{protocol}://b.test:#{port}/#{path}");
    assert_eq!(world.fetch("a", 80, "a.test", "/lost"), "503");
    world.assert_says("a", "Warned", "actions.lost\" is missing");
}

#[test]
fn a_change_of_weights_is_one_write() {
    let mut world =
        World::new().with_services(&["a/blue", "a/green"]).serving([acting(split(&[("blue", 100), ("green", 0)]))]);
    for (blue, green) in [(90, 10), (50, 50), (0, 100), (100, 0)] {
        assert_eq!(world.edit(acting(split(&[("green", green), ("blue", blue)]))), ["ModifyRule"]);
        let answer = world.fetch("a", 80, "a.test", "/");
        assert!(
            answer.contains(&format!("blue (weight {blue})")) && answer.contains(&format!("green (weight {green})"))
        );
    }
}

#[test]
fn a_missing_service_leaves_its_share_to_the_others() {
    let mut world = World::new().serving([acting(split(&[("a", 10), ("gone", 90)]))]);
    assert_eq!(world.fetch("a", 80, "a.test", "/"), "a/a");
    world.assert_says("a", "Warned", "Service a/gone does not exist");
    world.edit(acting(split(&[("a", 0), ("gone", 90)])));
    assert_eq!(world.fetch("a", 80, "a.test", "/"), "503");
}

#[test]
fn what_aws_would_reject_is_refused() {
    let respond = |config| json!({"type": "fixed-response", "fixedResponseConfig": config});
    let redirect =
        |key: &str, value| json!({"type": "redirect", "redirectConfig": {"statusCode": "HTTP_301", key: value}});
    let condition =
        |field, name: &str, config| ingress("a").alb("conditions.a", json!([{"field": field, name: config}]));
    let rewrite =
        |regex| json!({"type": "url-rewrite", "urlRewriteConfig": {"rewrites": [{"regex": regex, "replace": "/"}]}});
    let mut sticky = split(&[("a", 1)]);
    sticky["forwardConfig"]["targetGroupStickinessConfig"] = json!({"enabled": true});
    for (manifest, words) in [
        (acting("{"), "not JSON"),
        (acting(json!({"type": "Forward"})), "must be fixed-response, redirect or forward"),
        (acting(json!({"type": "redirect"})), "needs redirectConfig"),
        (acting(respond(json!({"statusCode": "301"}))), "2xx, 4xx or 5xx"),
        (acting(respond(json!({"statusCode": "200", "contentType": "image/png"}))), "contentType"),
        (acting(respond(json!({"statusCode": "200", "messageBody": "x".repeat(1025)}))), "1024"),
        (acting(redirect("port", "0")), "from 1 to 65535"),
        (acting(redirect("path", "#{path}")), "path \"#{path}\" must be"),
        (acting(redirect("host", "#{path}")), "must be a host name"),
        (acting(redirect("query", "a=b")), "redirects to itself"),
        (acting(redirect("protocol", "HTTP")).on_both(), "from HTTPS to HTTP"),
        (acting(split(&[("a", 1000), ("b", 1)])), "from 0 to 999"),
        (acting(split(&[("a", 0), ("b", 0)])), "every weight is 0"),
        (acting(split(&[("a", 1); 6])), "1 to 5 entries"),
        (acting(split(&[("other/a", 1)])), "not a Service's name"),
        (acting(sticky), "durationSeconds"),
        (acting(json!({"type": "forward", "targetGroupARN": "legacy"})), "not the ARN of a target group"),
        (condition("cookie", "x", json!({})), "the field \"cookie\""),
        (condition("source-ip", "sourceIpConfig", json!({"values": ["10.0.0.1"]})), "not an address range"),
        (condition("http-request-method", "httpRequestMethodConfig", json!({"values": ["get"]})), "A-Z"),
        (
            condition("http-header", "httpHeaderConfig", json!({"httpHeaderName": "Host", "values": ["a"]})),
            "host-header",
        ),
        (condition("path-pattern", "pathPatternConfig", json!({"values": ["/a b"]})), "contains ' '"),
        (condition("path-pattern", "pathPatternConfig", json!({"values": ["/"], "regexValues": ["/"]})), "either"),
        (ingress("a").alb("conditions.a", hosts("values", "localhost")), "needs a dot"),
        (ingress("a").alb("conditions.a", header("*?*?*")), "6 wildcards"),
        (ingress("a").alb("transforms.a", json!([rewrite("(?=a)")])), "not one that an ALB takes"),
        (ingress("a").alb("transforms.a", json!([rewrite("a"), rewrite("b")])), "only one url-rewrite"),
        (bare("a").to("a.test", "~/(a", "a").alb("use-regex-path-match", true), "not one that an ALB takes"),
    ] {
        let world = World::new().serving([manifest]);
        assert_eq!(world.count(), 0, "{words}");
        world.assert_says("a", "Accepted", words);
    }
}

#[test]
fn on_one_path_a_route_with_conditions_comes_first_whoever_has_it() {
    let canary = bare("a/canary").route("a.test", "/").alb("conditions.canary", header("beta*"));
    let world = World::new().serving([ingress("a").with(GROUP, "all")]).serving([canary.with(GROUP, "all")]);
    let ask = |value: &str| {
        let headers = [("x-track".to_owned(), value.to_owned())];
        world.tell("a", 80, &Request { headers: &headers, ..Request::get("a.test", "/x") })
    };
    assert_eq!([ask("Beta-2"), ask("stable")], ["a/canary", "a/a"]);
    assert!(world.condition("a/canary", "Warned").is_none() && world.condition("a", "Warned").is_none());
}

#[test]
fn conditions_that_cannot_be_ranked_keep_their_written_order() {
    let query = json!([{"field": "query-string", "queryStringConfig": {"values": [{"key": "v", "value": "2"}]}}]);
    let post = json!([{"Field": "http-request-method", "HttpRequestMethodConfig": {"Values": ["POST"]}}]);
    for [first, second] in [["q", "p"], ["p", "q"]] {
        let manifest = ingress("a").to("a.test", "/", first).to("a.test", "/", second);
        let manifest = manifest.alb("conditions.q", &query).alb("conditions.p", &post);
        let world = World::new().with_services(&["a/q", "a/p"]).serving([manifest]);
        let ask = |method, query| world.tell("a", 80, &Request { method, query, ..Request::get("a.test", "/") });
        assert_eq!(ask("POST", "x=1&V=2"), format!("a/{first}"));
        assert_eq!([ask("GET", "v=2"), ask("POST", ""), ask("GET", "v=1")], ["a/q", "a/p", "a/a"]);
    }
}

#[test]
fn more_values_than_one_condition_holds_take_another_rule() {
    let ranges = ["10.0.0.9/24", "10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24"];
    let office = json!([{"field": "source-ip", "sourceIpConfig": {"values": ranges}}]);
    let world = World::new().serving([ingress("a").alb("conditions.a", office)]);
    let from =
        |source: &str| world.tell("a", 80, &Request { source: source.parse().ok(), ..Request::get("a.test", "/") });
    assert_eq!([from("10.0.0.1"), from("10.0.3.1"), from("10.0.4.1")], ["a/a", "a/a", "404"]);
    assert_eq!(world.rules("a", 80), 2);
}

#[test]
fn regular_expressions_come_after_longer_paths_and_before_a_catch_all() {
    let manifest =
        ingress("a").to("a.test", "~/^/v[0-9]+/", "v").to("a.test", "~/\\.png$", "png").to("a.test", "/v1/old", "old");
    let rewrite =
        json!([{"type": "url-rewrite", "urlRewriteConfig": {"rewrites": [{"regex": "^/v.", "replace": ""}]}}]);
    let manifest =
        manifest.alb("use-regex-path-match", true).alb("transforms.v", rewrite).alb("conditions.typo", header("x"));
    let world = World::new().with_services(&["a/v", "a/png", "a/old"]).serving([manifest]);
    let answers = ["/v2/x.png", "/x.png", "/v1/old/x.png", "/v"].map(|path| world.fetch("a", 80, "a.test", path));
    assert_eq!(answers, ["a/v, URL ^/v. rewritten to ", "a/png", "a/old", "a/a"]);
    world.assert_says("a", "Warned", "conditions.typo\" has no effect");
}

#[test]
fn a_host_condition_is_no_way_to_another_namespace_s_host() {
    let shared = |name| ingress(name).with(CERTIFICATE, "arn:1");
    let with = |kind, value| {
        let thief = shared("b").alb("group.order", -5).alb("conditions.b", hosts(kind, value));
        let world = World::new().serving([shared("a")]).serving([thief]);
        assert_eq!(world.fetch("a", 443, "a.test", "/"), "a/a", "{value}");
        world
    };
    assert_eq!(with("values", "A.test").verdict("b"), "HostTaken");
    for (kind, value) in [("values", "*.test"), ("values", "?.te*"), ("regexValues", "^a")] {
        let world = with(kind, value);
        assert_ne!(world.home("a"), world.home("b"));
    }
    let world = with("values", "b-*.test");
    assert_eq!(["b.test", "b-2.test"].map(|host| world.fetch("a", 443, host, "/")), ["b/b"; 2]);
}

#[test]
fn ssl_redirect_needs_no_rule_until_a_neighbour_wants_plain_http() {
    let redirected = "301 to https://#{host}:443/#{path}?#{query}";
    let mut world = World::new().serving([ingress("a").on_both().alb("ssl-redirect", 443)]);
    assert_eq!((world.rules("a", 80), world.fetch("a", 443, "a.test", "/")), (0, "a/a".to_owned()));

    world.apply(ingress("b").on_both());
    let mut check = |world: &World| assert_eq!(world.fetch("a", 80, "a.test", "/"), redirected);
    world.run_checking(&mut check);
    assert_eq!(["b.test", "c.test"].map(|host| world.fetch("a", 80, host, "/")), ["b/b", "404"]);
    world.delete("b");
    world.run_checking(&mut check);
    assert_eq!(world.rules("a", 80), 0);
}

#[test]
fn a_named_group_follows_ssl_redirect_where_it_is_served_on_https() {
    let member = |name| ingress(name).with(GROUP, "all");
    let world =
        World::new().serving([member("a").on_both().alb("ssl-redirect", 443), member("b").on_both(), member("c")]);
    assert!(world.fetch("a", 80, "b.test", "/").starts_with("301"));
    assert_eq!(world.fetch("a", 80, "c.test", "/"), "c/c");
}

#[test]
fn nobody_is_redirected_to_https_before_it_serves() {
    let idiom = bare("a").to("a.test", "~/*", "@up").route("a.test", "/").alb("actions.up", TO_HTTPS);
    for edited in [ingress("a").alb("ssl-redirect", 443), idiom] {
        let mut world = World::new().serving([ingress("a").with(GROUP, "all")]);
        world.apply(edited.on_both().with(GROUP, "all"));
        world.run_checking(&mut |world| {
            let is_open = !world.admitted(world.published("a"), 443).is_empty();
            let plain = world.fetch("a", 80, "a.test", "/");
            let secure = world.fetch("a", 443, "a.test", "/");
            assert!(plain == "a/a" || (plain.starts_with("301") && secure == "a/a" && is_open), "{plain}, {secure}");
        });
        assert!(world.fetch("a", 80, "a.test", "/").starts_with("301"));
    }
}

#[test]
fn the_old_idiom_redirects_what_is_written_after_it() {
    let manifest = bare("a").route("a.test", "/acme").to("a.test", "~/*", "@ssl-redirect").to("a.test", "~/*", "a");
    let world =
        World::new().serving([manifest.route("a.test", "/api").alb("actions.ssl-redirect", TO_HTTPS).on_both()]);
    let on = |port| ["/acme", "/api", "/"].map(|path| world.fetch("a", port, "a.test", path)[..3].to_owned());
    assert_eq!([on(80), on(443)], [["a/a", "301", "301"], ["a/a"; 3]]);
    assert_eq!([world.rules("a", 80), world.rules("a", 443)], [2, 3]);
    assert!(world.condition("a", "Warned").is_none());
}

#[test]
fn in_nodes_mode_only_those_who_agree_on_ssl_redirect_share() {
    let mut world = World::new();
    world.snapshot.options.target_mode = TargetMode::Nodes;
    let guarded = ingress("c").on_both().alb("conditions.c", header("x"));
    let world = world.serving([ingress("a").on_both().alb("ssl-redirect", 443), ingress("b").on_both(), guarded]);
    assert!(world.fetch("a", 80, "a.test", "/").starts_with("301"));
    assert_eq!([world.fetch("a", 443, "a.test", "/"), world.fetch("b", 80, "b.test", "/")], ["nodes"; 2]);
    world.assert_says("c", "Accepted", "nodes mode");
}

#[test]
fn an_existing_target_group_needs_the_operator_s_leave() {
    let by_name = || acting(json!({"type": "forward", "targetGroupName": "legacy"}));
    let mut world = World::new();
    world.snapshot.options.allowed_target_groups = vec!["b=legacy".parse().unwrap(), "leg".parse().unwrap()];
    let mut world = world.serving([by_name()]);
    world.assert_says("a", "Accepted", "--allow-target-group a=legacy");
    assert!(world.plan().needs.existing_target_groups.is_empty());

    world.snapshot.options.allowed_target_groups = vec!["a=*".parse().unwrap()];
    assert!(world.rest().needs.existing_target_groups.contains("legacy"));
    assert_eq!(world.verdict("a"), "WaitingForTargetGroup");
    let mut offline = world.snapshot.clone();
    assert!(assume(&mut offline)[0].contains("the target group legacy exists"));
    assert_eq!(
        forecast(&offline, &world.policy).report.load_balancers[0].listeners[0].rules[0].to,
        "target group legacy"
    );

    world.snapshot.inventory.existing_target_groups =
        Arc::new([("legacy".into(), Known::Known(Some(LEGACY.into())))].into());
    world.rest();
    assert_eq!(world.fetch("a", 80, "a.test", "/"), "legacy");
    world.snapshot.inventory.existing_target_groups = Arc::default();
    world.assert_silent();
    assert_eq!(world.edit(acting(json!({"type": "forward", "targetGroupARN": LEGACY}))), [""; 0]);

    // A flag that goes missing takes nothing down, and no edit gets past it.
    let allowed = std::mem::take(&mut world.snapshot.options.allowed_target_groups);
    assert_eq!(world.edit(by_name().to("more.test", "/", "@go")), [""; 0]);
    assert_eq!((world.verdict("a"), &*world.fetch("a", 80, "a.test", "/")), ("TargetGroupNotAllowed", "legacy"));
    world.snapshot.options.allowed_target_groups = allowed;

    assert_eq!(world.edit(by_name().with(SCHEME, PUBLIC)), [""; 0]);
    world.assert_says("a", "Accepted", "can serve only one load balancer");

    world.edit(ingress("a"));
    let own = world.snapshot.inventory.holdings[&world.home("a")].target_groups.keys().next().unwrap().clone();
    world.edit(acting(json!({"type": "forward", "targetGroupName": own})));
    world.assert_says("a", "Accepted", "one of Berth's own");
}

#[test]
fn every_share_counts_against_the_quota_of_target_groups() {
    let mut world = World::new().with_services(&["a/b", "a/c"]);
    world.limit(Quota::TargetGroups, 3);
    let world = world.serving([acting(split(&[("a", 1), ("b", 1), ("c", 0)]))]);
    world.assert_says("a", "Accepted", "takes 3 of the quota target-groups");
}
