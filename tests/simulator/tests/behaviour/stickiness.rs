//! Cookies that keep a client with a target, or with a target group.

use aws_sdk_elasticloadbalancingv2::types::TargetGroupStickinessConfig;
use berth_simulator::Health;

use crate::bed::*;

#[tokio::test(start_paused = true)]
async fn a_cookie_keeps_a_target_while_both_last() {
    let bed = Bed::new().await;
    let (site, group, a, b) = (bed.site("a").await, bed.group("g").await, bed.pod("a"), bed.pod("b"));
    ok!(bed.register(&group, &a).targets(target(&b)));
    bed.rule(&site.listener, 1, "/", forward(&group)).await;
    let request = site.get("a.test", "/");
    assert_eq!(bed.sim.send(&request).await.unwrap().cookies(), "");

    ok!(bed.tune_group(&group, &[("stickiness.enabled", "true"), ("stickiness.lb_cookie.duration_seconds", "60")]));
    let first = bed.sim.send(&request).await.unwrap();
    let (name, again) = (first.backend().unwrap(), request.cookie(&first.cookies()));
    let sure = || bed.sim.resolve(&again).unwrap().backend().map(str::to_owned);
    assert!(first.cookies().starts_with("AWSALB="));
    assert_eq!(sure(), Some(name.clone()));

    let (pod, other) = if name == "a" { (&a, "b") } else { (&b, "a") };
    bed.sim.force_health(pod, POD_PORT, Some(Health::Unhealthy));
    assert_eq!(sure().as_deref(), Some(other));
    bed.sim.force_health(pod, POD_PORT, None);
    wait(60).await;
    assert_eq!(sure(), None);
}

#[tokio::test(start_paused = true)]
async fn a_cookie_keeps_a_group_even_at_weight_zero() {
    let bed = Bed::new().await;
    let (site, blue, green) = (bed.site("a").await, bed.service("blue").await, bed.service("green").await);
    let sticky = |blue_weight, green_weight| {
        let mut action = weighted(&[(&blue, blue_weight), (&green, green_weight)]);
        let config = TargetGroupStickinessConfig::builder().enabled(true).duration_seconds(60).build();
        action.forward_config.as_mut().unwrap().target_group_stickiness_config = Some(config);
        action
    };
    let rule = bed.rule(&site.listener, 1, "/", sticky(1, 0)).await;
    let cookies = bed.sim.send(&site.get("a.test", "/")).await.unwrap().cookies();
    ok!(bed.elb.modify_rule().rule_arn(rule).actions(sticky(0, 1)));
    assert_eq!(bed.answer(site.get("a.test", "/")).await, "green");
    assert_eq!(bed.answer(site.get("a.test", "/").cookie(&cookies)).await, "blue");
    wait(60).await;
    assert_eq!(bed.answer(site.get("a.test", "/").cookie(&cookies)).await, "green");
}
