//! Rules: what is accepted, and how it reads back.

use aws_sdk_elasticloadbalancingv2::types::*;

use crate::bed::*;

#[tokio::test]
async fn conditions_are_checked() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let create = |conditions| bed.create_rule(&site.listener, 1, "/", fixed("200")).set_conditions(Some(conditions));
    for conditions in [
        vec![],
        vec![hosts(&["localhost"])],
        vec![hosts(&["10.0.0.1"])],
        vec![hosts(&["a.test:80"])],
        vec![paths(&["/a%20b"])],
        vec![paths(&[&"/".repeat(129)])],
        vec![paths(&["/a"]), paths(&["/b"])],
        vec![paths(&["/a", "/b", "/c", "/d"])],
        vec![paths(&["/a", "/b", "/c"]), hosts(&["a.test", "b.test", "c.test"])],
        vec![paths(&["/*/*/*/?"]), hosts(&["*.*.a.test"])],
    ] {
        refused!(bed, INVALID, create(conditions));
    }
    ok!(create(vec![paths(&["/*/*/*", "/b", "/c"]), hosts(&["*.*.a.test", "b.test"])]));
}

#[tokio::test]
async fn actions_are_checked() {
    let bed = Bed::new().await;
    let (site, a, b) = (bed.site("a").await, bed.group("a").await, bed.group("b").await);
    let grpc = bed.group_from(bed.create_group("grpc").protocol_version("GRPC")).await;
    let create = |action| bed.create_rule(&site.listener, 1, "/", action);
    let mut unweighted = weighted(&[(&a, 1), (&b, 1)]);
    unweighted.forward_config.as_mut().unwrap().target_groups.as_mut().unwrap()[0].weight = None;
    refused!(bed, INVALID, create(unweighted));
    refused!(bed, INVALID, create(weighted(&[(&a, 1000), (&b, 1)])));
    refused!(bed, INVALID, create(fixed("302")));
    refused!(bed, BAD_ACTION, create(fixed("200")).actions(forward(&a)));
    refused!(bed, BAD_ACTION, create(redirect("HTTP", "80")));
    refused!(bed, BAD_ACTION, create(forward(&grpc)));
    refused!(bed, "TargetGroupNotFound", create(forward(&format!("{a}0"))));
    let https = bed.listener(bed.create_https(&site.arn, &bed.issue("a.test"))).await;
    refused!(bed, BAD_ACTION, bed.create_rule(&https, 1, "/", redirect("HTTP", "80")));

    bed.rule(&https, 1, "/", weighted(&[(&a, 1), (&grpc, 0)])).await;
    bed.sim.configure(|config| config.refuse_mixed_forwards = true);
    let tls = bed.group_from(bed.create_group("tls").protocol(ProtocolEnum::Https)).await;
    let other = bed.site("b").await;
    refused!(bed, BAD_ACTION, bed.create_rule(&other.listener, 1, "/", weighted(&[(&b, 1), (&tls, 0)])));
}

#[tokio::test]
async fn a_sticky_group_needs_a_sticky_action_once_it_shares_one() {
    let bed = Bed::new().await;
    let (site, a, b) = (bed.site("a").await, bed.group("a").await, bed.group("b").await);
    let sticky = TargetGroupAttribute::builder().key("stickiness.enabled").value("true").build();
    let make_sticky = || bed.elb.modify_target_group_attributes().target_group_arn(&a).attributes(sticky.clone());
    let mut both = weighted(&[(&a, 1), (&b, 0)]);
    let rule = bed.rule(&site.listener, 1, "/", both.clone()).await;
    let modify = |action| bed.elb.modify_rule().rule_arn(&rule).actions(action);
    refused!(bed, "InvalidConfigurationRequest", make_sticky());
    ok!(modify(forward(&a)));
    ok!(make_sticky());
    refused!(bed, "InvalidConfigurationRequest", modify(both.clone()));
    let stickiness = TargetGroupStickinessConfig::builder().enabled(true).duration_seconds(60).build();
    both.forward_config.as_mut().unwrap().target_group_stickiness_config = Some(stickiness);
    ok!(modify(both));
}

#[tokio::test]
async fn a_rule_reads_back_changed_and_cannot_be_echoed() {
    let bed = Bed::new().await;
    let (site, group) = (bed.site("a").await, bed.group("g").await);
    bed.rule(&site.listener, 20, "/old", redirect("HTTPS", "443")).await;
    let arn = bed.rule(&site.listener, 3, "/a", weighted(&[(&group, 7)])).await;
    let rules = ok!(bed.elb.describe_rules().listener_arn(&site.listener)).rules.unwrap();
    assert_eq!(rules.iter().map(|rule| rule.priority().unwrap()).collect::<Vec<_>>(), ["3", "20", "default"]);

    let (action, condition) = (&rules[0].actions()[0], &rules[0].conditions()[0]);
    let config = action.forward_config().unwrap();
    assert_eq!((action.target_group_arn(), config.target_groups()[0].weight()), (Some(group.as_str()), Some(1)));
    assert_eq!(config.target_group_stickiness_config().unwrap().enabled(), Some(false));
    assert_eq!(condition.values(), ["/a"]);
    assert_eq!(condition.path_pattern_config().unwrap().values(), ["/a"]);
    let to = rules[1].actions()[0].redirect_config().unwrap();
    assert_eq!([to.host(), to.path(), to.query()], [Some("#{host}"), Some("/#{path}"), Some("#{query}")]);
    refused!(bed, INVALID, bed.elb.modify_rule().rule_arn(&arn).conditions(condition.clone()));

    refused!(bed, "OperationNotPermitted", bed.elb.delete_rule().rule_arn(rules[2].rule_arn().unwrap()));
    ok!(bed.elb.delete_rule().rule_arn(&arn));
    refused!(bed, "RuleNotFound", bed.elb.delete_rule().rule_arn(&arn));
}

#[tokio::test]
async fn priorities_are_unique_and_can_be_swapped() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let first = bed.rule(&site.listener, 1, "/*", fixed("201")).await;
    let second = bed.rule(&site.listener, 2, "/a", fixed("202")).await;
    refused!(bed, "PriorityInUse", bed.create_rule(&site.listener, 1, "/*", fixed("201")));
    refused!(bed, INVALID, bed.create_rule(&site.listener, 50_001, "/", fixed("200")));
    assert_eq!(bed.answer(site.get("a.test", "/a")).await, "201");

    let pair = |arn: &str, priority| RulePriorityPair::builder().rule_arn(arn).priority(priority).build();
    let half = || bed.elb.set_rule_priorities().rule_priorities(pair(&first, 2));
    refused!(bed, "PriorityInUse", half());
    ok!(half().rule_priorities(pair(&second, 1)));
    assert_eq!(bed.answer(site.get("a.test", "/a")).await, "202");
}

#[tokio::test]
async fn a_target_group_serves_one_load_balancer_at_a_time() {
    let bed = Bed::new().await;
    let (a, b, group) = (bed.site("a").await, bed.site("b").await, bed.group("g").await);
    let rule = bed.rule(&a.listener, 1, "/", forward(&group)).await;
    refused!(bed, "TargetGroupAssociationLimit", bed.create_rule(&b.listener, 1, "/", forward(&group)));
    ok!(bed.elb.delete_rule().rule_arn(rule));
    bed.rule(&b.listener, 1, "/", forward(&group)).await;
    assert!(ok!(bed.elb.describe_target_groups().load_balancer_arn(&a.arn)).target_groups().is_empty());
    assert_eq!(ok!(bed.elb.describe_target_groups().names("g")).target_groups()[0].load_balancer_arns(), [b.arn]);
}

#[tokio::test]
async fn each_part_of_a_redirect_has_its_own_keywords() {
    let bed = Bed::new().await;
    let site = bed.site("a").await;
    let create = |host: &str, path: &str, query: &str| {
        let config = RedirectActionConfig::builder().status_code(RedirectActionStatusCodeEnum::Http302);
        let config = config.host(host).path(path).query(query).build();
        let action = Action::builder().r#type(ActionTypeEnum::Redirect).redirect_config(config).build();
        bed.create_rule(&site.listener, 1, "/*", action)
    };
    refused!(bed, INVALID, create("#{path}.test", "/", ""));
    refused!(bed, INVALID, create("b.test", "#{path}", ""));
    refused!(bed, INVALID, create("b.test", "/#{query}", ""));
    refused!(bed, INVALID, create("b.test", "/", "?a=1"));
    refused!(bed, BAD_ACTION, create("#{host}", "/#{path}", "a=1"));
    ok!(create("www.#{host}", "/new/#{path}", "#{query}&from=#{port}"));
    let response = bed.sim.send(&site.get("a.test", "/x?y=1")).await.unwrap();
    assert_eq!(response.headers["location"], "http://www.a.test:80/new/x?y=1&from=80");
}
