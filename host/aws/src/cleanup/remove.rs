//! Removes one resource, after a fresh look at its mark: a survey may be minutes old.

use berth_core::cleanup::{Resource, State};
use berth_core::model::{
    Arn, Installation, Permission, RecordEdit, SecurityGroup, SecurityGroupId, Zone, ZoneId, tags,
};
use berth_core::text::some;

use crate::client::Aws;
use crate::failure::{Cause, Failure, Result};
use crate::shapes::{ec2, route53};

/// AWS goes on counting a resource as in use for a while after its last user has gone.
const IN_USE: [&str; 3] = ["ResourceInUse", "ResourceInUseException", "DependencyViolation"];

impl Aws {
    /// What is gone already counts as removed.
    pub async fn remove(&self, installation: &Installation, resource: &Resource) -> State {
        let remover = Remover { aws: &self.doing(format!("remove {resource}"), None), installation };
        let outcome = match resource {
            Resource::LoadBalancer(arn) => remover.load_balancer(arn).await,
            Resource::DnsRecords { zone, edit } => remover.records(zone, edit).await,
            Resource::Attachment { auto_scaling_group, target_group } => {
                remover.attachment(auto_scaling_group, target_group).await
            }
            Resource::Rule { group, permission } => remover.rule(group, permission).await,
            Resource::TargetGroup(arn) => remover.target_group(arn).await,
            Resource::SecurityGroup(id) => remover.security_group(id).await,
            Resource::Certificate(arn) => remover.certificate(arn).await,
            Resource::Address { .. } | Resource::Finalizer(_) | Resource::Record(..) => {
                return State::Failed("it is not in AWS".to_owned());
            }
        };
        let Err(failure) = outcome else { return State::Removed };
        let passes = matches!(failure.cause, Cause::Throttled | Cause::Unanswered);
        match passes || IN_USE.contains(&failure.code.as_str()) {
            true => State::Busy(failure.to_string()),
            false => State::Failed(failure.to_string()),
        }
    }
}

struct Remover<'a> {
    aws: &'a Aws,
    installation: &'a Installation,
}

fn unless_gone<T>(result: Result<T>) -> Result<()> {
    crate::failure::found(result).map(drop)
}

impl Remover<'_> {
    /// False if it is gone.
    async fn confirm(&self, call: &'static str, arn: &Arn) -> Result<bool> {
        match self.aws.tags(std::slice::from_ref(arn)).await?.get(arn) {
            Some(tags) if !tags::is_ours(self.installation, tags) => Err(Failure::not_ours(call, arn)),
            tags => Ok(tags.is_some()),
        }
    }

    /// AWS itself refuses if deletion protection has been switched on meanwhile.
    async fn load_balancer(&self, arn: &Arn) -> Result<()> {
        const CALL: &str = "DeleteLoadBalancer";
        if !self.confirm(CALL, arn).await? {
            return Ok(());
        }
        let foreign = self.aws.parts(self.installation, arn).await?.foreign;
        if !foreign.is_empty() {
            return Err(Failure::not_ours(CALL, some(foreign)));
        }
        unless_gone(self.aws.send(self.aws.sdk.elb.delete_load_balancer().load_balancer_arn(arn.as_str())).await)
    }

    async fn target_group(&self, arn: &Arn) -> Result<()> {
        if !self.confirm("DeleteTargetGroup", arn).await? {
            return Ok(());
        }
        unless_gone(self.aws.send(self.aws.sdk.elb.delete_target_group().target_group_arn(arn.as_str())).await)
    }

    async fn attachment(&self, group: &str, arn: &Arn) -> Result<()> {
        self.confirm("DetachLoadBalancerTargetGroups", arn).await?;
        self.aws.detach(group, arn).await
    }

    /// Route 53 deletes only what matches exactly, so the marker in the batch is the fresh look.
    async fn records(&self, id: &ZoneId, edit: &RecordEdit) -> Result<()> {
        let batch = route53::batch(std::slice::from_ref(edit));
        let refused = |error: String| Failure::new("ChangeResourceRecordSets", Cause::Refused, "BadRecord", error);
        let batch = batch.map_err(|error| refused(error.to_string()))?;
        let request = self.aws.sdk.route53.change_resource_record_sets().hosted_zone_id(id.as_str());
        let Err(failure) = unless_gone(self.aws.send(request.change_batch(batch)).await) else { return Ok(()) };
        // An earlier try may have gone through.
        let zone = self.aws.records_listed_twice(id, Zone::default()).await?;
        let remains = berth_core::dns::removals(self.installation, &zone).any(|left| left.host == edit.host);
        if remains { Err(failure) } else { Ok(()) }
    }

    async fn group(&self, id: &SecurityGroupId) -> Result<Option<SecurityGroup>> {
        let request = self.aws.sdk.ec2.describe_security_groups().group_ids(id.as_str());
        let Some(shown) = crate::failure::found(self.aws.list(request).await)? else { return Ok(None) };
        let shown = shown.first().ok_or_else(|| Failure::incomplete("DescribeSecurityGroups", id))?;
        Ok(Some(ec2::security_group(shown, &tags::rule_description(self.installation))))
    }

    async fn rule(&self, id: &SecurityGroupId, permission: &Permission) -> Result<()> {
        let rules = self.group(id).await?.map(|group| group.rules).unwrap_or_default();
        if !rules.iter().any(|rule| rule.ours && rule.permission == *permission) {
            return Ok(());
        }
        let rule = ec2::ip_permission(permission, Some(&tags::rule_description(self.installation)));
        let request = self.aws.sdk.ec2.revoke_security_group_ingress().group_id(id.as_str()).ip_permissions(rule);
        match self.aws.send(request).await {
            Err(failure) if failure.cause != Cause::Stale => Err(failure),
            _ => Ok(()),
        }
    }

    async fn security_group(&self, id: &SecurityGroupId) -> Result<()> {
        let Some(group) = self.group(id).await? else { return Ok(()) };
        if !tags::is_ours(self.installation, &group.tags) {
            return Err(Failure::not_ours("DeleteSecurityGroup", id));
        }
        unless_gone(self.aws.send(self.aws.sdk.ec2.delete_security_group().group_id(id.as_str())).await)
    }

    async fn certificate(&self, arn: &Arn) -> Result<()> {
        let Some(tags) = self.aws.tags_of_certificate(arn).await? else { return Ok(()) };
        if tags::imported_from(self.installation, &tags).is_none() {
            return Err(Failure::not_ours("DeleteCertificate", arn));
        }
        unless_gone(self.aws.send(self.aws.sdk.acm.delete_certificate().certificate_arn(arn.as_str())).await)
    }
}
