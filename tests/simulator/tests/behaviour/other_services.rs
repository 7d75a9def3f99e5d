//! ACM, Auto Scaling and ECR.

use aws_sdk_acm::types::{self as acm, Filters, KeyAlgorithm};
use aws_sdk_autoscaling::types::Filter;
use aws_sdk_elasticloadbalancingv2::types::TargetTypeEnum;
use base64::Engine;
use berth_simulator::{CertificateSpec, CertificateStatus, Health, HealthCheckType, InstanceState, KeyOrigin, KeyType};

use crate::bed::*;

#[tokio::test]
async fn acm_lists_only_what_is_asked_for() {
    let bed = Bed::new().await;
    let client = aws_sdk_acm::Client::new(&bed.sdk);
    bed.issue("rsa.test");
    bed.sim.add_certificate(CertificateSpec::new(["ec.test"]).key_type(KeyType::EcP256));
    bed.sim.add_certificate(CertificateSpec::new(["acme.test"]).origin(KeyOrigin::Acme));
    bed.sim.add_certificate(CertificateSpec::new(["revoked.test"]).status(CertificateStatus::Revoked));
    let issued = || client.list_certificates().certificate_statuses(acm::CertificateStatus::Issued);
    let ec = Filters::builder().key_types(KeyAlgorithm::EcPrime256v1).build();
    for (call, name, algorithm) in [
        (issued(), "rsa.test", "RSA-2048"),
        (issued().includes(ec), "ec.test", "EC-prime256v1"),
        (issued().certificate_key_pair_origins(acm::CertificateKeyPairOrigin::Acme), "acme.test", "RSA-2048"),
    ] {
        let reply = ok!(call);
        let [found] = reply.certificate_summary_list() else { panic!("{reply:?}") };
        assert_eq!((found.domain_name().unwrap(), found.key_algorithm().unwrap().as_str()), (name, algorithm));
    }
    assert_eq!(client.list_certificates().max_items(1).into_paginator().send().try_collect().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_summary_holds_only_a_hundred_names() {
    let bed = Bed::new().await;
    let client = aws_sdk_acm::Client::new(&bed.sdk);
    let arn = bed.sim.add_certificate(CertificateSpec::new((0..101).map(|n| format!("h{n}.test"))).tag("team", "a"));
    let summary = ok!(client.list_certificates()).certificate_summary_list.unwrap().remove(0);
    assert_eq!(summary.subject_alternative_name_summaries().len(), 100);
    assert_eq!(summary.has_additional_subject_alternative_names(), Some(true));
    let detail = ok!(client.describe_certificate().certificate_arn(&arn)).certificate.unwrap();
    assert_eq!(detail.subject_alternative_names().len(), 101);
    assert_eq!(ok!(client.list_tags_for_certificate().certificate_arn(&arn)).tags()[0].value(), Some("a"));
    bed.sim.remove_certificate(&arn).unwrap();
    refused!(bed, "ResourceNotFoundException", client.describe_certificate().certificate_arn(&arn));
}

#[tokio::test]
async fn an_auto_scaling_group_keeps_its_target_groups_filled() {
    let bed = Bed::new().await;
    let client = aws_sdk_autoscaling::Client::new(&bed.sdk);
    bed.sim.add_auto_scaling_group("workers", HealthCheckType::Elb, &[("cluster", "a")]);
    bed.sim.add_auto_scaling_group("others", HealthCheckType::Ec2, &[]);
    bed.sim.join_auto_scaling_group("workers", &bed.node.id);
    let instance_group = |name| bed.group_from(bed.create_group(name).target_type(TargetTypeEnum::Instance));
    let (group, second, by_address) = (instance_group("a").await, instance_group("b").await, bed.group("ip").await);
    let attach = |arns| {
        client.attach_load_balancer_target_groups().auto_scaling_group_name("workers").set_target_group_arns(Some(arns))
    };
    refused!(bed, INVALID, attach(vec![by_address]));
    refused!(bed, INVALID, attach(vec![group.clone(); 11]));
    ok!(attach(vec![group.clone()]));
    bed.sim.configure(|config| config.quotas.target_groups_per_auto_scaling_group = 1);
    refused!(bed, INVALID, attach(vec![second]));
    let reply =
        ok!(client.describe_auto_scaling_groups().filters(Filter::builder().name("tag:cluster").values("a").build()));
    let [found] = reply.auto_scaling_groups() else { panic!("{reply:?}") };
    assert_eq!((found.target_group_arns(), found.instances().len()), (std::slice::from_ref(&group), 1));

    let newcomer = bed.sim.add_instance(&bed.node.subnet, &[&bed.back], &[]);
    bed.sim.join_auto_scaling_group("workers", &newcomer.id);
    assert_eq!(bed.health(&group).await, [Health::Unused; 2]);
    bed.sim.set_instance_state(&newcomer.id, InstanceState::Terminated);
    bed.rule(&bed.site("a").await.listener, 1, "/", forward(&group)).await;
    assert_eq!(Vec::from_iter(bed.sim.instances_due_for_replacement()), [bed.node.id.as_str()]);

    let detach =
        || client.detach_load_balancer_target_groups().auto_scaling_group_name("workers").target_group_arns(&group);
    ok!(detach());
    assert_eq!(bed.health(&group).await, []);
    refused!(bed, INVALID, detach());
}

#[tokio::test]
async fn ecr_hands_out_the_configured_password() {
    let bed = Bed::new().await;
    bed.sim.configure(|config| config.ecr_password = "secret".into());
    let reply = ok!(aws_sdk_ecr::Client::new(&bed.sdk).get_authorization_token());
    let token = reply.authorization_data()[0].authorization_token().unwrap();
    assert_eq!(base64::engine::general_purpose::STANDARD.decode(token).unwrap(), b"AWS:secret");
}
