//! Adds and removes tags.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::Tag;
use berth_core::model::{Arn, Pairs, SecurityGroupId, TargetGroupName};
use tokio::time::Instant;

use super::Writer;
use crate::account::Account;
use crate::failure::Result;
use crate::shapes::{ec2, elb};

/// In each method, no target group means the load balancer itself.
impl Writer<'_> {
    pub(super) async fn tag(self, target_group: Option<&TargetGroupName>, tags: &Pairs) -> Result<()> {
        let arn = self.arn("AddTags", target_group)?;
        let request = self.elb().add_tags().resource_arns(arn.as_str()).set_tags(elb::tags(tags));
        self.account.send_about(arn.as_str(), request).await?;
        self.edit_tags(target_group, |held| held.extend(tags.clone()));
        Ok(())
    }

    pub(super) async fn untag(self, target_group: Option<&TargetGroupName>, keys: &BTreeSet<String>) -> Result<()> {
        let arn = self.arn("RemoveTags", target_group)?;
        let request = self.elb().remove_tags().resource_arns(arn.as_str());
        self.account.send_about(arn.as_str(), request.set_tag_keys(Some(keys.iter().cloned().collect()))).await?;
        self.edit_tags(target_group, |held| held.retain(|key, _| !keys.contains(key)));
        Ok(())
    }

    fn arn(self, call: &'static str, target_group: Option<&TargetGroupName>) -> Result<Arn> {
        target_group.map_or_else(|| self.load_balancer_arn(call), |name| self.target_group_arn(call, name))
    }

    fn edit_tags(self, target_group: Option<&TargetGroupName>, edit: impl FnOnce(&mut Pairs)) {
        match target_group {
            None => self.edit_load_balancer(|held| edit(&mut held.tags)),
            Some(name) => self.edit(|held| held.target_groups.get_mut(name).map_or((), |group| edit(&mut group.tags))),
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
