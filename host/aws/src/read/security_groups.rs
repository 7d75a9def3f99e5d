//! Reads every security group in the VPC.

use berth_core::model::{SecurityGroupId, tags};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::recent::entry;
use crate::shapes::ec2::{filter, security_group};
use crate::state::{SecurityGroups, State};

impl Account {
    pub(crate) async fn read_security_groups(&self) -> Result<()> {
        let _alone = self.shared.caches.security_groups.lock().await;
        self.state().security_groups_in_doubt = false;
        let began = Instant::now();
        let read = self.fetch_security_groups(began).await;
        let mut state = self.state();
        let read = read.map(|groups| settle(&mut state, groups, began));
        state.store(read)
    }

    async fn fetch_security_groups(&self, began: Instant) -> Result<SecurityGroups> {
        let installation = &self.shared.installation;
        let held = self.state().part::<SecurityGroups>().unwrap_or_default();
        let request = || self.aws.sdk.ec2.describe_security_groups();
        let in_vpc = request().filters(filter("vpc-id", [&self.shared.network.vpc_id]));
        let mut shown = self.list_all(in_vpc.max_results(1000)).await?;
        if shown.is_empty() {
            return Err(Failure::incomplete("DescribeSecurityGroups", "the VPC's default group"));
        }
        for (id, group) in held.iter() {
            let matters = tags::is_ours(installation, &group.tags) || group.rules.iter().any(|rule| rule.ours);
            let omitted = matters && !shown.iter().any(|shown| shown.group_id() == Some(id.as_str()));
            if omitted && !self.state().recent.is_new(id.as_str(), began) {
                shown.extend(self.aws.existing(vec![id.to_string()], |ids| request().set_group_ids(ids)).await?);
            }
        }
        let mark = tags::rule_description(installation);
        Ok(shown
            .iter()
            .filter_map(|it| Some((SecurityGroupId::from(it.group_id()?), security_group(it, &mark))))
            .collect())
    }
}

/// Corrects the read by what has just been written.
fn settle(state: &mut State, mut read: SecurityGroups, began: Instant) -> SecurityGroups {
    let held = state.part::<SecurityGroups>().unwrap_or_default();
    for (id, group) in &mut read {
        if let Some(before) = held.get(id) {
            let rules = std::mem::take(&mut group.rules);
            group.rules = state.recent.settle(rules, before.rules.clone(), began, |rule| entry(id, &rule.permission));
            if state.retagged.get(id).is_some_and(|at| *at >= began) {
                group.tags = before.tags.clone();
            }
        }
        group.rules.sort_by(|a, b| a.permission.cmp(&b.permission));
    }
    state.recent.settle(read, SecurityGroups::clone(&held), began, |(id, _)| id.to_string())
}
