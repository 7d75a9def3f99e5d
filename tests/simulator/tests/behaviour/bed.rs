//! An account with a network and one node, SDK clients that never retry, and short ways to write calls.

use std::time::Duration;

use aws_config::ConfigLoader;
use aws_config::retry::RetryConfig;
use aws_sdk_elasticloadbalancingv2 as elb;
use berth_simulator::{Backend, CertificateSpec, Config, Health, Instance, Network, Request, Simulator};
use elb::operation::add_listener_certificates::builders::AddListenerCertificatesFluentBuilder;
use elb::operation::create_listener::builders::CreateListenerFluentBuilder;
use elb::operation::create_load_balancer::builders::CreateLoadBalancerFluentBuilder;
use elb::operation::create_rule::builders::CreateRuleFluentBuilder;
use elb::operation::create_target_group::builders::CreateTargetGroupFluentBuilder;
use elb::operation::modify_target_group_attributes::builders::ModifyTargetGroupAttributesFluentBuilder;
use elb::operation::register_targets::builders::RegisterTargetsFluentBuilder;
use elb::types::*;

pub const POD_PORT: u16 = 8080;
pub const INVALID: &str = "ValidationError";
pub const BAD_ACTION: &str = "InvalidLoadBalancerAction";
pub const BAD_CONFIGURATION: &str = "InvalidConfigurationRequest";

pub struct Bed {
    pub sim: Simulator,
    pub sdk: aws_config::SdkConfig,
    pub elb: elb::Client,
    pub net: Network,
    /// The load balancers' security group, open to all on ports 80 to 443.
    pub front: String,
    /// The node's security group, open to `front` on `POD_PORT`.
    pub back: String,
    pub node: Instance,
}

/// A load balancer with an HTTP listener that answers 404.
pub struct Site {
    pub arn: String,
    pub dns: String,
    pub listener: String,
}

impl Site {
    pub fn get(&self, host: &str, path: &str) -> Request {
        Request::http(&self.dns, host, path)
    }
}

impl Bed {
    pub async fn new() -> Self {
        Self::with(Config::instant()).await
    }

    /// AWS's delays, but calls take no time and are not throttled.
    pub async fn slow() -> Self {
        let mut config = Config { throttling: false, ..Config::like_aws() };
        config.delays.call = Duration::ZERO;
        Self::with(config).await
    }

    pub async fn with(config: Config) -> Self {
        let sim = Simulator::new(config);
        Self::through(sim.sdk_loader(), sim).await
    }

    pub async fn through(loader: ConfigLoader, sim: Simulator) -> Self {
        let net = sim.add_network(&[]);
        let (front, back) =
            (sim.add_security_group(&net.vpc, "front", &[]), sim.add_security_group(&net.vpc, "back", &[]));
        sim.allow(&front, 80..=443, "0.0.0.0/0");
        sim.allow(&back, POD_PORT..=POD_PORT, &front);
        let node = sim.add_instance(&net.private_subnets[0], &[&back], &[("role", "worker")]);
        let sdk = loader.retry_config(RetryConfig::disabled()).load().await;
        Self { elb: elb::Client::new(&sdk), sim, sdk, net, front, back, node }
    }

    pub fn create_lb(&self, name: &str) -> CreateLoadBalancerFluentBuilder {
        let call = self.elb.create_load_balancer().name(name).security_groups(&self.front);
        call.set_subnets(Some(self.net.public_subnets.clone()))
    }

    pub fn create_group(&self, name: &str) -> CreateTargetGroupFluentBuilder {
        let call = self.elb.create_target_group().name(name).vpc_id(&self.net.vpc);
        call.protocol(ProtocolEnum::Http).port(POD_PORT.into()).target_type(TargetTypeEnum::Ip)
    }

    pub fn create_listener(&self, lb: &str, port: i32) -> CreateListenerFluentBuilder {
        let call = self.elb.create_listener().load_balancer_arn(lb).port(port);
        call.protocol(ProtocolEnum::Http).default_actions(fixed("404"))
    }

    pub fn create_https(&self, lb: &str, arn: &str) -> CreateListenerFluentBuilder {
        self.create_listener(lb, 443).protocol(ProtocolEnum::Https).certificates(certificate(arn))
    }

    pub fn add_certificate(&self, listener: &str, arn: &str) -> AddListenerCertificatesFluentBuilder {
        self.elb.add_listener_certificates().listener_arn(listener).certificates(certificate(arn))
    }

    /// A rule for one path.
    pub fn create_rule(&self, listener: &str, priority: i32, path: &str, action: Action) -> CreateRuleFluentBuilder {
        self.elb.create_rule().listener_arn(listener).priority(priority).conditions(paths(&[path])).actions(action)
    }

    pub fn register(&self, group: &str, id: &str) -> RegisterTargetsFluentBuilder {
        self.elb.register_targets().target_group_arn(group).targets(target(id))
    }

    pub fn tune_group(&self, group: &str, attributes: &[(&str, &str)]) -> ModifyTargetGroupAttributesFluentBuilder {
        let attribute = |&(key, value): &(&str, &str)| TargetGroupAttribute::builder().key(key).value(value).build();
        let call = self.elb.modify_target_group_attributes().target_group_arn(group);
        call.set_attributes(Some(attributes.iter().map(attribute).collect()))
    }

    pub async fn site(&self, name: &str) -> Site {
        self.site_from(self.create_lb(name)).await
    }

    pub async fn site_from(&self, call: CreateLoadBalancerFluentBuilder) -> Site {
        let lb = ok!(call).load_balancers.unwrap().remove(0);
        let (arn, dns) = (lb.load_balancer_arn.unwrap(), lb.dns_name.unwrap());
        Site { listener: self.listener(self.create_listener(&arn, 80)).await, arn, dns }
    }

    pub async fn listener(&self, call: CreateListenerFluentBuilder) -> String {
        ok!(call).listeners()[0].listener_arn().unwrap().into()
    }

    pub async fn rule(&self, listener: &str, priority: i32, path: &str, action: Action) -> String {
        ok!(self.create_rule(listener, priority, path, action)).rules()[0].rule_arn().unwrap().into()
    }

    pub async fn group(&self, name: &str) -> String {
        self.group_from(self.create_group(name)).await
    }

    pub async fn group_from(&self, call: CreateTargetGroupFluentBuilder) -> String {
        ok!(call).target_groups()[0].target_group_arn().unwrap().into()
    }

    /// The address of a new pod with a backend of this name.
    pub fn pod(&self, name: &str) -> String {
        let address = self.sim.allocate_pod_address(&self.node.id);
        self.sim.set_backend(address, POD_PORT, Backend::named(name));
        address.to_string()
    }

    /// A target group with one pod, both of this name.
    pub async fn service(&self, name: &str) -> String {
        let group = self.group(name).await;
        ok!(self.register(&group, &self.pod(name)));
        group
    }

    pub fn issue(&self, name: &str) -> String {
        self.sim.add_certificate(CertificateSpec::new([name]))
    }

    /// The states of a group's targets, as the SDK reads them.
    pub async fn health(&self, group: &str) -> Vec<Health> {
        let reply = ok!(self.elb.describe_target_health().target_group_arn(group));
        let states = reply.target_health_descriptions().iter().map(|found| found.target_health().unwrap().state());
        states.map(|state| state.unwrap().as_str().parse().unwrap()).collect()
    }

    /// The name of the backend that answers, or else the status.
    pub async fn answer(&self, request: Request) -> String {
        let response = self.sim.send(&request).await.unwrap();
        response.backend().unwrap_or(response.status.to_string())
    }
}

pub async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub fn tag(key: &str, value: &str) -> Tag {
    Tag::builder().key(key).value(value).build()
}

pub fn target(id: &str) -> TargetDescription {
    TargetDescription::builder().id(id).build()
}

pub fn certificate(arn: &str) -> Certificate {
    Certificate::builder().certificate_arn(arn).build()
}

pub fn fixed(status: &str) -> Action {
    let config = FixedResponseActionConfig::builder().status_code(status).build();
    Action::builder().r#type(ActionTypeEnum::FixedResponse).fixed_response_config(config).build()
}

pub fn forward(group: &str) -> Action {
    Action::builder().r#type(ActionTypeEnum::Forward).target_group_arn(group).build()
}

pub fn weighted(groups: &[(&str, i32)]) -> Action {
    let tuple = |&(arn, weight): &(&str, i32)| TargetGroupTuple::builder().target_group_arn(arn).weight(weight).build();
    let config = ForwardActionConfig::builder().set_target_groups(Some(groups.iter().map(tuple).collect()));
    Action::builder().r#type(ActionTypeEnum::Forward).forward_config(config.build()).build()
}

pub fn redirect(protocol: &str, port: &str) -> Action {
    let config = RedirectActionConfig::builder().status_code(RedirectActionStatusCodeEnum::Http301);
    let config = config.protocol(protocol).port(port).build();
    Action::builder().r#type(ActionTypeEnum::Redirect).redirect_config(config).build()
}

pub fn owned(values: &[&str]) -> Option<Vec<String>> {
    Some(values.iter().map(|&value| value.into()).collect())
}

pub fn hosts(values: &[&str]) -> RuleCondition {
    let config = HostHeaderConditionConfig::builder().set_values(owned(values)).build();
    RuleCondition::builder().field("host-header").host_header_config(config).build()
}

pub fn paths(values: &[&str]) -> RuleCondition {
    RuleCondition::builder().field("path-pattern").set_values(owned(values)).build()
}
