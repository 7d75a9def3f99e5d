//! The writes of `berth adopt`, which alone may change what is not ours.

use aws_sdk_ec2::types::Tag;
use berth_core::adopt::{AwsWrite, Resource};
use berth_core::model::{Change, Lane, Permission, SecurityGroupRef, Source, tags};

use super::imports::shaped;
use crate::account::Account;
use crate::failure::{Result, found};
use crate::shapes::{ec2, elb};

impl Account {
    /// Only `Own` and `Admit` show in the inventory before it is read again.
    pub async fn adopt(&self, write: &AwsWrite) -> Result<()> {
        self.doing(write, None).send_adoption(write).await
    }

    async fn send_adoption(&self, write: &AwsWrite) -> Result<()> {
        let (elb, ec2) = (&self.aws.sdk.elb, &self.aws.sdk.ec2);
        let rules = |permissions: &[Permission], description: Option<&str>| {
            Some(permissions.iter().map(|permission| ec2::ip_permission(permission, description)).collect())
        };
        match write {
            AwsWrite::Own(lane, change) => self.execute(lane, change).await,
            AwsWrite::Admit(group, sender, spans) => {
                let source = Source::Group(self.group_id("AuthorizeSecurityGroupIngress", sender)?);
                let permissions = spans.iter().map(|(transport, ports)| Permission {
                    source: source.clone(),
                    from_port: *ports.start(),
                    to_port: *ports.end(),
                    transport: *transport,
                });
                let (group, permissions) = (SecurityGroupRef::Id(group.clone()), permissions.collect());
                self.execute(&Lane::Shared, &Change::Grant { group, permissions }).await
            }
            AwsWrite::Tag(Resource::Elb(arn), tags) => {
                self.aws.send(elb.add_tags().resource_arns(arn.as_str()).set_tags(elb::tags(tags))).await.map(drop)
            }
            AwsWrite::Tag(Resource::SecurityGroup(id), tags) => {
                self.aws.send(ec2.create_tags().resources(id.as_str()).set_tags(ec2::tags(tags))).await.map(drop)
            }
            // Given no keys, EC2 would delete every tag.
            AwsWrite::Untag(_, keys) if keys.is_empty() => Ok(()),
            AwsWrite::Untag(Resource::Elb(arn), keys) => {
                let request = elb.remove_tags().resource_arns(arn.as_str());
                self.aws.send(request.set_tag_keys(Some(keys.iter().cloned().collect()))).await.map(drop)
            }
            AwsWrite::Untag(Resource::SecurityGroup(id), keys) => {
                let tags = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
                self.aws.send(ec2.delete_tags().resources(id.as_str()).set_tags(Some(tags))).await.map(drop)
            }
            AwsWrite::TagCertificate(arn, tags) => {
                let request = self.aws.sdk.acm.add_tags_to_certificate().certificate_arn(arn.as_str());
                self.shared.caches.certificates.lock().await.forget_tags(arn);
                self.aws.send(request.set_tags(Some(shaped(tags)))).await.map(drop)
            }
            AwsWrite::SetSecurityGroups(arn, groups) => {
                let ids = groups.iter().map(|group| Ok(self.group_id("SetSecurityGroups", group)?.to_string()));
                let request = elb.set_security_groups().load_balancer_arn(arn.as_str());
                self.send(request.set_security_groups(Some(ids.collect::<Result<_>>()?))).await.map(drop)
            }
            AwsWrite::TakeRules(id, permissions) => {
                let mark = tags::rule_description(&self.shared.installation);
                let request = ec2.update_security_group_rule_descriptions_ingress().group_id(id.as_str());
                self.aws.send(request.set_ip_permissions(rules(permissions, Some(&mark)))).await.map(drop)
            }
            AwsWrite::Revoke(id, permissions) => {
                let request = ec2.revoke_security_group_ingress().group_id(id.as_str());
                self.aws.send(request.set_ip_permissions(rules(permissions, None))).await.map(drop)
            }
            AwsWrite::DeleteSecurityGroup(id) => {
                found(self.aws.send(ec2.delete_security_group().group_id(id.as_str())).await).map(drop)
            }
        }
    }
}
