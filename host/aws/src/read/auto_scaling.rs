//! Reads the region's Auto Scaling groups.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_autoscaling::types::{self as sdk, LifecycleState};
use berth_core::discovery::carries_cluster_tag;
use berth_core::model::{AutoScalingGroup, AutoScalingGroups, Pairs, SubnetId};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::recent::entry;

/// This service never says "not found", so only time tells that the last group has really gone.
const EMPTY_LISTS_DOUBTED_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Cache {
    /// Those of our VPC. That one is not among them is never remembered, since the list may have been short.
    subnets: BTreeSet<SubnetId>,
    empty_since: Option<Instant>,
}

impl Account {
    pub(crate) async fn read_auto_scaling_groups(&self) -> Result<()> {
        let cache = &mut *self.shared.caches.auto_scaling.lock().await;
        self.state().auto_scaling_in_doubt = false;
        let (began, read_at) = (Instant::now(), self.now());
        let read = self.fetch_auto_scaling_groups(cache).await;

        let mut state = self.state();
        let held = state.part::<AutoScalingGroups>().unwrap_or_default();
        let read = read.and_then(|mut groups| {
            cache.empty_since = groups.is_empty().then(|| cache.empty_since.unwrap_or(began));
            if !held.groups.is_empty() && cache.empty_since.is_some_and(|since| began < since + EMPTY_LISTS_DOUBTED_FOR)
            {
                return Err(Failure::incomplete("DescribeAutoScalingGroups", "every group that it had before"));
            }
            for (name, group) in &mut groups {
                let before = held.groups.get(name).into_iter().flat_map(|before| before.target_groups.clone());
                let shown = std::mem::take(&mut group.target_groups);
                group.target_groups = state.recent.settle(shown, before, began, |arn| entry(name, arn));
            }
            Ok(AutoScalingGroups { read_at, groups })
        });
        state.store(read)
    }

    async fn fetch_auto_scaling_groups(&self, cache: &mut Cache) -> Result<BTreeMap<String, AutoScalingGroup>> {
        let shown = self.list_all(self.aws.sdk.auto_scaling.describe_auto_scaling_groups().max_records(100)).await?;
        let mut groups = BTreeMap::new();
        // A group has a status only while it is being deleted.
        for shown in shown.iter().filter(|shown| shown.status().is_none_or(str::is_empty)) {
            let Some(name) = shown.auto_scaling_group_name() else { continue };
            let instances = shown.instances().iter().filter_map(|instance| {
                Some((instance.instance_id()?.into(), instance.lifecycle_state() == Some(&LifecycleState::InService)))
            });
            let group = AutoScalingGroup {
                in_cluster: self.is_in_cluster(shown, cache).await?,
                elb_health_checks: shown
                    .health_check_type()
                    .unwrap_or_default()
                    .split(',')
                    .any(|it| it.trim() == "ELB"),
                instances: instances.collect(),
                target_groups: shown.target_group_arns().iter().map(|arn| arn.as_str().into()).collect(),
            };
            groups.insert(name.to_owned(), group);
        }
        Ok(groups)
    }

    async fn is_in_cluster(&self, group: &sdk::AutoScalingGroup, cache: &mut Cache) -> Result<bool> {
        let tags =
            group.tags().iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())));
        if !carries_cluster_tag(&Pairs::from_iter(tags), &self.shared.installation.cluster_id) {
            return Ok(false);
        }
        // A group's subnets are all in one VPC.
        let Some(subnet) =
            group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim).find(|id| !id.is_empty())
        else {
            return Ok(true);
        };
        if !cache.subnets.contains(subnet) {
            cache.subnets.extend(self.subnets().await?.into_keys());
        }
        Ok(cache.subnets.contains(subnet))
    }
}
