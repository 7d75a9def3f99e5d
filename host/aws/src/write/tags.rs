//! Adds and removes tags.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::Tag;
use berth_core::model::{Arn, Pairs, SecurityGroupId, Tagged};
use tokio::time::Instant;

use super::Writer;
use super::rules::own_rule;
use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::shapes::{ec2, elb};

impl Writer<'_> {
    pub(super) async fn tag(self, resource: &Tagged, tags: &Pairs) -> Result<()> {
        let arn = self.arn("AddTags", resource)?;
        let request = self.elb().add_tags().resource_arns(arn.as_str()).set_tags(elb::tags(tags));
        self.account.send_about(arn.as_str(), request).await?;
        self.edit_tags(resource, |held| held.extend(tags.clone()));
        Ok(())
    }

    pub(super) async fn untag(self, resource: &Tagged, keys: &BTreeSet<String>) -> Result<()> {
        let arn = self.arn("RemoveTags", resource)?;
        let request = self.elb().remove_tags().resource_arns(arn.as_str());
        self.account.send_about(arn.as_str(), request.set_tag_keys(Some(keys.iter().cloned().collect()))).await?;
        self.edit_tags(resource, |held| held.retain(|key, _| !keys.contains(key)));
        Ok(())
    }

    fn arn(self, call: &'static str, resource: &Tagged) -> Result<Arn> {
        match resource {
            Tagged::LoadBalancer => self.load_balancer_arn(call),
            Tagged::Listener(port) => Ok(self.own_listener(call, *port)?.arn),
            Tagged::Rule(port, priority) => own_rule(call, &self.listener(call, *port)?, *priority),
            Tagged::TargetGroup(name) => self.target_group_arn(call, name),
            Tagged::SecurityGroup(id) => Err(Failure::stale(call, format!("{id} has no ARN"))),
        }
    }

    fn edit_tags(self, resource: &Tagged, edit: impl FnOnce(&mut Pairs)) {
        match resource {
            Tagged::LoadBalancer => self.edit_load_balancer(|held| edit(&mut held.tags)),
            Tagged::Listener(port) => self.edit_listener(*port, |held| edit(&mut held.tags)),
            Tagged::Rule(port, priority) => {
                self.edit_listener(*port, |held| held.rules.get_mut(priority).map_or((), |rule| edit(&mut rule.tags)));
            }
            Tagged::TargetGroup(name) => {
                self.edit(|held| held.target_groups.get_mut(name).map_or((), |group| edit(&mut group.tags)));
            }
            Tagged::SecurityGroup(id) => self.account.edit_group_tags(id, edit),
        }
    }
}

impl Account {
    pub(super) async fn tag_group(&self, id: &SecurityGroupId, tags: &Pairs) -> Result<()> {
        self.check_own_group("CreateTags", id)?;
        self.send_about(id.as_str(), self.aws.sdk.ec2.create_tags().resources(id.as_str()).set_tags(ec2::tags(tags)))
            .await?;
        self.edit_group_tags(id, |held| held.extend(tags.clone()));
        Ok(())
    }

    pub(super) async fn untag_group(&self, id: &SecurityGroupId, keys: &BTreeSet<String>) -> Result<()> {
        self.check_own_group("DeleteTags", id)?;
        // Given no keys, EC2 would delete every tag.
        if !keys.is_empty() {
            let tags = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
            self.send_about(id.as_str(), self.aws.sdk.ec2.delete_tags().resources(id.as_str()).set_tags(Some(tags)))
                .await?;
            self.edit_group_tags(id, |held| held.retain(|key, _| !keys.contains(key)));
        }
        Ok(())
    }

    fn edit_group_tags(&self, id: &SecurityGroupId, edit: impl FnOnce(&mut Pairs)) {
        self.state().retagged.insert(id.clone(), Instant::now());
        self.edit_group(id, |group| edit(&mut group.tags));
    }
}
