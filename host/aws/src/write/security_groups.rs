//! Writes our security groups, and our rules in anyone's.

use std::sync::Arc;

use aws_sdk_ec2::types::{ResourceType, TagSpecification};
use berth_core::model::{Pairs, Permission, SecurityGroup, SecurityGroupId, SecurityGroupRef, SecurityGroupRule, tags};

use crate::account::Account;
use crate::failure::{Cause, Failure, Result};
use crate::recent::entry;
use crate::shapes::ec2;
use crate::state::SecurityGroups;

const REVOKE: &str = "RevokeSecurityGroupIngress";

impl Account {
    fn groups(&self, call: &'static str) -> Result<Arc<SecurityGroups>> {
        self.state().part().ok_or_else(|| Failure::stale(call, "the security groups have not been read"))
    }

    fn is_own(&self, group: &SecurityGroup) -> bool {
        tags::is_ours(&self.shared.installation, &group.tags)
    }

    pub(super) fn check_own_group(&self, call: &'static str, id: &SecurityGroupId) -> Result<()> {
        match self.groups(call)?.get(id) {
            Some(group) if self.is_own(group) => Ok(()),
            Some(_) => Err(Failure::not_ours(call, format!("the security group {id}"))),
            None => Err(Failure::stale(call, format!("the security group {id} is not there"))),
        }
    }

    pub(super) fn group_id(&self, call: &'static str, group: &SecurityGroupRef) -> Result<SecurityGroupId> {
        match group {
            SecurityGroupRef::Id(id) => Ok(id.clone()),
            SecurityGroupRef::New(name) => {
                let groups = self.groups(call)?;
                let id = groups.iter().find(|(_, it)| it.name == *name && self.is_own(it)).map(|(id, _)| id.clone());
                id.ok_or_else(|| Failure::stale(call, format!("the security group {name} is not there")))
            }
        }
    }

    pub(super) fn edit_group(&self, id: &SecurityGroupId, edit: impl FnOnce(&mut SecurityGroup)) {
        self.state().edit(|groups: &mut SecurityGroups| groups.get_mut(id).map_or((), edit));
    }

    pub(super) async fn create_security_group(&self, name: &str, description: &str, tags: Pairs) -> Result<()> {
        let specification =
            TagSpecification::builder().resource_type(ResourceType::SecurityGroup).set_tags(ec2::tags(&tags));
        let request = (self.aws.sdk.ec2.create_security_group())
            .vpc_id(&self.shared.network.vpc_id)
            .group_name(name)
            .description(description)
            .tag_specifications(specification.build());
        let id = self.aws.send(request).await?.group_id;
        let id = id.ok_or_else(|| Failure::incomplete("CreateSecurityGroup", "the group's id"))?;
        let group = SecurityGroup { name: name.to_owned(), tags, ..SecurityGroup::default() };
        let mut state = self.state();
        state.recent.created(&id);
        state.edit(|groups: &mut SecurityGroups| drop(groups.insert(id.into(), group)));
        Ok(())
    }

    pub(super) async fn delete_security_group(&self, id: &SecurityGroupId) -> Result<()> {
        const CALL: &str = "DeleteSecurityGroup";
        if self.groups(CALL)?.contains_key(id) {
            self.check_own_group(CALL, id)?;
            let result = self.delete(id.as_str(), self.aws.sdk.ec2.delete_security_group().group_id(id.as_str())).await;
            // A read shows whether another group's rule is what stands in the way.
            self.state().security_groups_in_doubt |= result.as_ref().is_err_and(|it| it.code == "DependencyViolation");
            result?;
            self.state().edit(|groups: &mut SecurityGroups| drop(groups.remove(id)));
        }
        Ok(())
    }

    pub(super) async fn grant(&self, group: &SecurityGroupRef, permissions: &[Permission]) -> Result<()> {
        let id = self.group_id("AuthorizeSecurityGroupIngress", group)?;
        let mark = tags::rule_description(&self.shared.installation);
        permissions.iter().for_each(|permission| self.state().recent.forget(&entry(&id, permission)));
        let rules = permissions.iter().map(|permission| ec2::ip_permission(permission, Some(&mark))).collect();
        let request = self.aws.sdk.ec2.authorize_security_group_ingress().group_id(id.as_str());
        self.send(request.set_ip_permissions(Some(rules))).await?;
        permissions.iter().for_each(|permission| self.state().recent.created(&entry(&id, permission)));
        self.edit_group(&id, |group| {
            group.rules.retain(|rule| !permissions.contains(&rule.permission));
            let granted = permissions.iter().cloned();
            group.rules.extend(granted.map(|permission| SecurityGroupRule {
                permission,
                ours: true,
                confirmed: false,
            }));
            group.rules.sort_by(|a, b| a.permission.cmp(&b.permission));
        });
        Ok(())
    }

    pub(super) async fn revoke(&self, id: &SecurityGroupId, permissions: &[Permission]) -> Result<()> {
        let groups = self.groups(REVOKE)?;
        let Some(group) = groups.get(id) else { return Ok(()) };
        let rules = || group.rules.iter().filter(|rule| permissions.contains(&rule.permission));
        if let Some(rule) = rules().find(|rule| !rule.ours && !self.is_own(group)) {
            return Err(Failure::not_ours(REVOKE, format!("the rule of {id} that admits {}", rule.permission)));
        }
        let rules: Vec<_> = rules().collect();
        if rules.len() > 1 {
            match self.revoke_together(id, &rules).await {
                // One missing rule keeps all the others from being revoked.
                Err(failure) if failure.cause == Cause::Stale => {}
                result => return result,
            }
        }
        for rule in rules {
            match self.revoke_together(id, &[rule]).await {
                Err(failure) if failure.cause == Cause::Stale => {
                    self.edit_group(id, |group| group.rules.retain(|held| held.permission != rule.permission));
                    self.state().security_groups_in_doubt = true;
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn revoke_together(&self, id: &SecurityGroupId, rules: &[&SecurityGroupRule]) -> Result<()> {
        let keys = || rules.iter().map(|rule| entry(id, &rule.permission));
        let is_revoked = |held: &SecurityGroupRule| rules.iter().any(|rule| rule.permission == held.permission);
        // AWS ignores the description here, but moto matches on it.
        let mark = tags::rule_description(&self.shared.installation);
        let sent = rules.iter().map(|rule| ec2::ip_permission(&rule.permission, rule.ours.then_some(&mark)));
        let request = self.aws.sdk.ec2.revoke_security_group_ingress().group_id(id.as_str());
        let request = request.set_ip_permissions(Some(sent.collect()));
        keys().for_each(|key| self.state().recent.forget(&key));
        if let Err(failure) = self.send_about(id.as_str(), request).await {
            if failure.cause == Cause::Unanswered {
                // Nothing may rely on a rule that is perhaps gone.
                self.edit_group(id, |group| {
                    group.rules.iter_mut().for_each(|held| held.confirmed &= !is_revoked(held))
                });
            }
            return Err(failure);
        }
        keys().for_each(|key| self.state().recent.deleted(&key));
        self.edit_group(id, |group| group.rules.retain(|held| !is_revoked(held)));
        Ok(())
    }
}
