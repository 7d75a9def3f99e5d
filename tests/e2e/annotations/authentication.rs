//! Cognito, OIDC and JWT validation.

use berth_simulator::{Authentication, Config, Fault, Simulator};
use berth_testbed::scene::{Ingress, Scene, Watch};
use berth_testbed::{Visit, eventually};
use serde_json::{Value, json};

use crate::support::{BOTH, HOST, WEB, outcomes};

const COOKIE: &str = "AWSELBAuthSessionCookie";
const FLAGS: &[&str] = &["--secret-poll-interval", "500ms"];
const LOGIN: &str = "302 https://id.example.com/authorize";

fn provider(prompt: &str) -> String {
    let at = |path| format!("https://id.example.com{path}");
    let provider = json!({"issuer": at(""), "authorizationEndpoint": at("/authorize"), "tokenEndpoint": at("/token"),
        "userInfoEndpoint": at("/me"), "secretName": "login", "authenticationRequestExtraParams": {"prompt": prompt}});
    provider.to_string()
}

fn pool(client: &str) -> String {
    let arn = "arn:aws:cognito-idp:eu-central-1:123456789012:userpool/eu-central-1_abc";
    json!({"userPoolARN": arn, "userPoolClientID": client, "userPoolDomain": "login.example.com"}).to_string()
}

fn visit(scheme: &str, path: &str) -> Visit {
    Visit::get(&format!("{scheme}://{HOST}{path}"))
}

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": name},
        "stringData": {"clientID": "shop\n", "clientSecret": format!("{value}\n")}})
}

/// That of each rule and default action that has one.
fn authentications(aws: &Simulator) -> Vec<Authentication> {
    let listeners = aws.load_balancers().into_iter().flat_map(|it| it.listeners);
    let all = listeners
        .flat_map(|it| it.rules.into_iter().map(|rule| rule.authentication).chain([it.default_authentication]));
    all.flatten().collect()
}

/// From now on, none of these may reach a backend.
fn watch_for_openings(aws: &Simulator, visits: Vec<Visit>) -> Watch {
    Watch::of(aws, move |aws| {
        let requests =
            aws.load_balancers().into_iter().flat_map(|it| visits.iter().map(move |to| to.request(&it.dns_name)));
        let outcomes = requests.filter_map(|request| aws.resolve(&request.unwrap()).ok()).flat_map(|it| it.outcomes);
        outcomes.filter_map(|outcome| Some(format!("{} is open", outcome.backend()?))).collect()
    })
}

#[tokio::test]
async fn oidc_works_without_listing_secrets_follows_a_rotation_and_shows_no_secret() {
    let scene = Scene::unstarted(Config::quick()).await;
    scene.services("shop", &["web", "next"]).await;
    for verb in ["list", "watch"] {
        scene.api.deny(verb, "secrets").await;
    }
    for n in 0..20 {
        scene.api.apply_json(&secret(&format!("unrelated-{n}"), "unrelated")).await;
    }
    scene.berth.env("BERTH_LOG", "berth=trace,policy=trace,aws_=trace,kube=trace").start(FLAGS);
    let certificate = scene.certificate(&["*.example.com"]);
    let to = |backend| {
        let ingress = Ingress::host(WEB, HOST, backend).default_backend(backend).certificate(&certificate);
        ingress.with("listen-ports", BOTH).with("auth-type", "oidc").with("auth-idp-oidc", &provider("login"))
    };
    let anonymous = vec![visit("https", "/"), visit("http", "/"), Visit::get("https://other.example.com/")];
    let openings = watch_for_openings(&scene.aws, anonymous.clone());
    let read = || outcomes(&scene, &anonymous);
    let secrets =
        || authentications(&scene.aws).iter().map(|it| it.client_secret().unwrap().to_owned()).collect::<Vec<_>>();

    scene.edit(&to("web"), read, ["403"; 3]).await;
    scene.expect_warning(WEB, &["Secret shop/login does not exist"]).await;
    scene.api.apply_json(&secret("login", "hush-one")).await;
    scene.edit(&to("web"), read, [LOGIN, "403", LOGIN]).await;
    let answer = scene.expect_status(WEB, "https://shop.example.com/", 302).await;
    assert!(answer.location.unwrap().contains("client_id=shop&"));
    let user = visit("https", "/").cookie(&scene.aws.session_cookie(COOKIE, "shop"));
    scene.expect_answer(WEB, &user, "a user is served", |answer| answer.backend.as_deref() == Some(WEB)).await;

    scene.api.apply_json(&secret("login", "hush-two")).await;
    scene.edit(&to("web"), secrets, ["hush-two"; 2]).await;
    scene.assert_silent_during(scene.berth.restart(FLAGS)).await;
    let (stored, plan) = (scene.live(&["snapshot"]).await, scene.live(&["plan", "--live"]).await);
    assert!(plan.contains("after a login by OIDC") && plan.contains(" 0 steps"), "{plan}");

    // Without the Secret, the rules keep theirs, through a change of backend too.
    scene.api.delete("Secret", "shop/login").await;
    scene.expect_warning(WEB, &["its rules keep the secret"]).await;
    let redirecting = to("next").with("ssl-redirect", "443").with("auth-idp-oidc", &provider("consent"));
    let visits = [user, visit("http", "/")];
    scene.edit(&redirecting, || outcomes(&scene, &visits), ["next /", "301 https://shop.example.com:443/"]).await;
    assert_eq!(secrets(), ["hush-two"; 2]);
    assert!(scene.send(WEB, &anonymous[0]).await.unwrap().location.unwrap().contains("prompt=consent"));
    openings.end();

    let tags = format!("{:?}", scene.listener(WEB, 443).await.rules[0].tags);
    let records = format!("{:?} {:?}", scene.api.list("Placement").await, scene.api.events("Ingress", WEB).await);
    for shown in [stored, plan, tags, records, scene.berth.log()] {
        // The second is how both secrets begin in base64.
        assert!(["hush-", "aHVzaC", "unrelated"].iter().all(|secret| !shown.contains(secret)));
    }
    assert_eq!(Vec::from_iter(scene.api.controller_secret_reads()), ["get /api/v1/namespaces/shop/secrets/login"]);
    let open = Ingress::host(WEB, HOST, "next").certificate(&certificate).with("listen-ports", BOTH);
    scene.edit(&open, read, ["next /", "next /", "404"]).await;
    assert!(!scene.listener(WEB, 443).await.rules[0].tags.contains_key("berth.dev/oidc-client"));
    scene.delete(WEB).await;
}

#[tokio::test]
async fn cognito_and_jwt_close_a_served_route_in_one_write_and_are_changed_and_removed() {
    let scene = Scene::start(FLAGS).await;
    scene.services("shop", &["web"]).await;
    let open = Ingress::host(WEB, HOST, "web").certificate(&scene.certificate(&[HOST]));
    let home = || visit("https", "/");
    let user = |cookie, client| home().cookie(&scene.aws.session_cookie(cookie, client));
    let bearer = |role| {
        home().bearer(&scene.aws.token(
            "https://id.example.com/keys",
            "me",
            json!({"roles": [role, "user"], "sub": "a"}),
        ))
    };
    let visits = [home(), user(COOKIE, "one"), user("Own", "two"), bearer("admin"), bearer("clerk")];
    let read = || outcomes(&scene, &visits);
    scene.edit(&open, read, ["web /"; 5]).await;

    let cognito = |client| open.clone().with("auth-type", "cognito").with("auth-idp-cognito", &pool(client));
    let login = "302 https://login.example.com/oauth2/authorize";
    let writes = scene.writes_during(scene.edit(&cognito("one"), read, [login, "web /", login, login, login])).await;
    assert_eq!(writes, ["ModifyRule"]);
    let openings = watch_for_openings(&scene.aws, vec![home()]);
    let session = || match &authentications(&scene.aws)[..] {
        [Authentication::Cognito(it)] => format!("{} {}", it.session.scope, it.session.timeout_seconds),
        other => format!("{other:?}"),
    };
    for (scope, seconds) in [("openid email", "3600"), ("email", "7200")] {
        let tuned = cognito("two").with("auth-session-cookie", "Own").with("auth-on-unauthenticated-request", "deny");
        let tuned = tuned.with("auth-scope", scope).with("auth-session-timeout", seconds);
        scene.edit(&tuned, session, format!("{scope} {seconds}")).await;
        assert_eq!(read(), ["401", "401", "web /", "401", "401"]);
    }
    scene.edit(&cognito("two"), session, "openid 604800").await;

    let jwt = |role| {
        let claims = json!([
            {"name": "sub", "format": "single-string", "values": ["b", "a"]},
            {"name": "roles", "format": "string-array", "values": ["user", role]},
        ]);
        let jwt = json!({"jwksEndpoint": "https://id.example.com/keys", "issuer": "me", "additionalClaims": claims});
        open.clone().with("jwt-validation", &jwt.to_string())
    };
    scene.edit(&jwt("admin"), read, ["401", "401", "401", "web /", "401"]).await;
    scene.edit(&jwt("clerk"), read, ["401", "401", "401", "401", "web /"]).await;
    assert_eq!(scene.send(WEB, &visits[4]).await.unwrap().backend.as_deref(), Some(WEB));
    assert_eq!(scene.send(WEB, &visits[0]).await.unwrap().status, 401);
    openings.end();
    scene.edit(&open, read, ["web /"; 5]).await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn a_service_s_login_that_aws_refuses_answers_403_beside_an_open_route() {
    let scene = Scene::start(FLAGS).await;
    scene.services("shop", &["web", "admin"]).await;
    let ingress =
        Ingress::host(WEB, HOST, "web").prefix(HOST, "/admin", "admin").certificate(&scene.certificate(&[HOST]));
    let visits = [visit("https", "/"), visit("https", "/admin")];
    let read = || outcomes(&scene, &visits);
    scene.edit(&ingress, read, ["web /", "admin /admin"]).await;

    scene.aws.inject(Fault::error("ModifyRule", "ValidationError").containing("refused"));
    let annotate = async |kind: Value, pool: Value| {
        let annotations =
            json!({"alb.ingress.kubernetes.io/auth-type": kind, "alb.ingress.kubernetes.io/auth-idp-cognito": pool});
        scene.api.patch("Service", "shop/admin", json!({"metadata": {"annotations": annotations}})).await;
    };
    annotate("cognito".into(), pool("refused").into()).await;
    scene.expect_warning(WEB, &["answer 403", "ValidationError"]).await;
    eventually("it is closed", || async { read() == ["web /", "403"] }).await;
    annotate("cognito".into(), pool("good").into()).await;
    scene.edit(&ingress, read, ["web /", "302 https://login.example.com/oauth2/authorize"]).await;
    annotate(Value::Null, Value::Null).await;
    scene.edit(&ingress, read, ["web /", "admin /admin"]).await;
}

#[tokio::test]
async fn a_secret_that_aws_quotes_is_hidden() {
    let scene = Scene::start(FLAGS).await;
    scene.services("shop", &["web"]).await;
    scene.api.apply_json(&secret("login", "hush-one")).await;
    let fault = Fault::error_saying("*", "Throttling", "not hush-one").containing("id.example.com");
    scene.aws.inject(fault.times(1));
    let closed = Ingress::host(WEB, HOST, "web").certificate(&scene.certificate(&[HOST]));
    closed.with("auth-type", "oidc").with("auth-idp-oidc", &provider("login")).apply(&scene).await;
    scene.berth.expect_logged("not (hidden)").await;
    assert!(!scene.berth.log().contains("hush-"));
}
