//! What IAM is asked about a call: each action, on which resource, and with which condition keys.

use crate::api::Service;
use crate::calls::Call;
use crate::model::Tags;
use crate::world::World;

pub(super) const RESOURCE_TAG: &str = "aws:ResourceTag/";
const REQUEST_TAG: &str = "aws:RequestTag/";
const LINKED_ROLE: &str = "iam:CreateServiceLinkedRole";
const ELB_PRINCIPAL: &str = "elasticloadbalancing.amazonaws.com";

/// What a service does in the caller's name. WAF has an old and a new set for load balancers, and both count here.
const DEPENDENT: [(&str, &[&str]); 8] = [
    (
        "CreateLoadBalancer",
        &[
            "ec2:DescribeAccountAttributes",
            "ec2:DescribeAddresses",
            "ec2:DescribeInternetGateways",
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeSubnets",
            "ec2:DescribeVpcs",
            "ec2:GetSecurityGroupsForVpc",
            LINKED_ROLE,
        ],
    ),
    ("CreateTargetGroup", &["ec2:DescribeInternetGateways", "ec2:DescribeVpcs"]),
    (
        "RegisterTargets",
        &[
            "ec2:DescribeInstances",
            "ec2:DescribeInternetGateways",
            "ec2:DescribeSubnets",
            "ec2:DescribeVpcPeeringConnections",
            "ec2:DescribeVpcs",
        ],
    ),
    ("SetIpAddressType", &["ec2:DescribeSubnets"]),
    ("SetSubnets", &["ec2:DescribeSubnets"]),
    ("AssociateWebACL", &["elasticloadbalancing:CreateWebACLAssociation", "elasticloadbalancing:SetWebAcl"]),
    ("DisassociateWebACL", &["elasticloadbalancing:DeleteWebACLAssociation", "elasticloadbalancing:SetWebAcl"]),
    ("GetWebACLForResource", &["elasticloadbalancing:GetLoadBalancerWebACL", "wafv2:GetWebACL"]),
];

#[derive(Clone)]
pub(super) struct Access {
    pub action: String,
    /// `*` where the action has no resource of its own.
    pub resource: String,
    /// A key with several values is here once for each.
    pub context: Vec<(String, String)>,
    pub is_missing: bool,
}

/// The actions that a call always needs: its own, and those that the service takes in the caller's name.
pub fn iam_actions(service: Service, action: &str) -> Vec<String> {
    let dependent = DEPENDENT.iter().filter(|(name, _)| *name == action).flat_map(|(_, actions)| *actions);
    [format!("{}:{action}", prefix(service))].into_iter().chain(dependent.map(ToString::to_string)).collect()
}

fn prefix(service: Service) -> &'static str {
    match service {
        Service::Elb => "elasticloadbalancing",
        Service::Ec2 => "ec2",
        Service::Acm => "acm",
        Service::AutoScaling => "autoscaling",
        Service::Ecr => "ecr",
        Service::Waf => "wafv2",
        Service::Route53 => "route53",
    }
}

pub(super) fn needed(world: &World, call: &Call) -> Vec<Access> {
    let asked = Asked { world, call };
    let mut all = match call.service {
        Service::Elb if call.is_write => asked.load_balancing(),
        Service::Ec2 if call.is_write => asked.ec2(),
        Service::AutoScaling if call.is_write => asked.auto_scaling(),
        Service::Acm => asked.acm(),
        Service::Route53 => asked.route53(),
        _ => Vec::new(),
    };
    let mut actions = iam_actions(call.service, &call.action).into_iter();
    let own = actions.next().filter(|_| all.is_empty());
    all.extend(own.into_iter().chain(actions).map(|action| match &*action {
        LINKED_ROLE => asked.linked_role(),
        _ => Access::new(action, "*"),
    }));
    all
}

impl Access {
    fn new(action: impl Into<String>, resource: &str) -> Self {
        Self { action: action.into(), resource: resource.into(), context: Vec::new(), is_missing: false }
    }

    fn with(mut self, key: &str, value: &str) -> Self {
        self.context.push((key.into(), value.into()));
        self
    }
}

#[derive(Clone, Copy)]
struct Asked<'a> {
    world: &'a World,
    call: &'a Call,
}

impl<'a> Asked<'a> {
    fn param(self, name: &str) -> Option<&'a str> {
        self.call.params.get(name).map(String::as_str)
    }

    fn params(self, fits: impl Fn(&str) -> bool) -> impl Iterator<Item = &'a str> {
        self.call.params.iter().filter(move |(name, _)| fits(name)).map(|(_, value)| value.as_str())
    }

    fn arn(self, resource: &str) -> String {
        let config = &self.world.config;
        format!("arn:aws:{}:{}:{}:{resource}", prefix(self.call.service), config.region, config.account)
    }

    fn own_action(self) -> String {
        format!("{}:{}", prefix(self.call.service), self.call.action)
    }

    fn request_tags(self) -> impl Iterator<Item = (String, String)> {
        let keys = self.call.params.iter().filter(|(name, _)| name.starts_with("Tag"));
        keys.filter_map(move |(name, key)| {
            let value = self.param(&format!("{}.Value", name.strip_suffix(".Key")?)).unwrap_or_default();
            Some((format!("{REQUEST_TAG}{key}"), value.to_owned()))
        })
    }

    /// On something that the call is about to make.
    fn on_new(self, resource: &str) -> Access {
        Access { context: self.request_tags().collect(), ..Access::new(self.own_action(), &self.arn(resource)) }
    }

    /// `tags` is absent if there is no such resource.
    fn on(self, arn: &str, tags: Option<&Tags>) -> Access {
        let held = tags.into_iter().flatten().map(|(key, value)| (format!("{RESOURCE_TAG}{key}"), value.clone()));
        let context = self.request_tags().chain(held).collect();
        Access { context, is_missing: tags.is_none(), ..Access::new(self.own_action(), arn) }
    }

    /// A create that has tags is also checked as the action that tags.
    fn tagging(self, action: &str, resource: &str) -> Option<Access> {
        let service = prefix(self.call.service);
        let access = Access { action: format!("{service}:{action}"), ..self.on_new(resource) };
        let access = match self.call.service {
            Service::Acm => access,
            _ => access.with(&format!("{service}:CreateAction"), &self.call.action),
        };
        self.request_tags().next().map(|_| access)
    }

    fn load_balancing(self) -> Vec<Access> {
        let is_subject = |name: &str| {
            ["LoadBalancerArn", "ListenerArn", "RuleArn", "TargetGroupArn"].contains(&name)
                || name.starts_with("ResourceArns.")
                || name.ends_with(".RuleArn")
        };
        let mut all: Vec<_> = self.params(is_subject).map(|arn| self.on(arn, self.balancing_tags(arn))).collect();
        let made = match &*self.call.action {
            "CreateLoadBalancer" => Some("loadbalancer/*"),
            "CreateTargetGroup" => Some("targetgroup/*"),
            "CreateListener" => Some("listener/*"),
            "CreateRule" => Some("listener-rule/*"),
            _ => None,
        };
        if let Some(made) = made {
            all.extend(all.is_empty().then(|| self.on_new(made)));
            all.extend(self.tagging("AddTags", made));
        }
        let pools = self.params(|name| name.ends_with(".UserPoolArn"));
        all.extend(pools.map(|pool| Access::new("cognito-idp:DescribeUserPoolClient", pool)));
        all
    }

    fn balancing_tags(self, arn: &str) -> Option<&'a Tags> {
        let World { load_balancers, target_groups, .. } = self.world;
        let parts = load_balancers.values().flat_map(|it| &it.listeners).flat_map(|listener| {
            let own = [(&listener.arn, &listener.tags), (&listener.default_rule_arn, &listener.default_rule_tags)];
            own.into_iter().chain(listener.rules.iter().map(|rule| (&rule.arn, &rule.tags)))
        });
        (load_balancers.get(arn).map(|it| &it.tags))
            .or_else(|| target_groups.get(arn).map(|it| &it.tags))
            .or_else(|| parts.into_iter().find(|(own, _)| *own == arn).map(|(_, tags)| tags))
    }

    fn ec2(self) -> Vec<Access> {
        let World { security_groups, vpcs, .. } = self.world;
        if let Some(vpc) = self.param("VpcId") {
            // The tags of the request are the new group's, and the check of the VPC does not see them.
            let mut within = self.on(&self.arn(&format!("vpc/{vpc}")), vpcs.get(vpc).map(|it| &it.tags));
            within.context.retain(|(key, _)| !key.starts_with(REQUEST_TAG));
            let made = "security-group/*";
            return [self.on_new(made), within].into_iter().chain(self.tagging("CreateTags", made)).collect();
        }
        let on = |id: &str| match id.starts_with("sg-") {
            true => self.on(&self.arn(&format!("security-group/{id}")), security_groups.get(id).map(|it| &it.tags)),
            false => self.on_new(id),
        };
        let groups = self.params(|name| name == "GroupId" || name.starts_with("ResourceId."));
        let rules = self.param("TagSpecification.1.ResourceType");
        groups.map(on).chain(rules.and_then(|kind| self.tagging("CreateTags", &format!("{kind}/*")))).collect()
    }

    fn auto_scaling(self) -> Vec<Access> {
        let on = |name: &str| {
            let tags = self.world.auto_scaling_groups.get(name).map(|it| &it.tags);
            self.on(&self.arn(&format!("autoScalingGroup:*:autoScalingGroupName/{name}")), tags)
        };
        self.param("AutoScalingGroupName").map(on).into_iter().collect()
    }

    fn acm(self) -> Vec<Access> {
        let made = "certificate/*";
        match self.param("CertificateArn") {
            Some(arn) => vec![self.on(arn, self.world.certificates.get(arn).map(|it| &it.tags))],
            None if self.call.is_write => {
                [self.on_new(made)].into_iter().chain(self.tagging("AddTagsToCertificate", made)).collect()
            }
            None => Vec::new(),
        }
    }

    fn route53(self) -> Vec<Access> {
        let Some(id) = self.param("Id") else { return Vec::new() };
        let kind = if self.call.action == "GetChange" { "change" } else { "hostedzone" };
        let access = Access::new(self.own_action(), &format!("arn:aws:route53:::{kind}/{id}"));
        let types = self.params(|name| name.ends_with(".ResourceRecordSet.Type"));
        vec![types.fold(access, |access, one| access.with("route53:ChangeResourceRecordSetsRecordTypes", one))]
    }

    fn linked_role(self) -> Access {
        let role = format!("aws-service-role/{ELB_PRINCIPAL}/AWSServiceRoleForElasticLoadBalancing");
        let arn = format!("arn:aws:iam::{}:role/{role}", self.world.config.account);
        Access::new(LINKED_ROLE, &arn).with("iam:AWSServiceName", ELB_PRINCIPAL)
    }
}
