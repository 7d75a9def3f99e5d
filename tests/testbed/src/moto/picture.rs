//! Everything in moto that the controller can change, in a form that can be compared.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::SecurityGroup;
use aws_sdk_elasticloadbalancingv2::types::{Listener, LoadBalancer, Rule, TargetGroup};

use super::Moto;

type Pairs = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picture {
    /// By name. moto lets two share one.
    pub load_balancers: Vec<MotoLoadBalancer>,
    pub target_groups: Vec<MotoTargetGroup>,
    /// By id, with their rules and tags.
    pub security_groups: Vec<SecurityGroup>,
    /// Target group ARNs, by Auto Scaling group.
    pub attachments: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MotoLoadBalancer {
    pub name: String,
    /// Without its state, which moto changes on being read.
    pub description: LoadBalancer,
    pub tags: Pairs,
    pub attributes: Pairs,
    /// By port.
    pub listeners: Vec<(Listener, Vec<Rule>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MotoTargetGroup {
    pub name: String,
    pub description: TargetGroup,
    pub tags: Pairs,
    /// Id and port.
    pub targets: BTreeSet<(String, Option<i32>)>,
}

fn pair(key: Option<&str>, value: Option<&str>) -> (String, String) {
    (key.unwrap_or_default().into(), value.unwrap_or_default().into())
}

impl Moto {
    /// It takes many calls, so it is exact only while nothing writes.
    pub async fn picture(&self) -> Picture {
        // A resource can go between two of the calls.
        crate::eventually("moto can be read", || self.try_picture()).await
    }

    async fn try_picture(&self) -> anyhow::Result<Picture> {
        let mut picture = Picture::default();
        for found in self.elb.describe_load_balancers().into_paginator().items().send().try_collect().await? {
            picture.load_balancers.push(self.load_balancer(found).await?);
        }
        for found in self.elb.describe_target_groups().into_paginator().items().send().try_collect().await? {
            picture.target_groups.push(self.target_group(found).await?);
        }
        for group in self.autoscaling.describe_auto_scaling_groups().send().await?.auto_scaling_groups() {
            let name = group.auto_scaling_group_name().unwrap_or_default();
            picture.attachments.insert(name.into(), group.target_group_arns().iter().cloned().collect());
        }
        picture.security_groups = self.ec2.describe_security_groups().send().await?.security_groups().to_vec();
        picture.load_balancers.sort_by(|a, b| a.name.cmp(&b.name));
        picture.target_groups.sort_by(|a, b| a.name.cmp(&b.name));
        picture.security_groups.sort_by(|a, b| a.group_id.cmp(&b.group_id));
        Ok(picture)
    }

    async fn load_balancer(&self, mut description: LoadBalancer) -> anyhow::Result<MotoLoadBalancer> {
        description.state = None;
        let arn = description.load_balancer_arn().unwrap_or_default();
        let mut listeners = Vec::new();
        for listener in self.elb.describe_listeners().load_balancer_arn(arn).send().await?.listeners() {
            let rules = self.elb.describe_rules().set_listener_arn(listener.listener_arn.clone());
            listeners.push((listener.clone(), rules.into_paginator().items().send().try_collect().await?));
        }
        listeners.sort_by_key(|(listener, _)| listener.port);
        let attributes = self.elb.describe_load_balancer_attributes().load_balancer_arn(arn).send().await?;
        Ok(MotoLoadBalancer {
            name: description.load_balancer_name().unwrap_or_default().into(),
            tags: self.tags(arn).await?,
            attributes: attributes.attributes().iter().map(|it| pair(it.key(), it.value())).collect(),
            listeners,
            description,
        })
    }

    async fn target_group(&self, description: TargetGroup) -> anyhow::Result<MotoTargetGroup> {
        let arn = description.target_group_arn().unwrap_or_default();
        let health = self.elb.describe_target_health().target_group_arn(arn).send().await?;
        let targets = health.target_health_descriptions().iter().filter_map(|entry| entry.target());
        Ok(MotoTargetGroup {
            name: description.target_group_name().unwrap_or_default().into(),
            tags: self.tags(arn).await?,
            targets: targets.map(|target| (target.id().unwrap_or_default().into(), target.port())).collect(),
            description,
        })
    }

    async fn tags(&self, arn: &str) -> anyhow::Result<Pairs> {
        let found = self.elb.describe_tags().resource_arns(arn).send().await?;
        let tags = found.tag_descriptions().iter().flat_map(|resource| resource.tags());
        Ok(tags.map(|tag| pair(tag.key(), tag.value())).collect())
    }
}
