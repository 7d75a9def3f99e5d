//! Taking over from the AWS Load Balancer Controller.

use std::sync::{Arc, Mutex};

use berth_simulator::{Health, Request, Resolution, Unreachable};
use berth_testbed::elb::types::{Action, AuthenticateOidcActionConfig};
use berth_testbed::json::{condition, items, text};
use berth_testbed::scene::Ingress;
use berth_testbed::{Visit, eventually};
use serde_json::{Value, json};

use crate::builder::{OLD_TLS_POLICY, forward};
use crate::controller::{Controller, ingress};
use crate::scene::{LIKE_BEFORE, MigrationScene, about, assert_says};

fn secure(id: &str, certificate: &str) -> Ingress {
    let ports = r#"[{"HTTP": 80}, {"HTTPS": 443}]"#;
    let listening = ingress(id).certificate(certificate).with("listen-ports", ports).with("ssl-redirect", "443");
    listening.with("ssl-policy", OLD_TLS_POLICY)
}

#[tokio::test]
async fn a_group_and_two_services_are_taken_over_under_traffic_and_leave_nothing_behind() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.service("shop", "web", 80, 2).await;
    scene.node_port_service("shop", "api", 80, 1).await;
    let shop = secure("shop/shop", &certificate).group("all").prefix("shop.example.com", "/api", "api");
    let shop = shop.prefix("shop.example.com", "/", "web");
    let blog = secure("shop/blog", &certificate).group("all").prefix("blog.example.com", "/", "web");
    let group = old.serve(&[shop, blog]).await;
    old.target_group("Ingress", "all", "shop/gone-web:80", "shop/web").await;
    let by_pods = json!({"allocateLoadBalancerNodePorts": false});
    let fenced = old.serve_service("edge/fenced", &[("nlb-target-type", "ip")], by_pods).await;
    let bare = old.serve_service("edge/bare", &[("disable-nlb-sg", "true")], json!({})).await;
    let https = |host, path| Request::https(&group.dns_name, host, path);
    let watch = scene
        .watch_requests(vec![
            (https("shop.example.com", "/"), &["shop/web"]),
            (https("shop.example.com", "/api/orders"), &["shop/api"]),
            (https("blog.example.com", "/"), &["shop/web"]),
            (Request::http(&fenced.dns_name, "fenced", "/"), &["edge/fenced"]),
            (Request::http(&bare.dns_name, "bare", "/"), &["edge/bare"]),
        ])
        .await;

    let (before, writes) = (scene.aws.snapshot(), scene.aws.writes().len());
    let shown = scene.adopt(&LIKE_BEFORE, &[]).await.success();
    for words in ["members: Ingress/shop/blog, Ingress/shop/shop", "delete TargetGroupBinding", "--apply"] {
        assert!(shown.contains(words), "{shown}");
    }
    assert_eq!((scene.aws.writes().len(), scene.api.controller_writes().len()), (writes, 0));

    let output = scene.adopt(&LIKE_BEFORE, &["--apply", "-o", "json", "--log-format", "json"]).await;
    let logged = output.stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let logged = logged
        .filter(|line| text(&line["reason"]).contains("adopt") && text(&line["policy_digest"]).starts_with("sha256:"));
    let logged: Vec<_> = logged.map(|line| text(&line["call"]).to_owned()).collect();
    assert_eq!(logged, Vec::from_iter(scene.aws.writes().into_iter().skip(writes).map(|call| call.action)));
    let report: Value = serde_json::from_str(&output.success()).unwrap();
    assert_eq!((&report["applied"], &report["needsApproval"]), (&json!(true), &json!([])));
    assert_eq!(about(&report, &bare.arn)["members"], json!(["Service/edge/bare"]));
    assert_eq!(about(&report, &group.arn)["from"], "aws-load-balancer-controller playground");
    assert_eq!(report["formerTags"][&group.arn]["ingress.k8s.aws/stack"], "all");
    old.assert_gone().await;

    // One target group serves both Ingresses, and the one that was left over goes.
    scene.berth.start(&LIKE_BEFORE);
    scene.converge(4).await;
    scene.assert_silent_during(scene.berth.resume()).await;
    let kept = |arn: &String| before.target_groups.iter().any(|old| old.arn == *arn);
    assert!(scene.aws.target_groups().iter().all(|group| kept(&group.arn)), "no target group had to be made");
    assert_eq!(scene.aws.load_balancers().len(), 3);
    for (claim, built) in [("shop/blog", &group), ("Service/edge/fenced", &fenced), ("Service/edge/bare", &bare)] {
        assert_eq!(scene.published(claim).await.as_ref(), Some(&built.dns_name));
    }
    assert!(scene.adopt(&LIKE_BEFORE, &["--apply"]).await.success().contains("nothing to take over"));

    scene.scale("shop/web", 3).await;
    let pod = scene.pods("shop/web").pop().unwrap().address.to_string();
    eventually("the new pod is a healthy target", || async {
        let mut targets = scene.aws.target_groups().into_iter().flat_map(|group| scene.aws.targets(&group.arn));
        targets.any(|target| target.id == pod && target.health == Health::Healthy)
    })
    .await;
    watch.end();

    // The rules that the old controller wrote are Berth's to take back.
    let office = "198.51.100.0/24";
    for id in ["shop/shop", "shop/blog"] {
        let ranges = json!({"alb.ingress.kubernetes.io/inbound-cidrs": office});
        scene.api.patch("Ingress", id, json!({"metadata": {"annotations": ranges}})).await;
    }
    scene.api.patch("Service", "edge/bare", json!({"spec": {"loadBalancerSourceRanges": [office]}})).await;
    eventually("strangers are kept out", || async {
        let at_bare = scene.aws.resolve(&Request::http(&bare.dns_name, "bare", "/")).unwrap().outcomes;
        scene.aws.resolve(&https("shop.example.com", "/")).err() == Some(Unreachable::Blocked)
            && at_bare.iter().all(|outcome| outcome.backend().is_none())
    })
    .await;
    scene.assert_no_claim_leaks().await;
}

#[tokio::test]
async fn the_policy_regroups_what_was_adopted_only_with_approval() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    let certificate = scene.certificate(&["*.example.com"]);
    scene.service("shop", "web", 80, 1).await;
    let (mut addresses, mut served) = (Vec::new(), Vec::new());
    for name in ["one", "two"] {
        let host = format!("{name}.example.com");
        let built = old.serve(&[secure(&format!("shop/{name}"), &certificate).prefix(&host, "/", "web")]).await;
        served.push((Request::https(&built.dns_name, &host, "/"), &["shop/web"][..]));
        addresses.push(built.dns_name);
    }
    let watch = scene.watch_requests(served).await;
    scene.berth.start(&["--move-drain=0s", "--move-settle=0s"]);
    eventually("the policy has decided", || async {
        scene.api.get("BerthInstallation", "berth").await.is_some_and(|it| !it["status"]["policy"].is_null())
    })
    .await;
    let output = scene.adopt(&["--ingress-class=alb"], &["--apply", "-o", "json"]).await;
    let report: Value = serde_json::from_str(&output.success()).unwrap();
    assert_says(&report["needsApproval"], &["move Ingress/shop/", &certificate]);
    assert_says(&report["warnings"], &["do not start", "Ingress/shop/one"]);

    // An edit needs no approval for the move that it causes, and these cause none.
    for id in ["shop/one", "shop/two"] {
        scene.api.patch("Ingress", id, json!({"spec": {"ingressClassName": "berth"}})).await;
    }
    eventually("a plan waits", || async {
        scene.api.get("BerthInstallation", "berth").await.is_some_and(|it| it["status"]["waitingPlan"]["count"] == 1)
    })
    .await;
    scene.converge(2).await;
    assert_eq!([scene.address("shop/one").await, scene.address("shop/two").await], addresses[..]);
    watch.end();

    scene.berth.command(&["policy", "approve"]).await.success();
    eventually("they share a load balancer", || async { scene.aws.load_balancers().len() == 1 }).await;
    for name in ["one", "two"] {
        scene.expect_backend(&format!("shop/{name}"), &format!("https://{name}.example.com/"), "shop/web").await;
    }
    assert!(addresses.contains(&scene.address("shop/one").await));
    scene.assert_no_claim_leaks().await;
}

#[tokio::test]
async fn what_stays_with_the_old_controller_keeps_its_way_to_the_pods() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let first = old.serve(&[ingress("shop/first").prefix("first.test", "/", "web")]).await;
    let binding = text(&scene.api.list("TargetGroupBinding").await[0]["metadata"]["name"]).to_owned();
    let second = old.serve(&[ingress("shop/second").prefix("second.test", "/", "web")]).await;
    let served = [(&first, "first.test"), (&second, "second.test")];
    let served = served.map(|(built, host)| (Request::http(&built.dns_name, host, "/"), &["shop/web"][..]));
    let watch = scene.watch_requests(served.into()).await;

    // One pod has become a healthy target since the controller stopped, and the other was never registered.
    let gate = format!("target-health.elbv2.k8s.aws/{binding}");
    for (name, address) in [("healthy", scene.pods("shop/web")[0].address.to_string()), ("new", "10.0.200.9".into())] {
        let spec =
            json!({"containers": [{"name": "app", "image": "stand-in"}], "readinessGates": [{"conditionType": gate}]});
        let metadata = json!({"namespace": "shop", "name": name});
        scene.api.apply_json(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await;
        scene.api.patch_status("Pod", &format!("shop/{name}"), json!({"podIP": address})).await;
    }

    let output = scene.adopt(&LIKE_BEFORE, &[&first.arn, "--apply", "-o", "json"]).await;
    let report: Value = serde_json::from_str(&output.success()).unwrap();
    assert_says(&report["warnings"], &["Ingress/shop/second", "new address"]);
    assert_says(&about(&report, &first.arn)["notes"], &["Pod shop/new", "delete it"]);
    let is_open =
        async |id| condition(&scene.api.get("Pod", id).await.unwrap(), &gate).is_some_and(|it| it["status"] == "True");
    assert_eq!((is_open("shop/healthy").await, is_open("shop/new").await), (true, false));
    assert!(scene.aws.security_group(&old.backend_group).is_some());
    assert_eq!(scene.api.list("TargetGroupBinding").await.len(), 1);
    let finalizers = &scene.api.get("Ingress", "shop/second").await.unwrap()["metadata"]["finalizers"];
    assert_eq!(items(finalizers), [json!("ingress.k8s.aws/resources")]);

    scene.adopt(&LIKE_BEFORE, &["--apply"]).await.success();
    old.assert_gone().await;
    watch.end();
}

#[tokio::test]
async fn a_route_keeps_its_login_and_its_web_acl_throughout() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    let (certificate, web_acl) = (scene.certificate(&["shop.test"]), scene.aws.add_web_acl("shop", &[]));
    scene.service("shop", "web", 80, 1).await;
    let at = |path| format!("https://id.example.com{path}");
    let provider = json!({"issuer": at(""), "authorizationEndpoint": at("/authorize"), "tokenEndpoint": at("/token"),
        "userInfoEndpoint": at("/me"), "secretName": "login"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": "login"},
        "stringData": {"clientID": "shop", "clientSecret": "hush"}});
    scene.api.apply_json(&secret).await;
    let web = secure("shop/web", &certificate).prefix("shop.test", "/", "web").with("wafv2-acl-arn", &web_acl);
    let built = old.serve(&[web.with("auth-type", "oidc").with("auth-idp-oidc", &provider.to_string())]).await;
    let login = (AuthenticateOidcActionConfig::builder().issuer(at("")).client_id("shop").client_secret("hush"))
        .authorization_endpoint(at("/authorize"))
        .token_endpoint(at("/token"))
        .user_info_endpoint(at("/me"));
    let login = Action::builder().r#type("authenticate-oidc".into()).authenticate_oidc_config(login.build()).order(1);
    let mut then = forward(&scene.aws.target_groups()[0].arn);
    then.order = Some(2);
    let rule = scene.aws.load_balancer(&built.arn).unwrap().listener(443).unwrap().rules[0].arn.clone();
    old.aws.elb.modify_rule().rule_arn(rule).actions(login.build()).actions(then).send().await.unwrap();

    let visit = || Visit::get("https://shop.test/");
    let stranger = visit().request(&built.dns_name).unwrap();
    let user = visit().cookie(&scene.aws.session_cookie("AWSELBAuthSessionCookie", "shop"));
    let watch = scene.watch_requests(vec![(user.request(&built.dns_name).unwrap(), &["shop/web"])]).await;
    eventually("the web ACL inspects requests", || async {
        let live = scene.aws.load_balancer(&built.arn).unwrap();
        if live.web_acl.is_none() {
            drop(scene.aws.by_hand("AssociateWebACL", &[("WebACLArn", &web_acl), ("ResourceArn", &built.arn)]));
        }
        scene.aws.resolve(&stranger).unwrap().web_acl.is_some()
    })
    .await;
    let openings = Arc::new(Mutex::new(Vec::new()));
    let found = openings.clone();
    scene.aws.observe(move |aws, call| {
        let is_open = |it: Resolution| it.web_acl.is_none() || it.outcomes.iter().any(|it| it.backend().is_some());
        found.lock().unwrap().extend(aws.resolve(&stranger).is_ok_and(is_open).then(|| call.to_string()));
    });

    scene.adopt(&LIKE_BEFORE, &["--apply"]).await.success();
    scene.berth.start(&[&LIKE_BEFORE[..], &["--waf-delay=1s"]].concat());
    eventually("the rule has the client from the Secret", || async {
        let live = scene.aws.load_balancer(&built.arn).unwrap();
        live.listener(443).unwrap().rules.iter().any(|rule| rule.tags.contains_key("berth.dev/oidc-client"))
    })
    .await;
    scene.assert_converged().await;
    watch.end();
    assert_eq!(*openings.lock().unwrap(), [""; 0]);
}

#[tokio::test]
async fn the_former_tags_give_it_back_and_cleaning_up_leaves_it_serving() {
    let scene = MigrationScene::new().await;
    let old = Controller::new(&scene).await;
    scene.service("shop", "web", 80, 1).await;
    let built = old.serve(&[ingress("shop/web").prefix("shop.test", "/", "web")]).await;
    let watch = scene.watch_requests(vec![(Request::http(&built.dns_name, "shop.test", "/"), &["shop/web"])]).await;
    let marks = || {
        let (aws, is_theirs) =
            (format!("{:#?}", scene.aws.snapshot()), |line: &&str| line.contains("ingress.k8s.aws/"));
        aws.lines().filter(is_theirs).map(str::to_owned).collect::<Vec<_>>()
    };
    let before = marks();
    let plan: Value = serde_json::from_str(&scene.adopt(&LIKE_BEFORE, &["-o", "json"]).await.success()).unwrap();
    scene.adopt(&LIKE_BEFORE, &["--apply"]).await.success();
    scene.berth.start(&LIKE_BEFORE);
    scene.converge(1).await;
    scene.berth.stop().await;

    for (id, tags) in plan["formerTags"].as_object().unwrap() {
        for (key, value) in tags.as_object().unwrap() {
            old.aws.retag(id, (key, text(value)), "berth.dev/installation").await;
        }
    }
    assert_eq!(marks(), before);
    let output = scene.clean_up().await;
    assert!(output.status == Some(1) && output.stdout.contains("relies on it"), "{output:?}");
    watch.end();
    let object = scene.api.get("Ingress", "shop/web").await.unwrap();
    assert!(object["metadata"]["finalizers"].is_null(), "{object}");
    assert_eq!(scene.published("shop/web").await, Some(built.dns_name));
    assert_eq!([scene.api.list("Placement").await, scene.api.list("mlb").await].concat(), [Value::Null; 0]);
}
