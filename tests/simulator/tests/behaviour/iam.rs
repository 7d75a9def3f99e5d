use aws_sdk_elasticloadbalancingv2::types::Tag;
use berth_simulator::IamPolicy;
use serde_json::{Value, json};

use crate::bed::Bed;

const DENIED: &str = "AccessDenied";

fn document(statement: Value) -> Result<IamPolicy, serde_json::Error> {
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string().parse()
}

fn allow(action: &str, condition: Value) -> IamPolicy {
    document(json!({"Effect": "Allow", "Action": action, "Resource": "*", "Condition": condition})).unwrap()
}

fn team(name: &str) -> Tag {
    Tag::builder().key("team").value(name).build()
}

#[tokio::test]
async fn a_create_needs_its_dependent_actions_and_the_right_to_tag() {
    let bed = Bed::new().await;
    let create = |name: &str| {
        let request = bed.elb.create_target_group().name(name).vpc_id(&bed.net.vpc).protocol("HTTP".into()).port(80);
        request.tags(team(name))
    };
    let mut policies =
        vec![allow("elasticloadbalancing:Create*", json!({"StringLike": {"aws:RequestTag/team": "sh*"}}))];
    let on_create = json!({"StringEquals": {"elasticloadbalancing:CreateAction": "CreateTargetGroup"}});
    for (lacking, policy) in [
        ("elasticloadbalancing:AddTags", allow("elasticloadbalancing:AddTags", on_create)),
        ("ec2:DescribeInternetGateways", allow("EC2:describe*", json!({}))),
    ] {
        bed.sim.restrict("*", policies.clone());
        refused!(bed, DENIED, create("shop"));
        assert!(bed.sim.take_denials()[0].contains(&format!("perform: {lacking} on resource")));
        policies.push(policy);
    }
    bed.sim.restrict("*", policies);
    refused!(bed, DENIED, create("blog"));
    let arn = ok!(create("shop")).target_groups()[0].target_group_arn.clone().unwrap();
    refused!(bed, DENIED, bed.elb.add_tags().resource_arns(&arn).tags(team("shop")));
    assert!(bed.sim.take_denials().last().unwrap().ends_with(&arn));
}

#[tokio::test]
async fn a_condition_on_a_resources_tag_goes_by_what_it_has_now() {
    let bed = Bed::new().await;
    let create = bed.elb.create_target_group().name("web").vpc_id(&bed.net.vpc).protocol("HTTP".into()).port(80);
    let arn = ok!(create.tags(team("blog"))).target_groups()[0].target_group_arn.clone().unwrap();
    let policy = allow("elasticloadbalancing:*", json!({"StringEquals": {"aws:ResourceTag/team": "shop"}}));
    bed.sim.restrict("SOMEONEELSE", Vec::new());
    ok!(bed.elb.describe_target_groups());

    bed.sim.restrict("*", vec![policy]);
    refused!(bed, DENIED, bed.elb.describe_target_groups());
    refused!(bed, DENIED, bed.elb.add_tags().resource_arns(&arn).tags(team("shop")));
    refused!(bed, DENIED, bed.elb.delete_target_group().target_group_arn(&arn));
    let tag = [("ResourceArns.member.1", &*arn), ("Tags.member.1.Key", "team"), ("Tags.member.1.Value", "shop")];
    bed.sim.by_hand("AddTags", &tag).unwrap();
    ok!(bed.elb.delete_target_group().target_group_arn(&arn));
    refused!(bed, "TargetGroupNotFound", bed.elb.modify_target_group().target_group_arn(&arn));
}

#[test]
fn a_policy_that_is_not_modelled_does_not_parse() {
    assert!(document(json!({"Effect": "Allow", "Action": "*", "Resource": "*"})).is_ok());
    for statement in [
        json!({"Effect": "Deny", "Action": "*", "Resource": "*"}),
        json!({"Effect": "Allow", "NotAction": "*", "Resource": "*"}),
        json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"Bool": {"aws:SecureTransport": "true"}}}),
    ] {
        assert!(document(statement).is_err());
    }
}
