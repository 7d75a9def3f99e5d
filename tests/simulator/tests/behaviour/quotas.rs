//! Quotas, paging and throttling.

use berth_simulator::Config;

use crate::bed::*;

#[tokio::test]
async fn account_limits_show_what_is_set() {
    let bed = Bed::new().await;
    bed.sim.configure(|config| config.quotas.rules_per_load_balancer = 7);
    let reply = ok!(bed.elb.describe_account_limits());
    let limit = |name| reply.limits().iter().find(|limit| limit.name() == Some(name)).unwrap().max().unwrap();
    assert_eq!([limit("rules-per-application-load-balancer"), limit("application-load-balancers")], ["7", "50"]);
}

#[tokio::test]
async fn the_region_and_each_load_balancer_fill_up() {
    let mut config = Config::instant();
    let quotas = &mut config.quotas;
    (quotas.load_balancers, quotas.target_groups, quotas.listeners_per_load_balancer) = (1, 3, 2);
    (quotas.target_groups_per_load_balancer, quotas.target_groups_per_action) = (1, 2);
    quotas.certificates_per_load_balancer = 1;
    let bed = Bed::with(config).await;
    let (site, a, b, c) = (bed.site("a").await, bed.group("a").await, bed.group("b").await, bed.group("c").await);
    refused!(bed, "TooManyLoadBalancers", bed.create_lb("b"));
    refused!(bed, "TooManyTargetGroups", bed.create_group("d"));

    let https = bed.listener(bed.create_https(&site.arn, &bed.issue("a.test"))).await;
    refused!(bed, "TooManyListeners", bed.create_listener(&site.arn, 81));
    ok!(bed.add_certificate(&https, &bed.issue("b.test")));
    refused!(bed, "TooManyCertificates", bed.add_certificate(&https, &bed.issue("c.test")));

    let create = |action| bed.create_rule(&https, 1, "/", action);
    refused!(bed, INVALID, create(weighted(&[(&a, 1), (&b, 1), (&c, 1)])));
    refused!(bed, "TooManyUniqueTargetGroupsPerLoadBalancer", create(weighted(&[(&a, 1), (&b, 0)])));
}

#[tokio::test]
async fn rules_count_over_all_listeners_and_an_overfull_one_can_shrink() {
    let bed = Bed::new().await;
    bed.sim.configure(|config| config.quotas.rules_per_load_balancer = 2);
    let site = bed.site("a").await;
    let other = bed.listener(bed.create_listener(&site.arn, 81)).await;
    bed.rule(&site.listener, 1, "/", fixed("200")).await;
    let rule = bed.rule(&other, 1, "/", fixed("200")).await;
    refused!(bed, "TooManyRules", bed.create_rule(&other, 2, "/", fixed("200")));
    bed.sim.configure(|config| config.quotas.rules_per_load_balancer = 0);
    ok!(bed.elb.delete_rule().rule_arn(rule));
}

#[tokio::test]
async fn a_target_counts_once_for_each_group() {
    let bed = Bed::new().await;
    bed.sim
        .configure(|config| (config.quotas.targets_per_load_balancer, config.quotas.targets_per_target_group) = (1, 1));
    let (site, a, b, pod) = (bed.site("a").await, bed.group("a").await, bed.group("b").await, bed.pod("p"));
    ok!(bed.register(&a, &pod));
    refused!(bed, "TooManyTargets", bed.register(&a, &bed.pod("q")));
    let rule = bed.rule(&site.listener, 1, "/", weighted(&[(&a, 1), (&b, 1)])).await;
    refused!(bed, "TooManyTargets", bed.register(&b, &pod));
    ok!(bed.elb.modify_rule().rule_arn(rule).actions(forward(&a)));
    ok!(bed.register(&b, &pod));
    refused!(bed, "TooManyTargets", bed.create_rule(&site.listener, 2, "/", forward(&b)));
}

#[tokio::test]
async fn pages_hold_everything_once() {
    let bed = Bed::new().await;
    for name in ["a", "b", "c", "d", "e"] {
        bed.group(name).await;
    }
    let pages = bed.elb.describe_target_groups().page_size(2).into_paginator().send().try_collect().await.unwrap();
    let names = pages.iter().map(|page| page.target_groups().iter().map(|group| group.target_group_name().unwrap()));
    assert_eq!(names.map(String::from_iter).collect::<Vec<_>>(), ["ab", "cd", "e"]);
    refused!(bed, INVALID, bed.elb.describe_target_groups().page_size(401));
    refused!(bed, INVALID, bed.elb.describe_target_groups().marker("made-up"));
}

/// Repeats a call until it is throttled, and gives the number that got through.
macro_rules! burst {
    ($bed:expr, $call:expr) => {{
        let mut admitted = 0;
        while admitted < 1000 && $call.send().await.is_ok() {
            admitted += 1;
        }
        assert_eq!($bed.sim.take_calls().last().unwrap().error_code(), Some("Throttling"));
        admitted
    }};
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_call_has_its_bucket_within_the_accounts() {
    let bed = Bed::new().await;
    let (group, pod) = (bed.group("g").await, bed.pod("p"));
    bed.sim.configure(|config| config.throttling = true);
    assert_eq!(burst!(bed, bed.create_group("g")), 20);
    assert_eq!(burst!(bed, bed.create_lb("a")), 10);
    assert_eq!(burst!(bed, bed.elb.describe_target_groups()), 10);
    wait(1).await;
    assert_eq!(burst!(bed, bed.create_group("g")), 3);
    assert_eq!(burst!(bed, bed.create_lb("a")), 0);
    wait(4).await;
    assert_eq!(burst!(bed, bed.create_lb("a")), 1);
    assert_eq!(burst!(bed, bed.register(&group, &pod)), 20);
    wait(1).await;
    assert_eq!(burst!(bed, bed.register(&group, &pod)), 4);
}
