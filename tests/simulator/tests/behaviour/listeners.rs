//! Listeners and their certificates.

use aws_sdk_elasticloadbalancingv2::types::*;
use berth_simulator::{CertificateSpec, CertificateStatus};

use crate::bed::*;

#[tokio::test]
async fn a_port_has_one_listener() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    assert_eq!(bed.listener(bed.create_listener(&site.arn, 80)).await, site.listener);
    refused!(
        bed,
        "DuplicateListener",
        bed.create_listener(&site.arn, 80).set_default_actions(Some(vec![fixed("503")]))
    );
    ok!(bed.create_listener(&site.arn, 81));
    refused!(bed, "DuplicateListener", bed.elb.modify_listener().listener_arn(&site.listener).port(81));
}

#[tokio::test]
async fn https_needs_a_usable_certificate_and_a_known_policy() {
    let bed = Bed::new().await;
    let (site, good) = (bed.site("a").await, bed.issue("a.test"));
    let pending =
        bed.sim.add_certificate(CertificateSpec::new(["b.test"]).status(CertificateStatus::PendingValidation));
    refused!(bed, INVALID, bed.create_listener(&site.arn, 443).protocol(ProtocolEnum::Https));
    refused!(bed, INVALID, bed.create_listener(&site.arn, 81).certificates(certificate(&good)));
    refused!(bed, "CertificateNotFound", bed.create_https(&site.arn, &format!("{good}0")));
    refused!(bed, "UnsupportedCertificate", bed.create_https(&site.arn, &pending));
    refused!(bed, "SSLPolicyNotFound", bed.create_https(&site.arn, &good).ssl_policy("best"));
    assert_eq!(ok!(bed.create_https(&site.arn, &good)).listeners()[0].ssl_policy(), Some("ELBSecurityPolicy-2016-08"));
    assert_eq!(bed.sim.remove_certificate(&good).unwrap_err().code, "ResourceInUseException");
}

#[tokio::test]
async fn the_default_certificate_stays_and_may_be_listed_twice() {
    let bed = Bed::new().await;
    let (site, default, extra) = (bed.site("a").await, bed.issue("a.test"), bed.issue("b.test"));
    let listener = bed.listener(bed.create_https(&site.arn, &default)).await;
    let remove = |arn| bed.elb.remove_listener_certificates().listener_arn(&listener).certificates(certificate(arn));
    refused!(bed, "OperationNotPermitted", remove(&default));
    refused!(bed, INVALID, bed.add_certificate(&listener, &extra).certificates(certificate(&default)));
    for arn in [&extra, &extra, &default] {
        ok!(bed.add_certificate(&listener, arn));
    }
    let listed = || bed.elb.describe_listener_certificates().listener_arn(&listener);
    assert_eq!(ok!(listed()).certificates().len(), 3);
    let reply = ok!(bed.elb.describe_listeners().listener_arns(&listener));
    assert_eq!(reply.listeners()[0].certificates(), [certificate(&default)]);
    ok!(remove(&extra));
    assert!(ok!(listed()).certificates().iter().all(|found| found.certificate_arn() == Some(&default)));
}

#[tokio::test]
async fn modify_keeps_what_is_left_out_unless_the_protocol_changes() {
    let bed = Bed::new().await;
    let (site, arn) = (bed.site("a").await, bed.issue("a.test"));
    let modify = || bed.elb.modify_listener().listener_arn(&site.listener);
    let to_https = || modify().protocol(ProtocolEnum::Https).certificates(certificate(&arn));
    refused!(bed, INVALID, to_https());
    let secure = ok!(to_https().ssl_policy("ELBSecurityPolicy-TLS13-1-2-2021-06")).listeners.unwrap().remove(0);
    let moved = ok!(modify().port(443)).listeners.unwrap().remove(0);
    assert_eq!((moved.ssl_policy(), moved.certificates()), (secure.ssl_policy(), secure.certificates()));
    let plain = ok!(modify().protocol(ProtocolEnum::Http)).listeners.unwrap().remove(0);
    assert_eq!((plain.port(), plain.ssl_policy(), plain.certificates().len()), (Some(443), None, 0));
}
