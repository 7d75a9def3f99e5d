//! Certificates from Secrets, with cert-manager's part played by hand.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_simulator::{Certificate, CertificateSpec, Config, Fault, KeyType, Pem};
use berth_testbed::json::{items, split_id};
use berth_testbed::scene::Scene;
use berth_testbed::{ApiServer, Bed, Visit, eventually};
use serde_json::{Value, json};

pub const FLAGS: [&str; 4] = [
    "--import-tls-secrets",
    "--secret-poll-interval=200ms",
    "--default-scheme=internet-facing",
    r#"--policy-settings={"keepEmptySeconds":0}"#,
];
pub const HOST: &str = "shop.example.com";
pub const WEB: &str = "shop/web";
const SECRET: &str = "shop/web-tls";
const HOME_PAGE: &str = "https://shop.example.com/";
const CHALLENGE: &str = "/.well-known/acme-challenge/Xf46CzbeX7OXfmx0U_ULMTK-sQ67qWSEqs6vh3NeJ_s";
const DAY: Duration = Duration::from_secs(24 * 3600);

fn object(kind: &str, id: &str, fields: Value) -> Value {
    let (namespace, name) = split_id(id);
    let mut object = fields;
    object["apiVersion"] = json!(if kind == "Ingress" { "networking.k8s.io/v1" } else { "v1" });
    object["kind"] = json!(kind);
    (object["metadata"]["namespace"], object["metadata"]["name"]) = (json!(namespace), json!(name));
    object
}

fn rules(host: &str, path: &str, path_type: &str, service: &str, port: u16) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": port}}});
    json!([{"host": host, "http": {"paths": [{"path": path, "pathType": path_type, "backend": backend}]}}])
}

/// Routes the host to the Service `web`, with the Secret `web-tls`.
pub fn ingress(id: &str, host: &str, annotations: Value) -> Value {
    let tls = json!([{"hosts": [host], "secretName": "web-tls"}]);
    let spec = json!({"ingressClassName": "berth", "tls": tls, "rules": rules(host, "/", "Prefix", "web", 80)});
    object("Ingress", id, json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

pub async fn put_secret(api: &ApiServer, certificates: &str, key: &str) {
    let data = json!({"tls.crt": BASE64_STANDARD.encode(certificates), "tls.key": BASE64_STANDARD.encode(key)});
    api.apply_json(&object("Secret", SECRET, json!({"type": "kubernetes.io/tls", "data": data}))).await;
}

fn spec(days: u32) -> CertificateSpec {
    CertificateSpec::new([HOST]).key_type(KeyType::EcP256).not_after(SystemTime::now() + days * DAY)
}

async fn issue(bed: &Bed, spec: CertificateSpec) -> Pem {
    let pem = bed.aws.issue_pem(spec);
    put_secret(&bed.api, &pem.full_chain(), &pem.key).await;
    pem
}

/// The controller may get a Secret, and neither list nor watch them.
async fn start() -> Scene {
    let bed = Scene::unstarted(Config::quick()).await;
    bed.api.deny("list", "secrets").await;
    bed.api.deny("watch", "secrets").await;
    bed.service("shop", "web", 80, 1).await;
    bed.berth.env("BERTH_LOG", "berth=trace").start(&FLAGS);
    bed
}

/// Makes what cert-manager does for a challenge, and waits as its self-check does.
async fn present(bed: &Bed, name: &str, path_type: &str, class: Option<&str>) -> String {
    let id = format!("shop/{name}");
    bed.node_port_service("shop", name, 8089, 1).await;
    let metadata = json!({
        "labels": {"acme.cert-manager.io/http01-solver": "true", "acme.cert-manager.io/http-domain": "1866463734"},
        "annotations": {"nginx.ingress.kubernetes.io/whitelist-source-range": "0.0.0.0/0,::/0"},
    });
    let spec = json!({"ingressClassName": class, "rules": rules(HOST, CHALLENGE, path_type, name, 8089)});
    bed.api.apply_json(&object("Ingress", &id, json!({"metadata": metadata, "spec": spec}))).await;
    bed.expect_backend(WEB, &format!("http://{HOST}{CHALLENGE}"), &id).await;
    assert_eq!(bed.address(&id).await, bed.address(WEB).await);
    id
}

async fn clean_up(bed: &Bed, solver: &str) {
    bed.api.delete("Service", solver).await;
    bed.api.delete("Ingress", solver).await;
    eventually("nothing is left of the solver", || async {
        bed.placement(solver).await.is_none() && bed.aws.target_groups().len() == 1
    })
    .await;
}

/// Waits until ACM has this certificate and no other, and a client that checks it is served.
async fn until_served_with(bed: &Bed, pem: &Pem) -> Certificate {
    let only = || async {
        match &bed.aws.certificates()[..] {
            [one] if one.serial == pem.serial => Ok(one.clone()),
            all => Err(format!("{all:?}")),
        }
    };
    let certificate = eventually("ACM has the Secret's certificate alone", only).await;
    bed.expect_backend(WEB, HOME_PAGE, WEB).await;
    certificate
}

/// From now on the test fails if any write to AWS leaves the home page without valid HTTPS.
async fn insist_on_https(bed: &Bed) {
    let request = Visit::get(HOME_PAGE).request(&bed.address(WEB).await).unwrap();
    bed.aws.observe(move |aws, call| assert!(aws.resolve(&request).is_ok_and(|it| it.is_served()), "after {call}"));
}

#[tokio::test]
async fn the_cert_manager_sequence_ends_in_https_at_the_same_address() {
    let bed = start().await;
    let annotations =
        json!({"cert-manager.io/cluster-issuer": "letsencrypt", "alb.ingress.kubernetes.io/ssl-redirect": "443"});
    bed.api.apply_json(&ingress(WEB, HOST, annotations)).await;
    let address = bed.address(WEB).await;
    bed.expect_warning(WEB, &["Secret shop/web-tls does not exist"]).await;

    let solver = present(&bed, "cm-acme-http-solver-first", "ImplementationSpecific", Some("berth")).await;
    bed.expect_status(WEB, &format!("http://{HOST}{CHALLENGE}/more"), 301).await;
    clean_up(&bed, &solver).await;
    let first = issue(&bed, spec(30)).await;
    let imported = until_served_with(&bed, &first).await;
    assert_eq!((&*imported.tags["berth.dev/namespace"], &*imported.tags["berth.dev/secret"]), split_id(SECRET));

    insist_on_https(&bed).await;
    let solver = present(&bed, "cm-acme-http-solver-renewal", "Exact", None).await;
    bed.expect_status(WEB, &format!("http://{HOST}/"), 301).await;
    clean_up(&bed, &solver).await;
    let second = issue(&bed, spec(90)).await;
    assert_eq!(until_served_with(&bed, &second).await.arn, imported.arn);
    assert_eq!((bed.address(WEB).await, bed.aws.load_balancers().len()), (address, 1));
    bed.settle().await;
    let mut told = vec![bed.berth.log()];
    bed.assert_silent_during(bed.berth.restart(&FLAGS)).await;

    let plan = bed.live(&["plan", "--live", "-o", "json", "--import-tls-secrets"]).await;
    let report: Value = serde_json::from_str(&plan).unwrap();
    assert_eq!(
        report["imports"],
        json!([{"secret": SECRET, "arn": imported.arn, "names": imported.names, "new": false}])
    );
    assert!(items(&report["steps"]).is_empty() && report["assumptions"].to_string().contains(SECRET), "{plan}");
    told.extend([plan, bed.live(&["snapshot", "--import-tls-secrets"]).await, bed.berth.log()]);
    told.push(json!([bed.api.list("Placement").await, bed.api.events("Ingress", WEB).await]).to_string());
    for key in [first.key, second.key] {
        let as_stored = BASE64_STANDARD.encode(&key);
        for part in key.lines().chain([as_stored.as_str()]) {
            assert!(told.iter().all(|text| !text.contains(part)), "a key has got out");
        }
    }
    assert_eq!(Vec::from_iter(bed.api.controller_secret_reads()), ["get /api/v1/namespaces/shop/secrets/web-tls"]);
    bed.aws.clear_observers();
    bed.assert_nothing_leaks().await;
}

#[tokio::test]
async fn an_ingress_on_443_alone_outlasts_lost_replies_bad_secrets_and_a_new_key_type() {
    let bed = start().await;
    let annotations = json!({"alb.ingress.kubernetes.io/listen-ports": r#"[{"HTTPS": 443}]"#});
    bed.api.apply_json(&ingress(WEB, HOST, annotations)).await;
    let address = bed.address(WEB).await;
    let solver = present(&bed, "cm-acme-http-solver-first", "Exact", Some("berth")).await;
    bed.expect_status(WEB, &format!("http://{HOST}/"), 404).await;

    let lost = bed.aws.inject(Fault::lost_reply("ImportCertificate").times(1));
    let hidden = bed.aws.inject(Fault::empty_list("ListCertificates"));
    let first = issue(&bed, spec(30)).await;
    bed.expect_backend(WEB, HOME_PAGE, WEB).await;
    assert_eq!((bed.aws.fault_hits(lost), bed.aws.certificates().len()), (1, 2));
    insist_on_https(&bed).await;
    bed.aws.clear_fault(hidden);
    let imported = until_served_with(&bed, &first).await;
    clean_up(&bed, &solver).await;
    eventually("port 80 is closed again", || async { bed.get(WEB, &format!("http://{HOST}/")).await.is_err() }).await;
    bed.settle().await;

    let writes = bed.aws.writes().len();
    let expired = bed.aws.issue_pem(spec(0).not_after(SystemTime::now() - DAY));
    let stranger = bed.aws.issue_pem(CertificateSpec::new(["other.example.com"]).key_type(KeyType::EcP256));
    for (certificates, key, words) in [
        ("garbage".to_owned(), &first.key, "needs a certificate"),
        (first.full_chain(), &stranger.key, "does not belong"),
        (expired.full_chain(), &expired.key, "expired at"),
        (stranger.full_chain(), &stranger.key, "is not for shop.example.com"),
    ] {
        put_secret(&bed.api, &certificates, key).await;
        bed.expect_warning(WEB, &[words]).await;
    }
    bed.api.delete("Secret", SECRET).await;
    bed.expect_warning(WEB, &["does not exist; the certificates in use stay"]).await;
    bed.settle().await;
    bed.assert_silent_during(bed.berth.restart(&FLAGS)).await;
    assert_eq!(bed.aws.writes().len(), writes);

    let killer = bed.berth.killer();
    let mut has_killed = false;
    bed.aws.observe(move |aws, _| {
        if aws.certificates().len() == 2 && !std::mem::replace(&mut has_killed, true) {
            killer.kill();
        }
    });
    let rsa = issue(&bed, spec(90).key_type(KeyType::Rsa2048)).await;
    eventually("the controller is killed before it hears of its import", || async { !bed.berth.is_running() }).await;
    bed.berth.resume().await;
    assert_ne!(until_served_with(&bed, &rsa).await.arn, imported.arn);
    assert_eq!(bed.address(WEB).await, address);
    bed.aws.clear_observers();
    bed.assert_nothing_leaks().await;
}

#[tokio::test]
async fn what_is_imported_for_one_namespace_or_installation_serves_no_other() {
    let bed = start().await;
    let wildcard = || CertificateSpec::new(["*.example.com"]).key_type(KeyType::EcP256);
    let tags = [("berth.dev/installation", "other/berth"), ("berth.dev/namespace", "blog"), ("berth.dev/secret", "x")];
    let theirs = bed.aws.import_certificate(&bed.aws.issue_pem(wildcard()), &tags);
    issue(&bed, wildcard()).await;
    bed.api.apply_json(&ingress(WEB, HOST, json!({}))).await;
    bed.expect_backend(WEB, HOME_PAGE, WEB).await;

    bed.service("blog", "web", 80, 1).await;
    let mut blog = ingress("blog/web", "blog.example.com", json!({}));
    blog["spec"]["tls"] = json!([{"hosts": ["blog.example.com"]}]);
    bed.api.apply_json(&blog).await;
    bed.expect_warning("blog/web", &["ACM has no issued certificate for blog.example.com"]).await;
    bed.aws.import_certificate(&bed.aws.issue_pem(wildcard()), &[]);
    bed.expect_backend("blog/web", "https://blog.example.com/", "blog/web").await;
    assert!(bed.aws.writes().iter().all(|call| !call.mentions(&theirs)));
}
