//! Reads, registers and deregisters targets, for target sync.

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types::{TargetDescription, TargetHealthDescription, TargetHealthStateEnum};
use berth_core::model::{Arn, Target, TargetId, TargetState};
use tokio::time::Instant;

use crate::account::Account;
use crate::client::{Priority, Request};
use crate::failure::{Failure, Result, found};

const BATCH: usize = 200;

impl Account {
    /// The targets of a target group, draining ones included.
    ///
    /// It takes turns with edits instead of going first, or reading every group after a start would hold them all up.
    pub async fn targets(&self, group: &Arn) -> Result<BTreeMap<Target, TargetState>> {
        let request = self.aws.sdk.elb.describe_target_health().target_group_arn(group.as_str());
        let reply = self.send_for_group(group, request).await?;
        Ok(reply.target_health_descriptions().iter().filter_map(health).collect())
    }

    /// Registers those that AWS accepts, and returns the others, each with AWS's reason.
    /// After an error, some may have been registered.
    pub async fn register(&self, group: &Arn, targets: &[Target]) -> Result<Vec<(Target, Failure)>> {
        let request = self.aws.sdk.elb.register_targets().target_group_arn(group.as_str());
        self.in_batches("register", group, targets, |batch| request.clone().set_targets(Some(batch))).await
    }

    /// A target or a target group that is gone counts as done.
    pub async fn deregister(&self, group: &Arn, targets: &[Target]) -> Result<()> {
        let request = self.aws.sdk.elb.deregister_targets().target_group_arn(group.as_str());
        let refused = self.in_batches("deregister", group, targets, |batch| request.clone().set_targets(Some(batch)));
        let refused = found(refused.await)?;
        let mut failures = refused.into_iter().flatten().map(|(_, failure)| failure);
        failures.find(|failure| failure.code != "InvalidTarget").map_or(Ok(()), Err)
    }

    /// One bad target fails its whole batch, which is then halved. Returns the bad ones.
    async fn in_batches<R: Request>(
        &self,
        verb: &str,
        group: &Arn,
        targets: &[Target],
        request: impl Fn(Vec<TargetDescription>) -> R,
    ) -> Result<Vec<(Target, Failure)>> {
        let urgent = self.at(Priority::Targets);
        let (mut batches, mut refused) = (targets.chunks(BATCH).rev().collect::<Vec<_>>(), Vec::new());
        while let Some(batch) = batches.pop() {
            let descriptions = batch.iter().map(|target| self.description(target)).collect();
            let account = urgent.doing(format!("{verb} {} in {group}", shown(batch)), None);
            match (account.send_for_group(group, request(descriptions)).await, batch) {
                (Ok(_), _) => {}
                (Err(failure), _) if !matches!(&*failure.code, "InvalidTarget" | "ValidationError") => {
                    return Err(failure);
                }
                (Err(failure), [target]) => refused.push((target.clone(), failure)),
                (Err(_), _) => {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    batches.extend([second, first]);
                }
            }
        }
        Ok(refused)
    }

    /// If the target group turns out to be gone, its holdings are read again.
    async fn send_for_group<R: Request>(&self, group: &Arn, request: R) -> Result<R::Reply> {
        let result = self.send_about(group.as_str(), request).await;
        if result.as_ref().is_err_and(Failure::is_not_found) {
            let holdings = self.inventory().holdings;
            if let Some((id, _)) = holdings.iter().find(|(_, it)| it.target_groups.values().any(|it| it.arn == *group))
            {
                self.state().read_again(id, Instant::now());
            }
        }
        result
    }

    fn description(&self, target: &Target) -> TargetDescription {
        let outside = matches!(target.id, TargetId::Address(address) if !self.is_in_vpc(address));
        TargetDescription::builder()
            .id(target.id.to_string())
            .port(target.port.into())
            .set_availability_zone(outside.then(|| "all".to_owned()))
            .build()
    }
}

fn shown(targets: &[Target]) -> String {
    berth_core::text::list(targets.iter().map(|target| format!("{}:{}", target.id, target.port)))
}

fn health(shown: &TargetHealthDescription) -> Option<(Target, TargetState)> {
    let (id, port) = (shown.target()?.id()?, shown.target()?.port?.try_into().ok()?);
    let id = id.parse().map_or_else(|_| TargetId::Instance(id.into()), TargetId::Address);
    let state = match shown.target_health().and_then(|health| health.state()) {
        Some(TargetHealthStateEnum::Initial) => TargetState::Initial,
        Some(TargetHealthStateEnum::Healthy) => TargetState::Healthy,
        Some(TargetHealthStateEnum::Unused) => TargetState::Unused,
        Some(TargetHealthStateEnum::Draining | TargetHealthStateEnum::UnhealthyDraining) => TargetState::Draining,
        _ => TargetState::Unhealthy,
    };
    Some((Target { id, port }, state))
}
