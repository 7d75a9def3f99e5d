//! The `berth` binary loads policies over TLS: from a URL, a registry, and a registry that takes ECR's tokens.

use berth_sandbox::source::{Credentials, push};
use berth_simulator::{Config, Simulator};
use berth_testbed::{Berth, Download, Output, Proxy, Registry};
use sha2::{Digest, Sha256};

const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/examples");
const HOST: &str = "policies.invalid";
/// Of ECR's form, in a region that does not exist.
const ECR: &str = "000000000000.dkr.ecr.xx-nowhere-0.amazonaws.com";

fn policy() -> &'static [u8] {
    berth_sandbox::builtin("per-ingress").unwrap()
}

fn behind(proxy: &Proxy) -> Berth {
    let berth = Berth::new(env!("CARGO_BIN_EXE_berth"));
    berth.env("HTTPS_PROXY", &proxy.url).env("NO_PROXY", "127.0.0.1");
    berth
}

async fn plan(berth: &Berth, source: &str) -> Output {
    berth.command(&["plan", "-f", MANIFESTS, "-o", "json", "--policy", source]).await
}

/// The default policy would give two.
#[track_caller]
fn assert_per_ingress(output: Output) {
    let report: serde_json::Value = serde_json::from_str(&output.success()).unwrap();
    assert_eq!(report["loadBalancersAfter"], 3);
}

#[tokio::test]
async fn a_url_is_fetched_only_from_a_trusted_server() {
    let download = Download::start(policy(), "token=hush").await;
    let proxy = Proxy::start(&[HOST], download.url().trim_start_matches("http://").trim_end_matches('/')).await;
    let berth = behind(&proxy);
    let url = format!("https://{HOST}/policy.wasm?token=hush#sha256={}", hex::encode(Sha256::digest(policy())));

    let distrusted = plan(&berth, &url).await;
    assert_eq!(distrusted.status, Some(2));
    assert!(distrusted.stderr.contains("certificate") && !distrusted.stderr.contains("hush"), "{}", distrusted.stderr);

    berth.env("SSL_CERT_FILE", proxy.authority());
    assert_per_ingress(plan(&berth, &url).await);
}

#[tokio::test]
async fn only_ecr_gets_the_token_that_aws_gives() {
    let registry = Registry::start(true).await;
    let reference = format!("oci://{}/policy:v1", registry.address()).parse().unwrap();
    push(&reference, policy(), Some(&Credentials::basic(Registry::USER, Registry::PASSWORD))).await.unwrap();
    let aws = Simulator::new(Config { ecr_password: Registry::PASSWORD.to_owned(), ..Config::instant() });
    let server = aws.serve().await.unwrap();
    let proxy = Proxy::start(&[HOST, ECR], registry.address()).await;
    let berth = behind(&proxy);
    berth.env("SSL_CERT_FILE", proxy.authority()).use_aws(&server.endpoint(), "eu-central-1");

    // This comes first because it also shows that pulls go through the proxy, and so stay on loopback.
    let other = plan(&berth, &format!("oci://{HOST}/policy:v1")).await;
    assert!(proxy.was_asked_for(HOST));
    assert!(other.stderr.contains("denies access"), "{}", other.stderr);
    assert!(aws.calls().is_empty());

    assert_per_ingress(plan(&berth, &format!("oci://{ECR}/policy:v1")).await);
    assert_eq!(aws.calls().iter().map(|call| &*call.action).collect::<Vec<_>>(), ["GetAuthorizationToken"]);

    aws.configure(|config| config.ecr_password = "expired-token".to_owned());
    let denied = plan(&berth, &format!("oci://{ECR}/policy:v1")).await;
    assert!(denied.stderr.contains("denies access") && !denied.stderr.contains("expired-token"), "{}", denied.stderr);
}
