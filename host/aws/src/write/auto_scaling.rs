//! Attaches target groups to Auto Scaling groups, and detaches them.

use berth_core::model::{Arn, AutoScalingGroups, Region, TargetGroupName};
use tokio::time::Instant;

use super::Writer;
use crate::account::Account;
use crate::client::Aws;
use crate::failure::{Failure, Result, found};
use crate::recent::entry;

/// Auto Scaling's one code for a missing group, a missing target group and a missing attachment, among much else.
const INVALID: &str = "ValidationError";
const DETACH: &str = "DetachLoadBalancerTargetGroups";

impl Writer<'_> {
    pub(super) async fn attach(self, name: &TargetGroupName, group: &str) -> Result<()> {
        let account = self.account;
        let arn = self.target_group_arn("AttachLoadBalancerTargetGroups", name)?;
        account.state().recent.forget(&entry(group, &arn));
        let request = account.aws.sdk.auto_scaling.attach_load_balancer_target_groups();
        let request = request.auto_scaling_group_name(group).target_group_arns(arn.as_str());
        let new = account.state().recent.is_new(arn.as_str(), Instant::now());
        let result = account.send_until_visible(request, |failure: &Failure| new && failure.code == INVALID).await;
        account.state().auto_scaling_in_doubt |= result.as_ref().is_err_and(|failure| failure.code == INVALID);
        result?;
        account.store_attachment(group, arn, true);
        Ok(())
    }

    pub(super) async fn detach(self, name: &TargetGroupName, group: &str) -> Result<()> {
        self.account.detach(self.target_group_arn(DETACH, name)?, group).await
    }
}

impl Account {
    /// To detach one that exists would end its traffic, so AWS has to say that it does not.
    pub(super) async fn detach_deleted(&self, arn: &Arn, group: &str) -> Result<()> {
        let request = self.aws.sdk.elb.describe_target_groups().target_group_arns(arn.as_str());
        if found(self.send_about(arn.as_str(), request).await)?.is_some() {
            // So that it is not planned again before the next sweep has sorted it.
            self.state().edit(|region: &mut Region| _ = region.named_like_ours.insert(arn.clone()));
            return Err(Failure::stale(DETACH, format!("{arn} still exists")));
        }
        self.detach(arn.clone(), group).await
    }

    async fn detach(&self, arn: Arn, group: &str) -> Result<()> {
        self.state().recent.forget(&entry(group, &arn));
        self.aws.detach(group, &arn).await?;
        self.store_attachment(group, arn, false);
        Ok(())
    }

    fn store_attachment(&self, group: &str, arn: Arn, attached: bool) {
        let (mut state, key) = (self.state(), entry(group, &arn));
        if attached {
            state.recent.created(&key)
        } else {
            state.recent.deleted(&key)
        }
        state.edit(|all: &mut AutoScalingGroups| {
            if let Some(group) = all.groups.get_mut(group) {
                if attached {
                    group.target_groups.insert(arn)
                } else {
                    group.target_groups.remove(&arn)
                };
            }
        });
    }
}

impl Aws {
    /// Detaching what is not attached succeeds.
    pub(crate) async fn detach(&self, group: &str, arn: &Arn) -> Result<()> {
        let client = &self.sdk.auto_scaling;
        let request = client.detach_load_balancer_target_groups().auto_scaling_group_name(group);
        match self.send(request.target_group_arns(arn.as_str())).await {
            Err(failure) if failure.code == INVALID => {
                let request = client.describe_auto_scaling_groups().auto_scaling_group_names(group);
                let shown = self.list_confirmed(request, Some(&[group.to_owned()].into())).await?;
                let mut attached = shown.iter().flat_map(|shown| shown.target_group_arns());
                if attached.any(|attached| attached == arn.as_str()) { Err(failure) } else { Ok(()) }
            }
            result => result.map(drop),
        }
    }
}
