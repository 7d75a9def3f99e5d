//! Builds in the simulated AWS, through the SDK, as someone other than Berth.

use berth_testbed::ec2::types::{IpPermission, IpRange, ResourceType, TagSpecification, UserIdGroupPair};
use berth_testbed::elb::types::{
    Action, ActionTypeEnum, Certificate, FixedResponseActionConfig, ForwardActionConfig, HostHeaderConditionConfig,
    PathPatternConditionConfig, RedirectActionConfig, RuleCondition, Tag, TargetDescription, TargetGroupTuple,
};
use berth_testbed::{Bed, ec2, elb};

pub const OLD_TLS_POLICY: &str = "ELBSecurityPolicy-2016-08";

pub type Tags = Vec<(&'static str, String)>;

pub struct Builder {
    pub elb: elb::Client,
    ec2: ec2::Client,
    vpc: String,
    subnets: Vec<String>,
}

#[derive(Clone)]
pub struct Built {
    pub arn: String,
    pub dns_name: String,
}

fn elb_tags(tags: &Tags) -> Option<Vec<Tag>> {
    (!tags.is_empty()).then(|| tags.iter().map(|(key, value)| Tag::builder().key(*key).value(value).build()).collect())
}

pub fn forward(group: &str) -> Action {
    let to = TargetGroupTuple::builder().target_group_arn(group).weight(1).build();
    let config = ForwardActionConfig::builder().target_groups(to).build();
    Action::builder().r#type(ActionTypeEnum::Forward).forward_config(config).build()
}

pub fn respond(status: u16) -> Action {
    let config = FixedResponseActionConfig::builder().status_code(status.to_string()).content_type("text/plain");
    Action::builder().r#type(ActionTypeEnum::FixedResponse).fixed_response_config(config.build()).build()
}

pub fn to_https() -> Action {
    let config = RedirectActionConfig::builder().status_code("HTTP_301".into()).protocol("HTTPS").port("443");
    Action::builder().r#type(ActionTypeEnum::Redirect).redirect_config(config.build()).build()
}

impl Builder {
    pub async fn new(bed: &Bed) -> Self {
        let config = bed.server.sdk_loader().load().await;
        let (vpc, subnets) = (bed.network.vpc.clone(), bed.network.public_subnets.clone());
        Self { elb: elb::Client::new(&config), ec2: ec2::Client::new(&config), vpc, subnets }
    }

    pub async fn security_group(&self, name: &str, tags: &Tags) -> String {
        let all = tags.iter().map(|(key, value)| ec2::types::Tag::builder().key(*key).value(value).build());
        let specification = TagSpecification::builder().resource_type(ResourceType::SecurityGroup);
        let specification = (!tags.is_empty()).then(|| vec![specification.set_tags(Some(all.collect())).build()]);
        let request = self.ec2.create_security_group().vpc_id(&self.vpc).group_name(name).description(name);
        request.set_tag_specifications(specification).send().await.unwrap().group_id.unwrap()
    }

    /// Sets one tag of a security group or of what has an ARN, and removes another.
    pub async fn retag(&self, id: &str, (key, value): (&str, &str), gone: &str) {
        if id.starts_with("sg-") {
            let tag = |key: &str| ec2::types::Tag::builder().key(key);
            self.ec2.create_tags().resources(id).tags(tag(key).value(value).build()).send().await.unwrap();
            self.ec2.delete_tags().resources(id).tags(tag(gone).build()).send().await.unwrap();
        } else {
            let tag = Tag::builder().key(key).value(value).build();
            self.elb.add_tags().resource_arns(id).tags(tag).send().await.unwrap();
            self.elb.remove_tags().resource_arns(id).tag_keys(gone).send().await.unwrap();
        }
    }

    /// `source` is a range or a group.
    pub async fn admit(&self, group: &str, source: &str, (from, to): (u16, u16), description: Option<&str>) {
        let description = description.map(str::to_owned);
        let rule = IpPermission::builder().ip_protocol("tcp").from_port(from.into()).to_port(to.into());
        let rule = match source.starts_with("sg-") {
            true => rule
                .user_id_group_pairs(UserIdGroupPair::builder().group_id(source).set_description(description).build()),
            false => rule.ip_ranges(IpRange::builder().cidr_ip(source).set_description(description).build()),
        };
        self.ec2.authorize_security_group_ingress().group_id(group).ip_permissions(rule.build()).send().await.unwrap();
    }

    /// An internet-facing one. `kind` is `application` or `network`.
    pub async fn load_balancer(&self, name: &str, kind: &str, groups: &[&str], tags: &Tags) -> Built {
        let groups = (!groups.is_empty()).then(|| groups.iter().map(ToString::to_string).collect());
        let request = self.elb.create_load_balancer().name(name).r#type(kind.into()).scheme("internet-facing".into());
        let request = request.set_subnets(Some(self.subnets.clone())).set_security_groups(groups);
        let made = request.set_tags(elb_tags(tags)).send().await.unwrap().load_balancers.unwrap().remove(0);
        Built { arn: made.load_balancer_arn.unwrap(), dns_name: made.dns_name.unwrap().to_ascii_lowercase() }
    }

    /// Its targets are addresses or instance ids, all on `port`.
    pub async fn target_group(&self, name: &str, protocol: &str, port: u16, targets: &[String], tags: &Tags) -> String {
        let kind = if targets.iter().any(|id| id.starts_with("i-")) { "instance" } else { "ip" };
        let request = self.elb.create_target_group().name(name).vpc_id(&self.vpc).target_type(kind.into());
        let request = request.protocol(protocol.into()).port(port.into()).set_tags(elb_tags(tags));
        let arn = request.send().await.unwrap().target_groups.unwrap().remove(0).target_group_arn.unwrap();
        for id in targets {
            let target = TargetDescription::builder().id(id).port(port.into()).build();
            self.elb.register_targets().target_group_arn(&arn).targets(target).send().await.unwrap();
        }
        arn
    }

    /// `protocol` is HTTPS exactly with a certificate.
    pub async fn listener(
        &self,
        load_balancer: &Built,
        (protocol, port): (&str, u16),
        certificate: Option<&str>,
        default: Action,
        tags: &Tags,
    ) -> String {
        let request = (self.elb.create_listener().load_balancer_arn(&load_balancer.arn))
            .protocol(protocol.into())
            .port(port.into())
            .set_ssl_policy(certificate.map(|_| OLD_TLS_POLICY.to_owned()))
            .set_certificates(certificate.map(|arn| vec![Certificate::builder().certificate_arn(arn).build()]))
            .default_actions(default);
        request.set_tags(elb_tags(tags)).send().await.unwrap().listeners.unwrap().remove(0).listener_arn.unwrap()
    }

    /// `route` is a host and a prefix.
    pub async fn rule(&self, listener: &str, priority: i32, (host, prefix): (&str, &str), action: Action, tags: &Tags) {
        let paths = if prefix == "/" { vec!["/*".to_owned()] } else { vec![prefix.to_owned(), format!("{prefix}/*")] };
        let hosts = HostHeaderConditionConfig::builder().values(host).build();
        let paths = PathPatternConditionConfig::builder().set_values(Some(paths)).build();
        let request = (self.elb.create_rule().listener_arn(listener).priority(priority).actions(action))
            .conditions(RuleCondition::builder().field("host-header").host_header_config(hosts).build())
            .conditions(RuleCondition::builder().field("path-pattern").path_pattern_config(paths).build());
        request.set_tags(elb_tags(tags)).send().await.unwrap();
    }
}
