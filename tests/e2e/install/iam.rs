//! The IAM policies allow no more than they must. That they allow enough, every test on a `Bed` checks.

use std::collections::BTreeSet;
use std::fs;

use berth_simulator::{Config, IamPolicy, Scheme, Service, Simulator, iam_actions};
use berth_testbed::scene::Ingress;
use berth_testbed::{deploy, ec2, elb};

use crate::helm::{WEB, bed};

const REQUESTS: &str = include_str!("../../../host/aws/src/client/requests.rs");
/// No call always needs these. ELB reads the client of a Cognito action, and a pull from ECR is no call of the SDK.
const ALSO_NEEDED: [&str; 3] =
    ["cognito-idp:DescribeUserPoolClient", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"];
/// IAM's limits, in characters other than white space.
const MANAGED_POLICY: usize = 6144;
const INLINE_POLICIES: usize = 10240;
const TAG: &str = "berth.dev/installation";

fn text(name: &str) -> String {
    fs::read_to_string(deploy::path(&format!("iam/{name}.json"))).unwrap()
}

/// For one installation, as docs/security.md has it.
pub fn narrowed(name: &str, installation: &str) -> IamPolicy {
    text(name).replace(r#""*/*""#, &format!(r#""{installation}""#)).parse().unwrap()
}

/// Every call that the binary can make has a line in one of the `requests!` lists.
fn calls() -> Vec<(Service, &'static str)> {
    let lists = REQUESTS.split("\nrequests! { ").skip(1).map(|rest| rest.split_once('}').unwrap().0);
    let calls = lists.flat_map(|list| {
        let service = match list.split_once(',').unwrap().0 {
            "acm" => Service::Acm,
            "autoscaling" => Service::AutoScaling,
            "ec2" => Service::Ec2,
            "ecr" => Service::Ecr,
            "elb" => Service::Elb,
            "route53" => Service::Route53,
            "waf" => Service::Waf,
            other => panic!("{other} is a new service"),
        };
        let entries = list.split_once(':').unwrap().1.split(',');
        entries.filter_map(move |entry| Some((service, entry.split_whitespace().nth(1)?)))
    });
    calls.collect()
}

#[test]
fn the_policies_name_each_action_that_berth_needs_and_no_other() {
    let needed = calls().into_iter().flat_map(|(service, call)| iam_actions(service, call));
    let needed: BTreeSet<_> = needed.chain(ALSO_NEEDED.map(String::from)).collect();
    let policies = deploy::iam_policies();
    let allowed: BTreeSet<_> = policies.values().flat_map(IamPolicy::actions).map(String::from).collect();
    let (lacking, unused): (Vec<_>, Vec<_>) =
        (needed.difference(&allowed).collect(), allowed.difference(&needed).collect());
    assert!(lacking.is_empty() && unused.is_empty(), "deploy/iam lacks {lacking:?}, and needlessly has {unused:?}");
}

#[test]
fn the_policies_fit_on_one_role() {
    let size = |name: &String| text(name).chars().filter(|it| !it.is_whitespace()).count();
    let sizes: Vec<_> = deploy::iam_policies().keys().map(size).collect();
    assert!(
        sizes.iter().all(|size| *size <= MANAGED_POLICY) && sizes.iter().sum::<usize>() <= INLINE_POLICIES,
        "{sizes:?}"
    );
}

#[tokio::test]
async fn the_controllers_role_cannot_change_or_claim_what_lacks_its_tag() {
    let aws = Simulator::new(Config::instant());
    let network = aws.add_network(&[]);
    let sdk = aws.sdk_loader().load().await;
    let (elb, ec2) = (elb::Client::new(&sdk), ec2::Client::new(&sdk));
    let names = deploy::iam_policies().into_keys().filter(|name| name != "adopt");
    aws.restrict("*", names.map(|name| narrowed(&name, "here/berth")).collect());

    for (name, tags, is_ours) in
        [("none", &[][..], false), ("other", &[(TAG, "there/berth")], false), ("own", &[(TAG, "here/berth")], true)]
    {
        let arn = aws.add_foreign_load_balancer(name, Scheme::Internal, &network.private_subnets, &[], tags).arn;
        let group = aws.add_security_group(&network.vpc, name, tags);
        let given = tags.iter().map(|(key, value)| elb::types::Tag::builder().key(*key).value(*value).build());
        let create = elb.create_target_group().name(name).vpc_id(&network.vpc).protocol("HTTP".into()).port(80);
        let outcomes = [
            create.set_tags(Some(given.collect()).filter(|_| !tags.is_empty())).send().await.is_ok(),
            elb.add_tags()
                .resource_arns(&arn)
                .tags(elb::types::Tag::builder().key(TAG).value("here/berth").build())
                .send()
                .await
                .is_ok(),
            ec2.create_tags()
                .resources(&group)
                .tags(ec2::types::Tag::builder().key(TAG).value("here/berth").build())
                .send()
                .await
                .is_ok(),
            elb.delete_load_balancer().load_balancer_arn(&arn).send().await.is_ok(),
            ec2.delete_security_group().group_id(&group).send().await.is_ok(),
        ];
        assert_eq!(outcomes, [is_ours; 5], "{name}");
        assert_eq!(aws.take_denials().len(), if is_ours { 0 } else { outcomes.len() });
    }
}

#[tokio::test]
#[should_panic(expected = "is not authorized to perform: wafv2:")]
async fn a_call_that_no_policy_allows_fails_the_test_that_makes_it() {
    let bed = bed().await;
    bed.aws.restrict("BERTH*", vec![text("controller").parse().unwrap()]);
    bed.berth.start(&[]);
    let acl = bed.aws.add_web_acl("shop", &[]);
    Ingress::host(WEB, "shop.example.com", "web").with("wafv2-acl-arn", &acl).apply(&bed).await;
    bed.expect_backend(WEB, "http://shop.example.com/", WEB).await;
}
