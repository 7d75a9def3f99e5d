//! Actions, conditions, transforms, regular expressions and redirects to HTTPS.

use std::collections::BTreeMap;

use berth_simulator::Action;
use berth_testbed::scene::{Ingress, Scene};
use berth_testbed::{Berth, Visit, eventually};
use serde_json::{Value, json};

use crate::BERTH;
use crate::support::{BOTH, HOST, WEB, outcomes};

/// How often each backend answers forty requests.
async fn tally(scene: &Scene, visit: &Visit) -> BTreeMap<String, usize> {
    let mut tally = BTreeMap::new();
    for _ in 0..40 {
        *tally.entry(scene.send(WEB, visit).await.unwrap().backend.unwrap()).or_default() += 1;
    }
    tally
}

fn visit(path: &str) -> Visit {
    Visit::get(&format!("http://{HOST}{path}"))
}

fn acting(action: &Value) -> Ingress {
    Ingress::host(WEB, HOST, "go:use-annotation").with("actions.go", &action.to_string())
}

fn split(blue: u16, green: u16, sticky_seconds: u32) -> Ingress {
    acting(&json!({"type": "forward", "forwardConfig": {
        "targetGroups": [
            {"serviceName": "blue", "servicePort": "80", "weight": blue},
            {"serviceName": "green", "servicePort": 80, "weight": green},
        ],
        "TargetGroupStickinessConfig": {"enabled": sticky_seconds > 0, "durationSeconds": sticky_seconds},
    }}))
}

#[tokio::test]
async fn a_release_shifts_requests_by_weight_with_one_write_for_each_step() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["blue", "green"]).await;
    let home = [visit("/")];
    let read = || outcomes(&scene, &home);
    scene.edit(&Ingress::host(WEB, HOST, "blue"), read, ["blue /"]).await;
    let watch = scene.watch(WEB, &[("http://shop.example.com/", &["shop/blue", "shop/green"])]).await;

    scene.edit(&split(50, 50, 0), read, ["blue / | green /"]).await;
    assert_eq!(tally(&scene, &home[0]).await.len(), 2);
    for (blue, green, wanted) in [(100, 0, "blue"), (0, 100, "green")] {
        let writes = scene.writes_during(scene.edit(&split(blue, green, 0), read, [format!("{wanted} /")])).await;
        assert_eq!(writes, ["ModifyRule"]);
        assert_eq!(tally(&scene, &home[0]).await, [(format!("shop/{wanted}"), 40)].into());
    }

    let stickiness = || match &scene.aws.load_balancers()[0].listeners[0].rules[0].action {
        Action::Forward { stickiness_seconds, .. } => *stickiness_seconds,
        other => panic!("{other:?}"),
    };
    scene.edit(&split(1, 1, 60), stickiness, Some(60)).await;
    let first = scene.send(WEB, &home[0]).await.unwrap();
    assert_eq!(tally(&scene, &visit("/").cookie(&first.cookies())).await, [(first.backend.unwrap(), 40)].into());
    scene.edit(&split(1, 1, 600), stickiness, Some(600)).await;
    scene.edit(&Ingress::host(WEB, HOST, "green"), stickiness, None).await;
    watch.end();
    scene.assert_nothing_leaks().await;
}

/// Every kind of condition, transform and action of the load balancer's own, with `v` in each.
fn elaborate(v: u8) -> Ingress {
    let header = |kind: &str, value| json!({"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-V", kind: [value]}});
    let rewrites = |regex, replace| json!({"rewrites": [{"regex": regex, "replace": replace}]});
    let annotations = [
        (
            "conditions.beta",
            json!([
                header("values", format!("v{v}*")),
                {"field": "http-request-method", "httpRequestMethodConfig": {"values": ["POST"]}},
                {"field": "host-header", "hostHeaderConfig": {"values": ["beta.example.com"]}},
            ]),
        ),
        (
            "conditions.page",
            json!([
                {"field": "query-string", "queryStringConfig": {"values": [{"key": "v", "value": v.to_string()}, {"value": "any"}]}},
                {"field": "source-ip", "sourceIpConfig": {"values": [format!("10.9.{v}.7/24")]}},
            ]),
        ),
        (
            "conditions.away",
            json!([
                header("regexValues", format!("^r{v}$")),
                {"field": "host-header", "hostHeaderConfig": {"regexValues": ["^old[0-9]\\."]}},
                {"field": "path-pattern", "pathPatternConfig": {"regexValues": ["\\.php$"]}},
            ]),
        ),
        (
            "actions.page",
            json!({"type": "fixed-response", "fixedResponseConfig":
            {"statusCode": format!("20{v}"), "contentType": "text/html", "messageBody": "<p>a & b</p>"}}),
        ),
        (
            "actions.away",
            json!({"type": "redirect", "redirectConfig":
            {"statusCode": format!("HTTP_30{v}"), "host": "example.org", "path": "/new/#{path}", "query": ""}}),
        ),
        ("actions.rest", json!({"type": "fixed-response", "fixedResponseConfig": {"statusCode": format!("41{v}")}})),
        (
            "transforms.api",
            json!([
                {"type": "url-rewrite", "urlRewriteConfig": rewrites("^/api/(.+)$", format!("/v{v}/$1"))},
                {"type": "host-header-rewrite", "hostHeaderRewriteConfig": rewrites("^shop", format!("api{v}"))},
            ]),
        ),
        ("use-regex-path-match", json!(true)),
    ];
    let ingress = Ingress::host(WEB, HOST, "web")
        .prefix(HOST, "/", "beta")
        .prefix(HOST, "/", "page:use-annotation")
        .prefix(HOST, "/old", "away:use-annotation")
        .path(HOST, "ImplementationSpecific", "/^/api/.+$", "api")
        .default_backend("rest:use-annotation");
    annotations.iter().fold(ingress, |ingress, (key, value)| ingress.with(key, &value.to_string()))
}

#[tokio::test]
async fn conditions_transforms_and_answers_are_set_changed_and_removed() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "beta", "api"]).await;
    let visits = |v: u8| {
        [
            visit("/"),
            visit("/").method("POST").header("x-v", &format!("V{v}.0")),
            Visit::get("http://beta.example.com/").method("POST").header("x-v", &format!("v{v}")),
            visit(&format!("/?v={v}")).client([10, 9, v, 1]),
            Visit::get("http://old1.example.com/a.php?b").header("x-v", &format!("r{v}")),
            visit("/api/items"),
            Visit::get("http://other.example.com/"),
        ]
    };
    for v in [1, 2] {
        let wanted = [
            "web /".to_owned(),
            "beta /".to_owned(),
            "beta beta.example.com/".to_owned(),
            format!("20{v}"),
            format!("30{v} http://example.org:80/new/a.php"),
            format!("api api{v}.example.com/v{v}/items"),
            format!("41{v}"),
        ];
        scene.edit(&elaborate(v), || outcomes(&scene, &visits(v)), wanted).await;
    }
    assert_eq!(outcomes(&scene, &visits(1))[1..5], ["web /", "412", "web /?v=1", "412"]);
    let [.., page, away, api, _] = &visits(2);
    assert_eq!(scene.send(WEB, page).await.unwrap().body, "<p>a & b</p>");
    assert_eq!(scene.send(WEB, away).await.unwrap().status, 302);
    assert_eq!(scene.send(WEB, api).await.unwrap().echo().unwrap().path, "/v2/items");
    assert_eq!(scene.warnings(WEB).await, [""; 0]);
    scene.assert_silent_during(scene.berth.restart(&[])).await;

    let plain = Ingress::host(WEB, HOST, "web").path(HOST, "ImplementationSpecific", "/^/api/.+$", "api");
    let wanted = ["web /", "web /", "404", "web /?v=2", "404", "api /api/items", "404"];
    scene.edit(&plain.with("use-regex-path-match", "true"), || outcomes(&scene, &visits(2)), wanted).await;
    scene.edit(&Ingress::host(WEB, HOST, "web"), || outcomes(&scene, &[visit("/api/items")]), ["web /api/items"]).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn ssl_redirect_and_its_old_idiom_send_clients_to_https_and_spare_a_neighbour() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    scene.services("blog", &["web"]).await;
    let certificate = scene.certificate(&["*.example.com"]);
    let on = |ports, ingress: Ingress| ingress.certificate(&certificate).with("listen-ports", ports);
    let web = on(r#"[{"HTTP": 80}, {"HTTPS": 443}, {"HTTPS": 8443}]"#, Ingress::host(WEB, HOST, "web"));
    let visits = [visit("/cart?a=1"), Visit::get("https://shop.example.com/")];
    let read = || outcomes(&scene, &visits);
    let to = |port| [format!("301 https://{HOST}:{port}/cart?a=1"), "web /".to_owned()];

    scene.edit(&web.clone().with("ssl-redirect", "443"), read, to(443)).await;
    assert!(scene.listener(WEB, 80).await.rules.is_empty());
    let answer = scene.send(WEB, &visits[0]).await.unwrap();
    scene.expect_backend(WEB, &answer.location.unwrap(), WEB).await;

    on(BOTH, Ingress::host("blog/web", "blog.example.com", "web")).apply(&scene).await;
    let watch = scene.watch("blog/web", &[("http://blog.example.com/", &["blog/web"])]).await;
    assert_eq!(scene.address("blog/web").await, scene.address(WEB).await);
    scene.edit(&web.clone().with("ssl-redirect", "8443"), read, to(8443)).await;
    scene.edit(&web, read, ["web /cart?a=1", "web /"]).await;

    let idiom = Ingress::new(WEB).path(HOST, "ImplementationSpecific", "/*", "ssl-redirect:use-annotation").path(
        HOST,
        "ImplementationSpecific",
        "/*",
        "web",
    );
    let action =
        r#"{"Type": "redirect", "RedirectConfig": {"Protocol": "HTTPS", "Port": "443", "StatusCode": "HTTP_301"}}"#;
    scene.edit(&on(BOTH, idiom.with("actions.ssl-redirect", action)), read, to(443)).await;
    assert_eq!(scene.warnings(WEB).await, [""; 0]);
    watch.end();
}

#[tokio::test]
async fn an_existing_target_group_is_used_only_by_leave_and_is_never_changed() {
    let scene = Scene::start(&["--allow-target-group", "shop=legacy-*"]).await;
    scene.services("shop", &["web"]).await;
    let create = |name| {
        let settings = [("Name", name), ("Protocol", "HTTP"), ("Port", "80"), ("VpcId", &scene.network.vpc)];
        scene.aws.by_hand("CreateTargetGroup", &settings).unwrap();
        scene.aws.target_group(name).unwrap()
    };
    let (first, secret) = (create("legacy-1"), create("payroll"));
    let read = || -> Vec<String> {
        let rules = scene.aws.load_balancers().into_iter().flat_map(|it| it.listeners).flat_map(|it| it.rules);
        rules.flat_map(|rule| rule.action.target_groups().map(str::to_owned).collect::<Vec<_>>()).collect()
    };
    scene.edit(&acting(&json!({"type": "forward", "targetGroupARN": first.arn})), read, [&*first.arn]).await;
    scene.assert_silent_during(scene.berth.restart(&["--allow-target-group", "shop=legacy-*"])).await;

    acting(&json!({"type": "forward", "targetGroupARN": secret.arn})).apply(&scene).await;
    scene.expect_warning(WEB, &["--allow-target-group shop=payroll"]).await;
    let later = acting(&json!({"type": "forward", "targetGroupName": "legacy-2"}));
    later.apply(&scene).await;
    scene.expect_warning(WEB, &["legacy-2 does not exist"]).await;
    assert_eq!(read(), [&*first.arn]);
    let second = create("legacy-2");
    scene.edit(&later, read, [&*second.arn]).await;

    scene.edit(&Ingress::host(WEB, HOST, "web"), || outcomes(&scene, &[visit("/")]), ["web /"]).await;
    scene.delete(WEB).await;
    eventually("only the others' groups are left", || async { scene.aws.target_groups().len() == 3 }).await;
    for group in [first, second, secret] {
        assert_eq!(scene.aws.target_group(&group.arn).as_ref(), Some(&group));
        let mut writes = scene.aws.writes().into_iter().filter(|call| call.mentions(&group.arn));
        assert!(writes.all(|call| call.action.ends_with("Rule")));
    }
}

#[tokio::test]
async fn route_and_plan_follow_conditions_and_actions() {
    let berth = Berth::new(BERTH);
    let run = async |arguments: &[&str], ingress: Ingress| {
        berth.command_with_input(&[arguments, &["-f", "-"]].concat(), ingress.0.to_string()).await
    };
    let url = "http://shop.example.com/?v=1";
    for (arguments, lines) in [
        (
            &["route", url][..],
            &["Service shop/web:80", "passed over:   shop.example.com/ (Prefix) with header X-V v1*"][..],
        ),
        (&["route", url, "-X", "POST", "-H", "x-v: v1"], &["Service shop/beta:80"]),
        (&["route", url, "--source-ip", "10.9.1.1"], &["the load balancer, with 201"]),
        (&["plan", "--strict"], &["path matching ^/api/.+$", "URL ^/api/(.+)$ rewritten to /v1/$1", "301 to"]),
    ] {
        let output = run(arguments, elaborate(1)).await.success();
        assert!(lines.iter().all(|line| output.contains(line)), "{arguments:?}:\n{output}");
    }
    let output = run(&["route", url], split(9, 1, 0)).await.success();
    assert!(output.contains("shop/blue:80 (weight 9), shop/green:80 (weight 1)"), "{output}");
    assert_eq!(run(&["plan", "--strict"], split(1000, 1, 0)).await.status, Some(1));
    assert_eq!(run(&["route", url, "-H", "x"], split(1, 1, 0)).await.status, Some(2));
}
