//! Mutual TLS, trust stores and IAM's certificates.

use aws_sdk_elasticloadbalancingv2::types::MutualAuthenticationAttributes;
use aws_sdk_elasticloadbalancingv2::types::builders::MutualAuthenticationAttributesBuilder;
use berth_simulator::{CertificateSpec, ClientCertificate, Echo, Request, Unreachable};

use crate::bed::*;
use crate::sockets::served;

fn mode(mode: &str) -> MutualAuthenticationAttributesBuilder {
    MutualAuthenticationAttributes::builder().mode(mode)
}

#[tokio::test]
async fn settings_are_checked_kept_and_enforced() {
    let bed = Bed::new().await;
    let (site, store, other) = (bed.site("a").await, bed.sim.add_trust_store("ours"), bed.sim.add_trust_store("other"));
    assert_eq!(ok!(bed.elb.describe_trust_stores().names("ours")).trust_stores()[0].trust_store_arn(), Some(&*store));
    refused!(bed, "TrustStoreNotFound", bed.elb.describe_trust_stores().names("ours").names("gone"));
    let https = bed.listener(bed.create_https(&site.arn, &bed.issue("a.test"))).await;
    let set = |listener: &str, settings: MutualAuthenticationAttributesBuilder| {
        bed.elb.modify_listener().listener_arn(listener).mutual_authentication(settings.build())
    };
    let verify = || mode("verify").trust_store_arn(&store);
    refused!(bed, INVALID, set(&site.listener, verify()));
    refused!(bed, INVALID, set(&https, mode("verify")));
    refused!(bed, INVALID, set(&https, mode("passthrough").trust_store_arn(&store)));
    refused!(bed, "TrustStoreNotFound", set(&https, verify().trust_store_arn(format!("{store}0"))));

    ok!(set(&https, verify()));
    let reply = ok!(bed.elb.modify_listener().listener_arn(&https).port(443));
    let read = reply.listeners()[0].mutual_authentication().unwrap();
    assert_eq!((read.trust_store_arn(), read.ignore_client_certificate_expiry()), (Some(&*store), Some(false)));
    let request = Request::https(&site.dns, "a.test", "/");
    let admits = |certificate| bed.sim.resolve(&request.clone().client_certificate(&certificate)).is_ok();
    assert_eq!(bed.sim.resolve(&request), Err(Unreachable::ClientCertificateRefused));
    assert!(admits(bed.sim.client_certificate(&store, "app")));
    assert!(!admits(bed.sim.client_certificate(&other, "app")));
    assert!(!admits(bed.sim.expired_client_certificate(&store, "app")));
    ok!(set(&https, verify().ignore_client_certificate_expiry(true)));
    assert!(admits(bed.sim.expired_client_certificate(&store, "app")));
    ok!(set(&https, mode("off")));
    assert_eq!(bed.answer(request).await, "404");
}

#[tokio::test]
async fn a_real_client_must_present_its_certificate() {
    let (bed, server) = served().await;
    let (site, group, store) = (bed.site("a").await, bed.service("g").await, bed.sim.add_trust_store("ours"));
    let create = bed.create_https(&site.arn, &bed.issue("a.test"));
    let https = bed.listener(create.mutual_authentication(mode("verify").trust_store_arn(&store).build())).await;
    bed.rule(&https, 1, "/", forward(&group)).await;
    let get = async |certificate: Option<ClientCertificate>| {
        let address = server.listener_address(&site.dns, 443).unwrap();
        let authority = reqwest::Certificate::from_pem(bed.sim.ca_pem().as_bytes()).unwrap();
        let mut client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).resolve("a.test", address);
        if let Some(certificate) = certificate {
            client = client.identity(reqwest::Identity::from_pem(certificate.pem().as_bytes()).unwrap());
        }
        client.build()?.get(format!("https://a.test:{}/", address.port())).send().await?.json::<Echo>().await
    };
    assert!(get(None).await.unwrap_err().is_request());
    let stranger = bed.sim.client_certificate(&bed.sim.add_trust_store("other"), "app");
    assert!(get(Some(stranger)).await.unwrap_err().is_request());
    let echo = get(Some(bed.sim.client_certificate(&store, "app"))).await.unwrap();
    assert_eq!(echo.headers["x-amzn-mtls-clientcert-subject"], "CN=app");

    ok!(bed.elb.modify_listener().listener_arn(&https).mutual_authentication(mode("passthrough").build()));
    assert!(!get(None).await.unwrap().headers.contains_key("x-amzn-mtls-clientcert"));
    let echo = get(Some(bed.sim.expired_client_certificate(&store, "app"))).await.unwrap();
    assert!(echo.headers["x-amzn-mtls-clientcert"].starts_with("-----BEGIN%20CERTIFICATE-----%0A"));
}

#[tokio::test]
async fn a_certificate_in_iam_serves_but_acm_does_not_know_it() {
    let bed = Bed::new().await;
    let (site, arn) = (bed.site("a").await, bed.sim.add_server_certificate("old", CertificateSpec::new(["a.test"])));
    refused!(bed, "CertificateNotFound", bed.create_https(&site.arn, &format!("{arn}er")));
    ok!(bed.create_https(&site.arn, &arn));
    assert_eq!(bed.sim.resolve(&Request::https(&site.dns, "a.test", "/")).unwrap().certificate, Some(arn.clone()));
    let acm = aws_sdk_acm::Client::new(&bed.sdk);
    assert!(ok!(acm.list_certificates()).certificate_summary_list().is_empty());
    refused!(bed, "ValidationException", acm.describe_certificate().certificate_arn(arn));
}
