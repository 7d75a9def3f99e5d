//! The log, observers and injected faults.

use std::sync::mpsc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_sdk_elasticloadbalancingv2 as elb;
use berth_simulator::{Config, Fault, Service};

use crate::bed::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn every_call_is_logged_but_those_made_by_hand() {
    let bed = Bed::with(Config::like_aws()).await;
    let group = bed.group("g").await;
    ok!(bed.elb.describe_target_groups());
    refused!(bed, INVALID, bed.create_lb("-"));
    bed.sim.by_hand("DeleteTargetGroup", &[("TargetGroupArn", &group)]).unwrap();
    assert_eq!(bed.sim.writes().len(), 2);

    let calls = bed.sim.take_calls();
    let seen: Vec<_> = calls.iter().map(|call| (call.action.as_str(), call.is_write, call.error_code())).collect();
    let expected = [
        ("CreateTargetGroup", true, None),
        ("DescribeTargetGroups", false, None),
        ("CreateLoadBalancer", true, Some(INVALID)),
    ];
    assert_eq!(seen, expected);
    assert_eq!((calls[0].service, calls[0].params["Name"].as_str()), (Service::Elb, "g"));
    assert_eq!(calls[1].time - calls[0].time, Duration::from_millis(50));
    assert!(bed.sim.calls().is_empty() && bed.sim.target_groups().is_empty());
}

#[tokio::test]
async fn an_observer_sees_the_gap_between_two_calls() {
    let bed = Bed::new().await;
    let (site, group) = (bed.site("a").await, bed.service("p").await);
    let (request, (sender, seen)) = (site.get("a.test", "/"), mpsc::channel());
    bed.sim.observe(move |sim, _| sender.send(sim.resolve(&request).unwrap().is_served()).unwrap());
    let rule = bed.rule(&site.listener, 1, "/", forward(&group)).await;
    ok!(bed.elb.delete_rule().rule_arn(rule));
    bed.rule(&site.listener, 2, "/", forward(&group)).await;
    bed.sim.clear_observers();
    ok!(bed.elb.describe_target_groups());
    assert_eq!(seen.iter().collect::<Vec<_>>(), [true, false, true]);
}

#[tokio::test]
#[should_panic(expected = "an observer of the simulator panicked")]
async fn an_observers_panic_in_another_task_is_not_lost() {
    let bed = Bed::new().await;
    bed.sim.observe(|_, call| assert!(!call.is_write));
    assert!(tokio::spawn(bed.create_group("g").send()).await.is_err());
    bed.sim.calls();
}

#[tokio::test]
async fn an_error_hits_only_the_chosen_calls() {
    let bed = Bed::new().await;
    let fault = bed.sim.inject(Fault::error("Create*", "AccessDenied").containing("Name=x").skip(1).times(1));
    ok!(bed.create_group("x1"));
    ok!(bed.create_group("y"));
    refused!(bed, "AccessDenied", bed.create_group("x2"));
    ok!(bed.create_group("x2"));
    assert_eq!(bed.sim.fault_hits(fault), 1);

    let fault = bed.sim.inject(Fault::error("*", "InternalFailure").writes_only());
    ok!(bed.elb.describe_target_groups());
    assert_eq!(bed.create_group("z").send().await.unwrap_err().raw_response().unwrap().status().as_u16(), 500);
    bed.sim.clear_fault(fault);
    ok!(bed.create_group("z"));
}

#[tokio::test(start_paused = true)]
async fn the_sdks_retry_after_a_lost_reply_finds_the_priority_taken() {
    let mut bed = Bed::new().await;
    bed.elb = elb::Client::new(&bed.sim.sdk_loader().retry_config(RetryConfig::standard()).load().await);
    let site = bed.site("a").await;
    bed.sim.inject(Fault::lost_reply("CreateRule").times(1));
    let error = bed.create_rule(&site.listener, 1, "/", fixed("200")).send().await.unwrap_err();
    assert!(error.into_service_error().is_priority_in_use_exception());
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "200");
}

#[tokio::test(start_paused = true)]
async fn a_late_resource_is_missing_from_reads_for_a_while() {
    let bed = Bed::new().await;
    bed.sim.inject(Fault::late_visibility("CreateLoadBalancer", MINUTE));
    bed.sim.inject(Fault::late_for_writes_too("CreateListener", MINUTE));
    let site = bed.site("a").await;
    assert!(ok!(bed.elb.describe_load_balancers()).load_balancers().is_empty());
    refused!(bed, "LoadBalancerNotFound", bed.elb.describe_load_balancers().names("a"));
    refused!(bed, "LoadBalancerNotFound", bed.elb.describe_tags().resource_arns(&site.arn));
    refused!(bed, "ListenerNotFound", bed.create_rule(&site.listener, 1, "/", fixed("200")));
    wait(60).await;
    assert_eq!(ok!(bed.elb.describe_load_balancers()).load_balancers().len(), 1);
    ok!(bed.create_rule(&site.listener, 1, "/", fixed("200")));
}

#[tokio::test(start_paused = true)]
async fn a_late_security_group_is_unknown_to_both_services() {
    let bed = Bed::new().await;
    let ec2 = aws_sdk_ec2::Client::new(&bed.sdk);
    bed.sim.inject(Fault::late_for_writes_too("CreateSecurityGroup", MINUTE));
    let id = ok!(ec2.create_security_group().vpc_id(&bed.net.vpc).group_name("g").description("d")).group_id.unwrap();
    refused!(bed, "InvalidGroup.NotFound", ec2.describe_security_groups().group_ids(&id));
    refused!(bed, "InvalidSecurityGroup", bed.create_lb("a").security_groups(&id));
    wait(60).await;
    ok!(bed.create_lb("a").security_groups(&id));
}

#[tokio::test]
async fn pages_can_be_small_and_lists_empty() {
    let bed = Bed::new().await;
    bed.group("a").await;
    bed.group("b").await;
    bed.sim.inject(Fault::small_pages("Describe*", 1));
    let page = ok!(bed.elb.describe_target_groups().page_size(400));
    assert_eq!((page.target_groups().len(), page.next_marker().is_some()), (1, true));
    let subnets = aws_sdk_ec2::Client::new(&bed.sdk).describe_subnets().into_paginator().send();
    assert_eq!(subnets.try_collect().await.unwrap().len(), 6);

    bed.sim.inject(Fault::empty_list("DescribeTargetGroups"));
    let page = ok!(bed.elb.describe_target_groups());
    assert_eq!((page.target_groups().len(), page.next_marker()), (0, None));
    bed.sim.clear_faults();
    assert_eq!(ok!(bed.elb.describe_target_groups()).target_groups().len(), 2);
}
