//! Importing certificates into ACM.

use std::time::{Duration, SystemTime};

use aws_sdk_acm::operation::import_certificate::builders::ImportCertificateFluentBuilder;
use aws_sdk_acm::primitives::Blob;
use aws_sdk_acm::types::{CertificateType, Tag};
use berth_simulator::{CertificateSpec, Fault, KeyType, Pem, Server};

use crate::bed::*;
use crate::sockets::{get, served};

const BAD: &str = "ValidationException";

fn acm(bed: &Bed) -> aws_sdk_acm::Client {
    aws_sdk_acm::Client::new(&bed.sdk)
}

fn spec(name: &str) -> CertificateSpec {
    CertificateSpec::new([name]).key_type(KeyType::EcP256)
}

fn import(bed: &Bed, pem: &Pem) -> ImportCertificateFluentBuilder {
    let call = acm(bed).import_certificate().certificate(Blob::new(&*pem.certificate));
    call.certificate_chain(Blob::new(&*pem.chain)).private_key(Blob::new(&*pem.key))
}

fn label(key: &str, value: &str) -> Tag {
    Tag::builder().key(key).value(value).build().unwrap()
}

async fn verifies(bed: &Bed, server: &Server, site: &Site, host: &str) -> bool {
    get(bed, server, site, "https", host).await.is_ok()
}

#[tokio::test]
async fn an_import_is_described_and_each_one_is_new() {
    let bed = Bed::new().await;
    let pem = bed.sim.issue_pem(CertificateSpec::new(["a.test", "*.b.test"]));
    let arn = ok!(import(&bed, &pem)).certificate_arn.unwrap();
    let detail = ok!(acm(&bed).describe_certificate().certificate_arn(&arn)).certificate.unwrap();
    assert_eq!((detail.serial(), detail.r#type()), (Some(&*pem.serial), Some(&CertificateType::Imported)));
    assert_eq!((detail.domain_name(), detail.key_algorithm().unwrap().as_str()), (Some("a.test"), "RSA-2048"));
    assert_eq!(detail.subject_alternative_names(), ["a.test", "*.b.test"]);
    assert_eq!(bed.sim.writes()[0].params["PrivateKey"], "(hidden)");

    bed.sim.inject(Fault::late_visibility("ImportCertificate", Duration::from_secs(3600)));
    let twin = ok!(import(&bed, &pem)).certificate_arn.unwrap();
    assert_eq!(bed.sim.snapshot().imported_certificates.len(), 2);
    assert_eq!(ok!(acm(&bed).list_certificates()).certificate_summary_list().len(), 1);
    refused!(bed, "ResourceNotFoundException", acm(&bed).describe_certificate().certificate_arn(&twin));
    bed.sim.configure(|config| config.quotas.imported_certificates = 2);
    refused!(bed, "LimitExceededException", import(&bed, &pem));
}

#[tokio::test]
async fn bad_material_is_refused() {
    let bed = Bed::new().await;
    let (pem, other) = (bed.sim.issue_pem(spec("a.test")), bed.sim.issue_pem(spec("a.test")));
    let garbled = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for bad in [
        Pem { key: other.key, ..pem.clone() },
        Pem { key: "secret".into(), ..pem.clone() },
        Pem { certificate: pem.full_chain(), ..pem.clone() },
        Pem { certificate: "text".into(), ..pem.clone() },
        Pem { certificate: garbled.into(), ..pem.clone() },
        Pem { chain: pem.full_chain(), ..pem.clone() },
        Pem { chain: String::new(), ..pem.clone() },
        bed.sim.issue_pem(spec("a.test").not_after(SystemTime::now() - Duration::from_secs(60))),
    ] {
        refused!(bed, BAD, import(&bed, &bad));
    }
}

#[tokio::test]
async fn a_listener_serves_what_was_last_imported() {
    let (bed, server) = served().await;
    let (site, first) = (bed.site("a").await, bed.sim.issue_pem(spec("a.test")));
    let arn = ok!(import(&bed, &first).set_certificate_chain(None).tags(label("owner", "x"))).certificate_arn.unwrap();
    ok!(bed.create_https(&site.arn, &arn));
    assert!(!verifies(&bed, &server, &site, "a.test").await, "the chain is missing");
    ok!(import(&bed, &first).certificate_arn(&arn));
    assert!(verifies(&bed, &server, &site, "a.test").await);

    let renewed = bed.sim.issue_pem(spec("b.test"));
    refused!(bed, BAD, import(&bed, &renewed).certificate_arn(&arn).tags(label("owner", "y")));
    refused!(bed, BAD, import(&bed, &renewed).certificate_arn(bed.sim.add_certificate(spec("amazon.test"))));
    refused!(bed, "ResourceNotFoundException", import(&bed, &renewed).certificate_arn(format!("{arn}0")));
    for key_type in [KeyType::Rsa2048, KeyType::EcP384, KeyType::EcP521] {
        let pem = bed.sim.issue_pem(spec("a.test").key_type(key_type));
        refused!(bed, BAD, import(&bed, &pem).certificate_arn(&arn));
        assert_eq!(bed.sim.certificate(&bed.sim.import_certificate(&pem, &[])).unwrap().key_type, key_type);
    }
    assert_eq!(ok!(import(&bed, &renewed).certificate_arn(&arn)).certificate_arn(), Some(&*arn));
    assert!(verifies(&bed, &server, &site, "b.test").await && !verifies(&bed, &server, &site, "a.test").await);
    let stored = bed.sim.certificate(&arn).unwrap();
    assert_eq!((stored.imports, stored.serial, &*stored.tags["owner"]), (3, renewed.serial, "x"));
}

#[tokio::test(start_paused = true)]
async fn a_certificate_stays_in_use_a_little_longer_than_its_listener() {
    let bed = Bed::slow().await;
    let (site, arn) = (bed.site("a").await, bed.sim.import_certificate(&bed.sim.issue_pem(spec("a.test")), &[]));
    let listener = bed.listener(bed.create_https(&site.arn, &arn)).await;
    let delete = || acm(&bed).delete_certificate().certificate_arn(&arn);
    refused!(bed, "ResourceInUseException", delete());
    ok!(bed.elb.delete_listener().listener_arn(listener));
    refused!(bed, "ResourceInUseException", delete());
    assert_eq!(
        ok!(acm(&bed).describe_certificate().certificate_arn(&arn)).certificate.unwrap().in_use_by(),
        [site.arn]
    );
    wait(30).await;
    ok!(delete());
    refused!(bed, "ResourceNotFoundException", delete());
}

#[tokio::test]
async fn tags_are_added_and_removed() {
    let bed = Bed::new().await;
    let arn = bed.sim.import_certificate(&bed.sim.issue_pem(spec("a.test")), &[("a", "1"), ("b", "2")]);
    let add = || acm(&bed).add_tags_to_certificate().certificate_arn(&arn);
    refused!(bed, BAD, add().tags(label("hosts", "*.a.test")));
    refused!(bed, "InvalidTagException", add().tags(label("aws:a", "1")));
    refused!(bed, "TooManyTagsException", add().set_tags(Some((0..49).map(|n| label(&n.to_string(), "")).collect())));
    ok!(add().tags(label("c", "3")));
    let remove = acm(&bed).remove_tags_from_certificate().certificate_arn(&arn);
    ok!(remove.tags(label("a", "other")).tags(label("b", "2")).tags(Tag::builder().key("c").build().unwrap()));
    assert_eq!(ok!(acm(&bed).list_tags_for_certificate().certificate_arn(&arn)).tags(), [label("a", "1")]);
}
